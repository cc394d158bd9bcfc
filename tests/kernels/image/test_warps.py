"""What the warps give, against OpenCV, SciPy and NumPy, edges included."""

import functools

import cv2
import numpy as np
import pytest
from scipy import ndimage

import augprim as ap
from augprim import debug
from augprim.image import brightness, crop, fisheye, flip, lens_correction, remap, rotate, warp_affine, warp_perspective
from cuda_runners import assert_same_bits, pictures
from host_cpus import assert_like_the_interpreter

BORDERS = {
    "constant": (cv2.BORDER_CONSTANT, "grid-constant"),
    "replicate": (cv2.BORDER_REPLICATE, "nearest"),
    "reflect": (cv2.BORDER_REFLECT, "reflect"),
    "reflect101": (cv2.BORDER_REFLECT_101, "mirror"),
}
INTERPOLATIONS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR}
each_border = pytest.mark.parametrize("border", BORDERS)
each_interpolation = pytest.mark.parametrize("interpolation", INTERPOLATIONS)


def normalised(height, width):
    return np.random.default_rng(0).normal(0, 2, (height, width, 3)).astype(np.float32)


def one(picture):
    return ap.batch([picture], "PKD3" if picture.shape[2] == 3 else "PLN1")


def at(picture, x, y, **keywords):
    x, y = (np.atleast_2d(np.float32(table)) for table in np.broadcast_arrays(x, y))
    return remap(one(picture), row_remap_table=y, col_remap_table=x, **keywords).tensors[0]


@each_border
@each_interpolation
@pytest.mark.parametrize("size", [(1, 1), (1, 5), (2, 1), (2, 2), (13, 9)], ids=str)
def test_remap_is_opencvs(size, interpolation, border):
    picture, rng = normalised(*size), np.random.default_rng(1)
    # Thirty-seconds are exact in OpenCV's fixed point too.
    x, y = np.float32(np.rint(rng.normal(2, 1, (2, 40, 70)) * rng.choice([32, 100, 20000], (40, 70))) / 32) - 2
    theirs = cv2.remap(picture, x, y, INTERPOLATIONS[interpolation], None, BORDERS[border][0], (0.5, -3, 7))
    ours = at(picture, x, y, interpolation=interpolation, border=border, fill_value=(0.5, -3, 7))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-6)


@pytest.mark.parametrize(("border", "row"), [("reflect", [0, 1, 2, 3, 3, 2, 1, 0]), ("reflect101", [0, 1, 2, 3, 2, 1])])
def test_a_reflection_is_exact_far_away(border, row):
    x = np.float32(np.outer([1, -1], np.geomspace(1e5, 1e13, 200))).round()
    ours = at(np.arange(4, dtype=np.uint8).reshape(1, 1, 4), x, 0, border=border)
    np.testing.assert_array_equal(ours[0], np.take(row, x.astype(np.int64) % len(row)))


@each_border
@each_interpolation
def test_a_position_that_is_no_number_gives_the_fill(interpolation, border):
    x = [np.nan, np.inf, -np.inf, 1, 1]
    ours = at(normalised(3, 3), x, x[::-1], interpolation=interpolation, border=border, fill_value=(0.5, -3, 7))
    np.testing.assert_array_equal(ours[0], [(0.5, -3, 7)] * 5)


@each_border
@pytest.mark.parametrize("size", [None, (50, 21)], ids=str)
def test_matrix_warps_are_scipys_about_the_middles(size, border):
    picture, (height, width) = normalised(24, 37), size or (24, 37)
    v, u = np.indices((height, width)) - np.reshape([(height - 1) / 2, (width - 1) / 2], (2, 1, 1))
    cos, sin = np.cos(0.6), np.sin(0.6)
    affine = (1.3, 0.4, 2.2, -0.7, 1.1, -3.4)
    for op, keywords, matrix in [
        (rotate, {"angle": np.degrees(0.6)}, (cos, -sin, 0, sin, cos, 0, 0, 0, 1)),
        (warp_affine, {"affine": affine}, (*affine, 0, 0, 1)),
        (warp_perspective, {"perspective": (*affine, 0.01, -0.008, 1)}, (*affine, 0.01, -0.008, 1)),
    ]:
        x, y, depth = np.tensordot(np.reshape(matrix, (3, 3)), [u, v, np.ones_like(u)], 1)
        where, mode = [y / depth + 11.5, x / depth + 18], BORDERS[border][1]
        theirs = [ndimage.map_coordinates(p, where, order=1, mode=mode, cval=-4) for p in picture.transpose(2, 0, 1)]
        ours = op(picture, **keywords, size=size, border=border, fill_value=-4)
        np.testing.assert_allclose(ours, np.dstack(theirs), rtol=0, atol=1e-4)


def test_lens_correction_is_opencvs():
    picture = cv2.GaussianBlur(np.random.default_rng(2).integers(0, 256, (36, 50, 3), np.uint8), (0, 0), 1)
    camera, coefficients = (45, 0, 26.5, 0, 41, 17, 0, 0, 1), (0.5, 0.1, 0.01, -0.02, 0.04, 0.2, -0.1, 0.15)
    x, y = cv2.initUndistortRectifyMap(
        np.reshape(camera, (3, 3)), np.array(coefficients), None, np.reshape(camera, (3, 3)), (50, 36), cv2.CV_32FC1
    )
    planes = picture.transpose(2, 0, 1).astype(float)
    theirs = np.dstack([ndimage.map_coordinates(plane, [y, x], order=1, mode="grid-constant") for plane in planes])
    ours = lens_correction(picture, camera_matrix=camera, distortion_coeffs=coefficients)
    assert not ours[0, 0].any()
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=0.51)


@each_interpolation
@pytest.mark.parametrize("size", [(1, 1), (40, 40), (7, 7), (6, 45)], ids=str)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_quarter_turns_only_move_values(dtype, size, interpolation):
    picture = normalised(*size)
    if dtype == np.uint8:
        picture = (abs(picture) * 30).astype(dtype)
    else:
        picture.flat[::7] = np.resize([np.nan, np.inf, -np.inf, 3e38, 1e-42], picture.flat[::7].size)
    for quarters in range(4):
        expected = np.rot90(picture, quarters)
        ours = rotate(one(picture), angle=90 * quarters, interpolation=interpolation, size=expected.shape[:2])
        np.testing.assert_array_equal(ours.tensors[0], expected)


def test_a_tiny_turn_leaves_white_white():
    assert rotate(np.full((1, 224, 224), 255, np.uint8), angle=0.001).min() >= 254
    assert rotate(np.ones((1, 224, 224), np.float32), angle=33, fill_value=1).max() == 1


@each_interpolation
@pytest.mark.parametrize(
    ("dtype", "black", "fill"), [("U8", 0, 77), ("I8", -128, 0), ("F16", 0, -2.5), ("F32", 0, 0.1)]
)
def test_the_fill_is_in_the_results_own_numbers(dtype, black, fill, interpolation):
    turned = functools.partial(rotate, pictures([(20, 20)] * 2, "PLN1", "U8"), angle=45, interpolation=interpolation)
    assert turned(dtype=dtype).tensors[0][0, 0, 0] == black
    corners = np.array([each[0, 0, 0] for each in turned(dtype=dtype, fill_value=[[fill], [1]])])
    np.testing.assert_array_equal(corners, np.array([fill, 1], corners.dtype))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"fill_value": 256}, r"fill_value must be in 0\.\.255"),
        ({"fill_value": (1, 2)}, "fill_value must have 3 values"),
        ({"size": (0, 4)}, "size must be in 1"),
        ({"border": "wrap"}, "border must be one of"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(ValueError, match=message):
        rotate(np.zeros((4, 4, 3), np.uint8), angle=3, **keywords)


@each_border
@pytest.mark.parametrize("size", [(480, 640), (333, 77), (2, 1)], ids=str)
def test_fisheye_commutes_with_mirrors(size, border):
    picture = np.arange(1, size[0] * size[1] + 1, dtype=np.float32).reshape(1, *size)
    swollen = fisheye(picture, border=border)
    np.testing.assert_array_equal(fisheye(picture[:, ::-1, ::-1].copy(), border=border), swollen[:, ::-1, ::-1])
    assert swollen.all() == (border != "constant" or size == (2, 1))


def test_rpp_compat_gives_the_floor_centre_the_hard_edge_and_the_clamp():
    picture = np.full((1, 4, 4), 2, np.float32)
    assert rotate(picture, angle=180, rpp_compat=True)[0].tolist() == [[0, 0, 0, 0], *[[0, 1, 1, 1]] * 3]
    assert at(picture, [-0.01, 3.99], 0, rpp_compat=True).tolist() == [[[0, 1]]]
    assert at(picture, [-9, np.nan], 0, interpolation="nearest", rpp_compat=True).tolist() == [[[2, 0]]]


@pytest.mark.parametrize(
    ("depth", "keywords"),
    [
        ("U8", {}),
        ("F32", {"size": (40, 90), "fill_value": (0.2, -1, 3)}),
        ("I8", {"border": "reflect", "interpolation": "nearest", "size": (35, 35)}),
        ("U8", {"fill_value": 200, "interpolation": "nearest"}),
    ],
)
def test_a_fused_chain_equals_its_steps(depth, keywords):
    def chain(images):
        turned = flip(rotate(images, angle=25, **keywords), horizontal=True)
        return brightness(crop(turned, roi=(2, 1, 30, 31)), alpha=0.7, beta=9)

    source = pictures([(33, 70), (64, 41)], "PKD3", depth)
    with debug.recorded() as kernels:
        ap.fuse(chain)(source)
    assert len(kernels) == 1
    for fused, stepwise in zip(ap.fuse(chain)(source), chain(source), strict=True):
        np.testing.assert_array_equal(fused, stepwise)


SIZES = [(1, 1), (1, 40), (37, 1), (2, 3), (70, 131)]
_TABLES = np.float32(np.random.default_rng(3).uniform(-9, 80, (2, 19, 45)))
_TABLES[0, 3, :3] = np.nan, np.inf, -3e9
_REMAP = {"row_remap_table": _TABLES[0], "col_remap_table": _TABLES[1]}
_LENS = {"camera_matrix": (90, 0, 60, 0, 80, 30, 0, 0, 1), "distortion_coeffs": (0.4, 0.1, 0.01, 0, 0, 0, 0, 0)}
PATHS = pytest.mark.parametrize(
    ("op", "layout", "depth", "keywords"),
    [
        (rotate, "PKD3", "U8", {"angle": 50, "fill_value": (1, 200, 77), "size": (90, 60)}),
        (rotate, "PLN3", "I8", {"angle": 50, "fill_value": -3, "interpolation": "nearest"}),
        (rotate, "PLN3", "U8", {"angle": 20, "border": "reflect101", "size": (99, 150)}),
        (rotate, "PKD3", "F32", {"angle": 20, "fill_value": -2}),
        (remap, "PKD3", "U8", _REMAP),
        (remap, "PLN1", "F16", {**_REMAP, "border": "reflect", "interpolation": "nearest"}),
        (lens_correction, "PKD3", "F32", _LENS),
        (fisheye, "PKD3", "U8", {"border": "replicate"}),
    ],
)


@PATHS
def test_cuda_gives_the_interpreters_bits(runner, op, layout, depth, keywords):
    assert_same_bits(runner, op, pictures(SIZES, layout, depth), **keywords)


@PATHS
@pytest.mark.parametrize("cpu", ["v3", "v4"])
def test_the_host_gives_the_interpreters_bits(cpu, op, layout, depth, keywords):
    assert_like_the_interpreter(functools.partial(op, pictures(SIZES, layout, depth), **keywords), cpu)


def test_an_infinity_does_not_spread_on_cuda(runner):
    source = pictures([(40, 40)], "PKD3", "F32")
    source.tensors[0].flat[::101] = np.inf
    assert_same_bits(runner, rotate, source, angle=90)
