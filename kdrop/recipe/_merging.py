"""Laying one recipe over another (`extends`), and changes to single keys over both."""

import copy
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kdrop.errors import RecipeError, suggest
from kdrop.recipe._tree import MAX_DEPTH, Node, Origin, parse, read_scalar
from kdrop.recipe._values import as_node

Changes = Mapping[str, Any] | Iterable[str]

_PLUGIN_SECTIONS = {"data", "strategy"}
_KEYED_BY_USERS_NAMES = {"per_weight", "columns", "class_weight", "missing"}
_BOUNDS = {"length", "squared_length"}


def merge(old: Node | None, new: Node, key: str = "") -> Node:
    """`new` over `old`. Mappings merge; lists, schedules, bounds and the like replace."""
    if old is None or not (isinstance(old.value, dict) and isinstance(new.value, dict)):
        return new
    one_of = _is_component(old) or _is_component(new) or new.value.keys() & _BOUNDS
    if one_of and key not in _KEYED_BY_USERS_NAMES:
        return new
    if key in _PLUGIN_SECTIONS and _renames(old, new.value.get("name")):
        return new
    changed = {name: merge(old.value.get(name), node, name) for name, node in new.value.items()}
    return Node(old.value | changed, new.origin)


def apply_changes(recipe: Node, changes: Changes) -> None:
    """Change `recipe` in place."""
    if isinstance(changes, str):
        raise TypeError(f"`overrides` must be a dict or a list of strings, such as [{changes!r}]")
    if isinstance(changes, Mapping):
        assignments = [_from_item(key, value) for key, value in changes.items()]
    else:
        assignments = [_from_text(override) for override in changes]
    # A new name resets its section, which must not swallow an option given before it.
    renames = [[section, "name"] for section in _PLUGIN_SECTIONS]
    for path, value in sorted(assignments, key=lambda assignment: assignment[0] not in renames):
        _assign(recipe, "", path, value)


def _from_item(key: str, value: Any) -> tuple[list[str], Node]:
    origin = Origin(f"change {key!r:.80}", Path.cwd())
    return _path(str(key), origin), as_node(value, origin)


def _from_text(override: str) -> tuple[list[str], Node]:
    origin = Origin(f"override {override[:80]!r}", Path.cwd())
    key, equals, text = override.partition("=")
    return _path(key if equals else "", origin), _value(text, origin)


def _path(key: str, origin: Origin) -> list[str]:
    path = re.sub(r"\[(-?\d+)\]", r".\1", key.strip()).split(".")
    if not all(path) or len(path) > MAX_DEPTH:
        raise RecipeError(f"{origin}: expected key=value, such as training.epochs=5")
    return path


def _value(text: str, origin: Origin) -> Node:
    if re.match(r"""\s*([{['"]|[A-Z]\w*: \{)""", text):
        return parse(text, origin)
    # The shell has done the quoting: in `path=take #2: new`, nothing is YAML's punctuation.
    return Node(read_scalar(text.strip() or text), origin)


def _assign(node: Node, name: str, path: list[str], new: Node) -> None:
    step, *rest = path
    if isinstance(node.value, list):
        for index in _select(node.value, step, new.origin):
            if rest:
                _assign(node.value[index], name, rest, copy.deepcopy(new))
            elif new.value is None:
                del node.value[index]
            else:
                node.value[index] = merge(node.value[index], copy.deepcopy(new))
        return
    if isinstance(node.value, str) and node.value[:1].isupper():
        node.value = {node.value: Node({}, node.origin)}  # `Flatten` is short for `Flatten: {}`.
    if not isinstance(node.value, dict):
        node.value, node.origin = {}, new.origin
    one_of = name not in _KEYED_BY_USERS_NAMES
    if one_of and _is_component(node) and step not in node.value:
        if step[0].islower():  # `learning_rate.initial` reaches into whichever schedule is there.
            return _assign(next(iter(node.value.values())), name, path, new)
        node.value = {}
    if name in _PLUGIN_SECTIONS and step == "name" and _renames(node, new):
        node.value = {}
    if one_of and step in _BOUNDS:
        node.value = {key: child for key, child in node.value.items() if key not in _BOUNDS}
    if rest:
        _assign(node.value.setdefault(step, Node({}, new.origin)), step, rest, new)
    else:
        node.value[step] = merge(node.value.get(step), new, step)


def _select(items: list[Node], step: str, origin: Origin) -> list[int]:
    """The items that `step` names by position, by `name` or by class, last first."""
    if re.fullmatch(r"-?\d{1,9}", step):
        if not -len(items) <= int(step) < len(items):
            raise RecipeError(f"{origin}: no item {step}; they go from 0 to {len(items) - 1}")
        return [int(step)]
    names = [_names(item) for item in items]
    if chosen := [index for index in reversed(range(len(items))) if step in names[index]]:
        return chosen
    known = dict.fromkeys(name for group in names for name in group)
    raise RecipeError(f"{origin}: no item is called {step!r}{suggest(step, known)}")


def _names(item: Node) -> list[str]:
    if not _is_component(item):
        return [str(item.value)]
    ((kind, arguments),) = item.plain().items()
    named = isinstance(arguments, dict) and "name" in arguments
    return [kind, str(arguments["name"])] if named else [kind]


def _is_component(node: Node) -> bool:
    """Whether this is a class with its arguments, such as `Dense: {units: 800}`."""
    if not isinstance(node.value, dict) or len(node.value) != 1:
        return False
    ((key, arguments),) = node.value.items()
    is_class = key.removeprefix("keras.")[:1].isupper()
    return is_class and isinstance(arguments.value, dict | None)


def _renames(section: Node, name: Node | None) -> bool:
    return (
        name is not None and "name" in section.value and section.value["name"].value != name.value
    )
