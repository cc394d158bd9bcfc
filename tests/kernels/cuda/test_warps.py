"""Bilinear warps of levels keep their bits, whether a tile's box is guessed well, badly, or does not fit."""

import numpy as np
import pytest

import augprim as ap
import seeded_calls
from augprim import debug

MATRICES = [
    (0.64, -0.77, 0, 0.77, 0.64, 0, 0, 0, 1),
    (3, 0.2, 0, -0.1, 2.5, 0, 0, 0, 1),  # the box is too large
    (1, 0, 500, 0, 1, 0, 0, 0, 1),  # all is black
    (0.02, 0, 0, 0, 0.02, 0, 0.05, 0.013, 1),  # the horizon passes between the pixels that are surveyed
]


@pytest.mark.parametrize(("layout", "depth"), [("PLN3", "U8"), ("PLN1", "I8"), ("PKD3", "U8")])
def test_any_box(runner, layout, depth):
    rng = np.random.default_rng(0)
    images, out = (
        seeded_calls.guarded([seeded_calls.picture(rng, (131, 203), layout, depth) for _ in MATRICES], layout, 0)
        for _ in range(2)
    )
    with debug.interpreted():
        expected = ap.image.warp_perspective(images, perspective=MATRICES)
    runner(lambda sources, out: ap.image.warp_perspective(*sources, perspective=MATRICES, out=out), [images], out)
    for got, wanted in zip(out, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
