"""docs/api.md, from the docstrings: python scripts/api_reference.py > docs/api.md"""

import functools
import importlib
import inspect
import re
import textwrap
import types
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

import kdrop

MODULES = (
    "layers",
    "optimizers",
    "constraints",
    "callbacks",
    "schedules",
    "averaging",
    "pretraining",
    "experiments",
    "tasks",
    "training",
    "data",
    "testing",
)
# Their docstrings say that their methods are kdrop's own business.
WITHOUT_METHODS = ("Classification", "Engine", "Members", "Regression", "Stage", "Task")
_SECTION = re.compile(r"(?m)^(Args|Attributes|Returns):\n((?: {4}.*\n?)+)")


def reference() -> str:
    parts = [
        "# Python reference",
        "Generated from the docstrings, whose examples are run as tests.",
    ]
    for module in (kdrop, *(importlib.import_module(f"kdrop.{name}") for name in MODULES)):
        parts.append(f"## `{module.__name__}`")
        for name, value in _public(module):
            parts += _entry(name, value)
    return "\n\n".join(parts) + "\n"


def _public(module: Any) -> Iterator[tuple[str, Any]]:
    own = [k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    for name in sorted(getattr(module, "__all__", own)):
        value = getattr(module, name)
        if not name.startswith("_") and (inspect.isclass(value) or inspect.isfunction(value)):
            yield name, value


def _entry(name: str, value: Any) -> Iterator[str]:
    if inspect.isclass(value) and issubclass(value, BaseModel):
        value.model_rebuild()  # Until its first use, it has no signature.
    yield f"### `{name}{_parameters(value)}`"
    yield _markdown(value.__doc__)
    if inspect.isclass(value) and name not in WITHOUT_METHODS:
        for key, member in _methods(value).items():
            is_call = not isinstance(member, property | functools.cached_property)
            parameters = _parameters(getattr(value, key)) if is_call else ""
            yield f"**`.{key}{parameters}`** {_markdown(member.__doc__)}"


def _methods(cls: type) -> dict[str, Any]:
    """Its own that have a docstring, with those of its internal base classes."""
    bases = [b for b in reversed(cls.__mro__) if b is cls or b.__name__.startswith("_Dropout")]
    members = {key: member for base in bases for key, member in vars(base).items()}
    kinds = types.FunctionType | classmethod | property | functools.cached_property
    return {
        key: member
        for key, member in members.items()
        if isinstance(member, kinds)
        and member.__doc__
        and not key.startswith(("_", "model_", "set_"))
    }


def _parameters(value: Any) -> str:
    """Without their types, which the descriptions give in words."""
    signature = inspect.signature(value)
    plain = (int, float, str, tuple, type(None), type)
    parameters = [
        p.replace(annotation=p.empty, default=p.default if isinstance(p.default, plain) else ...)
        for p in signature.parameters.values()
        if p.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "…")


def _markdown(docstring: str) -> str:
    def section(found: re.Match[str]) -> str:
        body = textwrap.dedent(found[2]).replace("\n    ", " ")
        if found[1] == "Returns":
            return f"Returns: {body}"
        items = re.sub(r"(?m)^([*\w, ]+):", r"- `\1`:", body)
        return items if found[1] == "Args" else f"Attributes:\n\n{items}"

    text, prompt, example = inspect.cleandoc(docstring).partition(">>> ")
    text = _SECTION.sub(section, text).strip()
    return f"{text}\n\n```pycon\n{prompt}{example}\n```" if prompt else text


if __name__ == "__main__":
    print(reference(), end="")
