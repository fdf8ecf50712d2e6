import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import jinja2

from kdrop import backend
from kdrop.errors import DataError
from kdrop.experiments._comparison import Comparison, Table
from kdrop.recipe import Recipe, _tree
from kdrop.report._section import Section
from kdrop.report._summary import summarize, warnings_of
from kdrop.runs._folder import RunFolder
from kdrop.runs._run import Run
from kdrop.tasks import Outcome


@dataclass(frozen=True)
class _Page:
    tables: Sequence[Table]
    notes: Sequence[str]
    sections: Sequence[Section]
    recipe: str = ""
    summary: Sequence[str] = ()
    warnings: Sequence[str] = ()
    links: Mapping[str, Mapping[str, str]] | None = None


def write_report(path: str | os.PathLike[str], options: Sequence[str] = ()) -> Path:
    """Write `report.html`, one page that needs no other file.

    Args:
        path: The folder of a run or of a comparison.
        options: For a run, as for `kdrop.load`.

    Returns:
        The page's path, in that folder.
    """
    folder = RunFolder(path)
    is_comparison = folder.variants.exists()
    page = _of_comparison(Comparison(path)) if is_comparison else _of_run(Run(path, options))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kdrop.report", "."), autoescape=True
    )
    html = environment.get_template("page.html").render(
        vars(page), title=folder.path.resolve().name
    )
    folder.write_text(folder.report, html)
    return folder.report


def _of_comparison(comparison: Comparison) -> _Page:
    from kdrop.report._comparison_sections import of_comparison

    note = (
        "A difference is against the first row with the same data, run by run. If its interval "
        "includes zero, these runs cannot tell the two apart. They all share one test split."
    )
    links = {
        variant.label: {
            Path(run.folder).name: _link(comparison, run.folder) for run in variant.runs
        }
        for variant in comparison.variants
    }
    tables = [comparison.cells(), comparison.other_cells()]
    return _Page(tables, [note], [*of_comparison(comparison)], links=links)


def _link(comparison: Comparison, place: str) -> str:
    """To the run's own report if it has one, and otherwise to its folder."""
    report = RunFolder(comparison.path / place).report
    return f"./{quote(place)}/{report.name if report.exists() else ''}"


def _of_run(run: Run) -> _Page:
    backend.start()
    from kdrop.report import _prediction_sections, _sections

    sections, notes = [*_sections.from_folder(run)], []
    try:
        test = run.test_split()
        inputs = run.preprocessing.encode(test.inputs)
        targets = run.task.encode_targets(test.targets)
        outcome = Outcome(run.task, run.outputs(inputs), targets)
        sections[:0] = _prediction_sections.of_predictions(run, inputs, outcome)
        sections += _sections.from_data(run, inputs, targets)
    except DataError as error:
        # The cause may name a path, which is for the page's author and not for its readers.
        left_out = "The figures that need the test data are left out"
        warnings.warn(f"{left_out}: {error}. Give data.path=… if it has moved.", stacklevel=1)
        notes.append(f"{left_out}: it has moved or changed.")
    tables = [table for table in (_result_table(run), _class_table(run)) if len(table) > 1]
    return _Page(tables, notes, sections, _shown(run.recipe), summarize(run), warnings_of(run))


def _shown(recipe: Recipe) -> str:
    """With names for paths, since a page gets passed around and a path can say more than meant."""
    plain = recipe.plain()
    for name in ("data", "pretraining"):
        for key, value in getattr(recipe, name) or ():
            if isinstance(value, Path):
                plain[name][key] = value.name
    del plain["strategy"], plain["baseline"]
    return _tree.dump({key: value for key, value in plain.items() if value})


def _result_table(run: Run) -> Table:
    scores = run.outcome.scores
    rows = [["", *scores]]
    for metric in (
        run.task.metric(name) for name in scores[run.outcome.main_split] if "/" not in name
    ):
        values = (own.get(metric.name) for own in scores.values())
        rows.append([metric.label, *("" if v is None else metric.format(v) for v in values)])
    if paper := run.outcome.paper:
        metric = run.task.metric(paper.score)
        figures = (metric.format(paper.value) if split == "test" else "" for split in scores)
        rows.append([f"the paper's {metric.label}, {paper.setting}", *figures])
    return rows


def _class_table(run: Run) -> Table:
    by_class = run.task.scores_by_class(run.outcome.scores[split := run.outcome.main_split])
    rows = ([name, *(f"{value:.2%}" for value in own)] for name, own in by_class.items())
    return [["class", f"{split} precision", f"{split} recall"], *rows]
