"""Builds LLVM IR as text, with Python's operators and `with` blocks.

llvmlite's own builder takes several times as long as this to write a kernel, and there are thousands of them.
"""

from __future__ import annotations

import contextlib
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

LINE = 64  # bytes of a cache line
BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "half": 16, "float": 32, "double": 64, "ptr": 64}
_FLOATS = {"half": "f16", "float": "f32", "double": "f64"}

Operand: TypeAlias = "Value | float"


def type_name(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


class Value:
    """A scalar (`lanes` is 0) or a vector. Integers are signed; a number or scalar beside a vector is broadcast."""

    __slots__ = ("element", "function", "lanes", "name")

    def __init__(self, function: Function, element: str, lanes: int, name: str) -> None:
        self.function, self.element, self.lanes, self.name = function, element, lanes, name

    @property
    def type(self) -> str:
        return type_name(self.element, self.lanes)

    @property
    def suffix(self) -> str:
        """The type as it appears in the name of an overloaded intrinsic."""
        return (f"v{self.lanes}" if self.lanes else "") + _FLOATS.get(self.element, self.element)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Operand) -> Value:
        """Convert a number to a constant of this type, or broadcast a scalar to this many lanes."""
        if not isinstance(other, Value):
            return self.function.const(other, self.element, self.lanes)
        return other.splat(self.lanes) if self.lanes and not other.lanes else other

    def binary(self, op: str, other: Operand, result: str | None = None) -> Value:
        b = self.like(other)
        a = b.like(self)
        return self.function.emit(result or a.element, a.lanes, f"{op} {a}, {b.name}")

    def _arithmetic(self, op: str, other: Operand) -> Value:
        return self.binary(f"f{op}" if self.element in _FLOATS else op, other)

    def _compare(self, relation: str, other: Operand) -> Value:
        integer = relation if relation == "eq" else f"s{relation}"
        return self.binary(f"fcmp o{relation}" if self.element in _FLOATS else f"icmp {integer}", other, "i1")

    def __add__(self, other: Operand) -> Value:
        """Add numbers, or advance a pointer by bytes."""
        if isinstance(other, int) and other == 0:
            return self
        if self.element != "ptr":
            return self._arithmetic("add", other)
        offset = other if isinstance(other, Value) else f"i64 {other}"
        return self.function.emit("ptr", 0, f"getelementptr i8, {self}, {offset}")

    def __sub__(self, other: Operand) -> Value:
        return self._arithmetic("sub", other)

    def __rsub__(self, other: Operand) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Value:
        return self if isinstance(other, int) and other == 1 else self._arithmetic("mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.binary("fdiv", other)

    def __neg__(self) -> Value:
        return self.function.emit(self.element, self.lanes, f"fneg {self}")

    def __floordiv__(self, other: Operand) -> Value:
        """Divide integers that are not negative."""
        return self.binary("udiv", other)

    def __mod__(self, other: Operand) -> Value:
        return self.binary("urem", other)

    def __and__(self, other: Operand) -> Value:
        return self.binary("and", other)

    def __or__(self, other: Operand) -> Value:
        return self.binary("or", other)

    def __xor__(self, other: Operand) -> Value:
        return self.binary("xor", other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __lshift__(self, other: Operand) -> Value:
        return self.binary("shl", other)

    def __rshift__(self, other: Operand) -> Value:
        """Shift in zeros, whatever the sign."""
        return self.binary("lshr", other)

    def __lt__(self, other: Operand) -> Value:
        return self._compare("lt", other)

    def __le__(self, other: Operand) -> Value:
        return self._compare("le", other)

    def __gt__(self, other: Operand) -> Value:
        return self._compare("gt", other)

    def __ge__(self, other: Operand) -> Value:
        return self._compare("ge", other)

    def equals(self, other: Operand) -> Value:
        return self._compare("eq", other)

    def select(self, then: Value, otherwise: Operand) -> Value:
        return self.function.emit(then.element, then.lanes, f"select {self}, {then}, {then.like(otherwise)}")

    def intrinsic(self, name: str, *others: Operand) -> Value:
        return self.function.call(f"llvm.{name}.{self.suffix}", self.element, self.lanes, self, *map(self.like, others))

    def min(self, other: Operand) -> Value:
        """Return the smaller value. If either is a NaN, the result is `other`."""
        return (self < other).select(self, other) if self.element in _FLOATS else self.intrinsic("smin", other)

    def max(self, other: Operand) -> Value:
        return (self > other).select(self, other) if self.element in _FLOATS else self.intrinsic("smax", other)

    def clamp(self, low: Operand, high: Operand) -> Value:
        return self.max(low).min(high)

    def rounded_up(self, power_of_two: int) -> Value:
        return (self + (power_of_two - 1)) & -power_of_two

    def reduce(self, op: str) -> Value:
        return self.function.call(f"llvm.vector.reduce.{op}.{self.suffix}", self.element, 0, self)

    def fold(self, combine: Callable[[Value, Value], Value]) -> Value:
        """Combine the halves of a vector until a scalar is left. Unlike `reduce`, this fixes the order."""
        return self.lane(0) if self.lanes == 1 else combine(*self.split(self.lanes // 2)).fold(combine)

    def to(self, element: str, unsigned: bool = False) -> Value:
        """Convert to another type. A float loses its fraction, and must fit."""
        if element == self.element:
            return self
        wider = BITS[element] > BITS[self.element]
        if "ptr" in (element, self.element):
            op = "inttoptr" if element == "ptr" else "ptrtoint"
        elif self.element in _FLOATS:
            op = "fptosi" if element not in _FLOATS else "fpext" if wider else "fptrunc"
        else:
            sign = "u" if unsigned else "s"
            op = f"{sign}itofp" if element in _FLOATS else "trunc" if not wider else "zext" if unsigned else "sext"
        return self.function.emit(element, self.lanes, f"{op} {self} to {type_name(element, self.lanes)}")

    def frozen(self) -> Value:
        """Make an undefined result, such as that of a float which does not fit, some value that can be clamped."""
        return self.function.emit(self.element, self.lanes, f"freeze {self}")

    def view(self, element: str) -> Value:
        """Reinterpret the bits as values of another type."""
        lanes = self.lanes * BITS[self.element] // BITS[element]
        if element == self.element:
            return self
        return self.function.emit(element, lanes, f"bitcast {self} to {type_name(element, lanes)}")

    def splat(self, lanes: int) -> Value:
        first = self.function.emit(self.element, 1, f"insertelement <1 x {self.element}> poison, {self}, i32 0")
        return first.shuffle([0] * lanes)

    def shuffle(self, indices: Sequence[int], other: Operand | None = None) -> Value:
        """Select lanes by index, counting through this vector and then `other`. An index of -1 leaves any value."""
        second = f"{self.type} poison" if other is None else self.like(other)
        mask = ", ".join("i32 poison" if index < 0 else f"i32 {index}" for index in indices)
        text = f"shufflevector {self}, {second}, <{len(indices)} x i32> <{mask}>"
        return self.function.emit(self.element, len(indices), text)

    def split(self, lanes: int) -> list[Value]:
        return [self.shuffle(range(start, start + lanes)) for start in range(0, self.lanes, lanes)]

    def lane(self, index: int | Value) -> Value:
        position = index if isinstance(index, Value) else f"i32 {index}"
        return self.function.emit(self.element, 0, f"extractelement {self}, {position}")

    def load(self, element: str, lanes: int = 0, volatile: bool = False) -> Value:
        return self.function.emit(
            element, lanes, f"load {'volatile ' * volatile}{type_name(element, lanes)}, {self}, align 1"
        )

    def store(self, value: Value, volatile: bool = False) -> None:
        self.function.do(f"store {'volatile ' if volatile else ''}{value}, {self}, align 1")


def join(parts: Sequence[Value]) -> Value:
    """Concatenate any number of scalars, or a power of two of vectors, into one vector."""
    first = parts[0]
    if not first.lanes:
        joined = Value(first.function, first.element, len(parts), "poison")
        for index, part in enumerate(parts):
            joined = first.function.emit(first.element, len(parts), f"insertelement {joined}, {part}, i32 {index}")
        return joined
    if len(parts) == 1:
        return first
    low, high = join(parts[: len(parts) // 2]), join(parts[len(parts) // 2 :])
    return low.shuffle(range(2 * low.lanes), high)


class Variable:
    """A mutable value. It starts on the stack, and LLVM moves it to a register."""

    def __init__(self, initial: Value) -> None:
        self._initial = initial
        self._slot = initial.function.on_stack(initial.type)
        self.set(initial)

    def get(self) -> Value:
        return self._slot.load(self._initial.element, self._initial.lanes)

    def set(self, value: Operand) -> None:
        self._slot.store(self._initial.like(value))


class Function:
    """A function that takes pointers and returns an i32, which is 0 unless `leave` gives another."""

    def __init__(self, name: str, pointers: int, far_locality: int = 2) -> None:
        self.name, self._far_locality = name, far_locality
        self.arguments = [Value(self, "ptr", 0, f"%argument{index}") for index in range(pointers)]
        self.declarations: dict[str, str] = {}
        self._stack: list[str] = []
        self._body: list[str] = []
        self._numbers = itertools.count()

    def __str__(self) -> str:
        head = f"define i32 @{self.name}({', '.join(map(str, self.arguments))}) #0 {{"
        return "\n".join([head, *self._stack, *self._body, "ret i32 0", "}"])

    def do(self, text: str) -> None:
        self._body.append(text)

    def emit(self, element: str, lanes: int, text: str) -> Value:
        name = f"%v{next(self._numbers)}"
        self._body.append(f"{name} = {text}")
        return Value(self, element, lanes, name)

    def const(self, number: float, element: str = "i64", lanes: int = 0) -> Value:
        text = _literal(number, element)
        return Value(self, element, lanes, f"splat ({element} {text})" if lanes else text)

    def vector(self, numbers: Sequence[float], element: str) -> Value:
        entries = ", ".join(f"{element} {_literal(number, element)}" for number in numbers)
        return Value(self, element, len(numbers), f"<{entries}>")

    def call(self, name: str, element: str, lanes: int, *arguments: Value) -> Value:
        """Call an intrinsic or a function of the C library. The result of one that is "void" must not be used."""
        result = type_name(element, lanes)
        self.declarations[name] = f"declare {result} @{name}({', '.join(argument.type for argument in arguments)})"
        text = f"call {result} @{name}({', '.join(map(str, arguments))})"
        if element != "void":
            return self.emit(element, lanes, text)
        self.do(text)
        return Value(self, element, 0, "")

    def copy(self, target: Value, source: Value, size: Value | int) -> None:
        size = size if isinstance(size, Value) else self.const(size)
        self.call("llvm.memcpy.p0.p0.i64", "void", 0, target, source, size, self.const(0, "i1"))

    def fill(self, target: Value, byte: int, size: Value) -> None:
        self.call("llvm.memset.p0.i64", "void", 0, target, self.const(byte, "i8"), size, self.const(0, "i1"))

    def prefetch(self, address: Value, locality: int = 3) -> None:
        self.call("llvm.prefetch.p0", "void", 0, address, *(self.const(flag, "i32") for flag in (0, locality, 1)))

    def prefetch_all(self, address: Value, size: int = 1) -> None:
        """Prefetch `size` bytes of a later row, into the cache that suits the CPU for that."""
        for line in range(0, size, LINE):
            self.prefetch(address + line, self._far_locality)

    def on_stack(self, type_: str, alignment: int = 8) -> Value:
        name = f"%v{next(self._numbers)}"
        self._stack.append(f"{name} = alloca {type_}, align {alignment}")
        return Value(self, "ptr", 0, name)

    def buffer(self, size: int) -> Value:
        return self.on_stack(f"[{size} x i8]", LINE)

    def leave(self, status: Value | int) -> None:
        """Return from the generated function."""
        self.do(f"ret {status if isinstance(status, Value) else f'i32 {status}'}\n{self._label()}:")

    @contextlib.contextmanager
    def when(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        then, after = self._label(), self._label()
        self.do(f"br {condition}, label %{then}, label %{after}{', !prof !0' if rarely else ''}\n{then}:")
        yield
        self.do(f"br label %{after}\n{after}:")

    @contextlib.contextmanager
    def repeat(self) -> Iterator[Variable]:
        """Run the block at least once, and again as long as it leaves the variable true."""
        again, top, after = Variable(self.const(1, "i1")), self._label(), self._label()
        self.do(f"br label %{top}\n{top}:")
        yield again
        self.do(f"br {again.get()}, label %{top}, label %{after}\n{after}:")

    @contextlib.contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """Count in i64 from `start` while below `stop`. The block runs at least once."""
        counter = Variable(start if isinstance(start, Value) else self.const(start))
        with self.repeat() as again:
            index = counter.get()
            yield index
            following = index + step
            counter.set(following)
            again.set(following < stop)

    @contextlib.contextmanager
    def overlapping(self, last: Value, step: int) -> Iterator[Value]:
        """Count from 0 by `step` up to `last`, which always comes last itself. The block is emitted once."""
        start = Variable(self.const(0))
        with self.repeat() as again:
            with self.loop(start.get(), last + 1, step) as index:
                yield index
            again.set(index < last)
            start.set(last)

    def _label(self) -> str:
        return f"b{next(self._numbers)}"


def module(*functions: Function) -> str:
    declarations = {name: text for function in functions for name, text in function.declarations.items()}
    footer = [
        'attributes #0 = { nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" }',
        '!0 = !{!"branch_weights", i32 1, i32 2000}',
    ]
    return "\n".join([*map(str, functions), *declarations.values(), *footer])


def _literal(number: float, element: str) -> str:
    if element == "ptr":
        return "null"
    if element not in _FLOATS:
        half = 0 if element == "i1" else 1 << (BITS[element] - 1)  # LLVM wants integers signed
        return str((int(number) + half) % 2 ** BITS[element] - half)
    exact = struct.unpack("f", struct.pack("f", number))[0] if element == "float" else number
    return f"0x{struct.pack('>d', exact).hex()}"
