import keras

from kdrop.building._model import build
from kdrop.building._pretraining import pretraining_stages
from kdrop.building._supervised import supervised_stage
from kdrop.data._preparation import PreparedData
from kdrop.recipe import Recipe
from kdrop.training import Stage


def build_stages(recipe: Recipe, data: PreparedData) -> tuple[keras.Model, list[Stage]]:
    """The recipe's model, and the stages that train it: any pretraining, then the model itself."""
    # Keras's image layers would take the scaled inputs for pixels from 0 to 255.
    from_data = {"value_range": lambda: data.preprocessing.value_range(data.splits["train"].inputs)}
    assembly = build(recipe, data.preprocessing.signature, from_data)
    if recipe.pretraining is None or assembly.pretrainable is None:
        return assembly.model, [supervised_stage(assembly, recipe.training, data)]
    stages, hand_over = pretraining_stages(recipe, recipe.pretraining, assembly.pretrainable, data)
    return assembly.model, [*stages, supervised_stage(assembly, recipe.training, data, hand_over)]
