"""DALI's resize, of pictures and of volumes. Sizes are outermost first; a `roi` starts with x, as everywhere."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augsuite.references import Answer, Array, Ties
from augsuite.references.image.resampling import FILTERS, POSITION_BITS, SPAN_AND_BLACK, without_outer_taps
from augsuite.references.strips import ALL, LazyArray, by_rows, cached_parts, converted

_SETTLED = 1e-9  # the margin by which the definition settles a tie
_NEAR = 1e-6  # nearer than this to a tie, a kernel may take the other side
_NEGLIGIBLE = 1e-6  # a weight that float32 may make 0
_JUMPING = ("nearest", "gaussian")  # the filters that do not fall to zero at their ends
_KERNELS = {"linear": "triangular", "cubic": "bicubic", "lanczos": "lanczos", "gaussian": "gaussian"}


class Span(NamedTuple):
    """`outputs` pixels cover the input from `low` to `high`."""

    outputs: int
    low: float
    high: float


class _Taps(NamedTuple):
    """Both are (outputs, taps)."""

    indices: Array
    weights: Array


def _height(src: Array, **params: Any) -> int:
    others = ("depths", "resize_edge", "resize_passes", "hq_filter")
    return _filters(src.shape[:2], **{name: params[name] for name in params if name not in others})[0][0].outputs


@by_rows(_height)
def image(
    src: Array,
    *,
    depths: tuple[str, str],
    resize_edge: str = "repeat",
    resize_passes: str = "exact",
    hq_filter: str = "table",
    **params: Any,
) -> Answer:
    """Takes and gives stored numbers, as float results are not clamped."""
    (white_in, black_in), (white_out, black_out) = (SPAN_AND_BLACK[depth] for depth in depths)
    scaled = converted(src, lambda part: (part - black_in) * (white_out / white_in) + black_out)
    limits = (black_out, black_out + white_out) if resize_passes == "saturated" else None
    return resize(scaled, (0, 1), resize_edge=resize_edge, hq_filter=hq_filter, limits=limits, **params)


def volume(src: Array, **params: Any) -> Answer:
    return resize(src, (1, 2, 3), **params)


def footprint(extents: Sequence[int], **params: Any) -> float:
    """The share of the source that has a weight in the result."""
    covered, filters = _filters(extents, **params)
    if not all(span.outputs for span in covered):
        return 0
    taps = (_taps(n, span, *chosen, _SETTLED) for n, span, chosen in zip(extents, covered, filters, strict=True))
    return math.prod(len(np.unique(indices[weights != 0])) for indices, weights in taps) / math.prod(extents)


def _filters(
    extents: Sequence[int],
    *,
    interpolation: str = "linear",
    min_interpolation: str | None = None,
    mag_interpolation: str | None = None,
    antialias: bool = True,
    **sizing: Any,
) -> tuple[list[Span], list[tuple[str, bool]]]:
    """Each axis's span; and its filter, with whether that is widened."""
    covered = spans(extents, **sizing)
    shrinking = [span.outputs < abs(span.high - span.low) * (1 - 1e-6) for span in covered]
    return covered, [
        ((min_interpolation if shrinks else mag_interpolation) or interpolation, shrinks and antialias)
        for shrinks in shrinking
    ]


def resize(
    src: Array,
    axes: Sequence[int],
    rows: slice = ALL,
    resize_edge: str = "repeat",
    hq_filter: str = "table",
    limits: tuple[float, float] | None = None,
    **params: Any,
) -> Answer:
    """For a `LazyArray`, whose `axes` start with 0, it gives only the `rows` of the result.

    With `limits`, what each pass gives is cut to them, and the passes may also come in the opposite order.
    """
    extents = [src.shape[axis] for axis in axes]
    covered, filters = _filters(extents, **params)
    if not all(span.outputs for span in covered):
        lengths = {axis: span.outputs for axis, span in zip(axes, covered, strict=True)}
        return Answer(np.zeros([lengths.get(axis, extent) for axis, extent in enumerate(src.shape)]))

    every_way = [
        _ways(n, span, *chosen, resize_edge, hq_filter)
        for n, span, chosen in zip(extents, covered, filters, strict=True)
    ]
    if isinstance(src, LazyArray):  # only the rows that have taps are read
        read = np.unique([indices[rows] for indices, _ in every_way[0]])
        every_way[0] = [_Taps(read.searchsorted(indices[rows]), weights[rows]) for indices, weights in every_way[0]]
        src = src[read]

    passes = list(zip(axes, every_way, strict=True))
    values, *options = _results(src, passes, limits) + (_results(src, passes[::-1], limits) if limits else [])
    if not np.isfinite(src).all():
        sparing = src
        for axis, ways in passes:
            sparing = _weighted(sparing, axis, ways[0], _NEGLIGIBLE)
        # A tap of next to no weight may be passed over, and whether it is decides between NaN and infinity too.
        options += [sparing, *(np.where(np.isfinite(values), values, odd) for odd in (np.nan, np.inf, -np.inf))]
    at = np.flatnonzero(np.logical_or.reduce([option != values for option in options]))
    return Answer(values, Ties(at, np.stack([option.ravel()[at] for option in options])) if len(at) else None)


def _results(src: Array, passes: Sequence[tuple[int, list[_Taps]]], limits: tuple[float, float] | None) -> list[Array]:
    """One for each choice among the axes' ways."""
    results = [src]
    for axis, ways in passes:
        results = [_weighted(values, axis, taps) for values, taps in itertools.product(results, ways)]
        if limits:
            results = [values.clip(*limits) for values in results]
    return results


def _ways(extent: int, span: Span, name: str, widened: bool, edge: str, hq_filter: str) -> list[_Taps]:
    """An axis's taps, and then any that are right too because of a tie."""
    settled = _taps(extent, span, name, widened, _SETTLED, edge, hq_filter)
    near = max(_NEAR, extent * 2.0**-POSITION_BITS) if name == "nearest" else _NEAR
    others = (
        _taps(extent, span, name, widened, margin, edge, hq_filter) for margin in (-near, near) if name in _JUMPING
    )
    return [settled, *(taps for taps in others if not all(map(np.array_equal, taps, settled)))]


def spans(
    extents: Sequence[int],
    *,
    size: Sequence[float | None] | None = None,
    resize_shorter: float | None = None,
    resize_longer: float | None = None,
    mode: str = "default",
    max_size: float | Sequence[float] | None = None,
    subpixel_scale: bool = True,
    roi: Sequence[float] | None = None,
) -> list[Span]:
    rank = len(extents)
    if size is None:
        size, mode = [resize_shorter or resize_longer] * rank, "not_smaller" if resize_shorter else "not_larger"
    lows, lengths = ([0.0] * rank, extents) if roi is None else (roi[:rank][::-1], roi[rank:][::-1])
    lengths = [length if extent else 0 for length, extent in zip(lengths, extents, strict=True)]
    limits = np.broadcast_to(math.inf if max_size is None else max_size, rank).tolist()
    found = []
    for low, length, exact in zip(lows, lengths, _sizes(np.abs(lengths).tolist(), size, mode, limits), strict=True):
        outputs = max(math.floor(exact + 0.5), int(all(lengths)))
        spare = length * (min(outputs / exact, 10) - 1) / 2 if subpixel_scale and outputs else 0
        found.append(Span(outputs, low - spare, low + length + spare))
    return found


def _sizes(lengths: list[float], wanted: Sequence[float | None], mode: str, limits: list[float]) -> list[float]:
    scales = [size / length for size, length in zip(wanted, lengths, strict=True) if size and length] or [1]
    if mode in ("default", "stretch"):
        scale = math.prod(scales) ** (1 / len(scales)) if mode == "default" else 1
        sizes = [size if size and length else length * scale for size, length in zip(wanted, lengths, strict=True)]
        sizes = list(map(min, sizes, limits))
    else:
        room = [limit / length for limit, length in zip(limits, lengths, strict=True) if length]
        scale = min([(min if mode == "not_larger" else max)(scales), *room])
        sizes = [length * scale for length in lengths]
    return [float(np.float32(size)) for size in sizes]


def _taps(
    extent: int, span: Span, name: str, widened: bool, margin: float, edge: str = "repeat", hq_filter: str = "table"
) -> _Taps:
    step = (span.high - span.low) / span.outputs
    centres = span.low + (np.arange(span.outputs)[:, None] + 0.5) * step
    if name == "nearest":
        indices, weights = np.floor(centres + margin), np.ones((span.outputs, 1))
    else:
        radius, _, kernel = FILTERS[_KERNELS[name]]
        stretch = abs(step) if widened else 1
        count = math.ceil(2 * radius * stretch - _SETTLED)
        indices = np.ceil(centres - 0.5 - radius * stretch - margin) + np.arange(count)
        distances = np.abs(indices + 0.5 - centres) / stretch
        weights = _from_table(kernel, radius, distances) if hq_filter == "table" else kernel(distances)
    if edge == "renormalize":
        inside = ((centres > _NEAR) & (centres < extent - _NEAR))[:, 0]  # the others might be left with no tap
        weights[inside] = without_outer_taps(indices[inside], weights[inside], extent)
    return _Taps(np.clip(indices, 0, extent - 1).astype(np.intp), weights / weights.sum(axis=1, keepdims=True))


def _from_table(kernel: Callable[[Array], Array], radius: int, distances: Array) -> Array:
    places = np.arange(32 * radius + 2) / 32
    return np.asarray(np.interp(distances, places, np.where(places <= radius, kernel(places), 0)))


def _weighted(values: Array, axis: int, taps: _Taps, least: float = 0) -> Array:
    along = (1,) * (values.ndim - 1 - axis)
    total: Any = 0
    with np.errstate(invalid="ignore"):
        for part in cached_parts(taps.indices.shape[1], values.size // values.shape[axis] * len(taps.indices)):
            weights = taps.weights[:, part].T.reshape(-1, len(taps.indices), *along)
            terms = values.take(taps.indices[:, part].T, axis) * weights
            terms = np.where(np.abs(weights) < least, 0, terms) if least else terms
            total += terms.sum(axis) if len(weights) > 1 else terms.squeeze(axis)
    return np.asarray(total)
