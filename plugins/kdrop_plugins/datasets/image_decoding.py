"""From an image's bytes to pixels: decoded by content, turned upright, scaled and cut square."""

import contextlib
import io
import re
import sys
import warnings
import zlib
from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from pydantic import Field

from kdrop.errors import DataError, DataWarning

MAX_SIZE = 4096  # One such image takes 50 MB, and a batch of them gigabytes.
MAX_PIXELS = 2**28
MAX_GUNZIPPED_BYTES = 2**27

ImageSize = Annotated[int, Field(gt=0, le=MAX_SIZE)]

# Leaves out the formats that Pillow hands to other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_NO_RANGE = (
    "some images have more than 8 bits a channel, but the run has no range of values for those; "
    "integers are read as 0 to 65535, and floats as 0 to 255"
)

warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")  # Damaged EXIF harms no pixel.
if Image.MAX_IMAGE_PIXELS is not None:
    # Pillow's limit is below a phone's 200 megapixels, and can only be set for the whole process.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class PixelRange(NamedTuple):
    """The values that stand for black and white in deep images: those of over 8 bits a channel."""

    low: float
    high: float

    @classmethod
    def covering(cls, ranges: Iterable[PixelRange | None]) -> PixelRange | None:
        known = [each for each in ranges if each is not None]
        if not known:
            return None
        return cls(min(each.low for each in known), max(each.high for each in known))

    def stretch(self, values: np.ndarray) -> np.ndarray:
        """The values from 0 to 255, unrounded, so that one hot pixel costs the others no detail."""
        clipped = np.clip(values.astype("float64"), self.low, self.high)
        share = (clipped - self.low) / (self.high - self.low or 1)
        return np.nan_to_num(255 * share).astype("float32")


def decode(
    content: bytes, size: int, name: str, pixel_range: PixelRange | None = None
) -> np.ndarray:
    """RGB from 0 to 255: the short side scaled to `size`, and the middle of the long side kept."""
    with _opened(content, name) as image:
        image.draft("RGB", (size, size))  # JPEG can decode straight to a fraction of its size.
        is_deep = _is_deep(image)
        if is_deep and pixel_range is None:
            warnings.warn(_NO_RANGE, DataWarning, stacklevel=1)
        if not is_deep or pixel_range is None:
            return np.asarray(_square(_as_rgb(image), size, _turn(image)))
        values = pixel_range.stretch(_deep_values(image))
        if image.mode == "RGBA":
            opacity = np.asarray(image.getchannel("A"), "float32")[..., None] / 255
            values = opacity * values + (1 - opacity) * 255
        channels = [Image.fromarray(channel) for channel in np.moveaxis(values, -1, 0)]
        squares = [np.asarray(_square(channel, size, _turn(image))) for channel in channels]
        return np.broadcast_to(np.dstack(squares), (size, size, 3))


def measure(content: bytes, name: str) -> PixelRange | None:
    """Check that an image can be decoded, and give the range of its values if it is deep."""
    with _opened(content, name) as image:
        image.draft("RGB", (1, 1))
        if not _is_deep(image):
            _as_rgb(image).load()
            return None
        values = _deep_values(image)
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise DataError(f"{name} has only nan or inf for pixels")
    return PixelRange(float(finite.min()), float(finite.max()))


def starts_like_an_image(file: str) -> bool:
    try:
        Image.open(file, formats=_FORMATS).close()
    except Image.DecompressionBombError:
        return True
    except OSError, ValueError:
        return False
    return True


@contextlib.contextmanager
def _opened(content: bytes, name: str) -> Iterator[ImageFile.ImageFile]:
    """The image, with whatever goes wrong in decoding it put in a user's terms."""
    try:
        if content.startswith(b"\x1f\x8b"):  # Some of ILSVRC-2010's `.JPEG` files are gzipped.
            content = zlib.decompressobj(wbits=31).decompress(content, MAX_GUNZIPPED_BYTES)
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image
    except UnidentifiedImageError:
        raise DataError(f"{name} {_why_unknown(content)}") from None
    except Image.DecompressionBombError:
        raise DataError(f"{name} has over {MAX_PIXELS // 10**6} megapixels; shrink it") from None
    except (OSError, EOFError, SyntaxError, TypeError, ValueError, zlib.error) as error:
        raise DataError(f"{name} is broken: {error}") from error


def _why_unknown(content: bytes) -> str:
    if not content:
        return "is empty"
    if content[4:8] == b"ftyp" and content[8:12] in _HEIF_BRANDS:
        return "is HEIC, which kdrop cannot decode; convert it to JPEG"
    if content.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "is a TIFF that is broken, or has 64-bit, float colour or multispectral pixels"
    if content.startswith((b"\xff\xd8", b"\x89PNG")):
        return "is broken: its header cannot be read"
    return "is not an image in a known format"


def _turn(image: Image.Image) -> Image.Transpose | None:
    image.load()  # This turns a TIFF upright, and drops its tag.
    with contextlib.suppress(SyntaxError, TypeError, ValueError):
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _square(image: Image.Image, size: int, turn: Image.Transpose | None) -> Image.Image:
    side = min(image.size)
    left, top = (image.width - side) / 2, (image.height - side) / 2
    box = (left, top, left + side, top + side)
    image = image.resize((size, size), Image.Resampling.BILINEAR, box)
    return image if turn is None else image.transpose(turn)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Converting would clip 16 bits instead of scaling them.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype("uint8"))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _is_deep(image: ImageFile.ImageFile) -> bool:
    return image.mode.startswith(("I", "F")) or _deep_colour_layout(image) is not None


def _deep_colour_layout(image: ImageFile.ImageFile) -> re.Match[str] | None:
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return None
    arguments = image.tile[0].args
    return _DEEP_COLOUR.fullmatch(arguments[0] if isinstance(arguments, tuple) else str(arguments))


def _deep_values(image: ImageFile.ImageFile) -> np.ndarray:
    """The values as stored, of shape (rows, columns, 1 or 3)."""
    layout = _deep_colour_layout(image)
    if layout is None:
        return np.asarray(image)[..., None]
    # Of 16-bit colour Pillow keeps the high bytes. Told the other byte order, it keeps the low.
    assert isinstance(image.fp, io.BytesIO)
    low_bytes = Image.open(io.BytesIO(image.fp.getvalue()), formats=_FORMATS)
    swapped = layout[1] + _OTHER_BYTE_ORDER[layout[2]]
    low_bytes.tile = [
        tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
        for tile in low_bytes.tile
    ]
    return (np.asarray(image).astype("uint16") << 8 | np.asarray(low_bytes))[..., :3]
