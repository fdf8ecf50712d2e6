"""What a careful colleague would notice in a table before training on it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from kdrop.data.columns import folded
from kdrop_plugins.datasets.table.guessing import ID_NAME, TIME_NAME
from kdrop_plugins.datasets.table.leaks import Evidence
from kdrop_plugins.datasets.table.values import Values

_ROW_NAME = re.compile(r"(?i)^(column0|unnamed.*|#|n|.*\b(no|nr|num|number|index|idx|row|obs)\.?)$")
_PERSON_NAME = re.compile(
    r"(?i)^(customer|client|user|patient|subject|participant|person|member|household|student"
    r"|speaker|account|session|e-?mail)([ _.-]?(id|no|nr|number|code|name|key|address))?$"
)
_NINES = re.compile(r"-1|-9+|99+|-?9999+\.9+")
_MIN_GROUPS = 20
_MAX_ROWS_PER_GROUP = 25


@dataclass
class Audit:
    """`run` fills in the options that the table calls for, and remarks on each."""

    values: Values
    evidence: Evidence
    remarks: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    sentinels: dict[str, list[float]] = field(default_factory=dict)
    group: str | None = None

    def run(self, chosen: set[str], match_case: set[str]) -> None:
        """The `chosen` columns are those that the user has asked for by name."""
        free = [name for name in self.values.kinds if name not in chosen]
        if groups := [name for name in free if self._is_repeated_id(name)]:
            self._split_by(
                min(groups, key=lambda name: (not _PERSON_NAME.match(name), self._levels(name)))
            )
        for name in free:
            if name != self.group and (reason := self._why_useless(name)):
                self.ignore.append(name)
                self.remarks.append(f"Left out {name!r}: {reason}.")
        used = {name: kind for name, kind in self.values.kinds.items() if name not in self.ignore}
        for name, kind in used.items():
            if kind == "number":
                self._look_for_odd_cells(name)
            elif kind == "category" and name not in match_case:
                self._look_for_spellings(name)
        for name, how in self.evidence.leaks().items():
            if name in used:
                self.remarks.append(
                    f"{name!r} is a likely leak: {how}. If it is not known when you predict, add "
                    "it to `ignore`, or the scores will be too good."
                )
        self._offer_time([name for name, kind in used.items() if kind == "date"])

    def _codes(self, name: str) -> np.ndarray:
        """Equal where the filled cells are."""
        column = self.values.columns[name]
        if self.values.kinds[name] != "category":
            return np.asarray(column[~np.isnan(column)])
        is_filled = column.dictionary.to_numpy(zero_copy_only=False) != ""
        return np.asarray(column.indices)[is_filled[column.indices]]

    def _levels(self, name: str) -> int:
        return len(np.unique(self._codes(name)))

    def _is_repeated_id(self, name: str) -> bool:
        """Many small groups, named like an id or else with much the same label in each."""
        is_person = bool(_PERSON_NAME.match(name))
        if self.values.kinds[name] != "category" and not (
            is_person and self.values.kinds[name] == "number"
        ):
            return False
        levels, rows = self._levels(name), len(self._codes(name))
        if levels < _MIN_GROUPS or rows < 1.05 * levels or rows < len(self.values) / 2:
            return False
        if is_person or rows > _MAX_ROWS_PER_GROUP * levels:
            return is_person
        is_telling = self.evidence.unexplained(name) < levels / rows + 0.1
        return bool(ID_NAME.search(name)) or (is_telling and rows >= 2 * levels)

    def _split_by(self, name: str) -> None:
        self.group = name
        self.ignore.append(name)
        self.remarks.append(
            f"{name!r} looks like an id that repeats: {len(self.values):,} rows have "
            f"{self._levels(name):,} values of it. It is left out, and the rows of each value stay "
            "on one side of the split, so the scores are those for new ones."
        )

    def _why_useless(self, name: str) -> str | None:
        kind, rows = self.values.kinds[name], len(self.values)
        if kind == "text":
            return None
        codes, levels = self._codes(name), self._levels(name)
        if levels + (len(codes) < rows) == 1:
            return "it is the same in every row"
        if kind == "category" and (levels == rows or levels > max(20, rows / 2)):
            return "nearly every row has its own value"
        if kind != "number" or levels < max(20, 0.9 * rows) or TIME_NAME.search(name):
            return None
        counts_up = np.mean(np.diff(codes) == 1) > 0.8
        numbers_rows = (codes % 1 == 0).all() and (counts_up or np.ptp(codes) < rows)
        is_named = _ROW_NAME.match(name.replace("_", " ")) or _PERSON_NAME.match(name)
        # A dose that was raised row by row counts up too, but has something to say.
        if numbers_rows and (is_named or self.evidence.unexplained(name) > 0.9):
            return "it looks like a row id"
        return "it looks like an id" if _PERSON_NAME.match(name) else None

    def look_at_label(self, name: str, numbers: np.ndarray) -> None:
        """A label can be neither missing nor bounded, so only the user can mend it."""
        for _, _, finding in self._odd_cells(numbers):
            self.remarks.append(
                f"The label {name!r} {finding} It is learned as it stands; if it means missing or "
                "is a slip, remove those rows."
            )

    def _look_for_odd_cells(self, name: str) -> None:
        for value, is_sentinel, finding in self._odd_cells(self.values.columns[name]):
            if is_sentinel:
                self.sentinels.setdefault(name, []).append(value)
                verdict = "It is taken to mean missing; see `sentinels`."
            else:
                verdict = "It is kept, and bounded; correct it if it is a slip."
            self.remarks.append(f"{name!r} {finding} {verdict}")

    def _odd_cells(self, column: np.ndarray) -> Iterator[tuple[float, bool, str]]:
        """Each extreme that stands apart, whether it looks like a sentinel, and where it is."""
        levels = np.unique(column[~np.isnan(column)])
        for odd, rest in ((levels[-1:], levels[:-1]), (levels[:1], levels[1:])):
            if len(rest) < 3:
                return
            value, at = float(odd[0]), np.flatnonzero(column == odd[0])
            gap = np.abs(rest - value).min() / np.ptp(rest)
            is_code = bool(_NINES.fullmatch(f"{value:.15g}")) and gap > (2 if value > 0 else 0.5)
            is_sentinel = is_code and (len(at) > 1 or gap > 10)
            if is_sentinel or (gap > 100 and len(rest) >= 20):
                others = f"its other values go from {rest[0]:.4g} to {rest[-1]:.4g}"
                yield value, is_sentinel, f"has {value:.15g} in {self._rows(at)}, while {others}."

    def _rows(self, positions: np.ndarray) -> str:
        assert self.values.cells
        listed = ", ".join(map(str, self.values.cells.sheet.rows[positions[:5]]))
        more = f" and {len(positions) - 5:,} more" if len(positions) > 5 else ""
        return f"row {listed}" if len(positions) == 1 else f"rows {listed}{more}"

    def _look_for_spellings(self, name: str) -> None:
        if alike := similar_spellings(self.values.columns[name].dictionary.to_pylist()):
            self.remarks.append(
                f"In {name!r}, {alike} count as one. If case matters, list it in `match_case`."
            )

    def _offer_time(self, dates: list[str]) -> None:
        # Times of day alone all fall on day 0.
        if spanning := [name for name in dates if np.nanmax(self.values.columns[name]) > 1]:
            # Beside a group, time holds out the groups that began last, not the latest rows.
            change = "replace `group` with" if self.group else "add"
            self.remarks.append(
                f"{spanning[0]!r} holds dates. A shuffled split scores the past from the future, "
                "which flatters a forecast. To test on the latest rows instead, "
                f"{change} `time: {spanning[0]}` under `split`."
            )


def similar_spellings(words: list[str]) -> str:
    """Some words that differ only in case or the like, in a phrase, if any do."""
    groups: dict[str, list[str]] = {}
    for word in words:
        groups.setdefault(folded(word), []).append(word)
    return " and ".join(map(repr, next((g[:3] for g in groups.values() if len(g) > 1), [])))
