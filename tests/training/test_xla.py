"""What TensorFlow is asked to run, read from its graphs, for a CPU and for a pretended GPU."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager.def_function import Function
from tensorflow.python.framework import config, kernels

import kdrop
from kdrop import testing
from kdrop.errors import UsageError
from kdrop.training.jax_engine import JaxEngine
from kdrop.training.tensorflow_engine import TensorFlowEngine
from tests.helpers import SMALL, blobs

CONVNET = """\
extends: small.yaml
data: {path: pictures.npz}
augmentation: {crop: 5}
training: {epochs: 1, learning_rate: 0.0001}
model:
  kernel_initializer: null
  layers: [Conv2D: {filters: 4, kernel_size: 2}, LocalResponseNormalization, MaxPooling2D, Flatten,
           BatchNormalization, Dropout: {rate: 0.5}, Dense: {units: 3, activation: softmax}]
"""
MIRRORED = ["strategy.name=mirrored", "strategy.devices=[cpu:0,cpu:1]"]


@pytest.fixture
def convnet():
    data = blobs((6, 6, 3), train=42, test=9)
    pixels = {key: (255 * data[key]).astype("uint8") for key in ("x_train", "x_test")}
    np.savez("pictures.npz", **data | pixels)
    Path("small.yaml").write_text(SMALL)
    Path("convnet.yaml").write_text(CONVNET)
    return "convnet.yaml"


@pytest.fixture
def traced(monkeypatch):
    """Gives the nodes of every graph that has been run, and whether any was for XLA."""
    functions, call = set(), Function.__call__

    def note(function, *args, **kwargs):
        if tf.executing_eagerly():
            functions.add(function)
        return call(function, *args, **kwargs)

    def read():
        concrete = [each for f in functions for each in f._list_all_concrete_functions()]
        graphs = [each.graph.as_graph_def() for each in concrete]
        bodies = [each.function_def for each in concrete]
        bodies += [body for graph in graphs for body in graph.library.function]
        uses_xla = any(body.attr["_XlaMustCompile"].b for body in bodies)
        return [node for body in bodies for node in body.node_def], uses_xla

    monkeypatch.setattr(Function, "__call__", note)
    return read


@pytest.fixture
def as_if_on_a_gpu(monkeypatch):
    """The engine and Keras choose as they would there."""
    gpus = property(lambda self: ["gpu"] * self.placement.replicas, lambda self, kinds: None)
    monkeypatch.setattr(TensorFlowEngine, "kinds", gpus, raising=False)
    real, gpu = tf.config.list_physical_devices, tf.config.PhysicalDevice("gpu:0", "GPU")
    monkeypatch.setattr(
        tf.config, "list_physical_devices", lambda kind=None: real(kind) if kind else [gpu]
    )
    yield
    config.disable_op_determinism()


@pytest.mark.slow
def test_without_xla_none_is_used_and_the_answer_is_the_same(convnet, traced):
    plain = kdrop.train(convnet, ["training.xla=false"], out="plain", quiet=True)
    assert traced()[1] is False
    usual = kdrop.train(convnet, out="usual", quiet=True)
    assert traced()[1] is True
    testing.check_same_run(usual.path, plain.path)


@pytest.mark.slow
@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this build lists no GPU kernels")
@pytest.mark.parametrize("changes", [[], [*MIRRORED, "training.resident_megabytes=0"]])
def test_without_xla_a_gpu_can_cut_out_its_own_batches(convnet, traced, as_if_on_a_gpu, changes):
    kdrop.train(convnet, ["training.xla=false", *changes], quiet=True)
    nodes, uses_xla = traced()
    assert not uses_xla
    seen = set()
    for operation, attribute in (("GatherV2", "Tparams"), ("StridedSlice", "T")):
        used = {node.attr[attribute].type for node in nodes if node.op == operation}
        registered = kernels.get_registered_kernels_for_op(operation).kernel
        limits = [c for k in registered if k.device_type == "GPU" for c in k.constraint]
        assert used <= {
            t for c in limits if c.name == attribute for t in c.allowed_values.list.type
        }
        seen |= used
    assert tf.float16.as_datatype_enum in seen  # The pixels.


@pytest.mark.slow
def test_on_a_cpu_xla_and_determinism_go_with_max_pooling(convnet):
    changes = ["training.xla=true", "strategy={name: single, deterministic: true}"]
    assert kdrop.train(convnet, changes, quiet=True).result["xla"]


class Pooling(keras.layers.Layer):
    def call(self, inputs):
        return keras.ops.max_pool(inputs, 2)


def model_of(layer):
    return keras.Sequential([keras.Input((4, 4, 2)), layer])


@pytest.mark.parametrize("pooling", [keras.layers.MaxPooling2D, Pooling])
def test_on_a_gpu_determinism_keeps_max_pooling_out_of_xla(as_if_on_a_gpu, pooling):
    assert TensorFlowEngine().uses_xla(model_of(pooling()))
    engine = TensorFlowEngine(deterministic=True)
    assert engine.uses_xla(model_of(keras.layers.GlobalMaxPooling2D()))
    assert not engine.uses_xla(model_of(pooling()))
    engine.xla = True
    with pytest.raises(UsageError, match="no deterministic gradient for max-pooling"):
        engine.uses_xla(model_of(pooling()))


def test_doing_without_xla_is_refused_where_it_cannot_be_done():
    import jax

    engine = TensorFlowEngine()
    engine.xla = False
    with pytest.raises(UsageError, match="convolution with `groups`"):
        engine.uses_xla(model_of(keras.layers.Conv2D(2, 1, groups=2)))
    with pytest.raises(UsageError, match="JAX always compiles"):
        JaxEngine(jax.devices("cpu")).xla = False
