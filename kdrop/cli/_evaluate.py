import json

import click

import kdrop
from kdrop._base.text import printable_lines
from kdrop.cli._arguments import coverage_option, split_overrides
from kdrop.cli._summary import summarize_classes, summarize_scores, summarize_uncertainty


@click.command()
@click.argument("run")
@click.argument("arguments", nargs=-1, metavar="[DATA] [data.KEY=VALUE]...")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@coverage_option("That of the intervals or sets to score.  [default: 0.9]")
def evaluate(run: str, arguments: tuple[str, ...], as_json: bool, coverage: float | None) -> None:
    """Score RUN on labelled DATA, or on its own test split.

    \b
    Examples:
      kdrop evaluate runs/mnist-1
      kdrop evaluate runs/penguins-1 next-year.csv --json
    """
    files, options = split_overrides(arguments)
    if len(files) > 1:
        raise click.UsageError(f"expected one DATA, not {' and '.join(files)}")
    data = click.Path(exists=True).convert(files[0], None, None) if files else None
    finished = kdrop.load(run, options)
    scores = finished.evaluate(data, coverage=coverage)
    summary = summarize_scores(str(data or "Test"), scores, finished.task)
    text = "\n".join(
        [
            summary,
            *summarize_uncertainty(scores, finished.task, coverage),
            *summarize_classes(scores, finished.task),
        ]
    )
    click.echo(json.dumps(scores, indent=2) if as_json else printable_lines(text))
