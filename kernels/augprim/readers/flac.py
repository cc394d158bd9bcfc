"""FLAC's metadata blocks. libsndfile decodes the frames, but it cannot tell a cut header from a foreign one."""

from __future__ import annotations

import os
from typing import BinaryIO

from augprim.readers.errors import ContentError, damaged, truncated
from augprim.readers.excerpt import Excerpt

SIGNATURE, TAG_SIGNATURE = b"fLaC", b"ID3"
_HAS_FOOTER = 0x10
_MOST_BLOCKS = 10_000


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
