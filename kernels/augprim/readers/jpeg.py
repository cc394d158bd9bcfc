"""The fast path for JPEG: libjpeg-turbo decodes straight into the batch, and only as much as a region needs.

It takes sound grey and colour files. Anything unusual goes to Pillow, like a picture of another format.
"""

from __future__ import annotations

import ctypes
import functools
import re
import struct
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from typing import NamedTuple, TypeAlias

import numpy as np

from augprim.batches.devices import address_of
from augprim.readers.errors import truncated, unsupported
from augprim.readers.limits import Limit
from augprim.readers.picture import Box, Picture, Pixels, crop

# Takes the file, whether its Y plane is wanted, and the array to fill, or None to decode at an eighth of the size as a
# check. Raises ValueError or OSError at libjpeg's first complaint, where by default it would fill in and go on.
Decoder: TypeAlias = Callable[[bytes | memoryview, bool, Pixels | None], object]

_SEQUENTIAL, _PROGRESSIVE, _SCAN, _RESTARTS, _APP1, _ADOBE = (0xC0, 0xC1), 0xC2, 0xDA, 0xDD, 0xE1, 0xEE
_SEGMENT, _FRAME = struct.Struct(">BBH"), struct.Struct(">BHHB")
_START, _END = b"\xff\xd8", re.compile(b"\xff\xd9")
_ORIENTATION = re.compile(b"\x12\1\3\0\1\0\0\0.|\1\x12\0\3\0\0\0\1\0.")  # EXIF's entry, in either byte order
_YCBCR_IDS = (b"\1\2\3", b"\0\1\2")

# libjpeg's complaints, in the words of its jerror.h.
_ENDS_EARLY = re.compile("premature end of data segment|found marker 0xd9 instead of RST")
_DATA_LOST = re.compile("bad Huffman code|instead of RST")
_ROWS_LEFT = re.compile("extraneous bytes before marker 0xd9")  # by then it has written all the rows it was told of

_DECOMPRESS, _STOP_ON_WARNING, _RGB, _GREY = 1, 0, 0, 6  # from turbojpeg.h
_BLOCK = 16  # a region starts at a whole block of chroma
_ROWS_BELOW = 2  # smooth upsampling looks one row of chroma ahead
# libjpeg upsamples a region's outer columns as if they were the picture's, and under five columns not smoothly at all.
_MARGIN = 4


class _Header(NamedTuple):
    width: int
    height: int
    orientation: int
    height_at: int  # where the height is stored
    in_one_run: bool  # the rows come from top to bottom, with no marker among them


class _Region(ctypes.Structure):
    _fields_ = tuple((name, c_int) for name in "xywh")


@functools.cache
def library() -> tuple[str, Decoder | None]:
    """Return the package that decodes JPEG, and its call. All use the accurate DCT and smooth upsampling, so agree."""
    try:
        import turbojpeg

        codec = turbojpeg.TurboJPEG()
    except (ImportError, OSError, RuntimeError):  # libturbojpeg 3 is not part of the package
        try:
            import simplejpeg
        except ImportError:
            return "Pillow", None

        def by_simplejpeg(data: bytes | memoryview, grey: bool, out: Pixels | None) -> object:
            size = {"min_height": 1, "min_width": 1} if out is None else {"buffer": out}
            return simplejpeg.decode_jpeg(data, "GRAY" if grey else "RGB", fastdct=False, fastupsample=False, **size)

        return "simplejpeg", by_simplejpeg
    flags = turbojpeg.TJFLAG_ACCURATEDCT | turbojpeg.TJFLAG_STOPONWARNING
    return "PyTurboJPEG", lambda data, grey, out: codec.decode(
        data, _GREY if grey else _RGB, (1, 8) if out is None else None, flags, out
    )


def open_picture(data: memoryview, limit: Limit, grey: bool, by_opencv: bool) -> Picture | None:
    """Return None unless it is an 8-bit, Huffman-coded grey or YCbCr JPEG with an end marker."""
    if data[:2] != _START or (header := _read_header(data)) is None:
        return None
    limit.check(header[:2])
    # A Huffman code takes at least a bit for each block of 64 pixels; sampling factors can halve the blocks.
    if 8 * len(data) * 128 < header.width * header.height:
        raise truncated("JPEG")
    name = "Pillow" if library()[1] is None else "opencv" if by_opencv else "turbojpeg"
    return Picture(*header[:3], functools.partial(_decode, data, header, limit, grey, by_opencv), name, data)


def _read_header(data: memoryview) -> _Header | None:
    """This runs under the GIL for every file, where Pillow would take nine times as long."""
    start, frame, has_restarts, says_rgb = 2, 0, False, False
    metadata: dict[str, bytes] = {}
    while start + 16 <= len(data):
        flag, marker, length = _SEGMENT.unpack_from(data, start)
        if flag != 0xFF or length < 2 or marker in (0, 0xFF):
            return None
        if marker == _SCAN:
            break
        if marker in _SEQUENTIAL or marker == _PROGRESSIVE:
            frame = frame or start
        elif marker == _RESTARTS:
            has_restarts = True
        elif marker == _ADOBE:
            says_rgb = data[start + 15] != 1
        elif marker == _APP1:
            body = bytes(data[start + 4 : start + 2 + length])
            metadata.setdefault("exif" if body.startswith(b"Exif\0\0") else "xmp", body)
        start += 2 + length
    else:
        return None
    bits, height, width, components = _FRAME.unpack_from(data, frame + 4)
    is_ycbcr = components == 3 and not says_rgb and data[frame + 10 : frame + 19 : 3] in _YCBCR_IDS
    if not (frame and bits == 8 and width and height and (components == 1 or is_ycbcr)):
        return None
    if data[-2:] != _END.pattern and not _END.search(data, start):  # decoders of a region would not notice the cut
        return None
    in_one_run = data[frame + 1] in _SEQUENTIAL and not has_restarts and data[start + 4] == components
    return _Header(width, height, _orientation(metadata) if metadata else 1, frame + 5, in_one_run)


def _orientation(metadata: dict[str, bytes]) -> int:
    # Most cameras' files say that they are upright near the start, and Pillow takes longer than all the rest to ask.
    if (entry := _ORIENTATION.search(metadata.get("exif", b""), 0, 256)) and entry[0].endswith(b"\1"):
        return 1
    from PIL import Image

    from augprim.readers import pillow

    holder = Image.Image()
    holder.info.update(metadata.items())
    return pillow.orientation(holder)


def _decode(
    data: memoryview, header: _Header, limit: Limit, grey: bool, by_opencv: bool, box: Box, out: Pixels | None
) -> Pixels:
    package, decoder = library()
    shape = (header.height, header.width, 1 if grey else 3)
    is_whole = (box[3], box[2]) == shape[:2]
    if decoder and not (is_whole or by_opencv):
        part = _decode_region(data, grey, box, header.width) if package == "PyTurboJPEG" else None
        if part is not None or (part := _decode_top(data, header, decoder, grey, box)) is not None:
            return part
    try:  # whatever went wrong on a short cut, a full decode gives the verdict
        if decoder:
            whole = out if is_whole and out is not None else np.empty(shape, np.uint8)
            # OpenCV prints libjpeg's complaints and never tells its caller, so the data is checked first.
            decoder(data, grey or by_opencv, None if by_opencv else whole)
            if by_opencv:
                _by_opencv(data, grey, whole)
            return whole if is_whole else crop(whole, box)
    except (ValueError, OSError) as complaint:
        if _ENDS_EARLY.search(str(complaint)):
            raise truncated("JPEG") from complaint
        if _DATA_LOST.search(str(complaint)):
            raise unsupported("JPEG", complaint) from complaint
    from augprim.readers import pillow

    picture = pillow.open_picture(bytes(data), limit, grey)
    if (picture.height, picture.width) != shape[:2]:
        raise unsupported("JPEG", "its frame headers differ in size")
    return picture.decode(box, None)


def _by_opencv(data: memoryview, grey: bool, out: Pixels) -> None:
    import cv2

    flags = (cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR) | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error as error:
        raise ValueError(error.err) from error
    if pixels is None:
        raise ValueError("OpenCV cannot decode it")
    if grey:
        out[..., 0] = pixels
    else:
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=out)


def _decode_top(data: memoryview, header: _Header, decoder: Decoder, grey: bool, box: Box) -> Pixels | None:
    """Skip the rows below the region, by telling the decoder that there are none. Return None at any complaint."""
    rows, at = box[1] + box[3] + _ROWS_BELOW, header.height_at
    if rows >= header.height or not header.in_one_run:
        return None
    top = np.empty((rows, header.width, 1 if grey else 3), np.uint8)
    try:
        decoder(b"".join((data[:at], rows.to_bytes(2, "big"), data[at + 2 :])), grey, top)
    except (ValueError, OSError) as complaint:
        if not _ROWS_LEFT.search(str(complaint)):
            return None
    return crop(top, box)


def _decode_region(data: memoryview, grey: bool, box: Box, picture_width: int) -> Pixels | None:
    """Use TurboJPEG 3's cropping region, which PyTurboJPEG does not offer. Return None at any complaint."""
    x, y, w, h = box
    # To TurboJPEG, a width or height of 0 means all the rest.
    if not (w and h and (c := _turbojpeg()) and (handle := c.tj3Init(_DECOMPRESS))):
        return None
    left, right = max(x - _MARGIN, 0) // _BLOCK * _BLOCK, min(x + w + _MARGIN, picture_width)
    stream, pixels = bytes(data), np.empty((h, right - left, 1 if grey else 3), np.uint8)
    try:
        failed = (
            c.tj3Set(handle, _STOP_ON_WARNING, 1)
            or c.tj3DecompressHeader(handle, stream, len(stream))
            or c.tj3SetCroppingRegion(handle, _Region(left, y, right - left, h))
            or c.tj3Decompress8(handle, stream, len(stream), address_of(pixels), 0, _GREY if grey else _RGB)
        )
    finally:
        c.tj3Destroy(handle)
    return None if failed else pixels[:, x - left : x - left + w]


@functools.cache
def _turbojpeg() -> ctypes.CDLL | None:
    """Bind the library that PyTurboJPEG has loaded. Only decoding releases the GIL: the rest is too short for that."""
    try:
        c = ctypes.PyDLL("libturbojpeg.so.0")
    except OSError:  # its name on Linux
        return None
    c.tj3Init.restype = c_void_p
    c.tj3Set.argtypes = [c_void_p, c_int, c_int]
    c.tj3DecompressHeader.argtypes = [c_void_p, c_char_p, c_size_t]
    c.tj3SetCroppingRegion.argtypes = [c_void_p, _Region]
    c.tj3Destroy.argtypes = [c_void_p]
    releasing = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, c_size_t, c_void_p, c_int, c_int)
    vars(c)["tj3Decompress8"] = releasing(("tj3Decompress8", c))
    return c
