"""The order of examples, and the chunks of batches that a compiled loop runs through."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kdrop.data._augmentation import Augmentation
from kdrop.data._dataset import Split
from kdrop.data._streaming import read_ahead
from kdrop.data.rows import Rows

# Arrays of shape (steps, batch, ...). `rows` says which examples, and `sample_weight` is each one's
# part in its batch's mean: 0 for padding. A streamed chunk also carries the examples' `inputs`, and
# an augmented one their `views`.
Chunk = dict[str, np.ndarray]

_MAX_STEPS = 1000
_STREAMED_CHUNK_BYTES = 2**23


@dataclass(frozen=True)
class Placement:
    """How each batch is divided: equally among the replicas, which the workers hold in order."""

    replicas: int = 1
    workers: int = 1
    worker: int = 0


class Batches:
    """A split cut into batches of one fixed shape, so that one compiled program serves them all."""

    def __init__(
        self, split: Split, batch_size: int, placement: Placement, max_steps: int = _MAX_STEPS
    ) -> None:
        self.split = split
        self.batch_size = min(batch_size, len(split))
        self.steps = math.ceil(len(split) / self.batch_size)
        self.width = math.ceil(self.batch_size / placement.replicas) * placement.replicas
        own = self.width // placement.workers
        self._own_columns = slice(placement.worker * own, (placement.worker + 1) * own)
        self.streamed = isinstance(split.inputs, Rows)
        if self.streamed:
            batch_bytes = self.width * split.inputs.nbytes // len(split)
            max_steps = min(max_steps, max(1, _STREAMED_CHUNK_BYTES // batch_bytes))
        self.chunk_steps = min(self.steps, max_steps)

    def resident(self) -> dict[str, np.ndarray]:
        """What stays on the device for the whole run."""
        inputs = None if self.streamed else _narrowed(self.split.inputs)
        arrays = {"targets": self.split.targets, "weights": self.split.weights, "inputs": inputs}
        return {name: array for name, array in arrays.items() if array is not None}

    def shuffled(
        self, seed: int, epoch: int, first_step: int = 0, augmentation: Augmentation | None = None
    ) -> Iterator[tuple[int, Chunk]]:
        """One epoch from `first_step` on, as (the chunk's first step, this worker's part of it)."""
        rng, count = np.random.default_rng([seed, epoch]), len(self.split)
        chunks = self._chunks(rng.permutation(count), first_step)
        if augmentation is None:
            return chunks
        views = augmentation.random_views(self.split.inputs.shape[1:], count, rng)
        return ((start, chunk | {"views": views[chunk["rows"]]}) for start, chunk in chunks)

    def in_order(self) -> Iterator[tuple[int, Chunk]]:
        return self._chunks(np.arange(len(self.split)), 0)

    def _chunks(self, order: np.ndarray, first_step: int) -> Iterator[tuple[int, Chunk]]:
        starts = range(first_step, self.steps, self.chunk_steps)
        if not self.streamed:
            return ((start, self._plan(order, start)) for start in starts)

        def read(start: int) -> Chunk:
            chunk = self._plan(order, start)
            return chunk | {"inputs": self._read(chunk["rows"])}

        return zip(starts, read_ahead(read, starts), strict=True)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        """Padding repeats rows, which are read once and copied. The usual chunk needs no copy."""
        inputs = self.split.inputs
        wanted, repeats = np.unique(rows, return_inverse=True)
        if len(wanted) < rows.size:
            return _narrowed(inputs[wanted])[repeats]
        return _narrowed(inputs[rows.ravel()]).reshape(*rows.shape, *inputs.shape[1:])

    def _plan(self, order: np.ndarray, start: int) -> Chunk:
        """A short batch is filled up with its own rows again, at a weight of zero."""
        steps = np.minimum(np.arange(start, start + self.chunk_steps), self.steps - 1)[:, None]
        sizes = np.minimum(self.batch_size, len(order) - steps * self.batch_size)
        columns = np.arange(self.width)[self._own_columns]
        return {
            "rows": order[steps * self.batch_size + columns % sizes].astype("int32"),
            "sample_weight": ((columns < sizes) / sizes).astype("float32"),
        }


def _narrowed(inputs: np.ndarray) -> np.ndarray:
    """The model takes float32 in the end, and JAX would cut 64-bit integers short on the way."""
    return inputs.astype("float32") if inputs.itemsize > 4 else inputs
