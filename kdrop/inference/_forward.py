"""From encoded examples to a model's outputs, on the device, so that pixels travel as bytes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from keras import ops

from kdrop._base.types import Tensor
from kdrop.data._preprocessing import Preprocessing


def model_inputs(
    preprocessing: Preprocessing, inputs: Tensor, views: Tensor | None = None
) -> Tensor:
    """A batch as the model takes it: cut to `views`, if any, and scaled."""
    offset, scale = np.asarray(preprocessing.offset, "float32"), np.asarray(preprocessing.scale)
    is_shifted = offset.any()
    if views is not None:
        height, width, channels = preprocessing.input_shape
        pixels = _pixel_indices(preprocessing, views)
        starts = ops.arange(ops.shape(views)[0], dtype="int32") * (height * width)
        inputs = ops.take(ops.reshape(inputs, (-1, channels)), starts[:, None, None] + pixels, 0)
        if preprocessing.scaling == "center":
            offset = ops.take(offset.reshape(-1, channels), pixels, axis=0)
    inputs = ops.cast(inputs, "float32")
    if is_shifted:
        inputs = inputs - offset
    if (scale != 1).any():
        inputs = inputs * (1 / scale).astype("float32")
    if preprocessing.bounds is not None:
        low, high = preprocessing.bounds.astype("float32")
        inputs = ops.minimum(ops.maximum(inputs, low), high)
    return inputs


def chunk_inputs(preprocessing: Preprocessing, chunk: Mapping[str, Tensor]) -> Tensor:
    """The model's inputs for a chunk of one step."""
    views = chunk["views"][0] if "views" in chunk else None
    return model_inputs(preprocessing, chunk["inputs"][0], views)


def mean_network(model: Any, preprocessing: Preprocessing, chunk: Mapping[str, Tensor]) -> Tensor:
    return ops.cast(model(chunk_inputs(preprocessing, chunk), training=False), "float32")


def _pixel_indices(preprocessing: Preprocessing, views: Tensor) -> Tensor:
    """For each view, the row-major index in the image of each of its pixels."""
    height, width, _ = preprocessing.model_input_shape
    top, left, mirrored = (ops.cast(views[:, i, None], "int32") for i in range(3))
    rows, columns = ops.arange(height, dtype="int32"), ops.arange(width, dtype="int32")
    columns = left + ops.where(mirrored > 0, width - 1 - columns, columns)
    return (top + rows)[:, :, None] * preprocessing.input_shape[1] + columns[:, None, :]
