"""References for which RPP has no golden, or only a weak one, against OpenCV and Pillow; and the ties they allow."""

import cv2
import numpy as np
import pytest
from PIL import Image

from augsuite.engine.check.compare_values import errors
from augsuite.references.image import filters, jpeg_and_yuv, moves, resampling, warps

BYTES = np.random.default_rng(0).integers(0, 256, (36, 50, 3), np.uint8)
PICTURE = BYTES.astype(np.float64)
SMOOTH = cv2.GaussianBlur(PICTURE, (0, 0), 2)  # for comparing with OpenCV's positions, which it rounds to 1/32
U8 = ("U8", "U8")


@pytest.mark.parametrize("size", [3, 9])
def test_filters_are_opencvs(size):
    square, edge = np.ones((size, size), np.uint8), {"borderType": cv2.BORDER_REPLICATE}
    for ours, theirs in [
        (filters.erode(PICTURE, kernel_size=size), cv2.erode(BYTES, square)),
        (filters.dilate(PICTURE, kernel_size=size), cv2.dilate(BYTES, square)),
        (filters.median_filter(PICTURE, kernel_size=size), cv2.medianBlur(BYTES, size)),
        (filters.box_filter(PICTURE, kernel_size=size), cv2.blur(PICTURE, (size, size), **edge)),
        (
            filters.gaussian_filter(PICTURE, std_dev=1.3, kernel_size=size),
            cv2.GaussianBlur(PICTURE, (size, size), 1.3, **edge),
        ),
    ]:
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_emboss_does_not_flip_its_weights_and_stops_at_a_strength_of_two():
    weights = np.array([[2.0, 1, 0], [1, 1, -1], [0, -1, -2]])
    theirs = cv2.filter2D(PICTURE, -1, 2 * weights, borderType=cv2.BORDER_REPLICATE)
    np.testing.assert_allclose(filters.emboss(PICTURE, strength=3, kernel_size=3), theirs, atol=1e-9)


@pytest.mark.parametrize("size", [3, 5, 7])
def test_sobel_is_opencvs(size):
    gx, gy = (cv2.Sobel(PICTURE[..., 0], -1, x, 1 - x, ksize=size, borderType=cv2.BORDER_REPLICATE) for x in (1, 0))
    for kind, theirs in enumerate((gx, gy, np.hypot(gx, gy))):
        ours = filters.sobel_filter(PICTURE[..., :1], sobel_type=kind, kernel_size=size, depths=U8)
        np.testing.assert_allclose(ours.values[..., 0], theirs, atol=1e-9)


def test_sobel_lets_a_grey_on_a_tie_round_either_way():
    picture = np.zeros((5, 5, 3))
    picture[2, 2, 2] = 250  # a grey of 28.5
    answer = filters.sobel_filter(picture, sobel_type=0, kernel_size=3, depths=U8)
    assert answer.ties.at.tolist() == [6, 8, 11, 13, 16, 18]
    assert [errors(np.full((5, 5, 1), level), answer)[2, 1, 0] for level in range(55, 60)] == [1, 0, 0, 0, 1]


@pytest.mark.parametrize(("kind", "theirs"), [("triangular", Image.BILINEAR), ("lanczos", Image.LANCZOS)])
@pytest.mark.parametrize("size", [(15, 23), (50, 77)])
def test_filtered_resizing_is_pillows_away_from_the_edge(kind, theirs, size):
    expected = np.asarray(Image.fromarray(BYTES[..., 0].astype(np.float32)).resize(size[::-1], theirs))
    ours = resampling.resize(PICTURE, size=size, interpolation=kind).values[..., 0]
    np.testing.assert_allclose(ours[5:-5, 5:-5], expected[5:-5, 5:-5], atol=1e-3)


def test_a_mirror_takes_its_ties_along():
    answer = resampling.resize_crop_mirror(PICTURE, size=(9, 15), mirror=1, interpolation="nearest")
    assert not errors(cv2.resize(PICTURE, (15, 9), interpolation=cv2.INTER_NEAREST_EXACT)[:, ::-1], answer).any()
    assert not errors(PICTURE[1::4, ((2 * np.arange(15)[::-1] + 1) * 50 - 1) // 30], answer).any()


@pytest.mark.parametrize("last_row", [(0, 0, 1), (0.004, -0.007, 1.1)])
def test_matrix_warps_are_opencvs_about_the_centre(last_row):
    matrix, centre = (0.5, 0.13, 1.7, -0.11, 0.6, -2.3, *last_row), np.array([[1, 0, 24.5], [0, 1, 17.5], [0, 0, 1]])
    about_the_corner = centre @ np.reshape(matrix, (3, 3)) @ np.linalg.inv(centre)
    theirs = cv2.warpPerspective(SMOOTH, about_the_corner, (50, 36), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    np.testing.assert_allclose(warps.warp_perspective(SMOOTH, perspective=matrix).values, theirs, atol=0.5)
    if last_row == (0, 0, 1):
        np.testing.assert_allclose(warps.warp_affine(SMOOTH, affine=matrix[:6]).values, theirs, atol=0.5)


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_the_horizon_is_black(interpolation):
    answer = warps.warp_perspective(PICTURE, perspective=(1, 0, 0, 0, 1, 0, 2, 0, 17), interpolation=interpolation)
    assert not answer.values[:, 16].any()
    assert errors(np.full(PICTURE.shape, 99.0), answer)[:, 16].min() == 99


def test_lens_correction_is_opencvs_with_all_eight_coefficients():
    camera, coefficients = (45, 0, 26.5, 0, 41, 17, 0, 0, 1), (-0.3, 0.1, 0.01, -0.02, 0.04, 0.2, -0.1, 0.15)
    theirs = cv2.undistort(SMOOTH, np.reshape(camera, (3, 3)), np.array(coefficients))
    ours = warps.lens_correction(SMOOTH, camera_matrix=camera, distortion_coeffs=coefficients)
    np.testing.assert_allclose(ours.values, theirs, atol=0.5)


def test_fisheye_magnifies_the_middle_of_a_disc():
    values = warps.fisheye(PICTURE, warp_center="floor").values
    np.testing.assert_array_equal(values[18, 25], PICTURE[18, 25])
    np.testing.assert_array_equal(values[18, 40], PICTURE[18, 35])  # r = 0.6 reads 0.4
    assert not values[0].any()


def test_a_jpeg_coefficient_on_a_tie_may_round_either_way():
    answer = jpeg_and_yuv.jpeg_compression_distortion(np.full((5, 8, 1), 131.0), quality=50)  # 1.5 steps of 2 levels
    assert [errors(np.full((5, 8, 1), level), answer).max().round(6) for level in (130, 131, 132)] == [0, 1, 0]


def test_slice_pads_or_cuts():
    window = {"anchor": (-2, 45), "shape": (6, 8)}
    np.testing.assert_array_equal(moves.window(PICTURE, **window), PICTURE[:4, 45:])
    theirs = cv2.copyMakeBorder(BYTES[:4, 45:], 2, 0, 0, 3, cv2.BORDER_CONSTANT, value=(7, 7, 7))
    np.testing.assert_array_equal(moves.window(PICTURE, **window, fill_value=7, enable_padding=True), theirs)


def test_nv12_is_opencvs():
    frame = BYTES[..., :1].clip(16, 235)
    ours = jpeg_and_yuv.yuv_to_rgb(frame.astype(np.float64), col_standard="BT601", color_range="studio")
    np.testing.assert_allclose(ours.clip(0, 255), cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), atol=1)


@pytest.mark.parametrize(
    "to_rgb", [jpeg_and_yuv.yuv_to_rgb, jpeg_and_yuv.yuv_to_rgb_cubic_v, jpeg_and_yuv.yuv_to_rgb_linear_v]
)
def test_a_frame_decodes_to_its_picture_where_chroma_loses_nothing(to_rgb):
    picture = np.tile(BYTES[:1].repeat(2, axis=1), (8, 1, 1))
    np.testing.assert_allclose(to_rgb(jpeg_and_yuv.frame(picture).astype(np.float64)), picture, atol=1.5)
