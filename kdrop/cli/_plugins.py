import click


@click.command()
def plugins() -> None:
    """List the installed data sets, strategies and layers, with their options."""
    from kdrop import backend
    from kdrop import plugins as registry
    from kdrop.data import DataSource
    from kdrop.errors import UsageError
    from kdrop.training import Strategy

    bases: dict[registry.Kind, type] = {
        "datasets": DataSource,
        "strategies": Strategy,
        "layers": object,
    }
    for kind, base in bases.items():
        installed = registry.installed(kind)
        if not installed:
            continue
        if kind == "layers":
            backend.start()  # They import Keras, which should start quietly.
        click.echo(f"{kind}:")
        for name, (entry, *_) in installed.items():
            try:
                plugin: type = registry.load(kind, name, base)
            except UsageError as error:
                click.echo(f"  {name:<14} unusable: {error}")
                continue
            title = (plugin.__doc__ or "").strip().partition("\n")[0]
            click.echo(f"  {name:<14} {title} ({registry.package_of(entry)})")
            if options := [key for key in getattr(plugin, "model_fields", ()) if key != "name"]:
                click.echo(f"  {'':<14} options: {', '.join(options)}")
