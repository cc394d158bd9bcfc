import io

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, features

from augprim import ReadError
from augprim.readers import libjpeg
from picture_files import as_rgb, by_pillow, encode, exif, noise, with_segment

PLAIN = encode(noise(), "JPEG")


def y_plane(data):
    image = Image.open(io.BytesIO(data))
    image.draft("L", image.size)
    return np.asarray(image)[None]


@pytest.mark.parametrize("shape", [(1, 1, 3), (19, 23, 3), (33, 2, 3)])
@pytest.mark.parametrize("sampling", ["444", "422", "420", "440", "411"])
@pytest.mark.parametrize("progressive", [0, 1])
def test_every_decoder_gives_libjpegs_exact_pixels(imread, shape, sampling, progressive):
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor, cv2.IMWRITE_JPEG_PROGRESSIVE, progressive]
    data = cv2.imencode(".jpg", noise(shape), options)[1].tobytes()
    assert_array_equal(imread(data), by_pillow(data), strict=True)
    assert_array_equal(imread(data, layout="PLN1"), y_plane(data), strict=True)


def test_grey_is_copied_to_three_channels(imread):
    data = encode(noise((19, 23)), "JPEG")
    assert_array_equal(imread(data), as_rgb(y_plane(data)[0]))


def test_rgb_stored_without_a_colour_transform(imread):
    data = encode(noise(), "JPEG", keep_rgb=True)
    assert_array_equal(imread(data), by_pillow(data))


@pytest.mark.parametrize("stored_as", ["CMYK", "YCCK"])
def test_inks(imread, stored_as):
    inks = noise((19, 23, 4))
    if stored_as == "CMYK":
        data = encode(Image.frombytes("CMYK", (23, 19), inks.tobytes()), "JPEG", quality=100)
    else:
        # Adobe's YCCK is the YCbCr of the inks as if they were RGB, and K inverted. Pillow inverts all that it writes.
        planes = np.dstack([255 - np.asarray(Image.fromarray(inks[..., :3]).convert("YCbCr")), inks[..., 3]])
        data = encode(Image.frombytes("CMYK", (23, 19), planes.tobytes()), "JPEG", quality=100)
        data = data.replace(b"Adobe\0d\0\0\0\0\0", b"Adobe\0d\0\0\0\0\2")
    rgb = (255.0 - inks[..., :3]) * (255.0 - inks[..., 3:]) / 255
    assert np.abs(imread(data) - rgb).max() <= 5
    assert np.abs(imread(data, layout="PLN1")[0] - rgb @ [0.299, 0.587, 0.114]).max() <= 5


HARMLESS = {
    "padding between segments": PLAIN.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "fill bytes": PLAIN.replace(b"\xff\xda", b"\xff\xff\xff\xda", 1),
    "padding before the end": PLAIN[:-2] + bytes(40) + PLAIN[-2:],
    "trailer": PLAIN + b"phone data \xff\xd8\xff",
    "trailer and no end marker": PLAIN[:-2] + b"maker's notes " * 9,
    "unknown JFIF version": PLAIN.replace(b"JFIF\0\x01", b"JFIF\0\x03", 1),
    "zeros for the scan parameters": PLAIN.replace(b"\x03\x11\0\x3f\0", b"\x03\x11\0\0\0", 1),
    "damaged EXIF": with_segment(PLAIN, 0xE1, exif(6)[:17]),
    "damaged EXIF and padding": with_segment(PLAIN[:-2] + bytes(40) + PLAIN[-2:], 0xE1, exif(6)[:17]),
    "orientation out of range": with_segment(PLAIN, 0xE1, exif(9)),
    "damaged profile": with_segment(PLAIN, 0xE2, b"ICC_PROFILE\0\x05\x01"),
}


@pytest.mark.parametrize("oddity", HARMLESS)
def test_harmless_oddities(imread, oddity):
    assert HARMLESS[oddity] != PLAIN
    assert_array_equal(imread(HARMLESS[oddity]), by_pillow(PLAIN))
    assert_array_equal(imread(HARMLESS[oddity], layout="PLN1"), y_plane(PLAIN))


@pytest.mark.parametrize("oddity", ["padding between segments", "unknown JFIF version"])
def test_a_harmless_warning_does_not_hide_a_cut(imread, oddity):
    with pytest.raises(ReadError, match="truncated"):
        imread(HARMLESS[oddity][:-100])


@pytest.mark.parametrize("oddity", [None, "padding between segments", "unknown JFIF version"])
@pytest.mark.parametrize("end", [b"\xff\xd9", b"\xff\xff\xff\xd9"])
def test_an_end_marker_does_not_hide_a_cut(imread, oddity, end):
    if imread.keywords["decoder"] == "nvimgcodec":
        pytest.skip("nvImageCodec fills in what a scan lacks, and does not say so")
    for cut in range(4, 200, 7):
        with pytest.raises(ReadError, match="truncated"):
            imread(HARMLESS.get(oddity, PLAIN)[:-cut] + end)


@pytest.mark.parametrize("options", [{"progressive": True}, {"restart_marker_blocks": 1}], ids=str)
def test_a_whole_file_with_a_harmless_warning_is_not_taken_for_a_cut_one(imread, options):
    data = encode(noise(), "JPEG", **options)
    assert_array_equal(imread(data.replace(b"JFIF\0\1", b"JFIF\0\2")), by_pillow(data))


def test_nothing_is_decoded_if_libjpeg_finds_another_size_than_we_did():
    room, file = np.full(4096, 7, np.uint8), np.frombuffer(PLAIN, np.uint8)
    assert libjpeg.decode(libjpeg.Job(file.ctypes.data, len(file), 4, 4, 0, 0, 4, 4, 3, room.ctypes.data)) is not None
    assert (room == 7).all()


@pytest.mark.skipif(int((features.version("libjpeg_turbo") or "0")[0]) < 3, reason="needs libjpeg-turbo 3")
def test_a_lossless_file_gives_colour_and_grey(imread):
    data = bytes.fromhex(  # one pixel, by `cjpeg -lossless 1`
        "ffd8ffee000e41646f626500640000000000ffc30011080001000103521100471100421100ffc40015000101000000000000"
        "00000000000000000705ffda000c03520047004200010000488663ffd9"
    )
    assert imread(data).tolist() == [[[200, 100, 50]]]
    assert imread(data, layout="PLN1").tolist() == [[[124]]]


def test_twelve_bits_are_refused(imread):
    with pytest.raises(ReadError, match="12-bit"):
        imread(PLAIN.replace(b"\xff\xc0\0\x11\x08", b"\xff\xc0\0\x11\x0c"))


def test_zeros_in_place_of_the_rest_are_a_cut(imread):
    with pytest.raises(ReadError, match="truncated"):
        imread(PLAIN[:-100] + bytes(1000))
