"""JPEG: the chosen decoder for a sound file, Pillow for an unusual but whole one, and an error for lost data."""

from __future__ import annotations

import functools
import io
import re

import numpy as np

from augprim.readers import jpeg_decoders, turbojpeg_crop
from augprim.readers.errors import damaged, truncated
from augprim.readers.jpeg_segments import Header, check_complete, is_complete, read_header, with_last_scan_prolonged
from augprim.readers.pixels import Box, Picture, Pixels, cmyk_to_rgb

SIGNATURE = b"\xff\xd8"

# libjpeg's complaints, in the words of its jerror.h, that mean that some pixels are not in the file.
_ENDS_EARLY = re.compile("premature end|found marker 0xd9 instead of RST", re.IGNORECASE)
_DATA_LOST = re.compile("bad Huffman code|bad arithmetic code|instead of RST")
# What it says of the rows that follow the last one it was told of. By then it has written all the others.
_ROWS_LEFT = re.compile("extraneous bytes before marker 0xd9")
_ROWS_BELOW = 2  # smooth upsampling looks one row of chroma ahead


def open_jpeg(data: memoryview, decoder: jpeg_decoders.Decoder, grey: bool) -> Picture:
    header = read_header(data)
    decode = functools.partial(_decode, header, decoder, grey)
    decode_part = functools.partial(_decode_part, header, decoder, grey)
    common = data if header.is_common else None
    # A Huffman code takes at least a bit for each block of 64 pixels; sampling factors can halve the blocks.
    is_short = header.is_huffman and 8 * len(data) * 128 < header.width * header.height
    name = "Pillow" if header.components == 4 else "opencv" if decoder is jpeg_decoders.with_opencv else "turbojpeg"
    return Picture(header.width, header.height, decode, header.orientation, decode_part, common, is_short, name)


def _decode_part(header: Header, decoder: jpeg_decoders.Decoder, grey: bool, box: Box, out: Pixels | None) -> Pixels:
    """Whatever goes wrong on a short cut, a full decode gives the verdict."""
    x, y, w, h = box
    if (w, h) == (header.width, header.height):
        return _decode(header, decoder, grey, out)
    pixels = None
    if header.is_common and decoder is not jpeg_decoders.with_opencv:
        # To TurboJPEG, a width or height of 0 means all the rest.
        if w and h and decoder is not jpeg_decoders.with_simplejpeg and is_complete(header.data):
            part = turbojpeg_crop.decode(header.stream(header.height), grey, box, header.width)
            if part is not None:
                return part
        pixels = _decode_top(header, decoder, grey, y + h + _ROWS_BELOW)
    return (_decode(header, decoder, grey) if pixels is None else pixels)[y : y + h, x : x + w]


def _decode(header: Header, decoder: jpeg_decoders.Decoder, grey: bool, out: Pixels | None = None) -> Pixels:
    stream, is_unchecked = header.stream(header.height), False
    try:
        if header.components != 4:
            return decoder(stream, grey, out)
        # Each decoder has its own rounding, or no conversion at all, from CMYK.
        jpeg_decoders.check_scans(stream, "CMYK")
    except (ValueError, OSError) as complaint:
        if _ENDS_EARLY.search(str(complaint)):
            raise truncated("JPEG") from complaint
        if _DATA_LOST.search(str(complaint)):
            raise damaged("JPEG", complaint) from complaint
        check_complete(header.data)
        is_unchecked = True
    decode = functools.partial(_decode_leniently, size=(header.width, header.height), grey=grey)
    pixels = decode(stream)
    # A harmless complaint hides a later one that the data ran out. An arithmetic code may rightly read past its end.
    if is_unchecked and header.is_huffman and not np.array_equal(pixels, decode(with_last_scan_prolonged(stream))):
        raise truncated("JPEG")
    return pixels


def _decode_top(header: Header, decoder: jpeg_decoders.Decoder, grey: bool, rows: int) -> Pixels | None:
    """The first rows, by telling the decoder that there are no more; None if only a full decode will do.

    The decoder still looks for the end marker, so a file that was cut further down does not pass.
    """
    if rows >= header.height or not header.in_one_run:
        return None
    top = np.empty((rows, header.width, 1 if grey else 3), np.uint8)
    try:
        return decoder(header.stream(rows), grey, top)
    except (ValueError, OSError) as complaint:
        return top if _ROWS_LEFT.search(str(complaint)) else None


def _decode_leniently(stream: bytes, size: tuple[int, int], grey: bool) -> Pixels:
    """Pillow passes over libjpeg's warnings in silence, and takes sampling factors that TurboJPEG has no name for."""
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        image = JpegImageFile(io.BytesIO(stream))
        if image.size != size:  # Pillow goes by the last frame header, and the limit was applied to the first
            raise ValueError("its frame headers differ in size")
        if grey:
            image.draft("L", image.size)
        image.load()
    except (OSError, SyntaxError, ValueError) as error:
        raise damaged("JPEG", error) from error
    pixels = np.atleast_3d(np.asarray(image))
    return cmyk_to_rgb(pixels) if image.mode == "CMYK" else pixels
