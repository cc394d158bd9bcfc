"""The generated CUDA gives what the interpreter does, and touches no byte that is not its own."""

import functools
import os

import pytest

import augprim as ap
import cuda_runners
import random_ops
import seeded_calls
import shim
import toy_ops
from augprim import debug
from cuda_runners import assert_same_bits, check_variant, needs_gxx, pictures

EVERYTHING = seeded_calls.variants() + toy_ops.VARIANTS + seeded_calls.window_variants()
# In the shapes of tile that the sampled variants may miss.
JPEG_VARIANTS = [
    seeded_calls.Variant(seeded_calls.JPEG, layouts, (depth, depth))
    for layouts, depth in [(("PKD3", "PKD3"), "U8"), (("PLN1", "PLN1"), "I8"), (("PKD3", "PLN3"), "F16")]
]


def one_in(step):
    """A step that is prime to the 40 formats of a call visits them all. AUGPRIM_TEST_ALL=1 takes every variant."""
    variants = EVERYTHING[:: 1 if os.environ.get("AUGPRIM_TEST_ALL") else step]
    return pytest.mark.parametrize("variant", variants, ids=lambda variant: variant.name)


@pytest.fixture
def check(variant, monkeypatch):
    if variant.call in toy_ops.CALLS:
        monkeypatch.setattr(ap.image, variant.call.op, getattr(toy_ops, variant.call.op), raising=False)
    return functools.partial(check_variant, variant=variant)


@needs_gxx
@one_in(27)
def test_on_the_shim(check):
    check(cuda_runners.on_the_shim)


@needs_gxx
@one_in(163)
def test_with_the_small_tiles_of_a_large_gpu(check):
    def runner(function, sources, out):
        with debug.backend(functools.partial(shim.prepare, processors=132)):
            function(sources, out)

    check(runner)


@pytest.mark.gpu
@one_in(7)
def test_on_the_gpu(check):
    check(cuda_runners.on_the_gpu)


@pytest.mark.parametrize("variant", random_ops.VARIANTS + JPEG_VARIANTS, ids=lambda variant: variant.name)
def test_random_ops_and_jpeg(variant, runner):
    check_variant(runner, variant)


@pytest.mark.parametrize("size", [(7000, 3), (1200, 17), (3, 7000)], ids=str)
def test_jpeg_of_slender_pictures_of_floats_fits_shared_memory(size, runner):
    assert_same_bits(runner, ap.image.jpeg_compression_distortion, pictures([size], "PLN3", "F32"), quality=30)


@pytest.mark.parametrize(("layout", "depth"), [("PLN3", "U8"), ("PLN1", "I8"), ("PKD3", "U8")])
def test_a_warp_whether_or_not_its_input_box_is_guessed_well(runner, layout, depth):
    matrices = [
        (0.64, -0.77, 0, 0.77, 0.64, 0, 0, 0, 1),
        (3, 0.2, 0, -0.1, 2.5, 0, 0, 0, 1),  # the box is too large
        (1, 0, 500, 0, 1, 0, 0, 0, 1),  # all is black
        (0.02, 0, 0, 0, 0.02, 0, 0.05, 0.013, 1),  # the horizon passes between the pixels that are probed
    ]
    source = pictures([(131, 203)] * len(matrices), layout, depth)
    assert_same_bits(runner, ap.image.warp_perspective, source, perspective=matrices)
