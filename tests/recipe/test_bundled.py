import json

import numpy as np
import pytest

import kdrop
from kdrop.building._inspection import check_model
from kdrop.recipe import bundled_recipes, load_recipe
from tests.helpers import csv_rows, kdrop_command

PARAMETERS = {
    "mnist": (1_276_810, 1_276_810),
    "mnist-1200": (2_395_210, 2_395_210),
    "mnist-2000": (5_592_010, 5_592_010),
    "mnist-deep": (3_836_410, 3_836_410),
    "mnist-dbn": (1_665_010, 1_665_010),
    "mnist-dbm": (1_403_510, 1_403_510),
    "timit": (58_836_185, 58_836_185),
    "reuters": (6_053_050, 6_053_050),
    "cifar10": (360_074, 220_042),
    "imagenet": (96_895_208, 18_948_328),
}
COUNTS = {
    name + suffix: n
    for name, pair in PARAMETERS.items()
    for suffix, n in zip(("", "-baseline"), pair, strict=True)
}


def test_every_paper_recipe_has_a_baseline_without_dropout():
    assert set(bundled_recipes()) == {
        *COUNTS,
        "quickstart",
        "mnist-fast",
        "mnist-best",
        "mnist-relu",
        "mnist-small",
    }
    for name in PARAMETERS:
        baseline = load_recipe(load_recipe(name).baseline)
        assert not any("Dropout" in layer.name for layer in baseline.model.layers)
        assert baseline.paper.value > load_recipe(name).paper.value


@pytest.mark.slow
@pytest.mark.parametrize("name", COUNTS)
def test_show_needs_no_data_and_counts_the_parameters(name):
    assert (
        json.loads(kdrop_command("show", name, "--json").stdout)["trainable_parameters"]
        == COUNTS[name]
    )


def test_the_imagenet_net_has_the_papers_shapes():
    model = check_model(load_recipe("imagenet-baseline"))
    shapes = {layer.name: layer.output.shape[1:] for layer in model.layers}
    assert shapes["conv2d"] == (55, 55, 64)
    assert shapes["gaussian_subsampling2d"] == (56, 56, 3)
    assert shapes["main"] == shapes["side"] == (27, 27, 256)
    assert shapes["flatten"] == (6 * 6 * 512,)


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in bundled_recipes() if not n.endswith("-baseline")])
def test_every_recipes_steps_compile_under_xla(name):
    """As a TPU needs. The net keeps its layers but is narrowed, and gets a few random examples.

    A baseline has no kind of layer that its dropout net lacks.
    """
    recipe = load_recipe(name)
    shape = {"cif": (8, 8, 3), "ima": (72, 72, 3)}.get(name[:3], (12,))
    x = np.random.default_rng(0).random((6, *shape), "float32")
    np.savez("data.npz", x=x, y=np.arange(6) % 3, x_test=x[:2], y_test=[0, 1])
    changes = [
        "data={name: arrays, path: data.npz, scaling: none}",
        "training.epochs=1",
        "training.xla=true",
    ]
    for index, layer in enumerate(recipe.model.layers):
        for key, size in {"units": 3, "filters": 4, "groups": 2, "steps": 1}.items():
            if key in layer.arguments:
                changes.append(f"model.layers.{index}.{key}={size}")
    if recipe.augmentation:
        changes.append("augmentation.crop=64")
    if recipe.pretraining:
        changes += [f"pretraining.rbms.{i}.epochs=1" for i in range(len(recipe.pretraining.rbms))]
        changes += ["pretraining.dbm={epochs: 1, gibbs_steps: 1, mean_field_steps: 1}"] * bool(
            recipe.pretraining.dbm
        )
    run = kdrop.train(name, changes, quiet=True)
    assert run.result["xla"]
    assert all(
        np.isfinite(float(row["loss"])) for row in csv_rows((run.path / "history.csv").read_text())
    )
