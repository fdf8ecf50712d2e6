import click

import kdrop


@click.command()
@click.argument("run")
def report(run: str) -> None:
    """Write report.html in RUN, a run's folder or a comparison's.

    \b
    Example:
      kdrop report runs/mnist-1
    """
    click.echo(kdrop.write_report(run))
