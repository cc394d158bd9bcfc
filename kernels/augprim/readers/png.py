"""PNG, of any colour type and depth; of an animation, the default picture."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator

import numpy as np

from augprim.readers import limits, pillow
from augprim.readers.errors import damaged, truncated
from augprim.readers.pixels import Picture, Pixels, to_8_bits
from augprim.readers.tags import exif_orientation

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CRITICAL = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_HEADER = struct.Struct(">IIBBxx?")  # width, height, bits, colour type, whether it is interlaced
_SAMPLES = {2: 3, 4: 2, 6: 4}  # by colour type; grey and palette have one
# The first column and row of each pass of an interlaced picture, and its steps across and down.
_PASSES = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))
_PIECE = 1 << 14  # inflates to at most 17 MB


def open_png(data: bytes) -> Picture:
    chunks = _chunks(memoryview(data))
    name, first = next(chunks)
    if name != b"IHDR" or len(first) != 25:
        raise damaged("PNG", "it has no header chunk")
    width, height, bits, colour_type, is_interlaced = _HEADER.unpack_from(first, 8)
    limits.check_size(width, height, limits.max_pixels())  # a large file has very many chunks
    rest = list(chunks)
    if any(name == b"IHDR" for name, _ in rest):  # Pillow would go by the last, whose size we have not checked
        raise damaged("PNG", "it has two header chunks")
    exif = next((bytes(chunk[8:-4]) for name, chunk in rest if name == b"eXIf"), b"")
    # No other chunk bears on the pixels that we give, and the decoders would warn of, or refuse, a faulty profile.
    critical = [first, *(chunk for name, chunk in rest if name in _CRITICAL)]
    needed = _stream_bytes(width, height, bits * _SAMPLES.get(colour_type, 1), is_interlaced)
    is_short = len(data) * limits.DEFLATE_RATIO < needed
    return Picture(width, height, lambda: _decode(critical, needed), exif_orientation(exif), is_short=is_short)


def _stream_bytes(width: int, height: int, pixel_bits: int, is_interlaced: bool) -> int:
    """The length of the inflated rows, each of which starts with the number of its filter."""
    passes = _PASSES if is_interlaced else ((0, 0, 1, 1),)
    sizes = [(len(range(x, width, across)), len(range(y, height, down))) for x, y, across, down in passes]
    return sum(rows * (1 + (columns * pixel_bits + 7) // 8) for columns, rows in sizes if columns)


def _decode(chunks: list[memoryview], needed: int) -> Pixels:
    from PIL.PngImagePlugin import PngImageFile

    # Pillow does not check the sums of the pixel data.
    if any(zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:], "big") for chunk in chunks):
        raise damaged("PNG", "a checksum is wrong")
    stream = b"".join([SIGNATURE, *chunks])
    _, _, bits, colour_type, is_interlaced = _HEADER.unpack_from(chunks[0], 8)
    # Even where its pixels are not used, Pillow goes first: it raises on the faults that OpenCV would print.
    pixels = pillow.decode(pillow.open_with(PngImageFile, stream))
    # If the rows stop early, Pillow leaves the rest in one colour. Only then is it worth inflating them again.
    if (is_interlaced or (pixels[-1] == pixels[-1, 0]).all()) and not _inflates_to(chunks, needed):
        raise truncated("PNG")
    return _deep_colour(stream) if bits == 16 and colour_type else pixels


def _inflates_to(chunks: list[memoryview], needed: int) -> bool:
    inflater = zlib.decompressobj()
    for body in (chunk[8:-4] for chunk in chunks if bytes(chunk[4:8]) == b"IDAT"):
        for start in range(0, len(body), _PIECE):
            try:
                needed -= len(inflater.decompress(body[start : start + _PIECE], needed))
            except zlib.error as error:
                raise damaged("PNG", error) from error
            if not needed or inflater.eof:
                return not needed
    return False


def _deep_colour(stream: bytes) -> Pixels:
    """Of 16-bit colour Pillow keeps only the high byte. OpenCV keeps both."""
    import cv2

    try:
        stored = cv2.imdecode(np.frombuffer(stream, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        raise damaged("PNG", error.err) from error
    if stored is None or stored.dtype != np.uint16:
        raise damaged("PNG", "its 16-bit samples cannot be decoded")
    return to_8_bits(stored[..., 2::-1])


def _chunks(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The name and all the bytes of each chunk, up to the closing one."""
    start, name = len(SIGNATURE), b""
    while name != b"IEND":
        end = start + 12 + int.from_bytes(data[start : start + 4], "big")
        name = bytes(data[start + 4 : start + 8])
        if end > len(data) or name == bytes(4):  # a download that stopped can leave zeros in place of the rest
            raise truncated("PNG")
        yield name, data[start:end]
        start = end
