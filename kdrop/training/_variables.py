"""A stage's variables under names that stay the same from process to process.

Keras's own paths do not: they hold the numbers that it gives to unnamed inner layers.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kdrop.errors import UsageError
from kdrop.training._stage import Stage

Variables = dict[str, Any]


def model_variables(stage: Stage) -> Variables:
    """Such as `train/dense/kernel`, the frozen part's first."""
    named = []
    for model in [stage.frozen.model, stage.model] if stage.frozen else [stage.model]:
        owners = {id(v): f"{layer.name}/" for layer in model.layers for v in layer.variables}
        named += [(f"{stage.name}/{owners.get(id(v), '')}{v.name}", v) for v in model.variables]
    return _numbering_repeats((name, stage.holder_of(v)) for name, v in named)


def all_variables(stages: Iterable[Stage]) -> Variables:
    """All the state there is. A slot is named after its weight: `train/dense/kernel/velocity`."""
    found: Variables = {}
    for stage in stages:
        weights = model_variables(stage)
        prefixes = {v.path.replace("/", "_") + "_": name for name, v in weights.items()}
        slots = [(_slot_name(stage, v.name, prefixes), v) for v in stage.optimizer.variables]
        found |= weights | _numbering_repeats(slots)
    return found


def snapshot(variables: Variables) -> dict[str, np.ndarray]:
    return {name: np.array(variable.numpy()) for name, variable in variables.items()}


def restore(variables: Variables, values: Mapping[str, np.ndarray]) -> None:
    for name, variable in variables.items():
        if name not in values or values[name].shape != tuple(variable.shape):
            raise UsageError(f"the checkpoint does not fit this model: it differs at {name}")
        variable.assign(values[name].astype(variable.dtype))  # Backends' counters differ in width.


def _slot_name(stage: Stage, name: str, prefixes: Mapping[str, str]) -> str:
    prefix = max(filter(name.startswith, prefixes), key=len, default="")
    return f"{prefixes.get(prefix, f'{stage.name}/optimizer')}/{name.removeprefix(prefix)}"


def _numbering_repeats(named: Iterable[tuple[str, Any]]) -> Variables:
    found, seen = {}, Counter[str]()
    for name, variable in named:
        found[f"{name}:{seen[name]}" if seen[name] else name] = variable
        seen[name] += 1
    return found
