from pathlib import Path

import click

import kdrop
from kdrop.cli._arguments import coverage_option


@click.command()
@click.argument("run")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace an earlier export at PATH.")
@coverage_option("Also give intervals, or sets of classes, that hold the truth this often.")
def export(run: str, path: Path, force: bool, coverage: float | None) -> None:
    """Write RUN's model to PATH, in a form that runs without kdrop.

    PATH ends in .keras or .onnx, or else becomes a SavedModel folder. PATH.json says what the
    model takes and gives.

    \b
    Examples:
      kdrop export runs/mnist-1 digits.keras
      kdrop export runs/mnist-1 digits.onnx
    """
    description = kdrop.load(run).export(path, overwrite=force, coverage=coverage)
    click.echo(f"Wrote {path}, loaded it back and checked it. {description} describes it.")
