import click

from kdrop._base.terminal import remark


@click.command()
@click.argument("source")
@click.argument("options", nargs=-1, metavar="[data.KEY=VALUE]...")
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="COLUMN",
    help="The column or array to predict: a name or position. Repeat for several numbers.",
)
@click.option(
    "--task", type=click.Choice(["classification", "regression"]), help="If not to be guessed."
)
def init(source: str, options: tuple[str, ...], labels: tuple[str, ...], task: str | None) -> None:
    """Print a commented recipe to start from.

    SOURCE is a table, a folder of images, an array file, or the name of a bundled recipe.

    \b
    Examples:
      kdrop init penguins.csv --label species > penguins.yaml
      kdrop init old.csv --label y data.encoding=cp1252 > old.yaml
      kdrop init photos/ > photos.yaml
      kdrop init mnist > mine.yaml
    """
    from kdrop.recipe._starter import starter_recipe

    label = labels[0] if len(labels) == 1 else list(labels)
    text, remarks = starter_recipe(source, label, task, options)
    for line in remarks:
        remark(line)
    click.echo(text.encode(), nl=False)  # As bytes, so that it is UTF-8 whatever the console is.
