"""The affine and elastic warp of a volume, which is (C, D, H, W). Positions are (x, y, z).

As in the warps of pictures, `doubt` says how far float32 may have moved a position. Only true near-ties have more than
one right result.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augsuite.references import Answer, Array, Ties
from augsuite.references.strips import ALL, by_rows, split

BORDERS = ("constant", "replicate", "reflect", "reflect101")
_ROUNDINGS = 2.0**-22  # of a few float32 operations and their parameters, relative to the sum of the terms
_FAR = 2.0**52  # voxels; an index this large is still exact


def _depth(src: Array, size: Sequence[int] | None = None, **_: Any) -> int:
    return _result_sides(src.shape[1:], size)[0]


@by_rows(_depth, axis=lambda **_: 1)
def warp_affine(
    src: Array,
    *,
    affine: Sequence[float],
    size: Sequence[int] | None = None,
    displacement: Array | None = None,
    interpolation: str = "bilinear",
    border: str = "constant",
    fill_value: float = 0,
    rows: slice = ALL,
) -> Answer:
    if interpolation not in ("nearest", "bilinear") or border not in BORDERS:
        raise ValueError(f"a warp has no interpolation {interpolation!r} with the border {border!r}")
    sides = _result_sides(src.shape[1:], size)
    shape = (len(src), len(range(sides[0])[rows]), *sides[1:])
    if not math.prod(shape):
        return Answer(np.zeros(shape))
    position = _positions(src.shape[1:], sides, affine, displacement, rows).reshape(3, -1)
    is_lost = ~np.isfinite(position).all(axis=0)
    position = np.nan_to_num(position).clip(-_FAR, _FAR)

    def at(x: Array, y: Array, z: Array) -> Array:
        """Read at whole positions, in a volume that goes on beyond its faces."""
        along = list(zip((z, y, x), src.shape[1:], strict=True))
        slices, lines, columns = (_index(each, side, border) for each, side in along)
        values = src[:, slices, lines, columns].astype(np.float64)
        if border == "constant":
            values[:, np.any([(each < 0) | (each >= side) for each, side in along], axis=0)] = fill_value
        return values

    margin = doubt(src.shape[1:], affine, size, displacement, border)[:, None]
    if interpolation == "bilinear":
        values, sizes = _interpolated(at, position)
        values[:, is_lost] = fill_value
        # A background of 0 is exact, unless it is a sum that cancels, or the next cell is within the doubt.
        is_near = (np.floor(position - margin) != np.floor(position + margin)).any(axis=0)
        tied = np.flatnonzero(((values == 0) & (is_near | (sizes > 0))).any(axis=0) & ~is_lost)
        around = [_interpolated(at, position[:, tied] + way * margin)[0] for way in _corners((-1, 1))]
        ends = np.stack([np.min(around, axis=0).clip(max=0), np.max(around, axis=0).clip(min=0)])
        channel, which = np.nonzero((values[:, tied] == 0) & (ends[0] < ends[1]))
        ties = Ties(channel * position.shape[1] + tied[which], ends[:, channel, which], span=True)
        return Answer(values.reshape(shape), ties if which.size else None)
    values = at(*np.floor(position + 0.5))
    values[:, is_lost] = fill_value
    tied = np.flatnonzero((np.floor(position + 0.5 - margin) != np.floor(position + 0.5 + margin)).any(0) & ~is_lost)
    options = [at(*np.floor(position[:, tied] + 0.5 + way * margin)).ravel() for way in _corners((-1, 1))]
    places = np.arange(len(src))[:, None] * position.shape[1] + tied
    return Answer(values.reshape(shape), Ties(places.ravel(), np.stack(options)) if tied.size else None)


def _interpolated(at: Callable[..., Array], position: Array) -> tuple[Array, Array]:
    """Return the weighted sum of the eight voxels around each position, and the sum of its terms' sizes."""
    low, total, sizes = np.floor(position), np.zeros(1), np.zeros(1)
    for tap in _corners((0, 1)):
        weight = np.where(tap, position - low, 1 - (position - low)).prod(axis=0)
        term = weight * np.where(weight > 0, at(*low + tap), 0)
        total, sizes = total + term, sizes + abs(term)
    return total, sizes


def doubt(
    source: Sequence[int], affine: Sequence[float], size: Sequence[int] | None, displacement: Array | None, border: str
) -> Array:
    """Return how far float32 may move a position along x, y and z, in voxels."""
    matrix, sides = abs(np.reshape(affine, (3, 4))), np.array(source[::-1])
    terms = sides / 2 + matrix[:, :3] @ np.array(_result_sides(source, size)[::-1]) / 2
    if displacement is not None:  # the place among its nodes is rounded too
        terms += abs(np.nan_to_num(displacement, posinf=0, neginf=0)).max(axis=(1, 2, 3)) * max(displacement.shape[1:])
    # With a constant border, a larger shift leaves nothing but the fill.
    shift = np.minimum(matrix[:, 3], terms + 1) if border == "constant" else matrix[:, 3]
    return np.asarray(_ROUNDINGS * (terms + shift))


def footprint(
    shape: Sequence[int], *, affine: Sequence[float], size: Sequence[int] | None = None, **rest: Any
) -> float:
    """The share of the source that lies next to some position. The rest has left the frame or is stepped over."""
    sides, limits = _result_sides(shape[1:], size), np.array(shape[:0:-1])[:, None]
    read = np.zeros(np.add(shape[1:], 1), bool)
    is_nearest = rest.get("interpolation") == "nearest"
    for rows in split(sides[0], 8 * math.prod(sides)):
        position = _positions(shape[1:], sides, affine, rest.get("displacement"), rows).reshape(3, -1) + is_nearest / 2
        x, y, z = position[:, ((position >= 0) & (position < limits)).all(axis=0)].astype(np.intp)
        read[z, y, x] = True
    for axis in () if is_nearest else range(3):
        read |= np.roll(read, 1, axis)
    return float(read[:-1, :-1, :-1].mean()) if math.prod(shape) else 0.0


def _result_sides(source: Sequence[int], size: Sequence[int] | None) -> tuple[int, ...]:
    return tuple(wanted if side else 0 for side, wanted in zip(source, size or source, strict=True))


def _corners(ends: tuple[int, int]) -> Array:
    return np.array(list(itertools.product(ends, repeat=3)))[..., None]


def _positions(
    source: Sequence[int], sides: Sequence[int], affine: Sequence[float], displacement: Array | None, rows: slice
) -> Array:
    """Return the (3, D, H, W) positions that these slices of the result read."""
    indices = [np.arange(sides[0])[rows], np.arange(sides[1]), np.arange(sides[2])]
    w, v, u = np.ix_(*(index - (side - 1) / 2 for index, side in zip(indices, sides, strict=True)))
    matrix = zip(np.reshape(affine, (3, 4)), source[::-1], strict=True)
    position = np.stack([(side - 1) / 2 + shift + c * w + b * v + a * u for (a, b, c, shift), side in matrix])
    return position if displacement is None else np.asarray(position + spread(displacement, indices, sides))


def spread(displacement: Array, indices: Sequence[Array], sides: Sequence[int]) -> Array:
    """Return the (3, D, H, W) shifts at these indices along each axis of a result."""
    shifts = np.asarray(displacement, np.float64)
    for axis, (index, side) in enumerate(zip(indices, sides, strict=True), 1):
        last = shifts.shape[axis] - 1
        node = index * last / max(side - 1, 1)
        low = np.minimum(node.astype(np.intp), max(last - 1, 0))
        first, second = shifts.take(low, axis), shifts.take(np.minimum(low + 1, last), axis)
        shifts = first + (second - first) * (node - low).reshape(-1, *[1] * (3 - axis))
    return shifts


def _index(index: Array, side: int, border: str) -> Array:
    if border == "reflect":
        index = np.minimum(index % (2 * side), (-1 - index) % (2 * side))
    elif border == "reflect101" and side > 1:
        index = np.minimum(index % (2 * side - 2), -index % (2 * side - 2))
    return np.asarray(index.clip(0, side - 1), np.intp)
