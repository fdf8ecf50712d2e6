"""The dropout inside Keras's recurrent layers."""

from collections.abc import Callable
from typing import Any

import keras
from keras.src.layers.rnn.dropout_rnn_cell import DropoutRNNCell

from kdrop._base.types import Tensor
from kdrop._keras.graph import all_layers
from kdrop._keras.view import View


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
