"""A table's encoding inside a TensorFlow graph, so that an export takes the raw columns."""

import contextlib
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf
from scipy import sparse

from kdrop._base.types import Tensor
from kdrop.data import columns
from kdrop.data.bag_of_words import WordCounts
from kdrop.data.columns import Category, Date, Encoder, Number, Standardized, Text

Sections = tuple[list[Tensor], list[Tensor], list[Tensor]]


def with_encoding(model: keras.Model, encoders: Mapping[str, Encoder]) -> keras.Model:
    """The model with an input for each column, `column0` and so on. A category is its position."""
    inputs = [
        keras.Input(shape_of(encoder)[1:], dtype=_graph_dtype(encoder), name=f"column{number}")
        for number, encoder in enumerate(encoders.values())
    ]
    return keras.Model(inputs, model(_Encoding([*encoders.values()])(inputs)))


def shape_of(encoder: Encoder) -> tuple[int | None, ...]:
    return (None, len(encoder.vocabulary)) if isinstance(encoder, Text) else (None,)


def dtype_of(encoder: Encoder) -> str:
    return {"category": "string", "text": "float32"}.get(encoder.kind, "float64")


def positions_by_spelling(category: Category) -> dict[str, int]:
    """A graph cannot fold a word, so it is given each likely spelling."""
    words = [*category.categories, *category.spellings]
    words += [f"{word}.0" for word in words if word.lstrip("-").isdigit()]
    # A table's reader takes TRUE for true, even where case matters.
    forms = {form for word in words for form in _cases(word)}
    found = {
        f: category.position(f.lower() if f.lower() in ("true", "false") else f)
        for f in sorted(forms)
    }
    markers = [form for marker in (*category.missing, "NaN") for form in _cases(marker)]
    return found | dict.fromkeys(markers, category.position(""))


def examples(encoders: Mapping[str, Encoder], count: int) -> tuple[dict[str, Any], np.ndarray]:
    """Made-up rows that reach every branch: as an export takes them, and as kdrop encodes them."""
    rng, raw, values = np.random.default_rng(0), {}, dict[str, Any]()
    for name, encoder in encoders.items():
        if isinstance(encoder, Category):
            raw[name] = rng.choice(
                np.array([*encoder.categories[:count], "", "\x7f"], object), count
            )
            values[name] = pa.array(raw[name]).dictionary_encode()
        elif isinstance(encoder, Text):
            raw[name] = rng.poisson(0.02, (count, len(encoder.vocabulary))).astype("float32")
            values[name] = WordCounts(sparse.csr_array(raw[name].astype(int)), encoder.vocabulary)
        else:
            own: Any = encoder
            knots = own.knots if isinstance(own, Number) else [own.mean - own.sd, own.mean + own.sd]
            spread = np.interp(rng.random(count), np.linspace(0, 1, len(knots)), knots)
            raw[name] = values[name] = np.where(np.arange(count) == 0, np.nan, spread)
            values[name] = np.where(np.isin(raw[name], _missing_numbers(own)), np.nan, raw[name])
    return raw, columns.encode(encoders, values)[np.arange(count)]


class _Encoding(keras.Layer):
    def __init__(self, encoders: Sequence[Encoder]) -> None:
        super().__init__(name="encoding", autocast=False)
        self._sections = [functools.partial(_sections, encoder) for encoder in encoders]
        self._width = sum(sum(encoder.widths) for encoder in encoders)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        by_column = [encode(x) for encode, x in zip(self._sections, inputs, strict=True)]
        parts = [x for section in zip(*by_column, strict=True) for own in section for x in own]
        return tf.concat([tf.cast(x if x.ndim > 1 else x[:, None], "float32") for x in parts], 1)

    def compute_output_spec(self, inputs: Any) -> keras.KerasTensor:
        return keras.KerasTensor((None, self._width))


@functools.singledispatch
def _sections(encoder: Encoder, x: Tensor) -> Sections:
    """What the encoder's `numbers`, `indicators` and `indices` give."""
    raise NotImplementedError(type(encoder))


@_sections.register
def _(encoder: Number | Standardized, x: Tensor) -> Sections:
    is_missing = tf.math.is_nan(x)
    x = tf.where(is_missing, tf.zeros_like(x), x)  # In ONNX, any later choice would be a product.
    for marker in _missing_numbers(encoder):
        is_missing |= x == marker
    if isinstance(encoder, Standardized):
        numbers = [((tf.floor(x) if encoder.kind == "date" else x) - encoder.mean) / encoder.sd]
    else:
        starts, spans = np.array(encoder.knots[:-1]), np.diff(encoder.knots)
        ramps = tf.clip_by_value(tf.cast((x[:, None] - starts) / spans, "float32"), 0, 1)
        numbers = [tf.reduce_sum(ramps * np.diff(encoder.heights), axis=1) + encoder.heights[0]]
    for period in encoder.periods if isinstance(encoder, Date) else []:
        angle = tf.cast(x / period - tf.floor(x / period), "float32") * math.tau
        numbers += [tf.sin(angle), tf.cos(angle)]
    known = [tf.where(is_missing, 0.0, tf.cast(number, "float32")) for number in numbers]
    return known, [is_missing] if encoder.flag_missing else [], []


@_sections.register
def _(encoder: Category, x: Tensor) -> Sections:
    if encoder.indexed:
        return [], [], [x]
    return [], [x[:, None] == np.arange(encoder.widths[1])], []


@_sections.register
def _(encoder: Text, x: Tensor) -> Sections:
    return [], [tf.math.log(x + 1)], []


def _graph_dtype(encoder: Encoder) -> str:
    return "int64" if isinstance(encoder, Category) else dtype_of(encoder)


def _missing_numbers(encoder: Encoder) -> list[float]:
    numbers = []
    for marker in encoder.missing if encoder.kind == "number" else ():
        with contextlib.suppress(ValueError):
            numbers.append(float(marker))
    return [*filter(math.isfinite, numbers)]


def _cases(word: str) -> tuple[str, ...]:
    return word.lower(), word.upper(), word.title(), word.capitalize(), columns.folded(word), word
