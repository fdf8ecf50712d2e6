"""The second pass over a recipe: building its model, optimiser and loss."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import keras

from kdrop import callbacks
from kdrop._keras.internals import to_snake_case
from kdrop._keras.kernels import activation_of, mark_unit_axes
from kdrop.building import _components as components
from kdrop.building import _unworkable as unworkable
from kdrop.building._components import ComponentError
from kdrop.building._noise import noise_schedule, switching_noise_off
from kdrop.building._pretrainable import Pretrainable, find_pretrainable
from kdrop.building._seeding import seeded
from kdrop.building._size import counting_weights
from kdrop.data import Signature
from kdrop.errors import RecipeError, suggest, summarize
from kdrop.layers import CategoryEmbedding, MeanAndSpread, NoiseLayer
from kdrop.recipe import Recipe
from kdrop.recipe._values import Component
from kdrop.schedules import Schedule

INPUT = "input"


@dataclass(frozen=True)
class Assembly:
    """All that a recipe names, built."""

    model: keras.Model
    optimizer: keras.optimizers.Optimizer
    loss: keras.losses.Loss
    pretrainable: Pretrainable | None
    noise_schedules: dict[NoiseLayer, Schedule]


def build(
    recipe: Recipe,
    signature: Signature,
    data_defaults: Mapping[str, Callable[[], Any]] | None = None,
    *,
    strict: bool = True,
    member: int = 0,
) -> Assembly:
    """Build all that the recipe names for data of this shape, or report its mistakes together.

    Args:
        recipe: Checked by the first pass.
        signature: The shape of the data.
        data_defaults: By argument, how to find the default that a layer should take from the data.
        strict: Refuse the settings that cannot work in training. A stored run may have them.
        member: Which of an ensemble's. Each has weights and masks of its own.
    """
    columns = {
        "numbers": lambda: signature.numbers,
        "category_sizes": lambda: [*signature.category_sizes],
    }
    seed = f"{recipe.seed}.{member}" if member else recipe.seed
    check = _Checker(recipe, columns | dict(data_defaults or {}), strict, seed, signature.outputs)
    if recipe.augmentation:
        with check.at("augmentation"):
            signature = recipe.augmentation.apply_to(signature)
    with counting_weights():
        layers = [_create_layer(check, index, name) for index, name in enumerate(_names(recipe))]
        model = None if check.problems else _connect(check, layers, signature)
    if model is not None:
        mark_unit_axes(model)
        _check_output(check, model, signature)
        _check_adversarial_step(check, model, signature)
    optimizer = _create_optimizer(check)
    loss = _create_loss(check, signature)
    if model is not None and not check.problems:
        if not member:  # The members share an optimiser.
            with check.at("training", "per_weight"):
                optimizer.build(model.trainable_variables)
        if bound := recipe.training.max_norm:
            with check.at("training", "max_norm"):
                callbacks.MaxNorm(**bound.model_dump()).install(model)
    if check.problems:
        raise RecipeError(*dict.fromkeys(check.problems))
    schedules = {
        layer: schedule
        for layer, spec in zip(layers, recipe.model.layers, strict=True)
        for schedule in noise_schedule(spec).values()
    }
    return Assembly(model, optimizer, loss, find_pretrainable(recipe, model), schedules)


@dataclass
class _Checker:
    """Collects mistakes, each with its place in the recipe."""

    recipe: Recipe
    data_defaults: Mapping[str, Callable[[], Any]]
    strict: bool
    seed: int | str
    outputs: int
    problems: list[str] = field(default_factory=list)

    def refuse(self, reasons: Iterator[str]) -> None:
        if self.strict and (reason := next(reasons, None)):
            raise ValueError(reason)

    def report(self, message: str, *path: str | int) -> None:
        self.problems.append(f"{self.recipe.locate(*path)}: {message}")

    @contextmanager
    def at(self, *path: str | int) -> Iterator[None]:
        try:
            yield
        except ComponentError as error:
            for below, message in error.problems:
                shared = below[1:] if below[1:] and self._is_shared(path, below) else None
                self.report(message, *(("model", *shared) if shared else (*path, *below)))
        except (ValueError, TypeError, IndexError, RuntimeError, MemoryError) as error:
            self.report(summarize(error), *path)

    def _is_shared(self, path: tuple[str | int, ...], below: tuple[str, ...]) -> bool:
        """Whether a layer's faulty argument came from the model's default initialisers."""
        if path[:2] != ("model", "layers") or not below[1].endswith("_initializer"):
            return False
        return below[1] not in self.recipe.model.layers[int(path[2])].arguments


def _names(recipe: Recipe) -> list[str]:
    """Names as Keras would give them in a fresh process: dense, dense_1, and so on."""
    names, seen = [], Counter[str]()
    for layer in recipe.model.layers:
        kind = to_snake_case(layer.name.removeprefix("keras."))
        names.append(
            str(layer.arguments.get("name") or (f"{kind}_{seen[kind]}" if seen[kind] else kind))
        )
        seen[kind] += 1
    return names


def _create_layer(check: _Checker, index: int, name: str) -> Any:
    recipe = check.recipe
    spec = recipe.model.layers[index]
    arguments = {key: value for key, value in spec.arguments.items() if key != "inputs"}
    # The output layer stays in float32: bfloat16 is too coarse for probabilities.
    mixed = recipe.training.precision == "bfloat16" and index < len(recipe.model.layers) - 1
    defaults: dict[str, Any] = {"dtype": "mixed_bfloat16" if mixed else "float32"}
    for key in ("kernel_initializer", "bias_initializer"):
        if initializer := getattr(recipe.model, key):
            defaults[key] = initializer
    with check.at("model", "layers", index), seeded(check.seed, name):
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII) and "name" in spec.arguments:
            raise ValueError(f"the name {name!r} may have only letters, digits, '_', '-' and '.'")
        schedules = noise_schedule(spec)
        arguments |= {key: schedule(0) for key, schedule in schedules.items()} | {"name": name}
        unset = components.parameters(components.find("layer", spec.name)).keys() - arguments.keys()
        defaults |= {key: find() for key, find in check.data_defaults.items() if key in unset}
        if index == len(recipe.model.layers) - 1:
            defaults["units"] = check.outputs
        layer = components.create("layer", Component(spec.name, arguments), **defaults)
        check.refuse(unworkable.of_layer(layer))
        for schedule in schedules.values():
            for value in schedule.extremes:
                layer.check_strength(value)
            layer.make_adjustable()
        return layer


def _connect(check: _Checker, layers: list[keras.Layer], signature: Signature) -> Any:
    recipe = check.recipe
    tensors = {INPUT: keras.Input(signature.input_shape, name=INPUT)}
    used: set[str] = set()
    for index, layer in enumerate(layers):
        sources = recipe.model.layers[index].arguments.get("inputs") or [*tensors][-1]
        names = [str(name) for name in (sources if isinstance(sources, list) else [sources])]
        with check.at("model", "layers", index), seeded(check.seed, f"{layer.name}/build"):
            if layer.name in tensors:
                raise ValueError(f"the name {layer.name!r} is taken")
            if unknown := next((name for name in names if name not in tensors), None):
                hint = suggest(unknown, tensors)
                raise ValueError(f"no earlier layer is called {unknown!r}{hint}")
            inputs = [tensors[name] for name in names]
            tensors[layer.name] = layer(inputs if len(inputs) > 1 else inputs[0])
        if check.problems:
            return None
        used.update(names)
    for index, layer in enumerate(layers[:-1]):
        if layer.name not in used:
            check.report(f"nothing uses the output of {layer.name!r}", "model", "layers", index)
    return keras.Model(tensors[INPUT], tensors[layers[-1].name], name="model")


def _check_output(check: _Checker, model: keras.Model, signature: Signature) -> None:
    place = ("model", "layers", len(check.recipe.model.layers) - 1)
    task, width, shape = signature.task, signature.outputs, tuple(model.outputs[0].shape[1:])
    if isinstance(last := model.layers[-1], MeanAndSpread) and not task.gives_probabilities:
        shape = (*shape[:-1], last.units)
    has = f"the data has {task.describe_outputs(width)}"
    if len(model.outputs) > 1 or shape != (width,):
        advice = "add a Flatten layer" if len(shape) > 1 else f"set units: {width}"
        check.report(f"the output has shape {shape}, but {has}; {advice}", *place)
    if (activation_of(model.layers[-1]) or "linear") != task.output_activation:
        needed = f"`activation: {task.output_activation}`"
        check.report(f"{has}, so the last layer needs {needed}", *place)
    if signature.category_sizes and not any(isinstance(x, CategoryEmbedding) for x in model.layers):
        advice = "begin the model with CategoryEmbedding, or set data.one_hot=null"
        check.report(f"this gives large categories as indices; {advice}", "data", "one_hot")
    if not model.trainable_weights:
        check.report("the model has no weights to train", "model", "layers")


def _check_adversarial_step(check: _Checker, model: keras.Model, signature: Signature) -> None:
    if not check.recipe.training.adversarial_step:
        return
    place = ("training", "adversarial_step")
    are_tokens = isinstance(model.layers[1], keras.layers.Embedding)
    are_categories = signature.input_shape == (len(signature.category_sizes),)
    if are_tokens or are_categories:
        check.report("the inputs are indices, which cannot move", *place)
    elif not switching_noise_off(check.recipe):
        check.report("the net needs dropout or other noise, from which to seek a direction", *place)


def _create_optimizer(check: _Checker) -> Any:
    training = check.recipe.training
    with check.at("training", "optimizer"):
        # Keras would number the name, and TensorFlow keeps a kernel for each new variable name.
        optimizer = components.create("optimizer", training.optimizer, name="optimizer")
        check.refuse(unworkable.of_optimizer(optimizer, training.optimizer))
        if training.per_weight:
            settings = training.per_weight.items()
            optimizer.per_weight = {key: s.model_dump(exclude_none=True) for key, s in settings}
        return optimizer


def _create_loss(check: _Checker, signature: Signature) -> Any:
    component = check.recipe.training.loss or Component(signature.task.default_loss)
    with check.at("training", "loss"):
        if reserved := sorted({"from_logits", "reduction"} & component.arguments.keys()):
            raise ValueError(f"kdrop sets {reserved[0]!r} itself; remove it")
        # Only the softmax cross-entropies can take the softmax's input for its output.
        softmax_loss = "Categorical" in components.find("loss", component.name).__name__
        if softmax_loss and not signature.task.gives_probabilities:
            raise ValueError(f"{component.name} is for classes, but the targets are numbers")
        settings = {"reduction": None, "from_logits": softmax_loss, "axis": -1}
        loss = components.create("loss", component, **settings)
        check.refuse(unworkable.of_loss(loss, component, signature.task))
        return loss
