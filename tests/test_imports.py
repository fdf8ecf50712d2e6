import dataclasses
import doctest
import importlib
import inspect
import pkgutil
from types import FunctionType

import keras
import pytest

import kdrop
from kdrop import plugins, testing
from kdrop._base.options import Options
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


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports",
    [
        "kdrop, keras",
        "keras, kdrop",
        "kdrop.constraints",
        "kdrop._keras.graph",
        "kdrop.layers",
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


@pytest.mark.slow
def test_docstring_examples():
    names = [
        m.name for m in pkgutil.walk_packages(kdrop.__path__, "kdrop.") if "__main__" not in m.name
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 40
    assert not any(result.failed for result in results)


PUBLIC = "averaging callbacks constraints data estimators experiments inference layers optimizers pretraining recipe schedules tasks testing training"
# These say that their methods are kdrop's own business, or take the same argument in every one.
METHODS_EXEMPT = ("Classification", "Engine", "Listener", "Preprocessing", "Regression", "Task")


def public_objects():
    found = {name: getattr(kdrop, name) for name in kdrop.__all__}
    for name in PUBLIC.split():
        module = importlib.import_module(f"kdrop.{name}")
        own = [
            k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        found |= {key: getattr(module, key) for key in getattr(module, "__all__", own)}
    for name, value in found.items():
        if name.startswith("_") or not (inspect.isclass(value) or inspect.isfunction(value)):
            continue
        yield name, value
        if inspect.isclass(value) and name not in METHODS_EXEMPT:
            for key, member in vars(value).items():
                is_new = not any(hasattr(base, key) for base in value.__bases__)
                if (
                    is_new
                    and not key.startswith(("_", "model_"))
                    and isinstance(member, FunctionType | classmethod)
                ):
                    yield f"{name}.{key}", getattr(value, key)


def test_everything_public_says_what_it_takes_and_gives():
    gaps = []
    for name, value in public_objects():
        text, is_class = value.__doc__ or "", inspect.isclass(value)
        is_record = is_class and (dataclasses.is_dataclass(value) or issubclass(value, Options))
        takes_none = is_record or name in (*METHODS_EXEMPT, "Rows", "Trainer")
        signature = inspect.signature(value)
        missing = [
            p
            for p in signature.parameters
            if p != "self" and not takes_none and f"{p}:" not in text
        ]
        if not is_class and signature.return_annotation is not None and "Returns:" not in text:
            missing.append("Returns")
        if missing or not text:
            gaps.append((name, missing))
    assert not gaps
