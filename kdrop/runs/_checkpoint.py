"""`checkpoint.npz`: where a run has got to, and every variable by name."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kdrop.errors import UsageError
from kdrop.runs._records import nested_scores
from kdrop.training import EpochRecord, Stage, TrainState
from kdrop.training._state import BestEpoch
from kdrop.training._variables import all_variables, model_variables

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Checkpoint:
    state: TrainState
    variables: Arrays

    def write(self, path: Path) -> None:
        best, state = self.state.best, asdict(replace(self.state, best=None))
        arrays: dict[str, Any] = {f"last/{name}": array for name, array in self.variables.items()}
        if best:
            state["best"] = {"epoch": best.epoch, "score": best.score}
            arrays |= {f"best/{name}": array for name, array in best.variables.items()}
        np.savez(path, state=np.frombuffer(json.dumps(state).encode(), "uint8"), **arrays)

    @classmethod
    def read(cls, path: Path, stages: Sequence[Stage] = ()) -> "Checkpoint":
        """Format 1 has no names, and takes those of the `stages` that it is to be restored to."""
        try:
            with np.load(path) as saved:
                if "position" in saved:
                    return _from_format_1(saved, stages)
                state = json.loads(saved["state"].tobytes())
                state["history"] = [EpochRecord(**record) for record in state["history"]]
                if state["best"]:
                    state["best"] = BestEpoch(**state["best"], variables=_under("best/", saved))
                return cls(TrainState(**state), _under("last/", saved))
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise UsageError(f"the checkpoint {path} is damaged: {error}") from error


def _under(prefix: str, saved: Any) -> Arrays:
    return {key.removeprefix(prefix): saved[key] for key in saved.files if key.startswith(prefix)}


def _from_format_1(saved: Any, stages: Sequence[Stage]) -> Checkpoint:
    """It lists the variables in the order that `all_variables` still has."""
    position = json.loads(saved["position"].tobytes())
    best_epoch, best_score = position.pop("best_epoch"), position.pop("best_score")
    state = TrainState(**position | {"history": [*map(_from_row, position["history"])]})
    if best_epoch is not None and stages:
        # These may lack a frozen first part, so they are matched from the end.
        names, values = model_variables(stages[-1]), _under("best_", saved).values()
        best = dict(zip(reversed(names), reversed(values), strict=False))
        state.best = BestEpoch(best_epoch, best_score, best)
    values = _under("value_", saved).values()
    return Checkpoint(state, dict(zip(all_variables(stages), values, strict=False)))


def _from_row(row: dict[str, Any]) -> EpochRecord:
    settings = {key: row[key] for key in ("learning_rate", "momentum") if row[key] is not None}
    facts = (row[key] for key in ("stage", "epoch", "loss", "seconds"))
    return EpochRecord(*facts, settings=settings, scores=nested_scores(row))  # type: ignore[misc]
