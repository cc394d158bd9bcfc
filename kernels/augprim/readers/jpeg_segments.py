"""The segments of a JPEG file: its header, and whether it reaches its end marker."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from augprim.readers.errors import ContentError, damaged, truncated
from augprim.readers.tags import exif_orientation

_END_MARKER = b"\xff\xd9"

_PADDING, _END, _SCAN, _RESTARTS, _APP1, _ADOBE = 0, 0xD9, 0xDA, 0xDD, 0xE1, 0xEE
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _PROGRESSIVE = (0xC0, 0xC1), 0xC2  # the frames with Huffman codes
# Of the application segments only JFIF and Adobe bear on decoding: they name the colour space.
_METADATA = frozenset(range(0xE1, 0xF0)) - {_ADOBE}
_TABLES = frozenset((0xC4, 0xDB, 0xE0))
# Stuffed zeros, fill bytes and the markers that have no length. A decoder passes over them.
_NO_SEGMENT = frozenset((0x00, 0x01, *range(0xD0, 0xD9), 0xFF))
_MARKER = re.compile(b"\xff[^%s]" % bytes(_NO_SEGMENT))
_SEGMENT_HEAD = struct.Struct(">BBH")
_FRAME = struct.Struct(">BHHB")
_YCBCR_IDS = (b"\1\2\3", b"\0\1\2")


class Header(NamedTuple):
    width: int
    height: int
    components: int
    orientation: int
    data: memoryview
    dropped: list[tuple[int, int]]  # the spans of metadata and padding
    frame_at: int
    in_one_run: bool  # the rows come from top to bottom, with no marker among them
    is_common: bool  # Huffman-coded grey or YCbCr, which all decoders read by the same rules
    is_huffman: bool

    def stream(self, rows: int) -> bytes:
        """The file as a picture of `rows` rows, without the metadata and the padding in its header.

        A decoder reports only its first complaint, so a harmless one here would hide a later one about lost data.
        """
        height_at = self.frame_at + 5
        pieces: list[bytes | memoryview] = []
        position = 0
        for start, end in sorted([*self.dropped, (height_at, height_at + 2)]):
            pieces += self.data[position:start], rows.to_bytes(2, "big") if start == height_at else b""
            position = end
        return b"".join([*pieces, self.data[position:]])


def read_header(data: memoryview) -> Header:
    """Runs under the GIL for every file, so it copies next to nothing."""
    dropped = []
    exif = None
    frame_at = 0
    has_restarts = says_rgb = False
    for marker, start, end in _segments(data):
        if marker == _SCAN:
            break
        if marker in _METADATA or marker == _PADDING:
            dropped.append((start, end))
            if marker == _APP1 and exif is None and bytes(data[start + 4 : end][:6]) == b"Exif\0\0":
                exif = bytes(data[start + 4 : end])
        elif marker == _RESTARTS:
            has_restarts = True
        elif marker == _ADOBE:
            says_rgb |= bytes(data[start + 15 : end][:1]) != b"\1"
        elif marker in _FRAMES and not frame_at and end - start >= 4 + _FRAME.size:
            frame_at = start
    else:
        raise damaged("JPEG", "it holds no picture")
    if not frame_at:
        raise damaged("JPEG", "it has no frame header")
    bits, height, width, components = _FRAME.unpack_from(data, frame_at + 4)
    if bits != 8 or components not in (1, 3, 4):
        raise damaged("JPEG", f"{components} components of {bits} bits")
    kind = data[frame_at + 1]
    in_one_run = kind in _SEQUENTIAL and not has_restarts and end > start + 4 and data[start + 4] == components
    is_ycbcr = components == 3 and not says_rgb and data[frame_at + 10 : frame_at + 19 : 3] in _YCBCR_IDS
    is_huffman = kind in _SEQUENTIAL or kind == _PROGRESSIVE
    is_common = is_huffman and (components == 1 or is_ycbcr)
    orientation = exif_orientation(exif) if exif else 1
    return Header(width, height, components, orientation, data, dropped, frame_at, in_one_run, is_common, is_huffman)


def is_complete(data: memoryview) -> bool:
    """For decoders that would not notice a cut. Only a file with a trailer, or without an end, has to be searched."""
    if bytes(data[-2:]) != _END_MARKER:
        try:
            check_complete(data)
        except ContentError:
            return False
    return True


def check_complete(data: memoryview) -> None:
    """Raises unless the picture's own end marker is there; that of an embedded thumbnail does not count."""
    for _ in _segments(data):
        pass


def with_last_scan_prolonged(stream: bytes) -> bytes:
    """With more bytes after its last scan, which only a decoder that still lacks some will use."""
    ends = [end for marker, _, end in _segments(memoryview(stream)) if marker in (_SCAN, _PADDING)]
    scans = stream[: ends[-1]].rstrip(b"\xff")  # those are fill bytes of the next marker
    # Ones first, since libjpeg makes up what it lacks with zeros.
    return scans + bytes(range(0xFE, 0, -1)) + stream[len(scans) :]


def _segments(data: memoryview) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each segment before the end marker, but for the tables; and of any padding."""
    start, size, head = 2, len(data), _SEGMENT_HEAD.unpack_from
    while start + 4 <= size:
        flag, marker, length = head(data, start)
        if flag != 0xFF or marker in _NO_SEGMENT:
            if not (found := _MARKER.search(data, start)):
                raise truncated("JPEG")
            yield _PADDING, start, found.start()
            start = found.start()
            continue
        if marker == _END:
            return
        end = start + 2 + (length if length > 2 else 2)
        if end > size:
            raise truncated("JPEG")
        if marker not in _TABLES:
            yield marker, start, end
        start = end
    if _END_MARKER not in bytes(data[start:]):
        raise truncated("JPEG")
