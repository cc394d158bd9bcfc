"""The block transform in CUDA, in the shapes of tile that the sampled variants may miss."""

import functools

import numpy as np
import pytest

import augprim as ap
import seeded_calls
from augprim import debug


@pytest.mark.parametrize(
    ("layouts", "depths"),
    [(("PKD3", "PKD3"), ("U8", "U8")), (("PLN1", "PLN1"), ("I8", "I8")), (("PKD3", "PLN3"), ("F16", "F16"))],
    ids="-".join,
)
def test_against_the_interpreter(layouts, depths, runner):
    def run(op, sources, parameters, out):
        runner(lambda sources, out: op(*sources, **parameters, out=out), sources, out)

    seeded_calls.check(seeded_calls.Variant(seeded_calls.JPEG, layouts, depths), run)


@pytest.mark.parametrize("size", [(7000, 3), (1200, 17), (3, 7000)], ids=str)
def test_slender_pictures_of_floats_fit_shared_memory(size, runner):
    picture = seeded_calls.picture(np.random.default_rng(0), size, "PLN3", "F32")
    source, out = (seeded_calls.guarded([array], "PLN3", 1) for array in (picture, np.full_like(picture, np.nan)))
    distort = functools.partial(ap.image.jpeg_compression_distortion, quality=30)
    runner(lambda sources, out: distort(*sources, out=out), [source], out)
    with debug.interpreted():
        np.testing.assert_array_equal(out.tensors[0], distort(source).tensors[0])
