from typing import final

from kdrop.tasks import Metric
from kdrop.training._fit import Listener, Trainer
from kdrop.training._state import BestEpoch, EpochRecord
from kdrop.training._variables import model_variables, restore, snapshot


@final
class EarlyStopping(Listener):
    """Ends the last stage once the validation score stops improving, and keeps its best epoch.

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
        score, best = record.scores["validation"][self.metric.name], trainer.state.best
        if best is None or self.metric.is_better(score, best.score):
            variables = snapshot(model_variables(trainer.stage))
            trainer.state.best = BestEpoch(record.epoch, score, variables)

    def should_stop(self, trainer: Trainer) -> bool:
        state = trainer.state
        return state.best is not None and state.epoch - state.best.epoch >= self.patience

    def on_train_end(self, trainer: Trainer) -> None:
        if best := trainer.state.best:
            variables = model_variables(trainer.stage)
            restore({name: variables[name] for name in best.variables}, best.variables)
