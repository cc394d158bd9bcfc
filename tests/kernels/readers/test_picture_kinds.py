"""Colour types, depths and orientations, across the formats that have them."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo

from augprim import ReadError, imread
from picture_files import as_rgb, by_pillow, encode, exif, noise, png_16, png_chunk, raw_rgb, tiff_16

LOSSLESS = [
    ("PNG", {}),
    ("BMP", {}),
    ("WEBP", {"lossless": True, "exact": True}),
    ("TIFF", {}),
    ("TIFF", {"big_tiff": True}),
    ("TIFF", {"compression": "tiff_lzw"}),
]


def turned(pixels, orientation):
    image = Image.fromarray(pixels)
    image.getexif()[274] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def rounded(values):
    return np.rint(values / 257).astype(np.uint8)


@pytest.mark.parametrize(("kind", "options"), LOSSLESS)
class TestLossless:
    @pytest.mark.parametrize("channels", [3, 4])
    def test_colour_is_kept_and_alpha_dropped(self, kind, options, channels):
        pixels = noise((19, 23, channels))
        assert_array_equal(imread(encode(pixels, kind, **options)), pixels[..., :3], strict=True)

    def test_grey(self, kind, options):
        grey = noise((19, 23))
        data = encode(grey, kind, **options)
        assert_array_equal(imread(data), as_rgb(grey))
        assert_array_equal(imread(data, layout="PLN1"), grey[None])

    def test_one_bit(self, kind, options):
        bits = noise((19, 23)) > 127
        assert_array_equal(imread(encode(bits, kind, **options)), as_rgb(bits * 255))

    def test_palette(self, kind, options):
        indices, palette = noise((19, 23)), noise((256, 3))[::-1]
        image = Image.fromarray(indices)
        image.putpalette(palette.tobytes())
        alphas = {"transparency": bytes(range(256))} if kind == "PNG" else {}
        assert_array_equal(imread(encode(image, kind, **options, **alphas)), palette[indices])


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_grey_with_alpha(kind):
    pixels = noise((19, 23, 2))
    assert_array_equal(imread(encode(pixels, kind)), as_rgb(pixels[..., 0]))


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("RGB", "packbits"), ("RGB", "tiff_adobe_deflate"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("1", "group4")],
)
def test_tiff_compressions(mode, compression):
    data = encode(Image.fromarray(noise()).convert(mode), "TIFF", compression=compression, description="a note")
    assert_array_equal(imread(data), by_pillow(data))


def test_cmyk_tiff():
    inks = noise((19, 23, 4))
    data = encode(Image.frombytes("CMYK", (23, 19), inks.tobytes()), "TIFF")
    assert_array_equal(imread(data), np.rint((255.0 - inks[..., :3]) * (255.0 - inks[..., 3:]) / 255))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bit_png_is_rounded_whatever_its_profile(channels):
    values = noise((19, 23, channels), np.uint16)
    expected = as_rgb(rounded(values[..., 0])) if channels < 3 else rounded(values[..., :3])
    assert_array_equal(imread(png_16(values, extra=png_chunk(b"iCCP", b"broken\0\0"))), expected)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("order", "<>")
def test_16_bit_tiff_is_rounded_whatever_its_private_tags(channels, order):
    values = noise((19, 23, channels), np.uint16)
    expected = as_rgb(rounded(values)) if channels == 1 else rounded(values[..., :3])
    assert_array_equal(imread(tiff_16(values, order, extra={65000: 1})), expected)


def test_16_bit_tiff_in_which_zero_is_white():
    values = noise((19, 23, 1), np.uint16)
    assert_array_equal(imread(tiff_16(values, extra={262: 0})), as_rgb(rounded(65535 - values)))


def test_float_samples_are_refused_and_not_clipped():
    with pytest.raises(ReadError, match="unsupported TIFF format"):
        imread(encode(noise((19, 23)).astype(np.float32), "TIFF"))


@pytest.mark.parametrize(("kind", "options"), [("PNG", {}), ("TIFF", {}), ("WEBP", {"lossless": True})])
def test_of_several_frames_the_first(kind, options):
    data = encode(noise(), kind, save_all=True, append_images=[Image.fromarray(255 - noise())], **options)
    assert_array_equal(imread(data), noise())


@pytest.mark.parametrize("kind", ["GIF", "PPM", "JPEG2000", "AVIF", "TGA", "PCX", "QOI", "SGI", "ICO", "DDS"])
def test_other_formats_of_pillow(kind):
    data = encode(noise((32, 32, 3)), kind)
    assert_array_equal(imread(data), by_pillow(data), strict=True)


@pytest.mark.parametrize(("suffix", "channels"), [(".pgm", 1), (".ppm", 3), (".jp2", 1), (".jp2", 3)])
def test_16_bits_of_other_formats_are_rounded(suffix, channels):
    values = noise((40, 48, channels), np.uint16)
    values[0] = 65535
    options = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] * (suffix == ".jp2")
    data = cv2.imencode(suffix, values[..., ::-1], options)[1].tobytes()
    assert_array_equal(imread(data), np.broadcast_to(rounded(values), (40, 48, 3)))


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG"])
def test_orientation_in_xmp(kind):
    xmp, chunks = '<rdf:Description tiff:Orientation="6"/>', PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", xmp)
    data = encode(noise(), kind, xmp=xmp.encode(), pnginfo=chunks)
    assert_array_equal(imread(data), turned(by_pillow(data), 6))


def test_orientation_after_the_pixels_of_a_png():
    data = encode(noise(), "PNG")
    assert_array_equal(imread(data[:-12] + png_chunk(b"eXIf", exif(6)[6:]) + data[-12:]), turned(noise(), 6))


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_no_level_is_taken_for_a_missing_pixel(kind):
    levels = np.arange(256, dtype=np.uint8)
    for pixels in np.dstack([levels, 255 - levels, levels]).reshape(256, 1, 1, 3):
        assert_array_equal(imread(encode(pixels, kind)), pixels)


def test_raw():
    assert_array_equal(imread(raw_rgb(noise())), noise())
    assert_array_equal(imread(raw_rgb(noise((19, 23, 1)))), as_rgb(noise((19, 23, 1))))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("order", "<>")
class TestOrientation:
    @pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
    def test_8_bits(self, imread, kind, orientation, order):
        expected = turned(by_pillow(encode(noise(), kind)), orientation)
        data = encode(noise(), kind, exif=exif(orientation, order))
        assert_array_equal(imread(data), expected)
        assert_array_equal(imread([data], layout="PLN3").tensors[0], expected.transpose(2, 0, 1))

    def test_16_bits(self, orientation, order):
        values = noise(dtype=np.uint16)
        expected = turned(rounded(values), orientation)
        assert_array_equal(imread(tiff_16(values, order, extra={274: orientation})), expected)
        assert_array_equal(imread(png_16(values, extra=png_chunk(b"eXIf", exif(orientation, order)[6:]))), expected)
