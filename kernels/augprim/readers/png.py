"""PNG, of any colour type and depth; of an animation, the default picture."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator

from augprim.readers import deep_colour, pillow
from augprim.readers.errors import damaged, truncated
from augprim.readers.pixels import Picture, Pixels
from augprim.readers.tags import exif_orientation

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CRITICAL = (b"IHDR", b"PLTE", b"IDAT", b"IEND")


def open_png(data: bytes) -> Picture:
    chunks = list(_chunks(memoryview(data)))
    name, first = chunks[0]
    if name != b"IHDR" or len(first) != 25:
        raise damaged("PNG", "it has no header chunk")
    width, height, bits = struct.unpack_from(">IIB", first, 8)
    exif = next((bytes(chunk[8:-4]) for name, chunk in chunks if name == b"eXIf"), b"")
    # No other chunk bears on the pixels that we give, and the decoders would warn of, or refuse, a faulty profile.
    critical = [chunk for name, chunk in chunks if name in _CRITICAL]
    return Picture(width, height, lambda: _decode(critical, bits), exif_orientation(exif))


def _decode(chunks: list[memoryview], bits: int) -> Pixels:
    from PIL.PngImagePlugin import PngImageFile

    # Pillow does not check the sums of the pixel data.
    if any(zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:], "big") for chunk in chunks):
        raise damaged("PNG", "a checksum is wrong")
    stream = b"".join([SIGNATURE, *chunks])
    image = pillow.open_with(PngImageFile, stream)
    is_deep_colour = bits == 16 and image.mode != "I;16"
    # Even where its pixels are not used, Pillow goes first: it raises on the faults that OpenCV would print.
    pixels = pillow.decode(image)
    return deep_colour.decode(stream, "PNG") if is_deep_colour else pixels


def _chunks(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The name and all the bytes of each chunk, up to the closing one."""
    start, name = len(SIGNATURE), b""
    while name != b"IEND":
        end = start + 12 + int.from_bytes(data[start : start + 4], "big")
        if end > len(data):
            raise truncated("PNG")
        name = bytes(data[start + 4 : start + 8])
        yield name, data[start:end]
        start = end
