"""What a finished run has to say for itself: the content of `result.json`."""

import platform
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

import kdrop
from kdrop.data._preprocessing import Preprocessing
from kdrop.errors import Diverged
from kdrop.building._inspection import trainable_parameters
from kdrop.tasks import _scores as scores
from kdrop.runs._checkpoint import restore
from kdrop.training._fit import Loop


def conclude(loop: Loop) -> tuple[dict[str, Any], Preprocessing]:
    """Put the weights to keep in the model and score them. The plugin may refine what it fitted."""
    recipe, data, position, model = loop.recipe, loop.data, loop.position, loop.stages[-1].model
    if loop.journal.best:
        restore(model.variables, loop.journal.best)
    preprocessing, measured = data.preprocessing, {}
    for name in sorted(loop.evaluator.splits, reverse=True):  # Validation, then test.
        outputs, raw = loop.evaluator.outputs(name), data.raw[name]
        if not np.isfinite(outputs).all():
            raise Diverged("the model's outputs are not finite; try a lower learning rate")
        if name == "validation":
            fitted = recipe.data.calibrate(raw, outputs, preprocessing.fitted)
            preprocessing = replace(preprocessing, fitted=fitted)
        targets = data.splits[name].targets
        measured[name] = scores.score_fully(outputs, targets, preprocessing, recipe.data, raw)
    paper = recipe.paper if recipe.paper and recipe.paper.data == data.benchmark else None
    packages = ("keras", recipe.strategy.backend, "numpy")
    result = {f"{name}_{key}": value for name in measured for key, value in measured[name].items()}
    return result | {
        "learned": any(map(scores.has_learned, measured.values())),
        "paper": paper and paper.model_dump(),
        "epochs": position.epoch,
        "best_epoch": position.best_epoch,
        "stopped_early": loop.stopped_early,
        "train_examples": len(data.splits["train"]),
        "trainable_parameters": trainable_parameters(model),
        "data": data.notes,
        "training_seconds": round(sum(row["seconds"] for row in position.history), 3),
        "devices": loop.engine.describe(),
        "xla": loop.xla,
        "versions": {"kdrop": kdrop.__version__, "python": platform.python_version()}
        | {package: import_module(package).__version__ for package in packages},
    }, preprocessing
