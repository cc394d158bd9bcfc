"""The references of ops without a neighbourhood, against worked examples and other libraries."""

import colorsys

import numpy as np
import pytest
from PIL import Image, ImageOps

from augsuite.references.image import color, erasing_and_masks, statistics, tone_and_arithmetic

PICTURE = np.random.default_rng(0).integers(0, 256, (19, 23, 3)).astype(np.float64)
PILLOW = Image.fromarray(PICTURE.astype(np.uint8))
U8, F32 = ("U8", "U8"), ("F32", "F32")


def row(*pixels):
    return np.array(pixels, np.float64).reshape(1, len(pixels), -1)


@pytest.mark.parametrize(
    ("reference", "params", "expected"),
    [
        (color.hue, {"hue": 60}, (200, 200, 50)),
        (color.saturation, {"saturation": 0.5}, (200, 125, 125)),
        (color.color_cast, {"rgb": (100, 0, 20), "alpha": 0.25}, (125, 12.5, 27.5)),
        (color.color_temperature, {"adjustment_value": 30}, (230, 50, 20)),
        (tone_and_arithmetic.contrast, {"contrast_factor": 1.5, "contrast_center": 100}, (250, 25, 25)),
        (tone_and_arithmetic.exposure, {"exposure_factor": -1}, (100, 25, 25)),
        (tone_and_arithmetic.gamma_correction, {"gamma": 2}, (156.863, 9.804, 9.804)),
        (tone_and_arithmetic.tone_map, {"gamma": 1}, (151.385, 37.846, 37.846)),
        (tone_and_arithmetic.lut, {"lut": 255 - np.arange(256)}, (55, 205, 205)),
        (tone_and_arithmetic.bitwise_not, {}, (55, 205, 205)),
        (color.channel_permute, {"permutation": (1, 2, 0)}, (50, 50, 200)),
        (color.channel_dropout, {"dropout": (0, 1, 1)}, (0, 50, 50)),
        (color.color_to_greyscale, {}, (94.85,)),
        (color.color_to_greyscale, {"src_subpixel_layout": "BGR"}, (67.1,)),
    ],
)
def test_a_red_pixel(reference, params, expected):
    np.testing.assert_allclose(reference(row((200, 50, 50)), **params), row(expected), atol=1e-3)


@pytest.mark.parametrize(("rpp_compat", "expected"), [(False, (126, 115, 0)), (True, (214, 126, 0))])
def test_color_jitter(rpp_compat, expected):
    turned = color.color_jitter(
        row((200, 50, 50)), brightness=0, contrast=0, hue=60, saturation=1, rpp_compat=rpp_compat
    )
    np.testing.assert_array_equal(np.rint(turned.clip(0, 255)), row(expected))


@pytest.mark.parametrize("dark_mode", [False, True])
def test_snow_is_an_edit_of_the_lightness(dark_mode):
    def by_colorsys(pixel):
        hue, lightness, saturation = colorsys.rgb_to_hls(*pixel / 255)
        if dark_mode and lightness <= 100 / 255:
            lightness *= 1 + 1.5 * (1 - lightness * 255 / 100)
        sky = 0.514 <= hue <= 0.63 and saturation >= 0.196 and lightness >= 0.196
        if lightness <= 1 / 3 + 0.41 / 2 and not sky:
            lightness = min(2.5 * lightness, 1)
        return 255 * np.array(colorsys.hls_to_rgb(hue, lightness, saturation))

    answer = color.snow(PICTURE, brightness_coefficient=2.5, snow_threshold=0.41, dark_mode=dark_mode)
    np.testing.assert_allclose(answer.values, np.apply_along_axis(by_colorsys, -1, PICTURE), atol=1e-9)


def test_snow_is_tied_only_on_its_threshold():
    answer = color.snow(row((80, 20, 50), (213, 212, 212)), brightness_coefficient=2.5, snow_threshold=1)
    np.testing.assert_allclose(answer.values[0, 0], (200, 50, 125))
    assert answer.ties.at.tolist() == [3, 4, 5]
    np.testing.assert_allclose(answer.ties.options, [(255, 255, 255), (213, 212, 212)])


def test_posterize_and_solarize_agree_with_pillow():
    np.testing.assert_array_equal(
        tone_and_arithmetic.posterize(PICTURE, posterize_level_bits=3).values, ImageOps.posterize(PILLOW, 3)
    )
    np.testing.assert_array_equal(
        tone_and_arithmetic.solarize(PICTURE, threshold=0.5, depths=U8).values, ImageOps.solarize(PILLOW)
    )


def test_solarize_rounds_its_bound_for_integers_only():
    assert [
        tone_and_arithmetic.solarize(row(84), threshold=0.33, depths=depths).values.item() for depths in (U8, F32)
    ] == [171, 84]
    assert set(tone_and_arithmetic.solarize(row(51), threshold=0.2, depths=F32).ties.options.ravel()) == {51, 204}


def test_threshold_includes_both_ends_and_asks_every_channel():
    answer = tone_and_arithmetic.threshold(row((30, 100, 50), (30, 101, 50)), min=(30,) * 3, max=(100,) * 3)
    assert (answer.values.tolist(), answer.ties) == ([[[255] * 3, [0] * 3]], None)


def test_crop_mirror_normalize_moves_i8_to_levels_and_back():
    result = tone_and_arithmetic.crop_mirror_normalize(
        row(-128, -28), offset=[5], multiplier=[2], mirror=True, depths=("I8", "I8")
    )
    np.testing.assert_array_equal(result, row(77, -123))


def test_histogram_equalize_agrees_with_opencv():
    cv2 = pytest.importorskip("cv2")
    dull = PICTURE[..., :1] // 3 + 40
    for plane in (dull, np.full_like(dull, 9)):
        expected = cv2.equalizeHist(plane.astype(np.uint8))
        np.testing.assert_array_equal(statistics.histogram_equalize(plane).values[..., 0], expected)


def test_histogram_equalize_lets_a_tied_y_fall_in_either_bin():
    # The last pixel's Y is 28.5: it joins the first, or stands halfway between the other two.
    answer = statistics.histogram_equalize(row((28, 28, 28), (200, 200, 200), (0, 0, 250)))
    reds = answer.ties.options[:, answer.ties.at.tolist().index(6)]
    assert {0, 128} <= set(np.rint(reds + 1.402 * 20))


def test_the_radial_masks_centre_on_the_middle_pixel():
    white = np.full((4, 6, 1), 255.0)
    assert erasing_and_masks.vignette(white, vignette_intensity=4)[2, [3, 0], 0] == pytest.approx([255, 255 / np.e])
    assert erasing_and_masks.non_linear_blend(white, 0 * white, std_dev=2)[[2, 0], 3, 0] == pytest.approx(
        [255, 255 / np.e**0.5]
    )


def test_gridmask_hides_the_square_of_its_ratio_and_is_seldom_tied():
    answer = erasing_and_masks.gridmask(np.ones((400, 400, 1)), tile_width=20, grid_ratio=0.6, grid_angle=0.5)
    assert 1 - answer.values.mean() == pytest.approx(0.36, abs=0.005)
    assert answer.ties.at.size < 1e-3 * answer.values.size


def test_boxes_include_their_ends_and_count_from_the_whole_picture():
    boxes = np.array([(0, 0, 11, 5), (11, 5, 12, 99), (0, 0, 8, 99)])
    result = erasing_and_masks.erase(
        np.zeros((2, 4, 1)), anchor_box_info=boxes, colors=[[1], [2], [3]], origin=(5, 10, 0)
    )
    assert result[..., 0].tolist() == [[1, 2, 2, 0], [0, 2, 2, 0]]


def test_random_erase_wraps_its_noise():
    noise = np.arange(255 * 255).reshape(255, 255, 1)
    result = erasing_and_masks.random_erase(
        row(-1, -1, -1), anchor_box_info=(0, 0, 255, 300), noise_buffer=noise, origin=(254, 254, 0), place=2
    )
    assert result.ravel().tolist() == [noise[1, 254, 0], noise[1, 0, 0], -1]


def test_reductions_add_a_value_for_all_channels():
    pixels = row((1, 2, 6), (3, 2, 10))
    assert statistics.tensor_sum(pixels).tolist() == [4, 4, 16, 24]
    assert statistics.tensor_max(pixels[..., :1]).tolist() == [3]
    assert statistics.tensor_stddev(pixels) == pytest.approx([1, 0, 2, (58 / 6) ** 0.5])
    assert statistics.tensor_stddev(row(3, 3), mean=[7]).tolist() == [4]
