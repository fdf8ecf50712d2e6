"""The one loop that trains every stage, on every backend."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from kdrop.data import Split
from kdrop.data._batches import Batches
from kdrop.errors import Diverged
from kdrop.training._engine import Engine, TrainFunction
from kdrop.training._stage import Stage, optimizer_setting
from kdrop.training._state import EpochRecord, TrainState
from kdrop.training._trainer import Trainer

# Long enough to hide the cost of a call, short enough to answer Ctrl-C promptly.
_SECONDS_PER_CALL = 1.0
_MAX_STEPS_PER_CALL = 10**6


class Listener:
    """Follows training. Override the events that you need; each is given the `Trainer`.

    With several workers, each must have the same listeners.

    Attributes:
        monitored_splits: Held-out splits that must be scored after every epoch of the last stage.

    >>> import kdrop
    >>> class Losses(Listener):
    ...     def on_epoch_end(self, trainer, record):
    ...         print(record.epoch, record.loss < 3)
    >>> run = kdrop.train("quickstart", {"training.epochs": 1}, listeners=[Losses()], quiet=True)
    1 True
    """

    monitored_splits: Sequence[str] = ()

    def on_train_begin(self, trainer: Trainer) -> None:
        """Training starts, or goes on from `trainer.state`."""

    def on_stage_begin(self, trainer: Trainer) -> None:
        """A stage with epochs left to run starts, or goes on."""

    def on_steps_end(self, trainer: Trainer) -> None:
        """About a second's steps are done, or the epoch's last ones. The state can be saved."""

    def on_epoch_end(self, trainer: Trainer, record: EpochRecord) -> None:
        """An epoch is done, and `record` has been added to the history."""

    def should_stop(self, trainer: Trainer) -> bool:
        """Asked before each epoch: return true to end the stage instead."""
        return False

    def on_stage_end(self, trainer: Trainer) -> None:
        """The stage that began is done."""

    def on_train_end(self, trainer: Trainer) -> None:
        """All the stages are done."""

    def close(self) -> None:
        """Training is over, however it ended."""


def fit(
    stages: Sequence[Stage],
    data: Mapping[str, Split],
    engine: Engine,
    *,
    seed: int,
    state: TrainState | None = None,
    listeners: Sequence[Listener] = (),
) -> TrainState:
    """Train the stages in order, in memory.

    Args:
        stages: Any pretraining, then the model that is scored.
        data: Encoded examples: `train`, and any held-out splits.
        engine: The devices to train on.
        seed: Fixes the order of the examples, and their crops.
        state: Where to go on from. The stages' variables must have the values that they had then.
        listeners: Told of each event, in this order.

    Returns:
        The state at the end, with the history.
    """
    trainer = Trainer(stages, data, engine, state or TrainState())
    _Loop(trainer, seed, listeners).run()
    return trainer.state


class _Loop:
    def __init__(self, trainer: Trainer, seed: int, listeners: Sequence[Listener]) -> None:
        self.trainer, self.seed, self.listeners = trainer, seed, listeners
        self.state, self.engine = trainer.state, trainer.engine
        self._steps_per_call = 1
        self._clock = time.monotonic()

    def run(self) -> None:
        state, stages = self.state, self.trainer.stages
        with self.engine.training(), ExitStack() as closing:
            for listener in self.listeners:
                closing.callback(listener.close)
            if not state.has_begun:
                _begin(stages[0])
            self._tell("on_train_begin")
            self._run_stage(stages[state.stage])
            for stage in stages[state.stage + 1 :]:
                state.stage, state.epoch = state.stage + 1, 0
                _begin(stage)
                self._run_stage(stage)
            self.trainer.settle()
            self._tell("on_train_end")

    def _tell(self, event: str, *details: Any) -> None:
        for listener in self.listeners:
            getattr(listener, event)(self.trainer, *details)

    def _is_done(self, stage: Stage) -> bool:
        if self.state.epoch >= stage.epochs:
            return True
        asked = any(listener.should_stop(self.trainer) for listener in self.listeners)
        return bool(self.engine.gather([asked]).any())

    def _run_stage(self, stage: Stage) -> None:
        if self._is_done(stage):
            return
        examples = self.trainer.examples(stage, "train")
        batches = Batches(
            examples,
            stage.batch_size,
            self.engine.placement,
            folds=stage.folds,
            steps=stage.steps_per_epoch,
        )
        resident = self.engine.replicate(batches.resident())
        self.trainer.steps_per_epoch, self._steps_per_call = batches.steps, 1
        self._tell("on_stage_begin")
        while not self._is_done(stage):
            settings = stage.begin_epoch(self.state.epoch)
            self._run_epoch(stage, batches, resident, self._compiled(stage))
            self._end_epoch(stage, settings, batches.examples)
        self._tell("on_stage_end")

    def _compiled(self, stage: Stage) -> TrainFunction:
        key = (self.engine, stage.restructure and stage.restructure(self.state.epoch))
        if key not in stage.compiled:
            stage.compiled[key] = self.engine.compile_training(stage)
        train: TrainFunction = stage.compiled[key]
        return train

    def _run_epoch(
        self, stage: Stage, batches: Batches, resident: object, train: TrainFunction
    ) -> None:
        state, augmentation = self.state, stage.preprocessing.augmentation
        for start, on_host in batches.shuffled(self.seed, state.epoch, state.step, augmentation):
            chunk = self.engine.shard(on_host)
            end = min(start + batches.chunk_steps, batches.steps)
            while state.step < end:
                last, began = min(end, state.step + self._steps_per_call), time.monotonic()
                self.trainer.unsettle()
                losses = train(resident, chunk, state.step - start, last - start)
                self._set_pace((time.monotonic() - began) / len(losses))
                self._check_finite(stage, losses)
                for loss in losses.tolist():  # One by one, so that the sum ignores how calls fell.
                    state.loss_sum += loss
                state.step = last
                self._count_time()
                self._tell("on_steps_end")

    def _set_pace(self, seconds_per_step: float) -> None:
        """The workers must make the same calls, so the slowest decides."""
        steps = min(math.ceil(_SECONDS_PER_CALL / (seconds_per_step + 1e-9)), _MAX_STEPS_PER_CALL)
        self._steps_per_call = int(self.engine.gather([steps]).min())

    def _check_finite(self, stage: Stage, losses: np.ndarray) -> None:
        if not np.isfinite(losses).all():
            raise Diverged(
                f"the loss is not finite in epoch {self.state.epoch + 1} of {stage.name}; "
                "the last good checkpoint is kept. The usual cause is too high a learning rate "
                f"(it was {optimizer_setting(stage.optimizer, 'learning_rate'):.3g})."
            )

    def _end_epoch(self, stage: Stage, settings: dict[str, float], examples: int) -> None:
        state, epoch = self.state, self.state.epoch + 1
        scores = {name: self.trainer.score(name) for name in self._splits_to_score(stage, epoch)}
        self._count_time()
        loss = state.loss_sum / examples
        seconds = round(state.epoch_seconds, 3)
        state.history.append(EpochRecord(stage.name, epoch, loss, seconds, settings, scores))
        state.epoch, state.step = epoch, 0
        state.loss_sum = state.epoch_seconds = 0.0
        self._tell("on_epoch_end", state.history[-1])

    def _splits_to_score(self, stage: Stage, epoch: int) -> list[str]:
        if stage is not self.trainer.stages[-1]:
            return []
        every = stage.evaluate_every
        if every and (epoch % every == 0 or epoch == stage.epochs):
            return self.trainer.held_out
        return sorted({name for listener in self.listeners for name in listener.monitored_splits})

    def _count_time(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        self.state.epoch_seconds += self._clock - before


def _begin(stage: Stage) -> None:
    if stage.begin:
        for _ in stage.each_member(keep_changes=True):
            stage.begin()
