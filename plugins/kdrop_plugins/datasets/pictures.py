"""Pictures as rows: found in folders, decoded by content, turned upright and cut square."""

import contextlib
import functools
import hashlib
import io
import os
import warnings
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import final

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from kdrop.data import Rows, Split
from kdrop.data.cache import cached
from kdrop.errors import DataError

# A file that is named like this must be a picture; any other is one only if its content says so.
_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".heic", ".avif"}
# Leaves out the formats that Pillow hands to other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")  # Damaged EXIF harms no pixel.


def decode(content: bytes, size: int, name: object) -> np.ndarray:
    """RGB bytes: the short side scaled to `size`, and the middle of the long side kept."""
    try:
        picture: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
        picture.draft("RGB", (size, size))  # JPEG can decode straight to a fraction of its size.
        turn = None
        with contextlib.suppress(SyntaxError, TypeError, ValueError):
            turn = _TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
        picture = _as_rgb(picture)
        side = min(picture.size)
        left, top = (picture.width - side) / 2, (picture.height - side) / 2
        box = (left, top, left + side, top + side)
        picture = picture.resize((size, size), Image.Resampling.BILINEAR, box)
    except UnidentifiedImageError:
        raise DataError(f"{name} is not a picture in a known format") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DataError(f"the picture {name} is broken: {error}") from error
    return np.asarray(picture if turn is None else picture.transpose(turn))


def _as_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # Converting would clip 16 bits instead of scaling them.
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype("uint8"))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(
            Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")
        )
    return picture if picture.mode == "RGB" else picture.convert("RGB")


@functools.cache
def _decoders() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count())  # Pillow lets go of the interpreter as it works.


@final
class PictureFiles(Rows):
    def __init__(self, files: Sequence[str], size: int) -> None:
        self.files, self.size = files, size
        self.shape, self.dtype = (len(files), size, size, 3), np.dtype("uint8")

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        pictures = np.empty((len(indices), *self.shape[1:]), self.dtype)
        list(_decoders().map(self._read_into, pictures, indices))
        return pictures

    def subset(self, indices: np.ndarray) -> "PictureFiles":
        return PictureFiles([self.files[index] for index in indices], self.size)

    def fingerprint(self) -> str:
        """Also decodes each picture once, so that a broken one is named before training starts."""

        def check_all() -> dict[str, np.ndarray]:
            groups = (self.files[start : start + 1024] for start in range(0, len(self), 1024))
            return {
                "sums": np.array([s for group in groups for s in _decoders().map(_check, group)])
            }

        sums = cached("pictures", map(Path, self.files), None, check_all)["sums"]
        return f"{self.size} {hashlib.sha256(sums.tobytes()).hexdigest()}"

    def _read_into(self, picture: np.ndarray, index: int) -> None:
        picture[:] = decode(_content(self.files[index]), self.size, self.files[index])


def read_class_folders(root: Path, size: int) -> Split:
    """Every picture below each folder of `root`, labelled with that folder's name."""
    files, labels = [], []
    for folder in class_folders(root):
        found = list(find_pictures(folder))
        if not found:
            raise DataError(f"the class folder {folder} has no pictures")
        files += found
        labels += [folder.name] * len(found)
    if not files:
        raise DataError(f"{root} must hold one folder of pictures for each class")
    return Split(PictureFiles(files, size), np.array(labels))


def read_pictures(path: Path, size: int) -> Split:
    """One picture, or all below a folder, without labels."""
    files = list(find_pictures(path)) if path.is_dir() else [str(path)]
    if not files:
        raise DataError(f"there are no pictures in {path}")
    return Split(PictureFiles(files, size), names=files)


def class_folders(root: Path) -> list[Path]:
    return sorted(path for path in root.iterdir() if path.is_dir() and not _is_hidden(path.name))


def find_pictures(folder: Path) -> Iterator[str]:
    for path in sorted(folder.iterdir()):
        if _is_hidden(path.name):
            continue
        if path.suffix.lower() in _SUFFIXES and not path.is_dir():
            yield str(path)
        elif path.is_dir():
            yield from find_pictures(path)
        else:
            with contextlib.suppress(OSError, ValueError), Image.open(path, formats=_FORMATS):
                yield str(path)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def _check(file: str) -> int:
    content = _content(file)
    decode(content, 1, file)
    return zlib.crc32(content)


def _content(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {file}: {error.strerror}") from error
