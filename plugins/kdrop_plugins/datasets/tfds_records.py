"""Reading a prepared TFDS split by index, for one too large or too uneven to hold as an array."""

import contextlib
import hashlib
import itertools
import struct
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple, final

import numpy as np

from kdrop import backend
from kdrop.data import Rows, Split
from kdrop.data.cache import cached
from kdrop.errors import DataError
from kdrop_plugins.datasets.image_decoding import PixelRange, measure
from kdrop_plugins.datasets.image_rows import ImageRows, in_parallel
from kdrop_plugins.datasets.tfds_access import (
    array_record_reader,
    explaining_damage,
    file_format,
    import_tfds,
    shards,
)
from kdrop_plugins.datasets.tfds_features import Keys

_HEADER, _FOOTER = 12, 4  # A TFRecord is its length, a checksum, its content and another checksum.


class _Place(NamedTuple):
    """Where a record is. `start` counts bytes in a TFRecord file, and records in an ArrayRecord."""

    shard: int
    start: int
    length: int
    checksum: int


def read_records(builder: Any, split: str, keys: Keys, size: int | None) -> Split:
    """With `size`, the inputs are images to scale to it."""
    if file_format(builder) not in ("tfrecord", "array_record"):
        raise DataError(f"to be streamed, {builder.name} must be TFRecord or ArrayRecord files")
    records = _Records(builder, split, keys)
    if size is None:
        return Split(_TensorRows(records, np.arange(len(records.places))), records.targets)
    images = ImageRows(records, np.arange(len(records.places)), size, reread=True)
    return Split(images, records.targets)


@final
class _Records:
    """The records of a split. If the inputs are images, this is their `ImageStore`."""

    def __init__(self, builder: Any, split: str, keys: Keys) -> None:
        assert isinstance(keys.inputs, str)  # Columns are always read whole.
        self.input_key, self.label_key = keys.inputs, keys.label
        self.features = builder.info.features
        features_dict = import_tfds().features.FeaturesDict
        self.decoders = {key: features_dict({key: self.features[key]}) for key in keys}
        self.example_type = backend.tensorflow_for_data().train.Example
        self.is_tfrecord = file_format(builder) == "tfrecord"
        self.parts = shards(builder, split)
        self.files = [Path(part.filename) for part in self.parts]
        index = cached("records", self.files, (split, keys), self._make_index)
        self.places, self.targets = index["places"], index["targets"]

    def tensor(self, position: int) -> np.ndarray:
        return np.asarray(self._decode(self._example(position), self.input_key))

    def content(self, position: int) -> bytes:
        return self._example(position).features.feature[self.input_key].bytes_list.value[0]

    def name(self, position: int) -> str:
        place = _Place(*self.places[position].tolist())
        return f"the image at position {place.start} of {self.files[place.shard]}"

    def check(self) -> None:
        """A prepared data set is mended by preparing it again, so one bad image says enough."""

    def pixel_range(self, positions: np.ndarray) -> PixelRange | None:
        if self.features[self.input_key].np_dtype == np.uint8:
            return None
        return PixelRange.covering(
            in_parallel(lambda at: measure(self.content(at), self.name(at)), positions)
        )

    def fingerprint(self, positions: np.ndarray, size: int) -> str:
        return self.digest(positions, (len(positions), size, size, 3))

    def digest(self, positions: np.ndarray, shape: tuple[int, ...]) -> str:
        checksums = self.places[positions, _Place._fields.index("checksum")]
        return f"{shape} {hashlib.sha256(checksums.tobytes()).hexdigest()}"

    def _example(self, position: int) -> Any:
        place = _Place(*self.places[position].tolist())
        file = self.files[place.shard]
        with explaining_damage(file):
            if self.is_tfrecord:
                with file.open("rb") as opened:
                    opened.seek(place.start)
                    record = opened.read(place.length)
            else:
                with array_record_reader(file) as reader:
                    (record,) = reader.read([place.start])
            return self.example_type.FromString(record)

    def _decode(self, example: Any, key: str) -> Any:
        """One feature. The others are dropped first, since TFDS cannot skip every kind."""
        fields = example.features.feature
        for other in [name for name in fields if name != key and not name.startswith(f"{key}/")]:
            del fields[other]
        return self.decoders[key].deserialize_example_np(example.SerializeToString())[key]

    def _make_index(self) -> dict[str, np.ndarray]:
        places: list[_Place] = []
        targets = []
        scan = _scan_tfrecord if self.is_tfrecord else _scan_array_record
        for shard, (part, file) in enumerate(zip(self.parts, self.files, strict=True)):
            expected = len(places) + part.take
            with explaining_damage(file), contextlib.closing(scan(file)) as records:
                for start, record in itertools.islice(records, part.skip, part.skip + part.take):
                    places.append(_Place(shard, start, len(record), zlib.crc32(record)))
                    targets.append(
                        self._decode(self.example_type.FromString(record), self.label_key)
                    )
            if len(places) < expected:
                raise DataError(f"{file} is cut short")
        return {"places": np.array(places), "targets": np.array(targets)}


def _scan_tfrecord(path: Path) -> Generator[tuple[int, bytes]]:
    size = path.stat().st_size
    with path.open("rb") as file:
        while len(header := file.read(_HEADER)) == _HEADER:
            (length,), start = struct.unpack_from("<Q", header), file.tell()
            if start + length > size:
                return
            yield start, file.read(length)
            file.seek(_FOOTER, 1)


def _scan_array_record(path: Path) -> Generator[tuple[int, bytes]]:
    with array_record_reader(path) as reader:
        for number in range(reader.num_records()):
            yield number, reader.read([number])[0]


@final
class _TensorRows(Rows):
    def __init__(self, records: _Records, positions: np.ndarray) -> None:
        self.records, self.positions = records, positions
        first = records.tensor(0)
        self.shape, self.dtype = (len(positions), *first.shape), first.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return np.stack([self.records.tensor(position) for position in self.positions[indices]])

    def subset(self, indices: np.ndarray) -> _TensorRows:
        return _TensorRows(self.records, self.positions[indices])

    def fingerprint(self) -> str:
        return self.records.digest(self.positions, self.shape)
