"""Checking that a recipe's model is one that its `pretraining` section can initialise."""

from dataclasses import dataclass

import keras

from kdrop.errors import RecipeError
from kdrop.layers import MeanField
from kdrop.layers._multiplicative_noise import MultiplicativeNoise
from kdrop.recipe import Recipe


@dataclass(frozen=True)
class HiddenLayer:
    """A layer that an RBM initialises.

    Attributes:
        keep: What dropout multiplies this layer's input by in the mean network.
    """

    dense: keras.layers.Dense
    keep: float


@dataclass(frozen=True)
class Pretrainable:
    """The parts of a model that pretraining fills in.

    Attributes:
        mean_field, unrolled_input: For a DBM: the layer that holds it frozen, and the one that
            joins that layer's output to the input.
    """

    hidden: list[HiddenLayer]
    mean_field: MeanField | None = None
    unrolled_input: keras.layers.Concatenate | None = None


def find_pretrainable(recipe: Recipe, model: keras.Model) -> Pretrainable | None:
    """The layers to pretrain, or `None` for a recipe without pretraining."""
    layers, settings = model.layers[1:], recipe.pretraining
    mean_field = next((layer for layer in layers if isinstance(layer, MeanField)), None)

    def refuse(message: str) -> RecipeError:
        return RecipeError(f"{recipe.locate('pretraining')}: {message}")

    if (mean_field is None) != (settings is None or settings.dbm is None):
        raise refuse(
            "`pretraining.dbm` and a MeanField layer go together; see the mnist-dbm recipe"
        )
    if settings is None:
        return None
    joined = None
    if mean_field is not None:
        at = layers.index(mean_field)
        joined = layers[at + 1]
        sources = [id(tensor) for tensor in keras.tree.flatten(joined.input)]
        if not all(isinstance(layer, keras.layers.Flatten) for layer in layers[:at]) or not (
            isinstance(joined, keras.layers.Concatenate)
            and sources == [id(mean_field.input), id(mean_field.output)]
        ):
            raise refuse("a DBM begins with the input, MeanField, and a Concatenate of those two")
        layers = layers[at + 2 :]
    hidden, keep = [], 1.0
    last_dense = max(
        (i for i, x in enumerate(layers) if isinstance(x, keras.layers.Dense)), default=0
    )
    for layer in layers[:last_dense]:
        if isinstance(layer, MultiplicativeNoise):
            keep *= layer.mean_factor
        elif _is_logistic(layer):
            hidden.append(HiddenLayer(layer, keep))
            keep = 1.0
        elif not isinstance(layer, keras.layers.Flatten):
            raise refuse(
                "the hidden layers must be flat and Dense, with `activation: sigmoid` and biases, "
                f"with only kdrop's dropout between them, but {layer.name!r} is not"
            )
    sizes = tuple(layer.dense.units for layer in hidden)
    if mean_field is not None and sizes != mean_field.units:
        raise refuse(f"the hidden layers, {sizes}, must have MeanField's sizes, {mean_field.units}")
    if len(settings.rbms) > len(hidden):
        raise refuse(f"there are {len(settings.rbms)} RBMs for {len(hidden)} hidden layers")
    return Pretrainable(hidden, mean_field, joined)


def _is_logistic(layer: keras.Layer) -> bool:
    return (
        isinstance(layer, keras.layers.Dense)
        and layer.activation is keras.activations.sigmoid
        and layer.use_bias
        and len(layer.input.shape) == 2
    )
