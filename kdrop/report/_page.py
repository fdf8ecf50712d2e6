import base64
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from kdrop import backend
from kdrop.errors import DataError
from kdrop.experiments._comparison import Comparison
from kdrop.plots import _figures as figures
from kdrop.recipe import _tree as tree
from kdrop.runs._folder import RunFolder
from kdrop.runs._run import Run


@dataclass(frozen=True)
class Section:
    title: str
    how_to_read: str
    figure: Any

    @property
    def png(self) -> str:
        buffer = io.BytesIO()
        with figures.style():
            self.figure.savefig(buffer, format="png")
        return base64.b64encode(buffer.getvalue()).decode()


def write_report(path: str | os.PathLike[str]) -> Path:
    """Write `report.html` in a run's or a comparison's folder, and return its path."""
    folder = RunFolder(path)
    content = _of_comparison(Comparison(path)) if folder.variants.exists() else _of_run(Run(path))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kdrop.report", "."), autoescape=True
    )
    page = environment.get_template("page.html").render(title=folder.path.resolve().name, **content)
    folder.write_text(folder.report, page)
    return folder.report


def _of_comparison(comparison: Comparison) -> dict[str, Any]:
    curves = Section(
        "Learning curves",
        "Each variant has a colour and each seed a line; a curve that turns upward is overfitting.",
        figures.comparison_curves(comparison),
    )
    note = (
        "A difference is against the first row, seed by seed, and lower is better. If its interval "
        "includes zero, these seeds cannot tell the two apart. All seeds share one test split."
    )
    return {"table": comparison.cells(), "notes": [note], "sections": [curves]}


def _of_run(run: Run) -> dict[str, Any]:
    backend.start()
    from kdrop.report import _sections as sections

    found, notes = [*sections.from_folder(run)], []
    try:
        found += sections.from_data(run, run.test_split())
    except DataError as error:
        notes.append(f"The figures that need the test data are left out: {error}")
    # Only names, since a page gets passed around and a full path can say more than was meant.
    recipe = run.recipe.plain()
    for name in ("data", "pretraining"):
        for key, value in getattr(run.recipe, name) or ():
            if isinstance(value, Path):
                recipe[name][key] = value.name
    shown = {
        key: value for key, value in recipe.items() if value and key not in ("strategy", "baseline")
    }
    return {
        "table": _result_table(run.result),
        "notes": notes,
        "sections": [Section(*section) for section in found],
        "recipe": tree.dump(shown),
    }


def _result_table(result: dict[str, Any]) -> Sequence[Sequence[str]]:
    splits = [name for name in ("validation", "test") if f"{name}_examples" in result]
    rows = [["", *splits]]
    for name in (key.removeprefix("test_") for key in result if key.startswith("test_")):
        cells = (_in_figures(name, result[f"{split}_{name}"]) for split in splits)
        rows.append([name.replace("_", " "), *cells])
    if paper := result["paper"]:
        name = f"the paper's {paper['score'].replace('_', ' ')}, {paper['setting']}"
        rows.append([name, *[""] * (len(splits) - 1), f"{paper['value']:.2%}"])
    return rows


def _in_figures(name: str, value: float) -> str:
    if name.endswith(("_rate", "_accuracy")):
        return f"{value:.2%}"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"
