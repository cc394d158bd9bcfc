"""WebP, lossy or lossless; of an animation, the first frame."""

from __future__ import annotations

from augprim.readers import pillow
from augprim.readers.errors import damaged, truncated
from augprim.readers.pixels import Picture, Pixels
from augprim.readers.tags import exif_orientation


def is_webp(data: bytes) -> bool:
    return data.startswith(b"RIFF") and data[8:12] == b"WEBP"


def open_webp(data: bytes) -> Picture:
    end = 8 + _number(data[4:8])
    if len(data) < end:
        raise truncated("WebP")
    return Picture(*_size(data), lambda: _decode(data), exif_orientation(_exif(data, end)))


def _size(data: bytes) -> tuple[int, int]:
    """Width and height. Pillow cannot be asked: it allocates the canvas as soon as it opens a file."""
    match data[12:16]:
        case b"VP8 ":
            return _number(data[26:28]) & 0x3FFF, _number(data[28:30]) & 0x3FFF
        case b"VP8L":
            bits = _number(data[21:25])
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"VP8X":
            return _number(data[24:27]) + 1, _number(data[27:30]) + 1
    raise damaged("WebP", "it has no header chunk")


def _exif(data: bytes, end: int) -> bytes:
    start = 12
    while start + 8 <= end:
        size = _number(data[start + 4 : start + 8])
        if data[start : start + 4] == b"EXIF":
            return data[start + 8 : start + 8 + size]
        start += 8 + size + size % 2
    return b""


def _decode(data: bytes) -> Pixels:
    from PIL.WebPImagePlugin import WebPImageFile

    return pillow.decode(pillow.open_with(WebPImageFile, data))


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")
