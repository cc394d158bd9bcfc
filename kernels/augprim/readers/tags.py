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

_UNSIGNED = {1: "B", 3: "H", 4: "I", 16: "Q"}
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}


class Entry(NamedTuple):
    tag: int
    record: slice  # where the entry itself lies
    start: int  # where its values lie
    end: int
    code: str | None  # their struct format, if they are unsigned integers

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
        code = f"{order}{count}{_UNSIGNED[kind]}" if kind in _UNSIGNED else None
        yield Entry(tag, slice(position, field + word), start, start + size, code)
        position = field + word
    number(offset_code, position)  # a whole directory ends with the offset of the next


def keep_only(data: bytes, wanted: Container[int]) -> bytes:
    """A copy in which the first directory, which must have entries, is the last one and lists no other tags."""
    order, count_code, offset_code = _DIALECTS[data[:4]]
    listed = list(entries(data))
    kept = [data[entry.record] for entry in sorted(listed, key=lambda entry: entry.tag) if entry.tag in wanted]
    directory = struct.pack(order + count_code, len(kept)) + b"".join(kept) + struct.pack(order + offset_code, 0)
    start = listed[0].record.start - struct.calcsize(order + count_code)
    whole = memoryview(data)
    return b"".join([whole[:start], directory, whole[start + len(directory) :]])


def with_directory(data: bytes, fields: Fields) -> bytes:
    """A classic TIFF with the same bytes at the same offsets, whose only directory lists `fields`."""
    order = _DIALECTS[data[:4]][0]
    directory = len(data) + len(data) % 2
    position = directory + 2 + 12 * len(fields) + 4
    records, arrays = [], []
    try:
        for tag, values in sorted(fields.items()):
            records.append(
                struct.pack(order + "HHII", tag, 4, len(values), values[0] if len(values) == 1 else position)
            )
            arrays.append(struct.pack(f"{order}{len(values)}I", *values))
            position += len(arrays[-1])
        head = data[:2] + struct.pack(order + "HI", 42, directory)
    except struct.error as error:
        raise damaged("TIFF", "a size or an offset is beyond 32 bits") from error
    count = struct.pack(order + "H", len(fields))
    return b"".join([head, memoryview(data)[8:], bytes(len(data) % 2), count, *records, bytes(4), *arrays])


def exif_orientation(exif: bytes) -> int:
    """1 to 8. Damaged metadata is no reason to refuse a whole picture, so it counts as upright."""
    exif = exif.removeprefix(b"Exif\0\0")
    with contextlib.suppress(ContentError):
        for entry in entries(exif):
            if entry.tag == Tag.ORIENTATION:
                return next((value for value in entry.integers(exif)[:1] if 1 <= value <= 8), 1)
    return 1
