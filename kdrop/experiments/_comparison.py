"""A finished comparison: its statistics, as a table."""

import csv
import functools
import math
import os
import statistics
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kdrop._base.text import escape_formula
from kdrop.errors import UsageError
from kdrop.experiments._records import Results, Trial, VariantResult
from kdrop.experiments._sweep import find_sweep
from kdrop.runs._folder import RunFolder
from kdrop.runs._history import curve, read_history
from kdrop.tasks import TASKS, Classification

Table = list[list[str]]


@dataclass(frozen=True)
class Line:
    """One variant's test score over its seeds.

    Attributes:
        difference: The mean, seed by seed, of its score less its reference's.
        low, high: The 95% t interval of that mean.
        not_learned: Seeds that diverged, and so have no score, or that stayed at a constant guess.
        other_means: The mean of each of the task's other test scores.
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
    other_means: dict[str, float]


class Comparison:
    """A finished comparison, read from its folder.

    Args:
        path: The folder.

    Attributes:
        path: The folder.
        variants: For each, its `label` and its `runs`, as in `comparison.json`.
        score: The name of the score that is compared.
        lines: A row of statistics for each variant.
        metric: That score's name, format and direction.
        best: The label of the variant with the best validation score, if all have one.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = folder = RunFolder(path)
        self.path = folder.path
        if not folder.comparison.exists():
            raise UsageError(f"{path} has not finished; run the same `kdrop compare` again")
        self.variants = folder.read_record(folder.comparison, Results).variants
        trials = [trial for variant in self.variants for trial in variant.runs if trial.score]
        measured = {key.removeprefix("test_") for trial in trials for key in trial.scores}
        tasks = (task for task in TASKS.values() if task.primary_metric.name in measured)
        self._task = task = next(tasks, Classification)
        names = {str(trial.score) for trial in trials}
        self.score = names.pop() if len(names) == 1 else task.primary_metric.name
        self.metric = task.metric(self.score)
        self._others = [m for m in task.tracked_metrics() if m.name in measured - {self.score}]
        self.lines = [*map(self._line, self.variants)]
        self.best = self._find_best()

    def cells(self) -> Table:
        """Put the compared score in words.

        Returns:
            A heading and a row for each variant, without any empty column.
        """
        statistic_names = ["sd", "difference [95% interval]", "validation", "paper", "note"]
        has_folds = self.variants[0].runs[0].fold is not None
        rows = [
            [
                "variant",
                "runs" if has_folds else "seeds",
                f"test {self.metric.label}",
                *statistic_names,
            ]
        ]
        for line, variant in zip(self.lines, self.variants, strict=True):
            difference = self._number(line.difference, "+")
            if line.low is not None:
                difference += f" [{self._number(line.low, '+')}, {self._number(line.high, '+')}]"
            notes = ["best on validation"] if line.variant == self.best else []
            if diverged := [_name(run) for run in variant.runs if not run.scores]:
                notes.append(f"diverged, so no score: seed {', '.join(diverged)}")
            if idle := [_name(run) for run in variant.runs if run.scores and not run.learned]:
                notes.append(f"no better than a constant guess: seed {', '.join(idle)}")
            if variant.other_data:
                notes.append("its data or split is not the first row's")
            elif variant.reference not in (None, variant.label, self.variants[0].label):
                notes.append(f"against {variant.reference}")
            own = map(self._number, (line.mean, line.sd))
            beside = map(self._number, (line.validation_mean, line.paper))
            rows.append(
                [line.variant, str(line.seeds), *own, difference, *beside, "; ".join(notes)]
            )
        columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
        return [list(row) for row in zip(*columns, strict=True)]

    def other_cells(self) -> Table:
        """Put the task's other test scores in words.

        Returns:
            A heading, and a row of means for each variant.
        """
        rows = [["variant", *(metric.label for metric in self._others)]]
        for line in self.lines:
            means = line.other_means
            numbers = [m.format(means[m.name]) if m.name in means else "" for m in self._others]
            rows.append([line.variant, *numbers])
        return rows

    def as_text(self) -> str:
        """Lay `cells` out for a terminal.

        Returns:
            The table that `kdrop compare` prints.
        """
        rows = self.cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows
        )

    def curves(self) -> Any:
        """Plot every run's training loss and test score.

        Returns:
            A Matplotlib figure.
        """
        from kdrop import plots

        metric = self.metric if self.metric.compute else self._task.primary_metric
        losses, scores = {}, {}
        for variant in self.variants:
            histories = [read_history(RunFolder(self.path / run.folder)) for run in variant.runs]
            losses[variant.label] = [curve(rows, "loss") for rows in histories]
            scores[variant.label] = [curve(rows, f"test_{metric.name}") for rows in histories]
        return plots.comparison_curves(losses, scores, metric)

    def sweep(self) -> Any:
        """Plot the score against a number that was varied.

        Returns:
            A Matplotlib figure, or `None` if no number was.
        """
        from kdrop import plots

        found = find_sweep(self.variants, self.score)
        return found and plots.sweep(found.key, found.series, self.metric)

    def save(self) -> None:
        """Write `comparison.csv`, `curves.png`, and for a sweep over a number `sweep.png`."""
        from kdrop import plots

        self._folder.write(self.path / "comparison.csv", self._write_csv)
        for name, figure in (("curves.png", self.curves()), ("sweep.png", self.sweep())):
            if figure:
                self._folder.write(
                    self.path / name, functools.partial(Path.write_bytes, data=plots.as_png(figure))
                )

    def _write_csv(self, path: Path) -> None:
        own = [name for name in Line.__annotations__ if name != "other_means"]
        columns = [*own, "score", *(f"mean_{metric.name}" for metric in self._others)]
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            for line in self.lines:
                row = asdict(line) | {f"mean_{k}": mean for k, mean in line.other_means.items()}
                row["variant"], row["score"] = escape_formula(line.variant), self.score
                row["not_learned"] = " ".join(map(str, line.not_learned))
                writer.writerow(row)

    def _line(self, variant: VariantResult) -> Line:
        key, by_label = f"test_{self.score}", {own.label: own for own in self.variants}
        against = by_label.get(variant.reference or "", self.variants[0])
        scores = _by_seed(variant, key)
        reference = {} if variant is against else _by_seed(against, key)
        differences = [scores[seed] - reference[seed] for seed in scores if seed in reference]
        low, high = paired_interval(differences)
        others = {m.name: _mean(_by_seed(variant, f"test_{m.name}").values()) for m in self._others}
        return Line(
            variant=variant.label,
            seeds=len(scores),
            mean=_mean(scores.values()),
            sd=statistics.stdev(scores.values()) if len(scores) > 1 else None,
            difference=_mean(differences),
            low=low,
            high=high,
            validation_mean=_mean(_by_seed(variant, f"validation_{self.score}").values()),
            paper=variant.runs[0].paper,
            not_learned=[run.seed for run in variant.runs if not run.learned],
            other_means={name: mean for name, mean in others.items() if mean is not None},
        )

    def _find_best(self) -> str | None:
        """Never by the test score, which would flatter the winner. No run may have diverged."""
        means = {
            line.variant: line.validation_mean
            for line, variant in zip(self.lines, self.variants, strict=True)
            if line.seeds == len(variant.runs)
        }
        if not means or None in means.values():
            return None
        choose = max if self.metric.higher_is_better else min
        return choose(means, key=lambda label: means[label] or 0)

    def _number(self, value: float | None, sign: str = "") -> str:
        return "" if value is None else self.metric.format(value, sign)


def paired_interval(differences: list[float]) -> tuple[float, float] | tuple[None, None]:
    if len(differences) < 2:
        return None, None
    from scipy.special import stdtrit

    count, mean = len(differences), statistics.fmean(differences)
    margin = float(stdtrit(count - 1, 0.975)) * statistics.stdev(differences) / math.sqrt(count)
    return mean - margin, mean + margin


def _name(run: Trial) -> str:
    return f"{run.seed} (fold {run.fold})" if run.fold else str(run.seed)


def _by_seed(variant: VariantResult, key: str) -> dict[tuple[int, int | None], float]:
    return {(run.seed, run.fold): run.scores[key] for run in variant.runs if key in run.scores}


def _mean(values: Collection[float]) -> float | None:
    return statistics.fmean(values) if values else None
