from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from kdrop.data._drift import Oddity
from kdrop.data.bag_of_words import WordCounts
from kdrop.data.columns._encoder import Encoder


@dataclass(frozen=True, kw_only=True)
class Text(Encoder):
    """log(1 + count) of each word in `vocabulary`. Its values are `WordCounts`.

    Attributes:
        character_pairs: As for `WordCounts.of_text`.
        unknown_share: How many training texts had no word of the vocabulary.
    """

    kind: str = "text"
    vocabulary: list[str]
    character_pairs: bool = False
    unknown_share: float = 0.25

    @classmethod
    def fit(cls, values: WordCounts, *, limit: int) -> Self:
        """Keep up to `limit` words. One that only a single text has is never among them."""
        texts = np.bincount(values.counts.indices, minlength=len(values.words))
        private = {word for word, count in zip(values.words, texts, strict=True) if count < 2}
        vocabulary = values.commonest(limit, stop_words=private)
        share = len(_without_words(values, vocabulary)) / len(values)
        return cls(vocabulary=vocabulary, character_pairs=True, unknown_share=share)

    @property
    def widths(self) -> tuple[int, int, int]:
        return 0, len(self.vocabulary), 0

    def indicators(self, values: WordCounts) -> sparse.csr_array:
        return values.features(self.vocabulary)

    def oddities(self, name: str, values: WordCounts) -> Iterator[Oddity]:
        unknown = _without_words(values, self.vocabulary)
        yield Oddity(name, "are blank, or have no known word", unknown, self.unknown_share, 0.05)


def _without_words(values: WordCounts, vocabulary: list[str]) -> np.ndarray:
    return np.flatnonzero(np.diff(values.restricted_to(vocabulary).counts.indptr) == 0)
