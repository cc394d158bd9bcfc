"""Pictures of any format that Pillow reads, and the few places where it would give other values than we promise."""

from __future__ import annotations

import contextlib
import functools
import io
import re
import weakref
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base as Tag

from augprim.readers import limits
from augprim.readers.errors import ContentError, explaining, refused, truncated, unsupported
from augprim.readers.picture import Box, Picture, Pixels, crop

# Pillow hands EPS to Ghostscript, and IPTC can wrap an EPS. It identifies the others but cannot decode them.
_LEFT_OUT = frozenset(("EPS", "IPTC", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"))
_PNG_METADATA = (b"eXIf", b"XML:com.adobe.xmp", b"Raw profile type exif")
_ARITHMETIC_JPEG = re.compile(b"\xff[\xc9\xca]\0[\x0b\x11\x14]\x08")
_LOSSLESS_COLOUR_JPEG = b"\xff\xc3\0\x11\x08"  # how its frame header starts
# Pillow allocates all pixels before it finds the data short. In these codings, a byte holds at most so many.
_BOUNDED = frozenset(("JPEG", "PNG", "BMP", "PPM", "raw", "packbits", "tiff_lzw", "tiff_deflate", "tiff_adobe_deflate"))
_PIXELS_PER_BYTE = 8 * 4096
_ORDINARY_TILE = 2048 * 2048  # pixels; writers use their usual tile for the smallest picture too


def suffixes() -> list[str]:
    extensions = Image.registered_extensions()
    return [suffix for suffix, kind in extensions.items() if kind in Image.OPEN and kind not in _LEFT_OUT]


def open_picture(data: bytes, limit: limits.Limit, grey: bool) -> Picture:
    image = read_header(io.BytesIO(data), limit)
    coding = image.info["compression"] if image.format == "TIFF" else image.format
    if coding in _BOUNDED and image.width * image.height > _PIXELS_PER_BYTE * len(data):
        raise truncated(image.format)
    # Pillow turns a TIFF itself. It decodes a PNG to look for metadata after the pixels, so ask only if there is any.
    is_upright = image.format == "TIFF" or (image.format == "PNG" and not any(name in data for name in _PNG_METADATA))
    decode = functools.partial(_decode, data, image.format, image.size, grey)
    return Picture(image.width, image.height, 1 if is_upright else orientation(image), decode, "Pillow")


def read_header(file: BinaryIO, limit: limits.Limit) -> Any:
    image = _open(file)
    limit.check(image.size)
    if image.format == "TIFF":  # libtiff sets aside a whole tile, however small the picture
        with explaining("TIFF"):
            tile = [int(image.tag_v2.get(tag, 0)) for tag in (Tag.TileWidth, Tag.TileLength)]
        limit._replace(most=max(limit.most, _ORDINARY_TILE)).check(tile)
    return image


def orientation(image: Image.Image) -> int:
    """Return the orientation in EXIF or else XMP. Damaged metadata does not spoil a picture."""
    with contextlib.suppress(Exception):
        if (code := image.getexif().get(Tag.Orientation, 1)) in range(1, 9):
            return int(code)
    return 1


def _open(file: BinaryIO) -> Any:
    """Do as `Image.open`, without its limit on pixels, which is below ours and holds for the whole process."""
    start = file.read(16)
    failure = ContentError(f"unknown format: no picture that Pillow reads starts with {start[:12]!r}")
    for load_plugins in (Image.preinit, Image.init):  # the common ones first, as the rest take long to import
        load_plugins()
        for kind, (plugin, accepts) in list(Image.OPEN.items()):
            is_recognised = False
            try:
                if kind not in _LEFT_OUT and (accepts is None or (is_recognised := bool(accepts(start)))):
                    file.seek(0)
                    return plugin(file, "")
            except MemoryError:
                raise
            except Image.DecompressionBombError as error:
                both = f"{limits.PIXELS.variable} and PIL.Image.MAX_IMAGE_PIXELS"
                raise ContentError(f"for {kind}, both {both} apply: {error}") from error
            except Exception as error:
                failure = refused(kind, error) if is_recognised else failure
    raise failure


def verify(data: bytes, kind: str) -> None:
    if kind == "PNG":  # decoding looks neither at the checksums nor for the end
        _open(io.BytesIO(data)).verify()


def _decode(data: bytes, kind: str, size: tuple[int, int], grey: bool, box: Box, out: Pixels | None) -> Pixels:
    with explaining(kind):
        verify(data, kind)
        if kind == "JPEG2000" and (bits := _jpeg_2000_bits(data)) > 8:
            pixels = _deep_jpeg_2000(data, bits)
        else:
            pixels = jpeg_pixels(data, grey) if kind == "JPEG" else _levels(data)
    if pixels.shape[1::-1] != size:
        raise unsupported(kind, "the header and the pixels differ in size")
    return crop(pixels, box)


def _levels(data: bytes) -> Pixels:
    image = _open(io.BytesIO(data))
    tags = getattr(image, "tag_v2", {})
    bits = tags.get(Tag.BitsPerSample, (1 if tags else 16,))[0]
    is_deep_grey = image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")
    is_signed = tags.get(Tag.SampleFormat, (1,))[0] != 1 or (is_deep_grey and image.format == "FITS")
    if is_signed or (image.mode in ("I", "F", "LAB") and not is_deep_grey):
        raise unsupported(image.format, "only unsigned grey, RGB and CMYK of up to 16 bits have a meaning as 8-bit RGB")
    if is_deep_grey:  # Pillow would clip it at 255
        levels = _to_8_bits(np.asarray(loaded(data)), bits)[..., None]
        return 255 - levels if tags.get(Tag.PhotometricInterpretation) == 0 else levels
    if (tags and bits == 16) or (image.format == "PNG" and ";16" in image.tile[0].args):
        return _deep_colour(data, image)
    return _as_rgb(loaded(data))


def _as_rgb(image: Image.Image) -> Pixels:
    image.info.pop("transparency", None)  # alpha is dropped in any case, and Pillow would warn that a palette loses it
    wanted = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.asarray(image if image.mode == wanted else image.convert(wanted)))


def _to_8_bits(values: NDArray[Any], bits: int = 16) -> Pixels:
    top = 2**bits - 1
    levels: Pixels = np.rint(np.arange(top + 1) * (255 / top)).astype(np.uint8)[values]
    return levels


def loaded(data: bytes, tiles: list[Any] | None = None, grey: bool = False) -> Any:
    """Decode, and raise where Pillow would fill in pixels that the file does not have."""
    unwritten: Any = True
    for mark in (90, 165):  # the picture may have the first mark's value by chance
        image = _open(io.BytesIO(data))
        if grey:
            image.draft("L", image.size)
        if image.format == "TIFF" and image.tag_v2.get(Tag.SamplesPerPixel, 1) == 1:
            image.tag_v2[Tag.PlanarConfiguration] = 1  # it means nothing for one sample, but Pillow misreads a plane
            image._setup()
        image.tile = tiles or image.tile
        if image.format == "JPEG":
            image.decodermaxblock = len(data)  # libjpeg cannot resume an arithmetic code
        image.load_read = functools.partial(_read_or_raise, weakref.proxy(image))
        if not np.any(unwritten := unwritten & _load_over(image, mark)):
            return image
    raise truncated(image.format)


def _read_or_raise(image: Any, count: int) -> Any:
    """Programs often set LOAD_TRUNCATED_IMAGES, under which Pillow pads a picture when a read gives nothing."""
    if data := image.__class__.load_read(image, count) if image.format in ("PNG", "XPM") else image.fp.read(count):
        return data
    raise truncated(image.format)


def _load_over(image: Any, mark: int) -> Any:
    """Decode, and say which values of the last pixels still have the mark: Pillow passes over missing rows."""
    if image.format not in ("PNG", "TIFF"):
        image.load()
        return False
    width, height = getattr(image, "_tile_size", image.size)  # a TIFF's, before it is turned
    canvas = Image.new(image.mode, (width, height), None)
    corner = [(width - 1, y) for y in range(height)[-2:]]  # an interlaced picture ends on either row
    for place in corner:
        canvas.putpixel(place, (mark,) * len(canvas.getbands()))
    image.im = canvas.im  # this also keeps Pillow's limit on pixels from a TIFF
    image.load()
    return np.array([np.ravel(canvas.im.getpixel(place))[:3] for place in corner]) == mark


def deep_values(data: bytes, image: Any) -> NDArray[np.uint16]:
    """Return all channels of 16 bits. Pillow keeps only the high bytes, so it decodes once with each byte order."""
    tile = image.tile[0]
    if tile.args == "LA;16B":  # its two values have the four bytes of an RGBA pixel
        return np.asarray(loaded(data, [tile._replace(args="RGBA")])).view(">u2").astype(np.uint16)
    tags = getattr(image, "tag_v2", {})
    if tags.get(Tag.PlanarConfiguration) == 2 and tile.codec_name != "raw":
        raise unsupported("TIFF", "16-bit colour in compressed planes; `tiffcp -p contig` converts it")
    halves = [np.asarray(loaded(data, [_with_order(each, order) for each in image.tile])) for order in "BL"]
    # libtiff hands over values in the order of the host, which is little-endian.
    is_big_endian = image.format == "PNG" or (tile.codec_name == "raw" and data.startswith(b"MM"))
    high, low = halves if is_big_endian else halves[::-1]
    values: NDArray[np.uint16] = high.astype(np.uint16) << 8 | low
    return values


def _deep_colour(data: bytes, image: Any) -> Pixels:
    values = deep_values(data, image)
    if values.shape[2] == 2:  # grey and alpha
        return _to_8_bits(values[..., :1])
    if getattr(image, "tag_v2", {}).get(Tag.ExtraSamples) == (1,):  # the colours were multiplied by alpha
        values = np.rint(np.minimum(values / np.maximum(values[..., 3:], 1), 1) * 65535).astype(np.uint16)
    levels = _to_8_bits(values)
    return _as_rgb(Image.frombytes("CMYK", levels.shape[1::-1], levels)) if image.mode == "CMYK" else levels[..., :3]


def _with_order(tile: Any, order: str) -> Any:
    stored, *others = [tile.args] if isinstance(tile.args, str) else tile.args
    return tile._replace(args=(f"{stored.partition(';')[0].upper()};16{order}", *others))


def jpeg_pixels(data: bytes, grey: bool) -> Pixels:
    _open(file := io.BytesIO(data))
    grey &= data.find(_LOSSLESS_COLOUR_JPEG, 0, file.tell()) < 0  # libjpeg converts none of its colours
    if (end := data.find(b"\xff\xd9", file.tell())) < 0:  # a download that stopped can leave zeros in place of the rest
        return _as_rgb(loaded(data.rstrip(b"\0"), grey=grey))
    pixels = _as_rgb(loaded(data, grey=grey))
    # Pillow fills in a scan that meets the end marker too soon. Only such a scan uses bytes that are put before the
    # marker, or an arithmetic code, which may rightly read past its end.
    if not _ARITHMETIC_JPEG.search(data, 0, file.tell()):
        longer = data[:end].rstrip(b"\xff") + bytes(range(0xFE, 0, -1)) + b"\xff\xd9"
        if not np.array_equal(pixels, _as_rgb(loaded(longer, grey=grey))):
            raise truncated("JPEG")
    return pixels


def _jpeg_2000_bits(data: bytes) -> int:
    """Return the depth, which Pillow does not tell, from the SIZ segment."""
    start = data.index(b"\xff\x4f\xff\x51")
    if data.find(b"\xff\xd9", start) < 0:  # under LOAD_TRUNCATED_IMAGES, Pillow would not say
        raise truncated("JPEG2000")
    if (bits := data[start + 42] + 1) > 16:  # the top bit is the sign
        raise unsupported("JPEG2000", "only unsigned values of up to 16 bits have a meaning as 8-bit RGB")
    return bits


def _deep_jpeg_2000(data: bytes, bits: int) -> Pixels:
    """Decode by OpenCV, since Pillow turns the brightest colours of more than 8 bits black."""
    import cv2

    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise refused("JPEG2000", "OpenCV cannot decode it")
    return _to_8_bits(values[..., None] if values.ndim == 2 else values[..., 2::-1], bits)
