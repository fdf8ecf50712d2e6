"""Warnings about runs that are valid, but perhaps not what their author wanted."""

from collections.abc import Iterator

import keras

from kdrop._keras.graph import all_layers, graph_of
from kdrop._keras.kernels import activation_of, kernels, output_layers
from kdrop.layers._multiplicative_noise import MultiplicativeNoise
from kdrop.schedules import Schedule
from kdrop.training._engine import Engine
from kdrop.training._stage import Stage


def before_training(stage: Stage, engine: Engine) -> Iterator[str]:
    for name in ("learning_rate", "momentum"):
        schedule = getattr(stage, name)
        if isinstance(schedule, Schedule) and schedule.length > stage.epochs:
            yield (
                f"the run ends after {stage.epochs} epochs, before its "
                f"{name.replace('_', ' ')} schedule does ({schedule.length} epochs)"
            )
    if engine.placement.replicas > 1:
        kinds = {type(x).__name__ for x in all_layers(stage.model) if _depends_on_devices(x)}
        if kinds:
            yield (
                f"Keras's {' and '.join(sorted(kinds))} can depend on how a batch is divided, so "
                "this run may not give the same answer as one device"
            )


def not_learning(stage: Stage, epoch: int) -> str:
    """Says that a model is no better than a constant answer, and the likeliest cause."""
    layers = all_layers(stage.model)
    activations = {getattr(getattr(x, "activation", None), "__name__", None) for x in layers}
    drops = any(isinstance(layer, MultiplicativeNoise) and layer.rate for layer in layers)
    rate = stage.current_rate
    if "relu" in activations and rate > 1:
        cause = f"A rate of {rate:.3g} probably killed the ReLUs, which need about 1 or less."
    elif "sigmoid" in activations and rate > 1 and not drops:
        cause = f"Without dropout, a rate of {rate:.3g} probably saturates the units; try a tenth."
    elif "sigmoid" in activations:
        cause = "Logistic nets with small weights can idle for many epochs and then recover."
    else:
        cause = f"The learning rate ({rate:.3g}) may be far off, or the inputs may not help."
    guess = "the commonest class" if stage.preprocessing.classes else "the mean"
    return f"after epoch {epoch} the model does no better than guessing {guess}. {cause}"


def _depends_on_devices(layer: keras.Layer) -> bool:
    draws = isinstance(getattr(layer, "seed_generator", None), keras.random.SeedGenerator)
    return (
        draws or bool(layer._seed_generators) or isinstance(layer, keras.layers.BatchNormalization)
    )
