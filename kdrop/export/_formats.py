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
from kdrop.errors import RunError, UsageError, require_extra, summarize
from kdrop.export import _writers as writers
from kdrop.export._description import describe
from kdrop.export._standalone import answers, at_centre, standalone
from kdrop.export._target import check_replaceable, description_of, digest
from kdrop.export._writers import Encoders, Loaded
from kdrop.inference import Predictor
from kdrop.layers import NoiseLayer

_NOT_FOLDERS = (".keras", ".onnx", ".h5", ".hdf5", ".tflite", ".pt", ".pb", ".json")
_TOLERANCE = 1e-3
_COARSE_TOLERANCE = 0.1  # For a model in bfloat16, whose export is float32.
_TABLE_ROWS_TO_CHECK = 32
_ONE_VIEW = (
    "the export looks at one view of an image, where the run averages ten, so their answers differ "
    "a little. To score and calibrate on one view too, train with augmentation.ten_crop=false."
)


def export(
    predictor: Predictor, path: Path, overwrite: bool = False, coverage: float | None = None
) -> Path:
    """Write `.keras`, `.onnx`, or else a SavedModel folder. Returns the description beside it."""
    description, write = description_of(path), _writer(path, predictor)
    check_replaceable(path, overwrite)
    preprocessing = predictor.preprocessing
    if coverage is not None:
        predictor.task.check_coverage(coverage)
        predictor.task.warn_of_coverage(coverage)
    if preprocessing.augmentation and preprocessing.augmentation.ten_crop:
        warnings.warn(_ONE_VIEW, stacklevel=1)
    encoders = (
        {} if write is writers.write_keras else preprocessing.source.encoders(preprocessing.fitted)
    )
    encoders = {name: encoder for name, encoder in encoders.items() if any(encoder.widths)}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_path(path) as draft:
            with (
                backend.quietly(),
                contextlib.redirect_stdout(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                loaded = write(standalone(predictor, coverage), draft, encoders)
                keys = _check(predictor, loaded, encoders, coverage)
            names = writers.output_names(keys, encoders if write is writers.write_onnx else {})
            content = describe(preprocessing, encoders, names, coverage) | {"sha256": digest(draft)}
            text = json.dumps(content, indent=2) + "\n"
            with staged(description, lambda file: file.write_text(text, "utf-8")):
                if path.is_dir():
                    remove(path)
                draft.replace(path)
    except (OSError, ValueError, TypeError, NotImplementedError) as error:
        raise RunError(f"cannot export to {path}: {summarize(error)}") from error
    return description


def _writer(path: Path, predictor: Predictor) -> Callable[[keras.Model, Path, Encoders], Loaded]:
    if path.suffix == ".keras":
        for layer in all_layers(predictor.model):
            known = type(layer).__module__.startswith(("keras.", "kdrop."))
            if not (known or isinstance(layer, NoiseLayer)):
                raise UsageError(
                    f"a .keras file would need the plugin behind {layer.name!r}; "
                    "export a SavedModel folder or an .onnx file instead"
                )
        return writers.write_keras
    if path.suffix != ".onnx" and path.suffix.lower() in _NOT_FOLDERS:
        raise UsageError(f"cannot export {path.suffix}; use .keras, .onnx, or a folder's name")
    if keras.backend.backend() != "tensorflow":
        raise UsageError("SavedModel and ONNX exports need KERAS_BACKEND=tensorflow")
    if path.suffix != ".onnx":
        return writers.write_saved_model
    for module in ("tf2onnx", "onnxruntime"):
        require_extra(module, "onnx", "exporting to ONNX")
    return writers.write_onnx


def _check(
    predictor: Predictor, loaded: Loaded, encoders: Encoders, coverage: float | None
) -> list[str]:
    """Compare with the run on inputs like the training data's. Returns the outputs' names."""
    preprocessing, task = predictor.preprocessing, predictor.task
    given, encoded = _examples(predictor, encoders)
    central = preprocessing.bypassed(preprocessing.model_input_shape)
    outputs = Predictor(predictor.model, central).outputs(predictor.scale(encoded))
    expected, found = answers(task, outputs, coverage), loaded(given)
    found = found if isinstance(found, dict) else {"prediction": found}
    is_coarse = any(layer.compute_dtype != "float32" for layer in all_layers(predictor.model))
    tolerance = _COARSE_TOLERANCE if is_coarse else _TOLERANCE
    for name, values in expected.items():
        if values.dtype == bool:  # Rounding may move a probability across a threshold.
            continue
        rounding = np.abs(values) * np.finfo("float32").eps
        error = ((np.abs(np.asarray(found[name]) - values) - 2 * rounding) / task.scale).max()
        size = np.abs((values - task.offset) / task.scale).max()
        if not error <= tolerance * max(1, size):
            raise RunError(
                f"the exported model differs from the run's by {error:.3g}; nothing was kept"
            )
    return [*expected]


def _examples(predictor: Predictor, encoders: Encoders) -> tuple[Any, np.ndarray]:
    """As the export takes them, and encoded."""
    if encoders:
        from kdrop.export._columns import examples

        return examples(encoders, _TABLE_ROWS_TO_CHECK)
    preprocessing, rng = predictor.preprocessing, np.random.default_rng(0)
    spread = 50 if preprocessing.scaling == "center" else preprocessing.scale
    encoded = (preprocessing.offset + spread * rng.random((3, *preprocessing.input_shape))).astype(
        "float32"
    )
    raw = encoded if preprocessing.origin is None else encoded + preprocessing.origin
    return np.ascontiguousarray(at_centre(raw, preprocessing)), encoded
