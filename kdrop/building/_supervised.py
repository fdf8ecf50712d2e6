"""The stage that trains a recipe's model on its targets."""

from collections.abc import Callable

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.view import View
from kdrop.building._model import Built
from kdrop.data._preparation import Prepared
from kdrop.recipe._schema import Training
from kdrop.training._stage import Stage


def supervised_stage(
    built: Built, training: Training, data: Prepared, begin: Callable[[], None] | None = None
) -> Stage:
    model, loss, preprocessing, frozen = built.model, built.loss, data.preprocessing, None
    if built.pretrainable and (joined := built.pretrainable.unrolled_input):
        # Mean field costs ten times the rest of the step, and gives the same answer every epoch.
        examples = sum(map(len, data.splits.values()))
        if 4 * examples * joined.output.shape[-1] <= training.resident_megabytes * 2**20:
            frozen = keras.Model(model.input, joined.output)
            model = keras.Model(joined.output, model.output)
            preprocessing = preprocessing.without_scaling()
    settings = loss.get_config()
    forward = _logits(model) if settings.get("from_logits") else model
    one_hot = preprocessing.classes is not None and "Sparse" not in type(loss).__name__

    def example_losses(inputs: Tensor, targets: Tensor) -> Tensor:
        outputs = forward(inputs, training=True)
        return loss.call(ops.one_hot(targets, outputs.shape[-1]) if one_hot else targets, outputs)

    return Stage(
        name="train",
        model=model,
        optimizer=built.optimizer,
        example_losses=example_losses,
        preprocessing=preprocessing,
        epochs=training.epochs,
        batch_size=training.batch_size,
        learning_rate=training.learning_rate,
        momentum=training.momentum,
        begin=begin,
        frozen=frozen,
    )


def _logits(model: keras.Model) -> Callable[..., Tensor]:
    """The model without its last softmax.

    Given probabilities, Keras on JAX clips them, and a confident mistake gets no gradient.
    """
    last = model.layers[-1]
    if isinstance(last, keras.layers.Softmax):
        return keras.Model(model.input, last.input)
    view = View(model, [last])
    view.override(last, activation=keras.activations.linear)
    return view.model
