import sys
from pathlib import Path

import click

import kdrop
from kdrop._base.limits import MAX_SAMPLES
from kdrop._base.terminal import remark
from kdrop.cli._arguments import coverage_option


@click.command()
@click.argument("run")
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("options", nargs=-1, metavar="[data.KEY=VALUE]...")
@click.option(
    "--samples",
    type=click.IntRange(min=1, max=MAX_SAMPLES),
    metavar="N",
    help="Average N thinned nets, and print the uncertainty.",
)
@click.option("--seed", type=int, default=0, help="Fixes the masks of --samples.")
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Print this column of DATA too; repeat for more.",
)
@coverage_option("Add intervals, or sets of classes, that hold the truth this often.")
def predict(
    run: str,
    data: Path,
    options: tuple[str, ...],
    samples: int | None,
    seed: int,
    keep: tuple[str, ...],
    coverage: float | None,
) -> None:
    """Print RUN's predictions for DATA as CSV, one row for each input.

    \b
    Examples:
      kdrop predict runs/penguins-1 new.csv --keep id > predictions.csv
      kdrop predict runs/prices-1 new.csv --coverage 0.9
      kdrop predict runs/photos-1 holiday/ --samples 50
    """
    from kdrop.inference._prediction_table import PredictionTable

    if seed and samples is None:
        remark("warning: --seed does nothing without --samples")
    table = PredictionTable(
        kdrop.load(run, options), samples=samples, seed=seed, keep=keep, coverage=coverage
    )
    table.write(data, sys.stdout.buffer)
