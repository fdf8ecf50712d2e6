from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kdrop.data._dataset import Dataset, Proposal, Signature, Split
from kdrop.data.arrays import read_arrays
from kdrop.data.rows import Inputs
from kdrop.plugins import Plugin


class DataSource(Plugin):
    """A data set plugin. Declare options as typed fields and define `load`; the rest is optional.

    Wherever a method takes `fitted`, that is what `fit`, and then `calibrate`, returned.
    """

    @abstractmethod
    def load(self) -> Dataset:
        """Read the data, raising `DataError` with the cause if that cannot be done."""

    def signature(self) -> Signature | None:
        """The data's shape if it is known without reading, so that `kdrop show` needs no data."""
        return None

    def fit(self, train: Split) -> Any:
        """Learn what `encode` needs from the training split, as JSON data to save with the run."""
        return None

    def encode(self, inputs: Any, fitted: Any) -> Inputs:
        """Turn raw inputs into numbers."""
        return inputs

    def read(self, path: Path, fitted: Any, *, labelled: bool) -> Split:
        """Raw examples from a file, for `kdrop predict` or, `labelled`, `kdrop evaluate`."""
        return read_arrays(path, labelled=labelled)

    def calibrate(self, validation: Split, outputs: np.ndarray, fitted: Any) -> Any:
        """Refine `fitted` from the trained model's outputs on the validation split, if any."""
        return fitted

    def extra_scores(self, split: Split, outputs: np.ndarray, fitted: Any) -> Mapping[str, float]:
        """Scores of this data set's own, to stand beside the usual ones."""
        return {}

    def present(
        self, split: Split, outputs: np.ndarray, fitted: Any
    ) -> Mapping[str, Sequence[Any]] | None:
        """The columns that `kdrop predict` prints, if not the usual row for each example."""
        return None

    @classmethod
    def propose(cls, path: Path, given: Mapping[str, Any]) -> Proposal | None:
        """For `kdrop init`: options to read `path`, with those `given`; `None` if it cannot."""
        return None
