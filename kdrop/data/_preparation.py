"""From a data set plugin to checked, split and encoded examples."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdrop.data import rows
from kdrop.data._augmentation import Augmentation
from kdrop.data._checks import as_numbers, as_targets, as_weights, check_shape
from kdrop.data._dataset import Dataset, Split
from kdrop.data._division import divide
from kdrop.data._preprocessing import Preprocessing
from kdrop.data._scaling import Centred, fit_scaling
from kdrop.data._source import DataSource
from kdrop.data._splitting import Pool, Splitting
from kdrop.errors import DataError
from kdrop.tasks import TASKS, Regression, Task


@dataclass(frozen=True)
class PreparedData:
    """Splits ready for the loop: arrays stay on the device, and `Rows` stream.

    Attributes:
        raw: The splits as the plugin gave them, for its own scores.
        pool: The training examples, for cutting into folds.
        rows: For each split that came out of the training data, its examples' rows there.
    """

    splits: dict[str, Split]
    raw: dict[str, Split]
    preprocessing: Preprocessing
    fingerprint: str
    benchmark: str | None
    notes: dict[str, Any]
    pool: Pool
    rows: dict[str, np.ndarray]


def prepare(
    source: DataSource,
    splitting: Splitting,
    resident_megabytes: float,
    augmentation: Augmentation | None = None,
    *,
    dataset: Dataset | None = None,
    needs_test: bool = True,
) -> PreparedData:
    """`dataset` stands in for what the source would load."""
    as_released = source.pipeline_version == 1  # Each example must end up where and as it did.
    dataset = _checked(dataset or load(source))
    division = divide(
        source, dataset, splitting, finds_copies=not as_released, needs_test=needs_test
    )
    raw = division.splits
    fitted = source.fit(raw["train"])
    encoded = {name: as_numbers(source.encode(s.inputs, fitted)) for name, s in raw.items()}
    digest = hashlib.sha256()
    fits = sum(inputs.nbytes for inputs in encoded.values()) <= resident_megabytes * 2**20
    for name, inputs in encoded.items():
        check_shape(inputs, encoded["train"].shape[1:], f"the {name} split")
        digest.update(rows.fingerprint(inputs).encode())
        encoded[name] = rows.in_memory(inputs) if fits else rows.streamed(inputs)
    task = TASKS[dataset.task].fit(raw["train"].targets, dataset.classes)
    scaling = fit_scaling(dataset.scaling, encoded["train"], robust=not as_released)
    preprocessing = Preprocessing(
        input_shape=tuple(encoded["train"].shape[1:]),
        task=_released_task(task) if as_released else task,
        scaling=dataset.scaling,
        **vars(scaling),
        source=source,
        fitted=fitted,
        augmentation=augmentation,
    )
    splits = {}
    for name, inputs in encoded.items():
        if scaling.origin is not None:
            centred = Centred(inputs, scaling.origin)
            inputs = rows.in_memory(centred) if fits else centred
        try:
            targets = preprocessing.task.encode_targets(raw[name].targets, raw[name].rows)
        except DataError as error:
            raise DataError(f"in the {name} split, {error}") from None
        weights = as_weights(raw[name].weights, len(targets), f"the {name} split")
        splits[name] = Split(inputs, targets, weights=weights)
        digest.update(targets.tobytes() + (b"" if weights is None else weights.tobytes()))
    digest.update(repr(task.classes).encode())
    return PreparedData(
        splits=splits,
        raw=raw,
        preprocessing=preprocessing,
        fingerprint=digest.hexdigest(),
        benchmark=None if splitting.train else dataset.benchmark,
        notes={**dataset.notes, **division.notes, **task.notes_on(splits["train"].targets)},
        pool=division.pool,
        rows=division.rows,
    )


def _released_task(task: Task) -> Task:
    """Targets that varied by under a billionth of their size were taken to be constant."""
    if not isinstance(task, Regression):
        return task
    varies = np.array(task.scale) > 1e-9 * np.abs(task.offset)
    return Regression(task.offset, np.where(varies, task.scale, 1.0).tolist())


def load(source: DataSource) -> Dataset:
    try:
        dataset = source.load()
    except OSError as error:
        raise DataError(f"cannot read the data: {error}") from error
    if not isinstance(dataset, Dataset):
        raise DataError(f"the plugin {source.name!r} returned {type(dataset)}, not a Dataset")
    return dataset


def _checked(dataset: Dataset) -> Dataset:
    splits: dict[str, Any] = {}
    for name in ("train", "test", "validation"):
        if (split := getattr(dataset, name)) is not None:
            inputs = np.asarray(split.inputs) if isinstance(split.inputs, list) else split.inputs
            task, what = TASKS[dataset.task], f"the {name} split"
            targets = as_targets(split.targets, len(split), task, what)
            splits[name] = replace(split, inputs=inputs, targets=targets)
    return replace(dataset, **splits)
