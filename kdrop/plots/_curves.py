"""Values against the epoch, or against a setting."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kdrop.plots._style import label_scores, panels, shortened, style
from kdrop.tasks import Metric

Curve = Mapping[int, float]


@style()
def learning_curves(
    losses: Mapping[str, Curve],
    scores: Mapping[Metric, Mapping[str, Curve]],
    kept_epochs: Sequence[int] = (),
) -> Figure:
    """`losses` are by title, and `scores` by metric and split."""
    figure, axes = panels(len(losses) + len(scores))
    for panel, (title, curve) in zip(axes, losses.items(), strict=False):
        _plot(panel, curve)
        panel.set(title=title)
    for panel, (metric, by_split) in zip(axes[len(losses) :], scores.items(), strict=True):
        for split, curve in by_split.items():
            _plot(panel, curve, label=split, color=f"C{int(split == 'test')}")
        _zoom_to_late_values(panel, metric)
        for number, epoch in enumerate(kept_epochs):
            panel.axvline(
                epoch, color="black", linestyle="--", linewidth=1, label=None if number else "kept"
            )
        label_scores(panel, metric).legend()
    return figure


@style()
def schedules(settings: Mapping[str, Curve]) -> Figure:
    figure, axes = panels(len(settings), height=2.2)
    for panel, (title, curve) in zip(axes, settings.items(), strict=True):
        _plot(panel, curve)
        panel.set(title=title)
    return figure


@style()
def comparison_curves(
    losses: Mapping[str, Sequence[Curve]], scores: Mapping[str, Sequence[Curve]], metric: Metric
) -> Figure:
    """Each variant has a curve for each seed."""
    figure, (left, right) = panels(2, height=4)
    legend = {}
    for number, variant in enumerate(losses):
        look = {"color": f"C{number % 10}", "alpha": 0.7, "linewidth": 1}
        for loss, score in zip(losses[variant], scores[variant], strict=True):
            _plot(right, score, **look)
            if lines := _plot(left, loss, **look):
                legend[variant] = lines[0]
    left.set(title="training loss")
    _zoom_to_late_values(right, metric)
    label_scores(right, metric).set(title="test")
    if legend:
        labels = [shortened(label, 60) for label in legend]
        figure.legend([*legend.values()], labels, loc="outside upper center", ncols=2)
    return figure


@style()
def sweep(
    key: str, series: Mapping[str, Mapping[str, Mapping[float, Sequence[float]]]], metric: Metric
) -> Figure:
    """`series` has, by name and split, each run's score at each value of `key`."""
    figure, (panel,) = panels(1, width=7, height=4.2)
    for number, (name, by_split) in enumerate(series.items()):
        for split, points in by_split.items():
            values, colour = sorted(points), f"C{number % 10}"
            low, mean, high = ([f(points[value]) for value in values] for f in (min, np.mean, max))
            look = {"marker": "o"} if split == "test" else {"linestyle": "--"}
            label = f"{shortened(name, 50)} {'training' if split == 'train' else split}".strip()
            panel.plot(values, mean, color=colour, label=label, **look)
            panel.fill_between(values, low, high, color=colour, alpha=0.15, linewidth=0)
    left, right = panel.dataLim.intervalx
    if 0 < 20 * left < right:
        panel.set_xscale("log")
        panel.xaxis.set_major_formatter("{x:,g}")
        panel.xaxis.set_minor_formatter("")
    label_scores(panel, metric).set(xlabel=key)
    if panel.lines:
        panel.legend()
    return figure


def _plot(panel: Any, curve: Curve, **look: Any) -> list[Any]:
    panel.set(xlabel="epoch")
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    marker = "." if len(curve) < 10 else ""
    return list(panel.plot([*curve], [*curve.values()], marker=marker, **look)) if curve else []


def _zoom_to_late_values(panel: Any, metric: Metric) -> None:
    """The first epochs' errors would flatten the part that matters."""
    curves = [np.asarray(line.get_ydata()) for line in panel.lines]
    if curves and not metric.higher_is_better and max(map(len, curves)) > 10:
        low, high = min(map(min, curves)), max(curve[len(curve) // 8 :].max() for curve in curves)
        if high > low:
            panel.set_ylim(max(0, low - 0.1 * (high - low)), high + 0.5 * (high - low))
