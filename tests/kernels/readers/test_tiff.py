"""TIFF in the arrangements that Pillow does not write."""

import itertools
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import augprim as ap
from picture_files import as_rgb, noise

COLOURS = {0: 1, 1: 1, 2: 3, 5: 4}  # by photometric interpretation


def tiff(values, photometric, order="<", big=False, planar=False, tiled=False, predicted=False, alpha=2, change=None):
    height, width, samples = values.shape
    rows, columns = (16, 16) if tiled else (5, width)
    padded = np.pad(values, ((0, -height % rows if tiled else 0), (0, -width % columns), (0, 0)))
    pieces = []
    for plane in np.split(padded, samples if planar else 1, axis=2):
        for y, x in itertools.product(range(0, height, rows), range(0, width, columns)):
            piece = plane[y : y + rows, x : x + columns]
            piece = np.diff(piece, axis=1, prepend=0) if predicted else piece
            data = piece.astype(values.dtype.newbyteorder(order)).tobytes()
            pieces.append(zlib.compress(data) if predicted else data)
    lengths = [len(piece) for piece in pieces]
    *offsets, directory = itertools.accumulate(lengths, initial=16)
    fields = {256: [width], 257: [height], 258: [8 * values.itemsize] * samples, 262: [photometric], 277: [samples]}
    fields |= {259: [8], 317: [2]} if predicted else {259: [1]}
    fields |= {322: [16], 323: [16], 324: offsets, 325: lengths} if tiled else {273: offsets, 278: [5], 279: lengths}
    fields |= {284: [1 + planar], 338: [alpha] * (samples - COLOURS[photometric])} | (change or {})
    fields = {tag: numbers for tag, numbers in sorted(fields.items()) if numbers}
    word, count, size = ("Q", "Q", 8) if big else ("I", "H", 4)
    arrays_at = directory + struct.calcsize(count) + len(fields) * (4 + 2 * size) + size
    records, arrays = struct.pack(order + count, len(fields)), b""
    for tag, numbers in fields.items():
        packed = struct.pack(f"{order}{len(numbers)}H", *numbers)
        field = packed if len(packed) <= size else struct.pack(order + word, arrays_at + len(arrays))
        records += struct.pack(f"{order}HH{word}", tag, 3, len(numbers)) + field.ljust(size, b"\0")
        arrays += packed
    head = struct.pack(order + "HHHQ", 43, 8, 0, directory) if big else struct.pack(order + "HI8x", 42, directory)
    return (b"II" if order == "<" else b"MM") + head + b"".join(pieces) + records + bytes(size) + arrays


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("photometric", "samples"), [(0, 1), (1, 1), (1, 2), (2, 3), (2, 4), (2, 5), (5, 4), (5, 5)])
def test_an_arrangement_is_read_rightly_or_refused(dtype, photometric, samples):
    values = noise((19, 37, samples), dtype)
    levels = np.rint(values[..., : COLOURS[photometric]] / (np.iinfo(dtype).max / 255))
    if photometric == 5:
        levels = np.rint((255 - levels[..., :3]) * (255 - levels[..., 3:]) / 255)
    expected = levels if photometric > 1 else as_rgb(levels if photometric else 255 - levels)
    is_deep = dtype == np.uint16
    is_usual = (photometric, samples) in ((1, 1), (2, 3), (2, 4), (5, 4)) or (samples < 3 and not is_deep)
    for how in itertools.product("<>", *[(False, True)] * 4, (0, 2)):
        order, big, planar, _, predicted, _ = how
        has_usual_planes = not planar or samples == 1 or (samples == 3 and not (is_deep and predicted))
        try:
            assert_array_equal(ap.imread(tiff(values, photometric, *how)), expected, str(how))
        except ap.ReadError:
            assert not (is_usual and has_usual_planes and (order, big) != (">", True)), how


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_colours_that_were_multiplied_by_alpha_are_divided_by_it(dtype):
    stored = np.full((4, 4, 4), (50, 25, 10, 64), dtype) * (np.iinfo(dtype).max // 255)
    assert np.abs(ap.imread(tiff(stored, 2, alpha=1)) - np.array([199, 100, 40])).max() <= 1


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("predicted", [False, True])
def test_missing_strips_or_tiles_are_not_left_black(tiled, predicted):
    with pytest.raises(ap.ReadError, match="truncated"):
        ap.imread(tiff(noise(), 2, tiled=tiled, predicted=predicted, change={257: [40]}))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("channels", "photometric"), [(1, 1), (3, 2)])
def test_signed_samples_are_refused(dtype, channels, photometric):
    with pytest.raises(ap.ReadError, match="unsupported TIFF"):
        ap.imread(tiff(noise((19, 23, channels), dtype=dtype), photometric, change={339: [2] * channels}))
