"""The JSON file beside an export: all that someone without kdrop needs in order to use it."""

from collections.abc import Mapping
from typing import Any

from kdrop.data.columns import Category, Encoder, Text
from kdrop.inference import Preprocessing

_HOW_TO_PASS = {
    "number": "Each cell as a number, unscaled, or NaN if it is one of `missing`, in any case.",
    "date": "Days since 1970-01-01, with the time of day as the fraction, by the clock as it is "
    "written; NaN if the cell is one of `missing`, in any case.",
    "category": "Each cell as a string, without spaces around it, and empty if it is missing. "
    "For a spelling that is new in more than case, first take its NFKC form and casefold it.",
    "text": "For each cell, how often each word of `vocabulary` is in it. To find its words, take "
    "its NFKC form in lower case, and then each run of letters, digits and combining marks.",
}
_CHARACTER_PAIRS = (
    " Before that last step, put a space before and after each run of Han, Hiragana, Katakana, "
    "U+30FC, Thai, Lao, Khmer or Myanmar, and then replace each such character c by 'c c c'."
)
_HOW_TO_ENCODE = (
    "Not the table's raw columns: the model takes them encoded, by the rules in kdrop's "
    "docs/tables.md and the values in `fitted`. An ONNX or SavedModel export does that itself."
)
_OUTPUTS = {
    "sd": "The standard deviation of a new observation.",
    "lower": "The lower end of an interval that holds the truth `coverage` of the time.",
    "upper": "Its upper end.",
    "in_set": "Whether each class is in a set that holds the truth `coverage` of the time.",
}


def describe(
    preprocessing: Preprocessing,
    raw_columns: Mapping[str, Encoder],
    outputs: Mapping[str, str],
    coverage: float | None,
) -> dict[str, Any]:
    """`raw_columns` are the export's inputs, if any, and `outputs` the names of its outputs."""
    task = preprocessing.task
    if raw_columns:
        found: dict[str, Any] = {"inputs": {n: _column(own) for n, own in raw_columns.items()}}
    else:
        found = {"input": _one_input(preprocessing), "fitted": preprocessing.fitted}
    meanings = {own: _OUTPUTS.get(key, task.output_meaning) for key, own in outputs.items()}
    found["output"] = {"shape": [None, task.outputs], "meaning": task.output_meaning}
    if coverage is not None:
        found |= {"outputs": meanings, "coverage": coverage}
    return found | {"classes": task.classes} | task.answer_rule()


def _one_input(preprocessing: Preprocessing) -> dict[str, Any]:
    shape = preprocessing.input_shape
    crop = preprocessing.augmentation and preprocessing.augmentation.crop
    meaning = "Examples as in the training data, unscaled: the model does its own scaling."
    if len(shape) == 3:
        meaning += " Images are (rows, columns, channels); an image file's pixels are 0 to 255."
    if crop:
        meaning += f" Give the central {crop}x{crop} crop of the {shape[0]}x{shape[1]} image."
    if preprocessing.source.encoders(preprocessing.fitted):
        meaning = _HOW_TO_ENCODE
    elif preprocessing.fitted:
        meaning += " First encode each example with `fitted`, as kdrop's docs/data.md says."
    dtype = "float32" if preprocessing.origin is None else "float64"
    return {"shape": [None, *preprocessing.model_input_shape], "dtype": dtype, "meaning": meaning}


def _column(encoder: Encoder) -> dict[str, Any]:
    from kdrop.export._columns import dtype_of, shape_of

    found: dict[str, Any] = {
        "kind": encoder.kind,
        "shape": shape_of(encoder),
        "dtype": dtype_of(encoder),
    }
    found["meaning"] = _HOW_TO_PASS[encoder.kind]
    if isinstance(encoder, Category):
        return found | {"categories": encoder.categories}
    if isinstance(encoder, Text):
        has_pairs = encoder.character_pairs and not all(map(str.isascii, encoder.vocabulary))
        found["meaning"] = _HOW_TO_PASS["text"] + (_CHARACTER_PAIRS if has_pairs else "")
        return found | {"vocabulary": encoder.vocabulary}
    return found | {"missing": encoder.missing}
