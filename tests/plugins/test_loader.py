import random
from pathlib import Path

import keras
import numpy as np
import pytest

import kdrop
from kdrop import testing
from kdrop.data import Dataset, DataSource, Split
from tests.helpers import blobs, csv_rows, kdrop_command


def install(package, entries, code, monkeypatch, kind="datasets"):
    (metadata := Path(f"site/{package}-1.0.dist-info")).mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[kdrop.{kind}]\n{entries}\n")
    Path(f"site/{package}.py").write_text(code)
    monkeypatch.syspath_prepend(Path("site").resolve())


def test_a_broken_or_clashing_plugin_troubles_only_its_users(monkeypatch):
    install("faulty", "broken = faulty:X", "import missing_library", monkeypatch)
    install("rival", "mnist = rival:X\nwrong = rival:X", "class X: ...", monkeypatch)
    listing = kdrop_command("plugins").stdout
    for name, message in [
        ("broken", "from faulty is broken: ModuleNotFoundError"),
        ("mnist", "claimed by kdrop and rival"),
        ("wrong", "not a subclass of DataSource"),
    ]:
        assert message in listing
        assert message in kdrop_command("show", "quickstart", f"data.name={name}", status=2).stderr
    assert "CIFAR-10" in listing
    kdrop_command("show", "quickstart")


def test_the_contract_check_notices_unseeded_data():
    class Unseeded(DataSource):
        def load(self):
            return Dataset(Split(np.full((10, 1), random.random()), np.arange(10) % 2))

    with pytest.raises(AssertionError, match="two loads differ"):
        testing.check_dataset(Unseeded())


@pytest.mark.slow
def test_a_plugins_noise_layer_is_treated_as_dropout(small, monkeypatch):
    entry = "DropConnect = kdrop_example.drop_connect:DropConnect"
    install("connecting", entry, "", monkeypatch, kind="layers")
    layers = "model.layers=[DropConnect: {units: 8, activation: tanh}, Dense: {units: 3, activation: softmax}]"
    changes = [layers, "training.learning_rate=0.5"]
    kdrop_command("compare", small, *changes, "--seeds", 1, "--out", "out")
    baseline, run = (
        kdrop.load(f"out/{name}/seed-0") for name in ("small_without_dropout", "small")
    )
    assert [r.model.layers[1].strength for r in (baseline, run)] == [0, 0.5]
    assert run.result["test_error_rate"] < 0.1
    rows = csv_rows(
        kdrop_command("predict", run.path, small.parent / "blobs.npz", "--samples", 9).stdout
    )
    assert all(float(row["mutual_information"]) > 0 for row in rows)
    refused = kdrop_command(
        "predict", baseline.path, small.parent / "blobs.npz", "--samples", 9, status=2
    )
    assert "nothing to sample" in refused.stderr
    assert "Monte Carlo against the mean network" in kdrop.write_report(run.path).read_text()
    for name in ("model.keras", "model.onnx"):
        kdrop_command("export", run.path, name)
    x, exported = blobs()["x_test"], keras.saving.load_model("model.keras")
    np.testing.assert_allclose(exported(x), run.predict(x), atol=1e-5)
