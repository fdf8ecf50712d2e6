"""Columns as CSV, with users' text kept as text."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import IO, Any

from kdrop._base.text import FORMULA, escape_formula

Columns = Mapping[str, Any]


def write_csv(parts: Iterable[Columns], file: IO[bytes]) -> None:
    """Each part has the same columns, and some of the rows."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv as arrow_csv

    for number, columns in enumerate(parts):
        if not number:
            header = io.StringIO()
            csv.writer(header, lineterminator="\n").writerow(map(escape_formula, columns))
            file.write(header.getvalue().encode())
        arrays, needs_quotes = [], False
        for values in columns.values():
            array = pa.array(values)
            if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
                array = pc.replace_substring_regex(array, FORMULA, r"'\0", max_replacements=1)
                if file.isatty():
                    array = pc.replace_substring_regex(array, r"\p{Cc}", " ")
                # A row of one empty cell would be a blank line.
                special = '[",\r\n]' if len(columns) > 1 else '[",\r\n]|^$'
                needs_quotes |= bool(pc.any(pc.match_substring_regex(array, special)).as_py())
            arrays.append(array)
        quoting = "needed" if needs_quotes else "none"
        options = arrow_csv.WriteOptions(include_header=False, quoting_style=quoting)
        arrow_csv.write_csv(pa.table(arrays, names=list(columns)), file, options)
