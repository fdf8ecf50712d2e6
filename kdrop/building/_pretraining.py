"""The pretraining stages of a recipe, and handing their weights on to its model."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from keras import ops

from kdrop._base.types import Tensor
from kdrop.building._pretrainable import Pretrainable
from kdrop.building._seeding import seeded
from kdrop.data._preparation import PreparedData
from kdrop.errors import RecipeError
from kdrop.inference._forward import model_inputs
from kdrop.optimizers import SGD
from kdrop.pretraining import DBM, RBM
from kdrop.pretraining._energy_model import EnergyModel
from kdrop.recipe import Recipe
from kdrop.recipe._schema import Pretraining, PretrainingStage, RbmStage
from kdrop.training import Stage

_SAMPLE_ROWS = 2000


def pretraining_stages(
    recipe: Recipe, settings: Pretraining, target: Pretrainable, data: PreparedData
) -> tuple[list[Stage], Callable[[], None]]:
    """The stages in order, and what copies their result into the model once they are done."""
    sample = _sample_inputs(data)
    rbms: list[RBM] = []
    stages = []
    has_labels = settings.dbm and settings.dbm.labels
    classes = len(data.preprocessing.task.classes or ()) if has_labels else 0
    for depth, layer in enumerate(target.hidden):
        own, name = settings.rbms[min(depth, len(settings.rbms) - 1)], f"rbm{depth + 1}"
        visible: Any = "binary" if depth else _visible_kind(recipe, settings, sample)
        with seeded(recipe.seed, name):
            rbm = RBM(
                layer.dense.units,
                visible=visible,
                cd_steps=own.cd_steps,
                sample_visible=settings.dbm is not None,
                doubled=None if settings.dbm is None else ("up", "down")[depth],
                classes=classes if depth else 0,
                stddev=own.stddev,
                name=name,
            )
            rbm.build((None, rbms[-1].units if rbms else sample.shape[1]))
        fit_bias = own.visible_bias == "data" and visible == "binary"
        begin = functools.partial(_fit_visible_bias, rbm, [*rbms], sample) if fit_bias else None
        grow = functools.partial(_grow_cd_steps, rbm, own)
        stages.append(replace(_stage(rbm, [*rbms], own, data), begin=begin, restructure=grow))
        rbms.append(rbm)
    if settings.dbm is None:
        return stages, functools.partial(
            _hand_over, target, [(r.kernel, r.hidden_bias) for r in rbms]
        )
    options = settings.dbm.model_dump(
        include={"mean_field_steps", "chains", "gibbs_steps", "sparsity_cost", "sparsity_damping"}
    )
    with seeded(recipe.seed, "dbm"):
        dbm = DBM([rbm.units for rbm in rbms], classes=classes, name="dbm", **options)
        dbm.build(sample.shape)
    begin = functools.partial(dbm.start_from, *rbms)
    stages.append(replace(_stage(dbm, [], settings.dbm, data), begin=begin, pools_rows=True))
    return stages, functools.partial(_unroll, target, dbm)


def _stage(
    model: EnergyModel,
    below: Sequence[RBM],
    settings: PretrainingStage,
    data: PreparedData,
) -> Stage:
    kernels = [weight.name for weight in model.trainable_weights if "kernel" in weight.name]
    decay = {name: {"weight_decay": settings.weight_decay} for name in kernels}
    optimizer = SGD(dampened=settings.dampened, per_weight=decay)
    optimizer.build(model.trainable_variables)

    return Stage(
        name=model.name,
        model=model,
        optimizer=optimizer,
        forward=functools.partial(_features, below),
        example_losses=model.example_losses,
        preprocessing=data.preprocessing,
        epochs=settings.epochs,
        batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        momentum=settings.momentum,
        borrowed=[variable for rbm in below for variable in (rbm.kernel, rbm.hidden_bias)],
    )


def _grow_cd_steps(rbm: RBM, settings: RbmStage, epoch: int) -> int:
    if settings.cd_grows_every:
        rbm.cd_steps = settings.cd_steps + epoch // settings.cd_grows_every
    return rbm.cd_steps


def _features(below: Sequence[RBM], inputs: Tensor) -> Tensor:
    features = ops.reshape(inputs, (-1, math.prod(inputs.shape[1:])))
    for rbm in below:
        features = rbm.call(features)
    return features


def _sample_inputs(data: PreparedData) -> np.ndarray:
    """Some evenly spaced training inputs, scaled and flat."""
    train = data.splits["train"]
    rows = np.linspace(0, len(train) - 1, min(_SAMPLE_ROWS, len(train))).astype(int)
    scaled = model_inputs(data.preprocessing, train.inputs[rows])
    return ops.convert_to_numpy(scaled).reshape(len(rows), -1)


def _visible_kind(recipe: Recipe, settings: Pretraining, sample: np.ndarray) -> Any:
    in_unit_range = sample.min() >= 0 and sample.max() <= 1 + 1e-6
    if not in_unit_range and (settings.dbm or settings.visible == "binary"):
        raise RecipeError(
            f"{recipe.locate('pretraining')}: binary visible units, which a DBM always has, need "
            f"inputs between 0 and 1, but these run from {sample.min():.3g} to {sample.max():.3g}"
        )
    return settings.visible or ("binary" if in_unit_range else "gaussian")


def _fit_visible_bias(rbm: RBM, below: Sequence[RBM], sample: np.ndarray) -> None:
    """Start each visible unit at its mean activity: a = log(p / (1 - p))."""
    means = ops.convert_to_numpy(_features(below, sample)).mean(axis=0).clip(1e-3, 1 - 1e-3)
    rbm.visible_bias.assign(np.log(means / (1 - means)))


def _hand_over(target: Pretrainable, weights: Sequence[tuple[Any, Any]]) -> None:
    """Dividing by the keep probability makes the mean network the pretrained one."""
    for layer, (kernel, bias) in zip(target.hidden, weights, strict=True):
        layer.dense.set_weights([np.asarray(kernel) / layer.keep, np.asarray(bias)])


def _unroll(target: Pretrainable, dbm: DBM) -> None:
    """The first layer hears from the input through W1, and from the top's means through W2."""
    assert target.mean_field is not None
    frozen = [weight.numpy() for weight in (dbm.kernel_1, dbm.bias_1, dbm.kernel_2, dbm.bias_2)]
    target.mean_field.set_weights(frozen)
    kernel_1, bias_1, kernel_2, bias_2 = frozen
    _hand_over(target, [(np.vstack([kernel_1, kernel_2.T]), bias_1), (kernel_2, bias_2)])
