"""The fast path for JPEG: libjpeg-turbo decodes straight into the batch, and only as much as a region needs.

It takes sound grey and colour files. Anything unusual goes to Pillow, like a picture of another format.
"""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches.devices import address_of
from augprim.readers.errors import truncated, unsupported
from augprim.readers.files import address_of_bytes
from augprim.readers.limits import Limit
from augprim.readers.picture import Box, Picture, Pixels, crop

_FRAMES, _SCAN, _APP1, _ADOBE = (0xC0, 0xC1, 0xC2), 0xDA, 0xE1, 0xEE
_SEGMENT, _FRAME = struct.Struct(">BBH"), struct.Struct(">BHHB")
_START, _END = b"\xff\xd8", re.compile(b"\xff\xd9")
_ORIENTATION = re.compile(b"\x12\1\3\0\1\0\0\0.|\1\x12\0\3\0\0\0\1\0.")  # EXIF's entry, in either byte order
_YCBCR_IDS = (b"\1\2\3", b"\0\1\2")

# libjpeg's complaints, in the words of its jerror.h.
_ENDS_EARLY = re.compile("premature end of data segment|found marker 0xd9 instead of RST")
_DATA_LOST = re.compile("bad Huffman code|instead of RST")


class _Header(NamedTuple):
    width: int
    height: int
    orientation: int


@functools.cache
def library() -> Any:
    """Return the module that calls libjpeg-turbo, or None if Pillow has to decode. Importing it loads LLVM."""
    from augprim.readers import libjpeg

    return libjpeg if libjpeg.library() else None


def open_picture(data: memoryview, limit: Limit, grey: bool, by_opencv: bool) -> Picture | None:
    """Return None unless it is an 8-bit, Huffman-coded grey or YCbCr JPEG with an end marker."""
    if data[:2] != _START or (header := _read_header(data)) is None:
        return None
    limit.check(header[:2])
    # A Huffman code takes at least a bit for each block of 64 pixels; sampling factors can halve the blocks.
    if 8 * len(data) * 128 < header.width * header.height:
        raise truncated("JPEG")
    name = "Pillow" if library() is None else "opencv" if by_opencv else "turbojpeg"
    return Picture(*header, functools.partial(_decode, data, header, limit, grey, by_opencv), name, data)


def _read_header(data: memoryview) -> _Header | None:
    """This runs under the GIL for every file, where Pillow would take nine times as long."""
    start, frame, says_rgb = 2, 0, False
    metadata: dict[str, bytes] = {}
    while start + 16 <= len(data):
        flag, marker, length = _SEGMENT.unpack_from(data, start)
        if flag != 0xFF or length < 2 or marker in (0, 0xFF):
            return None
        if marker == _SCAN:
            break
        if marker in _FRAMES:
            frame = frame or start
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
    return _Header(width, height, _orientation(metadata) if metadata else 1)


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
    channels, (x, y, w, h) = 1 if grey else 3, box
    if libjpeg := library():
        out = np.empty((h, w, channels), np.uint8) if out is None else out
        if by_opencv:  # it prints libjpeg's complaints and never tells its caller, so all the data is checked first
            x, y, w, h = 0, header.height - 1, 1, 1
        room = np.empty(channels, np.uint8) if by_opencv else out
        job = libjpeg.Job(address_of_bytes(data), len(data), *header[:2], x, y, w, h, channels, address_of(room))
        if (complaint := libjpeg.decode(job)) is None:
            if not by_opencv or _by_opencv(data, header, box, out):
                return out
        elif _ENDS_EARLY.search(complaint):
            raise truncated("JPEG")
        elif _DATA_LOST.search(complaint):
            raise unsupported("JPEG", complaint)
    from augprim.readers import pillow

    picture = pillow.open_picture(bytes(data), limit, grey)
    if picture[:2] != header[:2]:
        raise unsupported("JPEG", "its frame headers differ in size")
    return picture.decode(box, None)


def _by_opencv(data: memoryview, header: _Header, box: Box, out: Pixels) -> bool:
    import cv2

    flags = (cv2.IMREAD_GRAYSCALE if out.shape[2] == 1 else cv2.IMREAD_COLOR_RGB) | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        return False
    if pixels is not None:
        out[...] = crop(np.asarray(pixels, np.uint8).reshape(header.height, header.width, -1), box)
    return pixels is not None


def decode_together(pictures: Sequence[tuple[Picture, Box, int]], channels: int) -> list[int]:
    """Decode a region of each, as packed pixels and with no turn, to its address. Return the places of failures."""
    libjpeg = library()
    jobs = [
        libjpeg.Job(address_of_bytes(data), len(data), picture.width, picture.height, *box, channels, address)
        for picture, box, address in pictures
        if (data := picture.common_jpeg)
    ]
    failed: list[int] = libjpeg.decode_all(jobs)
    return failed
