"""The conventions of the resampling references, against the libraries that have them, over the whole result."""

import cv2
import numpy as np
import pytest
from PIL import Image

from augsuite.engine.check.compare_values import errors
from augsuite.references import hq_resize
from augsuite.references.image import resampling

PICTURE = np.random.default_rng(0).integers(0, 256, (36, 50, 3)).astype(np.float64)
sizes = pytest.mark.parametrize("size", [(15, 23), (50, 77), (12, 150), (72, 25), (36, 50), (1, 2)], ids=str)
BORDERS = {
    "replicate": cv2.BORDER_REPLICATE,
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT,
    "reflect101": cv2.BORDER_REFLECT_101,
}


def worst(theirs, size, interpolation, **conventions):
    return errors(theirs, resampling.resize(PICTURE, size=size, interpolation=interpolation, **conventions)).max()


def by_torch(picture, size, mode, **keywords):
    torch = pytest.importorskip("torch")
    planes = torch.from_numpy(picture).permute(2, 0, 1)[None]
    return torch.nn.functional.interpolate(planes, size, mode=mode, **keywords)[0].permute(1, 2, 0).numpy()


def by_pillow(size, filter_):
    planes = (Image.fromarray(plane.astype(np.float32)) for plane in np.moveaxis(PICTURE, 2, 0))
    return np.dstack([np.asarray(plane.resize(size[::-1], filter_)) for plane in planes])


@sizes
@pytest.mark.parametrize(
    ("flag", "interpolation", "conventions"),
    [
        (cv2.INTER_NEAREST, "nearest", {"pixel_center": "asymmetric"}),
        (cv2.INTER_LINEAR, "bilinear", {}),
        (cv2.INTER_CUBIC, "bicubic", {"cubic_a": -0.75}),
    ],
)
def test_opencv(size, flag, interpolation, conventions):
    assert worst(cv2.resize(PICTURE, size[::-1], interpolation=flag), size, interpolation, **conventions) < 2e-3


@sizes
@pytest.mark.parametrize(
    ("mode", "keywords", "interpolation", "conventions"),
    [
        ("nearest", {}, "nearest", {"pixel_center": "asymmetric"}),
        ("nearest-exact", {}, "nearest", {}),
        ("bilinear", {"align_corners": True}, "bilinear", {"pixel_center": "corners"}),
        ("bicubic", {"align_corners": True}, "bicubic", {"pixel_center": "corners", "cubic_a": -0.75}),
        ("bicubic", {}, "bicubic", {"cubic_a": -0.75}),
        ("bilinear", {"antialias": True}, "triangular", {"resize_edge": "renormalize"}),
    ],
)
def test_torch(size, mode, keywords, interpolation, conventions):
    assert worst(by_torch(PICTURE, size, mode, **keywords), size, interpolation, **conventions) < 1e-9


@sizes
@pytest.mark.parametrize(("filter_", "interpolation"), [(Image.BILINEAR, "triangular"), (Image.LANCZOS, "lanczos")])
def test_pillow(size, filter_, interpolation):
    assert worst(by_pillow(size, filter_), size, interpolation, resize_edge="renormalize") < 1e-4


@sizes
@pytest.mark.parametrize(
    ("filter_", "interpolation", "limit"), [(Image.BILINEAR, "linear", 1e-4), (Image.BICUBIC, "cubic", 0.3)]
)
def test_hq_resize_is_pillows_but_for_its_table_of_weights(size, filter_, interpolation, limit):
    keywords = {"size": size, "interpolation": interpolation, "resize_edge": "renormalize"}
    assert errors(by_pillow(size, filter_), hq_resize.image(PICTURE, depths=("U8", "U8"), **keywords)).max() < limit


def test_asymmetric_ties_cover_every_rounding_of_the_scale_and_no_more():
    short = 0
    for n in range(1, 100):
        ramp = np.arange(n, dtype=np.float64).reshape(1, n, 1)
        for m in range(1, 100, 3):
            answer = resampling.resize(ramp, size=(1, m), interpolation="nearest", pixel_center="asymmetric")
            theirs = cv2.resize(ramp, (m, 1), interpolation=cv2.INTER_NEAREST)[..., None]
            assert not errors(theirs, answer).any(), (n, m)
            short += (theirs != answer.values).any()
            assert answer.ties is None or not (answer.ties.at * n % m).any()
    assert short
    assert resampling.resize(PICTURE, size=(18, 200), interpolation="nearest", pixel_center="asymmetric").ties is None


@pytest.mark.parametrize(("drift", "is_right"), [(0, True), (0.03, False), (-0.03, False)])
def test_nearest_may_have_float32_positions_in_a_long_picture(drift, is_right):
    n, m = 32771, 19663
    ramp = np.arange(n, dtype=float)[None, :, None]
    theirs = ramp[:, (drift + (np.arange(m, dtype=np.float32) + 0.5) * np.float32(n / m)).astype(int)]
    sizing = {"size": (1, m), "interpolation": "nearest"}
    for answer in (resampling.resize(ramp, **sizing), hq_resize.image(ramp, depths=("F32", "F32"), **sizing)):
        assert (theirs != answer.values).any()
        assert errors(theirs, answer).any() != is_right


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("pixel_center", ["half", "asymmetric"])
def test_borders_are_those_of_opencvs_warps(border, pixel_center):
    shift = -0.375 if pixel_center == "half" else 0
    matrix, flags = np.array([[0.25, 0, shift], [0, 0.25, shift]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    theirs = cv2.warpAffine(PICTURE, matrix, (200, 144), flags=flags, borderMode=BORDERS[border])
    assert worst(theirs, (144, 200), "bilinear", border=border, pixel_center=pixel_center) < 1e-3


@pytest.mark.parametrize("border", BORDERS)
def test_a_wide_window_reads_the_border(border):
    padded = cv2.copyMakeBorder(PICTURE, 36, 36, 50, 50, BORDERS[border])
    expected = resampling.resize(padded, size=(12, 30), interpolation="lanczos").values[4:8, 10:20]
    assert worst(expected, (4, 10), "lanczos", border=border) < 1e-9


@sizes
def test_the_gaussian_is_symmetric_and_rpps_is_not(size):
    for window, is_symmetric in (("symmetric", True), ("lopsided", size in [(72, 25), (50, 77)])):
        turned = resampling.resize(PICTURE[::-1, ::-1], size=size, interpolation="gaussian", gaussian_window=window)
        assert (worst(turned.values[::-1, ::-1], size, "gaussian", gaussian_window=window) < 1e-9) == is_symmetric


@pytest.mark.parametrize(
    "conventions",
    [
        {"pixel_center": "corners"},
        {"cubic_a": -0.75},
        {"border": "constant"},
        {"resize_edge": "renormalize"},
        {"interpolation": "gaussian", "gaussian_window": "lopsided"},
    ],
    ids=str,
)
def test_the_ops_that_resize_and_do_more_follow_its_conventions(conventions):
    keywords = {"size": (50, 23), "interpolation": "bicubic"} | conventions
    expected = resampling.resize(PICTURE, **keywords).values[:, ::-1]
    np.testing.assert_array_equal(resampling.resize_crop_mirror(PICTURE, mirror=1, **keywords).values, expected)
    keywords |= {"mirror": 1, "mean": (60, 80, 100), "std_dev": 50}
    for picture, depth in ((PICTURE, "U8"), (PICTURE - 128, "I8"), (PICTURE / 255, "F32")):
        got = resampling.resize_mirror_normalize(picture, depths=(depth, "F32"), **keywords)
        np.testing.assert_allclose(got.values, (expected - (60, 80, 100)) / 50, rtol=0, atol=1e-12)


def test_pixelate_with_opencvs_plain_nearest():
    theirs = cv2.resize(cv2.resize(PICTURE, (15, 10)), (50, 36), interpolation=cv2.INTER_NEAREST)
    assert (
        errors(theirs, resampling.pixelate(PICTURE, pixelation_percentage=70, pixel_center="asymmetric")).max() < 2e-3
    )
