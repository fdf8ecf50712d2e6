"""What the report measures on a trained model."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kdrop import averaging
from kdrop._base.types import Tensor
from kdrop._keras.kernels import kernels
from kdrop._keras.view import View
from kdrop.building._model import build
from kdrop.inference import Predictor, Preprocessing
from kdrop.inference._devices import Devices
from kdrop.inference._ensemble import members_of
from kdrop.layers import LocallyConnected2D, MeanField
from kdrop.optimizers import SGD
from kdrop.runs._run import Run
from kdrop.tasks import Task

REMOVED_SHARES = (0.0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9)

_TRIALS = 3


def first_filters(model: keras.Model) -> np.ndarray | None:
    """The first layer's weights as images (unit, row, column, channel), if its input is one."""
    shape = model.input_shape[1:]
    first = next((layer for layer in model.layers if any(kernels(layer))), None)
    if first is None or not (len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3))):
        return None
    kernel, pixels = next(kernels(first))[0].numpy(), math.prod(shape)
    if kernel.ndim == 4 and kernel.shape[2] == shape[-1]:
        return None if isinstance(first, LocallyConnected2D) else np.moveaxis(kernel, -1, 0)
    # In an unrolled DBM, the first layer hears from the pixels and then from the top layer.
    unrolled = any(isinstance(layer, MeanField) for layer in model.layers)
    if kernel.ndim == 2 and (len(kernel) == pixels or unrolled):
        return kernel[:pixels].T.reshape(kernel.shape[1], *shape[:2], -1)
    return None


def unit_norms(run: Run) -> list[tuple[str, np.ndarray, float | None]]:
    """For each kernel: its layer, the length of each unit's weights, and their bound."""
    fresh = build(run.recipe, run.preprocessing.signature, strict=False)  # Bounds are not saved.
    found = []
    for layer, rebuilt in zip(members_of(run.model)[0].layers, fresh.model.layers, strict=True):
        for (kernel, axes), (bounded, _) in zip(kernels(layer), kernels(rebuilt), strict=True):
            norms = np.sqrt(np.square(kernel.numpy()).sum(axis=axes)).ravel()
            found.append((layer.name, norms, _tightest_length(bounded, fresh.optimizer)))
    return found


def _tightest_length(kernel: keras.Variable, optimizer: Any) -> float | None:
    bounds = [kernel.constraint]
    if isinstance(optimizer, SGD):
        bounds.append(optimizer.bound_of(kernel))
    squares = [bound.squared_length for bound in bounds if hasattr(bound, "squared_length")]
    return math.sqrt(min(squares)) if squares else None


def error(task: Task, outputs: np.ndarray, targets: np.ndarray) -> float:
    return task.score(outputs, targets, metrics=[task.primary_metric])[task.primary_metric.name]


def error_of(model: keras.Model, task: Task, x: np.ndarray, targets: np.ndarray) -> float:
    """The mean network's, on inputs that are ready for it."""
    as_they_are = Preprocessing(input_shape=x.shape[1:], task=task)
    return error(task, Predictor(model, as_they_are, Devices(eager=True)).outputs(x), targets)


def error_without_units(
    model: keras.Model, task: Task, layer: keras.Layer, x: np.ndarray, targets: np.ndarray
) -> list[float]:
    """The error without each of `REMOVED_SHARES` of the layer's units, the rest scaled up."""
    rng, width = np.random.default_rng(0), layer.output.shape[-1]

    def error_with(factors: np.ndarray) -> float:
        def thinned(call: Any, *args: Any, **kwargs: Any) -> Tensor:
            outputs = call(*args, **kwargs)
            return outputs * ops.cast(factors, outputs.dtype)

        view = View(model, [layer])
        view.intercept(layer, thinned)
        return error_of(view.model, task, x, targets)

    errors = []
    for share in REMOVED_SHARES:
        kept = max(1, round(width * (1 - share)))
        trials = [
            (rng.permutation(width) < kept) * np.float32(width / kept)
            for _ in range(_TRIALS if share else 1)
        ]
        errors.append(float(np.mean([*map(error_with, trials)])))
    return errors


def error_by_samples(
    model: keras.Model, task: Task, x: np.ndarray, targets: np.ndarray, counts: Sequence[int]
) -> list[float]:
    """The error of the average of so many thinned nets, as a mean over disjoint groups."""
    predictions = averaging.monte_carlo(model, x, samples=max(counts))
    errors = []
    for count in counts:
        groups = predictions[: len(predictions) // count * count].reshape(
            -1, count, *predictions.shape[1:]
        )
        means = groups.mean(axis=1)
        errors.append(float(np.mean([error(task, mean, targets) for mean in means])))
    return errors


def confusion(predicted: np.ndarray, labels: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The count of each pair of true and predicted class, among the classes that are `shown`."""
    from sklearn.metrics import confusion_matrix

    return np.asarray(confusion_matrix(labels, predicted, labels=shown))
