from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kdrop.data._dataset import Dataset, Proposal, Signature, Split
from kdrop.data.arrays import read_arrays
from kdrop.data.rows import Inputs
from kdrop.errors import DataError
from kdrop.plugins import Plugin


class DataSource(Plugin):
    """A data set plugin: declare options as typed fields, and define at least `load`."""

    @abstractmethod
    def load(self) -> Dataset:
        """Read the data, raising `DataError` with the cause if that cannot be done.

        Returns:
            The examples, before anything is fitted to them.
        """

    def signature(self) -> Signature | None:
        """Tell the data's shape without reading it, so that `kdrop show` needs no data.

        Returns:
            The shape, or `None` if only the data can tell.
        """
        return None

    def fit(self, train: Split) -> Any:
        """Learn what `encode` needs.

        Args:
            train: The raw training examples.

        Returns:
            JSON data, which is saved with the run.
        """
        return None

    def encode(self, inputs: Any, fitted: Any) -> Inputs:
        """Turn raw inputs into numbers.

        Args:
            inputs: Those of a `Split`, or what a user passes to `predict`.
            fitted: What `fit`, and then `calibrate`, returned.

        Returns:
            An array or `Rows`, with a row for each example.
        """
        return inputs

    def read(self, path: Path, fitted: Any, *, labelled: bool) -> Split:
        """Read new examples; by default from an `.npy` or `.npz` file.

        Args:
            path: What the user gave to `kdrop predict` or `kdrop evaluate`.
            fitted: What `fit`, and then `calibrate`, returned.
            labelled: Whether the targets are needed.

        Returns:
            The raw examples.
        """
        return read_arrays(path, labelled=labelled)

    def calibrate(self, validation: Split, outputs: np.ndarray, fitted: Any) -> Any:
        """Refine `fitted` once the model is trained, if there is a validation split.

        Args:
            validation: Its raw examples.
            outputs: The model's, for those.
            fitted: What `fit` returned.

        Returns:
            What to save in its place.
        """
        return fitted

    def extra_scores(self, split: Split, outputs: np.ndarray, fitted: Any) -> Mapping[str, float]:
        """Score the model in ways of this data set's own.

        Args:
            split: Raw examples.
            outputs: The model's, for those.
            fitted: What `fit`, and then `calibrate`, returned.

        Returns:
            Scores by name, where lower is better. A name that ends in `_rate` is a share.
        """
        return {}

    def present(
        self, split: Split, outputs: np.ndarray, fitted: Any
    ) -> Mapping[str, Sequence[Any]] | None:
        """Say what `kdrop predict` prints.

        Args:
            split: Raw examples.
            outputs: The predictions for those.
            fitted: What `fit`, and then `calibrate`, returned.

        Returns:
            Columns by name, or `None` for the usual row for each example.
        """
        return None

    @classmethod
    def propose(cls, path: Path, given: Mapping[str, Any]) -> Proposal | None:
        """Offer to read a file for `kdrop init`.

        Args:
            path: The file or folder.
            given: The options that the user has set.

        Returns:
            Options that include those, or `None` if this plugin cannot read it.
        """
        return None


class Numbers(DataSource):
    """Stands in for a plugin where the examples are arrays in memory."""

    def load(self) -> Dataset:
        raise DataError("these examples came from memory, and cannot be read again")
