"""Ops that lay out rectangles, and NV12 frames: their arguments, which the suite's cases give in one form only."""

import numpy as np
import pytest

import augprim as ap
import seeded_calls
from augprim import debug
from augprim.image import coarse_dropout, crop_and_patch, erase, random_erase, remap, ricap, yuv_to_rgb

RNG = np.random.default_rng(0)
ARRAYS = [seeded_calls.picture(RNG, size, "PKD3", "U8") for size in [(20, 31), (300, 600)]]
PICTURES = seeded_calls.guarded(ARRAYS, "PKD3", 0)


def painted(picture, boxes, colors):
    picture = picture.copy()
    for (left, top, right, bottom), color in zip(boxes, colors, strict=True):
        picture[max(top, 0) : max(bottom + 1, 0), max(left, 0) : max(right + 1, 0)] = color
    return picture


@pytest.mark.parametrize("counts", [(0, 0), (0, 3), (40, 25), (300, 1)])
def test_boxes_may_overlap_leave_the_image_and_differ_in_number(counts):
    boxes = [np.sort(RNG.integers(-10, 50, (k, 2, 2)), axis=1).reshape(k, 4) for k in counts]
    colors = [RNG.integers(0, 256, (k, 3)) for k in counts]
    out = seeded_calls.guarded([np.zeros((15, 20, 3), np.uint8)] * 2, "PKD3", 1)
    erase(PICTURES, anchor_box_info=boxes, colors=[c.tolist() for c in colors], roi=(3, 2, 20, 15), out=out)
    for got, *given in zip(out, ARRAYS, boxes, colors, strict=True):
        np.testing.assert_array_equal(got, painted(*given)[2:17, 3:23])


def test_the_copy_goes_round_large_boxes():
    rng = np.random.default_rng(1)
    corners = rng.integers(-20, (450, 170), (9, 6, 2))
    boxes = np.concatenate((corners, corners + rng.integers(120, 220, (9, 6, 2))), axis=2)
    colors = rng.integers(0, 256, (9, 6, 3))
    out = seeded_calls.guarded([~ARRAYS[1]] * 9, "PKD3", 1)
    erase(ap.batch([ARRAYS[1]] * 9, "PKD3"), anchor_box_info=list(boxes), colors=list(colors), out=out)
    for got, *given in zip(out, boxes, colors, strict=True):
        np.testing.assert_array_equal(got, painted(ARRAYS[1], *given))


def test_a_patch_and_a_padded_window_write_no_pixel_twice():
    written = []

    def count(kernel, work, device):
        written.append((work.target["width"] * work.target["height"]).sum() * kernel.output.channels)
        return lambda *_: None

    with debug.backend(count):
        crop_and_patch(ARRAYS[1], ARRAYS[1], crop_roi=(0, 0, 200, 150), patch_roi=(30, 40, 200, 150))
        ap.image.slice(ARRAYS[1], anchor=(-9, 70), shape=(300, 600), enable_padding=True)
    assert sum(written) == 2 * ARRAYS[1].size


def test_one_table_of_boxes_serves_a_batch_of_its_own_length():
    boxes = [(1, 1, 4, 4), (9, 2, 9, 30)]
    for got, array in zip(coarse_dropout(PICTURES, anchor_box_info=boxes), ARRAYS, strict=True):
        np.testing.assert_array_equal(got, painted(array, boxes, [0, 0]))


def test_the_noise_wraps_in_a_large_box():
    noise = RNG.integers(0, 256, (255, 255, 3))
    got = random_erase(PICTURES, anchor_box_info=(10, 5, 590, 290), noise_buffer=noise).tensors[1]
    rows, columns = np.ogrid[5:291, 10:591]
    np.testing.assert_array_equal(
        got, painted(ARRAYS[1], [(10, 5, 590, 290)], [noise[(rows + 1) % 255, columns % 255]])
    )


def test_a_region_of_a_frame_is_a_crop_of_its_picture():
    frame = seeded_calls.against_a_guard_page(RNG.integers(0, 256, (1, 30, 44), np.uint8), at_end=True)
    np.testing.assert_array_equal(yuv_to_rgb(frame, roi=(4, 6, 40, 14)), yuv_to_rgb(frame)[6:, 4:])


BOX, TILES = [(0, 0, 1, 1)], [(0, 0, 5, 5)] * 4
TABLE = np.zeros((4, 5), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: erase(PICTURES, anchor_box_info=BOX, colors=[]), "colors must have a row for each box"),
        (lambda: erase(PICTURES, anchor_box_info=BOX, colors=[(0, 0, 256)]), r"colors must be in 0\.\.255"),
        (lambda: erase(PICTURES, anchor_box_info=BOX, colors=[(0, 0)]), "colors must have 3 numbers"),
        (lambda: coarse_dropout(PICTURES, anchor_box_info=[BOX] * 3), "anchor_box_info has 3 entries"),
        (lambda: coarse_dropout(PICTURES, anchor_box_info=[(0, 0, 1.5, 1)]), "anchor_box_info must hold integers"),
        (
            lambda: random_erase(PICTURES, anchor_box_info=BOX[0], noise_buffer=TABLE),
            "noise_buffer must have the shape",
        ),
        (
            lambda: crop_and_patch(PICTURES, PICTURES, crop_roi=(0, 0, 2, 2), patch_roi=(30, 0, 2, 2)),
            "patch_roi.*sample 0",
        ),
        (lambda: crop_and_patch(PICTURES, PICTURES, crop_roi=(0, 0, 2, 2), patch_roi=(0, 0, 2, 3)), "same w and h"),
        (
            lambda: ricap(PICTURES, permuted_indices=(0, 1, 2, 0), input_crop_region=TILES),
            "permuted_indices must be in",
        ),
        (lambda: ricap(PICTURES, permuted_indices=(0,) * 4, input_crop_region=[(0, 0, 4, 5), *TILES[1:]]), "one width"),
        (lambda: remap(PICTURES, row_remap_table=TABLE, col_remap_table=TABLE.T), "must have the same shape"),
        (lambda: ap.image.lut(PICTURES, lut=np.arange(256)), "lut must be of one of the depths"),
        (lambda: ap.image.lut(PICTURES, lut=np.zeros(256, np.uint8), dtype="F32"), "dtype must be that of lut"),
        (lambda: yuv_to_rgb(np.zeros((1, 7, 4), np.uint8)), r"NV12 is \(1, 3H/2, W\)"),
        (lambda: yuv_to_rgb(np.zeros((1, 6, 4), np.uint8), roi=(1, 0, 2, 2)), "roi must be even"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
