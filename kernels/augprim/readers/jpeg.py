"""JPEG: the chosen decoder for a sound file, Pillow for an unusual but whole one, and an error for lost data."""

from __future__ import annotations

import functools
import io
import re

import numpy as np

from augprim.readers import jpeg_decoders
from augprim.readers.errors import ContentError, damaged, truncated
from augprim.readers.jpeg_segments import END_MARKER, Header, check_complete, read_header
from augprim.readers.pixels import Picture, Pixels, cmyk_to_rgb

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
    is_common = header.is_common and _is_complete(data)
    return Picture(header.width, header.height, decode, header.orientation, decode, data if is_common else None)


def _is_complete(data: memoryview) -> bool:
    """A GPU's decoder does not notice a cut."""
    if data[-2:] != END_MARKER:
        try:
            check_complete(data)
        except ContentError:
            return False
    return True


def _decode(
    header: Header, decoder: jpeg_decoders.Decoder, grey: bool, rows: int | None = None, out: Pixels | None = None
) -> Pixels:
    if rows is not None and (top := _decode_top(header, decoder, grey, rows + _ROWS_BELOW)) is not None:
        return top
    stream = header.stream(header.height)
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
    return _decode_leniently(stream, grey)


def _decode_top(header: Header, decoder: jpeg_decoders.Decoder, grey: bool, rows: int) -> Pixels | None:
    """The first rows, by telling the decoder that there are no more; None if only a full decode will do.

    The decoder still looks for the end marker, so a file that was cut further down does not pass.
    """
    if rows >= header.height or not (header.in_one_run and header.is_common) or decoder is jpeg_decoders.with_opencv:
        return None
    top = np.empty((rows, header.width, 1 if grey else 3), np.uint8)
    try:
        return decoder(header.stream(rows), grey, top)
    except (ValueError, OSError) as complaint:
        return top if _ROWS_LEFT.search(str(complaint)) else None


def _decode_leniently(stream: bytes, grey: bool) -> Pixels:
    """Pillow passes over libjpeg's warnings in silence, and takes sampling factors that TurboJPEG has no name for."""
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        image = JpegImageFile(io.BytesIO(stream))
        if grey:
            image.draft("L", image.size)
        image.load()
    except (OSError, SyntaxError, ValueError) as error:
        raise damaged("JPEG", error) from error
    pixels = np.atleast_3d(np.asarray(image))
    return cmyk_to_rgb(pixels) if image.mode == "CMYK" else pixels
