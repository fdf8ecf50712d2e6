"""What a trained net looks like inside."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kdrop.plots._style import label_scores, panels, shortened, style
from kdrop.tasks import Metric

_MAX_LABELS = 60


@style()
def filters(nets: Mapping[str, np.ndarray]) -> Figure:
    """Each net's filters, as (unit, row, column, channel), under its title."""
    grids = [_tiled(images, 20 if len(nets) == 1 else 8) for images in nets.values()]
    width = 9 / min(len(nets), 4)
    figure, axes = panels(len(nets), height=0.4 + min(9, width * len(grids[0]) / grids[0].shape[1]))
    for panel, title, grid in zip(axes, nets, grids, strict=True):
        panel.imshow(np.broadcast_to(grid, (*grid.shape[:2], 3)), interpolation="nearest")
        panel.set_title(shortened(title, round(11 * width)), fontsize=10)
        panel.set_axis_off()
    return figure


def _tiled(images: np.ndarray, max_columns: int) -> np.ndarray:
    columns = min(len(images), max_columns if len(images) > 64 else min(max_columns, 16))
    rows = math.ceil(len(images) / columns)
    tiles = 0.5 + images / (2 * np.abs(images).max(axis=(1, 2, 3), keepdims=True) + 1e-30)
    padding = ((0, rows * columns - len(tiles)), (0, 1), (0, 1), (0, 0))
    tiles = np.pad(tiles, padding, constant_values=1)
    grid = tiles.reshape(rows, columns, *tiles.shape[1:]).swapaxes(1, 2)
    return grid.reshape(rows * tiles.shape[1], columns * tiles.shape[2], -1)


@style()
def unit_norms(layers: Sequence[tuple[str, np.ndarray, float | None]]) -> Figure:
    figure, axes = panels(len(layers), height=2.4)
    for panel, (name, norms, bound) in zip(axes, layers, strict=True):
        panel.hist(norms, bins=40, range=(0, 1.05 * max(norms.max(), bound or 0, 1e-6)))
        if bound:
            panel.axvline(bound, color="black", linestyle="--", linewidth=1)
        panel.set(title=name, xlabel="length")
    axes[0].set(ylabel="units")
    return figure


@style()
def sparsity(layers: Mapping[str, np.ndarray]) -> Figure:
    figure, axes = panels(len(layers), height=2.4)
    for panel, (name, values) in zip(axes, layers.items(), strict=True):
        counts, edges = np.histogram(values.astype("float64"), bins=40)
        panel.stairs(np.log10(np.maximum(counts, 1)), edges, fill=True)
        quiet = np.mean(np.abs(values) <= 0.05 * np.abs(values).max())
        panel.set(title=f"{name}: {quiet:.0%} near zero", xlabel="output")
    axes[0].set(ylabel="log10 of count")
    return figure


@style()
def removal(
    shares: Sequence[float], errors: Mapping[str, Sequence[float]], metric: Metric
) -> Figure:
    figure, (panel,) = panels(1)
    lines = [panel.plot(shares, values, marker="o")[0] for values in errors.values()]
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    label_scores(panel, metric).set(xlabel="units removed")
    panel.legend(lines, errors)
    return figure


@style()
def monte_carlo(
    counts: Sequence[int], errors: Sequence[float], mean_network: float, metric: Metric
) -> Figure:
    figure, (panel,) = panels(1)
    panel.plot(np.log(counts), errors, marker="o", label="Monte Carlo")
    panel.axhline(mean_network, color="black", linestyle="--", linewidth=1, label="mean network")
    panel.set_xticks(np.log(counts), map(str, counts))
    label_scores(panel, metric).set(xlabel="k")
    panel.legend()
    return figure


@style()
def averaging_gap(layers: Sequence[Any]) -> Figure:
    """`layers` are what `kdrop.averaging.layer_averages` gives."""
    figure, (panel,) = panels(1)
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
def confusion(counts: np.ndarray, classes: Sequence[str]) -> Figure:
    side = min(9, 4 + len(classes) / 4)
    figure, (panel,) = panels(1, width=side, height=side)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    panel.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    if len(classes) <= _MAX_LABELS:
        names = [shortened(name, 24) for name in classes]
        size = 10 if len(classes) <= 20 else 7
        rotation = 90 if max(map(len, names)) > 3 else 0
        panel.set_xticks(range(len(names)), names, fontsize=size, rotation=rotation)
        panel.set_yticks(range(len(names)), names, fontsize=size)
    if len(classes) <= 20:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.4 else "black"
            count = str(counts[row, column])
            panel.text(column, row, count, ha="center", va="center", color=colour, fontsize=8)
    panel.set(xlabel="predicted", ylabel="true")
    return figure
