"""The stage that trains a recipe's model on its targets."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.batch_norm import learns_statistics
from kdrop._keras.clipping import clip_whole_gradients
from kdrop.building._data import monitored_metric
from kdrop.building._model import Assembly
from kdrop.building._training_view import training_view
from kdrop.data._preparation import PreparedData
from kdrop.inference import Predictor
from kdrop.layers import MeanAndSpread
from kdrop.layers._adapters import has_noise
from kdrop.recipe._schema import Training
from kdrop.tasks import Task
from kdrop.training import Members, Stage
from kdrop.training._adversarial import Adversary

_TAKING_LABELS = (
    keras.losses.CategoricalGeneralizedCrossEntropy,
    keras.losses.SparseCategoricalCrossentropy,
    keras.losses.SparseCategoricalFocalCrossentropy,
)


def supervised_stage(
    assembly: Assembly,
    training: Training,
    data: PreparedData,
    begin: Callable[[], None] | None = None,
    members: Members | None = None,
) -> Stage:
    model, loss, preprocessing, frozen = assembly.model, assembly.loss, data.preprocessing, None
    joined = assembly.pretrainable.unrolled_input if assembly.pretrainable else None
    if joined and not members and not training.adversarial_step:
        # Mean field costs ten times the rest of the step, and fixed inputs need it only once.
        examples = sum(map(len, data.splits.values()))
        if 4 * examples * joined.output.shape[-1] <= training.resident_megabytes * 2**20:
            frozen = Predictor(keras.Model(model.input, joined.output), preprocessing)
            model = keras.Model(joined.output, model.output)
            preprocessing = preprocessing.bypassed(joined.output.shape[1:])
    normalizers = [*filter(learns_statistics, model.layers)]
    logits = loss.get_config().get("from_logits", False)
    forward = functools.partial(training_view(model, normalizers, logits), training=True)
    loss_of = _loss_function(loss, model.layers[-1], preprocessing.task, logits)

    def example_losses(outputs: Tensor, targets: Tensor) -> Tensor:
        # A new tensor: a binary loss would take the logits that Keras hides on it for a sigmoid's.
        return loss_of(targets, outputs + 0)

    divergence = functools.partial(_divergence, preprocessing.task, logits)
    step = training.adversarial_step
    is_noisy = has_noise(model) or bool(assembly.noise_schedules)
    optimizer = _for_members(assembly.optimizer, members) if members else assembly.optimizer
    clip_whole_gradients(optimizer, stacked=members is not None)
    return Stage(
        model=model,
        optimizer=optimizer,
        forward=forward,
        example_losses=example_losses,
        preprocessing=preprocessing,
        epochs=training.epochs,
        batch_size=training.batch_size,
        steps_per_epoch=training.steps_per_epoch,
        learning_rate=training.learning_rate,
        momentum=training.momentum,
        noise_schedules=assembly.noise_schedules,
        adversary=Adversary(step, forward, divergence) if step else None,
        recalibrates=training.recalibrate_batch_norm and bool(normalizers) and is_noisy,
        pools_rows=bool(normalizers),
        evaluate_every=training.evaluate_every,
        monitored=monitored_metric(training, preprocessing.task),
        begin=begin,
        frozen=frozen,
        members=members,
    )


def _for_members(optimizer: keras.optimizers.Optimizer, members: Members) -> Any:
    stacked = type(optimizer).from_config(optimizer.get_config())
    stacked.build([*map(members.stacked, members.model.trainable_variables)])
    return stacked


def _loss_function(
    loss: keras.losses.Loss, last: keras.Layer, task: Task, logits: bool
) -> Callable[[Tensor, Tensor], Tensor]:
    """From targets and outputs to a loss for each example."""
    if isinstance(last, MeanAndSpread):
        return functools.partial(last.loss, mean_loss=loss.call)
    one_hot = task.gives_probabilities and not isinstance(loss, _TAKING_LABELS)

    def plain(targets: Tensor, outputs: Tensor) -> Tensor:
        return loss.call(ops.one_hot(targets, outputs.shape[-1]) if one_hot else targets, outputs)

    def weighted(targets: Tensor, outputs: Tensor) -> Tensor:
        weights = np.array(task.class_weights, "float32")
        return plain(targets, _skewed(outputs, weights, logits)) * ops.take(weights, targets)

    return weighted if task.class_weights else plain


def _divergence(task: Task, logits: bool, first: Tensor, second: Tensor) -> Tensor:
    """Kullback and Leibler's for classes; for numbers, the mean squared difference."""
    if not task.gives_probabilities:
        return ops.mean(ops.square(first - second)[:, : task.outputs], axis=-1)  # Not the spreads.
    if not logits:
        return keras.losses.kl_divergence(first, second)
    log_ratios = ops.log_softmax(first) - ops.log_softmax(second)
    return ops.sum(ops.softmax(first) * log_ratios, axis=-1)


def _skewed(outputs: Tensor, class_weights: np.ndarray, logits: bool) -> Tensor:
    """What a weighted loss asks for. Skewing it here leaves the model's own probabilities true."""
    if logits:
        return outputs + np.log(class_weights)
    weighted = outputs * class_weights
    return weighted / ops.sum(weighted, axis=-1, keepdims=True)
