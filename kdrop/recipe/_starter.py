"""`kdrop init`: a commented recipe to start from."""

import json
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kdrop import plugins
from kdrop._base.text import describe_note, printable
from kdrop.data import DataSource, Proposal, Splitting
from kdrop.data._preparation import PreparedData, prepare
from kdrop.errors import DataError, UsageError, suggest
from kdrop.recipe import _tree as tree
from kdrop.recipe._files import bundled_recipes
from kdrop.recipe._merging import apply_changes
from kdrop.recipe._problems import explain
from kdrop.tasks import TASKS, Task

_MIN_EXAMPLES = 8
_DENSE = """\
model:
  layers:
{first}    - Dense: {{units: 256, activation: relu}}
    - Dropout: {{rate: {rate}}}
    - Dense: {{units: 256, activation: relu}}
    - Dropout: {{rate: {rate}}}
"""
_CONVOLUTIONAL = """\
# Set mirror and ten_crop to false if left and right differ, as in writing.
augmentation: {{crop: {crop}, mirror: true, ten_crop: true}}
model:
  layers:
    - Conv2D: {{filters: 32, kernel_size: 3, padding: same, activation: relu}}
    - MaxPooling2D
    - Conv2D: {{filters: 64, kernel_size: 3, padding: same, activation: relu}}
    - MaxPooling2D
    - Conv2D: {{filters: 128, kernel_size: 3, padding: same, activation: relu}}
    - GlobalAveragePooling2D
    - Dense: {{units: 256, activation: relu}}
    - Dropout: {{rate: 0.5}}
"""
_TRAINING = """\
training:
  epochs: 300  # At most.
  batch_size: {batch_size}
  optimizer: Adam
  learning_rate: 0.001
  max_norm: {{squared_length: 15}}
  early_stopping: {{patience: {patience}, monitor: loss}}  # Keeps the best epoch.
"""


def starter_recipe(
    source: str,
    label: str | Sequence[str] | None = None,
    task: str | None = None,
    options: Iterable[str] = (),
) -> tuple[str, list[str]]:
    """A recipe's text, and the remarks in it. `options` are overrides of the `data` section."""
    path, bundled = Path(source).expanduser(), bundled_recipes()
    given = _data_options(options) | {key: v for key, v in (("label", label), ("task", task)) if v}
    if source in bundled and not (path.exists() and given):
        if given:
            raise UsageError(f"{source} is a bundled recipe, which is copied as it is")
        return bundled[source].read_text("utf-8"), []
    if not path.exists():
        nearby = [str(path.parent / file.name) for file in path.parent.glob("*")]
        raise UsageError(
            f"there is no file, folder or bundled recipe {source!r}"
            + suggest(source, [*bundled, *nearby])
        )
    try:
        name, plugin, proposal = _ask_plugins(path.resolve(), given)
        checked = plugin.model_validate(proposal.options)
        data = prepare(checked, Splitting(**proposal.split), resident_megabytes=0)
    except ValidationError as error:
        raise UsageError(
            "; ".join(f"data.{p['loc'][0]}: {explain(p)}" for p in error.errors())
        ) from None
    except OSError as error:
        raise UsageError(f"cannot read {source}: {error}") from error
    if len(data.splits["train"]) < _MIN_EXAMPLES:
        raise DataError(f"{source} has too few examples to hold some out and learn from the rest")
    paths = {key: str(v.expanduser().resolve()) for key, v in checked if isinstance(v, Path)}
    was_guessed = task is None and "task" in proposal.options
    remarks = [_describe_task(data.preprocessing.task, was_guessed), *proposal.remarks]
    remarks += [f"{describe_note(k, v)}." for k, v in data.notes.items() if k != "likely_leak"]
    comments = "".join(f"# {line}\n" for r in remarks for line in textwrap.wrap(printable(r), 96))
    section = json.loads(json.dumps({"name": name, **proposal.options, **paths}, default=str))
    title = f"# A dropout net for {printable(path.resolve().name)}\n#\n"
    usage = (
        "#   kdrop train THIS_FILE      kdrop compare THIS_FILE shows whether dropout helps\n#\n"
    )
    settings = tree.dump({"data": section}, flow=False) + _settings(data, proposal.split)
    return title + usage + comments + settings, remarks


def _data_options(options: Iterable[str]) -> dict[str, Any]:
    root = tree.Node({"data": tree.Node({}, tree.Origin("", Path()))}, tree.Origin("", Path()))
    apply_changes(root, list(options))
    if set(root.value) != {"data"} or not isinstance(root.value["data"].value, dict):
        raise UsageError("init takes only options of the data, such as data.encoding=cp1252")
    return dict(root.plain()["data"])


def _ask_plugins(path: Path, given: dict[str, Any]) -> tuple[str, type[DataSource], Proposal]:
    # The built-in plugins accept almost anything, so others are asked first.
    installed = plugins.installed("datasets")
    for name in sorted(
        installed, key=lambda name: plugins.package_of(installed[name][0]) == "kdrop"
    ):
        try:
            plugin = plugins.load("datasets", name, DataSource)  # type: ignore[type-abstract]
        except UsageError:
            continue
        if proposal := plugin.propose(path, given):
            return name, plugin, proposal
    raise UsageError(f"no data set plugin can read {path}")


def _describe_task(task: Task, was_guessed: bool) -> str:
    others = " or ".join(name for name in TASKS if name != task.name)
    advice = f" Use --task {others} if that is wrong." if was_guessed else ""
    return f"The task is {task.describe()}.{advice}"


def _settings(data: PreparedData, split: Mapping[str, Any]) -> str:
    examples = len(data.splits["train"])
    split = dict(split) if "validation" in data.splits else {"validation": 0.1, **split}
    training = _TRAINING.format(
        batch_size=min(max(16, 2 ** round(math.log2(examples / 200))), 512),
        patience=30 if examples < 2000 else 10,
    )
    return (
        (tree.dump({"split": split}) if split else "")
        + _model(data.preprocessing.input_shape, data.preprocessing.task)
        + training
    )


def _model(shape: tuple[int, ...], task: Task) -> str:
    activation = task.output_activation
    argument = "" if activation == "linear" else f", activation: {activation}"
    output = f"    - Dense: {{units: {task.outputs}{argument}}}\n"
    if len(shape) == 3 and shape[2] == 3 and min(shape[:2]) >= 16:
        return _CONVOLUTIONAL.format(crop=min(shape[:2]) * 7 // 8) + output
    input_rate, rate = task.starter_rates
    first = "    - Flatten\n" if len(shape) > 1 else ""
    if input_rate and math.prod(shape) > 200:  # Inputs can be dropped only where there are many.
        first += f"    - Dropout: {{rate: {input_rate}}}\n"
    return _DENSE.format(first=first, rate=rate) + output
