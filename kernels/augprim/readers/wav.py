"""WAV's chunks. libsndfile decodes the samples, but it trusts a placeholder length and overlooks a cut."""

from __future__ import annotations

from typing import Literal

from augprim.readers.errors import damaged, truncated

_ORDERS: dict[bytes, Literal["little", "big"]] = {b"RIFF": "little", b"RF64": "little", b"RIFX": "big"}
_PLACEHOLDER = 0x7FFF0000  # programs that write to a pipe cannot go back, so they leave 0 or a length from here up
_LONGEST = 0xFFFFFFFF


def is_wav(start: bytes) -> bool:
    """Also true of a WAV that was cut inside its signature."""
    return start[:4] in _ORDERS and b"WAVE".startswith(start[8:12])


def tidied(data: bytes) -> bytes:
    """The same sound as a file of only a format and a data chunk, whose lengths are true."""
    order = _ORDERS[data[:4]]
    chunks: dict[bytes, memoryview] = {}
    position = 12
    while not chunks.keys() >= {b"fmt ", b"data"}:
        if position + 8 > len(data):
            raise damaged("WAV", "it has no fmt chunk") if b"data" in chunks else truncated("WAV")
        name, length = data[position : position + 4], int.from_bytes(data[position + 4 : position + 8], order)
        position += 8
        room = len(data) - position
        if name == b"data":
            if length == _LONGEST and b"ds64" in chunks:
                length = int.from_bytes(chunks[b"ds64"][8:16], order)
            if length == 0 or length > max(room, _PLACEHOLDER - 1):
                length = room
        if length > room:
            raise truncated("WAV")
        chunks[name] = memoryview(data)[position : position + length]
        position += length + length % 2

    # No field of the format follows its last even byte, so the data chunk needs no padding before it.
    form, samples = chunks[b"fmt "][: len(chunks[b"fmt "]) & ~1], chunks[b"data"]
    total = 20 + len(form) + len(samples)
    if total > _LONGEST:
        raise damaged("WAV", "it holds more than 4 GiB")
    sizes = [size.to_bytes(4, order) for size in (total, len(form), len(samples))]
    signature = b"RIFF" if order == "little" else b"RIFX"
    return b"".join([signature, sizes[0], b"WAVEfmt ", sizes[1], form, b"data", sizes[2], samples])
