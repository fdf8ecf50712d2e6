import keras

from kdrop.building._model import build
from kdrop.building._pretraining import pretraining_stages
from kdrop.building._supervised import supervised_stage
from kdrop.data._preparation import Prepared
from kdrop.recipe import Recipe
from kdrop.training._stage import Stage


def build_stages(recipe: Recipe, data: Prepared) -> tuple[keras.Model, list[Stage]]:
    """The recipe's model, and the stages that train it: any pretraining, then the model itself."""
    built = build(recipe, data.preprocessing.signature)
    if recipe.pretraining is None or built.pretrainable is None:
        return built.model, [supervised_stage(built, recipe.training, data)]
    stages, hand_over = pretraining_stages(recipe, recipe.pretraining, built.pretrainable, data)
    return built.model, [*stages, supervised_stage(built, recipe.training, data, hand_over)]
