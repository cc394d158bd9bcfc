"""The numbers that a picture stores, for `imread(raw=True)`. Where Pillow changes them, that is undone or refused."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.ExifTags import Base as Tag

from augprim.readers import limits, pillow
from augprim.readers.errors import ContentError, explaining, unsupported

_FORMATS = ("PNG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG")
_TIFF_KINDS = {1: "u", 2: "i", 3: "f"}


def decode(data: bytes, limit: limits.Limit) -> NDArray[Any]:
    """Return (H, W, C), before the turn that `Picture.orientation` asks for."""
    image = pillow.read_header(io.BytesIO(data), limit)
    if image.format not in _FORMATS:
        raise ContentError(f"raw=True takes {', '.join(_FORMATS)}, but this is {image.format}")
    with explaining(image.format):
        pillow.verify(data, image.format)
        if image.format == "JPEG" and image.mode != "CMYK":
            return pillow.jpeg_pixels(data, grey=False)
        if image.format == "TIFF":
            return _tiff(data, image)
        tile = image.tile[0] if image.tile else None
        if image.format == "PPM" and tile and tile.codec_name != "raw":
            raise unsupported("PPM", "raw=True takes binary files that go up to 255, and grey ones up to 65535")
        packing = str(tile.args) if image.format == "PNG" and tile else ""
        if ";16" in packing and not packing.startswith("I"):
            return pillow.deep_values(data, image)
        values = _values(data)
        if image.mode == "I":  # 16 bits, widened
            return values.astype(np.uint16)
        return values // {"L;2": 85, "L;4": 17}[packing] if packing in ("L;2", "L;4") else values


def _values(data: bytes) -> NDArray[Any]:
    values = np.atleast_3d(np.asarray(pillow.loaded(data)))
    return values.astype(np.uint8 if values.dtype == bool else values.dtype.newbyteorder("="), copy=False)


def _tiff(data: bytes, image: Any) -> NDArray[Any]:
    tags = image.tag_v2
    bits, channels = tags.get(Tag.BitsPerSample, (1,))[0], tags.get(Tag.SamplesPerPixel, 1)
    if channels != len(image.getbands()):
        raise unsupported("TIFF", f"Pillow gives only {len(image.getbands())} of its {channels} channels")
    if bits == 16 and channels > 1:
        return pillow.deep_values(data, image)
    if tags.get(Tag.ExtraSamples) == (1,):
        raise unsupported("TIFF", "its colours are multiplied by alpha, and Pillow gives them only divided by it")
    values = _values(data)
    if image.mode in ("1", "L") and bits <= 8:  # Pillow stretches them to 0..255, with 0 as black
        values = values // (255 // (2**bits - 1)) if image.mode == "L" else values
        values = 2**bits - 1 - values if tags.get(Tag.PhotometricInterpretation, 0) == 0 else values
    return values.astype(f"{_TIFF_KINDS[tags.get(Tag.SampleFormat, (1,))[0]]}{-(-bits // 8)}", copy=False)
