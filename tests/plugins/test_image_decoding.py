import gzip
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from kdrop.errors import DataError, DataWarning
from kdrop_plugins.datasets import image_decoding
from kdrop_plugins.datasets.image_decoding import PixelRange, decode, measure

UPRIGHT = np.kron(
    np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], "uint8"),
    np.ones((16, 16, 1), "uint8"),
)
RAMP = np.arange(16).reshape(4, 4)


def saved(image, form="PNG", **options):
    image.save(buffer := io.BytesIO(), form, **options)
    return buffer.getvalue()


def oriented(tag):
    exif = Image.Exif()
    exif[0x0112] = tag
    return exif


def png(width, height, depth, colour_type, rows):
    """Pillow writes neither 16-bit colour, nor a header without its pixels."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = [b"IHDR" + header, b"IDAT" + pixels, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def colour_tiff(values, order, deflate):
    pixels = values.astype(f"{order}u2").tobytes()
    pixels = zlib.compress(pixels) if deflate else pixels
    height, width, _ = values.shape
    tags = {
        256: width,
        257: height,
        258: 16,
        259: 8 if deflate else 1,
        262: 2,
        273: 8,
        277: 3,
        279: len(pixels),
    }
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, v, 0) for tag, v in tags.items())
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(pixels))
    return start + pixels + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


def test_decoding_gives_upright_rgb():
    image = Image.fromarray(UPRIGHT)
    is_coloured = UPRIGHT.min(-1, keepdims=True) == 0
    clear = np.dstack([np.where(is_coloured, UPRIGHT, 0), np.where(is_coloured, 255, 0)])
    for content in (
        saved(image.rotate(90), "JPEG", exif=oriented(6), quality=100, subsampling=0),
        saved(image.convert("CMYK"), "JPEG", quality=100),
        gzip.compress(saved(image, "JPEG", quality=100, subsampling=0)),
        saved(image.convert("P"), "GIF"),
        saved(Image.fromarray(clear.astype("uint8"))),
        saved(Image.fromarray(np.pad(UPRIGHT, ((0, 0), (9, 9), (0, 0))))),
    ):
        np.testing.assert_allclose(decode(content, 32, "x"), UPRIGHT, atol=4)


@pytest.mark.parametrize("tag", range(1, 9))
@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("TIFF", {}),
        ("TIFF", {"compression": "tiff_lzw"}),
        ("PNG", {}),
        ("WEBP", {"lossless": True}),
    ],
)
def test_an_image_is_turned_once(form, options, tag):
    stored = Image.fromarray(np.pad(UPRIGHT, ((0, 0), (4, 4), (0, 0))))
    tagged = Image.open(io.BytesIO(saved(stored, exif=oriented(tag))))
    expected = decode(saved(ImageOps.exif_transpose(tagged)), 32, "x")
    found = decode(saved(stored, form, exif=oriented(tag), **options), 32, "x")
    np.testing.assert_array_equal(found, expected)


def test_a_deep_tiff_is_turned_once():
    content = saved(Image.fromarray(np.rot90(RAMP).astype("uint16")), "TIFF", exif=oriented(6))
    np.testing.assert_allclose(decode(content, 4, "x", PixelRange(0, 255))[..., 0], RAMP)


@pytest.mark.parametrize(
    ("form", "values"),
    [
        ("PNG", (RAMP * 273).astype("uint16")),
        ("PPM", (RAMP + 100).astype("uint16")),
        ("TIFF", RAMP.astype(">u2")),
        ("TIFF", (RAMP * 10**6 - 10**7).astype("int32")),
        ("TIFF", (RAMP / 64).astype("float32")),
    ],
)
def test_deep_grey_is_stretched_over_its_range(form, values):
    content = saved(Image.fromarray(values), form)
    found = measure(content, "x")
    assert found == (values.min(), values.max())
    np.testing.assert_allclose(
        decode(content, 4, "x", found), np.dstack([17 * RAMP] * 3), atol=1e-3
    )


def test_deep_colour_keeps_its_low_bytes():
    values = 250 + np.arange(48).reshape(4, 4, 3)
    opaque = np.dstack([values, np.full((4, 4), 65535)])
    for content in (
        png(4, 4, 16, 2, values.astype(">u2")),
        png(4, 4, 16, 6, opaque.astype(">u2")),
        *(colour_tiff(values, order, deflate) for order in "<>" for deflate in (False, True)),
    ):
        assert measure(content, "x") == (250, 297)
        np.testing.assert_allclose(decode(content, 4, "x", PixelRange(250, 505)), values - 250)


def test_values_outside_the_range_are_clipped_and_nan_is_black():
    content = saved(Image.fromarray(np.array([[np.nan, np.inf], [-3, 1]], "float32")), "TIFF")
    assert measure(content, "x") == (-3, 1)
    assert decode(content, 2, "x", PixelRange(0, 5))[..., 0].tolist() == [[0, 255], [0, 51]]


def test_without_a_range_16_bits_are_read_whole_with_a_warning():
    with pytest.warns(DataWarning, match="more than 8 bits"):
        assert (
            decode(saved(Image.fromarray(np.full((4, 4), 2**15, "uint16"))), 2, "x") == 128
        ).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photograph_is_read():
    content = saved(Image.new("L", (16320, 12240), 90), "JPEG")
    assert measure(content, "x") is None
    assert (decode(content, 64, "x") == 90).all()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning", "ignore:Corrupt EXIF")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "is HEIC"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic", "is HEIC"),
        (b"<html>Not found</html>", "is not an image"),
        (b"\xff\xd8\xff\xe0", "is broken"),
        (b"\x1f\x8bnot gzip", "is broken"),
        (b"II*\0\x08\0\0\0\0\0", "is a TIFF that"),
        (png(20_000, 20_000, 8, 0, []), "has over 268 megapixels"),
        (png(10**5, 10**5, 8, 0, []), "has over 268 megapixels"),
        (saved(Image.new("F", (2, 2), np.nan), "TIFF"), "has only nan"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_real_cause_is_named(content, cause):
    with pytest.raises(DataError, match=f"^x {cause}"):
        measure(content, "x")


def test_a_gzipped_image_expands_only_so_far(monkeypatch):
    monkeypatch.setattr(image_decoding, "MAX_GUNZIPPED_BYTES", 1000)
    with pytest.raises(DataError, match="is broken"):
        measure(gzip.compress(saved(Image.fromarray(UPRIGHT), "BMP")), "x")
