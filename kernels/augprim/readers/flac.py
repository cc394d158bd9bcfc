"""FLAC's headers. libsndfile decodes the samples, but cannot tell a cut header from a foreign one, or find the end."""

from __future__ import annotations

import os
import re
from typing import BinaryIO

from augprim.readers.errors import ContentError, damaged, truncated
from augprim.readers.excerpt import Excerpt

SIGNATURE, TAG_SIGNATURE = b"fLaC", b"ID3"
_HAS_FOOTER = 0x10
_MOST_BLOCKS = 10_000
_TAIL_BYTES = 1 << 16
_SYNC = re.compile(b"\xff[\xf8\xf9]")


def untagged(file: BinaryIO) -> Excerpt:
    """The stream without an ID3 tag before it, provided that its metadata is whole."""
    size, start = file.seek(0, os.SEEK_END), 0
    file.seek(0)
    if (tag := file.read(10).ljust(10, b"\0")).startswith(TAG_SIGNATURE):
        length = sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
        start = file.seek(length + (20 if tag[5] & _HAS_FOOTER else 10))
        if not SIGNATURE.startswith(file.read(4)):
            raise ContentError("unknown format: it has an ID3 tag, as an MP3 does, but is not FLAC")
    position = start + len(SIGNATURE)
    for _ in range(_MOST_BLOCKS):
        file.seek(position)
        header = file.read(4)
        position += 4 + int.from_bytes(header[1:], "big")
        if position > size:
            raise truncated("FLAC")
        if header[0] >= 0x80:
            return Excerpt(b"", file, start, size - start)
    raise damaged("FLAC", f"it has more than {_MOST_BLOCKS:,} blocks of metadata")


def least_frames(stream: Excerpt) -> int:
    """How many frames come before the last two blocks, by their headers; 0 if those are not found.

    Without it, a small file that states no length would have to be decoded as far as the limit to be refused.
    """
    position = stream.tell()
    stream.seek(8)
    block_frames = int.from_bytes(stream.read(2), "big")
    stream.seek(-_TAIL_BYTES, os.SEEK_END)
    tail, starts = stream.read(_TAIL_BYTES), []
    stream.seek(position)  # the decoder is in the middle of it
    for sync in reversed(list(_SYNC.finditer(tail))):
        if (start := _first_frame(tail[sync.start() : sync.start() + 16], block_frames)) is not None:
            starts.append(start)
        if len(starts) == 2:  # samples can look like one header by chance
            return min(starts)
    return 0


def _first_frame(header: bytes, block_frames: int) -> int | None:
    """Where the block with this header starts, or None if it is no header."""
    header = header.ljust(16, b"\0")
    ones = 8 - (header[4] ^ 0xFF).bit_length()  # the number is coded as in UTF-8
    number, further = header[4] & 0x7F >> ones, header[5 : 4 + ones]
    if ones in (1, 8) or any(byte >> 6 != 2 for byte in further):
        return None
    for byte in further:
        number = number << 6 | byte & 0x3F
    size_bytes, rate_bytes = {6: 1, 7: 2}.get(header[2] >> 4, 0), {12: 1, 13: 2, 14: 2}.get(header[2] & 15, 0)
    remainder = 0
    for byte in header[: 6 + len(further) + size_bytes + rate_bytes]:  # with its CRC-8, which leaves 0
        remainder ^= byte
        for _ in range(8):
            remainder = remainder << 1 ^ (0x107 if remainder & 0x80 else 0)
    if remainder:
        return None
    return number if header[1] & 1 else number * block_frames
