"""An ensemble as one plain Keras model, with its members nested in it."""

from typing import TYPE_CHECKING

from kdrop.tasks import Task

if TYPE_CHECKING:
    import keras

_NAME = "ensemble"


def ensemble_of(members: "list[keras.Model]", task: Task) -> "keras.Model":
    import keras

    inputs = keras.Input(members[0].input_shape[1:], name="input")
    outputs = task.combine([member(inputs) for member in members], keras.ops)
    return keras.Model(inputs, outputs, name=_NAME)


def members_of(model: "keras.Model") -> "list[keras.Model]":
    """A plain net is its own one member."""
    import keras

    nested = [layer for layer in model.layers if isinstance(layer, keras.Model)]
    return nested if model.name == _NAME and nested else [model]
