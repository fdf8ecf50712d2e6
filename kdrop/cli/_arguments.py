from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click


def split_overrides(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names, and the `key=value` overrides. A file may have an equals sign in its name."""
    overrides = [text for text in arguments if "=" in text and not Path(text[:255]).exists()]
    return [text for text in arguments if text not in overrides], overrides


def coverage_option(purpose: str) -> Any:
    share = click.FloatRange(0, 1, min_open=True, max_open=True)
    return click.option("--coverage", type=share, metavar="P", help=purpose)
