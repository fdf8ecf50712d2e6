"""The figures of a comparison's report."""

from collections.abc import Iterator

import numpy as np

from kdrop import plots
from kdrop.experiments._comparison import Comparison
from kdrop.inference._ensemble import members_of
from kdrop.report._section import Section
from kdrop.runs._run import Run

_MAX_NETS, _FILTERS = 4, 64


def of_comparison(comparison: Comparison) -> Iterator[Section]:
    if figure := comparison.sweep():
        yield Section(
            "The sweep",
            "Lines are means over the runs, and bands go from the least to the greatest. The gap "
            "between the training and the test score is overfitting.",
            figure,
        )
    yield Section(
        "Learning curves",
        "Each variant has a colour and each seed a line; a curve that turns upward is overfitting.",
        comparison.curves(),
    )
    if filters := _filters(comparison):
        yield Section(
            "First-layer filters",
            "Each tile is one unit's incoming weights, in a variant's first run. Clean strokes and "
            "spots are useful alone; tiles of noise work only together.",
            plots.filters(filters),
        )


def _filters(comparison: Comparison) -> dict[str, np.ndarray]:
    """Of a few variants, from the first to the last."""
    finished = [variant for variant in comparison.variants if variant.runs[0].scores]
    found = {}
    for position in np.unique(
        np.linspace(0, len(finished) - 1, min(len(finished), _MAX_NETS)).round()
    ):
        variant = finished[int(position)]
        run = Run(comparison.path / variant.runs[0].folder)
        if len(run.preprocessing.input_shape) > 1:
            model = run.model  # This starts Keras, which the next line needs.
            from kdrop.report._measurements import first_filters

            if (filters := first_filters(members_of(model)[0])) is not None:
                found[variant.label] = filters[:_FILTERS]
    return found
