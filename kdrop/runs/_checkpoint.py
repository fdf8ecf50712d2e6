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
from kdrop.training._variables import all_variables, model_variables, snapshot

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
    def read(cls, path: Path, stages: Sequence[Stage] = ()) -> Checkpoint:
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
    new = snapshot(_new_since_format_1(stages))
    if best_epoch is not None and stages:
        # These may lack a frozen first part, so they are matched from the end.
        names = [name for name in model_variables(stages[-1]) if name not in new]
        best = zip(reversed(names), reversed(_under("best_", saved).values()), strict=False)
        state.best = BestEpoch(best_epoch, best_score, dict(best))
    names = [name for name in all_variables(stages) if name not in new]
    return Checkpoint(state, new | dict(zip(names, _under("value_", saved).values(), strict=False)))


def _new_since_format_1(stages: Sequence[Stage]) -> dict[str, Any]:
    """`GaussianNoise` was Keras's layer, whose state fits kdrop's; at a stddev of 0 it had none."""
    from kdrop.layers import GaussianNoise

    return {
        f"{stage.name}/{layer.name}/noise_state": layer.noise_state
        for stage in stages
        for layer in stage.model.layers
        if isinstance(layer, GaussianNoise) and not layer.strength
    }


def _from_row(row: dict[str, Any]) -> EpochRecord:
    settings = {key: row[key] for key in ("learning_rate", "momentum") if row[key] is not None}
    facts = (row[key] for key in ("stage", "epoch", "loss", "seconds"))
    return EpochRecord(*facts, settings=settings, scores=nested_scores(row))  # type: ignore[misc]
