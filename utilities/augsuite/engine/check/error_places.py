"""Says where the wrong values of a failed batch lie, in the narrowest description that holds for all of them.

A description is given only if as many errors at random places would hardly fit it.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augsuite.domains.layouts_and_depths import PictureValues
from augsuite.engine.check.failed_batch import FailedBatch
from augsuite.engine.inputs import depth_conversion
from augsuite.references import Array, strips

_CHANCE = 1e-3
_CHANCE_OF_SAMPLES = 0.04  # for a rule that parts the wrong samples from all the right ones
_NARROW = 0.25  # of an axis. Within so few lines, each wrong pixel counts as evidence; within more, only each line
_BROAD = 2 / 3
_VECTORS = (2, 4, 8, 16, 32, 64, 128)
_PERIODS = tuple(2**power for power in range(2, 25))
_FEWEST_IN_A_RUN = 8  # samples. Designed inputs come in kinds, so the last few may differ in anything
_FEW_PIXELS = 3
_WIDEST_BORDER = 32
_HALO = 8  # lines before a seam that a window may spoil
_LEAST_ROUND = 128  # from here on, a start at a power of two is worth naming
_MOST_LISTED = 1 << 14  # lines that are searched for seams, or values for their place in memory
_SIDES = {"column": "width", "row": "height", "plane": "depth", "channel": "number of channels"}

_Test: TypeAlias = Callable[[Array], Array]


class _Names(NamedTuple):
    """The words for an axis."""

    one: str
    many: str
    side: str
    of: str = ""


class _Lines(NamedTuple):
    """The lines across one axis of a sample that hold wrong values."""

    at: Array
    side: int
    size: int  # of the sample
    pixels: int  # that are wrong, at least


class _Place(NamedTuple):
    words: str
    share: float  # of the wrong samples' values that it covers


def describe(batch: FailedBatch, of_values: bool = True) -> str:
    """Return a sentence, or "" if nothing fits. `of_values` adds what the wrong values have in common."""
    in_space, samples = _in_space(batch), _samples(batch)
    if any(" % " in words for words in in_space) and ("no multiple" in samples or "is odd" in samples):
        samples = ""  # only those have a tail
    places = ", ".join(filter(None, [*in_space, _by_values(batch), samples]))
    value = _one_value(batch) if of_values else ""
    return ", and ".join(filter(None, [places and f"the errors lie only {places}", value]))


def describe_samples(batch: FailedBatch) -> str:
    return (words := _samples(batch)) and f"the errors lie only {words}"


def _names(batch: FailedBatch, axis: int) -> _Names:
    if "channel" in batch.axes:
        name = batch.axes[axis]
        return _Names(name, f"{name}s", _SIDES[name])
    return (
        _Names("value", "values", "length")
        if batch.rank == 1
        else _Names("index", "indices", "length", f" of axis {axis}")
    )


def _wrong_lines(mask: Array) -> list[Array]:
    """Return the indices of the wrong lines across each axis."""
    lines = []
    while mask.ndim:
        lines.append(np.flatnonzero(mask.reshape(len(mask), -1).any(axis=1)))
        mask = np.asarray(mask.any(axis=0))
    return lines


def _in_space(batch: FailedBatch) -> list[str]:
    """Choose the narrowest of: a place on each axis, the border, and the ends of rows or samples in memory."""
    if not batch.axes or any(len(each.shape) != batch.rank for each in batch.wrong.values()):
        return []
    channel, spatial, layout = batch.channel_axis, batch.spatial_axes, batch.variant.output_layout
    along: list[list[_Lines]] = [[] for _ in range(batch.rank)]
    in_row, in_sample, depths = list[_Lines](), list[_Lines](), list[int]()
    for index, wrong in batch.wrong.items():
        mask, size = batch.mask(index), math.prod(wrong.shape)
        pixels = math.ceil(wrong.count / (1 if channel is None else wrong.shape[channel]))
        for axis, at in enumerate(_wrong_lines(mask)):
            along[axis].append(_Lines(at, wrong.shape[axis], size, pixels))
        depths.append(_depth(mask, spatial))
        if wrong.count <= _MOST_LISTED and batch.rank > 1:
            memory = batch.domain.axes.to_layout(mask, layout)
            at = np.flatnonzero(memory)
            in_sample.append(_Lines(at, size, size, pixels))
            if layout.startswith("PKD"):
                row = math.prod(memory.shape[-2:])
                in_row.append(_Lines(np.unique(at % row), row, size, pixels))

    per_axis = [place for axis in spatial if (place := _narrowest(along[axis], _names(batch, axis)))]
    channels = _channels(along[channel]) if channel is not None else []
    options = [per_axis + channels]
    if channel is not None and (border := _border(batch, max(depths), along[0])):
        options.append([border, *channels])
    if channel is not None and not per_axis and (inside := _inside(batch, along)):
        options.append([inside, *channels])
    for lines, names in (
        (in_row, _Names("value", "values", "length", " of a row")),
        (in_sample, _Names("value", "values", "size", " of a sample")),
    ):
        if len(lines) == len(batch.wrong) and (place := _narrowest(lines, names, ends_only=True)):
            options.append([place])
    best = min(options, key=lambda places: round(math.log(math.prod(place.share for place in places)), 2))
    return [place.words for place in best]


def _depth(mask: Array, spatial: Sequence[int]) -> int:
    """Return the width of the border that holds all wrong values, or a larger number than `_WIDEST_BORDER`."""

    def is_inside(width: int) -> bool:
        box = (slice(width, max(n - width, 0)) if axis in spatial else slice(None) for axis, n in enumerate(mask.shape))
        return bool(mask[tuple(box)].any())

    if is_inside(_WIDEST_BORDER):
        return _WIDEST_BORDER + 1
    return next(width for width in range(1, _WIDEST_BORDER + 1) if not is_inside(width))


def _border(batch: FailedBatch, width: int, lines: Sequence[_Lines]) -> _Place | None:
    shares = [
        1 - math.prod(max(wrong.shape[axis] - 2 * width, 0) / wrong.shape[axis] for axis in batch.spatial_axes)
        for wrong in batch.wrong.values()
    ]
    share = _share(lines, shares)
    chance = sum(own.pixels * math.log(each) for own, each in zip(lines, shares, strict=True))
    if width > _WIDEST_BORDER or share > _BROAD or chance > math.log(_CHANCE):
        return None
    return _Place(f"in the border, {width} {batch.unit}{'s' * (width > 1)} wide", share)


def _inside(batch: FailedBatch, along: Sequence[Sequence[_Lines]]) -> _Place | None:
    """Most of the inside is wrong, and none of the border: as where the border has a path of its own."""
    lines = [own for axis in batch.spatial_axes for own in along[axis]]
    width = min(min(int(own.at[0]), own.side - 1 - int(own.at[-1])) for own in lines)
    if not width:
        return None
    shares = [
        math.prod(1 - 2 * width / each.shape[axis] for axis in batch.spatial_axes) for each in batch.wrong.values()
    ]
    size, count = sum(own.size for own in along[0]), sum(each.count for each in batch.wrong.values())
    share = _share(along[0], shares)
    if 2 * count < share * size or (1 - share) * size * math.log(1 - count / size) > math.log(_CHANCE):
        return None
    return _Place(f"in the inside, {width} {batch.unit}{'s' * (width > 1)} or more from the edge", share)


def _share(lines: Sequence[_Lines], shares: Sequence[float]) -> float:
    return sum(own.size * share for own, share in zip(lines, shares, strict=True)) / sum(own.size for own in lines)


def _channels(lines: Sequence[_Lines]) -> list[_Place]:
    wrong = sorted({int(at) for own in lines for at in own.at})
    shares = [min(len(wrong) / own.side, 1) for own in lines]
    if sum(own.pixels * math.log(share) for own, share in zip(lines, shares, strict=True)) > math.log(_CHANCE):
        return []
    is_run = len(wrong) > 2 and wrong[-1] - wrong[0] == len(wrong) - 1
    listed = f"{wrong[0]} to {wrong[-1]}" if is_run else _listed(wrong, "and")
    return [_Place(f"in channel{'s' * (len(wrong) > 1)} {listed}", _share(lines, shares))]


def _listed(items: Sequence[Any], word: str) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} {word} {last}" if others else last


def _narrowest(lines: Sequence[_Lines], names: _Names, ends_only: bool = False) -> _Place | None:
    """Of equally narrow ones, the first wins."""
    places = []
    # That nearly all of a side is wrong says something only where it starts at a round number.
    at_round_numbers, seams = ([], []) if ends_only else (list(_beyond(lines, names)), list(_seams(lines, names)))
    for words, count in (*at_round_numbers, *_spans(lines, names, ends_only), *seams):
        counts = [min(max(count(own.side), len(own.at)), own.side) for own in lines]
        shares = [each / own.side for own, each in zip(lines, counts, strict=True)]
        chance = sum(
            (own.pixels if share <= _NARROW else len(own.at)) * math.log(share)
            for own, share in zip(lines, shares, strict=True)
        )
        is_filled = 2 * sum(len(own.at) for own in lines) >= sum(counts)
        share = _share(lines, shares)
        if is_filled and chance <= math.log(_CHANCE) and (share <= _BROAD or (words, count) in at_round_numbers):
            places.append(_Place(words, share))
    return min(places, key=lambda place: place.share, default=None)


def _beyond(lines: Sequence[_Lines], names: _Names) -> Iterator[tuple[str, Callable[[int], int]]]:
    """Yield, as `_spans` does, all that lies beyond a power of two, from either end."""
    first, spared = min(int(own.at[0]) for own in lines), min(own.side - 1 - int(own.at[-1]) for own in lines)
    if any(abs(first - period) <= _HALO for period in _PERIODS if period >= _LEAST_ROUND):
        yield f"from {names.one} {first}{names.of} on", lambda n: n - first
    if any(abs(spared - period) <= _HALO for period in _PERIODS if period >= _LEAST_ROUND):
        yield f"before the last {spared} {names.many}{names.of}", lambda n: n - spared


def _spans(lines: Sequence[_Lines], names: _Names, ends_only: bool) -> Iterator[tuple[str, Callable[[int], int]]]:
    """Yield runs of lines that hold all errors, each with how many lines it covers of a side."""
    one, many, side, of = names
    first, last = min(int(own.at[0]) for own in lines), max(int(own.at[-1]) for own in lines)
    from_end = max(own.side - int(own.at[0]) for own in lines)

    def some(count: int) -> str:
        return f"{count} {many}" if count > 1 else one

    yield f"in the first {some(last + 1)}{of}", lambda n: last + 1
    yield f"in the last {some(from_end)}{of}", lambda n: from_end
    fitting = [vector for vector in _VECTORS if all(own.at[0] >= own.side // vector * vector for own in lines)]
    if alike := [vector for vector in fitting if all(own.side % vector == own.side % fitting[0] for own in lines)]:
        also = f" (or % {_listed(alike[1:], 'or')})" if alike[1:] else ""
        yield f"in the last {side} % {alike[0]}{also} {many}{of}", lambda n: n % alike[0]
    if ends_only:
        return
    ends = max(int(np.minimum(own.at, own.side - 1 - own.at).max()) for own in lines) + 1
    if 4 * ends <= max(own.side for own in lines):
        yield f"in the first and the last {some(ends)}{of}", lambda n: 2 * ends
    if first >= _HALO and len(lines) > 1:
        yield f"from {one} {first}{of} on", lambda n: n - first
    # These two ends are fitted to the errors, so a few of them would fit anyway.
    if last - first < _NARROW * max(own.side for own in lines) and sum(own.pixels for own in lines) > _FEW_PIXELS:
        yield (
            f"in {f'{many} {first} to {last}' if last > first else f'{one} {first}'}{of}",
            lambda n: min(n, last + 1) - first,
        )


def _seams(lines: Sequence[_Lines], names: _Names) -> Iterator[tuple[str, Callable[[int], int]]]:
    """Yield periods at which the errors recur. A block's length is a power of two, or shows in the first seam."""
    if sum(len(own.at) for own in lines) > _MOST_LISTED:
        return
    at = np.unique(np.concatenate([own.at for own in lines]))
    first = int(at[0])
    for period in dict.fromkeys([*_PERIODS, *range(max(first, _HALO), first + _HALO + 1)]):
        seams, offsets = np.divmod(at + period // 2, period)
        low, high = int(offsets.min()) - period // 2, int(offsets.max()) - period // 2
        if high - low >= _NARROW * period or np.unique(seams).size < (2 if period in _PERIODS else 3):
            continue
        count = functools.partial(_lines_at_seams, period, low, high, int(seams[0] > 0))
        if low <= 0 and high >= -1:
            yield f"at seams every {period} {names.many}{names.of}", count
        elif low == high:
            yield f"where the {names.one}{names.of} % {period} is {low % period}", count


def _lines_at_seams(period: int, low: int, high: int, first_seam: int, side: int) -> int:
    starts = np.arange(first_seam * period, side + period, period)
    return int((np.clip(starts + high + 1, 0, side) - np.clip(starts + low, 0, side)).sum())


def _number(value: Any) -> str:
    return "NaN" if value != value else f"{value:.8g}" if isinstance(value, float | np.floating) else str(value)


def _equal_to(value: Any) -> _Test:
    if value != value:
        return np.isnan
    if isinstance(value, np.floating) and value == 0:
        return lambda values: (values == 0) & (np.signbit(values) == np.signbit(value))
    return lambda values: values == value


def _one_value(batch: FailedBatch) -> str:
    index, wrong = next(iter(batch.wrong.items()))
    value = batch.outputs[index][wrong.first]
    if sum(each.count for each in batch.wrong.values()) < 3:
        return ""
    test = _equal_to(value or 0)  # a zero of either sign
    is_one = all(np.all(test(batch.outputs[index]), where=batch.mask(index)) for index in batch.wrong)
    return f"every wrong value is {_number(value or 0)}" if is_one else ""


def _by_values(batch: FailedBatch) -> str:
    """Say what the input, or else the right result, is at every wrong value."""
    domain, case, (source_depth, _) = batch.domain, batch.case, batch.variant.depths

    def sources(operand: int, index: int) -> Iterator[tuple[Array, Array]]:
        region = batch.region(index, operand)
        axis = int(np.argmax(region.shape))
        for where in ((*[strips.ALL] * axis, part) for part in strips.split(region.shape[axis], region.size)):
            yield depth_conversion.typed(domain, region[where], source_depth), batch.mask(index)[where]

    def results(index: int) -> Iterator[tuple[Array, Array]]:
        for where, strip in batch.expected(index):
            yield strip.values.astype(batch.dtype, copy=False), batch.mask(index)[where]

    inputs = ["the input is"] if case.sources.count == 1 else ["the first input is", "the second input is"]
    subjects: dict[str, Callable[[int], Iterator[tuple[Array, Array]]]] = {
        words: functools.partial(sources, operand)
        for operand, words in enumerate(inputs)
        if all(batch.region(index, operand).shape == wrong.shape for index, wrong in batch.wrong.items())
    }
    subjects["the result should be"] = results
    found = [
        (covered, f"where {subject} {words}")
        for subject, parts in subjects.items()
        for words, covered in _shared_traits(batch, parts, is_result=parts is results)
    ]
    return min(found, key=lambda each: each[0])[1] if found else ""


def _traits(batch: FailedBatch, value: Any, is_result: bool) -> dict[str, _Test]:
    """Return what may set the wrong values' inputs or results apart. `value` is that of the first."""
    traits = {_number(value): _equal_to(value)}
    if is_result:
        ends = batch.stored(np.array([-np.inf, np.inf]), {}).astype(batch.dtype)
        if np.isfinite(ends).all():
            traits[f"saturated, at {_number(ends[0])} or {_number(ends[1])}"] = lambda own: np.isin(own, ends)
    if value.dtype.kind == "f":
        tiny = np.finfo(value.dtype).tiny
        traits["NaN or infinite"] = lambda own: ~np.isfinite(own)
        traits["denormal"] = lambda own: (own != 0) & (np.abs(own) < tiny)
        traits["0 or denormal"] = lambda own: np.abs(own) < tiny
        if isinstance(batch.domain.values, PictureValues):
            traits["beyond 0..1"] = lambda own: (own < 0) | (own > 1)
        for bound in (1e-6, 1e-4, 1e-2, 1):
            traits[f"within {bound:g} of 0"] = functools.partial(lambda bound, own: np.abs(own) < bound, bound)
    elif value.dtype.kind == "u" and value.itemsize == 1:
        traits["above 127"] = lambda own: own > 127
    if value.dtype.kind != "u":
        traits["negative"] = lambda own: own < 0
    if value.dtype.kind == "f" and np.isfinite(value) and value % 1:  # of equals, "denormal" says more than 5.9e-39
        is_denormal = abs(value) < np.finfo(value.dtype).tiny
        traits[f"{'the denormal ' * bool(is_denormal)}{_number(value)}"] = traits.pop(_number(value))
    return traits


def _shared_traits(
    batch: FailedBatch, parts: Callable[[int], Iterator[tuple[Array, Array]]], is_result: bool
) -> list[tuple[str, int]]:
    """Return the traits that every wrong value has, each with the number of values that have it."""
    traits: dict[str, _Test] | None = None
    covered: dict[str, int] = {}
    for index in batch.wrong:
        for values, mask in parts(index):
            if traits is None and mask.any():
                traits = _traits(batch, values[np.unravel_index(mask.argmax(), mask.shape)], is_result)
            for words, test in list((traits or {}).items()):
                if np.all(fits := test(values), where=mask):
                    covered[words] = covered.get(words, 0) + int(np.count_nonzero(fits))
                elif traits:
                    del traits[words]
            if traits == {}:
                return []
    count, size = (
        sum(own) for own in zip(*((each.count, math.prod(each.shape)) for each in batch.wrong.values()), strict=True)
    )
    # Where most such values are right, the trait is not what spoils them.
    return [
        (words, covered[words])
        for words in traits or ()
        if covered[words] <= min(4 * count, _BROAD * size)
        and count * math.log(covered[words] / size) <= math.log(_CHANCE)
        and count > 1
    ]


def _samples(batch: FailedBatch) -> str:
    """Say what sets the wrong samples apart: their place in the batch, a side, or a parameter."""
    kept = [index for index, output in enumerate(batch.outputs) if output.size and batch.region(index).size]
    is_wrong = np.array([batch.is_wrong[index] for index in kept])
    count, found = int(is_wrong.sum()), []
    if math.comb(len(kept), count) * _CHANCE_OF_SAMPLES < 1:
        return ""
    sizes = np.array([batch.outputs[index].size for index in kept])
    wrong_share = sum(each.count for each in batch.wrong.values()) / sizes[is_wrong].sum()
    for words, holds in _rules(batch, kept, is_wrong):
        if wrong_share * sizes[~holds].sum() < -2 * math.log(_CHANCE):
            continue  # rare errors miss the small samples anyway
        covered = int(holds.sum())
        chance = math.comb(covered, count) / math.comb(len(kept), count)
        if holds[is_wrong].all() and chance <= (_CHANCE_OF_SAMPLES if covered == count else _CHANCE):
            found.append((covered, words, holds))
    if not found:
        return ""
    _, _, best = min(found, key=lambda each: each[0])
    first, *others = dict.fromkeys(words for _, words, holds in found if np.array_equal(holds, best))
    return f"{first} (the same as those {others[0].removeprefix('in samples ')})" if others else first


def _rules(batch: FailedBatch, kept: Sequence[int], is_wrong: Array) -> Iterator[tuple[str, Array]]:
    """Yield rules about samples, each with those that it holds for, from the likeliest cause on."""
    first, count = next(index for index in kept if batch.is_wrong[index]), is_wrong.sum()
    regions = [batch.region(index) for index in kept]
    if any(region.dtype.kind == "f" for region in regions):
        yield "in samples that hold a NaN", np.array([np.isnan(region.max()) for region in regions])
    if count < 2:  # one sample makes no rule of a range
        return
    onwards = f"from sample {first} on", np.array(kept) >= first
    if first in _PERIODS:
        yield onwards
    names, rank = batch.domain.axes.names, min(region.ndim for region in regions)
    for axis in reversed(range(rank)):
        side = _SIDES[names[axis]] if "channel" in names else f"length{f' along axis {axis}' * (rank > 1)}"
        sides = np.array([region.shape[axis] for region in regions])
        yield from _bounds(f"in samples whose {side} is", sides, is_wrong)
        yield f"in samples whose {side} is even", sides % 2 == 0
        for vector in _VECTORS:
            yield (
                f"in samples whose {side} is {f'no multiple of {vector}' if vector > 2 else 'odd'}",
                sides % vector > 0,
            )
    spatial = [axis for axis in range(rank) if names[axis] != "channel"]
    yield "in samples with a side of 1", np.array([1 in (own.shape[axis] for axis in spatial) for own in regions])
    for name in batch.inputs[first].params:
        values = [batch.inputs[index].params.get(name) for index in kept]
        if all(isinstance(value, int | float | str) for value in values):
            yield from _bounds(f"in samples whose {name} is", np.array(values), is_wrong)
    if count >= _FEWEST_IN_A_RUN:
        yield onwards


def _bounds(subject: str, values: Array, is_wrong: Array) -> Iterator[tuple[str, Array]]:
    wrong = np.unique(values[is_wrong])
    if wrong.size == 1:
        yield f"{subject} {_number(wrong[0])}", values == wrong[0]
    elif values.dtype.kind in "iuf":
        if (below := values[values < wrong[0]]).size:
            yield f"{subject} over {_number(below.max())}", values >= wrong[0]
        yield f"{subject} at most {_number(wrong[-1])}", values <= wrong[-1]
