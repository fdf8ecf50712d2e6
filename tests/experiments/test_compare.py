import json
from pathlib import Path

import pytest
from scipy import stats

import kdrop
from kdrop.errors import UsageError
from kdrop.experiments._comparison import paired_interval
from kdrop.experiments._variants import expand
from kdrop.training import _fit as loop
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
    ) == (9, 1)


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


def test_compare_reuses_pretraining_and_resumes(monkeypatch):
    recipe, trained, run_epoch = write_scenarios(Path())["dbn"], [], loop.Loop._run_epoch
    monkeypatch.setattr(
        loop.Loop,
        "_run_epoch",
        lambda self, stage, *rest: (trained.append(stage.name), run_epoch(self, stage, *rest)),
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


def test_a_variant_on_another_split_is_marked(small):
    changes = ["training.epochs=1", "split.validation=10,20"]
    heading, first, second = kdrop.compare(small, changes, seeds=1, quiet=True).cells()
    assert heading[-1] == "note"
    assert ["data or split" in row[-1] for row in (first, second)] == [False, True]


def test_a_run_that_never_learned_is_no_ones_win(small):
    layers = "model.layers=[Dense: {units: 5}, Dense: {units: 3, activation: softmax}]"
    changes = [layers, "training.max_norm=null", "training.learning_rate=1e30,0.3"]
    comparison = kdrop.compare(small, changes, seeds=1, quiet=True)
    failed, learned = comparison.lines
    assert (failed.not_learned, failed.mean, learned.difference) == ([0], None, None)
    assert "never learned" in comparison.as_text()
    assert json.loads((comparison.path / "comparison.json").read_text())["format_version"] == 1
