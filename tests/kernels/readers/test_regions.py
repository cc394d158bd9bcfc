"""`imread(roi=)` against a full decode and a crop."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import augprim as ap
from picture_files import cropped, encode, exif, noise, one_of_each_kind, random_boxes, raw_rgb, with_segment

LAYOUTS = ["PKD3", "PLN3", "PLN1"]
TALL = encode(noise((70, 37, 3)), "JPEG")


def assert_regions_are_crops(imread, files, layout):
    wholes = imread(files, layout=layout)
    drawn = []
    parts = imread(files, layout=layout, roi=lambda sizes: drawn.append(random_boxes(sizes)) or drawn[0])
    (boxes,) = drawn
    for whole, part, box in zip(wholes, parts, boxes, strict=True):
        assert_array_equal(part, cropped(whole, box, layout), strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_format(imread, layout):
    assert_regions_are_crops(imread, [*one_of_each_kind().values()] * 3, layout)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_it_is_counted_after_the_turn(imread, kind, layout):
    files = [encode(noise((41, 29, 3)), kind, exif=exif(orientation)) for orientation in range(1, 9)]
    assert_regions_are_crops(imread, files * 3, layout)


@pytest.mark.parametrize("sampling", ["4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize("progressive", [False, True])
def test_every_edge_of_a_jpeg(imread, sampling, progressive):
    data = encode(noise((50, 50, 3)), "JPEG", subsampling=sampling, progressive=progressive)
    boxes = [box for n in range(50) for box in [(0, 0, 50, n + 1), (0, 0, n + 1, 50), (n, n, 50 - n, 50 - n)]]
    whole = imread(data)
    for part, box in zip(imread([data] * len(boxes), roi=boxes), boxes, strict=True):
        assert_array_equal(part, cropped(whole, box, "PKD3"))


@pytest.mark.parametrize("sampling", ["444", "422", "420", "440", "411"])
@pytest.mark.parametrize("kind", ["plain", "restarts", "progressive", "first scans"])
@pytest.mark.parametrize("layout", ["PKD3", "PLN1"])
def test_any_region_of_any_kind_of_jpeg(imread, sampling, kind, layout):
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")]
    options += {"plain": [], "restarts": [cv2.IMWRITE_JPEG_RST_INTERVAL, 3]}.get(
        kind, [cv2.IMWRITE_JPEG_PROGRESSIVE, 1]
    )
    data = cv2.imencode(".jpg", noise((75, 107, 3)), options)[1].tobytes()
    if kind == "first scans":  # libjpeg smooths such a picture
        data = b"\xff\xda".join(data.split(b"\xff\xda")[:2]) + b"\xff\xd9"
    if kind == "first scans" and imread.keywords["decoder"] == "nvimgcodec":
        pytest.skip("the region is left to nvImageCodec's own libjpeg")
    assert_regions_are_crops(imread, [data] * 40, layout)


def test_the_rows_below_it_are_not_decoded():
    damaged_below = TALL[:-200] + b"\xff\xd9"
    assert_array_equal(ap.imread(damaged_below, roi=(21, 3, 5, 6)), ap.imread(TALL)[3:9, 21:26])


@pytest.mark.parametrize("roi", [(0, 0, 4, 4), (0, 0, 0, 0)])
@pytest.mark.parametrize("lost", [3, 100, 1000])
def test_a_cut_below_it_is_still_an_error(imread, roi, lost):
    with pytest.raises(ap.ReadError, match="truncated"):
        imread(with_segment(TALL, 0xE1, exif(1) + TALL)[:-lost], roi=roi)


def test_data_lost_inside_it_is_an_error(imread):
    if imread.keywords["decoder"] == "nvimgcodec":
        pytest.skip("nvImageCodec fills in what a scan lacks, and does not say so")
    with pytest.raises(ap.ReadError, match="truncated"):
        imread(TALL[:-1000] + b"\xff\xd9", roi=(0, 0, 4, 60))


def test_damage_inside_it_is_found_at_the_next_restart_marker():
    data = encode(noise((200, 37, 3)), "JPEG", restart_marker_rows=4)
    start = data.index(b"\xff\xda") + 50
    with pytest.raises(ap.ReadError):
        ap.imread(data[:start] + data[start + 400 :], roi=(0, 0, 8, 8))


def test_an_empty_one(imread):
    assert imread([TALL] * 3, roi=[(37, 0, 0, 5), (0, 70, 5, 0), (1, 1, 2, 2)]).shape == [
        (5, 0, 3),
        (0, 5, 3),
        (2, 2, 3),
    ]


@pytest.mark.parametrize("form", [list, np.array, lambda boxes: np.array(boxes, np.uint8), ap.batch])
def test_one_for_each_file(form):
    first, second = ap.imread([raw_rgb(noise())] * 2, roi=form([(1, 2, 3, 4), (5, 6, 7, 8)]))
    assert_array_equal(first, noise()[2:6, 1:4])
    assert_array_equal(second, noise()[6:14, 5:12])


def test_a_function_is_called_once_with_the_upright_sizes():
    calls = []
    turned = encode(noise(), "JPEG", exif=exif(6))
    for paths in ([TALL, turned], turned, []):
        ap.imread(paths, roi=lambda sizes: calls.append(sizes.tolist()) or [(0, 0, 1, 1)] * len(sizes))
    assert calls == [[[70, 37], [23, 19]], [[23, 19]], []]


@pytest.mark.parametrize("roi", [(-1, 0, 2, 2), (0, 0, 24, 1), (0, 19, 1, 1), (5, 5, -1, 1), (2**62, 0, 2**62, 1)])
def test_outside_the_picture(tmp_path, roi):
    (path := tmp_path / "small.rgb").write_bytes(raw_rgb(noise()))
    with pytest.raises(ap.ReadError, match=r"small\.rgb: roi .* outside the picture of 23x19"):
        ap.imread([TALL, path], roi=[(0, 0, 1, 1), roi])


@pytest.mark.parametrize(
    ("roi", "error"),
    [
        ((0, 0, 1.0, 1), TypeError),
        ("all", TypeError),
        (lambda sizes: None, TypeError),
        ((0, 0, 1), ValueError),
        ([(0, 0, 1, 1)] * 3, ValueError),
        ([(0, 0, 1, 1), (0, 0)], ValueError),
    ],
)
def test_what_is_no_rectangle(roi, error):
    with pytest.raises(error, match="roi must"):
        ap.imread([TALL, TALL], roi=roi)
