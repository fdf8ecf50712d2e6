"""A finished run, read from its folder alone."""

import os
import zipfile
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrop import backend, plugins
from kdrop.data import Split, rows
from kdrop.data._dataset import Task
from kdrop.data._preparation import check_shape, checked, encode, prepare
from kdrop.data._preprocessing import Preprocessing
from kdrop.data.rows import Inputs, MappedRows
from kdrop.errors import DataError, UsageError, summarize
from kdrop.recipe import Recipe, load_recipe
from kdrop.runs._checkpoint import Row
from kdrop.runs._folder import RunFolder
from kdrop.tasks._scores import Scores, score, score_fully

if TYPE_CHECKING:
    import keras

    from kdrop.averaging import Uncertainty


class Run:
    """
    Attributes:
        path: The run folder.
        result: The content of `result.json`.
    """

    def __init__(self, path: str | os.PathLike[str], options: Sequence[str] = ()) -> None:
        if not all(option.startswith("data.") and "data.name=" not in option for option in options):
            raise UsageError(
                "a finished run takes only options of its data, such as data.encoding=cp1252"
            )
        self._options = options
        self._folder = folder = RunFolder(path)
        self.path: Path = folder.path
        if not folder.manifest.is_file():
            raise UsageError(f"{path} is not a run folder")
        if not folder.result.exists():
            raise UsageError(f"{path} has not finished. To go on: kdrop train {path} --resume")
        self.result = folder.read_json(folder.result)
        for file in (folder.recipe, folder.preprocessing, folder.model):
            if not file.is_file():
                raise UsageError(
                    f"{file} is missing. To write it again: kdrop train {path} --resume"
                )

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def recipe(self) -> Recipe:
        # The strategy's plugin need not be installed where a run is only used.
        return load_recipe(self._folder.recipe, ["strategy=null", *self._options])

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing.from_json(self._folder.preprocessing.read_text("utf-8"))

    @property
    def classes(self) -> list[str] | None:
        """The class that each output stands for; `None` for regression."""
        return self.preprocessing.classes

    @cached_property
    def history(self) -> list[Row]:
        """The rows of `history.csv`, without their empty cells."""
        return self._folder.read_history()

    @cached_property
    def model(self) -> "keras.Model":
        """The Keras model. It takes preprocessed inputs, where `predict` takes raw ones."""
        backend.start()
        import keras

        used = {layer.name for layer in self.recipe.model.layers}
        for name in used & plugins.installed("layers").keys():
            cls = plugins.load("layers", name, keras.Layer)
            keras.saving.get_custom_objects()[keras.saving.get_registered_name(cls)] = cls
        try:
            from kdrop._keras.internals import without_importing_tensorflow

            with without_importing_tensorflow():
                return keras.saving.load_model(self._folder.model, compile=False)
        except (OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise UsageError(f"cannot load {self._folder.model}: {summarize(error)}") from error

    def predict(self, inputs: Any) -> np.ndarray:
        """Class probabilities, or numbers, for a file or for inputs like the run's raw ones."""
        return self.preprocessing.decode_outputs(self._outputs(self.encode(inputs)))

    def uncertainty(self, inputs: Any, samples: int = 50, seed: int = 0) -> "Uncertainty":
        """A summary of the predictions of `samples` thinned nets; of the centre crop, if any."""
        encoded, model, preprocessing = self.encode(inputs), self.model, self.preprocessing
        from kdrop.averaging import Uncertainty, uncertainty

        if not len(encoded):
            raise DataError("the input holds no examples")
        summarize_block = partial(uncertainty, probabilities=self.classes is not None)
        parts, done = [], 0
        for block in rows.blocks(encoded):
            parts.append(
                summarize_block(model, self.scale(block), samples, seed, first_example=done)
            )
            done += len(block)
        mean, sd, entropy, information = (
            None if fields[0] is None else np.concatenate(fields).astype("float32")
            for fields in zip(*(vars(part).values() for part in parts), strict=True)
        )
        assert mean is not None and sd is not None
        return Uncertainty(
            preprocessing.decode_outputs(mean),
            sd * preprocessing.target_scale,
            entropy,
            information,
        )

    def evaluate(self, inputs: Any = None, targets: Any = None) -> Scores:
        """The scores on a labelled file, on raw inputs and their targets, or on the test split."""
        if targets is not None:
            given = checked(Split(self.encode(inputs), targets), self._task, "the input")
            encoded = self.preprocessing.encode_targets(given.targets)
            return score(self._outputs(given.inputs), encoded, self.preprocessing)
        if not isinstance(inputs, str | os.PathLike | None):
            raise UsageError("give the targets too, as run.evaluate(inputs, targets)")
        split = self.test_split() if inputs is None else self.read(inputs, labelled=True)
        try:
            encoded = self.preprocessing.encode_targets(split.targets)
        except DataError as error:
            raise DataError(f"in {inputs}, {error}") from None
        outputs = self._outputs(self.encode(split.inputs))
        return score_fully(outputs, encoded, self.preprocessing, self.recipe.data, split)

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Do as `kdrop export` does, and return the file that describes the export."""
        backend.start()
        from kdrop.export._formats import export

        return export(self, Path(path).expanduser(), overwrite)

    def read(self, path: str | os.PathLike[str], *, labelled: bool) -> Split:
        """The raw examples in a file or folder."""
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"expected the path of a file or folder, not a {type(path).__name__}")
        try:
            split = self.recipe.data.read(
                Path(path).expanduser(), self.preprocessing.fitted, labelled=labelled
            )
        except OSError as error:
            raise DataError(f"cannot read {path}: {error}") from error
        if not len(split):
            raise DataError(f"{path} holds no examples")
        return checked(split, self._task, str(path)) if labelled else split

    def test_split(self) -> Split:
        """The raw test examples, read again from where the recipe says: a run keeps no data."""
        data = prepare(self.recipe.data, self.recipe.split, resident_megabytes=0)
        if data.fingerprint != self._folder.read_json(self._folder.manifest)["data_fingerprint"]:
            raise DataError(f"the data has changed since {self.path} was trained")
        return data.raw["test"]

    def scale(self, encoded: Inputs) -> np.ndarray:
        """Encoded inputs as `model` takes them: scaled, and cropped at the centre if at all."""
        backend.start()
        from keras import ops

        views = self.preprocessing.test_views(len(encoded))[0]
        return np.asarray(
            ops.convert_to_numpy(self.preprocessing.scaled(rows.in_memory(encoded), views))
        )

    def encode(self, inputs: Any) -> Inputs:
        """Raw inputs as checked numbers, which `scale` then makes ready for `model`."""
        if isinstance(inputs, str | os.PathLike):
            inputs = self.read(inputs, labelled=False).inputs
        preprocessing = self.preprocessing
        encoded = encode(self.recipe.data, inputs, preprocessing.fitted)
        encoded = encoded.array if isinstance(encoded, MappedRows) else encoded
        shape = preprocessing.input_shape
        if isinstance(encoded, np.ndarray):
            squeezed = tuple(size for size in shape if size != 1)
            if encoded.shape[1:] in (squeezed, (*shape, 1), (np.prod(shape),)):
                encoded = encoded.reshape(len(encoded), *shape)
            is_float = encoded.dtype.kind == "f" and encoded.size
            pictures = preprocessing.scaling == "unit" or len(shape) == 3
            large = max(preprocessing.offset.max(), preprocessing.scale.max()) > 10
            if pictures and large and is_float and 0 <= encoded.min() < encoded.max() <= 1:
                raise DataError(
                    "these pixels lie between 0 and 1, but the run takes them from 0 to 255 and "
                    "scales them itself; multiply by 255"
                )
            encoded = MappedRows(encoded)
        check_shape(encoded, shape, "the input")
        return encoded

    @property
    def _task(self) -> Task:
        return "classification" if self.classes else "regression"

    def _outputs(self, encoded: Inputs) -> np.ndarray:
        model, preprocessing = self.model, self.preprocessing
        from kdrop.inference._predictor import batch_size

        def predict(block: np.ndarray, views: np.ndarray | None) -> np.ndarray:
            return model.predict_on_batch(preprocessing.scaled(block, views))

        if not len(encoded):
            return np.zeros((0, preprocessing.signature.outputs), "float32")
        block_bytes = batch_size(model, len(encoded)) * (encoded.nbytes // len(encoded))
        return np.concatenate(
            [
                preprocessing.mean_over_views(partial(predict, block), len(block))
                for block in rows.blocks(encoded, block_bytes)
            ]
        )


def load(path: str | os.PathLike[str], options: Sequence[str] = ()) -> Run:
    """Open a finished run. `options`, such as `"data.decimal=,"`, say how to read new files."""
    return Run(path, options)
