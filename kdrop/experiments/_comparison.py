"""A finished comparison: its statistics, as a table."""

import csv
import math
import os
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kdrop.errors import UsageError
from kdrop.runs._folder import RunFolder
from kdrop.runs._prediction_table import as_text


@dataclass(frozen=True)
class Line:
    """One variant's test score over the seeds that learned. A lower score is better.

    Attributes:
        difference: The mean, seed by seed, of its score less the first variant's.
        low, high: The 95% t interval of that mean.
        not_learned: Seeds that diverged or stayed at a constant guess, and so count nowhere.
    """

    variant: str
    seeds: int
    mean: float | None
    sd: float | None
    difference: float | None
    low: float | None
    high: float | None
    validation_mean: float | None
    paper: float | None
    not_learned: list[int]


class Comparison:
    """
    Attributes:
        variants: For each, its `label` and its `runs`, as in `comparison.json`.
        score: The name of the score that is compared.
        lines: The table.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = RunFolder(path)
        self.path = self._folder.path
        if not self._folder.comparison.exists():
            raise UsageError(f"{path} has not finished; run the same `kdrop compare` again")
        self.variants = self._folder.read_json(self._folder.comparison)["variants"]
        names = [
            run["score"] for variant in self.variants for run in variant["runs"] if "score" in run
        ]
        self.score: str = (
            names[0] if len(set(names)) == 1 else "rmse" if "rmse" in names else "error_rate"
        )
        reference = self._scores(self.variants[0], "test")
        self.lines = [self._line(v, reference if i else {}) for i, v in enumerate(self.variants)]

    def cells(self) -> list[list[str]]:
        """The table in words, heading first, without its empty columns."""
        name = self.score.replace("_", " ").replace("rmse", "RMSE")
        statistic_names = [f"test {name}", "sd", "difference [95% interval]", "validation", "paper"]
        rows = [["variant", "seeds", *statistic_names, "note"]]
        for line, variant in zip(self.lines, self.variants, strict=True):
            difference = self._number(line.difference, "+")
            if line.low is not None:
                difference += f" [{self._number(line.low, '+')}, {self._number(line.high, '+')}]"
            failed = ", ".join(map(str, line.not_learned))
            numbers = [
                *map(self._number, (line.mean, line.sd)),
                difference,
                *map(self._number, (line.validation_mean, line.paper)),
            ]
            notes = [
                failed and f"never learned, left out: seed {failed}",
                variant.get("other_data") and "its data or split is not the first row's",
            ]
            rows.append([line.variant, str(line.seeds), *numbers, "; ".join(filter(None, notes))])
        columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
        return [list(row) for row in zip(*columns, strict=True)]

    def as_text(self) -> str:
        rows = self.cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def save(self) -> None:
        """Write `comparison.csv` and `curves.png`."""
        from kdrop.plots import _figures as figures

        self._folder.write(self.path / "comparison.csv", self._write_csv)
        with figures.style():
            self._folder.write(self.path / "curves.png", figures.comparison_curves(self).savefig)

    def _write_csv(self, path: Path) -> None:
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, [*Line.__annotations__, "score"], lineterminator="\n")
            writer.writeheader()
            for line in self.lines:
                text = {
                    "variant": as_text(line.variant),
                    "not_learned": " ".join(map(str, line.not_learned)),
                }
                writer.writerow(asdict(line) | text | {"score": self.score})

    def _scores(self, variant: dict[str, Any], split: str) -> dict[int, float]:
        key = f"{split}_{self.score}"
        return {
            run["seed"]: run["scores"][key]
            for run in variant["runs"]
            if run["learned"] and key in run["scores"]
        }

    def _line(self, variant: dict[str, Any], reference: dict[int, float]) -> Line:
        scores, validation = self._scores(variant, "test"), self._scores(variant, "validation")
        differences = [scores[seed] - reference[seed] for seed in scores if seed in reference]
        low, high = paired_interval(differences)
        return Line(
            variant["label"],
            len(scores),
            statistics.fmean(scores.values()) if scores else None,
            statistics.stdev(scores.values()) if len(scores) > 1 else None,
            statistics.fmean(differences) if differences else None,
            low,
            high,
            statistics.fmean(validation.values()) if validation else None,
            variant["runs"][0].get("paper"),
            [run["seed"] for run in variant["runs"] if not run["learned"]],
        )

    def _number(self, value: float | None, sign: str = "") -> str:
        if value is None:
            return ""
        return f"{value:{sign}.2%}" if self.score.endswith("_rate") else f"{value:{sign}.4g}"


def paired_interval(differences: list[float]) -> tuple[float, float] | tuple[None, None]:
    if len(differences) < 2:
        return None, None
    from scipy.special import stdtrit

    count, mean = len(differences), statistics.fmean(differences)
    margin = float(stdtrit(count - 1, 0.975)) * statistics.stdev(differences) / math.sqrt(count)
    return mean - margin, mean + margin
