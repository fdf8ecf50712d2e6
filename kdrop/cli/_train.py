import click

import kdrop
from kdrop._base.text import printable_lines
from kdrop.cli._summary import summarize_result


@click.command()
@click.argument("recipe")
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--out", metavar="DIR", help="The run folder. By default a new one under runs/.")
@click.option("--resume", is_flag=True, help="Go on from the run's last checkpoint.")
@click.option("--quiet", "-q", is_flag=True, help="Print only the result.")
def train(
    recipe: str, overrides: tuple[str, ...], out: str | None, resume: bool, quiet: bool
) -> None:
    """Train RECIPE: a YAML file, a bundled name or a run folder.

    \b
    Examples:
      kdrop train quickstart
      kdrop train mnist data.path=~/data/mnist training.epochs=20 --out runs/try
      kdrop train runs/try training.epochs=40 --resume
    """
    if run := kdrop.train(recipe, overrides, out=out, resume=resume, quiet=quiet):
        click.echo(printable_lines(summarize_result(run.outcome, run.task)))
        click.echo(f"Run folder: {run.path}")
