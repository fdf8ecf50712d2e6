import doctest
import importlib
import pkgutil

import keras
import pytest

import kdrop
from kdrop import plugins, testing
from tests.helpers import finish, start_python


def test_help_and_schema_errors_load_no_framework():
    script = """
import sys
from kdrop.cli import main
for arguments in (["--help"], ["recipes"], ["plugins"], ["train", "mnist", "training.epocs=1"]):
    try: main(arguments)
    except SystemExit: pass
assert not {"keras", "tensorflow", "jax", "torch"} & sys.modules.keys()
"""
    assert "did you mean 'epochs'" in finish(start_python("-c", script))[1]


@pytest.mark.parametrize("kind", ["datasets", "strategies"])
def test_built_in_plugins_import_lightly(kind):
    testing.check_light_import(kind, *plugins.installed(kind))


@pytest.mark.parametrize(
    "imports",
    [
        "kdrop, keras",
        "keras, kdrop",
        "kdrop.constraints",
        "kdrop._keras.graph",
        "kdrop.layers",
        "kdrop.pretraining",
    ],
)
def test_keras_finds_the_classes_whatever_is_imported_first(imports):
    layers = [kdrop.layers.Dropout(0.5), kdrop.pretraining.RBM(2), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((2,)), *layers])
    model.compile(kdrop.optimizers.SGD(), "mse")
    model.save("model.keras")
    script = f"import {imports}; import keras; print(type(keras.saving.load_model('model.keras').optimizer))"
    assert (
        "kdrop.optimizers.SGD"
        in finish(start_python("-c", script, env={"KERAS_BACKEND": "jax"}))[0]
    )


def test_docstring_examples():
    names = [
        m.name for m in pkgutil.walk_packages(kdrop.__path__, "kdrop.") if "__main__" not in m.name
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 40
    assert not any(result.failed for result in results)
