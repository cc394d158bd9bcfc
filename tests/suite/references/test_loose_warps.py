"""The conventions that let a warp's positions be coarse accept that much, and no more."""

import numpy as np
import pytest

from augsuite.engine.check.compare_values import errors
from augsuite.references.image import warps

PICTURE = np.random.default_rng(0).integers(0, 256, (9, 11, 3)).astype(np.float64)
Y, X = np.indices((9, 11)).astype(np.float64)


def remapped(x, interpolation="bilinear", **conventions):
    return warps.remap(PICTURE, row_remap_table=Y, col_remap_table=x, interpolation=interpolation, **conventions)


@pytest.mark.parametrize(("shift", "is_right"), [(0.3, True), (10 / 32, True), (9 / 32, False), (11 / 32, False)])
def test_a_position_may_be_exact_or_the_nearest_32nd(shift, is_right):
    answer = remapped(X + 0.3, warp_positions="32nds")
    assert (errors(remapped(X + shift).values, answer).max() < 1e-9) == is_right


@pytest.mark.parametrize(("shift", "is_right"), [(0.5, True), (0.4995, True), (0.498, False)])
def test_only_a_half_may_go_either_way(shift, is_right):
    rounded_up = remapped(X + 1, "nearest").values
    assert errors(rounded_up, remapped(X + shift, "nearest")).any()
    assert errors(rounded_up, remapped(X + shift, "nearest", warp_halves="either")).any() != is_right


def test_only_the_pixels_without_a_position_are_undefined():
    x = X.copy()
    x[2, 3], x[4, 5] = np.nan, -np.inf
    wrong = errors(np.full(PICTURE.shape, np.nan), remapped(x, warp_infinity="undefined")) > 0
    assert np.argwhere(~wrong.any(axis=2)).tolist() == [[2, 3], [4, 5]]


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
@pytest.mark.parametrize(("extent", "first", "last"), [("centers", 0, 10), ("from_half", -0.5, 11)])
@pytest.mark.parametrize(("outwards", "right"), [(-0.01, [True, False]), (0, [True, True]), (0.01, [False, True])])
def test_only_on_a_hard_edge_are_both_picture_and_fill_right(interpolation, extent, first, last, outwards, right):
    for x, column in ((first - outwards, 0), (last + outwards, 10)):
        answer = remapped(np.full(X.shape, x), interpolation, warp_extent=extent, fill_value=999)
        edge = np.broadcast_to(PICTURE[:, [column]], PICTURE.shape)
        assert [errors(got, answer)[1:-1].max() < 3 for got in (edge, np.full(PICTURE.shape, 999.0))] == right


def test_a_quarter_turn_that_lands_on_halves_may_take_either_pixel():
    picture = np.arange(1.0, 7).reshape(2, 3, 1)
    on_halves, square = (warps.rotate(each, angle=90, interpolation="nearest") for each in (picture, picture[:, :2]))
    assert set(on_halves.ties.options[:, list(on_halves.ties.at).index(1)]) == {2, 3, 5, 6}
    assert square.ties is None
