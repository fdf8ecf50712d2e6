from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import PrivateAttr

from kdrop.data._dataset import Dataset, Proposal, Signature, Split
from kdrop.data._drift import Oddity
from kdrop.data.arrays import read_arrays
from kdrop.data.repeats import keys_of_arrays
from kdrop.data.rows import Inputs, MappedRows
from kdrop.errors import DataError
from kdrop.plugins import Plugin

if TYPE_CHECKING:
    from kdrop.data.columns import Encoder


class DataSource(Plugin):
    """A data set plugin: declare options as typed fields, and define at least `load`."""

    _pipeline_version: int = PrivateAttr(2)

    @property
    def pipeline_version(self) -> int:
        """The recipe's. At 1, the data must load and fit as it did for runs of format 1."""
        return self._pipeline_version

    def at_pipeline_version(self, version: int) -> Self:
        """Copy the plugin, as a recipe does if it has another `pipeline_version`.

        Args:
            version: The copy's.

        Returns:
            The copy.
        """
        copy = self.model_copy()
        copy._pipeline_version = version  # noqa: SLF001
        return copy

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

    def column(self, train: Split, name: str, *, ordered: bool) -> np.ndarray:
        """Give what `split.group` or `split.time` names.

        Args:
            train: As `load` returned it.
            name: Of a column, or the like.
            ordered: Whether the values must sort as times do, or only be equal within a group.

        Returns:
            A number for each example.
        """
        raise DataError(f"the data set {self.name!r} has no columns, so none called {name!r}")

    def example_keys(self, splits: Sequence[Split]) -> list[np.ndarray] | None:
        """Tell which examples are copies, so that a split can keep them on one side.

        Args:
            splits: As `load` returned them, the training split first.

        Returns:
            For each split, integers that are equal where the inputs are. `None` if that cannot be
            told, or if repeats are natural. By default, arrays are compared.
        """
        inputs = [split.inputs for split in splits]
        are_arrays = all(isinstance(x, np.ndarray | MappedRows) for x in inputs)
        return keys_of_arrays(*inputs) if are_arrays and inputs[0].dtype.kind in "biuf" else None

    def fit(self, train: Split) -> Any:
        """Learn what `encode` needs.

        Args:
            train: The raw training examples.

        Returns:
            JSON data, which is saved with the run.
        """
        return None

    def parse(self, inputs: Any, fitted: Any) -> Any:
        """Bring what a user passes to `predict` into the form of a `Split`'s inputs.

        Args:
            inputs: Such as a data frame, or inputs that are in that form already.
            fitted: What `fit`, and then `calibrate`, returned.

        Returns:
            What `encode` and `oddities` are then given; by default, `inputs`.
        """
        return inputs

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

    def read_in_parts(self, path: Path, fitted: Any) -> Iterator[Split]:
        """Read examples to predict in bounded memory; by default, with one call of `read`.

        Args:
            path: What the user gave to `kdrop predict`.
            fitted: What `fit`, and then `calibrate`, returned.

        Returns:
            The raw examples, a part at a time.
        """
        return iter([self.read(path, fitted, labelled=False)])

    def as_typed(self, split: Split, name: str) -> Any:
        """Give what `kdrop predict --keep` names.

        Args:
            split: A part from `read_in_parts`.
            name: Of one of the file's columns.

        Returns:
            Its cells.
        """
        raise DataError(f"these examples have no columns, so {name!r} cannot be kept")

    def oddities(self, inputs: Any, fitted: Any) -> Iterable[Oddity]:
        """Compare new examples with the training data.

        Args:
            inputs: As for `encode`.
            fitted: What `fit`, and then `calibrate`, returned.

        Returns:
            Each way in which some of them might differ.
        """
        return ()

    def encoders(self, fitted: Any) -> "Mapping[str, Encoder]":
        """Say how each column is encoded, if `encode` goes by `kdrop.data.columns`.

        The report can then rank the columns, and an export takes them raw.

        Args:
            fitted: What `fit`, and then `calibrate`, returned.

        Returns:
            The encoders, by column. By default there are none.
        """
        return {}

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
