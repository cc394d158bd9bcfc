"""Ops that give each output pixel a position in the source, and sample it there. Outside is black.

Each also gives its `doubt`: how far, in pixels, float32 arithmetic may have moved a position, as one number or one for
each position. So only true near-ties have more than one right result.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augsuite.references import Answer, Array
from augsuite.references.image.resampling import last_index
from augsuite.references.strips import ALL, by_rows, split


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


_ROUNDINGS = 2.0**-22  # of a few float32 operations and their parameters, relative to the largest term


class _Map(NamedTuple):
    x: Array
    y: Array
    doubt: Array | float


@by_rows()
def warp_affine(
    src: Array, *, affine: Sequence[float], interpolation: str = "bilinear", rpp_compat: bool = False, rows: slice = ALL
) -> Answer:
    return sample(src, *_affine(src.shape, rows, affine), interpolation, rpp_compat)


@by_rows()
def rotate(
    src: Array, *, angle: float, interpolation: str = "bilinear", rpp_compat: bool = False, rows: slice = ALL
) -> Answer:
    return sample(src, *_rotation(src.shape, rows, angle), interpolation, rpp_compat)


@by_rows()
def warp_perspective(
    src: Array,
    *,
    perspective: Sequence[float],
    interpolation: str = "bilinear",
    rpp_compat: bool = False,
    rows: slice = ALL,
) -> Answer:
    return sample(src, *_perspective(src.shape, rows, perspective), interpolation, rpp_compat)


@by_rows()
def lens_correction(
    src: Array, *, camera_matrix: Sequence[float], distortion_coeffs: Sequence[float], rows: slice = ALL
) -> Answer:
    return sample(src, *_lens(src.shape, rows, camera_matrix, distortion_coeffs), "bilinear", rpp_compat=False)


@by_rows(lambda src, row_remap_table, **_: len(row_remap_table))
def remap(
    src: Array,
    *,
    row_remap_table: Array,
    col_remap_table: Array,
    interpolation: str = "bilinear",
    rpp_compat: bool = False,
    rows: slice = ALL,
) -> Answer:
    x, y = col_remap_table[rows].astype(np.float64), row_remap_table[rows].astype(np.float64)
    if interpolation == "nearest":
        x, y = np.clip(x, 0, src.shape[1] - 1), np.clip(y, 0, src.shape[0] - 1)
    return sample(src, x, y, 0.0, interpolation, rpp_compat)  # the positions are given, so none is in doubt


@by_rows()
def water(
    src: Array,
    *,
    amplitude_x: float,
    amplitude_y: float,
    frequency_x: float,
    frequency_y: float,
    phase_x: float,
    phase_y: float,
    rows: slice = ALL,
) -> Answer:
    x, y = _grid(src.shape, rows)
    across = amplitude_x * np.sin(frequency_x * y + phase_x)
    down = amplitude_y * np.cos(frequency_y * x + phase_y)
    # An angle's rounding grows with the angle, and the amplitude turns it into pixels.
    sway = np.maximum(
        abs(amplitude_x) * (abs(frequency_x) * y + abs(phase_x) + 4),
        abs(amplitude_y) * (abs(frequency_y) * x + abs(phase_y) + 4),
    )
    return nearest(src, x + across, y + down, _ROUNDINGS * (max(src.shape[:2]) + sway))


@by_rows()
def fisheye(src: Array, *, rows: slice = ALL) -> Answer:
    height, width, _ = src.shape
    x, y = _grid(src.shape, rows)
    u, v = 2 * x / width - 1, 2 * y / height - 1
    room, slack = 1 - (u**2 + v**2), 2 * _ROUNDINGS

    def root(values: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(values, 0)))

    r = root(1 - room)
    f = np.where(room < -slack, np.nan, (r + 1 - root(room)) / (2 * np.where(r == 0, 1, r)))
    # The square root is steep at the rim.
    doubt = max(height, width) * (2 * _ROUNDINGS + (root(room + slack) - root(room)) / 2)
    answer = nearest(src, (1 + f * u) * width / 2, (1 + f * v) * height / 2, doubt, or_black=np.abs(room) <= slack)
    answer.values[room <= 0] = 0
    return answer


def _grid(shape: tuple[int, ...], rows: slice) -> tuple[Array, Array]:
    return np.arange(shape[1], dtype=np.float64), np.arange(shape[0], dtype=np.float64)[rows, None]


def _centred(shape: tuple[int, ...], rows: slice, row: Sequence[float]) -> tuple[Array, float]:
    """One row of a matrix applied about the picture's centre, and a bound on the sum of its terms."""
    x, y = _grid(shape, rows)
    cx, cy = shape[1] // 2, shape[0] // 2
    return row[0] * (x - cx) + (row[1] * (y - cy) + row[2]), abs(row[0]) * cx + abs(row[1]) * cy + abs(row[2])


def _affine(shape: tuple[int, ...], rows: slice, affine: Sequence[float]) -> _Map:
    (x, x_terms), (y, y_terms) = _centred(shape, rows, affine[:3]), _centred(shape, rows, affine[3:])
    # Sixteenths of a pixel, as in a quarter turn or a plain shift, are exact in float32 too.
    exact = all(value * 16 % 1 == 0 for value in affine)
    doubt = 0.0 if exact else _ROUNDINGS * (max(x_terms, y_terms) + max(shape[:2]))
    return _Map(x + shape[1] // 2, y + shape[0] // 2, doubt)


def _rotation(shape: tuple[int, ...], rows: slice, angle: float) -> _Map:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    if angle % 90 == 0:
        return _affine(shape, rows, (round(cos), -round(sin), 0, round(sin), round(cos), 0))
    x, y, _ = _affine(shape, rows, (cos, -sin, 0, sin, cos, 0))
    return _Map(x, y, 2 * _ROUNDINGS * max(*shape[:2], 256))  # the angle, its sine and its cosine are rounded too


def _perspective(shape: tuple[int, ...], rows: slice, perspective: Sequence[float]) -> _Map:
    (x, x_terms), (y, y_terms), (d, d_terms) = (_centred(shape, rows, perspective[at : at + 3]) for at in (0, 3, 6))
    side = max(shape[:2])  # no position further than half of this from the centre matters
    with np.errstate(divide="ignore", invalid="ignore"):
        doubt = _ROUNDINGS * (side + (max(x_terms, y_terms) + d_terms * side / 2) / np.abs(d))
        return _Map(x / d + shape[1] // 2, y / d + shape[0] // 2, doubt)


def _lens(
    shape: tuple[int, ...], rows: slice, camera_matrix: Sequence[float], distortion_coeffs: Sequence[float]
) -> _Map:
    fx, _, u0, _, fy, v0, *_ = camera_matrix
    k1, k2, p1, p2, k3, k4, k5, k6 = distortion_coeffs
    x, y = _grid(shape, rows)
    a, b = (x - u0) / fx, (y - v0) / fy
    r = a**2 + b**2

    def series(first: float, second: float, third: float) -> Array:
        return 1 + r * (first + r * (second + r * third))

    side, divisor = max(shape[:2]), series(k4, k5, k6)
    with np.errstate(divide="ignore", invalid="ignore"):
        q = series(k1, k2, k3) / divisor
        q_terms = (series(abs(k1), abs(k2), abs(k3)) + abs(q) * series(abs(k4), abs(k5), abs(k6))) / np.abs(divisor)
        return _Map(
            fx * (a * q + 2 * p1 * a * b + p2 * (r + 2 * a**2)) + u0,
            fy * (b * q + p1 * (r + 2 * b**2) + 2 * p2 * a * b) + v0,
            _ROUNDINGS * side * (1 + q_terms),
        )


def _footprint(positions: Callable[..., _Map], *names: str) -> Callable[..., float]:
    """The share of the source that lies next to some position. The rest has left the frame or is stepped over."""

    def share(shape: tuple[int, ...], **params: Any) -> float:
        read = np.zeros((shape[0] + 1, shape[1] + 1), bool)
        for rows in split(shape[0], read.size):
            x, y, _ = positions(shape, rows, *(params[name] for name in names))
            seen = inside(shape, x, y)
            column, row = x[seen].astype(np.intp), y[seen].astype(np.intp)
            read[row, column] = read[row, column + 1] = read[row + 1, column] = read[row + 1, column + 1] = True
        return float(read[:-1, :-1].mean())

    return share


affine_footprint = _footprint(_affine, "affine")
rotate_footprint = _footprint(_rotation, "angle")
perspective_footprint = _footprint(_perspective, "perspective")
lens_footprint = _footprint(_lens, "camera_matrix", "distortion_coeffs")
