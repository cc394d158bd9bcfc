"""The first directory of a TIFF structure, which is also what an EXIF block is.

Pillow reads these too, but reports a damaged one through `warnings`, which no thread can silence for itself alone.
"""

from __future__ import annotations

import contextlib
import enum
import struct
from collections.abc import Container, Iterator
from typing import NamedTuple, TypeAlias

from augprim.readers.errors import ContentError, damaged, truncated

Fields: TypeAlias = dict[int, tuple[int, ...]]  # the values by their tag


class Tag(enum.IntEnum):
    WIDTH = 256
    HEIGHT = 257
    BITS = 258
    COMPRESSION = 259
    PHOTOMETRIC = 262
    FILL_ORDER = 266
    STRIP_OFFSETS = 273
    ORIENTATION = 274
    SAMPLES = 277
    STRIP_ROWS = 278
    STRIP_LENGTHS = 279
    PLANAR = 284
    PREDICTOR = 317
    TILE_WIDTH = 322
    TILE_HEIGHT = 323
    TILE_OFFSETS = 324
    TILE_LENGTHS = 325
    NUMBER_FORMAT = 339


STRIPS, TILES = (Tag.STRIP_OFFSETS, Tag.STRIP_LENGTHS), (Tag.TILE_OFFSETS, Tag.TILE_LENGTHS)

# The start of the structure -> its byte order, and the struct codes of an entry count and of an offset.
_DIALECTS = {
    b"II*\0": ("<", "H", "I"),
    b"MM\0*": (">", "H", "I"),
    b"II+\0": ("<", "Q", "Q"),
    b"MM\0+": (">", "Q", "Q"),
}
SIGNATURES = tuple(_DIALECTS)

_LONG = 4
# No tag that we read can be negative, so a signed type is read as its unsigned twin.
_INTEGERS = {1: "B", 3: "H", 4: "I", 16: "Q", 6: "B", 8: "H", 9: "I", 17: "Q"}
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}


class Entry(NamedTuple):
    tag: int
    kind: int  # of its values
    start: int  # where its values lie
    end: int
    code: str | None  # their struct format, if they are integers

    def integers(self, data: bytes) -> tuple[int, ...]:
        if self.end > len(data):
            raise truncated("TIFF")
        return struct.unpack_from(self.code, data, self.start) if self.code else ()


def entries(data: bytes) -> Iterator[Entry]:
    if data[:4] not in _DIALECTS:
        raise damaged("TIFF", "no byte order mark")
    order, count_code, offset_code = _DIALECTS[data[:4]]

    def number(code: str, position: int) -> int:
        if position + struct.calcsize(order + code) > len(data):
            raise truncated("TIFF")
        return int(struct.unpack_from(order + code, data, position)[0])

    word = struct.calcsize(order + offset_code)
    directory = number(offset_code, word)
    position = directory + struct.calcsize(order + count_code)
    for _ in range(number(count_code, directory)):
        tag, kind, count = number("H", position), number("H", position + 2), number(offset_code, position + 4)
        size = count * _TYPE_BYTES.get(kind, 0)
        field = position + 4 + word
        start = field if size <= word else number(offset_code, field)
        code = f"{order}{count}{_INTEGERS[kind]}" if kind in _INTEGERS else None
        yield Entry(tag, kind, start, start + size, code)
        position = field + word
    number(offset_code, position)  # a whole directory ends with the offset of the next


def keep_only(data: bytes, wanted: Container[int]) -> bytes:
    """A copy whose only directory is the first one, without any other tags."""
    kept = {entry.tag: entry for entry in entries(data) if entry.tag in wanted and entry.start < entry.end <= len(data)}
    return _rewritten(data, {tag: (entry.kind, data[entry.start : entry.end]) for tag, entry in kept.items()})


def with_directory(data: bytes, fields: Fields) -> bytes:
    """A copy whose only directory lists `fields`."""
    order = _DIALECTS[data[:4]][0]
    return _rewritten(data, {tag: (_LONG, _packed(f"{order}{len(v)}I", *v)) for tag, v in fields.items()})


def _rewritten(data: bytes, listed: dict[int, tuple[int, bytes]]) -> bytes:
    """`listed` has each tag's type and values. The result is classic TIFF, as Pillow reads no big-endian BigTIFF."""
    order = _DIALECTS[data[:4]][0]
    directory = len(data) + len(data) % 2
    position = directory + 2 + 12 * len(listed) + 4
    records, arrays = [], []
    for tag, (kind, values) in sorted(listed.items()):
        field = values if len(values) <= 4 else _packed(order + "I", position)
        records.append(_packed(order + "HHI", tag, kind, len(values) // _TYPE_BYTES[kind]) + field.ljust(4, b"\0"))
        arrays.append(values + bytes(len(values) % 2))
        position += len(arrays[-1])
    head, count = data[:2] + _packed(order + "HI", 42, directory), _packed(order + "H", len(listed))
    return b"".join([head, memoryview(data)[8:], bytes(len(data) % 2), count, *records, bytes(4), *arrays])


def _packed(code: str, *values: int) -> bytes:
    try:
        return struct.pack(code, *values)
    except struct.error as error:
        raise damaged("TIFF", "a size or an offset is beyond 32 bits") from error


def exif_orientation(exif: bytes) -> int:
    """1 to 8. Damaged metadata is no reason to refuse a whole picture, so it counts as upright."""
    exif = exif.removeprefix(b"Exif\0\0")
    with contextlib.suppress(ContentError):
        for entry in entries(exif):
            if entry.tag == Tag.ORIENTATION:
                return next((value for value in entry.integers(exif)[:1] if 1 <= value <= 8), 1)
    return 1
