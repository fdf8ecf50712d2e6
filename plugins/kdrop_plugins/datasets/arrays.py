from collections.abc import Mapping
from pathlib import Path
from typing import Any, final

import numpy as np

from kdrop.data import Dataset, DataSource, Proposal, Scaling, Split, arrays
from kdrop.errors import DataError
from kdrop.tasks import TaskName, guess_task


@final
class Arrays(DataSource):
    """NumPy arrays in an `.npz`, or in `.npy` files.

    Attributes:
        path: An `.npz` with inputs and targets, or an `.npy` with the inputs.
        inputs, label: The arrays' names, if not `x` and `y` or other usual ones. Arrays named like
            them but for `test` or `val` in place of `train` are those splits.
        label_path: The `.npy` with the targets.
        test_path, validation_path: An `.npz` each, for those splits.
        weight: An array in `path` that says how much each training example counts.
        task: By default, as `kdrop.tasks.guess_task` says.
    """

    path: Path
    inputs: str | None = None
    label: str | None = None
    label_path: Path | None = None
    test_path: Path | None = None
    validation_path: Path | None = None
    weight: str | None = None
    task: TaskName | None = None
    scaling: Scaling = "standardize"

    def load(self) -> Dataset:
        found = arrays.open_arrays(self.path)
        x = arrays.choose(found, [self.inputs] if self.inputs else arrays.INPUT_KEYS, self.path)
        if self.label_path:
            y, found["y"] = "y", next(iter(arrays.open_arrays(self.label_path).values()))
        elif len(found) == 1:
            raise DataError(
                f"{self.path} holds only inputs; give the targets' file as data.label_path"
            )
        else:
            y = arrays.choose(found, [self.label] if self.label else arrays.TARGET_KEYS, self.path)

        def split(*names: str) -> Split | None:
            for name in names:
                keys = [
                    key.replace("train", name) if "train" in key else f"{key}_{name}"
                    for key in (x, y)
                ]
                if keys[0] in found:
                    targets = found[arrays.choose(found, keys[1:], self.path)]
                    return Split(arrays.as_inputs(found[keys[0]], self.path), self._labels(targets))
            return None

        weights = self._array(self.weight) if self.weight else None
        train = Split(
            arrays.as_inputs(found[x], self.path), self._labels(found[y]), weights=weights
        )
        test, validation = (
            self.read(path, None, labelled=True) if path else split(*names)
            for path, names in (
                (self.test_path, ["test"]),
                (self.validation_path, ["val", "valid", "validation"]),
            )
        )
        task = self.task or (_released_task if self.pipeline_version == 1 else guess_task)(
            train.targets
        )
        return Dataset(train, test, validation, task, scaling=self.scaling)

    def column(self, train: Split, name: str, *, ordered: bool) -> np.ndarray:
        values = self._array(name)
        if values.shape != (len(train),):
            raise DataError(f"{name!r} has shape {values.shape}, not one value for each example")
        return np.unique(values, return_inverse=True)[1]

    def read(self, path: Path, fitted: Any, *, labelled: bool) -> Split:
        x, y = ([name] if name else [] for name in (self.inputs, self.label))
        split = arrays.read_arrays(path, labelled=labelled, x=x, y=y)
        return Split(split.inputs, self._labels(split.targets)) if labelled else split

    @classmethod
    def propose(cls, path: Path, given: Mapping[str, Any]) -> Proposal | None:
        if path.suffix.lower() not in (".npy", ".npz"):
            return None
        options = {"path": path, **given}
        if str(options.get("label")).lower().endswith(".npy"):
            options["label_path"] = Path(options.pop("label")).expanduser().resolve()
        return Proposal(options | {"task": cls.model_validate(options).load().task})

    def _array(self, name: str) -> np.ndarray:
        found = arrays.open_arrays(self.path)
        return np.asarray(found[arrays.choose(found, [name], self.path)])

    def _labels(self, targets: np.ndarray) -> np.ndarray:
        """One-hot rows stand for classes."""
        wide = targets.ndim == 2 and targets.shape[1] > 1 and targets.dtype.kind in "biuf"
        if (
            wide
            and self.task != "regression"
            and np.isin(targets, (0, 1)).all()
            and (targets.sum(1) == 1).all()
        ):
            return np.asarray(targets.argmax(axis=1))
        return np.asarray(targets)


def _released_task(targets: np.ndarray) -> TaskName:
    """As kdrop 0.2 guessed, whose runs need the same guess in order to resume."""
    if targets.dtype.kind not in "iuf":
        return "classification"
    values = np.unique(targets)
    whole = targets.size == len(targets) and (values == np.round(values)).all()
    in_a_row = whole and np.ptp(values) == len(values) - 1 and values[0] in (0, 1)
    few = len(values) <= (min(1000, len(targets) / 2) if in_a_row else 20)
    return "classification" if whole and few else "regression"
