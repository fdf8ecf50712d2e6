"""`kdrop init`: a commented recipe to start from."""

import json
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kdrop import plugins
from kdrop._base.text import describe_note, printable
from kdrop.data import DataSource, Proposal, Splitting
from kdrop.data._preparation import prepare
from kdrop.errors import DataError, UsageError, suggest
from kdrop.recipe import _tree as tree
from kdrop.recipe._default_nets import default_settings
from kdrop.recipe._files import bundled_recipes
from kdrop.recipe._merging import apply_changes
from kdrop.recipe._problems import explain
from kdrop.tasks import TASKS, Task

_MIN_EXAMPLES = 8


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
    settings = tree.dump({"data": section}, flow=False) + default_settings(data, proposal.split)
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
