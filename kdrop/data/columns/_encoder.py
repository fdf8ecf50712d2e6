from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from kdrop.data._drift import Oddity


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """One column's part in an example, which has three sections.

    All the columns' `numbers` come first, then their `indicators`, then their `indices`.

    Attributes:
        kind: `number`, `date`, `category` or `text`.
        missing: The cells that its reader takes for missing, so that an export can do the same.
    """

    kind: str
    missing: tuple[str, ...] = ()

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many inputs it has in each section."""
        raise NotImplementedError

    def numbers(self, values: Any) -> list[np.ndarray]:
        """Inputs that vary smoothly, one array each."""
        return []

    def indicators(self, values: Any) -> sparse.csr_array:
        """Inputs that are mostly zero."""
        return sparse.csr_array((len(values), 0), dtype="float32")

    def indices(self, values: Any) -> list[np.ndarray]:
        """Inputs for `CategoryEmbedding`, one array each."""
        return []

    def oddities(self, name: str, values: Any) -> Iterator[Oddity]:
        """How new values might differ from those that it was fitted on."""
        return iter(())


def one_hot(positions: np.ndarray, width: int) -> sparse.csr_array:
    """A position of -1 gives a row of zeros."""
    present = positions >= 0
    starts = np.concatenate([[0], np.cumsum(present)]).astype("int32")
    entries = (np.ones(starts[-1], "float32"), positions[present].astype("int32"), starts)
    return sparse.csr_array(entries, shape=(len(positions), width))
