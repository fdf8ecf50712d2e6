"""Where a run has got to, and saving that together with its variables."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrop.errors import UsageError

if TYPE_CHECKING:
    import keras

Row = dict[str, Any]


@dataclass
class Position:
    """
    Attributes:
        stage, epoch, step: What comes next, each counted from 0.
        loss_sum, epoch_seconds: What the unfinished epoch has added up so far.
        best_epoch, best_score: For early stopping, counting epochs from 1.
    """

    stage: int = 0
    epoch: int = 0
    step: int = 0
    loss_sum: float = 0.0
    epoch_seconds: float = 0.0
    best_epoch: int | None = None
    best_score: float | None = None
    history: list[Row] = field(default_factory=list)


@dataclass
class Checkpoint:
    """
    Attributes:
        values: Every variable of every stage, the optimisers' included.
        best: The model's variables at `position.best_epoch`.
    """

    position: Position
    values: list[np.ndarray]
    best: list[np.ndarray]

    def write(self, path: Path) -> None:
        arrays: dict[str, Any] = {f"value_{i}": array for i, array in enumerate(self.values)}
        arrays |= {f"best_{i}": array for i, array in enumerate(self.best)}
        position = np.frombuffer(json.dumps(asdict(self.position)).encode(), "uint8")
        np.savez(path, position=position, **arrays)

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        try:
            with np.load(path) as saved:
                values, best = (
                    [saved[key] for key in saved.files if key.startswith(prefix)]
                    for prefix in ("value_", "best_")
                )
                return cls(Position(**json.loads(saved["position"].tobytes())), values, best)
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise UsageError(f"the checkpoint {path} is damaged: {error}") from error


def snapshot(variables: Sequence["keras.Variable"]) -> list[np.ndarray]:
    return [np.array(variable.numpy()) for variable in variables]


def restore(variables: Sequence["keras.Variable"], values: Sequence[np.ndarray]) -> None:
    if [tuple(variable.shape) for variable in variables] != [value.shape for value in values]:
        raise UsageError("the checkpoint's variables do not fit this model")
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value.astype(variable.dtype))  # Counters differ in width between backends.
