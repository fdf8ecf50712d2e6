"""Predictions beside the truth."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kdrop.plots._style import label_scores, panels, shortened, style
from kdrop.tasks import Metric

Line = tuple[np.ndarray, np.ndarray]


@style()
def importance(losses: Mapping[str, np.ndarray], metric: Metric) -> Figure:
    """For each column, the metric's rise in each of several shuffles."""
    figure, (panel,) = panels(1, height=1 + 0.28 * len(losses))
    means, spreads = ([f(rises) for rises in losses.values()] for f in (np.mean, np.std))
    panel.barh(range(len(losses)), means, xerr=spreads, error_kw={"linewidth": 1})
    panel.set_yticks(range(len(losses)), [shortened(name, 40) for name in losses])
    panel.set(xlabel=f"rise in {metric.label} when the column is shuffled")
    panel.invert_yaxis()
    return figure


@style()
def ranking(roc: Mapping[str, Line], precision_recall: Mapping[str, Line]) -> Figure:
    """Each has a line for each class."""
    figure, (left, right) = panels(2, height=4)
    left.plot([0, 1], [0, 1], color="black", linestyle="--", linewidth=1)
    lines = [left.plot(*line)[0] for line in roc.values()]
    for line in precision_recall.values():
        right.plot(*line, drawstyle="steps-post")
    left.set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")
    right.set(title="precision and recall", xlabel="recall", ylabel="precision", ylim=(0, 1.03))
    for axis in (left.xaxis, left.yaxis, right.xaxis, right.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    left.legend(lines, [shortened(name, 24) for name in roc], loc="lower right")
    return figure


@style()
def predicted_against_actual(predictions: np.ndarray, targets: np.ndarray) -> Figure:
    """A panel for each of their columns."""
    count = targets.shape[1]
    figure, axes = panels(count, width=min(9, 5 * count), height=4.5 if count < 3 else 2.6)
    for panel, predicted, actual in zip(axes, predictions.T, targets.T, strict=True):
        panel.scatter(actual, predicted, 8, alpha=min(0.8, 12 / len(actual) ** 0.5), linewidths=0)
        panel.axline((actual.mean(),) * 2, slope=1, color="black", linestyle="--", linewidth=1)
        panel.set(xlabel="actual", ylabel="predicted")
    return figure


@style()
def calibration(curves: Mapping[str, Sequence[np.ndarray]]) -> Figure:
    """Each curve is the confidence, the accuracy and the count in some bins."""
    figure, (panel,) = panels(1, width=5, height=4)
    panel.plot([0, 1], [0, 1], color="black", linestyle="--", linewidth=1)
    for name, (confidence, accuracy, counts) in curves.items():
        gap = np.average(np.abs(confidence - accuracy), weights=counts)
        panel.plot(confidence, accuracy, linewidth=1, label=f"{name}: off by {gap:.2%}")
        panel.scatter(
            confidence, accuracy, 10 + 200 * np.sqrt(counts / counts.sum()), clip_on=False
        )
    panel.set(xlabel="confidence", ylabel="accuracy")
    panel.legend()
    return figure


@style()
def coverage(
    asked: Sequence[float], found: Sequence[float], sizes: Sequence[float], size: str
) -> Figure:
    """`sizes` are those of the intervals or sets, and `size` is what to call them."""
    figure, (left, right) = panels(2, height=3.5)
    left.axline((asked[0],) * 2, slope=1, color="black", linestyle="--", linewidth=1)
    for panel, values, label in ((left, found, "coverage on the test split"), (right, sizes, size)):
        panel.plot(asked, values, marker="o")
        panel.set(xlabel="coverage asked", ylabel=label)
        panel.xaxis.set_major_formatter(PercentFormatter(1, 0))
    left.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return figure


@style()
def setting_aside(shares: Sequence[float], errors: Sequence[float], metric: Metric) -> Figure:
    figure, (panel,) = panels(1, width=6)
    panel.plot(shares, errors, marker="o", clip_on=False)
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    label_scores(panel, metric).set(xlabel="least certain examples set aside", ylim=(0, None))
    return figure
