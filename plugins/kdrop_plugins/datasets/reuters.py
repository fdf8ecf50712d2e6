import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, final

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from kdrop.data import Dataset, DataSource, Rows, Signature, Split
from kdrop.errors import DataError

if TYPE_CHECKING:
    from kdrop.data.bag_of_words import WordCounts

_STORIES_IN_RCV1 = 804_414
_BLOCK_BYTES = 2**25
_STORY = re.compile(rb"^\.I +(\d+)\s+\.W\b", re.MULTILINE)


@final
class Reuters(DataSource):
    """Reuters RCV1-v2 stories with one second-level topic, as bags of words.

    Attributes:
        path: A folder with the `lyrl2004_tokens_*` files, `rcv1-v2.topics.qrels` and
            `rcv1.topics.hier.orig`, gzipped or not, and perhaps the stop list `english.stop`.
        classes: How many topics to keep, after dropping the largest.
        words: The size of the vocabulary.
        split_seed: Fixes the even split into training and test stories.
    """

    path: Path | None = None
    classes: int = Field(default=50, ge=2)
    words: PositiveInt = 2000
    split_seed: NonNegativeInt = 0

    def signature(self) -> Signature:
        return Signature((self.words,), self.classes)

    def load(self) -> Dataset:
        from scipy import sparse

        from kdrop.data.bag_of_words import WordCounts
        from kdrop.data.cache import cached

        tokens, qrels, hierarchy = self._find("lyrl2004_tokens*"), self._qrels(), self._hierarchy()
        arrays = cached(
            "reuters",
            [*tokens, qrels, hierarchy],
            self.classes,
            lambda: self._prepare(tokens, qrels, hierarchy),
        )
        words = arrays["words"].tobytes().decode().split("\n")
        entries = (arrays["data"], arrays["indices"], arrays["indptr"])
        counts = sparse.csr_array(entries, shape=(len(arrays["labels"]), len(words)))
        stories = Split(WordCounts(counts, words), arrays["labels"])
        order = np.random.default_rng(self.split_seed).permutation(len(stories))
        train, test = (stories.subset(np.sort(half)) for half in np.array_split(order, 2))
        whole = arrays["stories"] == _STORIES_IN_RCV1
        as_published = whole and (self.classes, self.words) == (50, 2000)
        return Dataset(
            train,
            test,
            classes=arrays["classes"].tolist(),
            benchmark="rcv1-v2" if as_published else None,
            notes={"stories": f"{len(stories):,} kept of {int(arrays['stories']):,}"},
        )

    def fit(self, train: Split) -> list[str]:
        stop_words: set[str] = set()
        for file in self._matches("english.stop*"):
            with _opened(file) as content:
                stop_words.update(content.read().decode().split())
        vocabulary = train.inputs.commonest(self.words, stop_words=stop_words)
        if len(vocabulary) < self.words:
            raise DataError(
                f"data.words is {self.words}, but the stories have only {len(vocabulary)}"
            )
        return list(vocabulary)

    def encode(self, inputs: Any, fitted: list[str]) -> Rows:
        import pyarrow as pa

        from kdrop.data.bag_of_words import SparseRows, WordCounts

        if not isinstance(inputs, WordCounts):  # Stories as text, already stemmed.
            inputs = WordCounts.of_text(pa.array(inputs, pa.string()))
        return SparseRows(inputs.features(fitted))

    def read(self, path: Path, fitted: list[str], *, labelled: bool) -> Split:
        ids, counts = _merged(list(_read_tokens(path)))
        if not labelled:
            return Split(counts, names=[str(story) for story in ids])
        topics = _read_topics(self._qrels(), self._hierarchy())
        classes = self._choose_classes(topics)
        kept = np.flatnonzero([topics.get(story) in classes for story in ids.tolist()])
        return Split(counts.take(kept), np.array([topics[story] for story in ids[kept].tolist()]))

    def _prepare(
        self, token_files: list[Path], qrels: Path, hierarchy: Path
    ) -> dict[str, np.ndarray]:
        topics = _read_topics(qrels, hierarchy)
        classes = self._choose_classes(topics)
        label_of = {
            story: classes.index(topic) for story, topic in topics.items() if topic in classes
        }
        blocks, stories = [], set()
        for ids, counts in (block for file in token_files for block in _read_tokens(file)):
            kept = np.flatnonzero([story in label_of for story in ids.tolist()])
            blocks.append((ids[kept], counts.take(kept)))
            stories.update(ids.tolist())
        ids, counts = _merged(blocks)
        # By story number, once each: a folder may hold two copies of a file.
        unique, first = np.unique(ids, return_index=True)
        matrix = counts.counts[first]
        return {
            "data": matrix.data,
            "indices": matrix.indices,
            "indptr": matrix.indptr,
            "words": np.frombuffer("\n".join(counts.words).encode(), "uint8"),
            "labels": np.array([label_of[story] for story in unique.tolist()], "int32"),
            "classes": np.array(classes),
            "stories": np.array(len(stories)),
        }

    def _choose_classes(self, topics: dict[int, str]) -> list[str]:
        """The paper drops the largest class, which holds a quarter of the stories."""
        sizes = Counter(topics.values())
        ranked = sorted(sizes, key=lambda topic: (-sizes[topic], topic))[1:]
        if len(ranked) < self.classes:
            raise DataError(
                f"data.classes is {self.classes}, but only {len(ranked)} topics are left"
            )
        return sorted(ranked[: self.classes])

    def _qrels(self) -> Path:
        return self._find("*topics.qrels*")[0]

    def _hierarchy(self) -> Path:
        """The expanded one puts a level above the paper's classes, so would give other ones."""
        files = self._find("*topics.hier*")
        original = [file for file in files if "expanded" not in file.name]
        if not original:
            raise DataError(f"{self.path} has {files[0].name}, but rcv1.topics.hier.orig is needed")
        return next((file for file in original if ".orig" in file.name), original[0])

    def _find(self, pattern: str) -> list[Path]:
        files = self._matches(pattern)
        if not files:
            raise DataError(f"{self.path} has no file like {pattern}")
        return files

    def _matches(self, pattern: str) -> list[Path]:
        """A mirror of the corpus's site has a folder for each appendix, as in `a12-token-files`."""
        if self.path is None:
            raise DataError("RCV1-v2 cannot be fetched; add data.path=FOLDER with its token files")
        found = [*self.path.glob(pattern), *self.path.glob(f"a[0-9][0-9]-*/{pattern}")]
        files = sorted(file for file in found if file.is_file())
        return [file for file in files if file.suffix != ".gz" or file.with_suffix("") not in files]


def _read_topics(qrels: Path, hierarchy: Path) -> dict[int, str]:
    """Each story that has exactly one second-level topic, with that topic."""
    with _opened(hierarchy) as file:
        links = re.findall(r"parent:\s*(\S+)\s+child:\s*(\S+)", file.read().decode())
    parent = {child: above for above, child in links}

    def second_level(topic: str) -> str | None:
        while topic in parent and parent.get(parent[topic]) != "Root":
            topic = parent[topic]
        return topic if topic in parent else None

    group = {topic.encode(): second_level(topic) for topic in parent}
    topics: dict[int, str] = {}
    with _opened(qrels) as file:
        for number, fields in enumerate(map(bytes.split, file), 1):
            if fields and (len(fields) != 3 or fields[0] not in group or not fields[1].isdigit()):
                raise DataError(
                    f"{qrels}:{number}: expected a topic of {hierarchy.name}, a story and 1"
                )
            if fields and (topic := group[fields[0]]):
                story = int(fields[1])
                topics[story] = topic if topics.get(story, topic) == topic else ""
    return {story: topic for story, topic in topics.items() if topic}


def _read_tokens(path: Path) -> Iterator[tuple[np.ndarray, "WordCounts"]]:
    """Story numbers and word counts, a block of the file at a time."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from kdrop.data.bag_of_words import WordCounts

    with _opened(path) as file:
        block = file.read(_BLOCK_BYTES).removeprefix(b"\xef\xbb\xbf")
        while True:
            more = file.read(_BLOCK_BYTES)
            end = max(block.rfind(b"\n.I "), 0) if more else len(block)
            before, *parts = _STORY.split(block[:end])
            if before.strip() or not (parts or more):
                raise DataError(
                    f"{path} is not a token file: each story must begin '.I NUMBER', '.W'"
                )
            texts = pa.array([text.decode() for text in parts[1::2]], pa.string())
            yield (
                np.array(parts[::2], "int64"),
                WordCounts.of_tokens(pc.ascii_split_whitespace(texts)),
            )
            if not more:
                return
            block = block[end:] + more


def _merged(blocks: list[tuple[np.ndarray, "WordCounts"]]) -> tuple[np.ndarray, "WordCounts"]:
    from scipy import sparse

    from kdrop.data.bag_of_words import WordCounts

    words = sorted({word for _, counts in blocks for word in counts.words})
    matrix = sparse.vstack([counts.restricted_to(words).counts for _, counts in blocks], "csr")
    return np.concatenate([ids for ids, _ in blocks]), WordCounts(matrix, words)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as start:  # A browser may unpack a download and keep its name.
        opener: Any = gzip.open if start.read(2) == b"\x1f\x8b" else open
    try:
        with opener(path, "rb") as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeDecodeError) as error:
        raise DataError(f"{path} is damaged or cut short: {error}") from error
