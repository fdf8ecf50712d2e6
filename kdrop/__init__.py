"""The 2012 dropout paper as Keras parts, YAML recipes and one fast training loop.

Importing kdrop loads no framework: each name below is imported when it is first used.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from kdrop import (
        averaging,
        callbacks,
        constraints,
        layers,
        optimizers,
        pretraining,
        schedules,
        tasks,
        testing,
        training,
    )
    from kdrop.estimators import DropoutClassifier, DropoutRegressor
    from kdrop.experiments._compare import compare
    from kdrop.export._inverted import to_inverted
    from kdrop.inference import Predictor
    from kdrop.recipe import Recipe
    from kdrop.report import write_report
    from kdrop.runs._run import Run, load
    from kdrop.runs._train import train

__version__ = "0.3.0"
__all__ = [
    "DropoutClassifier",
    "DropoutRegressor",
    "Predictor",
    "Recipe",
    "Run",
    "averaging",
    "callbacks",
    "compare",
    "constraints",
    "layers",
    "load",
    "optimizers",
    "pretraining",
    "schedules",
    "tasks",
    "testing",
    "to_inverted",
    "train",
    "training",
    "write_report",
]

_HOMES = {
    "DropoutClassifier": "estimators",
    "DropoutRegressor": "estimators",
    "Predictor": "inference",
    "Recipe": "recipe",
    "Run": "runs._run",
    "compare": "experiments._compare",
    "load": "runs._run",
    "to_inverted": "export._inverted",
    "train": "runs._train",
    "write_report": "report",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"kdrop.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"kdrop.{name}")
    raise AttributeError(f"module 'kdrop' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def _register_with_keras(_: ModuleType) -> None:
    """Let `keras.saving.load_model` find kdrop's classes, whichever was imported first.

    This can run half-way through the import of a kdrop module, so these reach any other module
    that uses Keras by `from kdrop import module`, never by importing names from it.
    """
    for name in ("constraints", "optimizers", "layers", "pretraining"):
        import_module(f"kdrop.{name}")


wrapt.register_post_import_hook(_register_with_keras, "keras")
