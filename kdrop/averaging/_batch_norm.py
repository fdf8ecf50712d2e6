"""Batch normalisation's statistics, taken again in the mean network."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from kdrop._base import batch_sizes
from kdrop._base.types import Tensor
from kdrop._keras.batch_norm import learns_statistics, local_moments
from kdrop._keras.graph import activation_shapes, all_layers
from kdrop._keras.view import View
from kdrop.averaging._thinned import as_arrays
from kdrop.errors import UsageError

_MAX_EXAMPLES = 10_000
_MIN_BATCH_SIZE = 32


def recalibrate_batch_norm(model: keras.Model, x: Any) -> None:
    """Give a model's BatchNormalization layers the statistics of its mean network.

    Those that training leaves describe the noisy net, whose units vary more than at test time.
    Call this after `fit`. It changes only the moving means and variances of unfrozen layers.

    Args:
        model: Any Keras model.
        x: Training inputs, in any order. Up to 10,000 of them are used.

    >>> import kdrop
    >>> norm, x = keras.layers.BatchNormalization(), np.array([[1.0], [5.0]])
    >>> recalibrate_batch_norm(keras.Sequential([kdrop.layers.Dropout(0.5), norm]), x)
    >>> norm.moving_mean.numpy().tolist(), norm.moving_variance.numpy().tolist()
    ([1.5], [1.0])
    """
    x = as_arrays(x)
    arrays = keras.tree.flatten(x)
    if not model.built:
        model(keras.tree.map_structure(lambda array: ops.convert_to_tensor(array[:1]), x))
    recalibration = Recalibration(model, [array.shape for array in arrays])
    recalibration.run(
        keras.tree.pack_sequence_as(x, [array[rows] for array in arrays])
        for rows in recalibration.batches(len(arrays[0]))
    )


class Recalibration:
    """Compiled once, for a model that is recalibrated again and again."""

    def __init__(self, model: keras.Model, input_shapes: Iterable[Any]) -> None:
        self._layers = [*filter(learns_statistics, all_layers(model))]
        if not self._layers:
            raise UsageError("the model has no BatchNormalization layer that is not frozen")
        shapes = [*input_shapes, *activation_shapes(model)]
        self._max_rows = max(batch_sizes.max_rows(shapes), _MIN_BATCH_SIZE)
        self._moments = _Moments(model)

    def batches(self, examples: int) -> Iterator[np.ndarray]:
        """Equal batches of random rows, the same every time, since data is often sorted."""
        chosen = np.random.default_rng(0).permutation(examples)[:_MAX_EXAMPLES]
        count = math.ceil(len(chosen) / self._max_rows)
        yield from np.sort(np.resize(chosen, (count, math.ceil(len(chosen) / count))))

    def run(self, batches: Iterable[Any]) -> None:
        """Each layer normalises a batch by that batch's statistics, and these are then pooled."""
        found = defaultdict(list)
        for batch in batches:
            for position, calls in self._moments.predict_on_batch(batch).items():
                found[int(position)].extend(calls)
        for position, moments in found.items():
            means, variances = np.array(moments, "float64").swapaxes(0, 1)
            layer = self._layers[position]
            layer.moving_mean.assign(means.mean(axis=0).astype("float32"))
            layer.moving_variance.assign((variances.mean(0) + means.var(0)).astype("float32"))


class _Moments(keras.Model):
    """Gives (mean, variance) for each call of each batch normalisation layer, by its position."""

    def __init__(self, model: keras.Model) -> None:
        super().__init__(name="moments", autocast=False)
        self.model = model
        self.built = True

    def call(self, inputs: Any) -> dict[str, Tensor]:
        layers = [*filter(learns_statistics, all_layers(self.model))]
        view, found = View(self.model, layers), defaultdict(list)

        def normalize(position: int, call: Any, x: Tensor, mask: Any = None, **_: Any) -> Tensor:
            mean, variance = local_moments(layers[position], x, mask)
            found[str(position)].append(ops.stack([mean, variance]))
            view.override(layers[position], moving_mean=mean, moving_variance=variance)
            return call(x, training=False, mask=mask)

        for position, layer in enumerate(layers):
            view.intercept(layer, functools.partial(normalize, position))
        # Even at test time, a recurrent layer would draw its masks, and move its generator on.
        with keras.StatelessScope([(v, ops.convert_to_tensor(v)) for v in self.model.variables]):
            view.model(inputs, training=False)
        return {position: ops.stack(calls) for position, calls in found.items()}
