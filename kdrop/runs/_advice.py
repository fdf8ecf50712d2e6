"""Warnings about runs that are valid, but perhaps not what their author wanted."""

from kdrop._base.text import counted
from kdrop._keras.graph import all_layers
from kdrop._keras.kernels import activation_of
from kdrop.layers._adapters import has_noise
from kdrop.layers._stock_noise import with_own_generator
from kdrop.runs._progress import Messages
from kdrop.schedules import Schedule
from kdrop.training import EpochRecord, Listener, Stage, Trainer

_EPOCHS_OF_GRACE = 3


class Advice(Listener):
    def __init__(self, messages: Messages) -> None:
        self._warn = messages.warn
        self._has_warned = False

    def on_train_begin(self, trainer: Trainer) -> None:
        stage = trainer.stages[-1]
        lengths = [own.length for own in stage.schedules.values() if isinstance(own, Schedule)]
        if (longest := max(lengths, default=0)) > stage.epochs:
            self._warn(
                f"the run ends after {counted(stage.epochs, 'epoch')}, before its schedules do: "
                f"the longest takes {longest:,}"
            )
        kinds = {type(layer).__name__ for layer in with_own_generator(stage.model)}
        if kinds and trainer.engine.placement.replicas > 1:
            self._warn(
                f"Keras's {' and '.join(sorted(kinds))} can depend on how a batch is divided, so "
                "this run may not give the same answer as one device"
            )

    def on_epoch_end(self, trainer: Trainer, record: EpochRecord) -> None:
        stage, task = trainer.stage, trainer.stage.preprocessing.task
        if self._has_warned or record.epoch < min(_EPOCHS_OF_GRACE, stage.epochs):
            return
        if record.scores and not any(map(task.has_learned, record.scores.values())):
            self._has_warned = True
            self._warn(
                f"after epoch {record.epoch} the model does no better than guessing "
                f"{task.constant_guess}. {_likely_cause(stage, record.settings['learning_rate'])}"
            )


def _likely_cause(stage: Stage, learning_rate: float) -> str:
    activations = set(map(activation_of, all_layers(stage.model)))
    rate = f"{learning_rate:.3g}"
    if "relu" in activations and learning_rate > 1:
        return f"A rate of {rate} probably killed the ReLUs, which need about 1 or less."
    if "sigmoid" in activations and learning_rate > 1 and not has_noise(stage.model):
        return f"Without dropout, a rate of {rate} probably saturates the units; try a tenth."
    if "sigmoid" in activations:
        return "Logistic nets with small weights can idle for many epochs and then recover."
    return f"The learning rate ({rate}) may be far off, or the inputs may not help."
