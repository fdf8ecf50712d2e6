"""Temperature scaling (Guo et al. 2017): one number makes probabilities softer or sharper."""

from typing import Any

import numpy as np

_MIN_PROBABILITY = 1e-30
_BOUNDS = (1 / 4, 8)
_MIN_GAIN = 3.0  # In nats over all the examples. Chance gives more once in 70 times.
_MAX_VALUES = 2**22


def tempered(probabilities: Any, temperature: float, xp: Any = np) -> Any:
    """`xp` is NumPy, or `keras.ops` for an export."""
    if temperature == 1:
        return probabilities
    relative = probabilities / xp.max(probabilities, axis=-1, keepdims=True)
    powers = xp.exp(xp.log(xp.maximum(relative, _MIN_PROBABILITY)) / temperature)
    return powers / xp.sum(powers, axis=-1, keepdims=True)


def fit_temperature(
    probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
) -> float:
    """The one with the least log loss on these held-out examples; 1 unless it clearly helps."""
    from scipy.optimize import minimize_scalar

    some = slice(None, None, 1 + probabilities.size // _MAX_VALUES)
    chances, labels = probabilities[some].astype("float64"), labels[some]
    weights = None if weights is None else weights[some]
    doubt = 1 / (len(labels) + 2)  # As in Platt's scaling: no mistake yet is not certainty.

    def loss(log_temperature: float) -> float:
        logs = np.log(np.maximum(tempered(chances, np.exp(log_temperature)), _MIN_PROBABILITY))
        each = (1 - doubt) * logs[np.arange(len(labels)), labels] + doubt * logs.mean(axis=1)
        return -float(np.average(each, weights=weights))

    best = minimize_scalar(loss, bounds=np.log(_BOUNDS), options={"xatol": 1e-3})
    return (
        round(float(np.exp(best.x)), 3) if len(labels) * (loss(0) - best.fun) > _MIN_GAIN else 1.0
    )
