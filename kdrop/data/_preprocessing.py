"""What is fitted to the training split and saved with a run: scaling, and the targets' coding."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kdrop._base.types import Tensor
from kdrop.data import rows
from kdrop.data._augmentation import Augmentation
from kdrop.data._dataset import Dataset, Scaling, Signature, Split
from kdrop.data.rows import Inputs, MappedRows, Rows
from kdrop.errors import DataError, suggest

_MOST_VALUES_TO_AVERAGE = 2**30


@dataclass(frozen=True)
class Preprocessing:
    """Maps encoded inputs to the model's, as (x - offset) / scale, and targets there and back.

    Attributes:
        fitted: Whatever the data set plugin's `fit` returned.
        classes: The class names in the order of the model's outputs; `None` for regression.
        indexed: Whether the data's own integer targets are positions in `classes`.
    """

    input_shape: tuple[int, ...]
    scaling: Scaling
    offset: np.ndarray
    scale: np.ndarray
    classes: list[str] | None
    indexed: bool
    target_offset: np.ndarray
    target_scale: np.ndarray
    fitted: Any
    augmentation: Augmentation | None = None

    @classmethod
    def fit(
        cls, dataset: Dataset, train: Split, fitted: Any, augmentation: Augmentation | None
    ) -> Self:
        classes, target_statistics = None, _statistics("none", train.targets)
        if dataset.task == "regression":
            target_statistics = _statistics("standardize", _numbers(train.targets))
        elif dataset.classes is None:
            classes = _in_natural_order(np.unique(_names(np.unique(train.targets))).tolist())
        else:
            classes = list(dataset.classes)
        if classes is not None and len(classes) < 2:
            raise DataError(f"every training example has the class {classes[0]!r}; two are needed")
        return cls(
            tuple(train.inputs.shape[1:]),
            dataset.scaling,
            *_statistics(dataset.scaling, train.inputs),
            classes,
            dataset.classes is not None,
            *target_statistics,
            fitted,
            augmentation,
        )

    @property
    def signature(self) -> Signature:
        if self.classes is None:
            return Signature(self.input_shape, self.target_offset.size, classification=False)
        return Signature(self.input_shape, len(self.classes))

    def scaled(self, inputs: Tensor, views: Tensor | None = None) -> Tensor:
        """A batch as the model takes it. This runs on the device, so that pixels stay bytes."""
        from keras import ops

        offset = self.offset.astype("float32")
        if self.augmentation and views is not None:
            height, width, channels = self.input_shape
            pixels = self.augmentation.pixel_indices(self.input_shape, views)
            starts = ops.arange(ops.shape(views)[0], dtype="int32") * (height * width)
            inputs = ops.take(
                ops.reshape(inputs, (-1, channels)), starts[:, None, None] + pixels, 0
            )
            if self.scaling == "center":
                offset = ops.take(offset.reshape(-1, channels), pixels, axis=0)
        inputs = ops.cast(inputs, "float32")
        if self.offset.any():
            inputs = inputs - offset
        return inputs * (1 / self.scale).astype("float32") if (self.scale != 1).any() else inputs

    def test_views(self, examples: int) -> list[np.ndarray | None]:
        """The `views` to average a prediction over, the centre first."""
        if self.augmentation is None:
            return [None]
        return [
            np.tile(view, (examples, 1)) for view in self.augmentation.test_views(self.input_shape)
        ]

    def mean_over_views(
        self, predict: Callable[[np.ndarray | None], np.ndarray], examples: int
    ) -> np.ndarray:
        return np.mean([*map(predict, self.test_views(examples))], axis=0)

    def without_scaling(self) -> "Preprocessing":
        return replace(self, scaling="none", offset=np.array(0.0), scale=np.array(1.0))

    def encode_targets(self, targets: np.ndarray) -> np.ndarray:
        """Class indices, or standardised numbers."""
        if self.classes is None:
            if (width := _numbers(targets).shape[1]) != self.target_offset.size:
                raise DataError(f"each example has {width} targets, not {self.target_offset.size}")
            return ((_numbers(targets) - self.target_offset) / self.target_scale).astype("float32")
        labels, inverse = np.unique(targets, return_inverse=True)
        by_position = self.indexed and labels.dtype.kind in "iuf"
        known = [str(i) for i in range(len(self.classes))] if by_position else self.classes
        positions = {name: position for position, name in enumerate(known)}
        names = _names(labels).tolist()
        indices = np.array([positions.get(name, -1) for name in names], np.int32)[inverse]
        for row in np.flatnonzero(indices < 0)[:1]:
            name = names[inverse[row]]
            raise DataError(
                f"example {row + 1} has the label {name!r}, which is not among the training "
                f"classes{suggest(name, known)}"
            )
        return indices

    def decode_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Probabilities as they are; numbers in the targets' own units."""
        return outputs if self.classes else outputs * self.target_scale + self.target_offset

    def to_json(self) -> str:
        augmentation = self.augmentation and self.augmentation.model_dump()
        return json.dumps(vars(self) | {"augmentation": augmentation}, default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        for key in ("offset", "scale", "target_offset", "target_scale"):
            saved[key] = np.array(saved[key])
        saved["augmentation"] = saved["augmentation"] and Augmentation(**saved["augmentation"])
        return cls(**saved | {"input_shape": tuple(saved["input_shape"])})


def _statistics(scaling: Scaling, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """The offset and scale, from one pass over the inputs in bounded memory."""
    zero, one = np.array(0.0), np.array(1.0)
    if scaling in ("none", "unit"):
        return zero, np.array(255.0) if scaling == "unit" else one
    # Reading a million pictures would take an hour, and change nothing.
    wanted = max(_MOST_VALUES_TO_AVERAGE * len(inputs) // math.prod(inputs.shape), 1000)
    if wanted < len(inputs):
        whole = inputs if isinstance(inputs, Rows) else MappedRows(inputs)
        inputs = whole.subset(np.linspace(0, len(inputs) - 1, wanted).astype(int))
    if scaling == "center":
        total = sum(block.sum(axis=0, dtype="float64") for block in rows.blocks(inputs))
        return np.asarray(total / len(inputs)), one
    # A table's features and a picture's channels are its last axis; a grey picture has just one.
    width = 1 if len(inputs.shape) == 3 else inputs.shape[-1]
    count, mean, squares = 0, np.zeros(width), np.zeros(width)
    for block in rows.blocks(inputs, 2**22):
        values = block.reshape(-1, width).astype("float64")
        shift, share = values.mean(axis=0) - mean, len(values) / (count + len(values))
        squares += values.var(axis=0) * len(values) + shift**2 * count * share
        mean += shift * share
        count += len(values)
    spread = np.sqrt(squares / count)
    varies = spread > 1e-9 * np.abs(mean)
    return mean, np.where(varies, spread, 1)


def _numbers(targets: np.ndarray) -> np.ndarray:
    try:
        return targets.astype("float64").reshape(len(targets), -1)
    except ValueError as error:
        raise DataError(f"regression needs numeric targets: {error}") from None


def _names(labels: np.ndarray) -> np.ndarray:
    """Labels as text, with 3.0 the same as 3."""
    if labels.dtype.kind == "f" and (labels == np.round(labels)).all():
        labels = labels.astype("int64")
    return labels.astype(str)


def _in_natural_order(names: list[str]) -> list[str]:
    try:
        return sorted(names, key=float)
    except ValueError:
        return sorted(names)
