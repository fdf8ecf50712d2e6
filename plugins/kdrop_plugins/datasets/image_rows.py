"""Encoded images as `Rows`, whether they are files or records."""

import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Protocol, final

import numpy as np

from kdrop.data import Rows, usable_cores
from kdrop.data.rows import Inputs
from kdrop.errors import DataError
from kdrop_plugins.datasets.image_decoding import PixelRange, decode
from kdrop_plugins.datasets.row_cache import CachedRows


class ImageStore(Protocol):
    """Where encoded images are kept, each at a position."""

    def content(self, position: int) -> bytes: ...

    def name(self, position: int) -> str: ...

    def check(self) -> None:
        """Raise a `DataError` that names every unreadable image, if the store can tell them."""

    def pixel_range(self, positions: np.ndarray) -> PixelRange | None: ...

    def fingerprint(self, positions: np.ndarray, size: int) -> str: ...


@final
@dataclass(eq=False)
class ImageRows(Rows):
    """Some of a store's images, decoded as they are read.

    Attributes:
        reread: Whether they are read in every epoch, and so are worth caching.
    """

    store: ImageStore
    positions: np.ndarray
    size: int
    reread: bool = False
    pixel_range: PixelRange | None = None

    def __post_init__(self) -> None:
        self.shape = (len(self.positions), self.size, self.size, 3)
        self.dtype = np.dtype("uint8" if self.pixel_range is None else "float32")

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        try:
            images = list(in_parallel(self._decode, self.positions[indices].tolist()))
        except DataError:
            self.store.check()  # There may be more than this one.
            raise
        return np.array(images, self.dtype).reshape(len(images), *self.shape[1:])

    def subset(self, indices: np.ndarray) -> ImageRows:
        return replace(self, positions=self.positions[indices])

    def fingerprint(self) -> str:
        content = self.store.fingerprint(self.positions, self.size)
        return content if self.pixel_range is None else f"{content} {list(self.pixel_range)}"

    def _decode(self, position: int) -> np.ndarray:
        content, name = self.store.content(position), self.store.name(position)
        return decode(content, self.size, name, self.pixel_range)


def fit_pixel_range(train: Inputs) -> dict[str, Any]:
    """The part of a data set's `fitted` that `encode_images` needs; empty for 8-bit images."""
    found = train.store.pixel_range(train.positions) if isinstance(train, ImageRows) else None
    return {} if found is None else {"pixel_range": list(found)}


def encode_images(inputs: Any, fitted: dict[str, Any] | None) -> Inputs:
    """Images, or arrays of their pixels, with any deep ones stretched as in training."""
    saved = (fitted or {}).get("pixel_range")
    pixel_range = PixelRange(*saved) if saved else None
    if isinstance(inputs, ImageRows):
        images = replace(inputs, pixel_range=pixel_range)
        return CachedRows(images) if images.reread else images
    if pixel_range is None or np.asarray(inputs).dtype == np.uint8:
        return inputs
    return pixel_range.stretch(np.asarray(inputs))


def in_parallel[T](function: Callable[[int], T], positions: Iterable[int]) -> Iterator[T]:
    """`map` on all cores; Pillow lets go of the interpreter as it works."""
    return _decoders().map(function, positions)


@functools.cache
def _decoders() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores())
