import json
from pathlib import Path

import numpy as np
import pytest

import kdrop
from kdrop.export import _formats as formats
from tests.helpers import blobs, finish, kdrop_command, start_python
from tests.training.scenarios import write_scenarios

WITHOUT_KDROP = """
import sys
sys.modules["kdrop"] = None
import keras, numpy, onnxruntime, tensorflow
for name in sys.argv[1:]:
    x, expected = numpy.load(name + "-x.npy"), numpy.load(name + "-y.npy")
    saved = tensorflow.saved_model.load(name + "-saved")
    for found in (
        keras.saving.load_model(name + ".keras")(x),
        saved.serve(x),
        onnxruntime.InferenceSession(name + ".onnx").run(None, {"input": x})[0],
    ):
        numpy.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
"""


@pytest.mark.slow
def test_every_format_runs_without_kdrop(digits_run):
    recipes, features = write_scenarios(Path()), blobs()["x_test"]
    pictures = blobs((6, 6, 3))["x_test"]
    np.savez("numbers.npz", x=features * 50, y=features[:, :2] * [1000.5, 3])
    side = [
        "model.layers.3={GaussianSubsampling2D: {stride: 1, size: 3}}",
        "augmentation.ten_crop=false",
    ]
    linear = [
        "data={path: numbers.npz, scaling: standardize}",
        "model.layers.5={Dense: {units: 2, activation: null}}",
        "training.learning_rate=0.1",
    ]
    digits = np.random.default_rng(0).integers(0, 256, (5, 28, 28, 1))
    cases = {
        "digits": (digits_run, digits, digits),
        "convnet": (
            kdrop.train(recipes["convnet"], side, quiet=True),
            pictures,
            pictures[:, :5, :5],
        ),
        "dbm": (kdrop.train(recipes["dbm"], quiet=True), features, features),
        "numbers": (
            kdrop.train(recipes["dense"], linear, quiet=True),
            features * 50,
            features * 50,
        ),
    }
    for name, (run, raw, given) in cases.items():
        np.save(f"{name}-x.npy", given.astype("float32"))
        np.save(f"{name}-y.npy", run.predict(raw))
        for ending in (".keras", ".onnx", "-saved"):
            assert len(kdrop_command("export", run.path, name + ending).stdout.splitlines()) == 1
    finish(start_python("-c", WITHOUT_KDROP, *cases))
    described = json.loads(Path("digits.onnx.json").read_text())
    assert (described["input"]["shape"], described["classes"]) == (
        [None, 28, 28, 1],
        [*"0123456789"],
    )


def test_nothing_is_replaced_unasked(small_run):
    Path("old.keras").write_text("mine")
    assert "--force" in kdrop_command("export", small_run.path, "old.keras", status=2).stderr
    for precious in (small_run.path, small_run.path / "model.keras"):
        kdrop_command("export", small_run.path, precious, "--force", status=2)
    kdrop_command("export", small_run.path, "old.keras", "--force", status=2)
    assert Path("old.keras").read_text() == "mine"


def test_an_export_that_differs_is_not_kept(small_run, monkeypatch):
    monkeypatch.setattr(formats.writers, "write_keras", lambda model, *_: lambda x: 1 - model(x))
    assert "differs" in kdrop_command("export", small_run.path, "model.keras", status=1).stderr
    assert not list(Path().iterdir())
