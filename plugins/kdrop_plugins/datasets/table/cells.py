"""Reading cells as numbers, dates and words, in the ways that people write them."""

import contextlib
import re
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdrop.data.columns import folded
from kdrop.errors import DataError
from kdrop_plugins.datasets.table.sheet import Sheet, filled

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "?", "<na>")
# As a category or a label, these may mean something.
_MISSING_NUMBER = ("none", "-", "--", "\u2013", "\u2014", ".", "n.a.")

_REWRITES = (
    (r"^\((.*\d.*)\)$", r"-\1"),  # An accountant's minus.
    (r"^(-?)[$€£¥]\s*", r"\1"),
    (r"\s*[$€£¥%]$", ""),
)
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAMED_MONTH = (
    rf"(?i)^(?:(\d\d?)[ -])?({'|'.join(_MONTHS)})[a-z]*\.?(?: (\d\d?),?)?[ -](\d{{4}})"
    r",?( \d\d?:\d\d.*)?$"
)
_GROUPING = r"[ '\x{2019}]"
_STYLES = {
    decimal: (
        rf"^[-+]?(([1-9]\d{{0,2}}(({thousands}|{_GROUPING})\d{{2,3}})*({thousands}|{_GROUPING})\d{{3}}|\d+)"
        rf"([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"
    )
    for decimal, thousands in ((".", ","), (",", r"\."))
}
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4}))([ T]\d\d?:\d\d.*)?$"
_TIME = r"(?i)^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]\.?m\.?)?$"
_CLOCK = r"(?i)(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d(?:\.\d+)?))? ?(?:(?P<half>[ap])\.?m)?"


def missing_markers(kind: str) -> tuple[str, ...]:
    """The cells, in any case, that mean "missing" in every table."""
    return (*_MISSING, *_MISSING_NUMBER) if kind in ("number", "date") else _MISSING


class Cells:
    """Typed views of a sheet's columns. Missing cells become nan, or the empty string.

    Attributes:
        habits: The `decimal` mark and `day_first` order that this sheet has shown, starting from
            those of the training file. They settle what nothing else does.
    """

    def __init__(
        self,
        sheet: Sheet,
        *,
        missing: Collection[str] = (),
        sentinels: Mapping[str, Collection[float]] | None = None,
        decimal: str | None = None,
        day_first: bool | None = None,
        habits: Mapping[str, Any] | None = None,
    ) -> None:
        self.habits = dict(habits or {})
        self.sheet, self._decimal, self._day_first = sheet, decimal, day_first
        self._missing = [*_MISSING, *(marker.strip().lower() for marker in missing)]
        self._missing_numbers = [float(m) for m in self._missing if re.fullmatch(r"-?\d+\.?\d*", m)]
        self._sentinels = {folded(name): list(own) for name, own in (sentinels or {}).items()}
        self._plain: dict[str, np.ndarray | None] = {}
        self._stripped: dict[str, pa.Array] = {}
        self._distinct: dict[str, tuple[pa.Array, np.ndarray]] = {}

    def words(self, name: str, literal: bool = False) -> pa.DictionaryArray:
        """If `literal`, only an empty cell is missing, and `NA` is a word."""
        values, codes = self._encoded(name) if literal else self.distinct(name)
        # A spreadsheet that has passed through floating point says 3.0 for 3, and TRUE for true.
        if not _matches(values, r"^-?\d+[.,]\d*[1-9]").any():
            values = pc.replace_substring_regex(values, r"^(-?\d+)[.,]0{1,2}$", r"\1")
        lower = pc.utf8_lower(values)
        values = pc.if_else(pc.is_in(lower, pa.array(["true", "false"])), lower, values)
        merged = pc.utf8_normalize(values, "NFC").dictionary_encode()
        return pa.DictionaryArray.from_arrays(merged.indices.to_numpy()[codes], merged.dictionary)

    def distinct(self, name: str) -> tuple[pa.Array, np.ndarray]:
        """The column's different cells, and which of them each row has."""
        if name not in self._distinct:
            values, codes = self._encoded(name)
            absent = pc.is_in(pc.utf8_lower(values), pa.array(self._missing))
            self._distinct[name] = pc.if_else(absent, "", values), codes
        return self._distinct[name]

    def share_of(self, name: str, kind: str) -> tuple[float, int]:
        """The share of the filled cells that are of this `kind`, and at most how many differ."""
        if self._plain_numbers(name) is not None:
            return float(kind == "number"), len(self.sheet.rows)
        values, codes = self._bare(name)
        if kind != "number":
            fits = _matches(values, _DATE if kind == "date" else _TIME)
        else:
            fits = _matches(values, _STYLES["."]) | _matches(values, _STYLES[","])
        counts = np.bincount(codes, minlength=len(values))
        return counts[fits].sum() / max(1, counts[filled(values)].sum()), int(fits.sum())

    def has_sentences(self, name: str) -> bool:
        values, codes = self.distinct(name)
        spaces = np.asarray(pc.count_substring(values, " "))
        return bool(spaces.mean() >= 2 and len(values) > min(100, len(codes) / 2))

    def has_leading_zeros(self, name: str) -> bool:
        """Whether it has cells such as 007. If any has, one of the first thousands will."""
        column = self.sheet.columns[name]
        is_text = pa.types.is_large_string(column.type)
        return is_text and bool(_matches(column[:20_000], r"^0\d+$").any())

    def numbers(self, name: str) -> np.ndarray:
        numbers = self._plain_numbers(name)
        if numbers is None:
            values, codes = self._bare(name)
            decimal = self._decimal_of(name, values, codes)
            self._refuse(
                name, codes, filled(values) & ~_matches(values, _STYLES[decimal]), "a number"
            )
            digits = pc.replace_substring_regex(values, rf"[^\d{decimal}eE-]", "")
            digits = pc.if_else(filled(values), pc.replace_substring(digits, ",", "."), "nan")
            numbers = digits.cast(pa.float64()).to_numpy()[codes]
        elif self.sheet.delimiter and (np.nan_to_num(numbers) % 1).any():
            self.habits["decimal"] = "."
        self._refuse(name, np.arange(len(numbers)), abs(numbers) > 1e30, "a finite number")
        if sentinels := self._sentinels.get(folded(name)):
            return np.where(np.isin(numbers, sentinels), np.nan, numbers)
        return np.asarray(numbers)

    def dates(self, name: str) -> np.ndarray:
        """Days since 1970, by the clock as it is written. A time of day alone is on day 0."""
        values, codes = self._bare(name)
        is_dated = _matches(values, _DATE)
        undated = values.filter(~is_dated)
        is_wrong = np.zeros(len(values), bool)
        is_wrong[~is_dated] = filled(undated) & (is_dated.any() | ~_matches(undated, _TIME))
        self._refuse(name, codes, is_wrong, "a date")
        parts = pc.extract_regex(
            pc.if_else(is_dated, values, "1970-1-1"), r"(?P<a>\d+)\D(?P<b>\d+)\D(?P<c>\d+)"
        )
        a, b, c = (field.cast(pa.int64()).to_numpy() for field in parts.flatten())
        iso = a > 99
        day_first = self._is_day_first(name, a[~iso], b[~iso], codes, ~iso & (a != b))
        year = np.where(iso, a, np.where(c > 99, c, c + np.where(c < 69, 2000, 1900)))
        month, day = np.where(iso | day_first, b, a), np.where(iso, c, a if day_first else b)
        months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1)
        impossible = (month < 1) | (month > 12) | (days.astype("datetime64[M]") != months)
        self._refuse(
            name, codes, impossible, "a date with the day first" if day_first else "a date"
        )
        moments = days.astype("float64") + _part_of_day(values)
        return np.asarray(np.where(filled(values), moments, np.nan)[codes])

    def _encoded(self, name: str) -> tuple[pa.Array, np.ndarray]:
        encoded = self.sheet.columns[name].dictionary_encode("encode")
        values = pc.fill_null(encoded.dictionary.cast(pa.large_string()), "")
        return values, encoded.indices.to_numpy()

    def _bare(self, name: str) -> tuple[pa.Array, np.ndarray]:
        """The different cells without their ornaments, and which of them each row has."""
        values, codes = self.distinct(name)
        if name not in self._stripped:
            values = pc.replace_substring(pc.utf8_normalize(values, "NFKC"), "\u2212", "-")
            for pattern, replacement in _REWRITES:
                values = pc.replace_substring_regex(values, pattern, replacement)
            absent = pc.is_in(pc.utf8_lower(values), pa.array(_MISSING_NUMBER))
            self._stripped[name] = _with_numbered_months(pc.if_else(absent, "", values))
        return self._stripped[name], codes

    def _plain_numbers(self, name: str) -> np.ndarray | None:
        """The column's numbers if they need no interpreting, which is both usual and quick."""
        if name not in self._plain:
            column, numbers = self.sheet.columns[name], None
            if pa.types.is_large_string(column.type):
                column = pc.if_else(filled(column), column, None)
                # 1.234 may be a thousand, except where commas already part the cells.
                if self._decimal == "," or (not self._decimal and self.sheet.delimiter != ","):
                    column = (
                        None if _matches(self.sheet.columns[name], _AMBIGUOUS).any() else column
                    )
            with contextlib.suppress(pa.ArrowInvalid):
                if column is not None:
                    numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
                    numbers = np.where(np.isin(numbers, self._missing_numbers), np.nan, numbers)
            self._plain[name] = numbers
        return self._plain[name]

    def _decimal_of(self, name: str, values: pa.Array, codes: np.ndarray) -> str:
        """Whether 1,234 is about one or about a thousand: ask the column, then the whole file."""
        ambiguous = _matches(values, _AMBIGUOUS)
        if (
            decimal := self._decimal
            or _evidence(values)
            or (ambiguous.any() and self._decimal_of_file)
        ):
            self.habits["decimal"] = decimal
            return decimal
        delimiter, habit = self.sheet.delimiter, self.habits.get("decimal")
        has_commas = _matches(values, ",").any()
        if delimiter == ",":
            # Such a file has decimal points, unless the training file's were commas.
            unsure = habit == "," and has_commas
            habit = None
        else:
            unsure = not habit and (delimiter == ";" or has_commas)
        if unsure and ambiguous.any():
            row = int(np.argmax(ambiguous[codes]))
            raise DataError(
                f"{self.sheet.where(row, name)}: {values[codes[row]].as_py()!r} could be about one "
                "or about a thousand. Give the decimal mark: data.decimal=. or data.decimal=,"
            )
        return habit or "."

    @cached_property
    def _decimal_of_file(self) -> str | None:
        columns = [n for n, c in self.sheet.columns.items() if pa.types.is_large_string(c.type)]
        numeric = [name for name in columns if self.share_of(name, "number")[0] > 0.9]
        marks = {_evidence(self._bare(name)[0]) for name in numeric} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _is_day_first(
        self, name: str, a: np.ndarray, b: np.ndarray, codes: np.ndarray, matters: np.ndarray
    ) -> bool:
        if self._day_first is not None:
            return self._day_first
        if (a > 12).any() or (b > 12).any():
            self.habits["day_first"] = bool((a > 12).any())
        if "day_first" not in self.habits and matters.any():
            row = int(np.argmax(matters[codes]))
            raise DataError(
                f"{self.sheet.where(row, name)}: {self.sheet.columns[name][row].as_py()!r} could "
                "have the day or the month first. Set data.day_first to true or false."
            )
        return bool(self.habits.get("day_first"))

    def _refuse(self, name: str, codes: np.ndarray, wrong: np.ndarray, expected: str) -> None:
        if wrong.any():
            row = int(np.argmax(wrong[codes]))
            cell = str(self.sheet.columns[name][row].as_py())[:60]
            raise DataError(
                f"{self.sheet.where(row, name)}: {cell!r} is not {expected}. Correct it or "
                "remove the row, list it in data.missing, or make the column a category in "
                "data.columns."
            )


def _part_of_day(values: pa.Array) -> np.ndarray:
    *clock, half = pc.extract_regex(values, _CLOCK).flatten()
    hours, minutes, seconds = (
        pc.binary_join_element_wise("0", pc.fill_null(own, "").cast(pa.string()), "")
        .cast(pa.float64())
        .to_numpy()
        for own in clock
    )
    half = pc.fill_null(half, "")
    hours = np.where(filled(half), hours % 12 + 12 * _matches(half, "[pP]"), hours)
    return np.asarray(((hours * 60 + minutes) * 60 + seconds) / 86_400)


def _with_numbered_months(values: pa.Array) -> pa.Array:
    """`2 Mar 2020` and `March 2, 2020` as `2020-3-2`."""

    def numbered(date: re.Match[str]) -> str:
        month = _MONTHS.index(date[2].lower()) + 1
        return f"{date[4]}-{month}-{date[1] or date[3] or 1}{date[5] or ''}"

    if not _matches(values, _NAMED_MONTH).any():
        return values
    return pa.array([re.sub(_NAMED_MONTH, numbered, v) for v in values.to_pylist()], values.type)


def _evidence(values: pa.Array) -> str | None:
    """The decimal mark with which more of these cells make sense, if there is one."""
    point, comma = (int(_matches(values, _STYLES[mark]).sum()) for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def _matches(values: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(values, pattern))
