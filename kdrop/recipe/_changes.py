"""Whether two recipes are the same, for one purpose or another. The schema's fields say."""

from enum import Flag, auto
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from kdrop.schedules import Schedule


class MayChange(Flag):
    """Marks a field as free to differ. So is every path, since the data's content is compared."""

    ON_RESUME = auto()
    BETWEEN_WORKERS = auto()
    IN_A_REPRODUCTION = auto()  # The paper's figure still applies.
    ALWAYS = ON_RESUME | BETWEEN_WORKERS | IN_A_REPRODUCTION


def fixed_part(section: BaseModel, purpose: MayChange) -> dict[str, Any]:
    """A recipe, or a section of one, as plain data, without what may change for this purpose."""
    plain = section.model_dump(mode="json")
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        marks = [mark for mark in field.metadata if isinstance(mark, MayChange)]
        if _holds_paths(field.annotation) or any(purpose in mark for mark in marks):
            plain.pop(name, None)
        elif isinstance(value, BaseModel) and not isinstance(value, Schedule):
            plain[name] = fixed_part(value, purpose)
    return plain


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """A line for each value that differs between two recipes' plain data."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [f"{key} was {old!r:.200} and is now {new!r:.200}"]
    below = {name: f"{key}.{name}".lstrip(".") for name in old | new}
    return [line for n in below for line in differences(old.get(n), new.get(n), below[n])]


def _holds_paths(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, Path):
        return True
    return any(map(_holds_paths, get_args(annotation)))
