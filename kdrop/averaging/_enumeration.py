"""Every thinned net of a small model, exactly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from kdrop.averaging._thinned import ThinnedNets
from kdrop.layers._noise_key import Draw

MAX_UNITS = 20
MAX_VALUES = 2**28


@dataclass(frozen=True)
class Ensemble:
    """The predictions of every thinned net.

    Attributes:
        predictions: Of shape (masks, examples, outputs). Bit i of a mask's number keeps unit i,
            counting through the dropout layers in order.
        weights: Each mask's probability.
    """

    predictions: np.ndarray
    weights: np.ndarray


def enumerate_masks(model: keras.Model, x: Any) -> Ensemble:
    """Predict under all 2^n masks, for n up to 20 droppable units and 2^28 values in all.

    Args:
        model: Any Keras model with one output.
        x: Its inputs.

    Returns:
        The predictions, with each mask's probability.

    >>> import kdrop
    >>> model = keras.Sequential([keras.Input((2,)), kdrop.layers.Dropout(0.25)])
    >>> ensemble = enumerate_masks(model, [[3.0, 5.0]])
    >>> ensemble.predictions[:, 0].tolist(), (16 * ensemble.weights).tolist()
    ([[0.0, 0.0], [3.0, 0.0], [0.0, 5.0], [3.0, 5.0]], [1.0, 3.0, 3.0, 9.0])
    """
    nets = ThinnedNets(model, x, "numbered")
    weights = mask_probabilities(nets.draws)
    if math.prod(shape := (len(weights), nets.examples, *nets.output_shape)) > MAX_VALUES:
        raise ValueError(f"Predictions of shape {shape} are too many; pass fewer examples.")
    return Ensemble(nets.collect(len(weights))[0], weights)


def mask_probabilities(draws: Sequence[Draw]) -> np.ndarray:
    if any(draw.probability is None for draw in draws):
        raise ValueError("Some of this model's noise is continuous; sample it instead.")
    if (count := sum(math.prod(draw.shape) for draw in draws)) > MAX_UNITS:
        raise ValueError(
            f"This model has {count:,} droppable units, and enumeration stops at {MAX_UNITS}. "
            "Sample instead, with `monte_carlo`."
        )
    weights = np.ones(1)
    for draw in draws:
        keep = float(draw.probability)
        for _ in range(math.prod(draw.shape)):
            weights = np.concatenate([weights * (1 - keep), weights * keep])
    return weights
