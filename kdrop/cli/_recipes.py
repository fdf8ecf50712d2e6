import click


@click.command()
def recipes() -> None:
    """List the bundled recipes."""
    from kdrop.recipe import bundled_recipes

    bundled = bundled_recipes()
    width = max(map(len, bundled))
    for name, path in bundled.items():
        title = path.read_text("utf-8").splitlines()[0].removeprefix("# ")
        click.echo(f"{name:<{width}}  {title}")
