"""Predictions as CSV."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from kdrop._base.text import escape_formula
from kdrop.inference._predictor import Predictor

Columns = Mapping[str, Any]


def prediction_columns(
    predictor: Predictor, path: Path, samples: int | None = None, seed: int = 0
) -> Columns:
    """One row for each input in `path`: the prediction, then probabilities and any uncertainty."""
    split, task, spread = predictor.read(path, labelled=False), predictor.task, {}
    if samples is None:
        predictions = predictor.predict(split.inputs)
    else:
        uncertainty = predictor.uncertainty(split.inputs, samples, seed)
        predictions, spread = uncertainty.mean, task.uncertainty_columns(uncertainty)
    preprocessing = predictor.preprocessing
    if (own := preprocessing.source.present(split, predictions, preprocessing.fitted)) is not None:
        return own
    named = {} if split.names is None else {"input": split.names}
    return named | task.prediction_columns(predictions) | spread


def write_csv(columns: Columns, file: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    arrays, needs_quotes = [], False
    for values in columns.values():
        array = pa.array(values)
        if pa.types.is_string(array.type):
            encoded = array.dictionary_encode()
            words = [escape_formula(word) for word in encoded.dictionary.to_pylist()]
            needs_quotes |= any(re.search('[",\r\n]|^$', word) for word in words)
            array = pa.array(words, pa.string()).take(encoded.indices)
        arrays.append(array)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(escape_formula, columns))
    file.write(header.getvalue().encode())
    options = arrow_csv.WriteOptions(
        include_header=False, quoting_style="needed" if needs_quotes else "none"
    )
    arrow_csv.write_csv(pa.table(arrays, names=list(columns)), file, options)
