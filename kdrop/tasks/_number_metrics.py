"""The scores of a regression."""

import math

import numpy as np

from kdrop.tasks._metric import EXAMPLES, Metric, Outcome, if_covered, uncertainty_metric


def _rmse(outcome: Outcome) -> float:
    return math.sqrt(outcome.mean(np.square(outcome.predictions - outcome.targets)))


def _mae(outcome: Outcome) -> float:
    return outcome.mean(np.abs(outcome.predictions - outcome.targets))


def _constant_rmse(outcome: Outcome) -> float:
    mean = np.average(outcome.targets, axis=0, weights=outcome.weights)
    return math.sqrt(outcome.mean(np.square(outcome.targets - mean)))


def _r2(outcome: Outcome) -> float | None:
    if len(outcome.targets) < 2:
        return None
    from sklearn.metrics import r2_score

    return float(r2_score(outcome.targets, outcome.predictions, sample_weight=outcome.weights))


def _log_likelihood(outcome: Outcome) -> float | None:
    """Of a Gaussian with the predicted mean and `sd`, in the targets' own units."""
    if outcome.task.spread is None:
        return None
    sd = outcome.task.sd(outcome.outputs)
    squares = np.square((outcome.targets - outcome.predictions) / sd)
    return outcome.mean(-squares / 2 - np.log(sd * math.sqrt(math.tau)))


def _width_and_miss(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    ends = outcome.task.covering(outcome.outputs, outcome.coverage)
    miss = np.maximum(ends["lower"] - outcome.targets, outcome.targets - ends["upper"])
    # The targets have been through float32, and one that is on a bound must count as inside.
    return ends["upper"] - ends["lower"], miss * (miss > 1e-6 * np.array(outcome.task.scale))


def _interval_score(outcome: Outcome) -> float:
    """Winkler's: the width, and a price for each miss by how far it is."""
    width, miss = _width_and_miss(outcome)
    return outcome.mean(width + miss * 2 / (1 - outcome.coverage))


def _surest_half_rmse(outcome: Outcome) -> float | None:
    return _rmse(outcome.surest(0.5)) if np.ptp(outcome.task.doubt(outcome.outputs)) else None


RMSE = Metric("rmse", "RMSE", _rmse)
CONSTANT_RMSE = Metric("constant_rmse", "RMSE of guessing the mean", _constant_rmse, tracked=False)
METRICS = (
    EXAMPLES,
    RMSE,
    Metric("mae", "mean absolute error", _mae),
    CONSTANT_RMSE,
    Metric("r2", "R²", _r2, ".4f", higher_is_better=True, slow=True),
    uncertainty_metric("log_likelihood", "log-likelihood", _log_likelihood, ".4f"),
    uncertainty_metric(
        "coverage", "coverage", if_covered(lambda o: o.mean(_width_and_miss(o)[1] == 0)), ".1%"
    ),
    uncertainty_metric(
        "interval_width", "mean interval width", if_covered(lambda o: o.mean(_width_and_miss(o)[0]))
    ),
    uncertainty_metric("interval_score", "interval score", if_covered(_interval_score)),
    uncertainty_metric("surest_half_rmse", "RMSE on the surest half", _surest_half_rmse),
)
