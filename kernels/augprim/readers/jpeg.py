"""JPEG: the chosen decoder for a sound file, Pillow for an unusual but whole one, and an error for lost data."""

from __future__ import annotations

import functools
import io
import re

import numpy as np

from augprim.readers import jpeg_decoders
from augprim.readers.errors import damaged, truncated
from augprim.readers.jpeg_segments import Header, check_complete, read_header
from augprim.readers.pixels import Picture, Pixels, cmyk_to_rgb

# libjpeg's complaints, in the words of its jerror.h, that mean that some pixels are not in the file.
_ENDS_EARLY = re.compile("premature end|found marker 0xd9 instead of RST", re.IGNORECASE)
_DATA_LOST = re.compile("bad Huffman code|bad arithmetic code|instead of RST")


def open_jpeg(data: bytes, decoder: jpeg_decoders.Decoder, grey: bool) -> Picture:
    header = read_header(data)
    decode = functools.partial(_decode, header, decoder, grey)
    return Picture(header.width, header.height, decode, header.orientation, decode_in=decode)


def _decode(header: Header, decoder: jpeg_decoders.Decoder, grey: bool, out: Pixels | None = None) -> Pixels:
    try:
        if header.components != 4:
            return decoder(header.stream, grey, out)
        # Each decoder has its own rounding, or no conversion at all, from CMYK.
        jpeg_decoders.check_scans(header.stream, "CMYK")
    except (ValueError, OSError) as complaint:
        if _ENDS_EARLY.search(str(complaint)):
            raise truncated("JPEG") from complaint
        if _DATA_LOST.search(str(complaint)):
            raise damaged("JPEG", complaint) from complaint
        check_complete(header.stream)
    return _decode_leniently(header.stream, grey)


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
