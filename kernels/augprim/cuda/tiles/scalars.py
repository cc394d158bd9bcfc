"""Arithmetic on numbers that are known only when a call is made. It writes host code, as LLVM IR.

Tiles are sized with it. The operators mean what they do in Python, and plain numbers mix in and stay plain.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from augprim.host.llvm import ir

Num: TypeAlias = Any  # a Scalar or a plain number

_ELEMENTS = {"i8": "i64", "i4": "i32", "u4": "i32", "f8": "double"}


class Scalar:
    """An int64, a float64 or a condition. Divisors must be positive."""

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    @property
    def is_float(self) -> bool:
        return self.value.element == "double"

    def __bool__(self) -> bool:
        raise TypeError("a Scalar is not known yet: use `where`")

    def __add__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__add__, self, other)

    def __mul__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__mul__, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__sub__, self, other)

    def __rsub__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__sub__, other, self)

    def __neg__(self) -> Scalar:
        return _apply(ir.Value.__sub__, 0, self)

    def __abs__(self) -> Scalar:
        return Scalar(self.value.intrinsic("fabs"))

    def __truediv__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__truediv__, self * 1.0, other)

    def __rtruediv__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__truediv__, other, self * 1.0)

    def __floordiv__(self, other: Num) -> Scalar:
        """Divide and round down. The result is an integer, also of floats."""
        if not self.is_float and isinstance(other, int) and other.bit_count() == 1:
            return Scalar(self.value.binary("ashr", other.bit_length() - 1))
        return _apply(_floor_quotient, self, other)

    def __rfloordiv__(self, other: Num) -> Scalar:
        return _apply(_floor_quotient, other, self)

    def __mod__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__sub__, self, self // other * other)

    def __and__(self, other: Num) -> Scalar:
        return Scalar(self.value & _value(other))

    def __or__(self, other: Num) -> Scalar:
        return Scalar(self.value | _value(other))

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Scalar:
        return Scalar(~self.value)

    def __lt__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__lt__, self, other)

    def __le__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__le__, self, other)

    def __gt__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__gt__, self, other)

    def __ge__(self, other: Num) -> Scalar:
        return _apply(ir.Value.__ge__, self, other)

    def equals(self, other: Num) -> Scalar:
        return _apply(ir.Value.equals, self, other)


def minimum(*numbers: Num) -> Num:
    return functools.reduce(lambda a, b: where(a < b, a, b), numbers)


def maximum(*numbers: Num) -> Num:
    return functools.reduce(lambda a, b: where(a > b, a, b), numbers)


def where(condition: Num, then: Num, otherwise: Num) -> Num:
    if not isinstance(condition, Scalar):
        return then if condition else otherwise
    return Scalar(condition.value.select(*_alike(condition.value.function, then, otherwise)))


def ceil(number: Scalar) -> Scalar:
    return Scalar(number.value.intrinsic("ceil").to("i64"))


class Variable:
    """A number that a loop changes. It keeps the type of its first value."""

    def __init__(self, function: ir.Function, initial: float) -> None:
        self._function = function
        self._variable = ir.Variable(*_alike(function, initial))

    def get(self) -> Scalar:
        return Scalar(self._variable.get())

    def set(self, number: Num) -> None:
        self._variable.set(_alike(self._function, number, self.get())[0])


class Record:
    """A struct or an array in memory, as a NumPy type describes it. A field that is a number reads as a Scalar."""

    def __init__(self, address: ir.Value, dtype: np.dtype[Any]) -> None:
        self.address, self._dtype = address, dtype

    def after(self, count: Num) -> Record:
        """Step over `count` records of this type."""
        return Record(self.address + _value(count * self._dtype.itemsize), self._dtype)

    def read(self) -> Scalar:
        loaded = self.address.load(_ELEMENTS[self._dtype.str[1:]])
        return Scalar(loaded if self._dtype.kind == "f" else loaded.to("i64", unsigned=self._dtype.kind == "u"))

    def write(self, number: Num) -> None:
        self.address.store(_alike(self.address.function, number)[0].to(_ELEMENTS[self._dtype.str[1:]]))

    def __getitem__(self, key: str | int) -> Any:
        part = self.field(key)
        return part if part._dtype.kind == "V" else part.read()

    def __setitem__(self, key: str | int, number: Num) -> None:
        self.field(key).write(number)

    def update(self, **numbers: Num) -> None:
        for name, number in numbers.items():
            self[name] = number

    def field(self, key: str | int) -> Record:
        if isinstance(key, int):
            return Record(self.address, self._dtype.base).after(key)
        assert self._dtype.fields is not None
        dtype, offset = self._dtype.fields[key][:2]
        return Record(self.address + offset, dtype)


def when(condition: Scalar) -> contextlib.AbstractContextManager[None]:
    return condition.value.function.when(condition.value)


@contextlib.contextmanager
def loop(function: ir.Function, start: Num, stop: Num) -> Iterator[Scalar]:
    first, end = _alike(function, start, stop)
    with function.when(first < end), function.loop(first, end) as index:
        yield Scalar(index)


def _value(number: Num) -> Any:
    return number.value if isinstance(number, Scalar) else number


def _alike(function: ir.Function, *numbers: Num) -> list[ir.Value]:
    has_float = any(number.is_float if isinstance(number, Scalar) else isinstance(number, float) for number in numbers)
    element = "double" if has_float else "i64"
    return [
        n.value.to(element, n.value.element == "i1") if isinstance(n, Scalar) else function.const(n, element)
        for n in numbers
    ]


def _apply(operation: Callable[[ir.Value, ir.Value], ir.Value], a: Num, b: Num) -> Scalar:
    return Scalar(operation(*_alike((a if isinstance(a, Scalar) else b).value.function, a, b)))


def _floor_quotient(a: ir.Value, b: ir.Value) -> ir.Value:
    if a.element == "double":
        return (a / b).intrinsic("floor").to("i64")
    # With the bits of a negative number inverted, before and after, the quotient rounds down. Zero would trap.
    sign = a.binary("ashr", 63)
    return ((a ^ sign) // b.max(1)) ^ sign
