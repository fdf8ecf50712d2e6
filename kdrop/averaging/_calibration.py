"""Calibrated probabilities and error bars for any Keras model."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from kdrop.averaging._sampling import uncertainty
from kdrop.averaging._thinned import as_arrays
from kdrop.errors import UsageError
from kdrop.layers import MeanAndSpread
from kdrop.layers._adapters import can_sample
from kdrop.tasks import Classification, Outcome, Regression, Task
from kdrop.tasks._conformal import DEFAULT_COVERAGE

_BATCH_SIZE = 1024


@dataclass(frozen=True)
class Calibrated:
    """A model with what held-out examples showed of it. Its methods are those of a `Predictor`.

    Attributes:
        model: Unchanged.
        task: Holds the calibration.
        samples: How many thinned nets tell a regression where it is less sure, if any.
    """

    model: keras.Model
    task: Task
    samples: int = 0

    def predict(self, x: Any) -> np.ndarray:
        """Predict with the mean network.

        Args:
            x: The model's inputs.

        Returns:
            A row for each example: calibrated probabilities, or the targets.
        """
        return np.asarray(self.task.decode(_outputs(self.model, x, self.task, samples=0)))

    def predict_sd(self, x: Any) -> np.ndarray:
        """Say how far a new observation is likely to be from a regression's prediction.

        Args:
            x: The model's inputs.

        Returns:
            Its standard deviation.
        """
        return np.asarray(self.task.sd(_outputs(self.model, x, self.task, self.samples)))

    def predict_interval(self, x: Any, coverage: float = DEFAULT_COVERAGE) -> np.ndarray:
        """Give a regression's prediction intervals.

        Args:
            x: The model's inputs.
            coverage: How often an interval is to hold the truth.

        Returns:
            The lower and the upper ends, along the last axis.
        """
        return self.task.intervals(_outputs(self.model, x, self.task, self.samples), coverage)

    def predict_set(self, x: Any, coverage: float = DEFAULT_COVERAGE) -> np.ndarray:
        """Give the classes that cannot be ruled out.

        Args:
            x: The model's inputs.
            coverage: How often a set is to hold the truth, whichever class that is.

        Returns:
            Whether each class is in each example's set.
        """
        return self.task.sets(_outputs(self.model, x, self.task, self.samples), coverage)


def calibrate(model: keras.Model, x: Any, y: Any, samples: int = 30) -> Calibrated:
    """Fit a model's probabilities, or its error bars, to examples that it did not train on.

    A model that ends in a softmax, or in one sigmoid with targets of 0 and 1, is a classifier.

    Args:
        model: Any Keras model with one output.
        x: Held-out inputs.
        y: Their classes, as indices or one-hot rows, or their targets.
        samples: For a regression with dropout, how many thinned nets show where it is less sure.

    Returns:
        The model with its calibration.

    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(2000, 1))
    >>> y = x[:, 0] + rng.normal(size=2000)
    >>> model = keras.Sequential([keras.layers.Dense(1, kernel_initializer="ones")])
    >>> calibrate(model, x, y).predict_interval([[0.0]], coverage=0.95).round().tolist()
    [[-2.0, 2.0]]
    """
    y, raw = np.asarray(y), _predict(model, x)
    if len(y) != len(raw):
        raise UsageError(f"there are {len(raw):,} inputs but {len(y):,} targets")
    is_distribution = raw.shape[1] > 1 and np.allclose(raw.sum(axis=1), 1, atol=0.02)
    is_binary = raw.shape[1] == 1 and np.isin(y, (0, 1)).all()
    task: Task
    if (is_distribution or is_binary) and raw.min() >= 0 and raw.max() <= 1:
        task, samples = Classification([*map(str, range(max(2, raw.shape[1])))], indexed=True), 0
        targets = task.encode_targets(y.ravel() if y.size == len(y) else y.argmax(axis=1))
    else:
        targets = y.reshape(len(y), -1).astype("float64")
        width = targets.shape[1]
        if raw.shape[1] != (3 * width if isinstance(model.layers[-1], MeanAndSpread) else width):
            raise UsageError(
                f"the model has {raw.shape[1]} outputs for {width} targets. A classifier must "
                "give probabilities: add a Softmax layer."
            )
        task = Regression([0.0] * width, [1.0] * width, (targets.min(axis=0) >= 0).tolist())
        samples = samples if can_sample(model) else 0
    held_out = Outcome(task, _outputs(model, x, task, samples), targets)
    return Calibrated(model, task.calibrated(held_out), samples)


def _outputs(model: keras.Model, x: Any, task: Task, samples: int) -> np.ndarray:
    """As the task takes them. Thinned nets disagree as an ensemble's members do."""
    outputs = _predict(model, x)
    if outputs.shape[1] < task.outputs:
        return np.hstack([1 - outputs, outputs])
    if not samples:
        return outputs
    sd = uncertainty(model, x, samples, probabilities=False).sd
    return np.hstack([outputs, np.square(sd.reshape(len(sd), -1)[:, : task.outputs])])


def _predict(model: keras.Model, x: Any) -> np.ndarray:
    outputs = model.predict(as_arrays(x), _BATCH_SIZE, verbose=0)
    if keras.tree.is_nested(outputs):
        raise UsageError("Calibration needs a model with one output; make one for each output.")
    return np.asarray(outputs, "float32").reshape(len(outputs), -1)
