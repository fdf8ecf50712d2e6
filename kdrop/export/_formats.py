"""`kdrop export`: write a model, load it back, and check it before keeping it."""

import contextlib
import io
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kdrop import backend
from kdrop._base.files import remove, scratch_path, staged
from kdrop._keras.graph import all_layers
from kdrop.data._preprocessing import Preprocessing
from kdrop.errors import RunError, UsageError, require_extra, summarize
from kdrop.export._inverted import convert
from kdrop.export._stock_layers import stock_copy
from kdrop.export._target import check_replaceable, description_of, digest
from kdrop.inference import Predictor
from kdrop.layers import NoiseLayer

Predict = Callable[[np.ndarray], Any]

_TOLERANCE = 1e-3
_COARSE_TOLERANCE = 0.1  # For a model in bfloat16, whose export is float32.


def export(predictor: Predictor, path: Path, overwrite: bool = False) -> Path:
    """Write `.keras`, `.onnx`, or else a SavedModel folder. Returns the description beside it."""
    description, write = description_of(path), _writer(path, predictor)
    check_replaceable(path, overwrite)
    preprocessing = predictor.preprocessing
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_path(path) as draft:
            with (
                backend.quietly(),
                contextlib.redirect_stdout(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                predict = write(_standalone(predictor.model, preprocessing), draft)
                _check(predictor, predict)
            text = json.dumps(_describe(preprocessing) | {"sha256": digest(draft)}, indent=2) + "\n"
            with staged(description, lambda file: file.write_text(text, "utf-8")):
                if path.is_dir():
                    remove(path)
                draft.replace(path)
    except (OSError, ValueError, TypeError, NotImplementedError) as error:
        raise RunError(f"cannot export to {path}: {summarize(error)}") from error
    return description


def _writer(path: Path, predictor: Predictor) -> Callable[[keras.Model, Path], Predict]:
    if path.suffix == ".keras":
        for layer in all_layers(predictor.model):
            known = type(layer).__module__.startswith(("keras.", "kdrop."))
            if not (known or isinstance(layer, NoiseLayer)):
                raise UsageError(
                    f"a .keras file would need the plugin behind {layer.name!r}; "
                    "export a SavedModel folder or an .onnx file instead"
                )
        return _write_keras
    if path.suffix in (".h5", ".hdf5", ".tflite", ".pt", ".pb", ".json"):
        raise UsageError(f"cannot export {path.suffix}; use .keras, .onnx, or a folder's name")
    if keras.backend.backend() != "tensorflow":
        raise UsageError("SavedModel and ONNX exports need KERAS_BACKEND=tensorflow")
    if path.suffix != ".onnx":
        return _write_saved_model
    for module in ("tf2onnx", "onnxruntime"):
        require_extra(module, "onnx", "exporting to ONNX")
    return _write_onnx


def _write_keras(model: keras.Model, path: Path) -> Predict:
    model.save(path)
    return keras.saving.load_model(path).predict_on_batch


def _write_saved_model(model: keras.Model, path: Path) -> Predict:
    import tensorflow as tf

    try:
        model.export(path, "tf_saved_model", verbose=False)
    except tf.errors.OpError as error:  # Such as a full disk.
        raise OSError(error.message) from error
    loaded = tf.saved_model.load(str(path))
    return lambda inputs: loaded.serve(inputs)


def _write_onnx(model: keras.Model, path: Path) -> Predict:
    import onnxruntime

    model(np.zeros((1, *model.input_shape[1:]), "float32"))  # Keras exports only a called model.
    model.export(str(path), "onnx", verbose=False)
    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors share no base class.
        raise ValueError(f"ONNX Runtime cannot load the result: {error}") from error
    return lambda inputs: session.run(None, {"input": inputs})[0]


def _standalone(model: keras.Model, preprocessing: Preprocessing) -> keras.Model:
    """The model with its scaling built in, on both sides."""
    inputs = x = keras.Input(model.input_shape[1:], name="input")
    scale = 1 / np.asarray(preprocessing.scale)
    offset = _at_centre(np.asarray(preprocessing.offset), preprocessing)
    if preprocessing.scaling != "none":
        x = keras.layers.Rescaling(scale.tolist(), (-offset * scale).tolist(), name="scaling")(x)
    stock = convert(model, stock_copy)
    for layer in all_layers(stock):
        layer.dtype_policy = "float32"
    x = stock(x)
    task = preprocessing.task
    if np.any(np.not_equal(task.scale, 1)) or np.any(task.offset):
        x = keras.layers.Rescaling(task.scale, task.offset)(x)
    return keras.Model(inputs, x, name="exported")


def _at_centre(pictures: np.ndarray, preprocessing: Preprocessing) -> np.ndarray:
    augmentation = preprocessing.augmentation
    if augmentation is None or not augmentation.crop or pictures.ndim < 3:
        return pictures
    top, left, _ = augmentation.test_views(preprocessing.input_shape)[0]
    return pictures[..., top : top + augmentation.crop, left : left + augmentation.crop, :]


def _check(predictor: Predictor, predict: Predict) -> None:
    """Compare with the run on inputs of about the training data's size."""
    preprocessing, rng = predictor.preprocessing, np.random.default_rng(0)
    spread = 50 if preprocessing.scaling == "center" else preprocessing.scale
    shape, task = preprocessing.input_shape, predictor.task
    raw = (preprocessing.offset + spread * rng.random((3, *shape))).astype("float32")
    central = preprocessing.bypassed(preprocessing.model_input_shape)
    outputs = Predictor(predictor.model, central).outputs(predictor.scale(raw))
    found = np.asarray(predict(np.ascontiguousarray(_at_centre(raw, preprocessing))))
    error = np.abs(found - task.decode(outputs)) / task.scale
    is_coarse = any(layer.compute_dtype != "float32" for layer in all_layers(predictor.model))
    tolerance = _COARSE_TOLERANCE if is_coarse else _TOLERANCE
    if not error.max() <= tolerance * max(1, np.abs(outputs).max()):
        raise RunError(
            f"the exported model differs from the run's by {error.max():.3g}; nothing was kept"
        )


def _describe(preprocessing: Preprocessing) -> dict[str, Any]:
    shape, task = preprocessing.input_shape, preprocessing.task
    crop = preprocessing.augmentation and preprocessing.augmentation.crop
    meaning = "Examples as in the training data, unscaled: the model does its own scaling."
    if len(shape) == 3:
        meaning += " Pictures are (rows, columns, channels); a picture file's pixels are 0 to 255."
    if crop:
        meaning += f" Give the central {crop}x{crop} crop of the {shape[0]}x{shape[1]} picture."
    if preprocessing.fitted:
        meaning += " First encode each example with `fitted`, as kdrop's docs/data.md says."
    return {
        "input": {
            "shape": [None, *preprocessing.model_input_shape],
            "dtype": "float32",
            "meaning": meaning,
        },
        "output": {"shape": [None, task.outputs], "meaning": task.output_meaning},
        "classes": task.classes,
        "fitted": preprocessing.fitted,
    }
