"""Numbers in, figure out. None of these touches pyplot's global state. They may change."""

from kdrop.plots._curves import comparison_curves, learning_curves, schedules, sweep
from kdrop.plots._figures import (
    averaging_gap,
    confusion,
    filters,
    monte_carlo,
    removal,
    sparsity,
    unit_norms,
)
from kdrop.plots._predictions import (
    calibration,
    coverage,
    importance,
    predicted_against_actual,
    ranking,
    setting_aside,
)
from kdrop.plots._style import as_png

__all__ = [
    "as_png",
    "averaging_gap",
    "calibration",
    "comparison_curves",
    "confusion",
    "coverage",
    "filters",
    "importance",
    "learning_curves",
    "monte_carlo",
    "predicted_against_actual",
    "ranking",
    "removal",
    "schedules",
    "setting_aside",
    "sparsity",
    "sweep",
    "unit_norms",
]
