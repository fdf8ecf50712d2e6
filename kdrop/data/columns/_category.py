import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from kdrop.data._drift import Oddity
from kdrop.data.columns._encoder import Encoder, one_hot


def folded(word: str) -> str:
    """What is left of a word without its case, its Unicode form, and a closing `.` or `.0`."""
    return unicodedata.normalize("NFKC", word).casefold().removesuffix(".0").removesuffix(".")


@dataclass(frozen=True, kw_only=True)
class Category(Encoder):
    """One input for each category. Its values are an Arrow dictionary, with "" for a missing one.

    Attributes:
        categories: Each in its commonest spelling.
        spellings: Their other spellings in the training data.
        match_case: Whether a word must be spelled exactly so, and not only be `folded` alike.
        pooled_share: How many training values were too rare to keep. If any were, they and unseen
            ones share a last input; otherwise an unseen one is all zeros.
        blank_share: How many were missing.
        indexed: Give the category's position instead, with one past the last for any other value.
        is_constant: Whether all training rows got the same input, so that there is none.
        complete: In a run of format 1, whether every category was kept.
    """

    kind: str = "category"
    categories: list[str]
    spellings: list[str] = field(default_factory=list)
    match_case: bool = False
    pooled_share: float = 0.0
    blank_share: float | None = None
    indexed: bool = False
    is_constant: bool = False
    complete: bool = True

    @classmethod
    def fit(
        cls, values: pa.DictionaryArray, *, limit: int, one_hot: int | None, match_case: bool
    ) -> Self:
        """Keep up to `limit` categories. With more than `one_hot` of them, it is `indexed`."""
        counts = np.bincount(values.indices, minlength=len(values.dictionary)).tolist()
        spelled = sorted(zip(values.dictionary.to_pylist(), counts, strict=True), key=_commonest)
        usual, totals = dict[str, str](), Counter[str]()
        for word, count in spelled:
            totals[usual.setdefault(word if match_case else folded(word), word)] += count
        least = int(np.clip(len(values) // 200, 2, 5))
        kept = [word for word, total in sorted(totals.items(), key=_commonest) if total >= least]
        kept, others = kept[:limit], [word for word, n in spelled if n and word not in totals]
        pooled, known = len(values) - sum(totals[word] for word in kept), {*map(folded, kept)}
        return cls(
            categories=kept,
            spellings=[word for word in others if folded(word) in known],
            match_case=match_case,
            pooled_share=pooled / len(values),
            blank_share=totals[""] / len(values),
            indexed=one_hot is not None and len(kept) > one_hot,
            is_constant=len(kept) + bool(pooled) < 2,
        )

    @property
    def widths(self) -> tuple[int, int, int]:
        if self.is_constant or self.indexed:
            return 0, 0, int(not self.is_constant)
        return 0, len(self.categories) + bool(self.pooled_share), 0

    def position(self, word: str) -> int:
        """A word's place among the categories, or one past the last."""
        if word in self._exact or self.match_case:
            return self._exact.get(word, len(self.categories))
        return self._alike.get(folded(word), len(self.categories))

    def indicators(self, values: pa.DictionaryArray) -> sparse.csr_array:
        if not (width := self.widths[1]):
            return super().indicators(values)
        positions = self._positions(values)
        return one_hot(np.where(positions < width, positions, -1), width)

    def indices(self, values: pa.DictionaryArray) -> list[np.ndarray]:
        return [self._positions(values)] if self.widths[2] else []

    def oddities(self, name: str, values: pa.DictionaryArray) -> Iterator[Oddity]:
        is_blank = (values.dictionary.to_numpy(zero_copy_only=False) == "")[values.indices]
        is_unseen = self._positions(values) == len(self.categories)
        if self.blank_share is not None:
            yield Oddity(name, "are blank", np.flatnonzero(is_blank), self.blank_share)
            is_unseen &= ~is_blank
        problem = "hold categories unseen in training" + (", or rare" if self.pooled_share else "")
        if any(word.isdigit() and word.startswith("0") and word != "0" for word in self.categories):
            problem += "; have the codes lost their leading zeros?"
        yield Oddity(
            name, problem, np.flatnonzero(is_unseen), self.pooled_share if self.complete else 0.3
        )

    def _positions(self, values: pa.DictionaryArray) -> np.ndarray:
        return np.array([*map(self.position, values.dictionary.to_pylist())], int)[values.indices]

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.categories)}

    @cached_property
    def _alike(self) -> dict[str, int]:
        return {folded(word): position for word, position in reversed(self._exact.items())}


def _commonest(pair: tuple[str, int]) -> tuple[int, str]:
    return -pair[1], pair[0]
