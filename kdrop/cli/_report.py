import click

import kdrop


@click.command()
@click.argument("run")
@click.argument("options", nargs=-1, metavar="[data.KEY=VALUE]...")
def report(run: str, options: tuple[str, ...]) -> None:
    """Write report.html in RUN, a run's folder or a comparison's.

    \b
    Examples:
      kdrop report runs/mnist-1
      kdrop report runs/penguins-1 data.path=moved/penguins.csv
    """
    click.echo(kdrop.write_report(run, options))
