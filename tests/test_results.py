import argparse
import json
from pathlib import Path

import pytest

import kdrop
from kdrop.recipe import load_recipe
from scripts.results import page, reproduce
from scripts.results.rows import MEASURED, ROWS

MARKERS = "<!-- table -->\n<!-- end -->\nProse.\n<!-- commands -->\nstale\n<!-- end -->"


def test_the_page_shows_what_was_measured():
    text = page.PAGE.read_text()
    assert page.filled(text, json.loads(MEASURED.read_text())) == text


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_a_shortened_row_is_a_valid_recipe_with_fewer_epochs(row):
    short, full = (load_recipe(row.recipe, row.overrides(full)) for full in (False, True))
    assert (short.training.epochs < full.training.epochs) == bool(row.short)
    if row.reuses:
        source = ROWS[row.reuses]
        assert load_recipe(source.recipe, source.short).pretraining == short.pretraining


@pytest.mark.slow
def test_a_row_runs_and_says_how_it_fell_short():
    changes = ["data.name=mnist_sample", "training.epochs=1"]
    arguments = argparse.Namespace(runs=Path("runs"), full=False, set=changes, data=None)
    row, file = ROWS["mnist-hidden-only"], Path("measured.json")
    run = reproduce.train(row, 0, arguments)
    file.write_text("{}")
    for other in ({"seed": 5, "overrides": []}, {"seed": 1, "score": 0.5}, {}):
        reproduce.record(row, run | other, file)
    text = page.filled(MARKERS, json.loads(file.read_text()))
    error = kdrop.load("runs/mnist-hidden-only/seed-0").result["test_error_rate"]
    assert f"**{(error + 0.5) / 2:.1%}** ({error:.1%}, 50.0%) | 0, 1 | 1 of 3,000 |" in text
    assert "shortened; not the paper's data" in text
    assert "kdrop train mnist data.path=FOLDER model.layers.1=null" in text
    assert text.count("not run") == len(ROWS) - 1
    assert "Prose." in text
    assert "stale" not in text


def test_a_row_on_other_data_is_not_set_beside_the_paper():
    run = json.loads(MEASURED.read_text())["mnist"][0] | {"papers_data": False, "score": 0.1}
    text = page.filled(MARKERS, {"fashion-fast": [run]})
    assert "| `fashion-fast` |  | **10.0%** |" in text
    assert "| Fashion-MNIST |" in text
