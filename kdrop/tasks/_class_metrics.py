"""The scores of a classification."""

import functools

import numpy as np

from kdrop.tasks._metric import EXAMPLES, Metric, Outcome, if_covered, uncertainty_metric

_MIN_PROBABILITY = np.finfo("float32").tiny
_MAX_CLASSES_TO_RANK = 200


def _error_rate(outcome: Outcome) -> float:
    return outcome.mean(outcome.answers != outcome.targets)


def _log_loss(outcome: Outcome) -> float:
    return outcome.mean(-np.log(np.maximum(_of_true_class(outcome), _MIN_PROBABILITY)))


def _top5_error_rate(outcome: Outcome) -> float | None:
    if outcome.task.outputs < 5:
        return None
    # Ties count against the label, so that a constant output does not score perfectly.
    rank = (outcome.predictions >= _of_true_class(outcome)[:, None]).sum(axis=1)
    return outcome.mean((rank > 5) & (outcome.predictions.argmax(axis=1) != outcome.targets))


def _of_true_class(outcome: Outcome) -> np.ndarray:
    return outcome.predictions[np.arange(len(outcome.targets)), outcome.targets]


def _totals(outcome: Outcome, classes: np.ndarray, counted: np.ndarray | int = 1) -> np.ndarray:
    weights = np.ones(len(classes)) if outcome.weights is None else outcome.weights
    return np.bincount(classes, weights * counted, outcome.task.outputs)


def _priors(outcome: Outcome) -> np.ndarray:
    totals = _totals(outcome, outcome.targets)
    return np.asarray(totals[totals > 0] / totals.sum())


def _constant_log_loss(outcome: Outcome) -> float:
    priors = _priors(outcome)
    return float(-(priors * np.log(priors)).sum())


def precision_and_recall(outcome: Outcome) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes that occur, and the precision and the recall of each."""
    true, chosen = _totals(outcome, outcome.targets), _totals(outcome, outcome.answers)
    right, present = _totals(outcome, outcome.targets, outcome.answers == outcome.targets), true > 0
    precision = right / np.where(chosen > 0, chosen, 1)
    return np.flatnonzero(present), precision[present], right[present] / true[present]


def _f1(outcome: Outcome) -> float | None:
    classes, precision, recall = precision_and_recall(outcome)
    each = 2 * precision * recall / np.maximum(precision + recall, _MIN_PROBABILITY)
    counted = each[np.isin(classes, outcome.task.classes_of_interest)]
    return float(counted.mean()) if len(counted) else None


def _ranking_score(name: str, outcome: Outcome) -> float | None:
    """One of scikit-learn's scores of a class against the rest, as a mean over the classes."""
    present = np.flatnonzero(_totals(outcome, outcome.targets))
    if not 2 <= len(present) <= _MAX_CLASSES_TO_RANK:
        return None
    from sklearn import metrics

    score = functools.partial(getattr(metrics, name), sample_weight=outcome.weights)
    classes = np.intersect1d(present, outcome.task.classes_of_interest)
    return float(np.mean([score(outcome.targets == c, outcome.predictions[:, c]) for c in classes]))


def reliability(probabilities: np.ndarray, labels: np.ndarray, bins: int = 10) -> list[np.ndarray]:
    """The mean confidence, the accuracy and the count in each occupied bin of confidence."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    counts = np.bincount(which, minlength=bins)
    totals = (np.bincount(which, values, bins)[counts > 0] for values in (confidence, right))
    return [*(total / counts[counts > 0] for total in totals), counts[counts > 0]]


def _calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    confidence, accuracy, counts = reliability(probabilities, labels)
    return float(np.average(np.abs(confidence - accuracy), weights=counts))


def _uncalibrated_error(outcome: Outcome) -> float | None:
    is_tempered = outcome.task.temperature != 1
    return _calibration_error(outcome.outputs, outcome.targets) if is_tempered else None


def _sets(outcome: Outcome) -> np.ndarray:
    return np.asarray(outcome.task.covering(outcome.outputs, outcome.coverage)["in_set"])


def _coverage(outcome: Outcome) -> float:
    return outcome.mean(_sets(outcome)[np.arange(len(outcome.targets)), outcome.targets])


def _ranking(name: str, label: str) -> Metric:
    compute = functools.partial(_ranking_score, f"{name}_score")
    return Metric(name, label, compute, ".4f", higher_is_better=True, slow=True)


ERROR_RATE = Metric("error_rate", "error", _error_rate, ".2%")
LOG_LOSS = Metric("log_loss", "log loss", _log_loss, ".4f")
BALANCED_ACCURACY = Metric(
    "balanced_accuracy",
    "balanced accuracy",
    lambda outcome: float(precision_and_recall(outcome)[2].mean()),
    ".2%",
    higher_is_better=True,
)
F1 = Metric("f1", "F1", _f1, ".4f", higher_is_better=True)
CONSTANT_ERROR_RATE = Metric(
    "commonest_class_error_rate",
    "error of guessing the commonest class",
    lambda outcome: float(1 - _priors(outcome).max()),
    ".2%",
    tracked=False,
)
CONSTANT_LOG_LOSS = Metric(
    "constant_log_loss",
    "log loss of guessing the classes' shares",
    _constant_log_loss,
    ".4f",
    tracked=False,
)
METRICS = (
    EXAMPLES,
    Metric("errors", "errors", lambda o: int((o.answers != o.targets).sum()), ",", tracked=False),
    ERROR_RATE,
    LOG_LOSS,
    BALANCED_ACCURACY,
    CONSTANT_ERROR_RATE,
    CONSTANT_LOG_LOSS,
    Metric("top5_error_rate", "top-5 error", _top5_error_rate, ".2%"),
    F1,
    _ranking("roc_auc", "ROC AUC"),
    _ranking("average_precision", "average precision"),
    uncertainty_metric("log_likelihood", "log-likelihood", lambda o: -_log_loss(o), ".4f"),
    uncertainty_metric(
        "calibration_error",
        "calibration error",
        lambda o: _calibration_error(o.predictions, o.targets),
        ".2%",
    ),
    uncertainty_metric(
        "uncalibrated_error", "calibration error before scaling", _uncalibrated_error, ".2%"
    ),
    uncertainty_metric("coverage", "coverage", if_covered(_coverage), ".1%"),
    uncertainty_metric(
        "set_size", "mean set size", if_covered(lambda o: o.mean(_sets(o).sum(axis=1))), ".2f"
    ),
    uncertainty_metric(
        "surest_half_error_rate",
        "error on the surest half",
        lambda o: _error_rate(o.surest(0.5)),
        ".2%",
    ),
)
