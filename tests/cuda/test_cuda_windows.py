"""Window filters keep their bits when a mirror and a map join their pass, on the host and on the GPU."""

import numpy as np
import pytest
import runners
import shim

import augprim as ap
import trials
from augprim import debug

RUNNERS = [
    pytest.param(lambda function, sources, out: function(sources, out), id="host"),
    pytest.param(runners.on_the_shim, id="shim", marks=pytest.mark.skipif(not shim.AVAILABLE, reason="needs g++")),
    pytest.param(runners.on_the_gpu, id="gpu", marks=pytest.mark.gpu),
]


@pytest.mark.parametrize("runner", RUNNERS)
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

    rng = np.random.default_rng(0)
    pictures = [trials.picture(rng, size, layout, depth) for size in ((1, 1), (45, 333), (70, 19))]
    source = trials.guarded(pictures, layout, 0)
    with debug.interpreted():
        expected = chain(source)
    out = trials.guarded([np.ones_like(array) for array in expected], expected.layout, 1)
    runner(lambda sources, out: ap.fuse(chain)(*sources, out), [source], out)
    for got, wanted in zip(out, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
