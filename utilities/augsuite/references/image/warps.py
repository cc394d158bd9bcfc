"""Ops that give each output pixel a position in the source, and sample it there.

Each also gives its `doubt`: how far, in pixels, float32 arithmetic may have moved a position, as one number or one for
each position. So only true near-ties have more than one right result.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augsuite.references import Answer, Array
from augsuite.references.image.resampling import last_index
from augsuite.references.image.spans import spanning, undefined_at
from augsuite.references.strips import ALL, by_rows, split

Fill: TypeAlias = float | Sequence[float] | None  # in levels; None is black
Size: TypeAlias = Sequence[int] | None  # (height, width); None is the source's

_WHITE = 255.0
_FAR = 2.0**52  # pixels; an index this large is still exact
_LOST = 2.0**24  # pixels; from here on, float32 cannot tell one from the next
_FIXED_POINT = 2.0**-10  # pixels: two terms of a position, each rounded to 10 bits of fraction


class _Map(NamedTuple):
    x: Array
    y: Array
    doubt: Array | float


class _Extended:
    """A picture that goes on beyond its edges."""

    def __init__(self, src: Array, border: str, fill_value: Fill) -> None:
        if border not in ("constant", "replicate", "reflect", "reflect101"):
            raise ValueError(f"a warp has no border {border!r}")
        self.src, self.shape, self.border = src, src.shape, border
        self.fill = np.broadcast_to(np.asarray(0 if fill_value is None else fill_value, np.float64), src.shape[2])

    def nearest(self, x: Array, y: Array) -> Array:
        column, row = np.rint(x), np.rint(y)
        values = self.src[self._index(row, self.shape[0]), self._index(column, self.shape[1])]
        if self.border == "constant":
            values[~inside(self.shape, column, row)] = self.fill
        return values

    def bilinear(self, x: Array, y: Array, last: tuple[int, int] | None = None) -> Array:
        """With `last`, taps are limited to the columns and rows from 0 to that."""

        def taps(position: Array, axis: int) -> tuple[Array, Array, Array]:
            low = np.floor(position)
            first, second = (tap if last is None else np.clip(tap, 0, last[axis]) for tap in (low, low + 1))
            return first, second, (position - low)[..., None]

        def mix(first: Array, second: Array, fraction: Array) -> Array:
            first += (second - first) * fraction
            return first

        (left, right, across), (top, bottom, down) = taps(x, 0), taps(y, 1)
        upper, lower = (mix(self.nearest(left, row), self.nearest(right, row), across) for row in (top, bottom))
        return mix(upper, lower, down)

    def _index(self, index: Array, n: int) -> Array:
        if self.border == "reflect":
            index = np.minimum(index % (2 * n), 2 * n - 1 - index % (2 * n))
        elif self.border == "reflect101" and n > 1:
            index = np.minimum(index % (2 * n - 2), -index % (2 * n - 2))
        return np.asarray(np.clip(index, 0, n - 1), np.intp)


class _Sampling(NamedTuple):
    """The interpolation, and the conventions that it is applied by."""

    interpolation: str
    warp_edge: str = "blend"
    rpp_compat: bool = False
    warp_halves: str = "even"
    warp_positions: str = "exact"
    warp_infinity: str = "border"
    warp_extent: str = "taps"


def _sample(picture: _Extended, where: _Map, sampling: _Sampling) -> Answer:
    if picture.border != "constant":  # far positions count then. Their doubt grows: near a pole, anything is right
        x, y = (np.fmin(abs(np.nan_to_num(position)), _FAR) for position in where[:2])
        where = where._replace(doubt=where.doubt * np.maximum(np.maximum(x, y) / max(picture.shape[:2]), 1))
    if sampling.interpolation != "bilinear":
        if sampling.warp_halves == "either":
            where = where._replace(doubt=where.doubt + _FIXED_POINT + _ROUNDINGS * max(picture.shape[:2]))
        return _at(picture, where, sampling)
    answer = (_in_32nds if sampling.warp_positions == "32nds" else _at)(picture, where, sampling)
    if sampling.warp_infinity == "undefined":
        return undefined_at(answer, ~(np.maximum(abs(where.x), abs(where.y)) < _LOST))
    return answer


def _in_32nds(picture: _Extended, where: _Map, sampling: _Sampling) -> Answer:
    """All is right between the value at the exact position, and those at the 32nds that it may be rounded to."""
    exact, doubt = _at(picture, where, sampling), np.fmin(where.doubt + _FIXED_POINT, 0.5)
    xs, ys = ([np.rint(32 * (position + shift)) / 32 for shift in (-doubt, doubt)] for position in where[:2])
    return spanning(exact, (_at(picture, _Map(x, y, 0.0), sampling).values for x in xs for y in ys))


def _at(picture: _Extended, where: _Map, sampling: _Sampling) -> Answer:
    interpolation, warp_edge, rpp_compat, *_ = sampling
    if interpolation not in ("nearest", "bilinear"):
        raise ValueError(f"a warp has no interpolation {interpolation!r}")
    if picture.border != "constant":
        return _at_any_distance(picture, where, interpolation)
    x, y, doubt = _tamed(picture.shape, *where)
    if sampling.warp_extent != "taps":
        return _in_extent(picture, _Map(x, y, doubt), sampling)
    if interpolation == "nearest":
        return _nearest(picture, x, y, doubt)
    if warp_edge == "blend":
        return Answer(picture.bilinear(x, y))
    # The only jump is at the hard edge of the picture.
    shape = picture.shape
    tied = inside(shape, x, y, doubt) & ~inside(shape, x, y, -doubt)
    values = picture.bilinear(x, y, (last_index(shape[1], rpp_compat), last_index(shape[0], rpp_compat)))
    edge = values[tied]
    values[~inside(shape, x, y)] = picture.fill
    return Answer.with_tied_pixels(values, tied, [edge, np.broadcast_to(picture.fill, edge.shape)])


def _in_extent(picture: _Extended, where: _Map, sampling: _Sampling) -> Answer:
    """Inside a box the picture's edge repeats, and outside it is the fill. On the box's own edge, either is right."""
    (x, y, doubt), (height, width, _) = where, picture.shape
    first, short = (0, 1) if sampling.warp_extent == "centers" else (-0.5, 0)
    depth = np.minimum(np.minimum(x, y) - first, np.minimum(width - x, height - y) - short)
    margin = doubt + _FIXED_POINT + _ROUNDINGS * max(height, width)
    x, y = (np.where(depth < -margin, -3, position.clip(0, n - 1)) for position, n in ((x, width), (y, height)))
    tied = abs(depth) <= margin
    if sampling.interpolation == "nearest":
        return _nearest(picture, x, y, np.asarray(doubt), or_fill=tied)
    values = picture.bilinear(x, y)
    return Answer.with_tied_pixels(values, tied, [np.broadcast_to(picture.fill, values[tied].shape)])


def _nearest(picture: _Extended, x: Array, y: Array, doubt: Array, or_fill: Array | None = None) -> Answer:
    """`or_fill` marks pixels on an edge of the op's own, where the fill is right too."""
    tied = _is_near_a_tie(x, y, doubt) & inside(picture.shape, x, y, 1.5)
    if or_fill is not None:
        tied |= or_fill
    options = _nearest_in_doubt(picture, x[tied], y[tied], doubt[tied])
    if or_fill is not None:
        options.append(np.where(or_fill[tied, None], picture.fill, options[0]))
    return Answer.with_tied_pixels(picture.nearest(x, y), tied, options)


def _at_any_distance(picture: _Extended, where: _Map, interpolation: str) -> Answer:
    """Sample with a border that repeats the picture."""
    x, y, doubt = np.broadcast_arrays(*where)
    is_lost = ~(np.isfinite(x) & np.isfinite(y))
    x, y = (np.clip(np.nan_to_num(position), -_FAR, _FAR) for position in (x, y))
    doubt = np.fmin(doubt, 1)
    values = picture.nearest(x, y) if interpolation == "nearest" else picture.bilinear(x, y)
    values[is_lost] = picture.fill
    # By which two pixels may differ. I16 goes below black; of a large picture only this strip is at hand.
    span = _WHITE - (picture.src if isinstance(picture.src, np.ndarray) else values).min(initial=0)
    if interpolation == "nearest":
        tied = _is_near_a_tie(x, y, doubt)
        options = _nearest_in_doubt(picture, x[tied], y[tied], doubt[tied])
        low, high, slack = np.min(options, axis=0), np.max(options, axis=0), span * (doubt[tied, None] >= 0.5)
    else:
        tied = (doubt > 0) & (is_lost | ~inside(picture.shape, x, y))
        low, high, slack = values[tied], values[tied], span * doubt[tied, None]
    answer = Answer.with_tied_pixels(values, tied, [low - slack, high + slack])
    return Answer(values, answer.ties and dataclasses.replace(answer.ties, span=True))


def _is_near_a_tie(x: Array, y: Array, doubt: Array) -> Array:
    return np.asarray((np.rint(x - doubt) != np.rint(x + doubt)) | (np.rint(y - doubt) != np.rint(y + doubt)))


def _nearest_in_doubt(picture: _Extended, x: Array, y: Array, doubt: Array) -> list[Array]:
    return [picture.nearest(x + dx, y + dy) for dx in (-doubt, doubt) for dy in (-doubt, doubt)]


def inside(shape: tuple[int, ...], x: Array, y: Array, margin: Array | float = 0.0) -> Array:
    return (x >= -margin) & (x < shape[1] + margin) & (y >= -margin) & (y < shape[0] + margin)


def _tamed(shape: tuple[int, ...], x: Array, y: Array, doubt: Array | float) -> tuple[Array, ...]:
    """Near a pole both a position and its doubt are huge or NaN, but it is surely outside. Bring it to just outside."""
    x, y = (np.fmin(np.fmax(position, -3.0), n + 2.0) for position, n in ((x, shape[1]), (y, shape[0])))
    return np.broadcast_arrays(x, y, np.fmin(doubt, 0.5))


_ROUNDINGS = 2.0**-22  # of a few float32 operations and their parameters, relative to the largest term


def _with_tied_halves(where: _Map, interpolation: str) -> _Map:
    """A position that a kernel works out may come to just either side of a half, even where it could be exact."""
    return where._replace(doubt=max(float(where.doubt), 2.0**-28)) if interpolation == "nearest" else where


def _height(src: Array, size: Size = None, **_: Any) -> int:
    return len(src) if size is None else size[0]


@by_rows(_height)
def warp_affine(
    src: Array,
    *,
    affine: Sequence[float],
    interpolation: str = "bilinear",
    size: Size = None,
    border: str = "constant",
    fill_value: Fill = None,
    rpp_compat: bool = False,
    warp_center: str = "middle",
    warp_edge: str = "blend",
    warp_extent: str = "taps",
    warp_halves: str = "even",
    warp_positions: str = "exact",
    rows: slice = ALL,
) -> Answer:
    where = _with_tied_halves(_affine(src.shape, rows, affine, size, warp_center), interpolation)
    sampling = _Sampling(interpolation, warp_edge, rpp_compat, warp_halves, warp_positions, warp_extent=warp_extent)
    return _sample(_Extended(src, border, fill_value), where, sampling)


@by_rows(_height)
def rotate(
    src: Array,
    *,
    angle: float,
    interpolation: str = "bilinear",
    size: Size = None,
    border: str = "constant",
    fill_value: Fill = None,
    rpp_compat: bool = False,
    warp_center: str = "middle",
    warp_edge: str = "blend",
    warp_extent: str = "taps",
    warp_halves: str = "even",
    warp_positions: str = "exact",
    rows: slice = ALL,
) -> Answer:
    where = _with_tied_halves(_rotation(src.shape, rows, angle, size, warp_center), interpolation)
    sampling = _Sampling(interpolation, warp_edge, rpp_compat, warp_halves, warp_positions, warp_extent=warp_extent)
    return _sample(_Extended(src, border, fill_value), where, sampling)


@by_rows(_height)
def warp_perspective(
    src: Array,
    *,
    perspective: Sequence[float],
    interpolation: str = "bilinear",
    size: Size = None,
    border: str = "constant",
    fill_value: Fill = None,
    rpp_compat: bool = False,
    warp_center: str = "middle",
    warp_edge: str = "blend",
    warp_extent: str = "taps",
    warp_halves: str = "even",
    warp_positions: str = "exact",
    warp_infinity: str = "border",
    rows: slice = ALL,
) -> Answer:
    where = _perspective(src.shape, rows, perspective, size, warp_center)
    sampling = _Sampling(interpolation, warp_edge, rpp_compat, warp_halves, warp_positions, warp_infinity, warp_extent)
    return _sample(_Extended(src, border, fill_value), where, sampling)


@by_rows()
def lens_correction(
    src: Array,
    *,
    camera_matrix: Sequence[float],
    distortion_coeffs: Sequence[float],
    border: str = "constant",
    fill_value: Fill = None,
    warp_edge: str = "blend",
    warp_positions: str = "exact",
    warp_infinity: str = "border",
    rows: slice = ALL,
) -> Answer:
    where = _lens(src.shape, rows, camera_matrix, distortion_coeffs)
    sampling = _Sampling("bilinear", warp_edge, warp_positions=warp_positions, warp_infinity=warp_infinity)
    return _sample(_Extended(src, border, fill_value), where, sampling)


@by_rows(lambda src, row_remap_table, **_: len(row_remap_table))
def remap(
    src: Array,
    *,
    row_remap_table: Array,
    col_remap_table: Array,
    interpolation: str = "bilinear",
    border: str = "constant",
    fill_value: Fill = None,
    rpp_compat: bool = False,
    warp_edge: str = "blend",
    remap_outside: str = "border",
    warp_extent: str = "taps",
    warp_halves: str = "even",
    warp_positions: str = "exact",
    warp_infinity: str = "border",
    rows: slice = ALL,
) -> Answer:
    x, y = col_remap_table[rows].astype(np.float64), row_remap_table[rows].astype(np.float64)
    if (interpolation, border, remap_outside) == ("nearest", "constant", "edge"):
        x, y = np.clip(x, 0, src.shape[1] - 1), np.clip(y, 0, src.shape[0] - 1)
    where = _Map(x, y, 0.0)  # the positions are given, so none is in doubt
    sampling = _Sampling(interpolation, warp_edge, rpp_compat, warp_halves, warp_positions, warp_infinity, warp_extent)
    return _sample(_Extended(src, border, fill_value), where, sampling)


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
    border: str = "constant",
    fill_value: Fill = None,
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
    where = _Map(x + across, y + down, _ROUNDINGS * (max(src.shape[:2]) + sway))
    return _sample(_Extended(src, border, fill_value), where, _Sampling("nearest"))


@by_rows()
def fisheye(
    src: Array, *, border: str = "constant", fill_value: Fill = None, warp_center: str = "middle", rows: slice = ALL
) -> Answer:
    """The border begins at the inscribed ellipse. With "floor" it counts from (W / 2, H / 2), also on an odd side."""
    (height, width, _), picture = src.shape, _Extended(src, border, fill_value)
    x, y = _grid(src.shape, rows)
    shift = 0.5 if warp_center == "middle" else 0
    u, v = 2 * (x + shift) / width - 1, 2 * (y + shift) / height - 1
    room, slack = 1 - (u**2 + v**2), 2 * _ROUNDINGS

    def root(values: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(values, 0)))

    r = within = root(1 - room)
    if border != "constant":
        within = np.minimum(r, 1 if border == "replicate" else 2 - r)
        room = 1 - within**2
    f = np.where(room < -slack, np.nan, (within + 1 - root(room)) / (2 * np.where(r == 0, 1, r)))
    # The square root is steep at the rim.
    doubt = max(height, width) * (2 * _ROUNDINGS + (root(room + slack) - root(room)) / 2)
    x, y, doubt = _tamed(src.shape, (1 + f * u) * width / 2 - shift, (1 + f * v) * height / 2 - shift, doubt)
    if border != "constant":
        return _nearest(_Extended(src, "replicate", None), x, y, doubt)
    answer = _nearest(picture, x, y, doubt, or_fill=np.abs(room) <= slack)
    answer.values[room <= 0] = picture.fill
    return answer


def _grid(shape: Sequence[int], rows: slice) -> tuple[Array, Array]:
    return np.arange(shape[1], dtype=np.float64), np.arange(shape[0], dtype=np.float64)[rows, None]


def _centre(shape: Sequence[int], warp_center: str) -> tuple[float, float]:
    return ((shape[1] - 1) / 2, (shape[0] - 1) / 2) if warp_center == "middle" else (shape[1] // 2, shape[0] // 2)


def _centred(size: Sequence[int], rows: slice, row: Sequence[float], warp_center: str) -> tuple[Array, float]:
    """One row of a matrix applied about the result's centre, and a bound on the sum of its terms."""
    (x, y), (cx, cy) = _grid(size, rows), _centre(size, warp_center)
    return row[0] * (x - cx) + (row[1] * (y - cy) + row[2]), abs(row[0]) * cx + abs(row[1]) * cy + abs(row[2])


def _affine(
    shape: tuple[int, ...], rows: slice, affine: Sequence[float], size: Size = None, warp_center: str = "middle"
) -> _Map:
    (x, x_terms), (y, y_terms) = (_centred(size or shape, rows, affine[at : at + 3], warp_center) for at in (0, 3))
    # Sixteenths of a pixel, as in a quarter turn or a plain shift, are exact in float32 too.
    exact = all(value * 16 % 1 == 0 for value in affine)
    doubt = 0.0 if exact else _ROUNDINGS * (max(x_terms, y_terms) + max(shape[:2]))
    cx, cy = _centre(shape, warp_center)
    return _Map(x + cx, y + cy, doubt)


def _rotation(
    shape: tuple[int, ...], rows: slice, angle: float, size: Size = None, warp_center: str = "middle"
) -> _Map:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    if angle % 90 == 0:
        return _affine(shape, rows, (round(cos), -round(sin), 0, round(sin), round(cos), 0), size, warp_center)
    x, y, _ = _affine(shape, rows, (cos, -sin, 0, sin, cos, 0), size, warp_center)
    # The angle, its sine and its cosine are rounded too.
    return _Map(x, y, 2 * _ROUNDINGS * max(*shape[:2], *(size or ()), 256))


def _perspective(
    shape: tuple[int, ...], rows: slice, perspective: Sequence[float], size: Size = None, warp_center: str = "middle"
) -> _Map:
    (x, x_terms), (y, y_terms), (d, d_terms) = (
        _centred(size or shape, rows, perspective[at : at + 3], warp_center) for at in (0, 3, 6)
    )
    side = max(shape[:2])  # no position further than half of this from the centre is inside
    cx, cy = _centre(shape, warp_center)
    with np.errstate(divide="ignore", invalid="ignore"):
        doubt = _ROUNDINGS * (side + (max(x_terms, y_terms) + d_terms * side / 2) / np.abs(d))
        return _Map(x / d + cx, y / d + cy, doubt)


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
        size = params.get("size") or shape[:2]
        for rows in split(size[0], size[0] * size[1]):
            x, y, _ = positions(shape, rows, *(params.get(name) for name in names))
            seen = inside(shape, x, y)
            column, row = x[seen].astype(np.intp), y[seen].astype(np.intp)
            read[row, column] = read[row, column + 1] = read[row + 1, column] = read[row + 1, column + 1] = True
        return float(read[:-1, :-1].mean())

    return share


affine_footprint = _footprint(_affine, "affine", "size")
rotate_footprint = _footprint(_rotation, "angle", "size")
perspective_footprint = _footprint(_perspective, "perspective", "size")
lens_footprint = _footprint(_lens, "camera_matrix", "distortion_coeffs")
