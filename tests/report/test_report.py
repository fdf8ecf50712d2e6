import re
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers

import kdrop
from kdrop.report import _measurements as measurements
from kdrop.tasks._class_metrics import reliability
from tests.helpers import blobs, kdrop_command
from tests.training.scenarios import write_scenarios


def headings(folder):
    return re.findall(
        "<h2>(.*)</h2>", Path(kdrop_command("report", folder).stdout.strip()).read_text()
    )


@pytest.mark.slow
def test_a_picture_classifier_has_every_section_in_one_file(digits_run):
    assert headings(shutil.copytree(digits_run.path, "run")) == [
        "ROC and precision-recall curves",
        "Confusion matrix",
        "Calibration",
        "Setting the least certain aside",
        "Learning curves",
        "Schedules",
        "First-layer filters",
        "Unit norms",
        "Activation sparsity",
        "Co-adaptation",
        "Monte Carlo against the mean network",
        "The averaging gap",
        "Recipe",
    ]
    assert set(re.findall(r'(?:src|href)="(\w+)', Path("run/report.html").read_text())) == {"data"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["convnet", "dbm"])
def test_other_kinds_of_net(name):
    found = headings(kdrop.train(write_scenarios(Path())[name], quiet=True).path)
    assert ("First-layer filters" in found, "The averaging gap" in found) == (
        name == "convnet",
        True,
    )


@pytest.mark.slow
def test_sections_that_do_not_apply_are_left_out(small):
    np.savez("data.npz", x=blobs()["x_train"], y=blobs()["x_train"][:, 0])
    changes = [
        "data.path=data.npz",
        "model.layers=[Dense: {units: 1}]",
        "training={max_norm: null, learning_rate: 0.01}",
    ]
    run = kdrop.train(small, changes, quiet=True)
    assert headings(run.path) == [
        "Predicted against actual",
        "Learning curves",
        "Schedules",
        "Unit norms",
        "Recipe",
    ]
    Path("data.npz").unlink()
    with pytest.warns(UserWarning, match="data.npz"):
        page = kdrop.write_report(run.path).read_text()
    assert "need the test data are left out" in page
    assert str(Path.cwd()) not in page


@pytest.mark.slow
def test_users_text_stays_text(small):
    names = np.array(["<script>x</script>", r"$\frac{$", "猫"])
    np.savez("<i>.npz", x=blobs()["x_train"], y=names[blobs()["y_train"]])
    run = kdrop.train(
        small,
        ["data.path=<i>.npz", "paper={data: x, value: 0, setting: <b>}"],
        out="<u>",
        quiet=True,
    )
    page = kdrop.write_report(run.path).read_text()
    assert "Confusion matrix" in page
    assert not re.search("<(script|i|b|u)>", page)
    assert str(Path.cwd()) not in page


def test_the_measurements(small_run):
    probabilities, labels = (
        np.array([[0.95, 0.05], [0.91, 0.09], [0.35, 0.65]]),
        np.array([0, 1, 1]),
    )
    np.testing.assert_allclose(reliability(probabilities, labels), [[0.65, 0.93], [1, 0.5], [1, 2]])
    assert measurements.confusion(probabilities.argmax(axis=1), labels, [0, 1]).tolist() == [
        [1, 0],
        [1, 1],
    ]
    assert [bound for _, _, bound in measurements.unit_norms(small_run)] == [3.5, 3.5, None]
    data = blobs()
    errors = measurements.error_without_units(
        small_run.model, small_run.task, small_run.model.layers[2], data["x_test"], data["y_test"]
    )
    assert errors[0] == small_run.result["test_error_rate"] < errors[-1]


@pytest.mark.parametrize(
    ("make_layers", "shape"),
    [
        (lambda: [layers.Flatten(), layers.Dense(7)], (7, 6, 6, 3)),
        (lambda: [layers.Rescaling(2), layers.Conv2D(7, 3)], (7, 3, 3, 3)),
        (lambda: [layers.Rescaling(2), kdrop.layers.LocallyConnected2D(7, 1)], None),
        (lambda: [layers.MaxPooling2D(), layers.Flatten(), layers.Dense(7)], None),
    ],
)
def test_filters_are_shown_only_where_they_are_pictures(make_layers, shape):
    found = measurements.first_filters(keras.Sequential([keras.Input((6, 6, 3)), *make_layers()]))
    assert getattr(found, "shape", None) == shape
