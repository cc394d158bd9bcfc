"""Ops that give each output pixel a position in the source, and sample it there. Outside is black."""

import math

import numpy as np

from augsuite.references import Answer, Array
from augsuite.references.image.resampling import last_index


def rotate(src: Array, *, angle: float, interpolation: str = "bilinear", rpp_compat: bool = False) -> Answer:
    x, y = _rotated_positions(src.shape, angle)
    # Quarter turns land on whole numbers in any precision, so they leave nothing to doubt.
    doubt = 0.0 if angle % 90 == 0 else _position_doubt(src.shape)
    return _sample(src, x, y, interpolation, rpp_compat, doubt)


def rotate_footprint(shape: tuple[int, ...], *, angle: float, **_: object) -> float:
    """The share of the source that stays in the frame, which is also the share of the frame that it covers."""
    return float(_inside(shape, *_rotated_positions(shape, angle)).mean())


def _rotated_positions(shape: tuple[int, ...], angle: float) -> tuple[Array, Array]:
    height, width = shape[:2]
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    if angle % 90 == 0:
        cos, sin = round(cos), round(sin)
    u = np.arange(width, dtype=np.float64) - width // 2
    v = np.arange(height, dtype=np.float64)[:, None] - height // 2
    return cos * u - sin * v + width // 2, sin * u + cos * v + height // 2


def _position_doubt(shape: tuple[int, ...]) -> float:
    """How far, in pixels, a few float32 operations can move a position in a picture of this size."""
    return 2.0**-21 * max(*shape[:2], 256)


def _sample(src: Array, x: Array, y: Array, interpolation: str, rpp_compat: bool, doubt: float) -> Answer:
    if interpolation == "nearest":
        tied = (np.rint(x - doubt) != np.rint(x + doubt)) | (np.rint(y - doubt) != np.rint(y + doubt))
        corners = [_nearest(src, x[tied] + dx, y[tied] + dy) for dx in (-doubt, doubt) for dy in (-doubt, doubt)]
        return Answer.with_tied_pixels(_nearest(src, x, y), tied, corners)
    if interpolation != "bilinear":
        raise ValueError(f"a warp has no interpolation {interpolation!r}")
    # The only jump is at the hard edge of the picture.
    tied = _inside(src.shape, x, y, doubt) & ~_inside(src.shape, x, y, -doubt)
    values = _bilinear(src, x, y, rpp_compat)
    edge = values[tied]
    values[~_inside(src.shape, x, y)] = 0
    return Answer.with_tied_pixels(values, tied, [edge, np.zeros_like(edge)])


def _inside(shape: tuple[int, ...], x: Array, y: Array, margin: float = 0.0) -> Array:
    return (x >= -margin) & (x < shape[1] + margin) & (y >= -margin) & (y < shape[0] + margin)


def _pixels(src: Array, column: Array, row: Array) -> Array:
    index = (row * src.shape[1] + column).astype(np.intp)
    pixels: Array = src.reshape(-1, src.shape[2]).take(index, axis=0, mode="clip")
    return pixels


def _nearest(src: Array, x: Array, y: Array) -> Array:
    column, row = np.rint(x), np.rint(y)
    values = _pixels(src, column, row)
    values[~_inside(src.shape, column, row)] = 0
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
