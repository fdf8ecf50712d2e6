"""Fitting the scaling of encoded inputs, in bounded memory."""

import math
from dataclasses import dataclass
from typing import Any, final

import numpy as np

from kdrop._base.statistics import mean_and_spread
from kdrop.data import rows
from kdrop.data._dataset import Scaling
from kdrop.data.rows import Inputs, Rows

_MAX_VALUES_TO_AVERAGE = 2**30
_MAX_VALUES_TO_SORT = 2**22
_BLOCK_BYTES = 2**22
_FENCE = 3  # How far an outlier is, in widths of the middle 98%.


@dataclass(frozen=True)
class FittedScaling:
    """The fields of the same names in `Preprocessing`."""

    offset: Any = 0.0
    scale: Any = 1.0
    bounds: Any = None
    origin: Any = None


def fit_scaling(scaling: Scaling, inputs: Inputs, *, robust: bool = True) -> FittedScaling:
    if scaling in ("none", "unit"):
        return FittedScaling(np.array(0.0), np.array(255.0 if scaling == "unit" else 1.0))
    # Reading a million images would take an hour, and change nothing.
    inputs = _spaced(inputs, _MAX_VALUES_TO_AVERAGE)
    if scaling == "center":
        total = sum(block.sum(axis=0, dtype="float64") for block in rows.blocks(inputs))
        return FittedScaling(np.asarray(total / len(inputs)), np.array(1.0))
    rank = len(inputs.shape) - 1
    if robust and rank <= 2:
        sample = rows.in_memory(_spaced(inputs, _MAX_VALUES_TO_SORT))
        if rank == 1 or not _are_grey_images(sample):
            return _by_feature(inputs, sample.reshape(-1, inputs.shape[-1]).astype("float64"))
    width = 1 if rank == 2 else inputs.shape[-1]  # An image's channels; a grey one has just one.
    blocks = (block.reshape(-1, width) for block in rows.blocks(inputs, _BLOCK_BYTES))
    return FittedScaling(*mean_and_spread(blocks))


def _spaced(inputs: Inputs, values: int) -> Inputs:
    wanted = max(values // math.prod(inputs.shape[1:]), 1000)
    if wanted >= len(inputs):
        return inputs
    return rows.streamed(inputs).subset(np.linspace(0, len(inputs) - 1, wanted).astype(int))


def _are_grey_images(sample: np.ndarray) -> bool:
    """Unlike a sequence's features, most of an image's columns span much the same values."""
    lows, highs = (end(sample, axis=(0, 1)).astype("float64") for end in (np.min, np.max))
    spans_most = highs - lows >= (highs.max() - lows.min()) / 2
    is_clipped = (lows == lows.min()) | (highs == highs.max())
    return min(sample.shape[1:]) >= 8 and (spans_most & is_clipped).mean() >= 0.5


def _by_feature(inputs: Inputs, sample: np.ndarray) -> FittedScaling:
    """An outlier counts as if it stood at the fence, and a constant feature stays at 0."""
    low, high = np.quantile(sample, [0.01, 0.99], axis=0)
    margin = np.where(high > low, _FENCE * (high - low), np.inf)
    fences, ends = (low - margin, high + margin), np.stack([low, high])

    def fenced(block: np.ndarray) -> np.ndarray:
        values = block.reshape(-1, len(low)).clip(*fences)
        ends[:] = np.minimum(ends[0], values.min(axis=0)), np.maximum(ends[1], values.max(axis=0))
        return values

    mean, spread = mean_and_spread(map(fenced, rows.blocks(inputs, _BLOCK_BYTES)))
    bounds = (np.where(high > low, fences, ends) - mean) / spread
    # Far from 0, float32 cannot tell such values apart.
    if inputs.dtype != "float32" and (np.abs(mean) > 1e3 * spread)[ends[1] > ends[0]].any():
        return FittedScaling(np.zeros_like(mean), spread, bounds, origin=mean)
    return FittedScaling(mean, spread, bounds)


@final
class Centred(Rows):
    """Inputs less their `origin`, taken in float64."""

    def __init__(self, inputs: Inputs, origin: np.ndarray) -> None:
        self.inputs, self.origin = inputs, origin
        self.shape, self.dtype = inputs.shape, np.dtype("float32")

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return np.asarray(self.inputs[indices] - self.origin, self.dtype)
