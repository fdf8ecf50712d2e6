"""A recipe and its model, checked and described without training."""

import math
import os
from collections.abc import Iterable
from typing import Any

from kdrop import backend
from kdrop.building._data import read_data, suited_to
from kdrop.data import Signature
from kdrop.recipe import Recipe, load_recipe


def signature_of(recipe: Recipe) -> Signature:
    """The shape of the recipe's data, which is read only if its plugin cannot tell."""
    return recipe.data.signature() or suited_to(recipe, read_data(recipe)).preprocessing.signature


def check_model(recipe: Recipe, signature: Signature | None = None) -> Any:
    """Build the recipe's model."""
    signature = signature or signature_of(recipe)
    backend.start()
    from kdrop.building._model import build

    return build(recipe, signature).model


def describe(name: str | os.PathLike[str], overrides: Iterable[str] = ()) -> dict[str, Any]:
    """What `kdrop show --json` prints."""
    recipe = load_recipe(name, overrides)
    model = check_model(recipe)
    import keras

    layers = [
        {
            "name": layer.name,
            "class": type(layer).__name__,
            "output_shape": list(keras.tree.flatten(layer.output)[0].shape[1:]),
            "parameters": trainable_parameters(layer),
        }
        for layer in model.layers
    ]
    return {
        "recipe": recipe.plain(),
        "layers": layers,
        "trainable_parameters": trainable_parameters(model),
    }


def trainable_parameters(layer: Any) -> int:
    return sum(math.prod(weight.shape) for weight in layer.trainable_weights)
