"""The base of everything that a recipe can set: typed, immutable and strict about mistakes."""

from collections.abc import Callable
from dataclasses import dataclass
from types import NoneType
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, field_validator, model_validator
from pydantic.fields import FieldInfo


@dataclass(frozen=True)
class UnknownKey:
    """Stands in for an unknown key's value, so that the error can suggest a known key."""

    known: tuple[str, ...]


class Options(BaseModel):
    """A group of settings. Unknown keys, `nan`, `inf` and `true` for a number are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _mark_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        unknown = UnknownKey(tuple(cls.model_fields))
        return {
            key: value if key in unknown.known else unknown
            for key, value in given.items()
            if value is not None or not _needs_a_value(cls.model_fields.get(key))
        }

    @field_validator("*", mode="wrap")
    @classmethod
    def _refuse_booleans_as_numbers(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        value = validate(given)
        if _took_boolean_as_number(given, value):
            raise ValueError("expected a number, not true or false")
        return value


def _needs_a_value(field: FieldInfo | None) -> bool:
    """If so, `null` can only mean the default."""
    if field is None or field.annotation is Any:
        return False
    return NoneType not in get_args(field.annotation)


def _took_boolean_as_number(given: Any, value: Any) -> bool:
    if isinstance(given, dict) and isinstance(value, dict):
        given, value = list(given.values()), list(value.values())
    if isinstance(given, list | tuple) and isinstance(value, list | tuple):
        return any(map(_took_boolean_as_number, given, value, strict=False))
    return isinstance(given, bool) and type(value) in (int, float)
