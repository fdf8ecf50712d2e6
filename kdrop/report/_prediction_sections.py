"""The figures that show how good a run's predictions are, and what they rest on."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from kdrop import plots
from kdrop.data import columns
from kdrop.data.rows import Inputs
from kdrop.report import _measurements as measurements
from kdrop.report._section import Section
from kdrop.runs._run import Run
from kdrop.tasks import Outcome
from kdrop.tasks._class_metrics import reliability

_MAX_CLASSES, _MAX_CURVES, _MAX_COLUMNS, _MAX_TARGETS = 200, 10, 25, 8
_MAX_POINTS = 5000
_MAX_SHUFFLED_VALUES = 2**29  # Bounds the time, however wide the table is.
_SHUFFLES = 3
_COVERAGES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_SET_ASIDE = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)


def of_predictions(run: Run, inputs: Inputs, outcome: Outcome) -> Iterator[Section]:
    encoders = run.preprocessing.source.encoders(run.preprocessing.fitted)
    if len(encoders) > 1:
        rises = _permutation_importance(run, inputs, outcome, columns.positions(encoders))
        ranked = sorted(rises, key=lambda name: -rises[name].mean())[:_MAX_COLUMNS]
        yield Section(
            "Which columns matter",
            "How much worse the test predictions get when one column is shuffled. Columns that say "
            "the same can stand in for each other, and a column that matters need not be a cause.",
            plots.importance({name: rises[name] for name in ranked}, run.task.loss_metric),
        )
    yield from _of_classes(outcome) if run.task.gives_probabilities else _of_numbers(outcome)
    yield from _of_uncertainty(outcome)


def _permutation_importance(
    run: Run, inputs: Inputs, outcome: Outcome, positions: Mapping[str, list[int]]
) -> dict[str, np.ndarray]:
    rng, metric = np.random.default_rng(0), run.task.loss_metric
    affordable = _MAX_SHUFFLED_VALUES // (len(positions) * _SHUFFLES * inputs.shape[1])
    chosen = np.sort(rng.permutation(len(inputs))[: np.clip(affordable, 50, _MAX_POINTS)])
    x, targets = inputs[chosen], outcome.encoded_targets[chosen]

    def loss(shuffled: list[int]) -> float:
        changed = x.copy()
        changed[:, shuffled] = rng.permutation(x[:, shuffled])
        return run.task.score(run.outputs(changed), targets, metrics=[metric])[metric.name]

    intact, shuffles = loss([]), range(_SHUFFLES if affordable >= 50 else 1)
    return {name: np.array([loss(at) for _ in shuffles]) - intact for name, at in positions.items()}


def _of_numbers(outcome: Outcome) -> Iterator[Section]:
    shown = np.s_[:: 1 + len(outcome.targets) // _MAX_POINTS, :_MAX_TARGETS]
    yield Section(
        "Predicted against actual",
        "Each dot is a test example, and a perfect prediction lies on the dashed line.",
        plots.predicted_against_actual(outcome.predictions[shown], outcome.targets[shown]),
    )


def _of_classes(outcome: Outcome) -> Iterator[Section]:
    from sklearn.metrics import precision_recall_curve, roc_curve

    task, labels = outcome.task, outcome.targets
    counts = np.bincount(labels, minlength=task.outputs)
    commonest = np.argsort(-counts, kind="stable")
    ranked = [c for c in commonest if 0 < counts[c] < len(labels) and c in task.classes_of_interest]
    pairs = {
        task.classes[c]: (labels == c, outcome.predictions[:, c]) for c in ranked[:_MAX_CURVES]
    }
    if pairs:
        yield Section(
            "ROC and precision-recall curves",
            "What a class's threshold trades, against all other classes. Higher is better in both; "
            "the dashed line is chance. For a rare class, go by the second.",
            plots.ranking(
                {name: roc_curve(*pair)[:2] for name, pair in pairs.items()},
                {name: precision_recall_curve(*pair)[1::-1] for name, pair in pairs.items()},
            ),
        )
    shown = np.sort(commonest[:_MAX_CLASSES])
    yield Section(
        "Confusion matrix" if len(shown) == task.outputs else "Confusion of the commonest classes",
        "Each row is a true class and each column a predicted one, shaded by its share of the "
        "row. Everything off the diagonal is a mistake.",
        plots.confusion(
            measurements.confusion(outcome.answers, labels, shown), [task.classes[c] for c in shown]
        ),
    )
    curves = {"as trained": reliability(outcome.outputs, labels)}
    if task.temperature != 1:
        curves["calibrated"] = reliability(outcome.predictions, labels)
    yield Section(
        "Calibration",
        "How often the net is right against how sure it is; a larger dot holds more examples. "
        "Below the diagonal it is overconfident, and above it too modest.",
        plots.calibration(curves),
    )


def _of_uncertainty(outcome: Outcome) -> Iterator[Section]:
    task = outcome.task
    metrics = [
        task.metric(n) for n in ("coverage", "set_size" if task.classes else "interval_width")
    ]
    if asked := [*filter(task.can_cover, _COVERAGES)]:
        found, sizes = ([m.compute(replace(outcome, coverage=c)) for c in asked] for m in metrics)
        yield Section(
            "Coverage",
            "How often the truth is inside what --coverage gives, and how wide that has to be. "
            "Below the dashed line, the promise is not kept.",
            plots.coverage(asked, found, sizes, metrics[1].label),
        )
    if np.ptp(task.doubt(outcome.outputs)):
        errors = [task.primary_metric.compute(outcome.surest(1 - share)) for share in _SET_ASIDE]
        yield Section(
            "Setting the least certain aside",
            "The error on the examples that remain. The faster it falls, the better the model "
            "knows when it does not know.",
            plots.setting_aside(_SET_ASIDE, errors, task.primary_metric),
        )
