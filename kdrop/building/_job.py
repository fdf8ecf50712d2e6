"""A recipe on its data and its devices: what there is to train, and what comes of it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace

import keras
import numpy as np

from kdrop._base.cores import has_bfloat16
from kdrop.building._data import monitored_metric
from kdrop.building._size import check_batch_fits
from kdrop.building._stage_cache import StageCache
from kdrop.building._stages import build_stages
from kdrop.data import Split
from kdrop.data._preparation import PreparedData
from kdrop.errors import Diverged
from kdrop.inference import Predictor, Preprocessing
from kdrop.inference._ensemble import ensemble_of
from kdrop.recipe import Recipe
from kdrop.tasks import Outcome
from kdrop.training import EarlyStopping, Engine, Listener, Trainer

_MAX_EXAMPLES_TO_COMPARE = 5000
_SLOW_BFLOAT16 = (
    "this CPU has no bfloat16 instructions, so training.precision=float32 would be quicker, "
    "and for a convolutional net many times so"
)


@dataclass(frozen=True)
class HeldOut:
    """A held-out split as the plugin gave it and as encoded, with the model's outputs for it."""

    raw: Split
    encoded: Split
    outputs: np.ndarray


class Job:
    """Builds the stages, for `fit`.

    Args:
        cache: Where to look for a step that was compiled for the same net, and to leave this one.
    """

    def __init__(
        self, recipe: Recipe, data: PreparedData, engine: Engine, cache: StageCache | None = None
    ) -> None:
        self.recipe, self.data, self._cache = recipe, data, cache
        engine.xla = recipe.training.xla
        with engine.scope():
            self.model, self.stages = build_stages(_with_precision(recipe, engine), data)
        self.uses_xla = engine.uses_xla(self.model)
        if engine.kinds[0] == "cpu":  # Other devices say so when they run out.
            rows = min(recipe.training.batch_size, len(data.splits["train"]))
            check_batch_fits(self.model, rows // engine.placement.workers)
            if recipe.training.precision == "bfloat16" and has_bfloat16() is False:
                warnings.warn(_SLOW_BFLOAT16, stacklevel=1)
        self.engine, self._key = engine, None
        if cache is not None and len(self.stages) == 1:
            self._key = cache.key_of(recipe, self.stages[0], engine)
            self.stages[0], self.engine = cache.exchange(self._key, self.stages[0], engine)

    def stopping(self) -> list[Listener]:
        """The listener for early stopping, if the recipe has that."""
        training, task = self.recipe.training, self.data.preprocessing.task
        if training.early_stopping is None:
            return []
        return [EarlyStopping(monitored_metric(training, task), training.early_stopping.patience)]

    def finalize(self, trainer: Trainer) -> tuple[Predictor, dict[str, HeldOut]]:
        """The trained model, calibrated, and its held-out outputs. All workers must call this."""
        held_out = {}
        for name in sorted(trainer.held_out, reverse=True):
            own = "train" if trainer.is_out_of_fold(name) else name
            held_out[name] = HeldOut(
                self.data.raw[own], self.data.splits[own], trainer.outputs(name)
            )
            if not np.isfinite(held_out[name].outputs).all():
                raise Diverged("the model's outputs are not finite; try a lower learning rate")
        preprocessing = self._calibrated(trainer, held_out)
        predictor = Predictor(self._trained_model(), preprocessing)
        if self._cache is not None and self._key is not None:
            self._cache.put(self._key, self.stages[0], self.engine)
        return predictor, held_out

    def _calibrated(self, trainer: Trainer, held_out: Mapping[str, HeldOut]) -> Preprocessing:
        """Only validation examples are fitted to. The test split is only ever scored."""
        preprocessing = self.data.preprocessing
        task = self.data.preprocessing.task
        training = self.recipe.training
        if (own := held_out.get("validation")) is None:
            return preprocessing
        fitted = preprocessing.source.calibrate(own.raw, own.outputs, preprocessing.fitted)
        outcome = Outcome(task, own.outputs, own.encoded.targets, own.encoded.weights)
        if training.calibrate and self.recipe.pipeline_version > 1:
            task = task.calibrated(outcome)
            if trainer.is_out_of_fold("validation"):
                task = task.for_ensemble(*self._on_training_examples(trainer))
        if training.threshold:
            task = task.with_threshold(training.threshold, replace(outcome, task=task))
        return replace(preprocessing, fitted=fitted, task=task)

    def _on_training_examples(self, trainer: Trainer) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        train, folds = self.data.splits["train"], np.asarray(self.stages[-1].folds)
        some = np.arange(0, len(train), 1 + len(train) // _MAX_EXAMPLES_TO_COMPARE)
        outputs = np.stack(trainer.member_outputs(train.inputs[some]))
        return outputs, np.arange(len(outputs))[:, None] != folds[some], train.targets[some]

    def _trained_model(self) -> keras.Model:
        stage = self.stages[-1]
        if stage.members is None and self._key is None:
            return self.model
        # The stage's own model stands for many members, or goes back into the cache.
        copies = [
            _copy_of(stage.model, f"member_{k + 1}" if stage.members else "model")
            for k in stage.each_member()
        ]
        return ensemble_of(copies, stage.preprocessing.task) if stage.members else copies[0]


def _with_precision(recipe: Recipe, engine: Engine) -> Recipe:
    """Settle `auto` for building only, so that a run can resume on other hardware."""
    if recipe.training.precision != "auto":
        return recipe
    precision = "bfloat16" if engine.kinds[0] != "cpu" or has_bfloat16() else "float32"
    return recipe.with_changes({"training.precision": precision})


def _copy_of(model: keras.Model, name: str) -> keras.Model:
    inputs = keras.Input(model.input_shape[1:], name="input")
    copy = keras.models.clone_model(model, input_tensors=inputs)
    copy.name = name
    copy.set_weights(model.get_weights())
    return copy
