"""A recipe's model as the training step runs it."""

from collections.abc import Sequence

import keras

from kdrop._keras.batch_norm import use_global_moments
from kdrop._keras.convolutions import rewritten_calls
from kdrop._keras.recurrent import quicker_steps
from kdrop._keras.view import View
from kdrop.layers._adapters import recurrent_layers, stock_samplers
from kdrop.layers._keyed import draw_with_keys, layers_to_copy
from kdrop.layers._stock_noise import next_key


def training_view(
    model: keras.Model, normalizers: Sequence[keras.Layer], logits: bool
) -> keras.Model:
    """With the global batch's statistics and noise and, for `logits`, without its softmax."""
    last, steps, calls = model.layers[-1], quicker_steps(model), rewritten_calls(model)
    samplers, recurrent = stock_samplers(model), recurrent_layers(model)
    noisy = layers_to_copy(samplers, recurrent)
    view = View(model, [*normalizers, *noisy, *steps, *calls, last])
    draw_with_keys(view, samplers, recurrent, next_key)
    for layer in normalizers:
        use_global_moments(view, layer)
    for cell, step in steps.items():
        view.intercept(cell, step)
    for layer, call in calls.items():
        view.override(layer, call=call)
    # Given probabilities, Keras on JAX clips them, and a confident mistake gets no gradient.
    if logits and isinstance(last, keras.layers.Softmax):
        view.override(last, call=lambda inputs, **_: inputs)
    elif logits:
        view.override(last, activation=keras.activations.linear)
    return view.model
