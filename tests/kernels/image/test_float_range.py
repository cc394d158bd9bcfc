"""Ops that move, resample, blend or erase keep the range of floats, and the two that normalize give plain numbers."""

import itertools

import cv2
import numpy as np
import pytest

import augprim as ap
import every_op
import seeded_calls
from augprim import debug
from augsuite.references.image import resampling
from cuda_runners import RUNNERS

image = ap.image
RNG = np.random.default_rng(0)
FIRST, SECOND = RNG.uniform(-2.5, 3, (2, 21, 34, 3)).astype(np.float32)
BYTES = RNG.integers(0, 256, (21, 34, 3), np.uint8)
MEAN, DEVIATION = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])
FILTERS = ["nearest", "bilinear", "bicubic", "lanczos", "triangular", "gaussian"]
BOX = [(2, 3, 9, 11)]


def on_the_host(function, sources, out):
    function(sources, out)


def interpreted(function, sources, out):
    with debug.interpreted():
        function(sources, out)


everywhere = pytest.mark.parametrize("run", [on_the_host, interpreted, *RUNNERS])


def call(run, op, *sources, **keywords):
    """`sources` are lists of PKD3 pictures."""
    batches = [seeded_calls.guarded(pictures, "PKD3", 0) for pictures in sources]
    with debug.interpreted():
        like = op(*batches, **keywords)
    out = seeded_calls.guarded([np.full_like(sample, 77) for sample in like], like.layout, 1)
    run(lambda batches, out: op(*batches, **keywords, out=out), batches, out)
    return [np.array(sample) for sample in out]


def falloff(steepness):
    rows, columns = np.ogrid[-10:11, -17:17]
    return np.exp(-steepness * (rows**2 + columns**2))[..., None]


def pixelated(a):
    return cv2.resize(a, (17, 10))[(2 * np.arange(21) + 1) * 10 // 42].repeat(2, axis=1)


# The op, its keywords, and its result for the pictures a and b.
COMPUTED = [
    (image.resize, {"size": (30, 19)}, lambda a: cv2.resize(a, (19, 30))),
    (image.resize_crop_mirror, {"size": (9, 50), "mirror": True}, lambda a: cv2.resize(a, (50, 9))[:, ::-1]),
    (image.pixelate, {"pixelation_percentage": 50}, pixelated),
    (image.vignette, {"vignette_intensity": 2}, lambda a: a * falloff(2 / 34**2)),
    (image.blend, {"alpha": 0.3}, lambda a, b: cv2.addWeighted(a, 0.3, b, 0.7, 0)),
    (image.non_linear_blend, {"std_dev": 5}, lambda a, b: b + (a - b) * falloff(1 / 50)),
    (image.magnitude, {}, lambda a, b: cv2.magnitude(a, b)),
    (image.phase, {}, lambda a, b: np.arctan2(a, b) / (np.pi / 2)),
]


@everywhere
@pytest.mark.parametrize(("op", "keywords", "expected"), COMPUTED, ids=[row[0].__name__ for row in COMPUTED])
def test_a_normalized_picture_keeps_its_range(run, op, keywords, expected):
    sources = (FIRST, SECOND)[: expected.__code__.co_argcount]
    (got,) = call(run, op, *([source] for source in sources), **keywords)
    np.testing.assert_allclose(got, expected(*sources), rtol=0, atol=2e-5)


@pytest.mark.parametrize(("op", "keywords", "expected"), COMPUTED, ids=[row[0].__name__ for row in COMPUTED])
def test_rpp_compat_cuts_the_floats_of_its_own_sample(op, keywords, expected):
    sources = [ap.batch([source] * 2, "PKD3") for source in (FIRST, SECOND)[: expected.__code__.co_argcount]]
    cut, kept = op(*sources, **keywords, rpp_compat=[True, False])
    assert kept.max() > 1.5 and cut.min() >= 0 and cut.max() == 1
    np.testing.assert_allclose(cut[:-2, 2:-2], kept[:-2, 2:-2].clip(0, 1), rtol=0, atol=1e-6)


@pytest.mark.parametrize("depths", [("F32", "F32"), ("F16", "F32"), ("F32", "F16")], ids="-".join)
@pytest.mark.parametrize("interpolation", FILTERS)
def test_every_filter_keeps_the_range_through_a_change_of_depth(interpolation, depths):
    source, keywords = FIRST.astype(np.float16 if depths[0] == "F16" else np.float32), {"size": (31, 15)}
    got = image.resize(source, **keywords, interpolation=interpolation, dtype=depths[1])
    expected = resampling.resize(source.astype(np.float64), **keywords, interpolation=interpolation).values
    np.testing.assert_allclose(got, expected, rtol=2.0**-11 * (depths[1] == "F16"), atol=3e-6)


@everywhere
def test_bytes_overshoot_in_a_float_result(run):
    step = np.array([0, 0, 0, 255, 255, 255], np.uint8).reshape(1, 6, 1).repeat(3, axis=2)
    (got,) = call(run, image.resize, [step], size=(1, 12), interpolation="bicubic", dtype="F32")
    np.testing.assert_allclose([got.min(), got.max()], [-9 / 128, 1 + 9 / 128], rtol=0, atol=1e-6)


@pytest.mark.parametrize("rpp_compat", [False, True])
@pytest.mark.parametrize("depths", list(itertools.permutations([np.float16, np.float32])))
@pytest.mark.parametrize(
    "name", ["copy", "crop", "flip", "slice", "crop_and_patch", "ricap", "gridmask", "grid_dropout", "coarse_dropout"]
)
def test_a_move_keeps_the_range_through_a_change_of_depth(name, depths, rpp_compat):
    op, keywords = getattr(image, name), every_op.required(f"image.{name}")
    sources = [ap.batch(np.full((2, 6, 8, 3), -200.5, depths[0]), "PKD3")] * (1 + (name == "crop_and_patch"))
    got = op(*sources, **keywords, dtype=depths[1], rpp_compat=rpp_compat)
    assert set(np.unique(got.stack())) - {0} == {-200.5}


@pytest.mark.parametrize("dtype", ["F16", "F32"])
def test_paint_may_be_any_float(dtype):
    color, expected = (-2.25, 7, 0.5), FIRST.copy()
    expected[3:12, 2:10] = color
    for got in (
        image.erase(FIRST, anchor_box_info=BOX, colors=[color], dtype=dtype),
        image.cutout_dropout(FIRST, anchor_box_info=BOX, colors=[color], dtype=dtype),
        image.random_erase(FIRST, anchor_box_info=BOX[0], noise_buffer=np.tile(color, (255, 255, 1)), dtype=dtype),
    ):
        np.testing.assert_array_equal(got, expected.astype(got.dtype))
    got = image.slice(FIRST, anchor=(-1, -1), shape=(23, 36), enable_padding=True, fill_value=-2.25, dtype=dtype)
    np.testing.assert_array_equal(got, np.pad(FIRST, [(1, 1), (1, 1), (0, 0)], constant_values=-2.25).astype(got.dtype))


def test_tone_still_saturates():
    np.testing.assert_allclose(image.brightness(FIRST, alpha=2), (2 * FIRST).clip(0, 1), rtol=0, atol=1e-6)


@everywhere
def test_a_fused_chain_keeps_the_range(run):
    def chain(a, b, out=None):
        small = image.resize(a, size=(21, 34), interpolation="bicubic", dtype="F16")
        return image.flip(image.blend(image.copy(small, dtype="F32"), b, alpha=0.25), vertical=True, out=out)

    (got,) = call(run, ap.fuse(chain), [FIRST], [SECOND])
    expected = 0.25 * FIRST.astype(np.float16).astype(np.float32) + 0.75 * SECOND
    np.testing.assert_allclose(got, expected[::-1], rtol=0, atol=2e-6)


@everywhere
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_gaussian_resize_is_symmetric(run, dtype):
    # Whole positions, when enlarging and when shrinking; windows of half pixels; and neither.
    sides = [(9, 9), (9, 27), (15, 25), (27, 9), (35, 5), (18, 12), (20, 10), (17, 11), (6, 13), (1, 3), (5, 1)]
    pairs = list(zip(sides, sides[::-1], strict=True))
    rng, sizes = np.random.default_rng(1), [(down[1], across[1]) for down, across in pairs]
    pictures = [rng.integers(0, 256, (down[0], across[0], 3)).astype(dtype) for down, across in pairs]
    turned = [np.ascontiguousarray(picture[::-1, ::-1]) for picture in pictures]
    got = call(run, image.resize, pictures + turned, size=sizes * 2, interpolation="gaussian")
    for picture, size, one, other in zip(pictures, sizes, got, got[len(sizes) :], strict=False):
        expected = resampling.resize(picture.astype(np.float64), size=size, interpolation="gaussian").values
        for result in (one, other[::-1, ::-1]):
            np.testing.assert_allclose(result, expected, rtol=0, atol=0.6 if dtype == np.uint8 else 3e-4)


def test_rpps_gaussian_is_lopsided():
    spike = np.array([[[0, 0, 1, 0, 0]]], np.float32)
    ours, rpps = (image.resize(spike, size=(1, 5), interpolation="gaussian", rpp_compat=on) for on in (False, True))
    end = np.exp(-4)
    np.testing.assert_allclose(ours.ravel(), np.array([0, end, 1, end, 0]) / (1 + 2 * end), atol=1e-6)
    np.testing.assert_allclose(rpps.ravel(), np.array([0, 0, 1, end, 0]) / (1 + end), atol=1e-6)


def by_offset(pictures, **keywords):
    return image.crop_mirror_normalize(pictures, multiplier=1 / DEVIATION, offset=-MEAN / DEVIATION, **keywords)


def by_mean(pictures, **keywords):
    return image.resize_mirror_normalize(pictures, size=(21, 34), mean=MEAN, std_dev=DEVIATION, **keywords)


@pytest.mark.parametrize("normalize", [by_offset, by_mean])
def test_normalizing_integers_gives_floats_unless_told_otherwise(normalize):
    expected, batch = (BYTES - MEAN) / DEVIATION, ap.batch([BYTES], "PKD3")
    fused = ap.fuse(lambda b, **keywords: normalize(image.copy(b, dtype="I8"), **keywords))
    for got in (normalize(BYTES), normalize(batch).tensors[0], fused(batch).tensors[0]):
        assert got.dtype == np.float32
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-6)
    for way in (normalize, fused):
        half, whole = (way(BYTES, out=np.empty(BYTES.shape, dtype)) for dtype in (np.float16, np.uint8))
        np.testing.assert_allclose(half, expected, rtol=0, atol=1e-3)
        np.testing.assert_array_equal(whole, np.rint(expected).clip(0))
    assert normalize(BYTES, rpp_compat=True).dtype == normalize(BYTES, dtype="U8").dtype == np.uint8
    assert normalize(FIRST.astype(np.float16)).dtype == np.float16
    with pytest.raises(ValueError, match="out has dtype float64"):
        normalize(BYTES, out=np.empty(BYTES.shape))


@everywhere
def test_one_picture_normalizes_alike_at_every_depth(run):
    expected = (cv2.resize(BYTES.astype(np.float32), (20, 30)) - MEAN) / DEVIATION
    for picture in (BYTES, (BYTES ^ 128).view(np.int8), np.float32(BYTES / 255)):
        (got,) = call(run, image.resize_mirror_normalize, [picture], size=(30, 20), mean=MEAN, std_dev=DEVIATION)
        np.testing.assert_allclose(got, expected, rtol=0, atol=2e-5)


def test_rpp_normalizes_floats_to_a_255th():
    got = by_mean(np.float32(BYTES / 255), rpp_compat=True)
    np.testing.assert_allclose(255 * got[:-1, :-1], ((BYTES - MEAN) / DEVIATION)[:-1, :-1], rtol=0, atol=2e-6)
