"""From a data set plugin to checked, split and encoded examples."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdrop.data import rows
from kdrop.data._augmentation import Augmentation
from kdrop.data._dataset import Dataset, Split, Task
from kdrop.data._preprocessing import Preprocessing
from kdrop.data._source import DataSource
from kdrop.data._splitting import Splitting
from kdrop.data.rows import Inputs, MappedRows, Rows, check_finite
from kdrop.errors import DataError


@dataclass(frozen=True)
class Prepared:
    """Splits ready for the loop: arrays stay on the device, and `Rows` stream.

    Attributes:
        raw: The held-out splits as the plugin gave them, for its own scores.
    """

    splits: dict[str, Split]
    raw: dict[str, Split]
    preprocessing: Preprocessing
    fingerprint: str
    benchmark: str | None
    notes: dict[str, Any]


def prepare(
    source: DataSource,
    splitting: Splitting,
    resident_megabytes: float,
    augmentation: Augmentation | None = None,
) -> Prepared:
    dataset = _load(source)
    raw = splitting.apply(dataset)
    fitted = source.fit(raw["train"])
    encoded = {name: encode(source, split.inputs, fitted) for name, split in raw.items()}
    digest = hashlib.sha256()
    fits = sum(inputs.nbytes for inputs in encoded.values()) <= resident_megabytes * 2**20
    for name, inputs in encoded.items():
        check_shape(inputs, encoded["train"].shape[1:], f"the {name} split")
        digest.update(rows.fingerprint(inputs).encode())
        streamed = inputs if isinstance(inputs, Rows) else MappedRows(inputs)
        encoded[name] = rows.in_memory(inputs) if fits else streamed
    preprocessing = Preprocessing.fit(
        dataset, Split(encoded["train"], raw["train"].targets), fitted, augmentation
    )
    splits = {}
    for name, inputs in encoded.items():
        try:
            splits[name] = Split(inputs, preprocessing.encode_targets(raw[name].targets))
        except DataError as error:
            raise DataError(f"in the {name} split, {error}") from None
        digest.update(splits[name].targets.tobytes())
    digest.update(repr(preprocessing.classes).encode())
    del raw["train"]
    notes = dict(dataset.notes)
    return Prepared(splits, raw, preprocessing, digest.hexdigest(), dataset.benchmark, notes)


def encode(source: DataSource, inputs: Any, fitted: Any) -> Inputs:
    """Raw inputs as finite numbers."""
    encoded = source.encode(inputs, fitted)
    if isinstance(encoded, Rows):
        return encoded
    array = np.asarray(encoded)
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise DataError(f"the inputs must be an array of numbers, not of {array.dtype}")
    array = array[:, None] if array.ndim == 1 else array
    check_finite(array, "an input")
    return array


def check_shape(inputs: Inputs, expected: tuple[int, ...], what: str) -> None:
    if tuple(inputs.shape[1:]) != tuple(expected):
        raise DataError(
            f"{what} has examples of shape {tuple(inputs.shape[1:])}, "
            f"but the training examples have shape {tuple(expected)}. "
            "The first axis counts the examples."
        )


def checked(split: Split, task: Task, what: str) -> Split:
    """`split` with its targets as an array, once sure that there is one for each input."""
    if not len(split):
        raise DataError(f"{what} is empty")
    targets = np.asarray(split.targets)
    if targets.ndim == 0 or len(targets) != len(split):
        count = len(targets) if targets.ndim else 0
        raise DataError(f"{what} has {len(split):,} inputs but {count:,} targets")
    if task == "classification":
        if targets.size != len(targets):
            raise DataError(f"{what} has labels of shape {targets.shape}; expected one an example")
        targets = targets.ravel()
    check_finite(targets, "a target")
    inputs = np.asarray(split.inputs) if isinstance(split.inputs, list) else split.inputs
    targets = targets.astype(str) if targets.dtype.kind in "OS" else targets
    return replace(split, inputs=inputs, targets=targets)


def _load(source: DataSource) -> Dataset:
    try:
        dataset = source.load()
    except OSError as error:
        raise DataError(f"cannot read the data: {error}") from error
    if not isinstance(dataset, Dataset):
        raise DataError(f"the plugin {source.name!r} returned {type(dataset)}, not a Dataset")
    splits: dict[str, Any] = {
        name: checked(split, dataset.task, f"the {name} split")
        for name in ("train", "test", "validation")
        if (split := getattr(dataset, name)) is not None
    }
    return replace(dataset, **splits)
