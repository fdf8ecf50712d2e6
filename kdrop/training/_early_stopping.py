from typing import Any, final

import numpy as np

from kdrop.tasks import Metric
from kdrop.training._fit import Listener
from kdrop.training._state import BestEpoch, EpochRecord
from kdrop.training._trainer import Trainer
from kdrop.training._variables import model_variables, snapshot


@final
class EarlyStopping(Listener):
    """Ends the last stage once the validation score stops improving, and keeps its best epoch.

    Each member of an ensemble goes by its own fold, and the stage ends once none is improving.

    Args:
        metric: The score to go by.
        patience: How many epochs without a better one to allow.
    """

    monitored_splits = ("validation",)

    def __init__(self, metric: Metric, patience: int) -> None:
        self.metric, self.patience = metric, patience

    def on_epoch_end(self, trainer: Trainer, record: EpochRecord) -> None:
        if trainer.stage is not trainer.stages[-1]:
            return
        score: Any = record.scores["validation"].get(self.metric.name)
        if trainer.stage.members:
            score = trainer.score_members(self.metric)
        best, variables = trainer.state.best, model_variables(trainer.stage)
        is_better = np.full(np.shape(score), True)
        if best is not None:
            is_better = np.vectorize(self.metric.is_better)(score, best.score)
        if not is_better.any():
            return
        found = BestEpoch(
            np.full(np.shape(score), record.epoch).tolist(), score, snapshot(variables)
        )
        trainer.state.best = (
            found if best is None or is_better.all() else _mixed(found, best, is_better)
        )

    def should_stop(self, trainer: Trainer) -> bool:
        state = trainer.state
        return state.best is not None and state.epoch - state.best.latest >= self.patience

    def on_train_end(self, trainer: Trainer) -> None:
        if best := trainer.state.best:
            trainer.keep(best.variables)


def _mixed(new: BestEpoch, old: BestEpoch, is_better: np.ndarray) -> BestEpoch:
    """For each member, the new one or the old."""

    def pick(ours: Any, theirs: Any) -> np.ndarray:
        return np.where(is_better, np.transpose(ours), np.transpose(theirs)).T

    variables = {name: pick(value, old.variables[name]) for name, value in new.variables.items()}
    return BestEpoch(
        pick(new.epoch, old.epoch).tolist(), pick(new.score, old.score).tolist(), variables
    )
