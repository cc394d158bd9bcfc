"""Parameters that are numbers or choices: how an op declares them, and how the caller's values are checked.

Each takes one value for the batch or one for each sample. For a vector the rank decides, never the length.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import math
import os
import random
from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.batches.devices import CPU, is_on_a_gpu
from augprim.batches.ragged_batch import Batch
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import Expr, pixel
from augprim.compiler.expr.primitives import BOOL, FLOAT, INT
from augprim.compiler.expr.random_numbers import mix_seed

REQUIRED = inspect.Parameter.empty
FLOAT_MAX = float(np.finfo(np.float32).max)
INT_MAX = 2**31 - 1
PER_CHANNEL = -1  # as a size: a value for each channel, or one for them all

_ACCEPTED = {FLOAT: frozenset((float, int)), INT: frozenset((int,)), BOOL: frozenset((bool, int))}
_NOUNS = {FLOAT: "a number", INT: "an integer", BOOL: "0, 1 or a bool"}
# Exact, since a rounded zero would push an edge out of the image.
_RIGHT_ANGLES: dict[float, tuple[float, float]] = {0: (1, 0), 90: (0, 1), 180: (-1, 0), 270: (0, -1), 360: (1, 0)}

# A generator of our own leaves the program's streams alone. A forked worker would repeat its parent's draws.
_seeds = random.Random()
os.register_at_fork(after_in_child=_seeds.seed)


@dataclasses.dataclass(frozen=True)
class Number:
    """A number or a vector of `size` numbers, in low..high. It is a run-time value, so no new value recompiles.

    `derive` maps the caller's value to the values that the kernel gets, of the `derived` types, in float64 and once for
    each sample. A `planned` number shapes the work instead, and never reaches the kernel.
    """

    type: str
    low: float
    high: float
    default: Any = REQUIRED
    size: int | None = None
    rows: int | None = None  # the vector is given as so many rows
    derive: Callable[[Any], Sequence[float]] | None = None
    derived: tuple[str, ...] = (FLOAT,)
    planned: bool = False
    excludes_low: bool = False  # `low` is then the next float above the bound that the caller is told of
    name: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether the kernel gets the caller's number or flat vector as it is."""
        return self.derive is None and self.rows is None

    def width(self, channels: int) -> int | None:
        return channels if self.size == PER_CHANNEL else self.size

    def slot_types(self, channels: int) -> list[str]:
        return list(self.derived) if self.derive else [self.type] * (self.width(channels) or 1)

    def traced(self, first_slot: int, channels: int) -> Expr | tuple[Expr, ...]:
        limited = self.derive is None and self.type != BOOL and max(-self.low, self.high) < FLOAT_MAX
        bounds = (self.low, self.high) if limited else None
        values = [leaves.parameter(first_slot + n, type_, bounds) for n, type_ in enumerate(self.slot_types(channels))]
        if self.size == PER_CHANNEL and self.derive is None:
            return pixel(values)
        return values[0] if len(values) == 1 else tuple(values)

    def slots(self, value: Any, count: int, channels: int) -> list[Any]:
        """Check `value`. Return for each slot a number that all samples share, or a list with one for each."""
        if self.size is None and type(value) in _ACCEPTED[self.type] and self.low <= value <= self.high:
            return [value] if self.derive is None else list(self.derive(value))
        if self.size and type(value) in (tuple, list) and len(value) == self.width(channels) and self._is_vector(value):
            return list(value if self.derive is None else self.derive(list(value)))
        if self.size is None and type(value) is list and len(value) == count and self._all_fit(value):
            per_sample = True
        elif isinstance(value, Batch):
            value, per_sample = self._checked(self._entries(value, count, channels), count, self.width(channels))
        else:
            value, per_sample = self._checked(to_python(self.name, value), count, self.width(channels))
        if not per_sample:
            return list(self.derive(value)) if self.derive else [value] if self.size is None else value
        if self.derive is None and self.size is None:
            return [value]
        if not count:
            return [[] for _ in self.slot_types(channels)]
        return list(map(list, zip(*(value if self.derive is None else map(self.derive, value)), strict=True)))

    def each(self, value: Any, count: int, channels: int = 1) -> list[Any]:
        """Check the value of a planned number. Return each sample's. A vector is a tuple; a default of None stays."""
        if value is None and self.default is None:
            return [None] * count
        if count > 1 and type(value) is np.ndarray and self.size is not None:
            return list(map(tuple, self.table(value, count).tolist()))
        slots = self.slots(value, count, channels)
        if type(slots[0]) is not list:
            return [slots[0] if self.size is None else tuple(slots)] * count
        # A copy, since a planner keeps it, and the caller may change the list.
        return slots[0].copy() if self.size is None else list(zip(*slots, strict=True))

    def table(self, value: Any, count: int) -> NDArray[Any]:
        """Check the value of a planned number. Return a row for each sample."""
        dtype = np.float64 if self.type == FLOAT else np.int64
        shape = (count, self.rows, self.size // self.rows) if self.rows and self.size else (count, self.size)
        if type(value) is np.ndarray and value.shape == shape and not self.derive:
            # Checked as a whole. What fails is gone through again below, for the message.
            takes = value.dtype.kind in ("iuf" if self.type == FLOAT else "iu")
            if takes and count and self.low <= value.min().item() and value.max().item() <= self.high:
                return value.astype(dtype).reshape(count, -1)
        slots = self.slots(value, count, 1)
        table = np.empty((count, len(slots)), dtype)
        for column, slot in enumerate(slots):
            table[:, column] = slot
        return table

    def _entries(self, given: Batch, count: int, channels: int) -> list[Any]:
        """Read a Batch as one value for each sample. N numbers must never pass for one vector of N."""
        entries: list[Any] = to_python(self.name, given)
        check_count(self.name, entries, count)
        if self.size == PER_CHANNEL and not given.ndim:
            return [[entry] * channels for entry in entries]
        rank = 0 if self.size is None else 1 if self.rows is None else 2
        if count and given.ndim != rank:
            raise ValueError(f"{self.name} must have samples of rank {rank}, but sample 0 has shape {given.shape[0]}")
        return entries

    def _checked(self, value: Any, count: int, width: int | None) -> tuple[Any, bool]:
        if not isinstance(value, list):
            self._check_all([value], "")
            if width is not None and self.size != PER_CHANNEL:
                raise ValueError(f"{self.name} must have {width} values, not one")
            return value if width is None else [value] * width, False
        if width is None:
            check_count(self.name, value, count)
            return self._check_all(value, " (sample {})"), True
        rows = [to_python(self.name, entry) for entry in value]
        if self.rows is not None:
            rows = self._joined(rows)
        if any(isinstance(row, list) for row in rows) or not (rows or count):
            check_count(self.name, rows, count)
            return [self._check_vector(row, width, f" (sample {n})") for n, row in enumerate(rows)], True
        return self._check_vector(rows, width, ""), False

    def _joined(self, entries: list[Any]) -> list[Any]:
        """Flatten one matrix into a vector, or a list of matrices into a list of vectors."""
        assert self.size is not None and self.rows is not None
        shape = (self.rows, self.size // self.rows)
        array = np.array(entries, object)
        if entries and (array.shape[-2:] != shape or array.ndim > 3):
            raise ValueError(f"{self.name} must have {shape[0]} rows of {shape[1]} values, not {entries!r}")
        return list(array.reshape(*array.shape[:-2], self.size).tolist()) if entries else []

    def _check_vector(self, values: Any, width: int, where: str) -> list[Any]:
        if not isinstance(values, list) or len(values) != width:
            raise ValueError(f"{self.name} must have {width} values, not {values!r}{where}")
        return self._check_all(values, where)

    def _is_vector(self, values: Sequence[Any]) -> bool:
        accepted, low, high = _ACCEPTED[self.type], self.low, self.high
        for value in values:
            if type(value) not in accepted or not low <= value <= high:
                return False
        return self.rows is None

    def _all_fit(self, values: list[Any]) -> bool:
        """Check the usual case with no loop in Python. NaN slips past min and max, but not past the sum."""
        if not values or not _ACCEPTED[self.type].issuperset(map(type, values)):
            return False
        return bool(self.low <= min(values) and max(values) <= self.high and not math.isnan(sum(values)))

    def _check_all(self, values: list[Any], where: str) -> list[Any]:
        if self._all_fit(values):
            return values
        values, accepted = [to_python(self.name, value) for value in values], _ACCEPTED[self.type]
        for index, value in enumerate(values):
            if type(value) not in accepted:
                raise TypeError(f"{self.name} must be {_NOUNS[self.type]}, not {value!r}{where.format(index)}")
            if not self.low <= value <= self.high:
                raise ValueError(f"{self.name} must be {self._range()}, not {value!r}{where.format(index)}")
        return values

    def _range(self) -> str:
        low, high = (f"{end:g}" if self.type == FLOAT else str(end) for end in (self.low, self.high))
        if self.excludes_low:
            above = f"above {math.nextafter(self.low, -math.inf):g}"
            return f"{above} and at most {high}" if self.high < FLOAT_MAX else f"finite and {above}"
        if self.high < FLOAT_MAX:
            return f"in {low}..{high}"
        return "finite" if self.low <= -FLOAT_MAX else f"finite and at least {low}"


@dataclasses.dataclass(frozen=True)
class Seed(Number):
    """The seed of a random op. None stands for a new one in every call."""

    def slots(self, value: Any, count: int, channels: int) -> list[Any]:
        if value is None:
            value = _seeds.getrandbits(64)
        elif isinstance(value, (list, tuple)):
            value = [_seeds.getrandbits(64) if entry is None else entry for entry in value]
        return Number.slots(self, value, count, channels)


@dataclasses.dataclass(frozen=True)
class Choice:
    """One of a few options. It changes the shape of the code, so each option is a kernel of its own."""

    options: tuple[Any, ...]
    default: Any = REQUIRED
    name: str = ""

    def each(self, value: Any, count: int) -> list[Any]:
        value = to_python(self.name, value)
        if not isinstance(value, list):
            return [self._checked(value)] * count
        check_count(self.name, value, count)
        return [self._checked(to_python(self.name, entry)) for entry in value]

    def _checked(self, value: Any) -> Any:
        if type(value) is not type(self.options[0]) or value not in self.options:
            raise ValueError(f"{self.name} must be one of {', '.join(map(repr, self.options))}, not {value!r}")
        return value


@dataclasses.dataclass(frozen=True)
class IntegerChoice(Choice):
    """A choice of any integer from the first of `options` to the last."""

    def _checked(self, value: Any) -> Any:
        return Number(INT, self.options[0], self.options[-1], name=self.name).slots(value, 1, 1)[0]


@dataclasses.dataclass(frozen=True)
class Switch(Choice):
    """A flag that is compiled in, so that the kernel which has it off pays nothing for it."""

    def _checked(self, value: Any) -> Any:
        return bool(Number(BOOL, 0, 1, name=self.name).slots(value, 1, 1)[0])


@dataclasses.dataclass(frozen=True)
class TextChoice(Choice):
    """A choice of any string."""

    def _checked(self, value: Any) -> Any:
        if not isinstance(value, str):
            raise TypeError(f"{self.name} must be a string, not {value!r}")
        return value


RPP_COMPAT: Any = Switch((False, True), False, "rpp_compat")


def shared_packer(numbers: Sequence[Number], channels: int, numpy: bool = True) -> Callable[[tuple[Any, ...]], Any]:
    """Return generated code that checks and packs plain values which all samples share. For others it gives 0.

    NumPy's numbers count as plain, unless `numpy` is False.
    """
    from augprim.host import arguments

    if not all(number.is_plain for number in numbers):
        return lambda values: 0
    kinds = (arguments.NumberKind(n.type, n.low, n.high, n.width(channels), n.size == PER_CHANNEL) for n in numbers)
    return functools.partial(arguments.packer(), arguments.number_recipe(kinds, numpy))


def groups_by_choice(
    declared: Sequence[Choice], settings: dict[str, Any], count: int
) -> list[tuple[tuple[Any, ...], NDArray[np.int64]]]:
    """Return each combination of options that was chosen, with the samples that chose it."""
    members: dict[tuple[Any, ...], list[int]] = {}
    choices = [choice.each(settings[choice.name], count) for choice in declared]
    if count and all(each.count(each[0]) == count for each in choices):
        return [(tuple(each[0] for each in choices), np.arange(count))]
    for sample, *chosen in zip(range(count), *choices, strict=True):
        members.setdefault(tuple(chosen), []).append(sample)
    return [(chosen, np.array(samples)) for chosen, samples in members.items()]


def to_python(name: str, value: Any) -> Any:
    """Convert the outermost layer of `value` to a Python list, number or string."""
    if type(value) in (list, float, int):
        return value
    if isinstance(value, Batch) and value.device == CPU:
        return [sample.tolist() for sample in value]
    if isinstance(value, Batch) or is_on_a_gpu(value):
        raise ValueError(f"{name} must be on the host: reading it from the GPU would wait for the stream")
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple | range | list) else value


def check_count(name: str, values: Sized, count: int) -> None:
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} entries for a batch of {count}: give one, or one for each sample")


# These give Any so that an op can annotate each parameter with the traced type that its body sees.


def real(low: float = -FLOAT_MAX, high: float = FLOAT_MAX, **options: Any) -> Any:
    return Number(FLOAT, low, min(high, FLOAT_MAX), **options)


def above(low: float, high: float = FLOAT_MAX, **options: Any) -> Any:
    return real(math.nextafter(low, math.inf), high, excludes_low=True, **options)


def integer(low: int = -INT_MAX, high: int = INT_MAX, **options: Any) -> Any:
    return Number(INT, low, high, **options)


def flag(default: Any = False, **options: Any) -> Any:
    return Number(BOOL, 0, 1, default, **options)


def choice(*options: Any, default: Any = REQUIRED) -> Any:
    return Choice(options, default)


def compiled_in(low: int, high: int = INT_MAX) -> Any:
    """Declare an integer that shapes the code, so that each value is a kernel of its own."""
    return IntegerChoice((low, high))


def random_seed() -> Any:
    """Declare an integer of up to 64 bits, which the kernel gets as the two halves of a `random_numbers.Key`."""
    return Seed(INT, 0, 2**64 - 1, default=None, derive=mix_seed, derived=(INT, INT))


def angle_in_degrees(**options: Any) -> Any:
    """Declare an angle, which the kernel gets as its cosine and sine."""
    return real(derive=_cosine_and_sine, derived=(FLOAT, FLOAT), **options)


def _cosine_and_sine(degrees: float) -> tuple[float, float]:
    degrees %= 360
    return _RIGHT_ANGLES.get(degrees) or (math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
