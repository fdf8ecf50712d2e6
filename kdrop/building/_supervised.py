"""The stage that trains a recipe's model on its targets."""

from collections.abc import Callable

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.view import View
from kdrop.building._model import Assembly
from kdrop.data._preparation import PreparedData
from kdrop.inference import Predictor
from kdrop.recipe._schema import Training
from kdrop.training import Stage


def supervised_stage(
    assembly: Assembly,
    training: Training,
    data: PreparedData,
    begin: Callable[[], None] | None = None,
) -> Stage:
    model, loss, preprocessing, frozen = assembly.model, assembly.loss, data.preprocessing, None
    if assembly.pretrainable and (joined := assembly.pretrainable.unrolled_input):
        # Mean field costs ten times the rest of the step, and gives the same answer every epoch.
        examples = sum(map(len, data.splits.values()))
        if 4 * examples * joined.output.shape[-1] <= training.resident_megabytes * 2**20:
            frozen = Predictor(keras.Model(model.input, joined.output), preprocessing)
            model = keras.Model(joined.output, model.output)
            preprocessing = preprocessing.bypassed(joined.output.shape[1:])
    settings = loss.get_config()
    forward = _logits(model) if settings.get("from_logits") else model
    one_hot = preprocessing.task.gives_probabilities and "Sparse" not in type(loss).__name__

    def example_losses(inputs: Tensor, targets: Tensor) -> Tensor:
        outputs = forward(inputs, training=True)
        return loss.call(ops.one_hot(targets, outputs.shape[-1]) if one_hot else targets, outputs)

    return Stage(
        model=model,
        optimizer=assembly.optimizer,
        example_losses=example_losses,
        preprocessing=preprocessing,
        epochs=training.epochs,
        batch_size=training.batch_size,
        learning_rate=training.learning_rate,
        momentum=training.momentum,
        evaluate_every=training.evaluate_every,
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
