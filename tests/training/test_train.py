import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import kdrop
from kdrop.building._model import build
from kdrop.data import Signature
from kdrop.errors import DataError, RunError, UsageError
from kdrop.recipe import load_recipe
from kdrop.runs._checkpoint import Checkpoint
from kdrop.runs._folder import RunFolder
from tests import reference
from tests.helpers import assert_identical_runs, blobs, kdrop_command

DATA = blobs()


def test_the_compiled_loop_matches_numpy(small, small_run):
    model = build(load_recipe(small), Signature((12,), 3)).model
    weights = [weight.numpy().astype("float64") for weight in model.trainable_weights]
    velocities, masks = [np.zeros_like(weight) for weight in weights], reference.mask_source(model)
    for epoch, momentum in enumerate([0.5, 0.6, 0.7, 0.8]):
        order, loss = np.random.default_rng([0, epoch]).permutation(250), 0
        for rows in np.split(order, range(21, 250, 21)):
            x, y = DATA["x_train"][rows], DATA["y_train"][rows]
            loss += reference.step(
                weights, velocities, x, y, masks(len(rows)), 4 * 0.9**epoch, momentum, 3.5**2
            )
        assert small_run.history[epoch]["loss"] == pytest.approx(loss / 250, rel=1e-4)
    assert np.isclose(np.linalg.norm(weights[0], axis=0), 3.5).any()
    for found, expected in zip(small_run.model.trainable_weights, weights, strict=True):
        np.testing.assert_allclose(found.numpy(), expected, atol=1e-4)


def test_the_folder_holds_all_that_is_needed(small_run):
    run = kdrop.load(shutil.copytree(small_run.path, "moved"))
    errors = (run.predict(DATA["x_test"]).argmax(axis=1) != DATA["y_test"]).sum()
    result = json.loads(Path("moved/result.json").read_text())
    assert (result["test_errors"], result["test_examples"], result["format_version"]) == (
        errors,
        67,
        2,
    )
    assert result["learned"]
    assert run.history[-1]["test_error_rate"] == pytest.approx(errors / 67)
    assert run.evaluate()["errors"] == errors
    assert_identical_runs("moved", kdrop.train("moved/recipe.yaml", quiet=True).path)


def test_examples_in_memory_can_be_scored(small_run):
    x, y = DATA["x_test"], DATA["y_test"]
    assert small_run.evaluate(x, y.tolist()) == small_run.evaluate()
    with pytest.raises(UsageError, match="give the targets too"):
        small_run.evaluate(x)
    with pytest.raises(DataError, match="67 inputs but 66 targets"):
        small_run.evaluate(x, y[1:])


@pytest.mark.slow
def test_a_wide_bfloat16_net_is_scored_and_sampled_rightly():
    """At these sizes, XLA on a CPU has fused the whole net into one faulty kernel."""
    x, y = np.random.default_rng(0).random((1250, 784), "float32"), np.arange(1250) % 10
    np.savez("wide.npz", x=x[:100], y=y[:100], x_test=x, y_test=y)
    changes = ["data={name: arrays, path: wide.npz, scaling: none}", "training.epochs=1"]
    changes += ["model.layers.2.activation=relu", "model.layers.4.activation=relu"]
    changes += ["training.precision=bfloat16", "training.learning_rate=0.1"]
    run = kdrop.train("mnist", changes, quiet=True)
    assert run.result["test_log_loss"] == pytest.approx(run.evaluate()["log_loss"], rel=1e-3)
    together = kdrop.averaging.monte_carlo(run.model, x, samples=1)
    apart = kdrop.averaging.monte_carlo(run.model, x, samples=1, batch_size=50)
    np.testing.assert_allclose(together, apart, atol=1e-3, equal_nan=False)


@pytest.mark.slow
def test_streaming_changes_nothing(small, small_run):
    assert_identical_runs(
        small_run.path, kdrop.train(small, ["training.resident_megabytes=0"], quiet=True).path
    )


def test_pixels_are_taken_raw(digits_run):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 28, 28), "uint8")
    expected = digits_run.model.predict_on_batch(pixels[..., None] / 255)
    for form in (pixels, pixels[..., None], pixels.reshape(3, -1).astype(float)):
        np.testing.assert_allclose(digits_run.predict(form), expected, atol=1e-5)
    with pytest.raises(DataError, match="multiply by 255"):
        digits_run.predict(pixels / 255)
    with pytest.raises(DataError, match="shape"):
        digits_run.predict(pixels[:, :5])


@pytest.mark.slow
def test_early_stopping_keeps_the_best_epoch(small):
    changes = ["split.validation=50", "training.epochs=99", "training.early_stopping={patience: 2}"]
    run = kdrop.train(small, changes, quiet=True)
    errors, result = [row["validation_error_rate"] for row in run.history], run.result
    assert result["stopped_early"]
    assert result["epochs"] == len(errors) == np.argmin(errors) + 3
    at_best = kdrop.train(
        small, [changes[0], f"training.epochs={result['best_epoch']}"], quiet=True
    )
    np.testing.assert_array_equal(run.model.get_weights()[1], at_best.model.get_weights()[1])
    with pytest.raises(UsageError, match="needs a validation split"):
        kdrop.train(small, changes[1:])


@pytest.mark.slow
def test_keras_parts_by_name_in_bfloat16_with_tensorboard(small):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    layers = "[Dense: {units: 9, kernel_regularizer: l2}, BatchNormalization, ReLU, Dense: {units: 3}, Softmax]"
    training = "{optimizer: Adam, learning_rate: 0.02, momentum: null, loss: categorical_crossentropy, precision: bfloat16, evaluate_every: 3, tensorboard: true}"
    run = kdrop.train(small, [f"model.layers={layers}", f"training={training}"], quiet=True)
    assert run.result["test_error_rate"] < 0.05
    assert ["test_error_rate" in row for row in run.history] == [False, False, True, True]
    assert run.model.layers[1].compute_dtype == "bfloat16"
    assert run.model.layers[2].moving_mean.numpy().any()
    events = EventAccumulator(str(run.path / "tensorboard")).Reload().Tensors("train/loss")
    assert [event.step for event in events] == [1, 2, 3, 4]


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(small):
    changes = [
        "training.learning_rate=1e30",
        "training.max_norm=null",
        "training.checkpoint_seconds=0",
    ]
    layers = "model.layers=[Dense: {units: 5}, Dense: {units: 3, activation: softmax}]"
    assert (
        "finite" in kdrop_command("train", small, *changes, layers, "--out", "run", status=1).stderr
    )
    assert all(
        np.isfinite(value).all()
        for value in Checkpoint.read(Path("run/checkpoint.npz")).variables.values()
    )
    with pytest.raises(UsageError, match="has not finished"):
        kdrop.load("run")


@pytest.mark.slow
def test_a_net_at_chance_says_why_and_goes_on(small):
    changes = [
        "model.layers.1.activation=relu",
        "training.learning_rate=500",
        "model.bias_initializer={Constant: {value: -9}}",
    ]
    output = kdrop_command("train", small, *changes)
    assert (
        "no better than guessing the commonest class. A rate of 500 probably killed"
        in output.stderr
    )
    assert "epoch 4/4" in output.stderr
    assert "has not learned" in output.stdout


def test_nothing_is_overwritten_and_only_one_process_writes(small, small_run):
    Path("notes").mkdir()
    Path("notes/mine.txt").touch()
    for out, resume, message in [
        (small_run.path, False, "already holds a run"),
        ("notes", True, "not an empty"),
    ]:
        with pytest.raises(UsageError, match=message):
            kdrop.train(small, out=out, resume=resume)
    with RunFolder("busy").locked(), pytest.raises(UsageError, match="another process is writing"):
        kdrop.train(small, out="busy")


def test_a_newer_format_is_refused(small_run):
    shutil.copytree(small_run.path, "run")
    Path("run/result.json").write_text('{"format_version": 99}')
    with pytest.raises(UsageError, match="newer kdrop"):
        kdrop.load("run")


@pytest.mark.slow
def test_running_out_of_memory_is_explained(small, monkeypatch):
    monkeypatch.setattr(
        "kdrop._base.limits.memory", lambda: 10**18
    )  # As for a GPU, which is not checked.
    layers = "[RepeatVector: {n: 2000000000}, Activation: {activation: tanh}, GlobalAveragePooling1D, Dense: {units: 3, activation: softmax}]"
    with pytest.raises(RunError, match="ran out of memory"):
        kdrop.train(
            small,
            [f"model.layers={layers}", "training={xla: false, max_norm: null, batch_size: 250}"],
            quiet=True,
        )


def test_the_wrong_backend_is_explained(small):
    assert keras.backend.backend() == "tensorflow"
    with pytest.raises(UsageError, match="KERAS_BACKEND=jax"):
        kdrop.train(small, ["strategy.name=jax"])


@pytest.mark.parametrize("name", ["model.keras", "preprocessing.json"])
def test_another_runs_file_is_refused_and_resuming_brings_back_its_own(small_run, digits_run, name):
    shutil.copytree(small_run.path, "run")
    shutil.copy(digits_run.path / name, "run")
    with pytest.raises(UsageError, match="not the one that this run wrote.*--resume"):
        kdrop.load("run").predict(DATA["x_test"])
    assert kdrop.train("run", resume=True, quiet=True).evaluate() == small_run.evaluate()


def test_an_edited_copy_of_the_recipe_does_not_change_a_finished_run(small_run):
    shutil.copytree(small_run.path, "run")
    Path("run/recipe.yaml").write_text("extends: mnist")
    assert kdrop.load("run").recipe == small_run.recipe


@pytest.mark.parametrize(("flags", "warned"), [("avx2", True), ("avx2 avx512_bf16", False)])
def test_bfloat16_warns_on_a_cpu_without_it(small, monkeypatch, recwarn, flags, warned):
    Path("cpuinfo").write_text(f"flags: {flags}")
    monkeypatch.setattr("kdrop._base.cores._CPU_INFO", Path("cpuinfo"))
    kdrop.train(small, ["training.precision=bfloat16", "training.epochs=1"], quiet=True)
    assert any("precision=float32" in str(warning.message) for warning in recwarn) == warned


@pytest.mark.parametrize(
    ("flags", "dtype"), [("avx2", "float32"), ("avx2 amx_bf16", "bfloat16"), (None, "float32")]
)
def test_auto_precision_follows_the_cpu_that_a_run_resumes_on(small, monkeypatch, flags, dtype):
    def train(epochs):
        changes = {"training.precision": "auto", "training.epochs": epochs}
        return kdrop.train(small, changes, out="run", resume=True, quiet=True)

    monkeypatch.setattr("kdrop._base.cores._CPU_INFO", cpu := Path("cpuinfo"))
    cpu.write_text("flags: avx512_bf16")
    train(1)
    cpu.write_text(f"flags: {flags}") if flags else cpu.unlink()
    run = train(2)
    dense = [layer for layer in run.model.layers if isinstance(layer, keras.layers.Dense)]
    assert (dense[0].compute_dtype, dense[-1].compute_dtype) == (dtype, "float32")
    assert (run.recipe.training.precision, run.result["epochs"]) == ("auto", 2)
