"""WAV's chunks. libsndfile decodes the samples, but it trusts a placeholder length and overlooks a cut."""

from __future__ import annotations

import os
import re
import struct
from typing import BinaryIO, Literal

from augprim.readers.errors import damaged, truncated
from augprim.readers.excerpt import Excerpt

_ORDERS: dict[bytes, Literal["little", "big"]] = {b"RIFF": "little", b"RF64": "little", b"RIFX": "big"}
_PLACEHOLDER = 0x7FFF0000  # programs that write to a pipe cannot go back, so they leave 0 or a length from here up
_LONGEST = 0xFFFFFFFF
_UNKNOWN = 2**62  # and from here up in the 64 bits of RF64
_MOST_CHUNKS = 10_000
_NAME = re.compile(b"[ -~]{4}")
_LONGEST_FORMAT = 18 + 0xFFFF  # its extension has a length of 16 bits


def is_wav(start: bytes) -> bool:
    """Also true of a WAV that was cut inside its signature."""
    return start[:4] in _ORDERS and b"WAVE".startswith(start[8:12])


def tidied(file: BinaryIO) -> Excerpt:
    """The same sound as a file of only a format and a data chunk, whose lengths are true."""
    file.seek(0)
    order = _ORDERS[file.read(4)]
    form, start, length = _find_chunks(file, order)
    # No field of the format follows its last even byte, so the data chunk needs no padding before it.
    form = form[: len(form) & ~1]
    chunks = b"fmt " + len(form).to_bytes(4, order) + form + b"data" + min(length, _LONGEST).to_bytes(4, order)
    total = 4 + len(chunks) + length
    if total <= _LONGEST:
        head = (b"RIFF" if order == "little" else b"RIFX") + total.to_bytes(4, order) + b"WAVE"
    elif order == "little":
        head = struct.pack("<4sI8sI3QI", b"RF64", _LONGEST, b"WAVEds64", 28, total + 36, length, 0, 0)
    else:
        raise damaged("WAV", "it is big-endian and holds more than 4 GiB")
    return Excerpt(head + chunks, file, start, length)


def _find_chunks(file: BinaryIO, order: Literal["little", "big"]) -> tuple[bytes, int, int]:
    """The body of the format chunk, and the start and length of the samples."""
    size, position = file.seek(0, os.SEEK_END), 12
    form, samples, long_length = None, None, _LONGEST
    for _ in range(_MOST_CHUNKS):
        if position + 8 > size:
            raise damaged("WAV", "it has no fmt chunk") if samples else truncated("WAV")
        file.seek(position)
        name, length = file.read(4), int.from_bytes(file.read(4), order)
        position += 8
        room = size - position
        if name == b"data":
            # RF64's own length is no placeholder, however large.
            is_long = length == _LONGEST != long_length
            length = long_length if is_long else length
            is_unset = length == 0 and not _are_chunks(file, position, size, order)
            if is_unset or (not is_long and (length == _LONGEST or length > max(room, _PLACEHOLDER - 1))):
                length = room
            samples = position, length
        if length > room:
            raise truncated("WAV")
        if name == b"fmt ":
            form = file.read(min(length, _LONGEST_FORMAT))
        elif name == b"ds64" and (stated := int.from_bytes(file.read(16)[8:], order)) < _UNKNOWN:
            long_length = stated
        if form is not None and samples:
            return form, *samples
        position += length + length % 2
    raise damaged("WAV", f"its first {_MOST_CHUNKS:,} chunks hold no sound")


def _are_chunks(file: BinaryIO, position: int, size: int, order: Literal["little", "big"]) -> bool:
    """Whether the rest of the file is whole chunks, as the tags after an empty sound are, and so is not samples."""
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        if not _NAME.fullmatch(file.read(4)):
            break
        length = int.from_bytes(file.read(4), order)
        end = position + 8 + length
        position = end + length % 2
        if size in (end, position):
            return True
    return False
