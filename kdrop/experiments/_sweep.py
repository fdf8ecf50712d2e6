"""A comparison's scores as a function of a number that it varied."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kdrop.experiments._records import VariantResult

Points = dict[float, list[float]]  # At each value, the score of each run.


@dataclass(frozen=True)
class Sweep:
    """`series` has, for each setting of all else, the points of each split."""

    key: str
    series: dict[str, dict[str, Points]]


def find_sweep(variants: Sequence[VariantResult], score: str) -> Sweep | None:
    """Of several numbers, it goes by the one that has the most values."""
    values = {key: {v.settings[key] for v in variants} for key in variants[0].settings}
    numeric = [key for key in values if all(map(_is_number, values[key]))]
    if not numeric:
        return None
    key, series = max(numeric, key=lambda key: len(values[key])), dict[str, dict[str, Points]]()
    has_several_recipes = len({variant.name for variant in variants}) > 1
    for variant in variants:
        others = [f"{name}={value}" for name, value in variant.settings.items() if name != key]
        own = series.setdefault(
            " ".join([variant.name, *others] if has_several_recipes else others), {}
        )
        for split in ("test", "train"):
            name = f"{split}_{score}"
            if scores := [run.scores[name] for run in variant.runs if name in run.scores]:
                own.setdefault(split, {})[float(variant.settings[key])] = scores
    return Sweep(key, series)


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
