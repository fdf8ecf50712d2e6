"""The plots. Each takes numbers and returns a figure; none touches pyplot's global state."""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kdrop.runs._checkpoint import Row
from kdrop.runs._folder import RunFolder

if TYPE_CHECKING:
    from kdrop.averaging import LayerAverages
    from kdrop.experiments._comparison import Comparison

_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "legend.frameon": False,
    "text.parse_math": False,  # A class called "$5" is not a formula.
    "axes.formatter.use_mathtext": False,
}
_MOST_LABELS = 60


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@style()
def learning_curves(history: Sequence[Row], score: str) -> Figure:
    stages = {
        name: list(rows) for name, rows in itertools.groupby(history, lambda row: row["stage"])
    }
    figure, axes = _panels(len(stages) + 1)
    for panel, (name, rows) in zip(axes, stages.items(), strict=False):
        _by_epoch(panel, rows, "loss")
        panel.set(title=f"{name} loss" if name == "train" else f"{name} energy difference")
    for split in ("validation", "test"):
        _by_epoch(axes[-1], history, f"{split}_{score}", label=split)
    _zoom_to_late_values(axes[-1])
    _label_error(axes[-1], score).legend()
    return figure


@style()
def schedules(history: Sequence[Row]) -> Figure:
    rows = [row for row in history if row["stage"] == history[-1]["stage"]]
    keys = [key for key in ("learning_rate", "momentum") if key in rows[0]]
    figure, axes = _panels(len(keys), height=2.2)
    for panel, key in zip(axes, keys, strict=True):
        _by_epoch(panel, rows, key)
        panel.set(title=key.replace("_", " "))
    return figure


@style()
def filters(pictures: np.ndarray) -> Figure:
    columns = min(len(pictures), 20 if len(pictures) > 64 else 16)
    rows = math.ceil(len(pictures) / columns)
    tiles = 0.5 + pictures / (2 * np.abs(pictures).max(axis=(1, 2, 3), keepdims=True) + 1e-30)
    tiles = np.pad(
        tiles, ((0, rows * columns - len(tiles)), (0, 1), (0, 1), (0, 0)), constant_values=1
    )
    grid = tiles.reshape(rows, columns, *tiles.shape[1:]).swapaxes(1, 2)
    grid = grid.reshape(rows * tiles.shape[1], columns * tiles.shape[2], -1)
    figure, (panel,) = _panels(1, height=min(9, 9 * grid.shape[0] / grid.shape[1]))
    panel.imshow(np.broadcast_to(grid, (*grid.shape[:2], 3)), interpolation="nearest")
    panel.set_axis_off()
    return figure


@style()
def unit_norms(layers: Sequence[tuple[str, np.ndarray, float | None]]) -> Figure:
    figure, axes = _panels(len(layers), height=2.4)
    for panel, (name, norms, bound) in zip(axes, layers, strict=True):
        panel.hist(norms, bins=40, range=(0, 1.05 * max(norms.max(), bound or 0, 1e-6)))
        if bound:
            panel.axvline(bound, color="black", linestyle="--", linewidth=1)
        panel.set(title=name, xlabel="length")
    axes[0].set(ylabel="units")
    return figure


@style()
def sparsity(layers: Mapping[str, np.ndarray]) -> Figure:
    figure, axes = _panels(len(layers), height=2.4)
    for panel, (name, values) in zip(axes, layers.items(), strict=True):
        counts, edges = np.histogram(values.astype("float64"), bins=40)
        panel.stairs(np.log10(np.maximum(counts, 1)), edges, fill=True)
        quiet = np.mean(np.abs(values) <= 0.05 * np.abs(values).max())
        panel.set(title=f"{name}: {quiet:.0%} near zero", xlabel="output")
    axes[0].set(ylabel="log10 of count")
    return figure


@style()
def removal(shares: Sequence[float], errors: Mapping[str, Sequence[float]], score: str) -> Figure:
    figure, (panel,) = _panels(1)
    lines = [panel.plot(shares, values, marker="o")[0] for values in errors.values()]
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    _label_error(panel, score).set(xlabel="units removed")
    panel.legend(lines, errors)
    return figure


@style()
def monte_carlo(
    counts: Sequence[int], errors: Sequence[float], mean_network: float, score: str
) -> Figure:
    figure, (panel,) = _panels(1)
    panel.plot(np.log(counts), errors, marker="o", label="Monte Carlo")
    panel.axhline(mean_network, color="black", linestyle="--", linewidth=1, label="mean network")
    panel.set_xticks(np.log(counts), map(str, counts))
    _label_error(panel, score).set(xlabel="k")
    panel.legend()
    return figure


@style()
def averaging_gap(layers: Sequence["LayerAverages"]) -> Figure:
    figure, (panel,) = _panels(1)
    measures: dict[str, Any] = {
        "spread over masks (sd)": lambda layer: np.sqrt(layer.variance),
        "|mean network - expected|": lambda layer: layer.mean_network - layer.expected,
        "|mean network - NWGM|": lambda layer: (
            None if layer.nwgm is None else layer.mean_network - layer.nwgm
        ),
        "|expected - NWGM|": lambda layer: (
            None if layer.nwgm is None else layer.expected - layer.nwgm
        ),
        "Baldi and Sadowski's estimate of that": lambda layer: layer.estimated_gap,
    }
    for position, (label, measure) in enumerate(measures.items()):
        sizes = {
            i: np.abs(value).mean()
            for i, value in enumerate(map(measure, layers))
            if value is not None
        }
        if sizes:
            panel.bar(
                np.array([*sizes]) + 0.17 * (position - 2), [*sizes.values()], 0.17, label=label
            )
    panel.set_xticks(range(len(layers)), [layer.name for layer in layers])
    panel.set(ylabel="mean over units and examples")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


@style()
def calibration(confidence: np.ndarray, accuracy: np.ndarray, counts: np.ndarray) -> Figure:
    figure, (panel,) = _panels(1, width=5, height=4)
    panel.plot([0, 1], [0, 1], color="black", linestyle="--", linewidth=1)
    panel.plot(confidence, accuracy, linewidth=1)
    panel.scatter(confidence, accuracy, 10 + 200 * np.sqrt(counts / counts.sum()), clip_on=False)
    expected_error = np.average(np.abs(confidence - accuracy), weights=counts)
    panel.set(
        xlabel="confidence",
        ylabel="accuracy",
        title=f"expected calibration error {expected_error:.2%}",
    )
    return figure


@style()
def confusion(counts: np.ndarray, classes: Sequence[str]) -> Figure:
    side = min(9, 4 + len(classes) / 4)
    figure, (panel,) = _panels(1, width=side, height=side)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    panel.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    if len(classes) <= _MOST_LABELS:
        names = [_shortened(name, 24) for name in classes]
        size = 10 if len(classes) <= 20 else 7
        panel.set_xticks(
            range(len(names)), names, fontsize=size, rotation=90 * (max(map(len, names)) > 3)
        )
        panel.set_yticks(range(len(names)), names, fontsize=size)
    if len(classes) <= 20:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.4 else "black"
            panel.text(
                column,
                row,
                str(counts[row, column]),
                ha="center",
                va="center",
                color=colour,
                fontsize=8,
            )
    panel.set(xlabel="predicted", ylabel="true")
    return figure


@style()
def comparison_curves(comparison: "Comparison") -> Figure:
    score = "rmse" if comparison.score == "rmse" else "error_rate"
    figure, (loss, error) = _panels(2, height=4)
    legend = {}
    for number, variant in enumerate(comparison.variants):
        for run in variant["runs"]:
            history = RunFolder(comparison.path / run["folder"]).read_history()
            rows = [row for row in history if row["stage"] == "train"]
            look = {"color": f"C{number % 10}", "alpha": 0.7, "linewidth": 1}
            for line in _by_epoch(loss, rows, "loss", **look):
                legend[variant["label"]] = line
            _by_epoch(error, rows, f"test_{score}", **look)
    loss.set(title="training loss")
    _zoom_to_late_values(error)
    _label_error(error, score).set(title="test")
    if legend:
        labels = [_shortened(label, 60) for label in legend]
        figure.legend([*legend.values()], labels, loc="outside upper center", ncols=2)
    return figure


def _panels(count: int, width: float = 9, height: float = 3) -> tuple[Figure, list[Any]]:
    columns = min(count, 4) if count != 5 else 3
    rows = math.ceil(count / columns)
    figure = Figure((width, height * rows), dpi=100, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _by_epoch(panel: Any, rows: Sequence[Row], key: str, **look: Any) -> list[Any]:
    points = [(row["epoch"], row[key]) for row in rows if key in row]
    panel.set(xlabel="epoch")
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if not points:
        return []
    return list(panel.plot(*zip(*points, strict=True), marker="." * (len(points) < 10), **look))


def _zoom_to_late_values(panel: Any) -> None:
    """The first epochs' errors would flatten the part that matters."""
    curves = [np.asarray(line.get_ydata()) for line in panel.lines]
    if curves and max(map(len, curves)) > 10:
        low, high = min(map(min, curves)), max(curve[len(curve) // 8 :].max() for curve in curves)
        if high > low:
            panel.set_ylim(max(0, low - 0.1 * (high - low)), high + 0.5 * (high - low))


def _label_error(panel: Any, score: str) -> Any:
    panel.set(ylabel="RMSE" if score == "rmse" else "error")
    if score != "rmse":
        panel.yaxis.set_major_formatter(PercentFormatter(1))
    return panel


def _shortened(text: str, most: int) -> str:
    text = "".join(c if c.isprintable() else " " for c in text)
    return text if len(text) <= most else f"{text[: most - 1]}…"
