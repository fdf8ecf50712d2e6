"""How well the mean network stands for the ensemble, layer by layer (Baldi and Sadowski, 2013)."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from kdrop._keras import graph as units
from kdrop.averaging._enumeration import mask_probabilities
from kdrop.averaging._intervention import replacing_calls
from kdrop.averaging._means import safe_log
from kdrop.averaging._thinned import as_arrays, find_uses, recording, thinned_outputs
from kdrop.backend import Tensor

_BATCH = 256


@dataclass(frozen=True)
class LayerAverages:
    """A layer's activities O over the masks. Each array has the shape (examples, units...).

    Attributes:
        mean_network: O in the mean network.
        expected: E, the mean of O.
        variance: V, its variance. A unit with a small one is consistent.
        nwgm: The normalised weighted geometric mean of O; `None` unless logistic or softmax.
    """

    name: str
    activation: str
    mean_network: np.ndarray
    expected: np.ndarray
    variance: np.ndarray
    nwgm: np.ndarray | None

    @property
    def estimated_gap(self) -> np.ndarray | None:
        """For logistic units, Baldi and Sadowski's estimate of |E - NWGM|: V |1 - 2E| / (1 - 2V).

        It expands about 0.5, and is not a bound: for a small V it is half of the true gap.
        """
        if self.activation != "sigmoid":
            return None
        return np.asarray(self.variance * abs(1 - 2 * self.expected) / (1 - 2 * self.variance))

    @property
    def refined_gap(self) -> np.ndarray | None:
        """The same expanded about E, and so exact as V tends to 0: V |1 - 2E| / (2 E (1 - E))."""
        if self.activation != "sigmoid":
            return None
        slope = np.maximum(self.expected * (1 - self.expected), 1e-12)
        return np.asarray(self.variance * abs(1 - 2 * self.expected) / (2 * slope))


def layer_averages(
    model: keras.Model, x: Any, samples: int | None = 100, seed: int = 0
) -> list[LayerAverages]:
    """The averages for each layer with a kernel or an activation; exact if `samples` is `None`."""
    x = as_arrays(x)
    uses = find_uses(model, x)
    mean_network = activities(model, x)
    layers = list(mean_network)
    weights = mask_probabilities(uses) if samples is None else np.full(samples, 1 / samples)
    masks: Any = "numbered" if samples is None else "independent"
    # The first two sums are of differences from the mean network, which keeps the variance precise.
    sums = {layer: np.zeros((4, *values.shape)) for layer, values in mean_network.items()}
    for block in thinned_outputs(model, x, uses, len(weights), masks, seed=seed, watched=layers):
        for layer, values in zip(layers, block.values[1:], strict=True):
            difference = values - mean_network[layer][block.examples]
            terms = [difference, difference**2]
            if units.activation_of(layer) in ("sigmoid", "softmax"):
                terms += [safe_log(values), safe_log(1 - values)]
            for total, term in zip(sums[layer], terms, strict=False):
                total[block.examples] += np.tensordot(weights[block.samples], term, 1)
    return [_averages(layer, mean_network[layer], sums[layer]) for layer in layers]


def activities(model: keras.Model, x: Any) -> dict[keras.Layer, np.ndarray]:
    """The mean network's output at each layer with a kernel or an activation, in calling order."""
    layers = [layer for layer in units.walk(model) if units.activation_of(layer)]
    parts: dict[int, list[np.ndarray]] = {}
    for start in range(0, len(keras.tree.flatten(x)[0]), _BATCH):
        seen: dict[int, Tensor] = {}
        batch = [
            ops.convert_to_tensor(array[start : start + _BATCH]) for array in keras.tree.flatten(x)
        ]
        with replacing_calls(recording(layers, seen)):
            model(keras.tree.pack_sequence_as(x, batch), training=False)
        for position, output in seen.items():
            parts.setdefault(position, []).append(ops.convert_to_numpy(ops.cast(output, "float32")))
    return {layers[position]: np.concatenate(outputs) for position, outputs in parts.items()}


def _averages(layer: keras.Layer, mean_network: np.ndarray, sums: np.ndarray) -> LayerAverages:
    shift, square, log_on, log_off = sums
    activation, nwgm = str(units.activation_of(layer)), None
    if activation == "sigmoid":
        nwgm = np.exp(log_on - np.logaddexp(log_on, log_off))
    elif activation == "softmax":
        nwgm = np.exp(log_on - np.logaddexp.reduce(log_on, axis=-1, keepdims=True))
    variance = np.maximum(square - shift**2, 0)
    return LayerAverages(layer.name, activation, mean_network, mean_network + shift, variance, nwgm)
