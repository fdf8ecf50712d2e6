"""The first pass over a recipe: files, overrides and the schema, with no framework loaded."""

import os
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from kdrop._base.options import UnknownKey
from kdrop.errors import RecipeError, suggest
from kdrop.recipe import _tree as tree
from kdrop.recipe._merging import apply_overrides, merge
from kdrop.recipe._schema import Recipe, locate
from kdrop.recipe._tree import Node, Origin

_NEVER_INHERITED = ("baseline", "paper")


def bundled_recipes() -> dict[str, Path]:
    folder = Path(str(files("kdrop_recipes")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda path: path.stem)}


def find_recipe(name: str | os.PathLike[str], folder: Path = Path()) -> Path:
    """The file that `name` means: a path from `folder`, a bundled recipe, or a run folder."""
    path, bundled = folder / Path(name).expanduser(), bundled_recipes()
    if path.exists() and not path.is_dir():
        return path
    if str(name) in bundled:
        return bundled[str(name)]
    if (path / "recipe.yaml").is_file():
        return path / "recipe.yaml"
    nearby = [str(Path(name).parent / file.name) for file in path.parent.glob("*.y*ml")]
    raise RecipeError(
        f"there is no recipe file or bundled recipe {str(name)!r}"
        f"{suggest(str(name), [*bundled, *nearby])}"
    )


def load_recipe(name: str | os.PathLike[str], overrides: Iterable[str] = ()) -> Recipe:
    """Read, merge and check a recipe, reporting all of its mistakes together."""
    if isinstance(overrides, str):
        raise TypeError(f"`overrides` must be a list of strings, such as [{overrides!r}]")
    written = _read(find_recipe(name), ())
    apply_overrides(written, list(overrides))
    _drop_nulls(written)
    try:
        recipe = Recipe.model_validate(written.plain())
    except ValidationError as error:
        problems = [f"{locate(written, p['loc'])}: {explain(p)}" for p in _worth_telling(error)]
        raise RecipeError(*problems) from None
    recipe = _anchor_paths(recipe, written)
    recipe._written = written
    if conflicts := list(_conflicts(recipe)):
        raise RecipeError(*conflicts)
    return recipe


def _read(path: Path, extended_by: tuple[Path, ...]) -> Node:
    try:
        with path.open("rb") as file:
            text = file.read(tree.MAX_BYTES + 1)
    except OSError as error:
        raise RecipeError(f"{path}: {error.strerror}") from None
    label = path.name if path in bundled_recipes().values() else str(path)
    recipe = tree.parse(text, Origin(label, path.absolute().parent, line=1))
    if not isinstance(recipe.value, dict):
        raise RecipeError(f"{label}: a recipe is a mapping with `data`, `model` and `training`")
    extends = recipe.value.pop("extends", None)
    if extends is None or extends.value is None:
        return recipe
    if not isinstance(extends.value, str):
        raise RecipeError(f"{extends.origin}: extends: expected one recipe's name or file")
    try:
        parent_path = find_recipe(extends.value, path.parent)
    except RecipeError as error:
        raise RecipeError(f"{extends.origin}: extends: {error}") from None
    chain = (*extended_by, path.resolve())
    if parent_path.resolve() in chain or len(chain) >= tree.MAX_DEPTH:
        raise RecipeError(
            f"{extends.origin}: extends: these recipes extend each other in a circle, "
            f"or more than {tree.MAX_DEPTH} deep"
        )
    parent = _read(parent_path, chain)
    for key in _NEVER_INHERITED:
        parent.value.pop(key, None)
    return merge(parent, recipe)


def _drop_nulls(section: Node, known: Any = Recipe) -> None:
    """`null` brings back a key's default. On an unknown key it stays, to be reported."""
    for key, child in list(section.value.items()):
        field = getattr(known, "model_fields", {}).get(key)
        if field and child.value is None:
            del section.value[key]
        elif field and isinstance(child.value, dict):
            if key == "per_weight":
                child.value = {k: node for k, node in child.value.items() if node.value is not None}
            _drop_nulls(child, (*get_args(field.annotation), field.annotation)[0])


def _worth_telling(error: ValidationError) -> list[Any]:
    """Leave out a missing key when a misspelling of it is reported."""
    problems = error.errors()
    meant = {
        (problem["loc"][:-1], suggest(str(problem["loc"][-1]), problem["input"].known))
        for problem in problems
        if isinstance(problem["input"], UnknownKey)
    }
    return [
        problem
        for problem in problems
        if problem["type"] != "missing"
        or (problem["loc"][:-1], f"; did you mean {problem['loc'][-1]!r}?") not in meant
    ]


def explain(problem: Any) -> str:
    given = problem["input"]
    if isinstance(given, UnknownKey):
        return "unknown key" + suggest(problem["loc"][-1], given.known)
    match problem["type"]:
        case "missing":
            return "this key is required"
        case "value_error":
            return str(problem["ctx"]["error"])
        case "model_type" if problem["loc"][-1:] == ("max_norm",):
            return f"say which bound this is: {{length: {given}}} or {{squared_length: {given}}}"
        case "model_type" | "dict_type":
            return f"expected a mapping of keys to values, not {given!r:.60}"
        case "tuple_type":
            return f"expected a list, not {given!r:.60}"
        case "string_type" | "path_type":
            return f"expected text, not {given!r:.60}; put it in quotes"
    return f"{problem['msg'].replace('Input should', 'must')}, not {given!r:.60}"


def _anchor_paths(recipe: Recipe, written: Node) -> Recipe:
    """Make each path absolute, starting from the file that holds it."""

    def anchored(value: Any, *path: str) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(anchored(item, *path) for item in value)
        if isinstance(value, Path):
            return (written.nearest(path).origin.folder / value.expanduser()).resolve()
        return value

    update: dict[str, Any] = {
        name: section.model_copy(update={key: anchored(v, name, key) for key, v in section})
        for name in ("data", "pretraining", "strategy")
        if (section := getattr(recipe, name)) is not None
    }
    if recipe.baseline and recipe.baseline not in bundled_recipes():
        update["baseline"] = str(anchored(Path(recipe.baseline), "baseline"))
    return recipe.model_copy(update=update)


def _conflicts(recipe: Recipe) -> Iterable[str]:
    training = recipe.training
    for key in ("momentum", "per_weight"):
        if getattr(training, key) and training.optimizer.name != "SGD":
            yield (
                f"{recipe.locate('training', key)}: only kdrop's SGD takes this, not "
                f"{training.optimizer.name}; clear it with training.{key}=null"
            )
    for key in {"learning_rate", "momentum", "per_weight"} & training.optimizer.arguments.keys():
        if key == "learning_rate" or training.optimizer.name == "SGD":
            yield f"{recipe.locate('training', 'optimizer')}: set this as training.{key} instead"
    if recipe.pretraining and recipe.augmentation:
        yield f"{recipe.locate('pretraining')}: cannot be combined with `augmentation`"
