"""Windows and OS/2 bitmaps."""

from __future__ import annotations

from augprim.readers import pillow
from augprim.readers.errors import truncated
from augprim.readers.pixels import Picture

_HEADER_SIZES = (12, 40, 52, 56, 64, 108, 124)
_LONGEST_HEADER = 1 << 19  # with the largest palette


def is_bmp(data: bytes) -> bool:
    # Two letters alone could as well begin a text.
    return data.startswith(b"BM") and (len(data) < 18 or _word(data, 14) in _HEADER_SIZES)


def open_bmp(data: bytes) -> Picture:
    from PIL.BmpImagePlugin import BmpImageFile

    if len(data) < 18 or len(data) <= _word(data, 10):
        raise truncated("BMP")
    image = pillow.open_with(BmpImageFile, data[:_LONGEST_HEADER])
    # Programs often set Pillow's LOAD_TRUNCATED_IMAGES, under which it would fill in the missing rows.
    codec, _, offset, arguments = image.tile[0]
    if codec == "raw" and isinstance(arguments, tuple):
        row_bytes, padding = arguments[1], 3  # some writers leave the last row unpadded
        if len(data) < offset + row_bytes * image.height - padding:
            raise truncated("BMP")
    return Picture(image.width, image.height, lambda: pillow.decode(pillow.open_with(BmpImageFile, data)))


def _word(data: bytes, position: int) -> int:
    return int.from_bytes(data[position : position + 4], "little")
