"""Runs a rule that is written for one sample's plain numbers on many samples at once.

A number in which they differ is a `Column`. Where the rule branches on one and the samples disagree, they are parted,
and each part starts again. So a rule must have no effects, and what it gives may hold columns in place of numbers.
Code that takes such results can compute with them, but not branch: `largest`, `table` and `one_by_one` serve there.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import operator
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from augprim.batches.placement import Ints

MANY = 32  # samples; for fewer, a loop is quicker
_LEAST_PART = 8
_double = struct.Struct("d").pack
_EXACT = 2**53  # below this, int64 and float64 compute as Python does


class _Disagreement(Exception):
    """Has a label for each sample. Those of one label can go on together."""


def _furthest(values: NDArray[Any]) -> Any:
    return max(-values.item(values.argmin()), values.item(values.argmax()))


def _arithmetic(ufunc: np.ufunc, bound: Callable[[Any, Any], Any], neutral: int | None = None) -> tuple[Any, Any]:
    def compute(a: Any, b: Any) -> Column:
        if type(b) is int and b == neutral:
            return a  # type: ignore[no-any-return]
        a, left = (a.values, a.bound) if type(a) is Column else (a, abs(a))
        b, right = (b.values, b.bound) if type(b) is Column else (b, abs(b))
        if (most := bound(left, right)) is not None and most >= _EXACT:
            most = _furthest(ufunc(a, b, dtype=np.float64))  # which cannot wrap
        return Column(ufunc(a, b), most)

    return compute, compute if ufunc in (np.add, np.multiply) else lambda b, a: compute(a, b)


def _comparison(ufunc: np.ufunc) -> Any:
    def compare(a: Column, b: Any) -> bool:
        holds = ufunc(a.values, b.values if type(b) is Column else b)
        if 0 < (count := np.count_nonzero(holds)) < len(holds):
            raise _Disagreement(holds)
        return bool(count)

    return compare


class Column:
    """A number of each of some samples. None is further from 0 than `bound`."""

    __slots__ = ("bound", "values")

    def __init__(self, values: NDArray[Any], bound: float | None = None) -> None:
        self.values, self.bound = values, _furthest(values) if bound is None else bound
        if not self.bound < _EXACT:
            raise OverflowError("a column cannot hold numbers so large")

    __add__, __radd__ = _arithmetic(np.add, operator.add, 0)
    __sub__, __rsub__ = _arithmetic(np.subtract, operator.add, 0)
    __mul__, __rmul__ = _arithmetic(np.multiply, operator.mul, 1)
    __floordiv__, __rfloordiv__ = _arithmetic(np.floor_divide, lambda a, b: None)
    __truediv__, __rtruediv__ = _arithmetic(np.true_divide, lambda a, b: None)
    __mod__, __rmod__ = _arithmetic(np.remainder, lambda a, b: b)
    __lt__, __le__, __eq__ = map(_comparison, (np.less, np.less_equal, np.equal))
    __gt__, __ge__, __ne__ = map(_comparison, (np.greater, np.greater_equal, np.not_equal))

    def __neg__(self) -> Column:
        return Column(-self.values, self.bound)

    def __ceil__(self) -> Column:
        return Column(np.ceil(self.values).astype(np.int64), self.bound + 1)

    def __floor__(self) -> Column:
        return Column(np.floor(self.values).astype(np.int64), self.bound + 1)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> NoReturn:
        """What needs the very number parts the samples by it."""
        raise _Disagreement(self.values)

    __hash__ = __float__ = __index__


def clamped(value: Any, low: Any, high: Any) -> Any:
    """Do as `min(max(value, low), high)`, which would part the samples."""
    if type(value) is Column or type(high) is Column or type(low) is Column:
        value, low, high = [each.values if type(each) is Column else each for each in (value, low, high)]
        return Column(np.minimum(np.maximum(value, low), high))
    value = low if value < low else value
    return high if value > high else value


def largest(*values: Any) -> Any:
    """Do as `max`, over all samples too."""
    if Column in map(type, values):
        return max([each.values.item(each.values.argmax()) if type(each) is Column else each for each in values])
    return max(values)


def total(value: Any, sample: Any) -> Any:
    """Add a number up over the samples."""
    if type(value) is Column:
        return sum(value.values.tolist())
    return value * len(sample.values) if type(sample) is Column else value


def end_to_end(size: Any, sample: Any, start: int) -> tuple[Any, int]:
    """Lay out a `size` for each sample from `start` on. Return where each begins, and the end of all."""
    if type(sample) is not Column:
        return start, start + size
    sizes = size.values if type(size) is Column else np.full(len(sample.values), size)
    return Column(sizes.cumsum() - sizes + start), start + total(size, sample)


class Each:
    """A value for each sample, such as an option or a shape, which a column of samples can index too.

    The rows of an array stand for tuples.
    """

    __slots__ = ("_listed", "_take", "_values")

    def __init__(self, values: Sequence[Any] | NDArray[Any]) -> None:
        self._values = values
        self._listed = None if isinstance(values, np.ndarray) else values
        self._take: Callable[[Ints], Any] | None = None

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, sample: Any) -> Any:
        if type(sample) is not Column:
            return (self._listed or self.listed)[sample]
        self._take = self._take or _taker(self._values)
        return self._take(sample.values)

    @property
    def listed(self) -> Sequence[Any]:
        if self._listed is None:
            values = np.asarray(self._values)
            self._listed = values.tolist() if values.ndim == 1 else list(map(tuple, values.tolist()))
        return self._listed

    def of(self, samples: list[int]) -> Iterable[Any]:
        if isinstance(self._values, np.ndarray):
            return Each(self._values[samples]).listed
        return map(self._values.__getitem__, samples)


def _taker(values: Any) -> Callable[[Ints], Any]:
    """Make a function that gives the value of some samples, with columns where they differ."""
    if isinstance(values, np.ndarray):
        if values.ndim > 1 or values.dtype.names:
            fields = list(
                map(_taker, values.swapaxes(0, 1) if values.ndim > 1 else map(values.__getitem__, values.dtype.names))
            )
            return lambda members: tuple([field(members) for field in fields])
        bits, bound = values.view(np.int64), _furthest(values)
        if bits.item(bits.argmin()) == bits.item(bits.argmax()):
            return lambda members: values.item(0)

        def take(members: Ints) -> Any:
            own = bits[members]
            differ = len(own) == len(bits) or own[0] != own[-1] or np.count_nonzero(own != own[0])
            return Column(own.view(values.dtype), bound) if differ else values.item(members[0])

        return take
    first = values[0]
    if all(map(operator.is_, values, itertools.repeat(first))):  # equality would take -0.0 for 0
        return lambda members: first
    types = set(map(type, values))
    if types <= {int, float}:
        return _taker(np.array(values))
    if len(types) == 1 and isinstance(first, tuple | list) and len(set(map(len, values))) == 1:
        fields, make = list(map(_taker, zip(*values, strict=True))), getattr(first, "_make", type(first))
        return lambda members: make([field(members) for field in fields])
    numbers = {value: number for number, value in enumerate(values)}
    label = _taker(np.array(list(map(numbers.__getitem__, values))))
    return lambda members: values[label(members)]


def apply(rule: Callable[..., Any], count: int, arguments: Sequence[Each]) -> list[tuple[Any, Any]]:
    """Call `rule` with samples' indices and their `arguments`. Return each index or column of them, and its result.

    Columns come first. If anything fails, all samples go one by one, so that an error is that of the first.
    """
    if count < MANY:
        return list(enumerate(map(rule, range(count), *[each.listed for each in arguments])))
    made, parts, rest = [], [np.arange(count)], list[int]()
    with np.errstate(all="raise"):
        while parts:
            if len(members := parts.pop()) < _LEAST_PART:
                rest += members.tolist()
                continue
            samples = Column(members, count)
            try:
                made.append((samples, rule(samples, *[each[samples] for each in arguments])))
            except _Disagreement as disagreement:
                (labels,) = disagreement.args
                if labels.dtype != bool:
                    labels = np.unique(labels, return_inverse=True)[1]
                sizes = np.bincount(labels := labels.astype(np.intp))
                goes_on = (sizes >= _LEAST_PART) & (sizes < len(members))
                parts += [members[labels == label] for label in goes_on.nonzero()[0]]
                rest += members[~goes_on[labels]].tolist()
            except (ArithmeticError, TypeError, ValueError):
                made, parts, rest = [], [], list(range(count))
    if not rest:
        return made
    rest.sort()
    return made + list(zip(rest, map(rule, rest, *[each.of(rest) for each in arguments]), strict=True))


def table(rows: Sequence[Sequence[Any]], dtype: Any = np.int64) -> NDArray[Any]:
    """Make an array with a row for each sample. Each of `rows` starts with a sample, and columns of those are first."""
    blocks = []
    for row in itertools.takewhile(lambda row: type(row[0]) is Column, rows):
        blocks.append(block := np.empty((len(row), len(row[0].values)), dtype).T)
        for index, value in enumerate(row):
            block[:, index] = value.values if type(value) is Column else value
    if len(blocks) < len(rows):
        blocks.append(np.array(rows[len(blocks) :], dtype))
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def in_order(rows: Sequence[Sequence[Any]], width: int) -> Ints:
    """Do as `table` for rows of all samples, but put them in order, and leave the samples out."""
    found = table(rows) if rows else np.empty((0, 1 + width), np.int64)
    ordered = np.empty((len(found), width), np.int64)
    ordered[found[:, 0]] = found[:, 1:]
    return ordered


def floats(value: Any, sample: Any) -> bytes:
    """Pack a double for each sample."""
    if type(value) is Column:
        return value.values.astype(np.float64).tobytes()
    return _double(value) * len(sample.values) if type(sample) is Column else _double(value)


def packer(layout: str) -> Callable[..., bytes]:
    """Do as `struct.Struct(layout).pack` for q, d and whole words of x. The first field is a sample, or a column."""
    pack, codes = struct.Struct(layout).pack, list[str]()
    for count, code in re.findall(r"(\d*)(\w)", layout):
        codes += code * (int(count) // 8 if code == "x" else int(count or 1))
    places = [(place, code == "d") for place, code in enumerate(codes) if code != "x"]

    def packed(*fields: Any) -> bytes:
        if type(fields[0]) is not Column:
            return pack(*fields)
        records = np.zeros((len(fields[0].values), len(codes)), np.int64)
        views = records, records.view(np.float64)
        for (place, is_float), field in zip(places, fields, strict=True):
            if type(field) is Column:
                views[is_float][:, place] = field.values
            elif field or is_float:
                views[is_float][:, place] = field
        return records.tobytes()

    return packed


def parted(row: tuple[Any, ...], label: Any) -> list[tuple[int, Any]]:
    """Divide nested tuples that hold columns by a small number of each sample. Return each part behind its label."""
    if type(label) is not Column:
        return [(label, row)]

    def part(value: Any, chosen: NDArray[Any]) -> Any:
        if type(value) is Column:
            return Column(value.values[chosen], value.bound)
        return tuple([part(each, chosen) for each in value]) if isinstance(value, tuple) else value

    present = np.bincount(label.values).nonzero()[0].tolist()
    return [(own, part(row, label.values == own) if len(present) > 1 else row) for own in present]


def one_by_one(rows: Sequence[Any]) -> Sequence[Any]:
    """List the tuple of each sample, for rows as `table` takes them."""
    if type(rows[0][0]) is not Column:
        return rows
    listed: list[Any] = []
    for row in rows:
        listed += (_spread(row) or ()) if type(row[0]) is Column else (row,)
    return listed


def _spread(value: Any) -> Iterable[Any] | None:
    """Give each sample's value, or None if it holds no column."""
    if type(value) is Column:
        return list(value.values.tolist())
    is_record = dataclasses.is_dataclass(value)
    if not (is_record or isinstance(value, tuple | list)):
        return None
    fields = list(vars(value).values()) if is_record else value
    if not any(spread := list(map(_spread, fields))):
        return None
    each = [own or itertools.repeat(field) for own, field in zip(spread, fields, strict=True)]
    if is_record:
        return map(type(value), *each)
    tuples = zip(*each, strict=False)
    return map(functools.partial(tuple.__new__, type(value)), tuples) if hasattr(value, "_make") else tuples
