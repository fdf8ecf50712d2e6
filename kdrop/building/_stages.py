import keras

from kdrop.building._model import build
from kdrop.building._pretraining import pretraining_stages
from kdrop.building._supervised import supervised_stage
from kdrop.data._preparation import PreparedData
from kdrop.recipe import Recipe
from kdrop.training import Stage


def build_stages(recipe: Recipe, data: PreparedData) -> tuple[keras.Model, list[Stage]]:
    """The recipe's model, and the stages that train it: any pretraining, then the model itself."""
    assembly = build(recipe, data.preprocessing.signature)
    if recipe.pretraining is None or assembly.pretrainable is None:
        return assembly.model, [supervised_stage(assembly, recipe.training, data)]
    stages, hand_over = pretraining_stages(recipe, recipe.pretraining, assembly.pretrainable, data)
    return assembly.model, [*stages, supervised_stage(assembly, recipe.training, data, hand_over)]
