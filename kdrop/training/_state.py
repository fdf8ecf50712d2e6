"""How far training has got."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kdrop.tasks import Scores


@dataclass(frozen=True)
class EpochRecord:
    """What one epoch gave.

    Attributes:
        stage: The name of its stage.
        epoch: Its number in that stage, from 1.
        loss: The mean over the training examples, with the noise on.
        seconds: Wall time, with evaluation and saving.
        settings: The value that each schedule had, such as `learning_rate`.
        scores: The mean network's, for each split that was scored.
    """

    stage: str
    epoch: int
    loss: float
    seconds: float
    settings: dict[str, float] = field(default_factory=dict)
    scores: dict[str, Scores] = field(default_factory=dict)


@dataclass(frozen=True)
class BestEpoch:
    """The epoch that early stopping would keep, with the model's variables by name.

    Each member of an ensemble has its own, and `epoch` and `score` are then lists.
    """

    epoch: Any
    score: Any
    variables: dict[str, np.ndarray]

    @property
    def latest(self) -> int:
        """The epoch, or the last of the members'."""
        return int(np.max(self.epoch))


@dataclass
class TrainState:
    """With the stages' variables, all that training needs to go on exactly.

    Attributes:
        stage: The position of the current stage, from 0.
        epoch: How many of its epochs are done.
        step: How many steps of the next one are done.
        loss_sum: What those have added up to.
        epoch_seconds: How long they took.
        history: The finished epochs of all stages.
        best: What early stopping would keep, if it is in use.
    """

    stage: int = 0
    epoch: int = 0
    step: int = 0
    loss_sum: float = 0.0
    epoch_seconds: float = 0.0
    history: list[EpochRecord] = field(default_factory=list)
    best: BestEpoch | None = None

    @property
    def has_begun(self) -> bool:
        """Whether any step has been taken."""
        return bool(self.history or self.step)
