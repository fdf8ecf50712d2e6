from dataclasses import replace

import keras

from kdrop._base import limits
from kdrop.building._model import build
from kdrop.building._pretraining import pretraining_stages
from kdrop.building._size import BYTES_PER_WEIGHT
from kdrop.building._supervised import supervised_stage
from kdrop.data._preparation import PreparedData
from kdrop.recipe import Recipe
from kdrop.training import Members, Stage


def build_stages(recipe: Recipe, data: PreparedData) -> tuple[keras.Model, list[Stage]]:
    """The recipe's model, and the stages that train it: any pretraining, then the model itself."""
    # Keras's image layers would take the scaled inputs for pixels from 0 to 255.
    from_data = {"value_range": lambda: data.preprocessing.value_range(data.splits["train"].inputs)}
    signature = data.preprocessing.signature
    assembly = build(recipe, signature, from_data)
    members, folds, stages, hand_over = None, None, list[Stage](), None
    if recipe.ensemble:
        count, weights = recipe.ensemble.folds, assembly.model.count_params()
        limits.require_memory(
            BYTES_PER_WEIGHT * weights * count, f"{count} times {weights:,} weights"
        )
        folds = data.pool.folds(count, recipe.split.seed)
        others = (build(recipe, signature, from_data, member=k).model for k in range(1, count))
        members = Members([assembly.model, *others])
    if recipe.pretraining and assembly.pretrainable:
        stages, hand_over = pretraining_stages(
            recipe, recipe.pretraining, assembly.pretrainable, data
        )
    last = supervised_stage(assembly, recipe.training, data, hand_over, members)
    return assembly.model, [*stages, replace(last, folds=folds)]
