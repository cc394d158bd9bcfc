"""What a user expects of colour, noise and weather: grey stays grey, noise is even, and floats keep their range."""

import math

import cv2
import numpy as np
import pytest

import augprim as ap
from augprim import debug
from augprim.batches.formats import USUAL_DEPTHS
from every_op import OPS, required

NORMALISED = np.random.default_rng(0).uniform(-2, 3, (40, 50, 3)).astype(np.float32)


@pytest.mark.parametrize("depth", USUAL_DEPTHS)
@pytest.mark.parametrize(("contrast", "brightness"), [(0, 0), (-0.5, 0), (0.1, -7.5)])  # the last two land on ties
def test_color_jitter_keeps_grey_grey(depth, contrast, brightness):
    grey = ap.image.copy(np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3), dtype=depth)
    for hue, saturation in ((90, 1), (90, 3), (-37, 1000)):
        got = ap.image.color_jitter(grey, hue=hue, saturation=saturation, contrast=contrast, brightness=brightness)
        np.testing.assert_array_equal(got, got[..., [1, 2, 0]])
        if not contrast:
            np.testing.assert_allclose(got, grey, rtol=2**-23)


def test_color_jitter_turns_the_chroma_of_opencv_s_yuv():
    picture = np.random.default_rng(0).uniform(0.4, 0.6, (9, 11, 3)).astype(np.float32)
    turned = ap.image.color_jitter(picture, hue=50, saturation=1.2)
    before, after = (cv2.cvtColor(each, cv2.COLOR_RGB2YUV) - (0, 0.5, 0.5) for each in (picture, turned))
    np.testing.assert_allclose(after[..., 0], before[..., 0], atol=1e-6)
    wanted = before @ (0, 1, 1j) * 1.2 * np.exp(1j * math.radians(50))
    np.testing.assert_allclose(after @ (0, 1, 1j), wanted, atol=3e-5)  # OpenCV's factors have three digits


@pytest.mark.parametrize("level", [0, 0.1, 0.6])
def test_gaussian_noise_is_the_same_at_every_level(level):
    flat = np.full((100, 100, 3), level, np.float32)
    for rpp_compat, scale in ((False, 1), (True, math.sqrt(level))):
        noisy = ap.image.noise(flat, noise_type="gaussian", mean=0.2, std_dev=0.03, seed=1, rpp_compat=rpp_compat)
        assert (noisy - flat).mean() == pytest.approx(0.2 * scale, abs=1e-3)
        assert (noisy - flat).std() == pytest.approx(0.03 * scale, rel=0.02)


@pytest.mark.parametrize("name", ["fog", "rain", "spatter"])
def test_weather_blends_over_any_float(name):
    def weather(picture, **more):
        return OPS[f"image.{name}"](picture, **required(f"image.{name}") | {"seed": 1} | more)

    grey, black = NORMALISED[..., [0, 0, 0]], np.zeros_like(NORMALISED)
    gentle = {"intensity_factor": 0} if name == "fog" else {}
    with debug.interpreted():
        low, high, got = (weather(each, **gentle) for each in (black, black + 1, grey))
        assert np.ptp(weather(grey, **gentle, rpp_compat=True)[got != grey]) <= 1
    np.testing.assert_allclose(got, low + (high - low) * grey, atol=2e-6)
    assert got[got != grey].min() < 0


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("jitter", {"kernel_size": 1}),
        ("glitch", {"rgb_offsets": [[0, 0]] * 3}),
        ("channel_permute", {"permutation": (0, 1, 2)}),
        ("channel_dropout", {"dropout": 1}),
    ],
)
@pytest.mark.parametrize("rpp_compat", [False, True])
def test_moved_floats_keep_their_bits(name, settings, rpp_compat):
    np.testing.assert_array_equal(getattr(ap.image, name)(NORMALISED, **settings, rpp_compat=rpp_compat), NORMALISED)
