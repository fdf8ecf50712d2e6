import json
from pathlib import Path

import click

import kdrop
from kdrop.cli._summary import summarize_scores


@click.command()
@click.argument("run")
@click.argument("data", type=click.Path(exists=True, path_type=Path), required=False)
@click.argument("options", nargs=-1, metavar="[data.KEY=VALUE]...")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
def evaluate(run: str, data: Path | None, options: tuple[str, ...], as_json: bool) -> None:
    """Score RUN on labelled DATA, or on its own test split.

    \b
    Examples:
      kdrop evaluate runs/mnist-1
      kdrop evaluate runs/penguins-1 next-year.csv --json
    """
    finished = kdrop.load(run, options)
    scores = finished.evaluate(data)
    name, classes = str(data or "Test"), len(finished.classes or ())
    click.echo(json.dumps(scores, indent=2) if as_json else summarize_scores(name, scores, classes))
