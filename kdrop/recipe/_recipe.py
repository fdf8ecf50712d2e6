"""The first pass over a recipe: its keys and their types, with no framework loaded."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PrivateAttr, ValidationError

from kdrop._base.options import Options
from kdrop.data import DataSource, Splitting
from kdrop.data._augmentation import Augmentation
from kdrop.errors import RecipeError
from kdrop.plugins import Strategy
from kdrop.recipe._changes import MayChange
from kdrop.recipe._files import bundled_recipes, find_recipe, read_file, with_parents
from kdrop.recipe._merging import Changes, apply_changes
from kdrop.recipe._problems import explain, worth_telling
from kdrop.recipe._schema import Ensemble, Model, PaperFigure, Pretraining, Training
from kdrop.recipe._tree import Node, Origin
from kdrop.recipe._values import as_node, plugin_reader, write_plugin


@dataclass(frozen=True)
class _Provenance:
    """Where a recipe came from, which makes no difference to what it is."""

    written: Node = field(compare=False)
    name: str = field(default="recipe", compare=False)
    file: Path | None = field(default=None, compare=False)


def _in_memory() -> Origin:
    return Origin("the recipe", Path.cwd())


class Recipe(Options):
    """What to train, checked and immutable. Its attributes are the keys of a recipe file.

    >>> recipe = Recipe.from_dict({"extends": "mnist", "seed": 3})
    >>> shorter = recipe.with_changes({"training.epochs": 5, "model.layers.Dropout.rate": 0.1})
    >>> recipe.training.epochs, shorter.training.epochs, shorter.seed
    (3000, 5, 3)
    """

    seed: Annotated[int, Field(ge=0, lt=2**31), MayChange.IN_A_REPRODUCTION] = 0
    data: Annotated[DataSource, plugin_reader("datasets", DataSource), write_plugin]
    split: Splitting = Splitting()
    augmentation: Augmentation | None = None
    model: Model
    ensemble: Ensemble | None = None
    pretraining: Pretraining | None = None
    training: Training
    strategy: Annotated[
        Strategy, plugin_reader("strategies", Strategy, "single"), write_plugin, MayChange.ALWAYS
    ] = Field(default={}, validate_default=True)
    baseline: Annotated[str | None, MayChange.ALWAYS] = None
    paper: Annotated[PaperFigure | None, MayChange.ALWAYS] = None
    pipeline_version: Literal[1, 2] = 2

    _provenance: _Provenance = PrivateAttr(
        default_factory=lambda: _Provenance(Node({}, _in_memory()))
    )

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Recipe:
        """Check a recipe that is written as Python data.

        Args:
            content: What a recipe file would hold, `extends` included. Paths start from the
                working directory.

        Returns:
            The recipe. All of its mistakes are raised together, as a `RecipeError`.
        """
        return load_recipe(dict(content))

    def with_changes(self, changes: Changes) -> Recipe:
        """Make a recipe that differs from this one.

        Args:
            changes: New values by key, as `{"training.epochs": 5}`, or overrides as on the
                command line. `None` brings back a key's default.

        Returns:
            The new recipe, checked like any other.
        """
        source = self._provenance
        written = as_node(self.plain(), _in_memory()).located_as(source.written)
        return _checked(_Provenance(written, source.name, source.file), changes)

    def plain(self) -> dict[str, Any]:
        """Write the recipe out.

        Returns:
            JSON-ready data, with every default filled in.
        """
        return self.model_dump(mode="json")

    def locate(self, *path: str | int) -> str:
        """Say where a value was written, to begin a message about it.

        Args:
            *path: The keys and positions that lead to it.

        Returns:
            Its file, line and key.
        """
        return self._provenance.written.locate(path)

    @property
    def name(self) -> str:
        """That of its file, or of what it extends. Run folders are named after it."""
        return self._provenance.name

    @property
    def file(self) -> Path | None:
        """The file that it was read from, if any."""
        return self._provenance.file


RecipeLike = str | os.PathLike[str] | Mapping[str, Any] | Recipe


def load_recipe(recipe: RecipeLike, overrides: Changes = ()) -> Recipe:
    """Read, merge and check a recipe.

    Args:
        recipe: A file, a bundled recipe's name, a run folder, a dict or a `Recipe`.
        overrides: As for `Recipe.with_changes`. They may supply what the recipe lacks.

    Returns:
        The recipe. All of its mistakes are raised together, as a `RecipeError`.
    """
    if isinstance(recipe, Recipe):
        return recipe.with_changes(overrides)
    if isinstance(recipe, Mapping):
        written = with_parents(as_node(recipe, _in_memory()), Path())
        name = Path(recipe.get("extends") or "recipe").stem
        return _checked(_Provenance(written, name), overrides)
    file = find_recipe(recipe)
    return _checked(_Provenance(read_file(file), file.stem, file), overrides)


def _checked(source: _Provenance, changes: Changes) -> Recipe:
    written = source.written
    apply_changes(written, changes)
    _drop_nulls(written)
    try:
        recipe = Recipe.model_validate(written.plain())
    except ValidationError as error:
        problems = [f"{written.locate(p['loc'])}: {explain(p)}" for p in worth_telling(error)]
        raise RecipeError(*problems) from None
    recipe = _anchor_paths(recipe, written)
    if recipe.pipeline_version == 1:
        recipe = recipe.model_copy(update={"data": recipe.data.at_pipeline_version(1)})
    recipe._provenance = source  # noqa: SLF001
    if conflicts := list(_conflicts(recipe)):
        raise RecipeError(*conflicts)
    return recipe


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
    if recipe.ensemble and training.optimizer.name in ("Adafactor", "Lamb", "Muon"):
        yield (
            f"{recipe.locate('training', 'optimizer')}: {training.optimizer.name} scales whole "
            "tensors, which would tie an ensemble's members together; use another, such as AdamW"
        )
    if (
        recipe.ensemble
        and recipe.pretraining
        and recipe.pretraining.dbm
        and recipe.pretraining.dbm.labels
    ):
        yield (
            f"{recipe.locate('ensemble')}: the members share one pretraining, which must not see "
            "the labels that they hold out; set pretraining.dbm.labels=false"
        )
