import json

import click


@click.command()
@click.argument("recipe")
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
def show(recipe: str, overrides: tuple[str, ...], as_json: bool) -> None:
    """Check RECIPE without training, and print it resolved, with its model.

    \b
    Examples:
      kdrop show mnist
      kdrop show mnist model.layers.2.units=1200 --json
    """
    from kdrop.building._inspection import describe
    from kdrop.recipe import _tree as tree

    found = describe(recipe, overrides)
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    # The model is printed as comments, so that the output is itself a recipe.
    click.echo(tree.dump(found["recipe"]))
    width = max(len(layer["name"]) for layer in found["layers"])
    for layer in found["layers"]:
        shape = "x".join(map(str, layer["output_shape"]))
        count = f"{layer['parameters']:,}" if layer["parameters"] else ""
        click.echo(f"# {layer['name']:<{width}}  {shape:>12}  {count:>12}".rstrip())
    click.echo(f"# {found['trainable_parameters']:,} trainable parameters")
