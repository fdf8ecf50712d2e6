"""Reading a prepared TFDS split by index, for one too large or too uneven to hold as an array."""

import hashlib
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, final

import numpy as np

from kdrop.data import Rows, Split
from kdrop.data.cache import cached
from kdrop.errors import DataError
from kdrop_plugins.datasets import pictures
from kdrop_plugins.datasets.tfds_access import import_tfds

_HEADER, _FOOTER = 12, 4  # A TFRecord is its length, a checksum, its content and another checksum.


def read_records(builder: Any, split: str, size: int | None) -> Split:
    """With `size`, the inputs are pictures to scale to it."""
    parts = builder.info.splits[split].file_instructions
    files = [Path(part.filename) for part in parts]
    if not all("tfrecord" in file.name for file in files):
        raise DataError(f"{builder.name} must be prepared as TFRecord files to be streamed")
    reader = _Reader(builder, files, size)

    def make_index() -> dict[str, np.ndarray]:
        places, targets = [], []
        for number, part in enumerate(parts):
            spans = list(_spans(files[number]))[part.skip :]
            for start, length in spans if part.take < 0 else spans[: part.take]:
                content = reader.content(number, start, length)
                places.append((number, start, length, zlib.crc32(content)))
                targets.append(reader.parse(content)[1])
        return {"places": np.array(places), "targets": np.array(targets)}

    index = cached("records", files, split, make_index)
    return Split(_Records(reader, index["places"]), index["targets"])


def _spans(path: Path) -> Iterator[tuple[int, int]]:
    with path.open("rb") as file:
        while len(header := file.read(_HEADER)) == _HEADER:
            (length,) = struct.unpack_from("<Q", header)
            yield file.tell(), length
            file.seek(length + _FOOTER, 1)


class _Reader:
    def __init__(self, builder: Any, files: list[Path], size: int | None) -> None:
        self.files, self.size = files, size
        self.features, self.keys = builder.info.features, builder.info.supervised_keys[:2]
        unwanted = [
            key for key in self.features if key not in self.keys or (size and key == self.keys[0])
        ]
        self.decoders = {key: import_tfds().decode.SkipDecoding() for key in unwanted}

    def content(self, number: int, start: int, length: int) -> bytes:
        with self.files[number].open("rb") as file:
            file.seek(start)
            content = file.read(length)
        if len(content) < length:
            raise DataError(f"{self.files[number]} is cut short")
        return content

    def parse(self, content: bytes) -> list[Any]:
        example = self.features.deserialize_example_np(content, decoders=self.decoders)
        return [example[key] for key in self.keys]

    def inputs(self, number: int, start: int, length: int, _: int) -> np.ndarray:
        value = self.parse(self.content(number, start, length))[0]
        if self.size is None:
            return np.asarray(value)
        return pictures.decode(bytes(value), self.size, f"at byte {start} of {self.files[number]}")


@final
class _Records(Rows):
    def __init__(self, reader: _Reader, places: np.ndarray) -> None:
        self.reader, self.places = reader, places
        first = reader.inputs(*places[0])
        self.shape, self.dtype = (len(places), *first.shape), first.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return np.stack([self.reader.inputs(*place) for place in self.places[indices].tolist()])

    def subset(self, indices: np.ndarray) -> "_Records":
        return _Records(self.reader, self.places[indices])

    def fingerprint(self) -> str:
        return f"{self.shape} {hashlib.sha256(self.places[:, 3].tobytes()).hexdigest()}"
