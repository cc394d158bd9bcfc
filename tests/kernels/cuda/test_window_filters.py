"""Window filters keep their bits when a mirror and a map join their pass, and always find a tile that fits."""

import numpy as np
import pytest

import augprim as ap
import cuda_runners
import seeded_calls
from augprim import debug
from augprim.batches.formats import DEPTHS, Format
from augprim.cuda.launch.launches import tables_of
from augprim.cuda.source.launchable import Grid
from augprim.cuda.tiles import shared_memory
from cuda_runners import pictures


@pytest.mark.parametrize(
    "runner", [pytest.param(lambda function, *args: function(*args), id="host"), *cuda_runners.RUNNERS]
)
@pytest.mark.parametrize(
    ("name", "settings", "layout", "depth"),
    [
        ("median_filter", {}, "PKD3", "U8"),
        ("sobel_filter", {"sobel_type": 2}, "PLN3", "U8"),
        ("gaussian_filter", {"std_dev": 1.5}, "PLN3", "F16"),
    ],
)
def test_a_chain_behind_a_window(runner, name, settings, layout, depth):
    def chain(images, out=None):
        filtered = getattr(ap.image, name)(images, kernel_size=5, **settings)
        flipped = ap.image.flip(filtered, horizontal=[True, False, True], vertical=[False, True, True])
        return ap.image.brightness(flipped, alpha=0.9, beta=7, out=out)

    source = pictures([(1, 1), (45, 333), (70, 19)], layout, depth)
    with debug.interpreted():
        expected = chain(source)
    out = seeded_calls.guarded([np.ones_like(array) for array in expected], expected.layout, 1)
    runner(lambda sources, out: ap.fuse(chain)(*sources, out), [source], out)
    for got, wanted in zip(out, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("runner", cuda_runners.RUNNERS)
@pytest.mark.parametrize(
    ("border", "size", "layout", "depth"),
    [
        ("reflect", 3, "PLN1", "F16"),
        ("reflect", 31, "PKD3", "U8"),
        ("reflect101", 5, "PKD3", "I8"),
        ("reflect101", 17, "PLN3", "F32"),
    ],
)
def test_reflected_borders(runner, border, size, layout, depth):
    source = pictures(
        [(1, 1), (1, 7), (2, 2), (5, 1), (3, 4), (16, 15), (9, 1025), (129, 17), (70, 257)], layout, depth
    )
    op, more = (ap.image.box_filter, {}) if size in (5, 31) else (ap.image.gaussian_filter, {"std_dev": 6})
    cuda_runners.assert_same_bits(runner, op, source, kernel_size=size, border=border, **more)


@pytest.mark.parametrize("runner", cuda_runners.RUNNERS)
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gaussian_filter", {"kernel_size": 3, "std_dev": 1}),
        ("sobel_filter", {"kernel_size": 3, "sobel_type": 0}),
        ("color_jitter", {"hue": 40, "contrast": -0.5, "brightness": 30}),
    ],
)
def test_floats_beyond_black_and_white(runner, name, settings):
    source = pictures([(2, 3), (20, 45)], "PKD3", "F32")
    for sample in source:
        sample[...] = 5 * sample - 2
    cuda_runners.assert_same_bits(runner, getattr(ap.image, name), source, rpp_compat=[True, False], **settings)


@pytest.mark.parametrize("height", [9, 1080])
@pytest.mark.parametrize("size", [5, 15, 23, 31])
@pytest.mark.parametrize(("layout", "out_layout"), seeded_calls.LAYOUT_PAIRS)
@pytest.mark.parametrize(("depth", "out_depth"), [("U8", "U8"), ("U8", "F32"), ("F16", "F16"), ("F32", "F32")])
def test_every_width_has_a_tile_that_fits(height, size, layout, out_layout, depth, out_depth):
    def prepare(kernel, work, device):
        for processors in (1, 4, 16, 132):
            needs.extend(Grid(*each.passes["run"]).shared_bytes for _, each in tables_of(kernel, work, processors))
        return lambda *arguments: None

    format_, needs = Format(layout, DEPTHS[depth].dtype), []
    shapes = format_.shapes(np.array([(height, width) for width in range(1, 530, 3)]))
    source = ap.as_batch([np.empty(shape, format_.dtype) for shape in shapes], layout)
    with debug.backend(prepare):
        ap.image.gaussian_filter(source, std_dev=2, kernel_size=size, layout=out_layout, dtype=out_depth)
    assert needs and max(needs) <= shared_memory.SHARED_LIMIT
