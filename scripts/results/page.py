"""The generated parts of docs/results.md: the table, and the command behind each row."""

import json
import shlex
import statistics
from typing import Any

from kdrop.recipe import load_recipe
from scripts import pages
from scripts.results.rows import MEASURED, ROWS, Row

PAGE = pages.DOCS / "results.md"

Runs = list[dict[str, Any]]

_HEADING = ("Row", "The paper", "kdrop", "Seeds", "Epochs", "Time", "An epoch", "Hardware", "Note")


def rewrite() -> None:
    PAGE.write_text(filled(PAGE.read_text(), json.loads(MEASURED.read_text())))


def filled(text: str, measured: dict[str, Runs]) -> str:
    """`text`, with what lies between each pair of markers made afresh."""
    rows = [_cells(row, measured.get(name, [])) for name, row in ROWS.items()]
    commands = [_command(row, measured[name]) for name, row in ROWS.items() if name in measured]
    text = pages.filled(text, "table", pages.markdown_table(_HEADING, rows))
    return pages.filled(text, "commands", "\n".join(["```sh", *commands, "```"]))


def _cells(row: Row, runs: Runs) -> list[str]:
    recipe = load_recipe(row.recipe)
    assert recipe.paper
    # MNIST's figures go by their count of errors in 10,000, as in the paper.
    counted = recipe.paper.data == "mnist" and all(run["papers_data"] for run in runs)

    def figure(rate: float) -> str:
        return f"{rate * 10_000:.4g}" if counted else f"{rate:.1%}"

    start = [f"`{row.name}`", "" if row.other_data else figure(row.paper or recipe.paper.value)]
    if not runs:
        return [*start, *[""] * 6, "not run"]
    first, scores = runs[0], [run["score"] for run in runs]
    each = f" ({', '.join(map(figure, scores))})" if len(runs) > 1 else ""
    epochs, notes = f"{first['epochs']:,}", []
    if first["epochs"] < recipe.training.epochs:
        epochs += f" of {recipe.training.epochs:,}"
        notes.append("shortened")
    if row.other_data:
        notes.append(row.other_data)
    elif not first["papers_data"]:
        notes.append(f"not the paper's data: {first['examples']:,} examples")
    return [
        *start,
        f"**{figure(statistics.fmean(scores))}**{each}",
        ", ".join(str(run["seed"]) for run in runs),
        epochs,
        f"{max(run['seconds'] for run in runs) / 60:.1f} min",
        f"{statistics.median(run['epoch_seconds'] for run in runs):.3g} s",
        "; ".join(dict.fromkeys(run["hardware"] for run in runs)),
        "; ".join(notes),
    ]


def _command(row: Row, runs: Runs) -> str:
    lines = [f"kdrop train {row.recipe} data.path=FOLDER"]
    for word in map(shlex.quote, runs[0]["overrides"]):
        if len(lines[-1]) + len(word) > 110:
            lines.append(" ")
        lines[-1] += f" {word}"
    comment = "" if row.name == row.recipe else f"# {row.name}\n"
    return comment + " \\\n".join(lines)
