import gzip
import math
import re
import zlib
from pathlib import Path
from typing import final

import numpy as np

from kdrop.data import Dataset, DataSource, Signature, Split, require_memory
from kdrop.errors import DataError
from kdrop_plugins.datasets import originals, tfds_access

_DIGEST = "cd785554c7b52494f4ec2683dcedfb1f2faf84df69dd93c52ed2e52ad8eda39a"
_ADVICE = (
    "Without a network, put the four idx files in a folder and add data.path=FOLDER, "
    "or try `kdrop train quickstart`, which needs no download."
)


@final
class Mnist(DataSource):
    """MNIST, or any data set in its idx format, such as Fashion-MNIST.

    Attributes:
        path: A folder with the four files, gzipped or not. Without one, TFDS fetches MNIST.
    """

    path: Path | None = None

    def signature(self) -> Signature | None:
        return None if self.path else Signature((28, 28, 1), 10)

    def load(self) -> Dataset:
        if self.path is None:
            train, test = tfds_access.fetch_arrays("mnist", _ADVICE)
        else:
            train, test = _read_split(self.path, "train"), _read_split(self.path, "t10k|test")
        train, test = train.in_content_order(), test.in_content_order()
        benchmark = "mnist" if originals.digest(train, test) == _DIGEST else None
        return Dataset(train, test, scaling="unit", benchmark=benchmark)


def _read_split(folder: Path, part: str) -> Split:
    images = read_idx(_find(folder, part, "images"), dimensions=3)
    labels = read_idx(_find(folder, part, "labels"), dimensions=1)
    if len(images) != len(labels) or not len(images):
        raise DataError(f"{folder} has {len(images):,} {part} images but {len(labels):,} labels")
    return Split(images[..., None], labels)


def _find(folder: Path, part: str, content: str) -> Path:
    if not folder.is_dir():
        raise DataError(f"data.path must be a folder of idx files, but {folder} is not a folder")
    pattern = re.compile(rf"([^.]*[-_])?({part})[-_]{content}[-.]idx\d-ubyte(\.gz)?", re.IGNORECASE)
    found = sorted(f for f in folder.iterdir() if pattern.fullmatch(f.name) and f.is_file())
    if not found:
        usual = f"{part.partition('|')[0]}-{content}-idx{3 if content == 'images' else 1}-ubyte"
        raise DataError(f"{folder} has no {usual}, gzipped or not")
    if len({file.name.partition("idx")[0].rstrip("-.") for file in found}) > 1:
        names = ", ".join(file.name for file in found)
        raise DataError(f"{folder} holds several data sets ({names}); give each its own folder")
    return found[0]


def read_idx(path: Path, dimensions: int) -> np.ndarray:
    """An idx file of bytes: a magic number, each dimension's size, then the values."""
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"  # Browsers unpack files and keep the name.
    try:
        with gzip.open(path) if is_gzipped else path.open("rb") as content:
            header = content.read(4 + 4 * dimensions)
            if len(header) < 4 + 4 * dimensions or header[:4] != bytes([0, 0, 8, dimensions]):
                raise DataError(f"{path} is not an idx file of bytes with {dimensions} dimensions")
            shape = np.frombuffer(header, ">u4", offset=4).tolist()
            require_memory(3 * math.prod(shape), f"reading {path}")
            values = content.read(math.prod(shape) + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path} is damaged or cut short: {error}") from error
    if len(values) != math.prod(shape):
        raise DataError(
            f"{path} is damaged or cut short: it promises {math.prod(shape):,} values "
            f"and holds {'more' if len(values) > math.prod(shape) else format(len(values), ',')}"
        )
    return np.frombuffer(values, "uint8").reshape(shape)
