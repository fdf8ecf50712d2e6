import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import kdrop
from kdrop.building._inspection import check_model
from kdrop.errors import UsageError
from kdrop.experiments._comparison import paired_interval
from kdrop.experiments._variants import expand
from kdrop.layers._adapters import is_noisy
from kdrop.runs._progress import Progress
from tests.helpers import csv_rows, kdrop_command
from tests.training.scenarios import write_scenarios


def test_one_recipe_meets_its_named_baseline():
    baseline, dropout = expand(["mnist"], ["data.path=x"])
    assert (baseline.label, dropout.label, dropout.as_published) == (
        "mnist-baseline",
        "mnist",
        True,
    )
    assert baseline.recipe.data == dropout.recipe.data
    assert not expand(["mnist"], ["training.epochs=5"])[1].as_published


def test_changed_layers_are_the_baselines_too():
    baseline = expand(["mnist"], ["model.layers.2.units=9"])[0].recipe
    assert [layer.arguments.get("rate") for layer in baseline.model.layers[1::2]] == [0, 0, 0]
    assert (
        baseline.model.layers[2].arguments["units"],
        baseline.training.learning_rate.initial,
    ) == (9, 3)


def test_a_grid_splits_only_outside_brackets():
    variants = expand(
        ["mnist"],
        ["training.max_norm={length: 1, biases: true},null", "training.epochs=1,2", "seed=4"],
    )
    assert [(bool(v.recipe.training.max_norm), v.recipe.training.epochs) for v in variants] == [
        (True, 1),
        (True, 2),
        (False, 1),
        (False, 2),
    ]
    with pytest.raises(UsageError, match="no dropout to compare"):
        expand(["mnist-baseline"], [])


def test_the_interval_is_the_paired_t_interval():
    differences = [0.1, 0.4, -0.2, 0.3]
    assert paired_interval(differences) == pytest.approx(
        stats.ttest_1samp(differences, 0).confidence_interval()
    )


@pytest.mark.slow
def test_compare_reuses_pretraining_and_resumes(monkeypatch):
    recipe, trained = write_scenarios(Path())["dbn"], []
    monkeypatch.setattr(
        Progress, "on_epoch_end", lambda self, _, record: trained.append(record.stage)
    )
    arguments = ["compare", recipe, "training.epochs=12", "training.max_norm=null", "--out", "out"]
    kdrop_command(*arguments, "--seeds", 1)
    printed = kdrop_command(*arguments, "--seeds", 2).stdout
    assert (trained.count("rbm1"), trained.count("train")) == (2 * 2, 4 * 12)
    baseline, dropout = csv_rows(Path("out/comparison.csv").read_text())
    errors = [kdrop.load(f"out/dbn/seed-{seed}").result["test_error_rate"] for seed in (0, 1)]
    assert (baseline["variant"], float(dropout["mean"])) == (
        "dbn without dropout",
        pytest.approx(sum(errors) / 2),
    )
    assert float(dropout["difference"]) == pytest.approx(
        float(dropout["mean"]) - float(baseline["mean"])
    )
    assert "difference [95% interval]" in printed
    assert Path("out/curves.png").read_bytes().startswith(b"\x89PNG")
    assert "dbn without dropout" in kdrop.write_report("out").read_text()
    assert (
        "other variants"
        in kdrop_command("compare", recipe, "training.epochs=1,2", "--out", "out", status=2).stderr
    )


@pytest.mark.slow
def test_a_variant_on_another_split_is_marked(small):
    changes = ["training.epochs=1", "split.validation=10,20"]
    heading, first, second = kdrop.compare(small, changes, seeds=1, quiet=True).cells()
    assert heading[-1] == "note"
    assert ["data or split" in row[-1] for row in (first, second)] == [False, True]


@pytest.mark.slow
def test_only_a_run_that_diverged_has_no_score(small):
    layers = "model.layers=[Dense: {units: 5}, Dense: {units: 3, activation: softmax}]"
    changes = [layers, "training.max_norm=null", "training.learning_rate=1e30,1e-9,0.3"]
    comparison = kdrop.compare(small, [*changes, "training.score=log_loss"], seeds=1, quiet=True)
    failed, idle, learned = comparison.lines
    assert (failed.not_learned, failed.mean, learned.difference) == ([0], None, None)
    assert idle.mean > np.log(3) > learned.mean
    assert "diverged, so no score: seed 0" in comparison.as_text()
    assert "no better than a constant guess: seed 0" in comparison.as_text()
    assert json.loads((comparison.path / "comparison.json").read_text())["format_version"] == 2


def test_the_baseline_has_no_noise_of_any_kind():
    layers = [
        "Flatten",
        {"keras.GaussianNoise": {"stddev": 0.3}},
        {"Reshape": {"target_shape": [28, 28]}},
    ]
    layers += [
        {"GRU": {"units": 2, "dropout": 0.3, "recurrent_dropout": 0.1}},
        {"AlphaDropout": {"rate": 0.1}},
    ]
    layers += [{"Dense": {"units": 10, "activation": "softmax"}}]
    variants = expand([{"extends": "quickstart", "model": {"layers": layers}}], [])
    noisy = [sum(map(is_noisy, check_model(variant.recipe).layers)) for variant in variants]
    assert noisy == [0, 3]
