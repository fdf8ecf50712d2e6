"""Contract checks for plugins. Each raises `AssertionError`, saying what is wrong.

Call them from your own tests, with the plugin installed. kdrop runs them on its built-in ones.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import kdrop
from kdrop import backend, plugins
from kdrop.data import DataSource, Splitting, rows
from kdrop.data._preparation import prepare
from kdrop.recipe import _tree as tree
from kdrop.runs._checkpoint import Checkpoint

# About 50 steps with dropout, max-norm, both schedules and a short last batch.
SMALL_RECIPE = """\
data: {name: mnist_sample}
model:
  layers:
    - Flatten
    - Dropout: {rate: 0.2}
    - Dense: {units: 24, activation: sigmoid}
    - Dropout: {rate: 0.5}
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 2
  batch_size: 153
  learning_rate: {ExponentialDecay: {initial: 2, factor: 0.5}}
  momentum: {MomentumRamp: {start: 0.5, end: 0.9, epochs: 2}}
  max_norm: {length: 1.4}
"""


def check_light_import(kind: plugins.Kind, *names: str) -> None:
    """Check that plugins load no framework, or every recipe error would wait for one.

    Args:
        kind: `datasets` or `strategies`.
        *names: Their entry points.
    """
    script = (
        "import sys; from kdrop import plugins\n"
        "for name in sys.argv[2:]: plugins.load(sys.argv[1], name, plugins.Plugin)\n"
        "print(*{'keras', 'tensorflow', 'jax', 'torch'} & sys.modules.keys())"
    )
    loaded = _run("-c", script, kind, *names).strip()
    _require(not loaded, f"importing {names} imports {loaded}; import that inside the methods")


def check_dataset(source: DataSource) -> None:
    """Check that a data set loads the same twice and in any order, and can be saved.

    Args:
        source: The plugin, with its options set.
    """
    written = tree.parse(tree.dump(source.model_dump(mode="json")), tree.Origin("options", Path()))
    _require(type(source).model_validate(written.plain()) == source, "the options change in YAML")
    first, second = (prepare(source, Splitting(), resident_megabytes=0) for _ in range(2))
    _require(first.fingerprint == second.fingerprint, "two loads differ, so no run could resume")
    declared, found = source.signature(), first.preprocessing.signature
    _require(declared in (None, found), f"signature() says {declared}, but the data has {found}")
    try:
        fitted = json.loads(json.dumps(first.preprocessing.fitted, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise AssertionError(f"what fit() returns must be JSON data: {error}") from error
    inputs = first.splits["test"].inputs
    chosen = np.arange(min(len(inputs), 32))
    batch = inputs[chosen]
    _require(
        batch.shape == (len(chosen), *inputs.shape[1:]), "rows differ from their declared shape"
    )
    _require(batch.dtype == inputs.dtype, "rows differ from their declared dtype")
    _require(np.isfinite(batch).all(), "the inputs must be finite")
    _require(
        np.array_equal(inputs[chosen[::-1]], batch[::-1]), "rows depend on the order of reading"
    )
    again = source.encode(first.raw["test"].inputs, fitted)
    again = again[chosen] if isinstance(again, rows.Rows) else np.asarray(again)[chosen]
    _require(
        np.array_equal(again.ravel(), batch.ravel()), "encode() differs once `fitted` is saved"
    )


def check_strategy(name: str, options: Sequence[str] = ()) -> None:
    """Check that a strategy learns what `single` does.

    Args:
        name: Its entry point.
        options: Overrides, such as `"strategy.device=cpu"`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        recipe, single, other = (Path(scratch, part) for part in ("small.yaml", "single", "other"))
        recipe.write_text(SMALL_RECIPE)
        train = ("-m", "kdrop", "train", str(recipe))
        _run(*train, "--out", str(single))
        _run(*train, f"strategy.name={name}", *options, "--out", str(other))
        check_same_run(single, other)


def check_same_run(expected: Path, found: Path, tolerance: float = 1e-4) -> None:
    """Check that two runs have the same state, history and test counts, to within rounding.

    Args:
        expected: One run folder.
        found: The other.
        tolerance: For each variable; losses and scores get ten times as much.
    """
    ours, theirs = (Checkpoint.read(run / "checkpoint.npz") for run in (expected, found))
    _require(ours.variables.keys() == theirs.variables.keys(), "the runs have other variables")
    for name, value in ours.variables.items():
        found_value = theirs.variables[name]
        np.testing.assert_allclose(found_value, value, tolerance, tolerance, err_msg=name)
    losses = [[record.loss for record in saved.state.history] for saved in (ours, theirs)]
    np.testing.assert_allclose(losses[1], losses[0], rtol=10 * tolerance, err_msg="the losses")
    results = [json.loads((run / "result.json").read_bytes()) for run in (expected, found)]
    for key in results[0].keys() & {"test_examples", "test_log_loss", "test_rmse"}:
        exact = key == "test_examples"
        np.testing.assert_allclose(
            results[1][key], results[0][key], rtol=0 if exact else 10 * tolerance, err_msg=key
        )


def check_layer(make_layer: Callable[..., Any], input_shape: Sequence[int]) -> None:
    """Check that a layer keeps its config and shape, trains, saves, and works in mixed precision.

    A `NoiseLayer` must also draw only from its key, switch off at a strength of 0, and export its
    mean. The checks run on the backend in use.

    Args:
        make_layer: Makes the layer, passing on any keyword arguments.
        input_shape: Without the batch.
    """
    backend.start()
    import keras

    x = np.random.default_rng(0).normal(size=(4, *input_shape)).astype("float32")
    layer = make_layer()
    config = layer.get_config()
    _require(
        type(layer).from_config(config).get_config() == config, "the config does not round-trip"
    )
    shape, promised = tuple(layer(x).shape), tuple(layer.compute_output_shape(x.shape))
    _require(shape == promised, f"compute_output_shape says {promised}, but the output is {shape}")
    before = keras.layers.Dense(input_shape[-1])
    model = keras.Sequential(
        [keras.Input(input_shape), before, layer, keras.layers.Flatten(), keras.layers.Dense(1)]
    )
    model.compile(keras.optimizers.SGD(0.01), "mse")
    untrained = [weight.numpy().copy() for weight in layer.trainable_weights]
    _require(np.isfinite(model.train_on_batch(x, np.ones(4, "float32"))), "the loss is not finite")
    for weight, old in zip(layer.trainable_weights, untrained, strict=True):
        _require(
            not np.array_equal(weight.numpy(), old),
            f"a training step leaves {weight.name} as it was",
        )
    with tempfile.TemporaryDirectory() as scratch:
        model.save(Path(scratch, "model.keras"))
        known = {keras.saving.get_registered_name(type(layer)): type(layer)}
        loaded = keras.saving.load_model(Path(scratch, "model.keras"), known)
    outputs = [keras.ops.convert_to_numpy(net(x)) for net in (model, loaded)]
    np.testing.assert_allclose(
        outputs[1], outputs[0], rtol=1e-6, err_msg="after saving and loading"
    )
    for training in (False, True):
        dtype = keras.backend.standardize_dtype(
            make_layer(dtype="mixed_bfloat16")(x, training=training).dtype
        )
        _require(dtype == "bfloat16", f"under mixed_bfloat16 the output is {dtype}")
    if isinstance(layer, kdrop.layers.NoiseLayer):
        _check_noise(layer, x)


def _check_noise(layer: Any, x: np.ndarray) -> None:
    import keras

    from kdrop._keras.graph import all_layers

    def outputs(net: Any, training: bool = False) -> np.ndarray:
        return np.asarray(keras.ops.convert_to_numpy(net(x, training=training)))

    _require(np.array_equal(outputs(layer), outputs(layer)), "`mean` is random")
    _require(not np.array_equal(outputs(layer, True), outputs(layer, True)), "`sample` is constant")
    model = keras.Sequential([keras.Input(x.shape[1:]), layer])
    together, apart = (kdrop.averaging.monte_carlo(model, x, 3, batch_size=n) for n in (12, 2))
    _require(np.allclose(together, apart, atol=1e-5), "`sample` has noise that is not its key's")
    silent = type(layer).from_config(layer.get_config() | {layer.strength_argument: 0})
    _require(np.array_equal(outputs(silent, True), outputs(silent)), "it cannot be switched off")
    exported = layer.export()
    _require(np.allclose(outputs(exported), outputs(layer), atol=1e-5), "`export` is not `mean`")
    modules = {type(part).__module__.partition(".")[0] for part in all_layers(exported)}
    _require(modules == {"keras"}, "`export` must use only Keras's own layers")


def _run(*arguments: str) -> str:
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    _require(done.returncode == 0, done.stderr[-2000:])
    return done.stdout


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)
