"""RPP's raw `.rgb` pictures: six little-endian 32-bit words, then the interleaved pixels."""

from __future__ import annotations

import struct

import numpy as np

from augprim.readers.errors import damaged, truncated
from augprim.readers.pixels import Picture

SIGNATURE = struct.pack("<I", 0x52474242)
_HEADER = struct.Struct("<6I")  # signature, version, width, height, channels, a spare word


def open_raw(data: bytes) -> Picture:
    if len(data) < _HEADER.size:
        raise truncated("raw picture")
    _, version, width, height, channels, _ = _HEADER.unpack_from(data)
    if version != 1 or channels not in (1, 3):
        raise damaged("raw picture", f"version {version} with {channels} channels")
    count = height * width * channels
    if len(data) < _HEADER.size + count:
        raise truncated("raw picture")
    values = np.frombuffer(data, np.uint8, count, _HEADER.size)
    return Picture(width, height, lambda: values.reshape(height, width, channels))
