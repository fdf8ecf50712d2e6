"""From a file to predictions, by the three commands."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kdrop
from kdrop.recipe import bundled_recipes
from tests.helpers import blobs, csv_rows, kdrop_command, write_images

LABELS = ["=SUM(A1)", "a, b", "-3"]


def init_and_train(*arguments, changes=("training.epochs=12",)):
    Path("r.yaml").write_bytes(kdrop_command("init", *arguments).stdout_bytes)
    kdrop_command("train", "r.yaml", *changes, "--out", "run")
    return Path("r.yaml").read_text()


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    kind, size = np.arange(300) % 3, rng.normal(size=300)
    columns = {"id": range(300), "size": size, "town": np.array(["p", "q", "r"])[kind]}
    frame = pd.DataFrame(columns | {"cost": 5000 + 300 * size, "y": np.array(LABELS)[kind]})
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.mark.slow
def test_classification(frame):
    assert "# Left out 'id'" in init_and_train("data.csv", "--label", "y")
    assert json.loads(kdrop_command("evaluate", "run", "data.csv", "--json").stdout)["errors"] == 0
    Path("data.csv").unlink()
    shutil.move("run", "moved")
    Path("new.csv").write_text(
        "town;note;cost;size\nr;x;5000;0,1\np;;;NA\nunseen;;5000;0\nq;;5000;0\n"
    )
    rows = csv_rows(kdrop_command("predict", "moved", "new.csv").stdout)
    assert [rows[i]["prediction"] for i in (0, 1, 3)] == ["-3", "'=SUM(A1)", "a, b"]
    assert sum(float(rows[2][f"p_{label}"]) for label in LABELS) == pytest.approx(1, abs=1e-5)
    sampled = csv_rows(kdrop_command("predict", "moved", "new.csv", "--samples", 30).stdout)
    assert (
        float(sampled[2]["entropy"])
        > float(sampled[0]["entropy"])
        >= float(sampled[0]["mutual_information"])
        > 0
    )
    run = kdrop.load("moved")
    assert np.array(run.classes)[run.predict(frame).argmax(axis=1)].tolist() == frame["y"].tolist()
    Path("new.csv").write_text("twon,cost,size\nr,1,1\n")
    assert "did you mean 'twon'" in kdrop_command("predict", "moved", "new.csv", status=2).stderr


@pytest.mark.slow
def test_regression(frame):
    assert "The task is regression" in init_and_train("data.csv", "--label", "cost")
    rows = csv_rows(kdrop_command("predict", "run", "data.csv", "--samples", 20).stdout)
    assert np.abs([float(row["prediction"]) for row in rows] - frame["cost"]).mean() < 30
    assert all(float(row["sd"]) > 0 for row in rows)


@pytest.mark.slow
def test_text_without_a_header():
    Path("sms").write_text(
        "".join(f"spam\twin a prize, now {i}\nham\tsee you at, {i}\n" for i in range(50))
    )
    init_and_train("sms")
    Path("new").write_text("see you, then\na prize, for free\n")
    assert [
        row["prediction"] for row in csv_rows(kdrop_command("predict", "run", "new").stdout)
    ] == ["ham", "spam"]


@pytest.mark.slow
def test_pictures():
    init_and_train(write_images(Path("photos")), "data.size=16")
    rows = csv_rows(kdrop_command("predict", "run", "photos").stdout)
    assert [row["prediction"] for row in rows] == [Path(row["input"]).parent.name for row in rows]
    assert "0 errors in 24" in kdrop_command("evaluate", "run", "photos").stdout


@pytest.mark.slow
def test_arrays_with_odd_labels():
    data = blobs()
    np.savez("data.npz", x=data["x_train"], y=np.array([3, 5, 9])[data["y_train"]])
    np.save("new.npy", data["x_train"][:3])
    init_and_train("data.npz")
    assert [
        row["prediction"] for row in csv_rows(kdrop_command("predict", "run", "new.npy").stdout)
    ] == ["3", "5", "9"]


def test_a_bundled_recipe_is_copied():
    assert kdrop_command("init", "mnist").stdout == bundled_recipes()["mnist"].read_text()
    assert len(kdrop_command("recipes").stdout.splitlines()) == len(bundled_recipes())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["init", "dta.csv"], "did you mean 'data.csv'"),
        (["init", "data.csv", "--label", "cots"], "did you mean 'cost'"),
        (["init", "data.csv", "data.encodng=x"], "did you mean 'encoding'"),
        (["init", "data.csv", "--label", "y", "--task", "regression"], "is not a number"),
        (["train", "mnist", "data.path=nowhere"], "is not a folder"),
        (["predict", ".", "data.csv"], "is not a run folder"),
        (["report", "nowhere"], "is not a run folder"),
    ],
)
def test_mistakes_exit_with_2_and_print_no_result(frame, arguments, message):
    output = kdrop_command(*arguments, status=2)
    assert (message in output.stderr, output.stdout) == (True, "")


def test_a_file_with_both_splits_is_evaluated_on_its_test_arrays(small_run):
    np.savez("both.npz", **blobs())
    assert small_run.evaluate("both.npz")["examples"] == 67


@pytest.mark.slow
def test_a_regression_needs_a_linear_output_and_targets_of_its_width():
    x = blobs()["x_train"]
    np.savez("data.npz", x=x, y=x[:, :2])
    np.savez("narrow.npz", x=x, y=x[:, 0])
    init_and_train("data.npz", changes=["training.epochs=1"])
    assert "1 targets, not 2" in kdrop_command("evaluate", "run", "narrow.npz", status=2).stderr
    bounded = "model.layers=[Dense: {units: 2, activation: relu}]"
    assert "needs `activation: linear`" in kdrop_command("show", "r.yaml", bounded, status=2).stderr


@pytest.mark.slow
def test_predict_takes_the_new_files_encoding_and_points_out_unseen_categories(frame):
    init_and_train("data.csv", "--label", "y", changes=["training.epochs=1"])
    Path("new.csv").write_text("town,cost,size\nZürich,1,1\n", "cp1252")
    output = kdrop_command("predict", "run", "new.csv", "data.encoding=cp1252")
    assert "warning: 1 of 1 cells in column 'town' hold categories unseen" in output.stderr
