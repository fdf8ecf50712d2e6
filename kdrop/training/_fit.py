"""The one loop that trains every stage, on every backend."""

import math
import time
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kdrop.data import Split
from kdrop.data._batches import Batches
from kdrop.data._preparation import Prepared
from kdrop.errors import Diverged, Interrupted
from kdrop.inference._predictor import Evaluator
from kdrop.recipe import Recipe
from kdrop.runs import _advice as advice
from kdrop.runs._checkpoint import Row, snapshot
from kdrop.runs._checkpointer import Journal
from kdrop.runs._progress import Reporter
from kdrop.runs._signals import StopRequest
from kdrop.tasks import _scores as scores
from kdrop.training._engine import Engine, TrainFunction
from kdrop.training._stage import Stage

# Long enough to hide the cost of a call, short enough to answer Ctrl-C promptly.
_SECONDS_A_CALL = 1.0
_EPOCHS_OF_GRACE = 3


class Loop:
    """Runs the stages from the journal's position on. The last stage is the one evaluated."""

    def __init__(
        self,
        recipe: Recipe,
        data: Prepared,
        stages: Sequence[Stage],
        engine: Engine,
        journal: Journal,
        reporter: Reporter,
        xla: bool,
    ) -> None:
        self.recipe, self.data, self.stages = recipe, data, stages
        self.engine, self.journal, self.reporter, self.xla = engine, journal, reporter, xla
        self.position = journal.position
        self._stop = StopRequest()
        self._steps_a_call = 1
        self._clock = time.monotonic()
        self._warned = False

    def run(self) -> None:
        position = self.position
        with self._stop, self.journal.opened():
            if not (position.history or position.step):
                self._begin(self.stages[0])
            while True:
                self._run_stage(self.stages[position.stage])
                if position.stage == len(self.stages) - 1:
                    break
                position.stage, position.epoch = position.stage + 1, 0
                self._begin(self.stages[position.stage])
            self.journal.save()

    @cached_property
    def evaluator(self) -> Evaluator:
        stage = self.stages[-1]
        held_out = self._splits(stage, [name for name in self.data.splits if name != "train"])
        return Evaluator(self.engine, stage.model, stage.preprocessing, held_out, self.xla)

    @property
    def stopped_early(self) -> bool:
        stopping, position = self.recipe.training.early_stopping, self.position
        if stopping is None or position.best_epoch is None:
            return False
        return position.epoch - position.best_epoch >= stopping.patience

    def _begin(self, stage: Stage) -> None:
        if stage.begin:
            stage.begin()

    def _splits(self, stage: Stage, names: list[str]) -> dict[str, Split]:
        splits = {name: self.data.splits[name] for name in names}
        if stage.frozen is None:
            return splits
        frozen = Evaluator(self.engine, stage.frozen, self.data.preprocessing, splits, self.xla)
        return {name: Split(frozen.outputs(name), split.targets) for name, split in splits.items()}

    def _run_stage(self, stage: Stage) -> None:
        position = self.position
        if position.epoch >= stage.epochs or self.stopped_early:
            return
        batches = Batches(
            self._splits(stage, ["train"])["train"], stage.batch_size, self.engine.placement
        )
        resident = self.engine.replicate(batches.resident())
        train, form = self.engine.compile_training(stage, self.xla), None
        self._steps_a_call = 1
        with self.reporter.stage(stage.name, stage.epochs, position.epoch):
            while position.epoch < stage.epochs and not self.stopped_early:
                settings = stage.begin_epoch(position.epoch)
                if stage.restructure and form != (form := stage.restructure(position.epoch)):
                    train = self.engine.compile_training(stage, self.xla)
                self._run_epoch(stage, batches, resident, train)
                self._end_epoch(stage, settings)

    def _run_epoch(
        self, stage: Stage, batches: Batches, resident: object, train: TrainFunction
    ) -> None:
        position = self.position
        seed, augmentation = self.recipe.seed, self.recipe.augmentation
        for start, on_host in batches.shuffled(seed, position.epoch, position.step, augmentation):
            chunk = self.engine.shard(on_host)
            end = min(start + batches.chunk_steps, batches.steps)
            while position.step < end:
                self._between_calls()
                last, began = min(end, position.step + self._steps_a_call), time.monotonic()
                losses = train(resident, chunk, position.step - start, last - start)
                pace = (time.monotonic() - began) / len(losses)
                self._steps_a_call = min(math.ceil(_SECONDS_A_CALL / (pace + 1e-9)), 10**6)
                self._check_finite(stage, losses)
                for loss in losses.tolist():  # One by one, so that the sum ignores how calls fell.
                    position.loss_sum += loss
                position.step = last
                self.reporter.advance(position.epoch + last / batches.steps)

    def _between_calls(self) -> None:
        """Agree with the other workers on what comes next, and save if it is time to."""
        votes = self.engine.gather([self._stop.signal_number, self._steps_a_call])
        signal_number, self._steps_a_call = int(votes[:, 0].max()), int(votes[:, 1].min())
        if signal_number or self.journal.is_due():
            self._count_time()
            self.journal.save()
        if signal_number:
            path = self.journal.folder.path
            message = f"stopped and saved. To go on: kdrop train {path} --resume"
            raise Interrupted(message, signal_number)

    def _check_finite(self, stage: Stage, losses: np.ndarray) -> None:
        if not np.isfinite(losses).all():
            raise Diverged(
                f"the loss is not finite in epoch {self.position.epoch + 1} of {stage.name}; "
                "the last good checkpoint is kept. The usual cause is too high a learning rate "
                f"(it was {stage.current_rate:.3g})."
            )

    def _end_epoch(self, stage: Stage, settings: Row) -> None:
        position, epoch = self.position, self.position.epoch + 1
        loss = position.loss_sum / len(self.data.splits["train"])
        row = {"stage": stage.name, "epoch": epoch, "loss": loss, **settings}
        if stage is self.stages[-1]:
            row |= self._evaluate(stage, epoch)
        self._count_time()
        row["seconds"] = round(position.epoch_seconds, 3)
        position.epoch, position.step = epoch, 0
        position.loss_sum = position.epoch_seconds = 0.0
        self.journal.add_row(row)
        self.reporter.epoch(row)

    def _evaluate(self, stage: Stage, epoch: int) -> Row:
        training, headline = self.recipe.training, scores.headline(self.data.preprocessing)
        due = epoch % training.evaluate_every == 0 or epoch == stage.epochs
        measured = {
            name: self.evaluator.scores(name)
            for name in self.evaluator.splits
            if due or (name == "validation" and training.early_stopping)
        }
        if stopping := training.early_stopping:
            found = measured["validation"]
            monitored = (
                "log_loss" if stopping.monitor == "loss" and "log_loss" in found else headline
            )
            self._keep_if_best(stage, epoch, found[monitored])
        patient = epoch < min(_EPOCHS_OF_GRACE, stage.epochs)
        if measured and not (
            patient or self._warned or any(map(scores.has_learned, measured.values()))
        ):
            self._warned = True
            self.reporter.warn(advice.not_learning(stage, epoch))
        return {f"{name}_{headline}": found[headline] for name, found in measured.items()}

    def _keep_if_best(self, stage: Stage, epoch: int, score: float) -> None:
        if self.position.best_score is None or score < self.position.best_score:
            self.position.best_epoch, self.position.best_score = epoch, score
            self.journal.best = snapshot(stage.model.variables)

    def _count_time(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        self.position.epoch_seconds += self._clock - before
