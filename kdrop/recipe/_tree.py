"""YAML as a tree in which every value remembers where it was written."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from kdrop.errors import RecipeError

MAX_BYTES = 64 * 1024
MAX_DEPTH = 20
MAX_VALUES = 20_000

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?\d{1,18}(_\d{3})*([eE]\+?\d)?")
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}


@dataclass(frozen=True)
class Origin:
    """Where a value was written, and the folder that its relative paths start from."""

    source: str
    folder: Path
    line: int | None = None

    def at(self, mark: Any) -> Origin:
        return self if self.line is None else Origin(self.source, self.folder, mark.line + 1)

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source


@dataclass
class Node:
    value: Any  # dict[str, Node], list[Node], or a scalar.
    origin: Origin

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value

    def nearest(self, path: Iterable[str | int]) -> Node:
        """The node at `path`, or the last one that exists on the way there."""
        node = self
        for step in path:
            children = dict(enumerate(node.value)) if isinstance(node.value, list) else node.value
            if not isinstance(children, dict) or step not in children:
                break
            node = children[step]
        return node

    def locate(self, path: Sequence[str | int]) -> str:
        """The file, line and key of a value, to begin a message about it."""
        return f"{self.nearest(path).origin}: {'.'.join(map(str, path)) or 'recipe'}"

    def located_as(self, written: Node) -> Node:
        """This tree, with each value said to be from where `written` has it."""
        value = self.value
        if isinstance(value, dict):
            value = {key: node.located_as(written.nearest([key])) for key, node in value.items()}
        elif isinstance(value, list):
            value = [node.located_as(written.nearest([i])) for i, node in enumerate(value)]
        return Node(value, written.origin)


def parse(text: str | bytes, origin: Origin) -> Node:
    """Read YAML as people mean it: `1e-3` is a number, `010` is ten, and `no` is a word."""
    if len(text) > MAX_BYTES:
        raise RecipeError(f"{origin.source}: a recipe may have at most {MAX_BYTES:,} bytes")
    try:
        document = yaml.compose(text, _ShallowLoader)
    except yaml.MarkedYAMLError as error:
        problem = ", ".join(filter(None, (error.context, error.problem)))
        hint = " (indent with spaces, not tabs)" if r"'\t'" in problem else ""
        raise RecipeError(f"{origin.at(error.problem_mark)}: {problem}{hint}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        reason = str(error).splitlines()[0]
        raise RecipeError(f"{origin.source}: not YAML text in UTF-8 ({reason})") from None
    return Node(None, origin) if document is None else _Converter().convert(document, origin, 0)


def dump(data: Any, flow: bool | None = None) -> str:
    """YAML that `parse` reads back as `data`. By default the innermost parts go on one line."""
    return yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=flow, width=99
    )


def read_scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        digits, _, exponent = text.lower().partition("e")
        return int(digits) * 10 ** int(exponent or 0)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text


class _ShallowLoader(yaml.BaseLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = f"a recipe may nest at most {MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Converter:
    """Expands aliases, which is where a short file can become a huge or endless one."""

    values = 0

    def convert(self, node: yaml.Node, origin: Origin, depth: int) -> Node:
        self.values += 1
        if self.values > MAX_VALUES or depth > MAX_DEPTH:
            raise RecipeError(
                f"{origin}: with its aliases expanded, a recipe may hold at most "
                f"{MAX_VALUES:,} values and nest at most {MAX_DEPTH} deep"
            )
        if node.tag not in _PLAIN_TAGS:
            raise RecipeError(f"{origin}: a recipe is plain data; remove the tag {node.tag}")
        if isinstance(node, yaml.ScalarNode):
            return Node(node.value if node.style else read_scalar(node.value), origin)
        if isinstance(node, yaml.SequenceNode):
            items = [
                self.convert(item, origin.at(item.start_mark), depth + 1) for item in node.value
            ]
            return Node(items, origin)
        entries: dict[str, Node] = {}
        for key, value in node.value:
            here = origin.at(key.start_mark)
            if not isinstance(key, yaml.ScalarNode):
                raise RecipeError(f"{here}: a key must be a plain word")
            if key.value in entries:
                first = entries[key.value].origin
                raise RecipeError(f"{here}: {key.value!r} is given twice, first at {first}")
            entries[key.value] = self.convert(value, here, depth + 1)
        if "<<" in entries and isinstance(entries["<<"].value, dict):
            entries = entries.pop("<<").value | entries
        return Node(entries, origin)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if read_scalar(data) == data else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)
