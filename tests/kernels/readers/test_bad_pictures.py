"""Files that must be refused, with the right cause."""

import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

import augprim as ap
from picture_files import encode, noise, one_of_each_kind, png_16, png_chunk, tiff_16

FILES = one_of_each_kind()
LIMIT = "AUGPRIM_MAX_IMAGE_PIXELS"


@pytest.mark.parametrize("data", [b"<html>", b"BMW is a maker of cars, not a bitmap", b"RIFF\4\0\0\0WAVE", b"\0"])
def test_other_content(imread, data):
    with pytest.raises(ap.ReadError, match="unknown format"):
        imread(data)


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("pillow_pads", [False, True])
def test_a_cut_anywhere_is_reported(imread, monkeypatch, kind, pillow_pads):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", pillow_pads)
    data = FILES[kind]
    for length in [*range(12, len(data) - 4, 13), len(data) - 4]:
        with pytest.raises(ap.ReadError, match="truncated"):
            imread(data[:length])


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


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("kind", FILES)
def test_random_damage_gives_a_picture_or_a_read_error(monkeypatch, kind):
    monkeypatch.setenv(LIMIT, "100000")
    rng = np.random.default_rng(3)
    for _ in range(150):
        data = np.frombuffer(FILES[kind], np.uint8).copy()
        data[rng.integers(-150, 200, 3) % len(data)] = rng.integers(0, 256, 3)
        try:
            pixels = ap.imread(data.tobytes())
        except ap.ReadError:
            continue
        assert (pixels.dtype, pixels.shape[2:]) == (np.uint8, (3,))


def patched(data, position, replacement):
    return data[:position] + replacement + data[position + len(replacement) :]


HUGE = {
    "jpeg": patched(FILES["jpeg"], FILES["jpeg"].index(b"\xff\xc0") + 5, struct.pack(">HH", 60000, 60000)),
    "png": png_16(noise(dtype=np.uint16), size=(60000, 60000)),
    "bmp": patched(FILES["bmp"], 18, struct.pack("<ii", 60000, 60000)),
    "webp": patched(encode(noise((19, 23, 4)), "WEBP"), 24, (59999).to_bytes(3, "little") * 2),
    "tiff": tiff_16(noise(dtype=np.uint16), extra={256: 60000, 257: 60000}),
    "raw": patched(FILES["raw"], 8, struct.pack("<II", 60000, 60000)),
}


@pytest.mark.parametrize("kind", HUGE)
def test_a_huge_claim_is_refused_before_allocating(kind):
    # An uncompressed file is already too short for its claim.
    cause = "truncated" if kind in ("bmp", "raw") else f"60000x60000.*{LIMIT}"
    tracemalloc.start()
    try:
        with pytest.raises(ap.ReadError, match=cause):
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


@pytest.mark.parametrize("value", ["many", "0", "-1"])
def test_a_bad_limit_is_named(monkeypatch, value):
    monkeypatch.setenv(LIMIT, value)
    with pytest.raises(ValueError, match=f"{LIMIT} must be"):
        ap.imread(FILES["png"])
