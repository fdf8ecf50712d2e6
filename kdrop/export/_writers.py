"""The formats. Each writer gives back the file, loaded again, as a function."""

import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kdrop.data.columns import Category, Encoder

# Takes an array, or columns by name. Gives an array, or the outputs by name.
Loaded = Callable[[Any], Any]
Encoders = Mapping[str, Encoder]


def write_keras(model: keras.Model, path: Path, _: Encoders) -> Loaded:
    model.save(path)
    loaded: Loaded = keras.saving.load_model(path).predict_on_batch
    return loaded


def write_saved_model(model: keras.Model, path: Path, encoders: Encoders) -> Loaded:
    import tensorflow as tf

    try:
        if encoders:
            _table_archive(model, encoders).write_out(str(path), verbose=False)
        else:
            model.export(path, "tf_saved_model", verbose=False)
    except tf.errors.OpError as error:  # Such as a full disk.
        raise OSError(error.message) from error
    loaded = tf.saved_model.load(str(path))
    return lambda inputs: loaded.serve(inputs)


def _table_archive(model: keras.Model, encoders: Encoders) -> keras.export.ExportArchive:
    import tensorflow as tf

    from kdrop.export._columns import dtype_of, positions_by_spelling, shape_of, with_encoding

    model, archive, tables = with_encoding(model, encoders), keras.export.ExportArchive(), {}
    archive.track(model)
    for name, encoder in encoders.items():
        if isinstance(encoder, Category):
            known = positions_by_spelling(encoder)
            entries = tf.lookup.KeyValueTensorInitializer(
                [*known], [*known.values()], value_dtype="int64"
            )
            tables[name] = tf.lookup.StaticHashTable(entries, len(encoder.categories))
            archive.track(tables[name])

    def serve(columns: Mapping[str, Any]) -> Any:
        return model(
            [
                tables[n].lookup(tf.strings.strip(columns[n])) if n in tables else columns[n]
                for n in encoders
            ]
        )

    # A signature's own names must be identifiers.
    specs = {
        name: tf.TensorSpec(
            shape_of(own),
            dtype_of(own),
            name if name.isascii() and name.isidentifier() else f"column_{i}_",
        )
        for i, (name, own) in enumerate(encoders.items())
    }
    archive.add_endpoint("serve", serve, [specs])
    return archive


def write_onnx(model: keras.Model, path: Path, encoders: Encoders) -> Loaded:
    import onnx
    import onnxruntime

    from kdrop.export._columns import with_encoding

    keys = [*model.output] if isinstance(model.output, dict) else ["prediction"]
    flat = keras.Model(
        model.input, [model.output[key] for key in keys] if len(keys) > 1 else model.output
    )
    flat = with_encoding(flat, encoders) if encoders else flat
    zeros = keras.tree.map_structure(lambda x: np.zeros((1, *x.shape[1:]), x.dtype), flat.input)
    flat(zeros)  # Keras exports only a called model.
    flat.export(str(path), "onnx", verbose=False)
    if encoders or len(keys) > 1:
        proto = onnx.load(path)
        _name_ends(proto, encoders, output_names(keys, encoders).values())
        onnx.save(proto, path)
    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors share no base class.
        raise ValueError(f"ONNX Runtime cannot load the result: {error}") from error

    def run(inputs: Any) -> Any:
        return dict(
            zip(keys, session.run(None, inputs if encoders else {"input": inputs}), strict=True)
        )

    return run


def output_names(keys: list[str], encoders: Encoders) -> dict[str, str]:
    """In ONNX, an output cannot share its name with a column."""
    names = ((f"{key}{'_' * extra}" for extra in itertools.count()) for key in keys)
    free = (next(name for name in own if name not in encoders) for own in names)
    return dict(zip(keys, free, strict=True))


def _name_ends(proto: Any, encoders: Encoders, outputs: Any) -> None:
    """Give the inputs the columns' names, and look each category up by its string."""
    from onnx import TensorProto, compose, helper

    from kdrop.export._columns import positions_by_spelling

    graph = proto.graph
    if encoders:  # No name of the converter's may be a column's.
        graph.CopyFrom(compose.add_prefix_graph(graph, "kdrop/"))
    for value, (name, encoder) in zip(graph.input, encoders.items(), strict=False):
        node = helper.make_node("Identity", [name], [value.name])
        if isinstance(encoder, Category):
            known = positions_by_spelling(encoder)
            node = helper.make_node(
                "LabelEncoder",
                [name],
                [value.name],
                domain="ai.onnx.ml",
                keys_strings=[*known],
                values_int64s=[*known.values()],
                default_int64=len(encoder.categories),
            )
            value.type.tensor_type.elem_type = TensorProto.STRING
        graph.node.insert(0, node)
        value.name = name
    for value, name in zip(graph.output, outputs, strict=True):
        graph.node.append(helper.make_node("Identity", [value.name], [name]))
        value.name = name
