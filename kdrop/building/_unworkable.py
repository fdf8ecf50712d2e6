"""Settings that Keras accepts, but that would do nothing, or the wrong thing, in a recipe."""

from collections.abc import Iterator

import keras
from keras import layers, losses, optimizers

from kdrop._keras.graph import all_layers
from kdrop.recipe._values import Component
from kdrop.tasks import Task

_LAYERS = {
    (layers.CutMix, layers.MixUp, layers.Mosaic): "would mix the images but not their labels",
    (layers.SpectralNormalization,): "rewrites a kernel as it runs; use training.max_norm",
}
_WRAPPING_OPTIMIZERS = (optimizers.LossScaleOptimizer, optimizers.MultiOptimizer)
_NOT_PER_EXAMPLE = (losses.CTC, losses.Circle)
# These go by the difference alone, so they mean the same for standardised targets.
_REGRESSION_LOSSES = (
    losses.MeanSquaredError,
    losses.MeanAbsoluteError,
    losses.Huber,
    losses.LogCosh,
)


def of_layer(outer: keras.Layer) -> Iterator[str]:
    for layer in all_layers(outer):
        kind = type(layer).__name__
        yield from (f"{kind} {why}" for kinds, why in _LAYERS.items() if isinstance(layer, kinds))
        if getattr(layer, "stateful", False):
            yield "`stateful` cannot work: each epoch shuffles the examples"
        if isinstance(layer, layers.Normalization) and layer.input_mean is None:
            yield "Normalization needs `mean` and `variance`; data.scaling fits them to the data"


def of_optimizer(optimizer: optimizers.Optimizer, given: Component) -> Iterator[str]:
    if isinstance(optimizer, _WRAPPING_OPTIMIZERS):
        yield f"{given.name} is not supported; name one optimiser. bfloat16 needs no loss scaling"
    elif not optimizer.use_ema:
        yield from (f"`{key}` needs `use_ema: true`" for key in given.arguments if "ema_" in key)
    if given.arguments.get("nesterov") and not getattr(optimizer, "momentum", 0):
        yield "`nesterov` needs a `momentum`"


def of_loss(loss: losses.Loss, given: Component, task: type[Task]) -> Iterator[str]:
    if given.arguments.get("dtype", "float32") != "float32":
        yield "kdrop sets 'dtype' itself; remove it"
    if given.arguments.get("axis", -1) not in (-1, 1):
        yield "kdrop sets 'axis' itself; remove it"
    if isinstance(loss, _NOT_PER_EXAMPLE):
        yield f"{given.name} is not a loss for one label an example"
    elif not task.gives_probabilities and not isinstance(loss, _REGRESSION_LOSSES):
        choices = ", ".join(kind.__name__ for kind in _REGRESSION_LOSSES)
        yield f"{given.name} does not suit targets that are standardised numbers; use {choices}"
