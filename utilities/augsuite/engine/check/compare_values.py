"""Compares one output with its answer: value by value, by how its integers were rounded, and for wrong regions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from augsuite.engine.inputs.depth_conversion import BAND_VALUES
from augsuite.references import Answer, Array, Ties, Where, strips

_FAR = 0.04  # of the range: more than rounding, or arithmetic in 8 bits, can add up to
_OVERSHOOT = 0.25  # of a step between neighbours, by which cubic filters differ
_TILE_VALUES = 64
_FEWEST_IN_A_TILE = 8  # a line across it. Single values can be far off where one side of a tie is taken for the other
# Nearer to a half than this, either neighbour is an honest rounding of a float32 or fixed-point result.
_NEAR_A_TIE = 0.1
# Truncation gets all the values wrong that it could. Arithmetic that is merely coarse errs far less, and both ways.
_BIASED_SHARE = 0.25
_STANDARD_ERRORS = 5
_WHOLE = 1e-6  # a reference is this near to a whole number only where it means one
_PICTURED_STRIPS = 8  # drawing a failure takes several float64 copies


class Roundings(NamedTuple):
    """Counts of the values that are far enough from a tie to have one right rounding."""

    low: int
    high: int
    should_rise: int
    should_fall: int

    @property
    def biased(self) -> bool:
        excess = abs(self.low - self.high)
        exposed = self.should_rise if self.low > self.high else self.should_fall
        return excess > max(_STANDARD_ERRORS * math.sqrt(self.low + self.high), _BIASED_SHARE * exposed)

    @property
    def is_truncated(self) -> bool:
        """Truncation lowers the values that should rise, all of them and hardly any other."""
        return self.low > self.high and abs(self.low - self.should_rise) <= _BIASED_SHARE * self.should_rise


class Comparison(NamedTuple):
    """How far an output is from its answer."""

    largest: float  # error
    wrong: int
    near: int  # right, or nearly. Counted only if some are wrong
    text: str  # where the worst value is, and how many are wrong; empty if none is
    at: tuple[int, ...] = ()  # that place


def poison(expected: Array, dtype: np.dtype[Any]) -> Array:
    """Return what an output holds before the call. No fixed integer would do: somewhere it is the right answer."""
    if dtype.kind != "f":
        return np.asarray(expected ^ np.array(1 << (8 * dtype.itemsize - 1)).astype(dtype))
    nan = np.array(np.nan, dtype)
    undefined = np.isnan(expected)
    return np.where(undefined, dtype.type(0), nan) if undefined.any() else np.broadcast_to(nan, expected.shape)


def blank(answer: Answer, dtype: np.dtype[Any]) -> Array:
    """Return the `poison` of an answer, without making a large one whole."""
    if dtype.kind != "f":
        return strips.converted(answer.values, lambda values: poison(values, dtype))
    if any(np.isnan(strip.values).any() for _, strip in answer.strips()):
        return answer.map(lambda values: poison(values, dtype)).values
    return np.broadcast_to(np.array(np.nan, dtype), answer.shape)


def errors(got: Array, answer: Answer) -> Array:
    """Measure how far each value is from the nearest right one. A NaN that is not expected is infinitely far."""
    error = _distances(got, answer.values)
    if answer.ties:
        at, flat = answer.ties.at, error.reshape(-1)
        tied = got[np.unravel_index(at, got.shape)]
        if answer.ties.span:
            is_bounded = np.isfinite(answer.ties.options).any(axis=0)
            nearest = np.where(
                np.isnan(tied) & is_bounded, np.inf, _distances(tied, np.clip(tied, *answer.ties.options))
            )
        else:
            nearest = _distances(tied, answer.ties.options).min(axis=0)
        flat[at] = np.minimum(flat[at], nearest)
    return error


def _distances(got: Array, expected: Array) -> Array:
    wide = np.int16 if got.dtype.itemsize == 1 and expected.dtype.kind != "f" else np.float64
    with np.errstate(invalid="ignore"):
        error: Array = np.abs(np.subtract(got, expected, dtype=wide, order="C"))
    if got.dtype.kind == "f" and (odd := np.isnan(error)).any():
        ours, theirs = (side[odd] for side in np.broadcast_arrays(expected, got))
        error[odd] = np.where((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, np.inf)
    return error


def sizes(values: Array) -> Array:
    """Return the sizes that a relative tolerance is taken of."""
    size: Array = np.abs(values, dtype=np.float64)
    size[~np.isfinite(size)] = 0
    return size


def _sizes_of_right_values(got: Array, answer: Answer) -> Array:
    """On a tie, what was rounded is the side that the kernel took."""
    size = sizes(answer.values)
    if answer.ties:
        at = np.unravel_index(answer.ties.at, got.shape)
        size[at] = np.maximum(size[at], np.minimum(sizes(got[at]), sizes(answer.ties.options).max(axis=0)))
    return size


def compare(
    got: Array,
    answer: Answer,
    limit: float,
    relative: float,
    axes: Sequence[str],
    near_share: float = 0.0,
    by_value: Callable[[Array], Array | float] | None = None,
) -> Comparison:
    """Each value may be off by `limit`, plus `relative` times its size. It is near within a share of the range.

    `by_value` adds to the limit. It is given the expected values of one strip of the answer at a time.
    """
    largest, wrong, far, excess, text = 0.0, 0, 0, 0.0, ""
    near: float | None = None
    place: tuple[int, ...] = ()
    for origin, part, expected, added in _limited_bands(got, answer, by_value):
        if part.dtype == expected.values.dtype and np.array_equal(part, expected.values):
            continue
        error = errors(part, expected)
        largest = max(largest, worst := float(error.max(initial=0)))
        allowed = limit + added
        if not np.ndim(allowed) and worst <= allowed:
            continue
        if relative:
            allowed = allowed + relative * _sizes_of_right_values(part, expected)
        off = ~(error <= allowed)
        if not off.any():
            continue
        if near is None:
            lowest, highest = _extremes(answer)
            near = near_share * (highest - lowest or abs(highest))  # one value has no range
        wrong += int(np.count_nonzero(off))
        far += int(np.count_nonzero(off & ~(error <= near)))
        if text and worst <= excess:
            continue
        beyond = error - allowed
        at = np.unravel_index(beyond.argmax(), beyond.shape)
        if not text or beyond[at] > excess:
            excess, digits = float(beyond[at]), "d" if got.dtype.kind in "iu" else ".8g"
            place = _index(origin, at)
            text = (
                f"{_place(axes, place)}: got {part[at]:{digits}}, expected {expected.values[at]:{digits}}, "
                f"limit {np.broadcast_to(allowed, error.shape)[at]:.3g}"
            )
    if wrong:
        text += f"; {wrong} of {got.size} values are wrong"
    return Comparison(largest, wrong, got.size - far, text, place)


def compare_bits(got: Array, answer: Answer, axes: Sequence[str]) -> Comparison:
    """Floats that are only moved, and are within their limit, are also the same in each bit."""
    wrong, text, bits = 0, "", f"u{got.itemsize}"
    place: tuple[int, ...] = ()
    for origin, part, expected, _ in _limited_bands(got, answer, None):
        wanted = expected.values.astype(got.dtype)
        off = part.view(bits) != wanted.view(bits)
        if expected.ties:
            off[np.unravel_index(expected.ties.at, off.shape)] = False
        wrong += int(np.count_nonzero(off))
        if wrong and not text:
            at = np.unravel_index(off.argmax(), off.shape)
            came, due = (f"{side[at]:.9g} ({side.view(bits)[at]:#x})" for side in (part, wanted))
            place = _index(origin, at)
            text = f"{_place(axes, place)}: got {came}, expected {due}, as a value that is moved keeps its bits"
    return Comparison(0.0, wrong, got.size, text and f"{text}; {wrong} of {got.size} values are wrong", place)


def wrong_mask(
    got: Array, answer: Answer, limit: float, relative: float, by_value: Callable[[Array], Array | float], bits: bool
) -> Array:
    """Mark the values that `compare` counts as wrong, and with `bits` those that `compare_bits` does."""
    mask = np.zeros(got.shape, bool)
    for origin, part, expected, added in _limited_bands(got, answer, by_value):
        off = ~(errors(part, expected) <= limit + added + (relative and relative * sizes(expected.values)))
        if bits:
            other = part.view(f"u{got.itemsize}") != expected.values.astype(got.dtype).view(f"u{got.itemsize}")
            if expected.ties:
                other[np.unravel_index(expected.ties.at, off.shape)] = False
            off |= other
        mask[tuple(slice(start, start + side) for start, side in zip(origin, part.shape, strict=True))] = off
    return mask


def _index(origin: Sequence[int], at: Sequence[Any]) -> tuple[int, ...]:
    return tuple(int(start + index) for start, index in zip(origin, at, strict=True))


def _place(axes: Sequence[str], at: Sequence[int]) -> str:
    return ", ".join(f"{axis} {index}" for axis, index in zip(axes, at, strict=False))


def missed_end(got: Array, exact: Answer) -> str:
    """Say where a flat picture should give exactly black or white, and does not. No rounding explains that."""
    limits = np.iinfo(got.dtype)
    for name, end, is_due in (
        ("white", limits.max, exact.values >= limits.max - _WHOLE),
        ("black", limits.min, exact.values <= limits.min + _WHOLE),
    ):
        if exact.ties:
            is_due[np.unravel_index(exact.ties.at, is_due.shape)] = False
        if (missed := got[is_due & (got != end)]).size:
            return f"{missed.size} values are {missed[0]} where they should be {name}, which is {end}"
    return ""


def _extremes(answer: Answer) -> tuple[float, float]:
    ends = np.array([(strip.values.min(), strip.values.max()) for _, strip in answer.strips()])
    return float(ends.min()), float(ends.max())


def worst_part(got: Array, answer: Answer) -> tuple[Array, Array]:
    """Return what was expected and what came, for a picture. Of a large result, only around its largest error."""
    if got.size <= _PICTURED_STRIPS * strips.STRIP_VALUES:
        return answer.values, got
    parts = (
        (strip.values[box], got[where][box], errors(got[where][box], own).max())
        for where, strip in answer.strips()
        for box, _, own in _bands(got[where], strip, strips.STRIP_VALUES)
    )
    return max(parts, key=lambda part: part[2])[:2]


def _limited_bands(
    got: Array, answer: Answer, by_value: Callable[[Array], Array | float] | None
) -> Iterator[tuple[list[int], Array, Answer, Array | float]]:
    """Yield the bands of all strips, each with its first index in `got` and with what `by_value` adds to its limit."""
    for where, strip in answer.strips():
        added = by_value(strip.values) if by_value else 0.0
        for box, part, expected in _bands(got[where], strip, BAND_VALUES):
            pairs = itertools.zip_longest(where, box, [slice(0, None)] * got.ndim, fillvalue=slice(0, None))
            origin = [outer.start + inner.start for outer, inner, _ in pairs]
            yield origin, part, expected, np.broadcast_to(added, strip.shape)[box] if np.ndim(added) else added


def _bands(got: Array, answer: Answer, most: int) -> Iterator[tuple[Where, Array, Answer]]:
    """Yield boxes that cover a result in C order, each with its values and its part of the answer."""
    if got.size <= most:
        yield (), got, answer
        return
    axis = next(axis for axis in range(got.ndim) if math.prod(got.shape[axis + 1 :]) <= most)
    step, ties, start = most // math.prod(got.shape[axis + 1 :]), answer.ties, 0
    if ties and (np.diff(ties.at) < 0).any():
        order = ties.at.argsort()
        ties = Ties(ties.at[order], ties.options[:, order], ties.span)
    for outer in np.ndindex(got.shape[:axis]):
        for first in range(0, got.shape[axis], step):
            where = (*(slice(index, index + 1) for index in outer), slice(first, first + step))
            part, own = got[where], None
            if ties:
                low, high = ties.at.searchsorted([start, start + part.size])
                own = Ties(ties.at[low:high] - start, ties.options[:, low:high], ties.span) if high > low else None
            yield where, part, Answer(answer.values[where], own)
            start += part.size


def roundings(got: Array, exact: Answer, tail: tuple[int, int] | None = None) -> Roundings:
    """Count the integers that lie below and above the rounded reference.

    `tail` is an axis and a vector's length: only what is left of that axis after its whole vectors counts.
    """
    axis, vector = tail or (0, 0)
    start = got.shape[axis] // vector * vector if vector else 0
    bands = _limited_bands(got, exact, None)
    return total(_roundings(part, answer, axis, max(start - at[axis], 0)) for at, part, answer, _ in bands)


def total(counts: Iterable[Roundings]) -> Roundings:
    return Roundings(*map(sum, zip((0, 0, 0, 0), *counts, strict=True)))


def _roundings(got: Array, exact: Answer, axis: int, skipped: int) -> Roundings:
    limits = np.iinfo(got.dtype)
    values = np.clip(exact.values.astype(np.float64, copy=False), limits.min, limits.max)
    nearest = np.rint(values)
    lift = nearest - values
    plain = np.abs(lift) < 0.5 - _NEAR_A_TIE
    if exact.ties:
        plain[np.unravel_index(exact.ties.at, plain.shape)] = False
    plain[(*[slice(None)] * axis, slice(skipped))] = False
    counted = got < nearest, got > nearest, lift > _WHOLE, lift < -_WHOLE
    return Roundings(*(int(np.count_nonzero(mask & plain)) for mask in counted))


def wrong_region(got: Array, expected: Array, axes: Sequence[str], edge: int, moves: bool) -> str:
    """Return the place of a tile with many values far off, or "". Those within `edge` of a side do not count.

    `moves` says that the op chooses where to read, so that a value may as well be like its neighbours.
    """
    spatial = [axis for axis, name in zip(range(got.ndim), axes, strict=False) if name != "channel"]
    if not spatial or not got.size:
        return ""
    finite = expected[np.isfinite(expected)] if expected.dtype.kind == "f" else expected
    low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
    # A side that is all edge, such as a clip's two channels, has no interior of its own, and is taken whole.
    margins = {axis: edge if got.shape[axis] > 2 * edge or "channel" in axes else 0 for axis in spatial}
    side = round(_TILE_VALUES ** (1 / min(len(spatial), 2)))
    long = max(spatial, key=lambda axis: got.shape[axis])
    step = side * max(BAND_VALUES * got.shape[long] // got.size // side, 1)
    for start in range(margins[long], got.shape[long] - margins[long], step):
        box = [slice(margins.get(axis, 0), size - margins.get(axis, 0)) for axis, size in enumerate(got.shape)]
        box[long] = slice(start, min(start + step, box[long].stop))
        part = got[tuple(box)].astype(np.float64)
        if not part.size:
            return ""
        least, most = _bounds(expected, box, [axis for axis in spatial if moves and margins[axis]])
        slack = _FAR * (high - low) + _OVERSHOOT * (most - least)
        counts = ((part < least - slack) | (part > most + slack)).astype(np.int32)
        for axis in spatial:
            counts = np.add.reduceat(counts, np.arange(0, counts.shape[axis], side), axis)
        if counts.max() >= min(_FEWEST_IN_A_TILE, math.prod(got.shape[axis] for axis in spatial)):
            tile = np.unravel_index(counts.argmax(), counts.shape)
            return ", ".join(f"{axes[axis]} {box[axis].start + side * tile[axis]}" for axis in spatial)
    return ""


def _bounds(values: Array, box: Sequence[slice], axes: Sequence[int]) -> tuple[Array, Array]:
    """Return the least and the greatest of each value in the box and its neighbours along these axes."""
    least = most = values[tuple(box)].astype(np.float64)
    for shifts in itertools.product((-1, 0, 1), repeat=len(axes)):
        moved = list(box)
        for axis, shift in zip(axes, shifts, strict=True):
            moved[axis] = slice(box[axis].start + shift, box[axis].stop + shift)
        least, most = np.minimum(least, values[tuple(moved)]), np.maximum(most, values[tuple(moved)])
    return least, most
