"""What `kdrop predict` prints, for a file of any size."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from kdrop.data import Oddity, Split
from kdrop.data._drift import Drift
from kdrop.data._reading import read_in_parts
from kdrop.data.rows import Inputs
from kdrop.errors import UsageError
from kdrop.inference._csv import Columns, write_csv
from kdrop.inference._predictor import Predictor


@dataclass(frozen=True)
class PredictionTable:
    """One row for each input.

    Attributes:
        samples: How many thinned nets to average, in place of the mean network.
        seed: Fixes their masks.
        keep: The input's columns to carry through.
        coverage: That of the intervals or sets to add.
    """

    predictor: Predictor
    samples: int | None = None
    seed: int = 0
    keep: Sequence[str] = ()
    coverage: float | None = None

    def write(self, path: Path, file: IO[bytes]) -> None:
        """Nothing is written until all of `path` is read: a late mistake leaves no half a table."""
        if self.coverage is not None:
            self.predictor.task.check_coverage(self.coverage)
            self.predictor.task.warn_of_coverage(self.coverage)
        drift, parts = Drift(), 0
        with tempfile.TemporaryFile() as spool:
            for columns, oddities, examples in self._parts(path):
                drift.add(oddities, examples)
                pickle.dump((columns, oddities, examples), spool)
                parts += 1
            drift.warn()
            spool.seek(0)

            def flagged(columns: Columns, oddities: list[Oddity], examples: int) -> Columns:
                has_a_row_each = len(next(iter(columns.values()))) == examples
                if not (drift.news() and has_a_row_each):
                    return columns
                return {**columns, "unusual": drift.flags(oddities, examples)}

            write_csv((flagged(*pickle.load(spool)) for _ in range(parts)), file)

    def _parts(self, path: Path) -> Iterator[tuple[Columns, list[Oddity], int]]:
        preprocessing, first = self.predictor.preprocessing, 0
        for split in read_in_parts(preprocessing, path):
            encoded = preprocessing.encode(split.inputs)
            oddities = preprocessing.oddities(split.inputs, encoded)
            yield self._columns(split, encoded, first), oddities, len(split)
            first += len(split)

    def _columns(self, split: Split, encoded: Inputs, first: int) -> Columns:
        predictor = self.predictor
        task = self.predictor.task
        source = self.predictor.preprocessing.source
        kept = {name: source.as_typed(split, name) for name in self.keep}
        outputs, sampled = predictor.outputs(encoded), None
        if self.samples is not None:
            sampled = predictor.uncertainty_of(encoded, self.samples, self.seed, first)
        predictions = task.decode(outputs) if sampled is None else sampled.mean
        if (own := source.present(split, predictions, predictor.preprocessing.fitted)) is not None:
            return own
        named = {} if split.names is None else {"input": split.names}
        columns = named | task.prediction_columns(outputs, self.coverage, sampled)
        if clashes := kept.keys() & {*columns, "unusual"}:
            raise UsageError(f"cannot keep {min(clashes)!r}: the predictions have such a column")
        return kept | columns
