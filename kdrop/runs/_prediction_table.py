"""A run's predictions as CSV."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from kdrop.runs._run import Run

Columns = Mapping[str, Any]

_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]*$)")


def prediction_columns(run: Run, path: Path, samples: int | None = None, seed: int = 0) -> Columns:
    """One row for each input in `path`: the prediction, then probabilities and any uncertainty."""
    split, classes, extra = run.read(path, labelled=False), run.classes, {}
    if samples is None:
        outputs = run.predict(split.inputs)
    else:
        found = run.uncertainty(split.inputs, samples, seed)
        outputs = found.mean
        if classes:
            extra = {"entropy": found.entropy, "mutual_information": found.mutual_information}
        else:
            extra = _numbered("sd", found.sd)
    own = run.recipe.data.present(split, outputs, run.preprocessing.fitted)
    if own is not None:
        return own
    named = {} if split.names is None else {"input": split.names}
    if classes is None:
        return named | _numbered("prediction", outputs) | extra
    prediction = np.array(classes, object)[outputs.argmax(axis=1)]
    probabilities = {f"p_{name}": column for name, column in zip(classes, outputs.T, strict=True)}
    return named | {"prediction": prediction} | probabilities | extra


def write_csv(columns: Columns, file: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    arrays, needs_quotes = [], False
    for values in columns.values():
        array = pa.array(values)
        if pa.types.is_string(array.type):
            encoded = array.dictionary_encode()
            words = [as_text(word) for word in encoded.dictionary.to_pylist()]
            needs_quotes |= any(re.search('[",\r\n]|^$', word) for word in words)
            array = pa.array(words, pa.string()).take(encoded.indices)
        arrays.append(array)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(as_text, columns))
    file.write(header.getvalue().encode())
    options = arrow_csv.WriteOptions(
        include_header=False, quoting_style="needed" if needs_quotes else "none"
    )
    arrow_csv.write_csv(pa.table(arrays, names=list(columns)), file, options)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula.

    >>> [as_text(cell) for cell in ("=1+1", "-1", "-x", "+", "yes")]
    ["'=1+1", '-1', "'-x", '+', 'yes']
    """
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _numbered(name: str, values: np.ndarray) -> dict[str, Any]:
    """The first column goes by the plain name, and any others by their number."""
    return {f"{name}_{i + 1}" if i else name: column for i, column in enumerate(values.T)}
