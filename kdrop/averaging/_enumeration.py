"""Every thinned net of a small model, exactly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from kdrop.averaging._thinned import Use, as_arrays, find_uses, thinned_outputs
from kdrop.layers import Dropout

MAX_UNITS = 20
MAX_VALUES = 2**28


@dataclass(frozen=True)
class Ensemble:
    """
    Attributes:
        predictions: Of shape (masks, examples, outputs). Bit i of a mask's number keeps unit i,
            counting through the dropout layers in order.
        weights: Each mask's probability.
    """

    predictions: np.ndarray
    weights: np.ndarray


def enumerate_masks(model: keras.Model, x: Any) -> Ensemble:
    """The predictions under all 2^n masks, for n up to 20 droppable units and 2^28 values in all.

    >>> import kdrop
    >>> model = keras.Sequential([keras.Input((2,)), kdrop.layers.Dropout(0.25)])
    >>> ensemble = enumerate_masks(model, [[3.0, 5.0]])
    >>> ensemble.predictions[:, 0].tolist(), (16 * ensemble.weights).tolist()
    ([[0.0, 0.0], [3.0, 0.0], [0.0, 5.0], [3.0, 5.0]], [1.0, 3.0, 3.0, 9.0])
    """
    x = as_arrays(x)
    uses = find_uses(model, x)
    weights, predictions = mask_probabilities(uses), None
    for block in thinned_outputs(model, x, uses, len(weights), "numbered"):
        if predictions is None:
            shape = (len(weights), len(keras.tree.flatten(x)[0]), *block.values[0].shape[2:])
            if math.prod(shape) > MAX_VALUES:
                raise ValueError(f"Predictions of shape {shape} are too many; pass fewer examples.")
            predictions = np.empty(shape, "float32")
        predictions[block.samples, block.examples] = block.values[0]
    assert predictions is not None
    return Ensemble(predictions, weights)


def mask_probabilities(uses: Sequence[Use]) -> np.ndarray:
    for use in uses:
        if not isinstance(use.site.twin, Dropout):
            raise ValueError(
                f"The noise of {use.site.layer.name!r} is continuous; sample it instead."
            )
    if (count := sum(math.prod(use.mask_shape) for use in uses)) > MAX_UNITS:
        raise ValueError(
            f"This model has {count:,} droppable units, and enumeration stops at {MAX_UNITS}. "
            "Sample instead, with `monte_carlo`."
        )
    weights = np.ones(1)
    for use in uses:
        for _ in range(math.prod(use.mask_shape)):
            weights = np.concatenate([weights * use.site.twin.rate, weights * use.site.twin.mean])
    return weights
