import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrop import backend
from kdrop._base import batch_sizes
from kdrop.data import Split, rows
from kdrop.data._batches import Batches
from kdrop.data._checks import as_targets, as_weights
from kdrop.data._drift import Drift
from kdrop.data._preprocessing import Preprocessing
from kdrop.data._reading import read
from kdrop.data.rows import Inputs
from kdrop.errors import DataError, UsageError
from kdrop.inference._devices import Devices, PredictFunction
from kdrop.tasks import Scores, Task
from kdrop.tasks._conformal import DEFAULT_COVERAGE

if TYPE_CHECKING:
    import keras

    from kdrop.averaging import Uncertainty


class Predictor:
    """A model with its preprocessing. It takes raw inputs, needs no folder, and can be pickled.

    Raw inputs are like those that the model was trained on, such as pixels from 0 to 255 or a data
    frame, or else the path of a file or folder of them.

    Args:
        model: A Keras model with one input and one output.
        preprocessing: The way from raw inputs to the model's, and what its outputs mean.
        devices: Where to run it, such as a training engine. By default, where Keras would.

    >>> import keras, kdrop.tasks
    >>> model = keras.Sequential([keras.Input((2,)), keras.layers.Softmax()])
    >>> task = kdrop.tasks.Classification(["left", "right"])
    >>> predictor = Predictor(model, Preprocessing(input_shape=(2,), task=task))
    >>> predictor.evaluate([[9, 1], [2, 7]], ["left", "left"])["errors"]
    1
    """

    _devices = Devices()

    def __init__(
        self, model: "keras.Model", preprocessing: Preprocessing, devices: Devices | None = None
    ) -> None:
        self.model, self.preprocessing = model, preprocessing
        if devices is not None:
            self._devices = devices

    def __getstate__(self) -> dict[str, Any]:
        compiled = ("_devices", "_compiled", "_recalibration")
        return {key: value for key, value in vars(self).items() if key not in compiled}

    @property
    def task(self) -> Task:
        """What is predicted, and how it is scored."""
        return self.preprocessing.task

    @property
    def classes(self) -> list[str] | None:
        """The class that each output stands for; `None` for a regression."""
        return self.task.classes

    def predict(self, inputs: Any) -> np.ndarray:
        """Predict with the mean network.

        Args:
            inputs: Raw inputs.

        Returns:
            A row for each example: the classes' probabilities, or the targets in their own units.
        """
        return np.asarray(self.task.decode(self.outputs(self.encode(inputs))))

    def predict_sd(self, inputs: Any) -> np.ndarray:
        """Say how far a new observation is likely to be from a regression's prediction.

        Args:
            inputs: Raw inputs.

        Returns:
            Its standard deviation, in the shape of `predict`'s result.
        """
        return np.asarray(self.task.sd(self.outputs(self.encode(inputs))))

    def predict_interval(self, inputs: Any, coverage: float = DEFAULT_COVERAGE) -> np.ndarray:
        """Give a regression's prediction intervals.

        Args:
            inputs: Raw inputs.
            coverage: How often an interval is to hold the truth.

        Returns:
            The lower and the upper ends: (examples, 2), or (examples, targets, 2) for several.
        """
        return self.task.intervals(self.outputs(self.encode(inputs)), coverage)

    def predict_set(self, inputs: Any, coverage: float = DEFAULT_COVERAGE) -> np.ndarray:
        """Give the classes that cannot be ruled out.

        Args:
            inputs: Raw inputs.
            coverage: How often a set is to hold the truth, whichever class that is.

        Returns:
            Whether each class is in each example's set, in the shape of `predict`'s result.
        """
        return self.task.sets(self.outputs(self.encode(inputs)), coverage)

    def sample(self, inputs: Any, samples: int = 50, seed: int = 0) -> np.ndarray:
        """Predict with thinned nets; on the central crop, if the model takes crops.

        Args:
            inputs: Raw inputs.
            samples: How many thinned nets to run on each example.
            seed: Fixes their masks.

        Returns:
            Predictions of shape (samples, examples, outputs).
        """
        x = np.concatenate([block for _, block in self._scaled_blocks(self.encode(inputs))])
        from kdrop.inference._sampling import sample

        return np.asarray(self.task.decode(sample(self.model, x, samples, seed)))

    def uncertainty(self, inputs: Any, samples: int = 50, seed: int = 0) -> "Uncertainty":
        """Summarise what `sample` gives, in memory that does not grow with `samples`.

        Args:
            inputs: Raw inputs.
            samples: How many thinned nets to run on each example.
            seed: Fixes their masks.

        Returns:
            The mean and the spread for each example.
        """
        return self.uncertainty_of(self.encode(inputs), samples, seed)

    def uncertainty_of(
        self, encoded: Inputs, samples: int, seed: int, first_example: int = 0
    ) -> "Uncertainty":
        """Do as `uncertainty` does, for inputs that are encoded already.

        Args:
            encoded: What `encode` returned.
            samples: How many thinned nets to run on each example.
            seed: Fixes their masks.
            first_example: The position of the first, when a long input is passed in parts.

        Returns:
            The mean and the spread for each example.
        """
        model = self.model
        from kdrop.averaging import Uncertainty
        from kdrop.inference._sampling import summarize

        blocks = self._scaled_blocks(encoded, first_example)
        parts = [vars(summarize(model, self.task, x, samples, seed, first)) for first, x in blocks]
        fields = ([part[name] for part in parts] for name in parts[0])
        return Uncertainty(*(None if own[0] is None else np.concatenate(own) for own in fields))  # type: ignore[arg-type]

    def evaluate(
        self, inputs: Any, targets: Any = None, *, coverage: float | None = None
    ) -> Scores:
        """Score the mean network.

        Args:
            inputs: Raw inputs, or the path of a labelled file.
            targets: Their labels or numbers, unless the file has them.
            coverage: That of the intervals or sets to score; by default 0.9, if there are any.

        Returns:
            The task's scores and the data set's own, by name.
        """
        if targets is not None:
            return self._evaluate(Split(inputs, targets), "the input", coverage)
        if not isinstance(inputs, str | os.PathLike):
            raise UsageError("give the targets too, as evaluate(inputs, targets)")
        raw = read(self.preprocessing, inputs, labelled=True)
        return self._evaluate(raw, str(inputs), coverage)

    def encode(self, inputs: Any) -> Inputs:
        """Turn raw inputs into checked numbers, with a `DataWarning` if they are unlike training's.

        Args:
            inputs: Raw inputs.

        Returns:
            What `scale` and `outputs` take.
        """
        if isinstance(inputs, str | os.PathLike):
            inputs = read(self.preprocessing, inputs, labelled=False).inputs
        inputs = self.preprocessing.source.parse(inputs, self.preprocessing.fitted)
        encoded, drift = self.preprocessing.encode(inputs), Drift()
        drift.add(self.preprocessing.oddities(inputs, encoded), len(encoded))
        drift.warn()
        return encoded

    def scale(self, encoded: Inputs) -> np.ndarray:
        """Make encoded inputs ready for `model`.

        Args:
            encoded: What `encode` returned.

        Returns:
            The inputs scaled, and cropped at the centre if at all.
        """
        backend.start()
        from keras import ops

        from kdrop.inference._forward import model_inputs

        centre = self.preprocessing.test_views(len(encoded))[0]
        scaled = model_inputs(self.preprocessing, rows.in_memory(encoded), centre)
        return np.asarray(ops.convert_to_numpy(scaled))

    def outputs(self, encoded: Inputs) -> np.ndarray:
        """Run the mean network, in bounded batches, averaging over any crops.

        Args:
            encoded: What `encode` returned.

        Returns:
            The model's outputs, before the task turns them into predictions.
        """
        devices, count = self._devices, len(encoded)
        predict, max_rows = self._compiled
        outputs = np.empty((count, *self.model.output_shape[1:]), "float32")
        if not count:
            return outputs
        size = batch_sizes.round_up(batch_sizes.even_size(count, max_rows))
        batches = Batches(Split(rows.streamed(encoded)), size, devices.placement, max_steps=1)
        for step, chunk in batches.in_order():
            inputs = devices.shard({"inputs": chunk["inputs"]})
            by_view = [
                predict(inputs if views is None else inputs | devices.shard({"views": views[None]}))
                for views in self.preprocessing.test_views(chunk["rows"].shape[1])
            ]
            part = outputs[step * size :][:size]
            part[:] = np.mean(by_view, axis=0)[: len(part)]
        return outputs

    def recalibrate_batch_norm(self, encoded: Inputs) -> None:
        """Do as `kdrop.averaging.recalibrate_batch_norm` does, in bounded memory.

        Args:
            encoded: Training inputs, as `encode` returns them.
        """
        batches = self._recalibration.batches(len(encoded))
        self._recalibration.run(self.scale(encoded[chosen]) for chosen in batches)

    @cached_property
    def _recalibration(self) -> Any:
        from kdrop.averaging._batch_norm import Recalibration

        return Recalibration(self.model, [(None, *self.preprocessing.model_input_shape)])

    @cached_property
    def _compiled(self) -> tuple[PredictFunction, int]:
        """The compiled model, and the largest batch that bounded memory allows."""
        model = self.model
        from kdrop._keras.graph import activation_shapes

        shapes = [(None, *self.preprocessing.input_shape), *activation_shapes(model)]
        max_rows = batch_sizes.max_rows(shapes, self._devices.kinds[0])
        return self._devices.compile_prediction(model, self.preprocessing), max_rows

    def _evaluate(
        self, raw: Split, what: str, coverage: float | None, is_new: bool = True
    ) -> Scores:
        if coverage is not None:
            self.task.check_coverage(coverage)
        encoded = self.encode(raw.inputs) if is_new else self.preprocessing.encode(raw.inputs)
        targets = as_targets(raw.targets, len(encoded), type(self.task), what)
        try:
            encoded_targets = self.task.encode_targets(targets, raw.rows)
        except DataError as error:
            raise DataError(f"in {what}, {error}") from None
        raw = replace(raw, targets=targets, weights=as_weights(raw.weights, len(targets), what))
        return self.preprocessing.score(
            self.outputs(encoded), encoded_targets, raw, coverage or DEFAULT_COVERAGE
        )

    def _scaled_blocks(self, encoded: Inputs, first: int = 0) -> Iterator[tuple[int, np.ndarray]]:
        """The model's inputs a bounded part at a time, each with its first example's position."""
        if not len(encoded):
            raise DataError("the input holds no examples")
        for block in rows.blocks(encoded):
            yield first, self.scale(block)
            first += len(block)
