"""Numbers in, figure out. None of these touches pyplot's global state. They may change."""

from kdrop.plots._curves import comparison_curves, learning_curves, schedules
from kdrop.plots._figures import (
    averaging_gap,
    calibration,
    confusion,
    filters,
    monte_carlo,
    removal,
    sparsity,
    unit_norms,
)
from kdrop.plots._predictions import importance, predicted_against_actual, ranking
from kdrop.plots._style import as_png

__all__ = [
    "as_png",
    "averaging_gap",
    "calibration",
    "comparison_curves",
    "confusion",
    "filters",
    "importance",
    "learning_curves",
    "monte_carlo",
    "predicted_against_actual",
    "ranking",
    "removal",
    "schedules",
    "sparsity",
    "unit_norms",
]
