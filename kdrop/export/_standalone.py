"""A predictor as one Keras model of Keras's own parts, from unscaled inputs to answers."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kdrop._keras.graph import all_layers
from kdrop.export._inverted import convert
from kdrop.export._stock_layers import stock_copy
from kdrop.inference import Predictor, Preprocessing
from kdrop.tasks import Task


def standalone(predictor: Predictor, coverage: float | None) -> keras.Model:
    preprocessing, origin = predictor.preprocessing, predictor.preprocessing.origin
    dtype = "float32" if origin is None else "float64"
    inputs = x = keras.Input(predictor.model.input_shape[1:], dtype=dtype, name="input")
    if origin is not None:
        x = ops.cast(keras.layers.Rescaling(1.0, (-origin).tolist(), dtype=dtype)(x), "float32")
    if preprocessing.scaling != "none":
        scale = 1 / np.asarray(preprocessing.scale)
        offset = at_centre(np.asarray(preprocessing.offset), preprocessing)
        x = keras.layers.Rescaling(scale.tolist(), (-offset * scale).tolist(), name="scaling")(x)
    if preprocessing.bounds is not None:
        low, high = preprocessing.bounds.astype("float32")
        x = ops.minimum(ops.maximum(x, low), high)
    stock = convert(predictor.model, stock_copy)
    for layer in all_layers(stock):
        layer.dtype_policy = "float32"
    found = answers(preprocessing.task, stock(x), coverage, ops)
    return keras.Model(inputs, found if coverage else found["prediction"], name="exported")


def answers(task: Task, outputs: Any, coverage: float | None, xp: Any = np) -> dict[str, Any]:
    found = {"prediction": task.decode(outputs, xp)}
    return found if coverage is None else found | task.covering(outputs, coverage, xp)


def at_centre(images: np.ndarray, preprocessing: Preprocessing) -> np.ndarray:
    augmentation = preprocessing.augmentation
    if augmentation is None or not augmentation.crop or images.ndim < 3:
        return images
    top, left, _ = augmentation.test_views(preprocessing.input_shape)[0]
    return images[..., top : top + augmentation.crop, left : left + augmentation.crop, :]
