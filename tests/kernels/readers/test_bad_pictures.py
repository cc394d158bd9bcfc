"""Files that must be refused, with the right cause."""

import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from PIL import EpsImagePlugin, Image, ImageFile

import augprim as ap
from picture_files import encode, noise, one_of_each_kind, png_16, png_chunk, tiff_16

FILES = one_of_each_kind()
LIMIT = "AUGPRIM_MAX_IMAGE_PIXELS"


@pytest.mark.parametrize("data", [b"<html>", b"BMW is a maker of cars, not a bitmap", b"RIFF\4\0\0\0WAVE", b"\0"])
def test_other_content(imread, data):
    with pytest.raises(ap.ReadError, match="format"):
        imread(data)


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("pillow_pads", [False, True])
def test_a_cut_anywhere_is_reported(monkeypatch, kind, pillow_pads):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", pillow_pads)
    data = FILES[kind]
    whole = ap.imread(data)
    for length in range(16, len(data), 13):
        try:
            pixels = ap.imread(data[:length])
        except ap.ReadError as error:
            assert "truncated" in error.cause, length
        else:  # what was lost follows the last pixel
            np.testing.assert_array_equal(pixels, whole, str(length))


@pytest.mark.parametrize(("bits", "colour_type", "samples"), [(1, 0, 1), (8, 3, 1), (8, 2, 3), (16, 4, 2), (16, 6, 4)])
@pytest.mark.parametrize("passes", [[(8, 8)], [(1, 1), (1, 1), (2, 1), (2, 2), (4, 2), (4, 4), (8, 4)]])
def test_a_png_whose_rows_stop_early_is_not_filled_up(bits, colour_type, samples, passes):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, bits, colour_type, 0, 0, len(passes) > 1))
    start = FILES["png"][:8] + header + (png_chunk(b"PLTE", b"\1\2\3") if colour_type == 3 else b"")
    rows = [bytes(1 + -(-width * bits * samples // 8)) for width, height in passes for _ in range(height)]
    whole, short = (
        start + png_chunk(b"IDAT", zlib.compress(b"".join(some))) + png_chunk(b"IEND", b"")
        for some in (rows, rows[:-1])
    )
    assert ap.imread(whole).shape == (8, 8, 3)
    with pytest.raises(ap.ReadError, match="truncated"):
        ap.imread(short)


@pytest.mark.parametrize("kind", FILES)
def test_a_large_file_is_looked_at_and_then_read(tmp_path, kind):
    with (path := tmp_path / "large").open("wb") as file:
        file.write(FILES[kind])
        file.truncate(17 << 20)
    np.testing.assert_array_equal(ap.imread(path), ap.imread(FILES[kind]))


def test_a_changed_byte_in_a_png_is_noticed(imread):
    data = bytearray(FILES["png"])
    data[200] ^= 1
    with pytest.raises(ap.ReadError, match="checksum"):
        imread(data)


@pytest.mark.parametrize("wrapped", [False, True])
def test_postscript_is_not_run(monkeypatch, wrapped):
    monkeypatch.setattr(EpsImagePlugin, "Ghostscript", lambda *_: pytest.fail("Ghostscript was called"))
    data = encode(noise(), "EPS")
    if wrapped:  # in IPTC: the bands, width, height, compression and data
        fields = [(3, 60, b"\1\0"), (3, 20, b"\x17"), (3, 30, b"\x13"), (3, 120, b"\5"), (8, 10, data)]
        data = b"".join(struct.pack(">BBBH", 0x1C, *tag, len(body)) + body for *tag, body in fields)
    with pytest.raises(ap.ReadError, match="unknown format"):
        ap.imread(data)


def patched(data, position, replacement):
    return data[:position] + replacement + data[position + len(replacement) :]


HUGE = {
    "jpeg": patched(FILES["jpeg"], FILES["jpeg"].index(b"\xff\xc0") + 5, struct.pack(">HH", 60000, 60000)),
    "png": png_16(noise(dtype=np.uint16), size=(60000, 60000)),
    "bmp": patched(FILES["bmp"], 18, struct.pack("<ii", 60000, 60000)),
    "webp": patched(encode(noise((19, 23, 4)), "WEBP"), 24, (59999).to_bytes(3, "little") * 2),
    "tiff": tiff_16(noise(dtype=np.uint16), extra={256: 60000, 257: 60000}),
    "gif": patched(FILES["gif"], 6, struct.pack("<HH", 60000, 60000)),
    "ppm": b"P6 60000 60000 255 ",
    "raw": patched(FILES["raw"], 8, struct.pack("<II", 60000, 60000)),
}


@pytest.mark.parametrize("kind", HUGE)
def test_a_huge_claim_is_refused_before_allocating(kind):
    tracemalloc.start()
    try:
        with pytest.raises(ap.ReadError, match=LIMIT):
            ap.imread([HUGE[kind]])
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", FILES)
def test_the_limit_follows_the_variable(monkeypatch, kind):
    height, width, _ = ap.imread(FILES[kind]).shape
    monkeypatch.setenv(LIMIT, str(height * width))
    assert ap.imread(FILES[kind]).shape == (height, width, 3)
    monkeypatch.setenv(LIMIT, str(height * width - 1))
    with pytest.raises(ap.ReadError, match=LIMIT):
        ap.imread(FILES[kind])


@pytest.mark.parametrize("kind", ["cmyk jpeg", "png", "bmp", "tiff", "lzw tiff"])
def test_pillows_own_limit_does_not_apply(imread, monkeypatch, kind):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert imread(FILES[kind]).shape[0] == 19
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("value", ["many", "0", "-1"])
def test_a_bad_limit_is_named(monkeypatch, value):
    monkeypatch.setenv(LIMIT, value)
    with pytest.raises(ValueError, match=f"{LIMIT} must be"):
        ap.imread(FILES["png"])
