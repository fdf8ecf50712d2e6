from abc import abstractmethod
from typing import Any

from kdrop.data.dataset import Dataset, Signature, Split
from kdrop.data.rows import Inputs
from kdrop.plugins import Plugin


class DataSource(Plugin):
    """A data set plugin. Declare options as typed fields and define `load`; the rest is optional."""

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
        """Turn raw inputs into numbers, given what `fit` returned."""
        return inputs
