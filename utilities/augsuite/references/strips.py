"""Runs a reference on a large sample strip by strip, so that neither input nor result is ever whole in float64.

A decorator says how a reference divides. Given arrays, the reference runs as it is written. Given `LazyArray`s, it
returns a `LazyAnswer` with the same values.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from augsuite.references import Answer, Array, Ties, Where

STRIP_VALUES = 1 << 20
_CACHED_VALUES = 1 << 15
ALL = slice(None)

_Reference: TypeAlias = Callable[..., Array | Answer]
_R = TypeVar("_R", bound=_Reference)


class LazyArray:
    """An array that is converted, value by value, only where it is indexed."""

    def __init__(self, stored: Array, convert: Callable[[Array], Array]) -> None:
        self.stored, self.convert = stored, convert
        self.shape, self.ndim, self.size = stored.shape, stored.ndim, stored.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self[:0].dtype

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, index: Any) -> Array:
        return self.convert(self.stored[index])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)

    def transpose(self, *axes: Any) -> LazyArray:
        return LazyArray(self.stored.transpose(*axes), self.convert)


def lazily(stored: Array, convert: Callable[[Array], Array]) -> Array:
    """Return a `LazyArray`, for code that does no more with an array than to index it."""
    return cast(Array, LazyArray(stored, convert))


def converted(values: Array, convert: Callable[[Array], Array]) -> Array:
    """Convert value by value: at once if the array is small, and otherwise `lazily`."""
    return lazily(values, convert) if values.size > STRIP_VALUES or isinstance(values, LazyArray) else convert(values)


class LazyAnswer(Answer):
    """An answer whose strips are worked out when they are asked for. Reading `values` or `ties` joins them all."""

    def __init__(
        self,
        shape: tuple[int, ...],
        axis: int,
        parts: Sequence[slice],
        compute: Callable[[int, int], Answer],
        multiple: int,
    ) -> None:
        """`compute(start, stop)` gives the answer for a part of the axis, which starts at a `multiple`."""
        self._shape, self._axis, self._parts, self._compute = shape, axis, parts, compute
        self._multiple, self._kept_bytes = multiple, 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def values(self) -> Array:
        return self.joined().values

    @property
    def ties(self) -> Ties | None:
        return self.joined().ties

    @property
    def nbytes(self) -> int:
        return self._kept_bytes

    def keep_strips(self, most_bytes: int) -> None:
        """Work each strip out only once, if all of them fit in `most_bytes`."""
        if (size := 8 * math.prod(self.shape)) <= most_bytes:
            self._compute, self._kept_bytes = functools.cache(self._compute), size

    def strips(self) -> Iterator[tuple[Where, Answer]]:
        return ((_along(self._axis, part), self._compute(part.start, part.stop)) for part in self._parts)

    def map(self, convert: Callable[[Array], Array]) -> Answer:
        def compute(start: int, stop: int) -> Answer:
            return self._compute(start, stop).map(convert)

        return LazyAnswer(self.shape, self._axis, self._parts, compute, self._multiple)

    def joined(self) -> Answer:
        return self._joined

    @functools.cached_property
    def _joined(self) -> Answer:
        values, ties = None, []
        for where, strip in self.strips():
            values = np.empty(self.shape, strip.values.dtype) if values is None else values
            values[where] = strip.values
            if strip.ties:
                ties.append(_moved(strip.ties, strip.shape, self.shape, self._axis, where[-1].start))
        assert values is not None
        if not ties:
            return Answer(values)
        most = max(len(each.options) for each in ties)  # a strip with fewer options repeats them
        options = np.hstack([np.resize(each.options, (most, each.at.size)) for each in ties])
        return Answer(values, Ties(np.concatenate([each.at for each in ties]), options, ties[0].span))


def around(answer: Answer, at: Sequence[int], values: int) -> tuple[Where, Answer]:
    """Return a strip of about so many `values` that holds the index `at`. Of a `LazyAnswer`, no more is worked out."""
    shape = answer.shape
    if math.prod(shape) <= values:
        return (), answer.joined()
    axis, multiple = (answer._axis, answer._multiple) if isinstance(answer, LazyAnswer) else (int(np.argmax(shape)), 1)
    step = max(values * shape[axis] // math.prod(shape) // multiple, 1) * multiple
    start = at[axis] // step * step
    part = slice(start, min(start + step, shape[axis]))
    strip = answer._compute(start, part.stop) if isinstance(answer, LazyAnswer) else _cut(answer, axis, part)
    return _along(axis, part), strip


def divided_into(answer: Answer, values: int) -> Iterator[tuple[Where, Answer]]:
    """Yield an answer in strips of about so many values, whether or not it has been worked out whole."""
    start = 0
    while True:
        where, strip = around(answer, [start] * len(answer.shape), values)
        yield where, strip
        if not where or (start := where[-1].stop) == answer.shape[len(where) - 1]:
            return


def split(length: int, values: int, multiple: int = 1) -> list[slice]:
    """Divide an axis of an array of so many `values` into strips, which start at a `multiple`."""
    step = max(STRIP_VALUES * length // max(values, 1) // multiple, 1) * multiple
    return [slice(start, min(start + step, length)) for start in range(0, max(length, 1), step)]


def cached_parts(length: int, values_in_each: int) -> Iterator[slice]:
    """Divide a loop into steps that stay in the cache, but are not so small that Python's time counts."""
    step = max(_CACHED_VALUES // max(values_in_each, 1), 1)
    return (slice(start, start + step) for start in range(0, length, step))


def strips_of(values: Array) -> Iterator[Array]:
    """Yield a `LazyArray` in strips of rows, and any other array whole."""
    return (values[rows] for rows in (split(len(values), values.size) if isinstance(values, LazyArray) else [ALL]))


def takes_lazy_arrays(reference: _R) -> _R:
    """Mark a reference that may be given `LazyArray`s. The decorators below do so too."""
    reference.__dict__["takes_lazy_arrays"] = True
    return reference


def by_rows(
    count: Callable[..., int] = lambda src, *_, **__: len(src), axis: Callable[..., int] = lambda **_: 0
) -> Callable[[_R], _R]:
    """Decorate a reference that gives the part `rows` of its result, and only indexes its sources.

    `count(*sources, **params)` is the whole result's length along `axis(**params)`.
    """

    def divided(reference: _Reference, /, *sources: Array, **params: Any) -> Array | Answer:
        if "rows" in params:  # one such reference has called another
            return reference(*sources, **params)
        length = count(*sources, **params)
        return _answer(lambda rows: reference(*sources, **params, rows=rows), length, axis(**params), sources[0].size)

    return _decorator(divided)


def local(reach: Callable[..., int] = lambda **_: 0, axis: int | None = 0, multiple: int = 1) -> Callable[[_R], _R]:
    """Decorate a reference whose row n depends only on its sources' rows within `reach(**params)` of n.

    The sources are broadcast. An `axis` of None means the longest. A parameter `origin` is moved with the strip.
    """

    def divided(reference: _Reference, /, *sources: LazyArray, **params: Any) -> Answer:
        shape, margin = np.broadcast_shapes(*(source.shape for source in sources)), reach(**params)
        along = int(np.argmax(shape)) if axis is None else axis

        def compute(rows: slice) -> Answer:
            first = max(rows.start - margin, 0)
            read = _along(along, slice(first, rows.stop + margin))
            moved = {"origin": np.add(params["origin"], (first, 0, 0))} if "origin" in params else {}
            parts = (source.convert(np.broadcast_to(source.stored, shape)[read]) for source in sources)
            answer = Answer.of(reference(*parts, **params | moved))
            return _cut(answer, along, slice(rows.start - first, rows.stop - first)) if margin else answer

        return _answer(compute, shape[along], along, math.prod(shape), multiple)

    return _decorator(divided)


def pointwise(reference: _R) -> _R:
    """Decorate a reference whose rows depend only on the same rows of its sources."""
    divided = local()(reference)
    divided.__dict__["is_pointwise"] = True
    return divided


def only_moves(reference: _R) -> _R:
    """Decorate a reference that makes no new values, and so can run before its sources are converted."""

    def divided(_: _Reference, /, *sources: LazyArray, **params: Any) -> Answer:
        batch = {"batch": [each.stored for each in params["batch"]]} if "batch" in params else {}
        result = Answer.of(reference(*(source.stored for source in sources), **params | batch)).values
        axis, convert = int(np.argmax(result.shape)), sources[0].convert
        return _answer(lambda rows: convert(result[_along(axis, rows)]), result.shape[axis], axis, result.size)

    return _decorator(divided)(reference)


def _decorator(divided: _Reference) -> Callable[[_R], _R]:
    def decorate(reference: _R) -> _R:
        @functools.wraps(reference)
        def either(*sources: Array, **params: Any) -> Array | Answer:
            if isinstance(sources[0], LazyArray):
                return divided(reference, *sources, **params)
            return reference(*sources, **params)

        return cast(_R, takes_lazy_arrays(either))

    return decorate


def _answer(compute: Callable[[slice], Array | Answer], length: int, axis: int, read: int, multiple: int = 1) -> Answer:
    """A first row shows the result's other axes, and raises at once if the parameters are wrong."""
    first = Answer.of(compute(slice(0, min(length, 1))))
    shape = (*first.shape[:axis], length, *first.shape[axis + 1 :])
    parts = split(length, max(read, math.prod(shape)), multiple)
    return LazyAnswer(shape, axis, parts, lambda start, stop: Answer.of(compute(slice(start, stop))), multiple)


def _along(axis: int, part: slice) -> Where:
    return (*[slice(0, None)] * axis, part)


def _cut(answer: Answer, axis: int, part: slice) -> Answer:
    values = answer.values[_along(axis, part)]
    return Answer(values, answer.ties and _moved(answer.ties, answer.shape, values.shape, axis, -part.start))


def _moved(ties: Ties, old: tuple[int, ...], new: tuple[int, ...], axis: int, shift: int) -> Ties:
    """Shift ties along an axis into an array of another shape, and drop those that leave it."""
    index = np.array(np.unravel_index(ties.at, old))
    index[axis] += shift
    inside = (index[axis] >= 0) & (index[axis] < new[axis])
    return Ties(np.asarray(np.ravel_multi_index(tuple(index[:, inside]), new)), ties.options[:, inside], ties.span)
