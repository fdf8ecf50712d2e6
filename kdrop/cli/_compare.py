import click

import kdrop
from kdrop._base.text import printable_lines
from kdrop.cli._arguments import split_overrides


@click.command()
@click.argument("arguments", nargs=-1, required=True, metavar="RECIPE... [KEY=A,B]...")
@click.option(
    "--seeds",
    type=int,
    metavar="N",
    help="Seeds for each variant.  [default: 3, or with --folds 1]",
)
@click.option(
    "--folds", type=int, metavar="K", help="Cross-validate, by groups or time if the split is."
)
@click.option("--jobs", type=int, default=1, metavar="N", help="Train N runs side by side.")
@click.option(
    "--out",
    metavar="DIR",
    help="The folder. By default one under runs/, named after the arguments.",
)
@click.option("--quiet", "-q", is_flag=True, help="Print only the table.")
def compare(
    arguments: tuple[str, ...],
    seeds: int | None,
    folds: int | None,
    jobs: int,
    out: str | None,
    quiet: bool,
) -> None:
    """Train a recipe and its baseline, several recipes, or a grid of settings, over seeds.

    Commas inside brackets or quotes do not split a value. Run the same command again to resume.

    \b
    Examples:
      kdrop compare penguins.yaml --seeds 5
      kdrop compare quickstart model.layers.Dropout.rate=0,0.2,0.5
      kdrop compare penguins.yaml training.batch_size=16,64 --folds 5 --jobs 2
      kdrop compare mnist mnist-1200 data.path=~/data/mnist training.epochs=20
    """
    recipes, overrides = split_overrides(arguments)
    comparison = kdrop.compare(
        recipes, overrides, seeds=seeds, folds=folds, jobs=jobs, out=out, quiet=quiet
    )
    click.echo(printable_lines(comparison.as_text()))
    if comparison.best:
        click.echo(f"The recipe that is best on validation: {comparison.path / 'best.yaml'}")
    click.echo(f"Comparison folder: {comparison.path}")
