from collections.abc import Sequence
from pathlib import Path


def split_overrides(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names, and the `key=value` overrides. A file may have an equals sign in its name."""
    overrides = [text for text in arguments if "=" in text and not Path(text[:255]).exists()]
    return [text for text in arguments if text not in overrides], overrides
