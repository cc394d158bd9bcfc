"""The keywords of `hq_resize`, for any number of axes: the size of each result, and where its taps fall.

Tables have a row for each sample and a column for each axis, outermost first. Nothing loops over the samples.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from augprim.batches.placement import Ints
from augprim.calls.parameters import INT_MAX, RPP_COMPAT, Choice, Number, above, flag, real, to_python
from augprim.compiler.kernel.resize_filters import LONG_STEP, MOST_WIDENING, TABULATED, Filters
from augprim.compiler.kernel.work import Table

Floats: TypeAlias = NDArray[np.float64]

_SIZE, _SHORTER, _LONGER = (
    real(0, default=None, planned=True, name=name) for name in ("size", "resize_shorter", "resize_longer")
)
_MODE = Choice(("default", "stretch", "not_larger", "not_smaller"), "default", "mode")
_MAX_SIZE = above(0, default=None, planned=True, name="max_size")
_SUBPIXEL, _ANTIALIAS = (flag(True, planned=True, name=name) for name in ("subpixel_scale", "antialias"))
_INTERPOLATION = Choice(tuple(TABULATED), "linear", "interpolation")
_MIN, _MAG = (Choice(tuple(TABULATED), None, name) for name in ("min_interpolation", "mag_interpolation"))
_ROI = real(-INT_MAX, INT_MAX, default=None, planned=True, name="roi")


class Scaling(NamedTuple):
    extents: Ints  # of the results
    groups: list[tuple[Filters, Ints, Table]]  # the samples whose results are not empty, by filter, and their axes


def hq_resize(
    src: Ints,
    *,
    size: Any = _SIZE,
    resize_shorter: Any = _SHORTER,
    resize_longer: Any = _LONGER,
    mode: Any = _MODE,
    max_size: Any = _MAX_SIZE,
    subpixel_scale: Any = _SUBPIXEL,
    interpolation: Any = _INTERPOLATION,
    min_interpolation: Any = _MIN,
    mag_interpolation: Any = _MAG,
    antialias: Any = _ANTIALIAS,
    roi: Any = _ROI,
    rpp_compat: Any = RPP_COMPAT,
) -> Scaling:
    """A separable, antialiased resize with the results of NVIDIA DALI's. F16 and F32 results are not clamped.

    size               (h, w), or (d, h, w) for volumes; may be fractional; 0 or None leaves an extent to `mode`
    resize_shorter     instead of `size`: the shortest side, keeping the proportions
    resize_longer      likewise the longest
    mode               "default" scales the extents left out as the given ones, and "stretch" keeps them;
                       "not_larger" and "not_smaller" keep the proportions, and fit inside or cover `size`
    max_size           a limit on the extents: one number, or one for each axis
    subpixel_scale     keep the scale that was asked for when an extent is rounded, by adjusting the region read
    interpolation      "nearest", "linear", "cubic", "lanczos" or "gaussian"
    min_interpolation  instead, on the axes that shrink
    mag_interpolation  instead, on the others
    antialias          widen the filter on the axes that shrink
    roi                (x, y, w, h), or (x, y, z, w, h, d), in floats. It is no crop: taps beyond it read the real
                       neighbours, and beyond the sample its edge. A negative extent flips
    rpp_compat         changes nothing, as RPP has no such op

    `mode`, `max_size`, `subpixel_scale` and `antialias` hold for the whole batch.

    An extent is rounded half up, to at least 1. Pixel j covers [j, j + 1), and output i of m has its centre at
    c = x + (i + 0.5) * w / m. "nearest" reads pixel floor(c). The other filters have a radius r: the tent 1, Keys's
    cubic (a = -0.5) 2, Lanczos 3, and exp(-4 t^2) 1. They are interpolated in a table with steps of 1/32, which is 0
    beyond r. With s = |w| / m where the filter widens, and else 1, there are ceil(2 r s) taps, from pixel
    ceil(c - 0.5 - r s) on, at t = (j + 0.5 - c) / s. Their weights are divided by their sum. Integers are rounded once,
    ties to even, and saturate.
    """
    count, rank = src.shape
    RPP_COMPAT.each(rpp_compat, count)  # only checked
    wanted, mode = _request(size, resize_shorter, resize_longer, _for_batch(_MODE, mode), count, rank)
    start, length = _intervals(src, roi)
    exact = _exact_extents(np.abs(length), wanted, mode, _limits(max_size, rank))
    if (exact > INT_MAX).any():
        raise ValueError(f"size is too large: it gives sample {exact.max(axis=1).argmax()} a side of {exact.max():g}")
    filled = np.asarray(length.all(axis=1))
    exact = exact.astype(np.float32).astype(np.float64)
    extents = np.maximum(np.floor(exact + 0.5), filled[:, None])
    if _for_batch(_SUBPIXEL, subpixel_scale):
        adjusted = length * (extents / np.maximum(exact, np.maximum(extents, 1) / MOST_WIDENING))
        start, length = start + (length - adjusted) / 2, adjusted
    step = length / np.maximum(extents, 1)
    if roi is not None and (far := np.abs(step) > np.maximum((MOST_WIDENING + 1) * src, LONG_STEP)).any():
        raise ValueError(f"roi reaches too far beyond sample {far.any(axis=1).argmax()} for so small a size")

    groups = []
    stretches = bool(_for_batch(_ANTIALIAS, antialias))
    for names, chosen in _by_filters(interpolation, min_interpolation, mag_interpolation, count):
        (members,), filters = (filled & chosen).nonzero(), Filters(*names, stretches)
        groups.append((filters, members, filters.axes(start, step, src - 1).take(members, axis=0)))
    return Scaling(extents.astype(np.int64), groups)


@functools.cache
def _vector(number: Number, size: int) -> Number:
    return dataclasses.replace(number, size=size)


def _for_batch(parameter: Number | Choice, value: Any) -> Any:
    if isinstance(to_python(parameter.name, value), list):
        raise ValueError(f"{parameter.name} must be one value for the whole batch, not {value!r}")
    return (parameter.each(value, 1) if isinstance(parameter, Choice) else parameter.slots(value, 1, 1))[0]


def _request(size: Any, shorter: Any, longer: Any, mode: str, count: int, rank: int) -> tuple[Floats, str]:
    """Return the extents asked for, with 0 for those left out, and the mode that they are meant in."""
    given = [(p, value) for p, value in ((_SIZE, size), (_SHORTER, shorter), (_LONGER, longer)) if value is not None]
    if len(given) != 1:
        raise ValueError("give exactly one of size, resize_shorter and resize_longer")
    ((parameter, value),) = given
    if parameter is _SIZE:
        wanted = _vector(_SIZE, rank).table(_none_as_zero(value), count)
    elif mode != "default":
        raise ValueError(f"mode cannot be {mode!r} with {parameter.name}, which sets it")
    else:
        wanted = parameter.table(value, count).repeat(rank, axis=1)
        mode = "not_smaller" if parameter is _SHORTER else "not_larger"
    if not (has_extent := wanted.any(axis=1)).all():
        raise ValueError(f"{parameter.name} must give at least one extent above 0 (sample {has_extent.argmin()})")
    return wanted, mode


def _none_as_zero(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [0 if entry is None else _none_as_zero(entry) for entry in value]
    return value


def _limits(max_size: Any, rank: int) -> Floats | float:
    if max_size is None:
        return np.inf
    values = to_python("max_size", max_size)
    values = [to_python("max_size", value) for value in values] if isinstance(values, list) else [values] * rank
    if len(values) != rank or list in map(type, values):
        raise ValueError(f"max_size must be one number or {rank}, one for each axis, not {max_size!r}")
    return np.asarray(_vector(_MAX_SIZE, rank).table(values, 1))


def _intervals(extents: Ints, roi: Any) -> tuple[Floats, Floats]:
    """Return the start and the signed length of what each axis reads. The length is 0 where there is nothing."""
    if roi is None:
        return np.zeros(extents.shape), extents.astype(np.float64)
    count, rank = extents.shape
    boxes = _vector(_ROI, 2 * rank).table(roi, count)
    return boxes[:, rank - 1 :: -1], boxes[:, : rank - 1 : -1] * (extents > 0)


def _exact_extents(length: Floats, wanted: Floats, mode: str, limits: Floats | float) -> Floats:
    given = (wanted > 0) & (length > 0)
    if mode == "stretch" or (mode == "default" and given.all()):
        return np.minimum(np.where(given, wanted, length), limits)
    # A scale may overflow, and then gives an extent that the caller refuses.
    with np.errstate(over="ignore"):
        divisor = np.where(length > 0, length, 1)
        scales = np.where(given, wanted / divisor, 1)
        if mode == "default":
            scale = scales.prod(axis=1) ** (1 / np.maximum(given.sum(axis=1), 1))
        elif mode == "not_larger":
            scale = np.where(given.any(axis=1), scales.min(axis=1, where=given, initial=np.inf), 1)
        else:
            scale = np.where(given.any(axis=1), scales.max(axis=1, where=given, initial=0), 1)
        if mode != "default":
            scale = np.minimum(scale, (limits / divisor).min(axis=1, where=length > 0, initial=np.inf))
        derived = np.where(length > 0, divisor * scale[:, None], 0)
    return np.minimum(np.where(given, wanted, derived), limits) if mode == "default" else derived


def _by_filters(both: Any, shrinking: Any, other: Any, count: int) -> list[tuple[tuple[str, str], Any]]:
    """List each pair of filter names that some sample chose, with a mask of those samples."""
    if all(value is None or isinstance(value, str) for value in (both, shrinking, other)):
        count = 1  # one answer serves them all
    default = _INTERPOLATION.each(both, count)
    sides = [default if value is None else p.each(value, count) for p, value in ((_MIN, shrinking), (_MAG, other))]
    pairs = dict.fromkeys(zip(*sides, strict=True))
    if len(pairs) == 1:
        return [(pair, True) for pair in pairs]
    names = np.array(sides).T
    return [(pair, (names == pair).all(axis=1)) for pair in pairs]
