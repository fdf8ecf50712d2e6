"""Finding data sets, strategies and layers through entry points. The built-in ones too."""

from kdrop.plugins._loader import Kind, Plugin, installed, load, package_of
from kdrop.plugins._strategy import Strategy

__all__ = ["Kind", "Plugin", "Strategy", "installed", "load", "package_of"]
