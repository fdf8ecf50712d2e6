"""Training the same net again without compiling it again.

That saves seconds, and memory: TensorFlow never frees what XLA has compiled.
"""

import threading
from collections import OrderedDict
from dataclasses import replace

import numpy as np

from kdrop.recipe import Recipe
from kdrop.training import Engine, Stage
from kdrop.training._variables import all_variables, restore, snapshot

# What `fit` reads from a stage as it goes, where all else is built into the compiled step.
_SCHEDULING = (
    "epochs",
    "batch_size",
    "steps_per_epoch",
    "learning_rate",
    "momentum",
    "evaluate_every",
    "monitored",
    "folds",
)


class StageCache:
    """The last few stages that were trained, with what was compiled for them."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._stages = OrderedDict[str, tuple[Stage, Engine]]()

    @staticmethod
    def key_of(recipe: Recipe, stage: Stage, engine: Engine) -> str:
        """All that a compiled step depends on, but for the shapes, which the backends see to."""
        training, preprocessing = recipe.training, stage.preprocessing
        layers = [(type(layer), layer.get_config()) for layer in stage.model.layers]
        scheduled = {layer.name: layer.strength_argument for layer in stage.noise_schedules}
        for _, config in layers:
            config.pop(scheduled.get(config["name"]), None)
        scaling = [
            np.asarray(x).tolist()
            for x in (preprocessing.offset, preprocessing.scale, preprocessing.bounds)
        ]
        built_in = {
            "optimizer",
            "loss",
            "max_norm",
            "per_weight",
            "adversarial_step",
            "xla",
            "recalibrate_batch_norm",
        }
        parts = (
            layers,
            [layer.arguments.get("inputs") for layer in recipe.model.layers],
            scheduled,
            training.model_dump(include=built_in),
            (recipe.ensemble, recipe.augmentation, recipe.strategy, type(engine)),
            (
                preprocessing.task.name,
                preprocessing.task.class_weights,
                preprocessing.input_shape,
                scaling,
            ),
        )
        return repr(parts)

    def exchange(self, key: str, fresh: Stage, engine: Engine) -> tuple[Stage, Engine]:
        """A compiled stage in the state of `fresh`, with its engine; or else the ones given."""
        with self._lock:  # It leaves the cache, so that no other thread trains it meanwhile.
            found = self._stages.pop(key, None)
        if found is None:
            return fresh, engine
        used, engine = found
        restore(all_variables([used]), snapshot(all_variables([fresh])))
        schedules = {used.model.get_layer(x.name): own for x, own in fresh.noise_schedules.items()}
        settings = {name: getattr(fresh, name) for name in _SCHEDULING}
        return replace(
            used, noise_schedules=schedules, preprocessing=fresh.preprocessing, **settings
        ), engine

    def put(self, key: str, stage: Stage, engine: Engine) -> None:
        with self._lock:
            self._stages[key] = stage, engine
            while len(self._stages) > self._size:
                self._stages.popitem(last=False)


STAGE_CACHE = StageCache(size=4)
