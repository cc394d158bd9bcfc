"""Each setting of a resize that runs as gathers gives the interpreter's result, and reads only its samples."""

import numpy as np
import pytest

import augprim as ap
import seeded_calls
import shim
from augprim import debug
from augprim.cuda.launch import nvrtc_compile
from augprim.cuda.tiles import resize_nearest_bilinear, schedule
from augprim.cuda.tiles.resize_nearest_bilinear import Trial
from cuda_runners import pictures

# Sparse, halved and enlarged, and inputs that are smaller than a footprint.
SHAPES = [(61, 330), (38, 140), (9, 11), (3, 2), (1, 9), (9, 3)]
SIZES = [(13, 37), (19, 70), (21, 35), (5, 7), (3, 4), (4, 1)]
CASES = [
    ("bicubic", "PKD3", "U8", Trial(2, 8, staged=False, ahead=True, tile=(32, 8))),
    ("bicubic", "PKD3", "F32", Trial(1, 6, 16, prefetch="lines", tile=(32, 4))),
    ("bilinear", "PKD3", "U8", Trial(8, 6, 8, prefetch="bulk", tile=(64, 8))),
    ("nearest", "PLN3", "F16", Trial(4, 12, 16, staged=False, tile=(32, 16))),
]


@pytest.fixture
def choose(monkeypatch, tmp_path):
    def forget():
        for cached in (schedule.schedule_of, shim._library, nvrtc_compile.entry_point, nvrtc_compile._module):
            cached.cache_clear()

    monkeypatch.setenv("AUGPRIM_CACHE", str(tmp_path))  # a key does not hold the setting
    forget()
    yield lambda trial: monkeypatch.setattr(resize_nearest_bilinear, "TRIAL", trial)
    forget()


@pytest.mark.parametrize(("interpolation", "layout", "depth", "trial"), CASES)
def test_a_setting_keeps_the_result(runner, choose, interpolation, layout, depth, trial):
    choose(trial)
    images = pictures(SHAPES, layout, depth)
    regions = [(3, 2, 320, 57), *((0, 0, width, height) for height, width in SHAPES[1:])]
    keywords = {"size": SIZES, "interpolation": interpolation, "roi": regions, "mirror": [True, False] * 3}

    def call(sources, out=None):
        return ap.image.resize_crop_mirror(*sources, **keywords, out=out)

    with debug.interpreted():
        expected = call([images])
    out = seeded_calls.guarded([np.full_like(sample, 77) for sample in expected], layout, 1)
    runner(call, [images], out)
    got, wanted = (np.concatenate([sample.ravel() for sample in batch]).astype(float) for batch in (out, expected))
    if depth == "U8":
        assert np.abs(got - wanted).max() <= 1
        assert np.count_nonzero(got - wanted) < got.size / 64
    else:
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6)
