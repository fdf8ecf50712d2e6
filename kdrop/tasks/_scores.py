"""How good a model's outputs are."""

import numpy as np

from kdrop.data import DataSource, Split
from kdrop.data._preprocessing import Preprocessing

Scores = dict[str, float]

_SMALLEST_PROBABILITY = np.finfo("float32").tiny
_TOP = 5


def score(outputs: np.ndarray, targets: np.ndarray, preprocessing: Preprocessing) -> Scores:
    """Scores for encoded `targets`, each beside what ignoring the inputs would get."""
    if preprocessing.classes is None:
        return _regression(*map(preprocessing.decode_outputs, (outputs, targets)))
    return _classification(outputs, targets)


def score_fully(
    outputs: np.ndarray,
    targets: np.ndarray,
    preprocessing: Preprocessing,
    source: DataSource,
    raw: Split,
) -> Scores:
    """The usual scores, and the data set's own, which can be too slow for every epoch."""
    own = source.extra_scores(raw, outputs, preprocessing.fitted)
    return score(outputs, targets, preprocessing) | dict(own)


def headline(preprocessing: Preprocessing) -> str:
    """The score that the history follows; lower is better."""
    return "rmse" if preprocessing.classes is None else "error_rate"


def has_learned(scores: Scores) -> bool:
    """Whether the model is clearly better than the best constant answer."""
    if "rmse" in scores:
        return scores["rmse"] < 0.99 * scores["constant_rmse"]
    return (
        scores["error_rate"] < 0.99 * scores["commonest_class_error_rate"] or not scores["errors"]
    )


def _classification(probabilities: np.ndarray, labels: np.ndarray) -> Scores:
    wrong = probabilities.argmax(axis=1) != labels
    of_label = probabilities[np.arange(len(labels)), labels]
    counts = np.bincount(labels)
    recalls = np.bincount(labels, ~wrong)[counts > 0] / counts[counts > 0]
    scores = {
        "examples": len(labels),
        "errors": int(wrong.sum()),
        "error_rate": float(wrong.mean()),
        "log_loss": float(-np.log(np.maximum(of_label, _SMALLEST_PROBABILITY)).mean(dtype=float)),
        "balanced_accuracy": float(recalls.mean()),
        "commonest_class_error_rate": float(1 - counts.max() / len(labels)),
    }
    if probabilities.shape[1] >= _TOP:
        # Ties count against the label, so that a constant output does not score perfectly.
        rank = (probabilities >= of_label[:, None]).sum(axis=1)
        scores["top5_error_rate"] = float(((rank > _TOP) & wrong).mean())
    return scores


def _regression(predictions: np.ndarray, targets: np.ndarray) -> Scores:
    return {
        "examples": len(targets),
        "rmse": float(np.sqrt(np.square(predictions - targets).mean())),
        "mae": float(np.abs(predictions - targets).mean()),
        "constant_rmse": float(np.sqrt(targets.var(axis=0).mean())),
    }
