"""The cells inside Keras's recurrent layers."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops
from keras.src.layers.rnn.dropout_rnn_cell import DropoutRNNCell

from kdrop._base.types import Tensor
from kdrop._keras.graph import all_layers
from kdrop._keras.view import View


def is_recurrent(layer: keras.Layer) -> bool:
    """Whether this is a recurrent layer, or one of Keras's cells."""
    return isinstance(layer, keras.layers.RNN | DropoutRNNCell)


def dropout_cells(layer: keras.Layer) -> list[keras.Layer]:
    """The cells of a recurrent layer that drop their inputs or their states."""
    inside = all_layers(layer) if isinstance(layer, keras.layers.RNN) else []
    cells = [cell for cell in inside if isinstance(cell, DropoutRNNCell)]
    return [cell for cell in cells if cell.dropout or cell.recurrent_dropout]


def draw_masks_with(
    view: View, layer: keras.Layer, draw: Callable[[Tensor, float], Tensor]
) -> None:
    """Have a recurrent layer drop as in training, with masks from `draw(like, rate)`."""

    def masks(count: int | None, like: Tensor, rate: float) -> Any:
        return draw(like, rate) if count is None else [draw(like, rate) for _ in range(count)]

    for cell in dropout_cells(layer):
        count = getattr(cell, "dropout_mask_count", None)  # Some cells have one for each gate.
        view.override(cell, _create_dropout_mask=lambda *args, n=count: masks(n, *args))
    view.intercept(layer, lambda call, *args, **kwargs: call(*args, **kwargs | {"training": True}))


def quicker_steps(model: keras.Layer) -> dict[keras.Layer, Callable[..., Any]]:
    """For each plain cell, an interceptor that computes what its `call` does."""
    steps = {keras.layers.GRUCell: _gru_step, keras.layers.LSTMCell: _lstm_step}
    return {
        cell: steps[type(cell)]
        for cell in all_layers(model)
        if type(cell) in steps
        and cell.implementation == 2
        and cell.use_bias
        and getattr(cell, "reset_after", True)
    }


def _gru_step(call: Any, inputs: Tensor, states: Any, training: bool = False) -> Any:
    """The cell's own `call` slices its gates out one by one, whose gradient XLA is slow to join."""
    cell, (state,) = call.__self__, keras.tree.flatten(states)
    if training and cell.dropout:
        inputs = inputs * cell.get_dropout_mask(inputs)
    input_bias, state_bias = ops.unstack(ops.convert_to_tensor(cell.bias, inputs.dtype))
    x_update, x_reset, x_new = ops.split(ops.matmul(inputs, cell.kernel) + input_bias, 3, -1)
    from_state = ops.matmul(state, cell.recurrent_kernel) + state_bias
    h_update, h_reset, h_new = ops.split(from_state, 3, -1)
    new = cell.activation(x_new + cell.recurrent_activation(x_reset + h_reset) * h_new)
    state = new + cell.recurrent_activation(x_update + h_update) * (state - new)
    return state, keras.tree.pack_sequence_as(states, [state])


def _lstm_step(call: Any, inputs: Tensor, states: Any, training: bool = False) -> Any:
    """One product where the cell's own `call` has two, since small ones cost by their number."""
    cell, (state, carry) = call.__self__, states
    if training and cell.dropout:
        inputs = inputs * cell.get_dropout_mask(inputs)
    kernel = ops.concatenate([cell.kernel, cell.recurrent_kernel])
    gates = ops.add(ops.matmul(ops.concatenate([inputs, state], -1), kernel), cell.bias)
    carry, output_gate = cell._compute_carry_and_output_fused(ops.split(gates, 4, -1), carry)
    state = output_gate * cell.activation(carry)
    return state, [state, carry]
