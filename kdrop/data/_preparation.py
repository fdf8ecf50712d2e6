"""From a data set plugin to checked, split and encoded examples."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdrop.data import rows
from kdrop.data._augmentation import Augmentation
from kdrop.data._checks import as_numbers, as_targets, check_shape
from kdrop.data._dataset import Dataset, Split
from kdrop.data._preprocessing import Preprocessing, fit_scaling
from kdrop.data._source import DataSource
from kdrop.data._splitting import Splitting
from kdrop.errors import DataError
from kdrop.tasks import TASKS


@dataclass(frozen=True)
class PreparedData:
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
) -> PreparedData:
    dataset = _load(source)
    raw = splitting.apply(dataset)
    fitted = source.fit(raw["train"])
    encoded = {name: as_numbers(source.encode(s.inputs, fitted)) for name, s in raw.items()}
    digest = hashlib.sha256()
    fits = sum(inputs.nbytes for inputs in encoded.values()) <= resident_megabytes * 2**20
    for name, inputs in encoded.items():
        check_shape(inputs, encoded["train"].shape[1:], f"the {name} split")
        digest.update(rows.fingerprint(inputs).encode())
        encoded[name] = rows.in_memory(inputs) if fits else rows.streamed(inputs)
    task = TASKS[dataset.task].fit(raw["train"].targets, dataset.classes)
    offset, scale = fit_scaling(dataset.scaling, encoded["train"])
    preprocessing = Preprocessing(
        input_shape=tuple(encoded["train"].shape[1:]),
        task=task,
        scaling=dataset.scaling,
        offset=offset,
        scale=scale,
        source=source,
        fitted=fitted,
        augmentation=augmentation,
    )
    splits = {}
    for name, inputs in encoded.items():
        try:
            splits[name] = Split(inputs, task.encode_targets(raw[name].targets))
        except DataError as error:
            raise DataError(f"in the {name} split, {error}") from None
        digest.update(splits[name].targets.tobytes())
    digest.update(repr(task.classes).encode())
    del raw["train"]
    notes = dict(dataset.notes)
    return PreparedData(splits, raw, preprocessing, digest.hexdigest(), dataset.benchmark, notes)


def _load(source: DataSource) -> Dataset:
    try:
        dataset = source.load()
    except OSError as error:
        raise DataError(f"cannot read the data: {error}") from error
    if not isinstance(dataset, Dataset):
        raise DataError(f"the plugin {source.name!r} returned {type(dataset)}, not a Dataset")
    splits: dict[str, Any] = {}
    for name in ("train", "test", "validation"):
        if (split := getattr(dataset, name)) is not None:
            inputs = np.asarray(split.inputs) if isinstance(split.inputs, list) else split.inputs
            task, what = TASKS[dataset.task], f"the {name} split"
            targets = as_targets(split.targets, len(split), task, what)
            splits[name] = replace(split, inputs=inputs, targets=targets)
    return replace(dataset, **splits)
