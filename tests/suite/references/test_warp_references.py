"""The warps' references against OpenCV, edges included, and the conventions that they take."""

import cv2
import numpy as np
import pytest

from augsuite.engine.check.compare_values import errors
from augsuite.references.image import warps

PICTURE = np.random.default_rng(0).integers(0, 256, (9, 14, 3)).astype(np.float64)


@pytest.mark.parametrize("border", ["constant", "replicate", "reflect", "reflect101"])
@pytest.mark.parametrize(("interpolation", "flag"), [("nearest", cv2.INTER_NEAREST), ("bilinear", cv2.INTER_LINEAR)])
@pytest.mark.parametrize("picture", [PICTURE, PICTURE[:1, :2]], ids=["whole", "tiny"])
def test_remap_is_opencvs(picture, interpolation, flag, border):
    x, y = np.float32(np.random.default_rng(1).integers(-40 * 8, 50 * 8, (2, 80, 80)) / 8)
    theirs = cv2.remap(np.float32(picture), x, y, flag, None, getattr(cv2, f"BORDER_{border.upper()}"), (3, 200, 90))
    ours = warps.remap(
        picture,
        row_remap_table=y,
        col_remap_table=x,
        interpolation=interpolation,
        border=border,
        fill_value=(3, 200, 90),
    )
    assert ours.ties is None
    np.testing.assert_allclose(ours.values, theirs, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("warp_center", "source", "result"), [("middle", (6.5, 4), (10, 5.5)), ("floor", (7, 4), (10, 6))]
)
def test_source_and_result_each_count_from_their_own_centre(warp_center, source, result):
    linear, shift = np.array([[0.75, 0.25], [-0.5, 1.25]]), np.array([1.5, -0.25])
    matrix = np.column_stack([linear, shift + source - linear @ result])
    theirs = cv2.warpAffine(np.float32(PICTURE), matrix, (21, 12), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    ours = warps.warp_affine(
        PICTURE, affine=(0.75, 0.25, 1.5, -0.5, 1.25, -0.25), size=(12, 21), warp_center=warp_center
    )
    np.testing.assert_allclose(ours.values, theirs, rtol=0, atol=1e-4)


def test_a_hard_edge_and_a_repeated_one():
    def read(**keywords):
        tables = {"col_remap_table": np.array([[-0.25, 1.75]]), "row_remap_table": np.zeros((1, 2))}
        return warps.remap(np.full((1, 2, 1), 100.0), **tables, **keywords).values.ravel().tolist()

    assert (read(), read(warp_edge="hard")) == ([75, 25], [0, 100])
    assert (read(interpolation="nearest"), read(interpolation="nearest", remap_outside="edge")) == (
        [100, 0],
        [100, 100],
    )


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_with_a_reflection_anything_is_right_on_the_horizon_alone(interpolation):
    matrix = (1, 0, 0.137, 0, 1, 0.171, 0.4, 0, 1)
    answer = warps.warp_perspective(PICTURE, perspective=matrix, interpolation=interpolation, border="reflect")
    wrong = errors((answer.values + 128) % 256, answer) > 100
    assert np.flatnonzero(~wrong.all(axis=(0, 2))).tolist() == [4]


def test_fisheye_is_symmetric():
    np.testing.assert_array_equal(warps.fisheye(PICTURE[::-1, ::-1]).values, warps.fisheye(PICTURE).values[::-1, ::-1])
