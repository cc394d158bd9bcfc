"""FLAC's metadata blocks. libsndfile decodes the frames, but it cannot tell a cut header from a foreign one."""

from __future__ import annotations

from augprim.readers.errors import ContentError, truncated

SIGNATURE, TAG_SIGNATURE = b"fLaC", b"ID3"


def untagged(data: bytes) -> bytes:
    """The stream without an ID3 tag before it, provided that its metadata is whole."""
    if data.startswith(TAG_SIGNATURE):
        length = sum(byte << 7 * place for place, byte in enumerate(reversed(data[6:10])))
        data = data[10 + length :]
        if not SIGNATURE.startswith(data[:4]):
            raise ContentError("unknown format: it has an ID3 tag, as an MP3 does, but is not FLAC")
    position, is_last = len(SIGNATURE), False
    while not is_last:
        header = data[position : position + 4]
        position += 4 + int.from_bytes(header[1:], "big")
        if position > len(data):
            raise truncated("FLAC")
        is_last = header[0] >= 0x80
    return data
