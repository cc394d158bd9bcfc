"""Window filters: the networks that pick a rank, very long rows, and a map before the window."""

import functools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import augprim as ap
import seeded_calls
from augprim import debug
from augprim.calls.ops.image import image_op
from augprim.compiler.expr.math_functions import total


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
