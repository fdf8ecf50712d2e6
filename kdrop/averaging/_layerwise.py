"""How well the mean network stands for the ensemble, layer by layer (Baldi and Sadowski, 2013)."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from kdrop._keras.graph import all_layers
from kdrop._keras.kernels import activation_of
from kdrop.averaging._enumeration import mask_probabilities
from kdrop.averaging._means import safe_log
from kdrop.averaging._thinned import ThinnedNets


@dataclass(frozen=True)
class LayerAverages:
    """A layer's activities O over the masks. Each array has the shape (examples, units...).

    Attributes:
        name: The layer's.
        activation: The name of its activation.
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
    """Compare the mean network with the ensemble at each layer with a kernel or an activation.

    Args:
        model: Any Keras model with one output.
        x: Its inputs.
        samples: How many masks to draw; `None` goes through all of them.
        seed: Fixes the masks.

    Returns:
        Each layer's averages, in calling order.
    """
    mean_network = activities(model, x)
    nets = ThinnedNets(model, x, "numbered" if samples is None else "independent", [*mean_network])
    layers = nets.watched
    weights = mask_probabilities(nets.draws) if samples is None else np.full(samples, 1 / samples)
    # The first two sums are of differences from the mean network, which keeps the variance precise.
    sums = {layer: np.zeros((4, *values.shape)) for layer, values in mean_network.items()}
    for block in nets.blocks(len(weights), seed):
        for layer, values in zip(layers, block.values[1:], strict=True):
            difference = values - mean_network[layer][block.examples]
            terms = [difference, difference**2]
            if activation_of(layer) in ("sigmoid", "softmax"):
                terms += [safe_log(values), safe_log(1 - values)]
            for total, term in zip(sums[layer], terms, strict=False):
                total[block.examples] += np.tensordot(weights[block.samples], term, 1)
    return [_averages(layer, mean_network[layer], sums[layer]) for layer in layers]


def activities(model: keras.Model, x: Any) -> dict[keras.Layer, np.ndarray]:
    """The mean network's output at each layer with a kernel or an activation, in calling order."""
    nets = ThinnedNets(model, x, "none", [*filter(activation_of, all_layers(model))])
    _, *outputs = nets.collect(samples=1)
    return {layer: values[0] for layer, values in zip(nets.watched, outputs, strict=True)}


def _averages(layer: keras.Layer, mean_network: np.ndarray, sums: np.ndarray) -> LayerAverages:
    shift, square, log_on, log_off = sums
    activation, nwgm = str(activation_of(layer)), None
    if activation == "sigmoid":
        nwgm = np.exp(log_on - np.logaddexp(log_on, log_off))
    elif activation == "softmax":
        nwgm = np.exp(log_on - np.logaddexp.reduce(log_on, axis=-1, keepdims=True))
    variance = np.maximum(square - shift**2, 0)
    return LayerAverages(layer.name, activation, mean_network, mean_network + shift, variance, nwgm)
