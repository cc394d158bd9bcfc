"""TIFF of 16 bits a sample, or with alpha or other extra samples.

Pillow keeps only the high byte of colour, divides by some kinds of alpha and refuses others. Plain grey it gives as
stored, so it is shown all the samples as that.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.readers import tags
from augprim.readers.errors import damaged
from augprim.readers.pixels import Pixels, cmyk_to_rgb, to_8_bits
from augprim.readers.tags import Fields, Tag

_WHITE_IS_ZERO, _GREY, _RGB, _INKS = 0, 1, 2, 5
_COLOURS = {_WHITE_IS_ZERO: 1, _GREY: 1, _RGB: 3, _INKS: 4}  # how many samples of a pixel are not alpha or the like
_MOST_SAMPLES = 8
_PREDICTED = (5, 8, 32946, 34925, 50000)  # the compressions that heed a predictor: LZW, Deflate twice, LZMA, Zstandard
_PICTURE_CODECS = (6, 7, 50001)  # JPEG, old and new, and WebP, which know the samples apart
_SAME = (Tag.HEIGHT, Tag.COMPRESSION, Tag.FILL_ORDER, Tag.STRIP_ROWS, Tag.TILE_HEIGHT)


def takes(first: dict[int, int]) -> bool:
    """`first` has the first value of each tag."""
    colours = _COLOURS.get(first.get(Tag.PHOTOMETRIC, -1))
    if colours is None or first.get(Tag.COMPRESSION) in _PICTURE_CODECS:
        return False
    return first.get(Tag.BITS) == 16 or (first.get(Tag.BITS) == 8 and first.get(Tag.SAMPLES, 1) > colours)


def decode(data: bytes, fields: Fields, load: Callable[[bytes], NDArray[Any]]) -> Pixels:
    """`load` gives the values of a grey TIFF."""
    first = {tag: values[0] for tag, values in fields.items()}
    photometric, samples = first[Tag.PHOTOMETRIC], first.get(Tag.SAMPLES, 1)
    colours, bits = _COLOURS[photometric], first[Tag.BITS]
    predictor = first.get(Tag.PREDICTOR, 1) if first.get(Tag.COMPRESSION) in _PREDICTED else 1
    if not colours <= samples <= _MOST_SAMPLES or set(fields[Tag.BITS]) != {bits} or predictor not in (1, 2):
        raise damaged("TIFF", f"{samples} samples of {fields[Tag.BITS][:_MOST_SAMPLES]} bits, predictor {predictor}")
    planes, interleaved = (samples, 1) if first.get(Tag.PLANAR) == 2 else (1, samples)
    grey: Fields = {Tag.BITS: (bits,), Tag.PHOTOMETRIC: (_GREY,)}
    grey |= {tag: (first[tag],) for tag in _SAME if tag in first}
    grey |= {tag: (first[tag] * interleaved,) for tag in (Tag.WIDTH, Tag.TILE_WIDTH) if tag in first}
    parts = []
    for plane in range(min(planes, colours)):
        for tag in fields.keys() & {*tags.STRIPS, *tags.TILES}:
            count = len(fields[tag]) // planes
            grey[tag] = fields[tag][plane * count : (plane + 1) * count]
        values = load(tags.with_directory(data, grey)).reshape(first[Tag.HEIGHT], -1, interleaved)[..., :colours]
        if predictor == 2:  # each value is the difference from its left neighbour in the tile
            step = first.get(Tag.TILE_WIDTH) or first[Tag.WIDTH]
            tiles = np.split(values, list(range(step, values.shape[1], step)), axis=1)
            values = np.concatenate([tile.cumsum(axis=1, dtype=f"u{bits // 8}") for tile in tiles], axis=1)
        parts.append(to_8_bits(values, bits))
    pixels = np.concatenate(parts, axis=2)
    if photometric == _INKS:
        return cmyk_to_rgb(pixels)
    return 255 - pixels if photometric == _WHITE_IS_ZERO else pixels
