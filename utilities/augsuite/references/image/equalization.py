"""Histogram equalisation. It rounds three times on the way, and each rounding can be a tie."""

import itertools

import numpy as np

from augsuite.references import Answer, Array
from augsuite.references.image.channels import LUMA, weighted_sum
from augsuite.references.image.tone import LEVEL_DOUBT

_BLUE_SPAN, _RED_SPAN = 1.772, 1.402


def histogram_equalize(src: Array) -> Answer:
    """Spread the levels of a grey picture, or the Y of a colour picture's YCbCr, evenly over the range."""
    coloured = src.shape[-1] == 3
    exact = weighted_sum(src, LUMA) if coloured else src[..., 0]
    luma, (low, high) = _stored(exact), _sides(exact)
    table = _stored(_table(luma)).astype(np.float64)
    # A tied Y can be counted in either of two bins, and so moves the table for other pixels too.
    tables = np.unique([*_sides(_table(low)), *_sides(_table(high))], axis=0).astype(np.float64)
    unsure = (tables != table).any(axis=0)
    tied = (low != high) | unsure[luma]
    if not coloured:
        return Answer.with_tied_pixels(table[luma][..., None], tied, [other[luma[tied]] for other in tables])

    blue, red = 128 + (src[..., 2] - exact) / _BLUE_SPAN, 128 + (src[..., 0] - exact) / _RED_SPAN
    for chroma in (blue, red):
        tied |= np.not_equal(*_sides(chroma))
    choices = itertools.product(
        [other[plane[tied]] for other in tables for plane in (low, high)],
        _sides(blue[tied]),
        _sides(red[tied]),
    )
    values = _rgb(table[luma], _stored(blue), _stored(red))
    return Answer.with_tied_pixels(values, tied, [_rgb(*choice) for choice in choices])


def _stored(levels: Array) -> Array:
    return np.asarray(np.rint(np.clip(levels, 0, 255)), np.uint8)


def _sides(levels: Array) -> tuple[Array, Array]:
    """The lowest and the highest that float32 may store them as."""
    return _stored(levels - LEVEL_DOUBT), _stored(levels + LEVEL_DOUBT)


def _table(plane: Array) -> Array:
    at_most = np.bincount(plane.ravel(), minlength=256).cumsum()
    darkest = at_most[plane.min()]
    if darkest == plane.size:
        return np.arange(256.0)
    return np.asarray(255 * (at_most - darkest) / (plane.size - darkest))


def _rgb(luma: Array, blue_chroma: Array, red_chroma: Array) -> Array:
    red, blue = luma + _RED_SPAN * (red_chroma - 128.0), luma + _BLUE_SPAN * (blue_chroma - 128.0)
    return np.stack([red, (luma - LUMA[0] * red - LUMA[2] * blue) / LUMA[1], blue], axis=-1)
