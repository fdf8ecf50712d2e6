"""Going on from a run's checkpoint, or another's pretraining, if it trained the same thing."""

import json
import zlib
from collections.abc import Sequence

from kdrop.errors import UsageError
from kdrop.recipe import Recipe
from kdrop.recipe._changes import MayChange, differences, fixed_part
from kdrop.runs._checkpoint import Checkpoint
from kdrop.runs._folder import RunFolder
from kdrop.training import Engine, Stage, TrainState
from kdrop.training._variables import all_variables, restore


def with_pipeline_of(folder: RunFolder, recipe: Recipe) -> Recipe:
    """The recipe, set to split and encode its data as the folder's run did, if there is one."""
    if not folder.manifest.exists():
        return recipe
    version = folder.read_recipe().pipeline_version
    return recipe.with_changes({"pipeline_version": version}) if version == 1 else recipe


def check_same_recipe(folder: RunFolder, recipe: Recipe) -> None:
    if (
        folder.result.exists() or folder.earlier_result.exists()
    ) and not folder.checkpoint.exists():
        raise UsageError(f"cannot resume {folder.path}: it is finished, and its checkpoint is gone")
    theirs, ours = (fixed_part(r, MayChange.ON_RESUME) for r in (folder.read_recipe(), recipe))
    if changes := differences(theirs, ours):
        heading = f"cannot resume {folder.path}, because the recipe has changed:"
        raise UsageError("\n  ".join([heading, *changes]))


def resume(
    folder: RunFolder, recipe: Recipe, fingerprint: str, stages: Sequence[Stage]
) -> TrainState:
    """Put the stages where the folder's checkpoint has them."""
    check_same_recipe(folder, recipe)
    if folder.read_manifest().data_fingerprint != fingerprint:
        raise UsageError(f"cannot resume {folder.path}, because the data has changed")
    saved = Checkpoint.read(folder.checkpoint, stages)
    restore(all_variables(stages), saved.variables)
    state, epochs = saved.state, stages[-1].epochs
    reached = state.epoch + 1 if state.step else state.epoch
    if state.stage == len(stages) - 1 and reached > epochs:
        raise UsageError(f"training.epochs is {epochs}, but the run has reached epoch {reached}")
    return state


def reuse_pretraining(
    source: RunFolder, recipe: Recipe, fingerprint: str, stages: Sequence[Stage]
) -> TrainState:
    """Stand at the end of the last pretraining stage, as another run left it."""
    refusal = f"{recipe.locate('pretraining', 'reuse')}: {source.path}"
    if not source.checkpoint.exists():
        raise UsageError(f"{refusal} is not a run folder")
    theirs, ours = (
        {"pretraining": fixed_part(r, MayChange.ON_RESUME)["pretraining"]}
        for r in (source.read_recipe(), recipe)
    )
    if changes := differences(theirs, ours):
        raise UsageError("\n  ".join([f"{refusal} was pretrained differently:", *changes]))
    if source.read_manifest().data_fingerprint != fingerprint:
        raise UsageError(f"{refusal} was pretrained on other data, or another split of it")
    *pretraining, last = stages
    saved = Checkpoint.read(source.checkpoint, pretraining)
    if saved.state.stage < len(pretraining):
        raise UsageError(f"{source.path} has not finished its pretraining")
    restore(all_variables(pretraining), saved.variables)
    history = [record for record in saved.state.history if record.stage != last.name]
    return TrainState(stage=len(pretraining) - 1, epoch=pretraining[-1].epochs, history=history)


def check_workers_agree(
    engine: Engine, recipe: Recipe, fingerprint: str, state: TrainState
) -> None:
    plan = json.dumps(fixed_part(recipe, MayChange.BETWEEN_WORKERS)) + fingerprint
    views = engine.gather([zlib.crc32(plan.encode()) >> 1, state.stage, state.epoch, state.step])
    if (views[:, 0] != views[0, 0]).any():
        raise UsageError("the workers were given different recipes or different data")
    if (views != views[0]).any():
        raise UsageError("the workers see different checkpoints; each must read the run folder")
