"""The order of examples, and the chunks of batches that a compiled loop runs through."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kdrop._base.batch_sizes import round_up
from kdrop.data._augmentation import Augmentation
from kdrop.data._dataset import Split
from kdrop.data._streaming import read_ahead
from kdrop.data.rows import Rows

# Arrays of shape (steps, batch, ...). `rows` says which examples, and `sample_weight` is each one's
# part in its batch's mean: 0 for padding. A streamed chunk also carries the examples' `inputs`, and
# an augmented one their `views`. An ensemble's have an axis of members after the batch's.
Chunk = dict[str, np.ndarray]

_MAX_STEPS = 1000
_STREAMED_CHUNK_BYTES = 2**23
_MAX_BYTES_TO_PAD = 2**24


@dataclass(frozen=True)
class Placement:
    """How each batch is divided: equally among the replicas, which the workers hold in order."""

    replicas: int = 1
    workers: int = 1
    worker: int = 0


class Batches:
    """A split cut into batches of one fixed shape, so that one compiled program serves them all.

    With `folds`, each member of an ensemble gets batches of its own, without its fold. With
    `steps`, an epoch has that many, however often that goes through the examples.

    Attributes:
        examples: How many an epoch goes through, over all members.
    """

    def __init__(
        self,
        split: Split,
        batch_size: int,
        placement: Placement,
        max_steps: int = _MAX_STEPS,
        *,
        folds: np.ndarray | None = None,
        steps: int | None = None,
    ) -> None:
        self.split, self.folds = split, folds
        sizes = [len(split)] if folds is None else len(split) - np.bincount(folds)
        self.batch_size = min(batch_size, int(max(sizes)))
        self.steps = steps or math.ceil(max(sizes) / self.batch_size)
        is_one_pass = folds is None and steps is None
        self.examples = len(split) if is_one_pass else self.steps * self.batch_size * len(sizes)
        width = min(batch_size, round_up(self.batch_size))
        self.width = math.ceil(width / placement.replicas) * placement.replicas
        own = self.width // placement.workers
        self._own_columns = slice(placement.worker * own, (placement.worker + 1) * own)
        self.streamed = isinstance(split.inputs, Rows)
        if self.streamed:
            batch_bytes = self.width * len(sizes) * split.inputs.nbytes // len(split)
            max_steps = min(max_steps, self.steps, max(1, _STREAMED_CHUNK_BYTES // batch_bytes))
        self.chunk_steps = min(round_up(self.steps), max_steps)

    def resident(self) -> dict[str, np.ndarray]:
        """What stays on the device for the whole run."""
        inputs = None if self.streamed else _narrowed(self.split.inputs)
        arrays = {"targets": self.split.targets, "weights": self.split.weights, "inputs": inputs}
        return {name: _padded(array) for name, array in arrays.items() if array is not None}

    def shuffled(
        self, seed: int, epoch: int, first_step: int = 0, augmentation: Augmentation | None = None
    ) -> Iterator[tuple[int, Chunk]]:
        """One epoch from `first_step` on, as (the chunk's first step, this worker's part of it)."""
        rng, count = np.random.default_rng([seed, epoch]), len(self.split)
        chunks = self._chunks(self._order(rng), first_step)
        if augmentation is None:
            return chunks
        views = augmentation.random_views(self.split.inputs.shape[1:], count, rng)
        return ((start, chunk | {"views": views[chunk["rows"]]}) for start, chunk in chunks)

    def in_order(self) -> Iterator[tuple[int, Chunk]]:
        return self._chunks(np.arange(len(self.split)), 0)

    def _order(self, rng: np.random.Generator) -> np.ndarray:
        """An ensemble's has a column for each member, so that all take equally many steps."""

        def passes(rows: np.ndarray, length: int) -> np.ndarray:
            count = math.ceil(length / len(rows))
            return np.concatenate([rows[rng.permutation(len(rows))] for _ in range(count)])[:length]

        if self.folds is None:
            return passes(np.arange(len(self.split)), self.examples)
        own = [np.flatnonzero(self.folds != fold) for fold in range(self.folds.max() + 1)]
        return np.stack([passes(rows, self.examples // len(own)) for rows in own], axis=1)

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
        rows = order[steps * self.batch_size + columns % sizes].astype("int32")
        weights = ((columns < sizes) / sizes).astype("float32")
        if self.folds is not None:
            weights = np.repeat(weights[..., None], rows.shape[-1], axis=-1)
        return {"rows": rows, "sample_weight": weights}


def _padded(array: np.ndarray) -> np.ndarray:
    """With rows that are never read, so that data of about the same size needs no new program."""
    if array.nbytes > _MAX_BYTES_TO_PAD:
        return array
    return np.resize(array, (round_up(len(array)), *array.shape[1:]))


def _narrowed(inputs: np.ndarray) -> np.ndarray:
    """The model takes float32 in the end, and JAX would cut 64-bit integers short on the way."""
    return inputs.astype("float32") if inputs.itemsize > 4 else inputs
