import inspect
from importlib.metadata import EntryPoint, entry_points
from typing import Literal

from kdrop._base.options import Options
from kdrop.errors import UsageError, suggest, summarize

Kind = Literal["datasets", "strategies", "layers"]


class Plugin(Options):
    """A class whose typed fields are its recipe options. Importing one loads no framework."""

    name: str = ""


def installed(kind: Kind) -> dict[str, list[EntryPoint]]:
    """Each plugin name of this kind with the entry points that claim it. Imports nothing."""
    claims: dict[str, list[EntryPoint]] = {}
    for entry in sorted(entry_points(group=f"kdrop.{kind}"), key=lambda entry: entry.name):
        claims.setdefault(entry.name, []).append(entry)
    return claims


def load[T](kind: Kind, name: str, base: type[T]) -> type[T]:
    """Import one plugin, so that a broken one troubles only those who ask for it."""
    claims = installed(kind)
    if name not in claims:
        raise UsageError(f"none of the installed {kind} is called {name!r}{suggest(name, claims)}")
    entry, *rivals = claims[name]
    if rivals:
        packages = " and ".join(sorted(map(package_of, claims[name])))
        raise UsageError(f"the plugin name {name!r} is claimed by {packages}; uninstall one")
    broken = f"the plugin {name!r} from {package_of(entry)} is broken"
    try:
        plugin = entry.load()
    except (Exception, SystemExit) as error:
        raise UsageError(f"{broken}: {type(error).__name__}: {summarize(error)}") from error
    if not (isinstance(plugin, type) and issubclass(plugin, base)):
        raise UsageError(f"{broken}: {entry.value} is not a subclass of {base.__name__}")
    if inspect.isabstract(plugin):
        missing = ", ".join(sorted(vars(plugin)["__abstractmethods__"]))
        raise UsageError(f"{broken}: it does not define {missing}")
    return plugin


def package_of(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module
