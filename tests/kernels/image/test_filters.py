"""Window filters: their results beside OpenCV's, the networks that pick a rank, long rows, and a map before them."""

import contextlib
import functools

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import augprim as ap
import seeded_calls
from augprim import debug
from augprim.calls.ops.image import image_op
from augprim.compiler.expr.math_functions import total

# Down to one pixel, and narrower than a window, which then reflects more than once. The last takes several tiles.
SIZES = [(1, 1), (1, 6), (7, 1), (2, 2), (3, 5), (15, 16), (16, 15), (37, 130), (6, 3000)]
EDGE = {"borderType": cv2.BORDER_REPLICATE}
EMBOSS = np.array([[2, 1, 0], [1, 1, -1], [0, -1, -2]], np.float32)


def noisy(depth, sizes=SIZES):
    """The floats are those of a normalised picture."""
    rng = np.random.default_rng(0)
    levels = [rng.integers(0, 256, (*size, 3), np.uint8) for size in sizes]
    return levels if depth == "U8" else [(each / np.float32(50) - 2) for each in levels]


@pytest.mark.parametrize("backend", [contextlib.nullcontext, debug.interpreted], ids=["host", "interpreter"])
@pytest.mark.parametrize("border", ["replicate", "constant", "reflect", "reflect101"])
@pytest.mark.parametrize(("size", "depth"), [(3, "F32"), (9, "U8"), (31, "F32")])
def test_blurs_are_opencv_s(backend, border, size, depth):
    pictures, code = noisy(depth), getattr(cv2, f"BORDER_{border.upper()}")
    with backend():
        boxes = ap.image.box_filter(ap.batch(pictures, "PKD3"), kernel_size=size, border=border)
        blurs = ap.image.gaussian_filter(ap.batch(pictures, "PKD3"), kernel_size=size, std_dev=4, border=border)
    limit, bell = 0.5001 if depth == "U8" else 2e-6, cv2.getGaussianKernel(size, 4)
    for picture, box, blur in zip(pictures, boxes, blurs, strict=True):
        for got, weights in ((box, np.full(size, 1 / size)), (blur, bell)):
            wanted = cv2.sepFilter2D(picture.astype(float), -1, weights, weights, borderType=code)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=limit)


@pytest.mark.parametrize("border", ["reflect", "reflect101"])
def test_a_region_reflects_at_its_own_edge(border):
    planes = np.ascontiguousarray(noisy("U8", [(200, 300)])[0].transpose(2, 0, 1))
    got = ap.image.box_filter(planes, kernel_size=7, border=border, roi=(9, 5, 257, 130), layout="PKD3")
    region = np.ascontiguousarray(planes[:, 5:135, 9:266].transpose(1, 2, 0))
    np.testing.assert_array_equal(got, cv2.blur(region, (7, 7), borderType=getattr(cv2, f"BORDER_{border.upper()}")))


def sobel(picture, dx, dy, size):
    return cv2.Sobel(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), -1, dx, dy, ksize=size, **EDGE)[None]


@pytest.mark.parametrize(
    ("name", "settings", "opencv", "limit"),
    [
        ("erode", {"kernel_size": 5}, lambda x: cv2.erode(x, np.ones((5, 5))), 0),
        ("dilate", {"kernel_size": 5}, lambda x: cv2.dilate(x, np.ones((5, 5))), 0),
        ("median_filter", {"kernel_size": 5}, lambda x: cv2.medianBlur(x, 5), 0),
        ("emboss", {"kernel_size": 3, "strength": 1}, lambda x: cv2.filter2D(x, -1, EMBOSS, **EDGE), 1e-5),
        ("sobel_filter", {"kernel_size": 3, "sobel_type": 0}, lambda x: sobel(x, 1, 0, 3), 1e-5),
        ("sobel_filter", {"kernel_size": 7, "sobel_type": 1}, lambda x: sobel(x, 0, 1, 7), 1e-3),
        (
            "sobel_filter",
            {"kernel_size": 5, "sobel_type": 2},
            lambda x: np.hypot(sobel(x, 1, 0, 5), sobel(x, 0, 1, 5)),
            1e-4,
        ),
        ("color_to_greyscale", {}, lambda x: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)[None], 1e-6),
    ],
)
def test_a_normalised_picture_gives_opencv_s_result(name, settings, opencv, limit):
    pictures = noisy("F32")
    for picture, got in zip(pictures, getattr(ap.image, name)(ap.batch(pictures, "PKD3"), **settings), strict=True):
        np.testing.assert_allclose(got, opencv(picture), rtol=0, atol=limit)


def test_bytes_keep_a_falling_gradient_in_a_float_result():
    grey = noisy("U8", [(9, 40)])[0][..., 0].copy()
    gradient = functools.partial(ap.image.sobel_filter, grey[None], sobel_type=0, kernel_size=3)
    wanted = cv2.Sobel(grey, cv2.CV_64F, 1, 0, **EDGE)[None] / 255
    np.testing.assert_allclose(gradient(dtype="F32"), wanted, rtol=1e-6)
    np.testing.assert_allclose(gradient(dtype="F32", rpp_compat=True), wanted.clip(0, 1), rtol=1e-6)
    np.testing.assert_array_equal(gradient()[0], cv2.Sobel(grey, cv2.CV_8U, 1, 0, **EDGE))


@pytest.mark.parametrize("call", seeded_calls.WINDOWS[::2], ids=lambda call: call.name)
def test_rows_that_take_several_of_the_widest_tiles(call):
    rng = np.random.default_rng(0)
    source = seeded_calls.guarded([seeded_calls.picture(rng, (6, 16384), "PKD3", "F32")], "PKD3", 1)
    op = functools.partial(getattr(ap.image, call.op), source, **call.fixed, **call.draw(rng))
    with debug.interpreted():
        expected = op().tensors[0]
    np.testing.assert_array_equal(op().tensors[0], expected)


@pytest.mark.parametrize(("size", "rank"), [(1, 0), (3, 0), (3, 4), (3, 8), (5, 7), (5, 12), (7, 24), (9, 40)])
def test_a_ranking_picks_what_a_sort_does(size, rank):
    @image_op()
    def ranked(src):
        return src.ranked(size, rank)

    picture = np.random.default_rng(size).integers(0, 256, (1, 103, 90), np.uint8)
    windows = sliding_window_view(np.pad(picture[0], size // 2, "edge"), (size, size)).reshape(103, 90, -1)
    with debug.interpreted():
        np.testing.assert_array_equal(ranked(picture)[0], np.sort(windows)[..., rank])


@pytest.mark.parametrize("depth", ["U8", "I8", "F16", "F32"])
def test_sobel_of_colour_is_one_pass_with_the_bits_of_two(depth):
    source = ap.batch([seeded_calls.picture(np.random.default_rng(1), (37, 150), "PKD3", depth)], "PKD3")
    sobel = functools.partial(ap.image.sobel_filter, sobel_type=2, kernel_size=3)
    with debug.recorded() as kernels:
        sobel(source)
    assert len(kernels) == 1
    np.testing.assert_array_equal(sobel(source).tensors[0], sobel(ap.image.color_to_greyscale(source)).tensors[0])


def test_a_window_of_a_function_of_pixels_has_no_black_border():
    @image_op(gives="PLN1")
    def summed(src):
        return src.window(3, "constant", total, total, of=total)

    with pytest.raises(TypeError, match="replicate"):
        summed(ap.batch([np.zeros((4, 5, 3), np.uint8)], "PKD3"))
