"""Averages of an ensemble's predictions, whose first axis is the members and last the classes.

A last axis of size 1 is one logistic unit: the probability of the second of two classes.
"""

import numpy as np

Weights = np.ndarray | None

_SMALLEST = float(np.finfo("float32").tiny)


def arithmetic_mean(predictions: np.ndarray, weights: Weights = None) -> np.ndarray:
    """Average the members.

    Args:
        predictions: Of shape (members, examples, classes).
        weights: The members' probabilities; equal by default.

    Returns:
        E = sum of w_m p_m.
    """
    return np.asarray(np.average(np.asarray(predictions, "float64"), axis=0, weights=weights))


def geometric_mean(predictions: np.ndarray, weights: Weights = None) -> np.ndarray:
    """Take the normalised geometric mean of the members.

    Args:
        predictions: Of shape (members, examples, classes).
        weights: The members' probabilities; equal by default.

    Returns:
        G / Z, where G = product of p_m^w_m, and Z is its sum over the classes.

    >>> geometric_mean(np.array([[0.5, 0.5], [0.9, 0.1]])).round(2).tolist()
    [0.75, 0.25]
    """
    unnormalized = _unnormalized(predictions, weights)
    normalized = unnormalized / unnormalized.sum(axis=-1, keepdims=True)
    return np.asarray(normalized[..., -np.shape(predictions)[-1] :])


def normalizer(predictions: np.ndarray, weights: Weights = None) -> np.ndarray:
    """Sum the geometric mean over the classes.

    Args:
        predictions: Of shape (members, examples, classes).
        weights: The members' probabilities; equal by default.

    Returns:
        Z for each example. It is at most 1, and less the more the members disagree.
    """
    return np.asarray(_unnormalized(predictions, weights).sum(axis=-1))


def predictive_entropy(predictions: np.ndarray, weights: Weights = None) -> np.ndarray:
    """Measure all the uncertainty of the averaged prediction.

    Args:
        predictions: Of shape (members, examples, classes).
        weights: The members' probabilities; equal by default.

    Returns:
        H(E) for each example, in nats.
    """
    return entropy(arithmetic_mean(predictions, weights))


def mutual_information(predictions: np.ndarray, weights: Weights = None) -> np.ndarray:
    """Measure the part of the uncertainty that is disagreement between the members.

    Args:
        predictions: Of shape (members, examples, classes).
        weights: The members' probabilities; equal by default.

    Returns:
        H(E) - mean of H(p_m) for each example, in nats.
    """
    within = arithmetic_mean(entropy(predictions), weights)
    return np.asarray(np.maximum(predictive_entropy(predictions, weights) - within, 0))


def entropy(probabilities: np.ndarray) -> np.ndarray:
    distributions = _distributions(probabilities)
    return np.asarray(-(distributions * safe_log(distributions)).sum(axis=-1))


def safe_log(probabilities: np.ndarray) -> np.ndarray:
    """A probability that float32 rounded to 0 was small, not impossible."""
    return np.asarray(np.log(np.maximum(probabilities, _SMALLEST)))


def _unnormalized(predictions: np.ndarray, weights: Weights) -> np.ndarray:
    return np.asarray(np.exp(arithmetic_mean(safe_log(_distributions(predictions)), weights)))


def _distributions(probabilities: np.ndarray) -> np.ndarray:
    values = np.asarray(probabilities, "float64")
    if values.shape[-1] == 1:
        values = np.concatenate([1 - values, values], axis=-1)
    if values.min() < -1e-6 or not np.allclose(values.sum(axis=-1), 1, atol=0.02):
        raise ValueError(
            "The predictions must be probabilities that sum to 1 over the last axis. For a "
            "regression, or for logits, use `uncertainty(..., probabilities=False)`."
        )
    return values
