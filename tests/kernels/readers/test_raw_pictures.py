"""`imread(raw=True)` gives the numbers that a file stores."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from augprim import ReadError, imread

NOISE = np.random.default_rng(0).integers(0, 65536, (6, 8, 4), np.uint16)
BYTES = NOISE.astype(np.uint8)


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png(values, bits, colour):
    rows = values.reshape(len(values), -1)
    digits = np.uint8(rows[..., None] >> np.arange(bits)[::-1] & 1).reshape(len(rows), -1)
    pixels = zlib.compress(np.pad(np.packbits(digits, axis=1), ((0, 0), (1, 0))).tobytes())
    header = struct.pack(">2I5B", *values.shape[1::-1], bits, colour, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + pixels, b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )


def assert_reads(data, expected):
    np.testing.assert_array_equal(imread(data, raw=True), expected, strict=True)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "GIF"])
def test_palette_indices(kind):
    mask = Image.fromarray(classes := BYTES[..., 0] % 21)
    mask.putpalette(bytes(range(255, 0, -1)))
    assert_reads(saved(mask, kind, optimize=False), classes)


@pytest.mark.parametrize(
    ("bits", "colour", "channels"),
    [(1, 0, 1), (2, 0, 1), (4, 0, 1), *((n, *own) for n in (8, 16) for own in ((0, 1), (4, 2), (2, 3), (6, 4)))],
)
def test_every_depth_and_channel_of_a_png(bits, colour, channels):
    values = (NOISE[..., :channels] >> 16 - bits).squeeze().astype(np.uint16 if bits == 16 else np.uint8)
    assert_reads(png(values, bits, colour), values)


@pytest.mark.parametrize(
    ("suffix", "dtype", "channels"),
    [
        *((".tif", dtype, 1) for dtype in ("u1", "i1", "u2", "i2", "i4", "f4")),
        *((".tif", dtype, 3) for dtype in ("u1", "u2")),
        (".pgm", "u2", 1),
        (".ppm", "u1", 3),
    ],
)
def test_the_types_of_other_formats(suffix, dtype, channels):
    values = NOISE[..., :channels].astype(dtype)
    assert_reads(cv2.imencode(suffix, values[..., ::-1])[1].tobytes(), values.squeeze())


def test_a_mask_is_turned_and_cut_as_its_picture_is():
    (exif := Image.Exif())[0x112] = 6
    data = saved(Image.fromarray(BYTES[..., :3]), "PNG", exif=exif)
    assert np.array_equal(imread(data, raw=True, roi=(1, 2, 4, 5)), imread(data, roi=(1, 2, 4, 5)))


def test_a_batch_has_one_type_and_one_number_of_channels():
    grey, deep, rgba = png(BYTES[..., 0], 8, 0), png(NOISE[1:, :, 0], 16, 0), png(BYTES, 8, 6)
    batch = imread([grey, deep], raw=True)
    assert (batch.layout, batch.dtype, imread([rgba], raw=True).layout) == ("PLN1", np.uint16, "PKD4")
    assert np.array_equal(batch.tensors[1][0], NOISE[1:, :, 0])
    with pytest.raises(ReadError, match="sample 1: it has 4 channels"):
        imread([grey, rgba], raw=True)


def test_what_cannot_be_given_exactly_is_refused():
    for data in (b"P5 2 1 3 \1\2", png(NOISE, 16, 6)[:-40], saved(Image.fromarray(BYTES), "SGI"), b""):
        with pytest.raises(ReadError):
            imread(data, raw=True)
    with pytest.raises(ValueError, match="leave out layout"):
        imread(png(BYTES, 8, 6), raw=True, layout="PLN1")


@pytest.mark.gpu
def test_on_a_gpu():
    data = png(NOISE, 16, 6)
    assert np.array_equal(imread(data, raw=True, device="gpu").get(), NOISE)
    assert np.array_equal(imread([data], raw=True, device="gpu").cpu().tensors[0], NOISE)
