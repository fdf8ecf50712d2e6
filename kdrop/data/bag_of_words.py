"""Text as the paper's log(1 + count) of the commonest words."""

from collections.abc import Collection, Sequence
from typing import Self, final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from kdrop.data.rows import Rows, fingerprint_by_reading

# A character of a script that is written without spaces.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


@final
class WordCounts:
    """How often each of `words` occurs in each document."""

    def __init__(self, counts: sparse.csr_array, words: Sequence[str]) -> None:
        self.counts, self.words = counts, list(words)

    @classmethod
    def of_tokens(cls, documents: pa.ListArray) -> Self:
        tokens = documents.flatten().dictionary_encode()
        lengths = pc.fill_null(documents.value_lengths(), 0).to_numpy()
        starts = np.concatenate([[0], np.cumsum(lengths)])
        entries = (np.ones(len(tokens), "int32"), tokens.indices.to_numpy().copy(), starts)
        counts = sparse.csr_array(entries, shape=(len(documents), len(tokens.dictionary)))
        counts.sum_duplicates()
        return cls(counts, tokens.dictionary.to_pylist())

    @classmethod
    def of_text(cls, texts: pa.Array, *, character_pairs: bool = False) -> Self:
        """Words are runs of letters and digits, in lower case.

        With `character_pairs`, a script that has no spaces gives each character and each pair.
        """
        plain = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
        spaced = pc.replace_substring_regex(plain, r"[^\pL\pN\pM]+", " ")
        if character_pairs and not pc.all(pc.string_is_ascii(spaced)).as_py():
            spaced = pc.replace_substring_regex(spaced, f"({UNSPACED}+)", r" \1 ")
            spaced = pc.replace_substring_regex(spaced, f"({UNSPACED})", r"\1 \1 \1")
        return cls.of_tokens(pc.ascii_split_whitespace(spaced))

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    def take(self, indices: np.ndarray, axis: int = 0) -> WordCounts:
        return WordCounts(self.counts[indices], self.words)

    def commonest(
        self, size: int, *, stop_words: Collection[str] = (), at_least: int = 1
    ) -> list[str]:
        """The vocabulary, by total count; ties go by the alphabet."""
        totals = np.bincount(self.counts.indices, self.counts.data, len(self.words)).tolist()
        ranked = sorted(
            (-total, word)
            for word, total in zip(self.words, totals, strict=True)
            if total >= at_least and word and word not in stop_words
        )
        return [word for _, word in ranked[:size]]

    def restricted_to(self, vocabulary: Sequence[str]) -> WordCounts:
        """The same counts with `vocabulary` for columns."""
        position = {word: column for column, word in enumerate(vocabulary)}
        pairs = [(own, position[word]) for own, word in enumerate(self.words) if word in position]
        own, new = np.array(pairs, "int32").reshape(-1, 2).T
        shape = (len(self.words), len(vocabulary))
        selection = sparse.csr_array((np.ones(len(own), "int32"), (own, new)), shape=shape)
        return WordCounts(self.counts @ selection, vocabulary)

    def features(self, vocabulary: Sequence[str]) -> sparse.csr_array:
        """log(1 + count) for each word of `vocabulary`."""
        return self.restricted_to(vocabulary).counts.astype("float32").log1p()


@final
class SparseRows(Rows):
    """A sparse matrix, made dense a few rows at a time."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        matrix.sort_indices()
        self.matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix[indices].toarray())

    def fingerprint(self) -> str:
        parts = (self.matrix.data, self.matrix.indices, self.matrix.indptr)
        return "".join(fingerprint_by_reading(part.astype("float64")) for part in parts)
