import gzip
import math
import re
import zlib
from pathlib import Path
from typing import final

import numpy as np

from kdrop.data import Dataset, DataSource, Signature, Split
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
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):  # By content: browsers unpack files and keep the name.
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise DataError(f"{path} is damaged or cut short: {error}") from error
    start = 4 + 4 * dimensions
    if len(content) < start or content[:4] != bytes([0, 0, 8, dimensions]):
        raise DataError(f"{path} is not an idx file of bytes with {dimensions} dimensions")
    shape = np.frombuffer(content, ">u4", dimensions, offset=4).tolist()
    if len(content) - start != math.prod(shape):
        raise DataError(
            f"{path} is damaged or cut short: it promises {math.prod(shape):,} values "
            f"and holds {len(content) - start:,}"
        )
    return np.frombuffer(content, "uint8", offset=start).reshape(shape)
