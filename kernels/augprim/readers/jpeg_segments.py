"""The segments of a JPEG file: its header, and whether it reaches its end marker."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from augprim.readers.errors import damaged, truncated
from augprim.readers.tags import exif_orientation

_END, _SCAN, _APP1 = 0xD9, 0xDA, 0xE1
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# Of the application segments only JFIF and Adobe bear on decoding: they name the colour space.
_METADATA = frozenset(range(0xE1, 0xF0)) - {0xEE}
# Passes over stuffed zeros, fill bytes and the markers that have no length, as a decoder does.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")


class Header(NamedTuple):
    width: int
    height: int
    components: int
    orientation: int
    stream: bytes  # the file without the metadata and the padding in its header


def read_header(data: bytes) -> Header:
    frame = exif = None
    pieces = [data[:2]]
    for marker, start, end in _segments(data):
        if marker == _SCAN:
            break
        if marker not in _METADATA:
            pieces.append(data[start:end])
        body = data[start + 4 : end]
        if marker in _FRAMES and frame is None and len(body) >= 6:
            frame = struct.unpack_from(">BHHB", body)
        elif marker == _APP1 and exif is None and body.startswith(b"Exif\0\0"):
            exif = body
    else:
        raise damaged("JPEG", "it holds no picture")
    if frame is None:
        raise damaged("JPEG", "it has no frame header")
    bits, height, width, components = frame
    if bits != 8 or components not in (1, 3, 4):
        raise damaged("JPEG", f"{components} components of {bits} bits")
    # A decoder reports only its first complaint, so a harmless one here would hide a later one about lost data.
    stream = b"".join([*pieces, memoryview(data)[start:]])
    return Header(width, height, components, exif_orientation(exif) if exif else 1, stream)


def check_complete(data: bytes) -> None:
    """Raises unless the picture's own end marker is there; that of an embedded thumbnail does not count."""
    for _ in _segments(data):
        pass


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each segment before the end marker."""
    end = 2
    while found := _MARKER.search(data, end):
        start = found.start()
        if data[start + 1] == _END:
            return
        end = start + 2 + max(2, int.from_bytes(data[start + 2 : start + 4], "big"))
        if end > len(data):
            break
        yield data[start + 1], start, end
    raise truncated("JPEG")
