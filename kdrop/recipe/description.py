"""A recipe and its model, checked and described without training."""

import math
import os
from collections.abc import Iterable
from typing import Any

from kdrop import backend
from kdrop.data.preparation import prepare
from kdrop.recipe.loading import load_recipe


def describe(name: str | os.PathLike[str], overrides: Iterable[str] = ()) -> dict[str, Any]:
    """What `kdrop show --json` prints. Data is read only if its plugin cannot tell its shape."""
    recipe = load_recipe(name, overrides)
    signature = (
        recipe.data.signature() or prepare(recipe.data, recipe.split, 0).preprocessing.signature
    )
    backend.start()
    import keras

    from kdrop.recipe.model import build

    model = build(recipe, signature).model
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
