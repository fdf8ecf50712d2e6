"""Telling from a file's first lines how its table is laid out."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

_DELIMITERS = "\t;,|"
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # A cell may be a whole document.


@dataclass(frozen=True)
class Dialect:
    """How a text file writes its table.

    Attributes:
        first_line: Where the table starts, below any titles, counting from 0.
        spaced_quotes: Whether there are spaces before opening quotes.
    """

    delimiter: str
    width: int
    first_line: int
    spaced_quotes: bool


def sniff(lines: list[str], delimiter: str | None, expected: Collection[str]) -> Dialect | None:
    """`None` if there is nothing but blank lines. `expected` are names that the header may have."""
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', "".join(lines[:1])):  # Excel's own hint.
        delimiter, lines = delimiter or declared[1], ["\n", *lines[1:]]
    delimiter = delimiter or max(_DELIMITERS, key=lambda option: _regularity(lines, option))
    rows = _split(lines, delimiter)
    if not rows:
        return None
    widths = Counter(map(len, rows.values()))
    width = max(widths, key=lambda width: (widths[width], width))
    counts = {start: sum(bool(cell.strip()) for cell in row) for start, row in rows.items()}
    # A title fills few cells, whether or not it was padded to the table's width.
    half = statistics.median(counts.values()) / 2
    full = [
        start for start, n in counts.items() if n > half and (len(rows[start]) >= width or n > 2)
    ]
    names = {name for name in expected if name and not _NUMBER.fullmatch(name)}
    named = [start for start in full[:10] if names & {cell.strip() for cell in rows[start]}]
    unskipped = _split(lines, delimiter, skip_spaces=False).values()
    spaced = delimiter != "\t" and any(re.match(' +"', cell) for row in unskipped for cell in row)
    return Dialect(delimiter, width, (named or full or [*rows])[0], spaced)


def is_header(
    top: Sequence[str], below: Sequence[Sequence[str]], expected: Collection[str]
) -> bool:
    """Names differ from what is below them: they do not recur, and are not numbers over numbers."""
    columns = list(zip(top, below, strict=True))
    words = [(cell, column) for cell, column in columns if cell and not _NUMBER.fullmatch(cell)]
    new = [(cell, column) for cell, column in words if cell not in column]
    for cell, column in new:
        over_numbers = column and all(map(_NUMBER.fullmatch, column[:20]))
        if cell in expected or (over_numbers and cell[0].isalpha() and len(cell) > 3):
            return True
    if len(new) < len(words):
        return False
    if len(words) == sum(map(bool, top)) or list(top) == [str(i) for i in range(len(top))]:
        return True
    # Some names are numbers, such as years. A word that stands over a few classes gives it away.
    asked_for = any(cell in expected and cell.isdigit() and int(cell) >= len(top) for cell in top)
    return asked_for or any(len(set(column)) <= len(column) / 10 for _, column in new)


def _split(lines: Sequence[str], delimiter: str, skip_spaces: bool = True) -> dict[int, list[str]]:
    """The rows that hold anything, by the line on which each starts."""
    quote = None if delimiter == "\t" else '"'
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=skip_spaces)
    rows, start = {}, 0
    for row in reader:
        if any(cell.strip() for cell in row):
            rows[start] = row
        start = reader.line_num
    return rows


def _regularity(lines: Sequence[str], delimiter: str) -> float:
    """The share of rows that this delimiter cuts into the commonest number of pieces."""
    widths = Counter(map(len, _split(lines, delimiter).values()))
    several = max((count for width, count in widths.items() if width > 1), default=0)
    return several / widths.total() if 2 * several >= widths.total() > 0 else 0
