"""What a data set plugin returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from kdrop.data.rows import Rows
from kdrop.tasks import Classification, Regression, Task, TaskName

Scaling = Literal["none", "unit", "center", "standardize"]


@dataclass(frozen=True)
class Split:
    """Examples, one to a row.

    Attributes:
        inputs: An array, `Rows`, or a data frame that the plugin's `encode` turns into either.
        targets: Labels of any kind, indices into `Dataset.classes`, or numbers to regress on.
            `None` for examples that are only to be predicted.
        names: What to call each example in predictions, such as its file.
        weights: How much each example counts, in the loss and in the scores, if not equally.
        rows: Each example's row in its file, for messages and for the record of the split.
    """

    inputs: Any
    targets: Any = None
    names: Sequence[str] | None = None
    weights: np.ndarray | None = None
    rows: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    def subset(self, indices: np.ndarray) -> Split:
        """Pick some of the examples.

        Args:
            indices: Their positions.

        Returns:
            Those examples, without their names.
        """
        if isinstance(self.inputs, Rows):
            inputs = self.inputs.subset(indices)
        else:
            inputs = self.inputs.take(indices, axis=0)
        weights, rows = (None if v is None else v[indices] for v in (self.weights, self.rows))
        return Split(inputs, self.targets[indices], weights=weights, rows=rows)

    def in_content_order(self) -> Split:
        """Sort the examples by their inputs.

        Returns:
            The same examples, in an order that does not depend on where they were read from.
        """
        rows = np.ascontiguousarray(self.inputs).reshape(len(self), -1)
        as_text = rows.view(f"S{rows.shape[1] * rows.itemsize}").ravel()
        return self.subset(np.argsort(as_text, kind="stable"))


@dataclass(frozen=True)
class Dataset:
    """A data set as loaded, before anything is fitted to it.

    Attributes:
        train: The training examples. The recipe's `split` says what is held out from them.
        test: The data set's own test split, if it has one.
        validation: Its own validation split, if it has one.
        task: Whether the targets are classes or numbers.
        classes: The class names, if the targets are indices. Otherwise they are the labels found.
        scaling: `unit` divides pixels by 255; `center` subtracts the mean input; `standardize`
            brings each feature, or channel, to mean 0 and variance 1, and bounds a feature's
            outliers.
        benchmark: Set only if this is exactly one of the paper's data sets, to its name.
        notes: Facts about the data to record in the run's result.
    """

    train: Split
    test: Split | None = None
    validation: Split | None = None
    task: TaskName = "classification"
    classes: Sequence[str] | None = None
    scaling: Scaling = "none"
    benchmark: str | None = None
    notes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Signature:
    """All that a model needs to know of its data.

    Attributes:
        input_shape: Of one encoded example.
        outputs: The number of classes, or of targets.
        classification: Which of the two that is.
        numbers: For a table, how many of the first inputs are numbers.
        category_sizes: For each of the last inputs that is a category's index, how many it can be.
    """

    input_shape: tuple[int, ...]
    outputs: int
    classification: bool = True
    numbers: int | None = None
    category_sizes: tuple[int, ...] = ()

    @property
    def task(self) -> type[Task]:
        """The kind of prediction."""
        return Classification if self.classification else Regression


@dataclass(frozen=True)
class Proposal:
    """What a plugin suggests to `kdrop init` for a file.

    Attributes:
        options: The recipe's `data` section, less its `name`.
        remarks: What was decided and why, to go in the recipe as comments.
        split: Keys for the recipe's `split` section, such as `group`.
    """

    options: Mapping[str, Any]
    remarks: Sequence[str] = ()
    split: Mapping[str, Any] = field(default_factory=dict)
