import click

import kdrop
from kdrop._base.text import printable_lines
from kdrop.cli._arguments import split_overrides


@click.command()
@click.argument("arguments", nargs=-1, required=True, metavar="RECIPE... [KEY=A,B]...")
@click.option(
    "--seeds",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    metavar="N",
    help="Runs of each variant.",
)
@click.option(
    "--out",
    metavar="DIR",
    help="The folder. By default one under runs/, named after the arguments.",
)
@click.option("--quiet", "-q", is_flag=True, help="Print only the table.")
def compare(arguments: tuple[str, ...], seeds: int, out: str | None, quiet: bool) -> None:
    """Train a recipe and its baseline, several recipes, or a grid of settings, over seeds.

    Commas inside brackets or quotes do not split a value. Run the same command again to resume.

    \b
    Examples:
      kdrop compare penguins.yaml --seeds 5
      kdrop compare quickstart model.layers.Dropout.rate=0,0.2,0.5
      kdrop compare mnist mnist-1200 data.path=~/data/mnist training.epochs=20
    """
    recipes, overrides = split_overrides(arguments)
    comparison = kdrop.compare(recipes, overrides, seeds=seeds, out=out, quiet=quiet)
    click.echo(printable_lines(comparison.as_text()))
    click.echo(f"Comparison folder: {comparison.path}")
