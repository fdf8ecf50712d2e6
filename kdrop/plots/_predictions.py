"""Predictions beside the truth."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kdrop.plots._style import panels, shortened, style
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
