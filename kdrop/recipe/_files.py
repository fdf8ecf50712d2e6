"""Finding and reading recipe files, and those that they extend."""

import os
from importlib.resources import files
from pathlib import Path

from kdrop.errors import RecipeError, suggest
from kdrop.recipe import _tree
from kdrop.recipe._merging import merge
from kdrop.recipe._tree import Node, Origin

_NEVER_INHERITED = ("baseline", "paper")


def bundled_recipes() -> dict[str, Path]:
    """List the recipes that come with kdrop.

    Returns:
        Each one's file, by its name.
    """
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


def read_file(path: Path, extended_by: tuple[Path, ...] = ()) -> Node:
    try:
        with path.open("rb") as file:
            text = file.read(_tree.MAX_BYTES + 1)
    except OSError as error:
        raise RecipeError(f"{path}: {error.strerror}") from None
    label = path.name if path in bundled_recipes().values() else str(path)
    recipe = _tree.parse(text, Origin(label, path.absolute().parent, line=1))
    if not isinstance(recipe.value, dict):
        raise RecipeError(f"{label}: a recipe is a mapping with `data`, `model` and `training`")
    return with_parents(recipe, path.parent, (*extended_by, path.resolve()))


def with_parents(recipe: Node, folder: Path, chain: tuple[Path, ...] = ()) -> Node:
    """The recipe laid over what it `extends`, which is looked for from `folder`."""
    extends = recipe.value.pop("extends", None)
    if extends is None or extends.value is None:
        return recipe
    if not isinstance(extends.value, str):
        raise RecipeError(f"{extends.origin}: extends: expected one recipe's name or file")
    try:
        parent_path = find_recipe(extends.value, folder)
    except RecipeError as error:
        raise RecipeError(f"{extends.origin}: extends: {error}") from None
    if parent_path.resolve() in chain or len(chain) >= _tree.MAX_DEPTH:
        raise RecipeError(
            f"{extends.origin}: extends: these recipes extend each other in a circle, "
            f"or more than {_tree.MAX_DEPTH} deep"
        )
    parent = read_file(parent_path, chain)
    for key in _NEVER_INHERITED:
        parent.value.pop(key, None)
    return merge(parent, recipe)
