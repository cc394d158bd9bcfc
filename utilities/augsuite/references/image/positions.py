"""Sampling a picture at a position for each output pixel. Outside is black.

`doubt` is how far, in pixels, float32 arithmetic may have moved a position: one number, or one for each position.
"""

import numpy as np

from augsuite.references import Answer, Array
from augsuite.references.image.resampling import last_index


def sample(src: Array, x: Array, y: Array, doubt: Array | float, interpolation: str, rpp_compat: bool) -> Answer:
    if interpolation == "nearest":
        return nearest(src, x, y, doubt)
    if interpolation != "bilinear":
        raise ValueError(f"a warp has no interpolation {interpolation!r}")
    x, y, doubt = _tamed(src.shape, x, y, doubt)
    # The only jump is at the hard edge of the picture.
    tied = inside(src.shape, x, y, doubt) & ~inside(src.shape, x, y, -doubt)
    values = _bilinear(src, x, y, rpp_compat)
    edge = values[tied]
    values[~inside(src.shape, x, y)] = 0
    return Answer.with_tied_pixels(values, tied, [edge, np.zeros_like(edge)])


def nearest(src: Array, x: Array, y: Array, doubt: Array | float, or_black: Array | None = None) -> Answer:
    """`or_black` marks pixels on an edge of the op's own, where black is right too."""
    x, y, doubt = _tamed(src.shape, x, y, doubt)
    tied = (np.rint(x - doubt) != np.rint(x + doubt)) | (np.rint(y - doubt) != np.rint(y + doubt))
    tied &= inside(src.shape, x, y, 1.5)
    if or_black is not None:
        tied |= or_black
    steps = (-doubt[tied], doubt[tied])
    options = [_nearest(src, x[tied] + dx, y[tied] + dy) for dx in steps for dy in steps]
    if or_black is not None:
        options.append(options[0] * ~or_black[tied, None])
    return Answer.with_tied_pixels(_nearest(src, x, y), tied, options)


def inside(shape: tuple[int, ...], x: Array, y: Array, margin: Array | float = 0.0) -> Array:
    return (x >= -margin) & (x < shape[1] + margin) & (y >= -margin) & (y < shape[0] + margin)


def _tamed(shape: tuple[int, ...], x: Array, y: Array, doubt: Array | float) -> tuple[Array, ...]:
    """Near a pole both a position and its doubt are huge or NaN, but it is surely outside. Bring it to just outside."""
    x, y = (np.fmin(np.fmax(position, -3.0), n + 2.0) for position, n in ((x, shape[1]), (y, shape[0])))
    return np.broadcast_arrays(x, y, np.fmin(doubt, 0.5))


def _pixels(src: Array, column: Array, row: Array) -> Array:
    height, width, _ = src.shape
    return src[np.clip(row, 0, height - 1).astype(np.intp), np.clip(column, 0, width - 1).astype(np.intp)]


def _nearest(src: Array, x: Array, y: Array) -> Array:
    column, row = np.rint(x), np.rint(y)
    values = _pixels(src, column, row)
    values[~inside(src.shape, column, row)] = 0
    return values


def _bilinear(src: Array, x: Array, y: Array, rpp_compat: bool) -> Array:
    """Positions outside the picture read its edge."""

    def taps(position: Array, n: int) -> tuple[Array, Array, Array]:
        low, last = np.floor(position), last_index(n, rpp_compat)
        return np.clip(low, 0, last), np.clip(low + 1, 0, last), (position - low)[..., None]

    def mix(first: Array, second: Array, fraction: Array) -> Array:
        first += (second - first) * fraction
        return first

    (left, right, across), (top, bottom, down) = taps(x, src.shape[1]), taps(y, src.shape[0])
    upper, lower = (mix(_pixels(src, left, row), _pixels(src, right, row), across) for row in (top, bottom))
    return mix(upper, lower, down)
