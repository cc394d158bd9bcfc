"""Traced values: a small, straight-line language of float32, int32 and boolean expressions.

Equal expressions are one object, so identity finds common subexpressions. A pixel is an expression too: arithmetic
on it acts on each channel.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn, ParamSpec, TypeAlias

import numpy as np

from augprim.compiler.expr.primitives import (
    BOOL,
    FLOAT,
    INT,
    NUMPY_TYPES,
    PRIMITIVES,
    WHOLE_RANGE,
    Bounds,
    is_finite,
    result_bounds,
)

Operand: TypeAlias = "Expr | float"
P = ParamSpec("P")

LEVELS = 255
# From a loaded value to levels: for floats, U16 and I16.
_TO_LEVELS = {float(np.float32(LEVELS / span)) for span in (1, 2**16 - 1, 2**15 - 1)}


class Expr:
    """One node. `op` is a primitive, "const", "pixel" or a leaf of `leaves`; `value` tells leaves apart."""

    __slots__ = ("__weakref__", "args", "bounds", "op", "type", "value")
    __hash__ = object.__hash__  # defining == would take it away
    __array_ufunc__ = None  # so that np.float32(2) * expr comes to us

    def __init__(self, op: str, type_: str, args: tuple[Expr, ...], value: Any, bounds: Bounds) -> None:
        self.op, self.type, self.args, self.value, self.bounds = op, type_, args, value, bounds

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a traced value has no truth value, since the op runs once for all pixels: "
            "use select(condition, a, b), minimum, maximum, & and | in place of if, min, max, and, or"
        )

    def __iter__(self) -> Iterator[Expr]:
        if self.op != "pixel":
            raise TypeError("only a pixel has channels")
        return iter(self.args)

    def __repr__(self) -> str:
        return f"<{self.op} {self.type}{'' if self.value is None else f' {self.value}'}>"

    def __add__(self, other: Operand) -> Expr:
        return _add(self, other)

    def __radd__(self, other: Operand) -> Expr:
        return _add(self, other)

    def __sub__(self, other: Operand) -> Expr:
        return _subtract(self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return _subtract(other, self)

    def __mul__(self, other: Operand) -> Expr:
        return _multiply(self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return _multiply(self, other)

    def __truediv__(self, other: Operand) -> Expr:
        """Division by a number multiplies by its reciprocal."""
        return _on_floats("div", self, other) if isinstance(other, Expr) else _divide_by(self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return _on_floats("div", other, self)

    def __floordiv__(self, other: int) -> Expr:
        return _floor_divide(self, other)

    def __neg__(self) -> Expr:
        return _negate(self)

    def __abs__(self) -> Expr:
        return _absolute(self)

    def __and__(self, other: Expr | int) -> Expr:
        return _bitwise("and", self, other)

    def __or__(self, other: Expr | int) -> Expr:
        return _bitwise("or", self, other)

    def __xor__(self, other: Expr | int) -> Expr:
        return _bitwise("xor", self, other)

    def __invert__(self) -> Expr:
        return _bitwise("xor", self, True if self.type == BOOL else -1)

    def __lshift__(self, other: Expr | int) -> Expr:
        return _bitwise("shl", self, other)

    def __rshift__(self, other: Expr | int) -> Expr:
        """A logical shift: zeros come in."""
        return _bitwise("shr", self, other)

    def __lt__(self, other: Operand) -> Expr:
        return _compare("lt", self, other)

    def __le__(self, other: Operand) -> Expr:
        return _compare("le", self, other)

    def __gt__(self, other: Operand) -> Expr:
        return _compare("lt", other, self)

    def __ge__(self, other: Operand) -> Expr:
        return _compare("le", other, self)

    def __eq__(self, other: Operand) -> Expr:  # type: ignore[override]
        return _compare("eq", self, other)

    def __ne__(self, other: Operand) -> Expr:  # type: ignore[override]
        return ~_compare("eq", self, other)


_nodes: weakref.WeakValueDictionary[tuple[Any, ...], Expr] = weakref.WeakValueDictionary()
_nodes_lock = threading.Lock()


def node(op: str, type_: str, args: tuple[Expr, ...] = (), value: Any = None, bounds: Bounds | None = None) -> Expr:
    """Return the one node with this content. A primitive of constants is folded."""
    if op in PRIMITIVES and all(arg.op == "const" for arg in args):
        with np.errstate(all="ignore"):
            return const(PRIMITIVES[op](*(np.array([a.value], NUMPY_TYPES[a.type]) for a in args))[0], type_)
    limits = None if op == "const" or bounds == WHOLE_RANGE[type_] else bounds  # said or unsaid, no limit is the same
    # repr tells -0.0 from 0.0, and makes NaN equal to itself.
    key = (op, type_, tuple(map(id, args)), repr(value), limits)
    found = _nodes.get(key)
    if found is None:
        if bounds is None:
            bounds = result_bounds(op, type_, [arg.bounds for arg in args]) if op in PRIMITIVES else WHOLE_RANGE[type_]
        with _nodes_lock:
            found = _nodes.setdefault(key, Expr(op, type_, args, value, bounds))
    return found


def const(value: Any, type_: str | None = None) -> Expr:
    if type_ is None:
        type_ = BOOL if isinstance(value, bool | np.bool_) else INT if isinstance(value, int | np.integer) else FLOAT
    # An integer may be written as its unsigned bit pattern.
    number = (int(value) + 2**31) % 2**32 - 2**31 if type_ == INT else NUMPY_TYPES[type_](value).item()
    return node("const", type_, (), number, (number, number) if number == number else None)


def pixel(channels: Iterable[Operand]) -> Expr:
    args = tuple(map(_traced, channels))
    return node("pixel", args[0].type, args)


def is_const(expr: Expr, value: float) -> bool:
    return expr.op == "const" and bool(expr.value == value)


def lies_within(expr: Expr, low: float, high: float) -> bool:
    return is_finite(expr.bounds) and low <= expr.bounds[0] and expr.bounds[1] <= high


def each_channel(function: Callable[P, Expr]) -> Callable[P, Expr]:
    @functools.wraps(function)
    def broadcast(*args: P.args, **kwargs: P.kwargs) -> Expr:
        counts = {len(arg.args) for arg in args if isinstance(arg, Expr) and arg.op == "pixel"}
        if not counts:
            return function(*args, **kwargs)
        if len(counts) > 1:
            raise TypeError("pixels with different numbers of channels do not mix")
        call: Callable[..., Expr] = function
        return pixel(
            call(*(arg.args[channel] if isinstance(arg, Expr) and arg.op == "pixel" else arg for arg in args))
            for channel in range(counts.pop())
        )

    return broadcast


def _traced(operand: Operand) -> Expr:
    return operand if isinstance(operand, Expr) else const(operand)


def _promoted(first: Operand, second: Operand) -> tuple[Expr, Expr]:
    a, b = _traced(first), _traced(second)
    if a.type == b.type:
        return a, b
    convert = to_float if FLOAT in (a.type, b.type) else to_int
    return convert(a), convert(b)


def is_step_to_levels(expr: Expr) -> bool:
    """Tell whether this is a value of some depth, times the factor that makes levels of it."""
    return expr.op == "mul" and expr.type == FLOAT and expr.args[1].op == "const" and expr.args[1].value in _TO_LEVELS


def _fuses(product: Expr) -> bool:
    # The step to levels is always rounded, so that equal inputs cancel exactly.
    return product.op == "mul" and product.type == FLOAT and not is_step_to_levels(product)


@each_channel
def _add(first: Operand, second: Operand) -> Expr:
    a, b = _promoted(first, second)
    if is_const(b, 0):
        return a
    for product, other in ((b, a), (a, b)):
        if _fuses(product):
            return node("fma", FLOAT, (*product.args, other))
    return node("add", a.type, (a, b))


@each_channel
def _subtract(first: Operand, second: Operand) -> Expr:
    a, b = _promoted(first, second)
    if _fuses(b):
        return node("fma", FLOAT, (b.args[0], -b.args[1], a))
    return a + -b if _fuses(a) or b.op == "const" else node("sub", a.type, (a, b))


@each_channel
def _multiply(first: Operand, second: Operand) -> Expr:
    a, b = _promoted(first, second)
    if a.op == "const":
        a, b = b, a
    return a if is_const(b, 1) else node("mul", a.type, (a, b))


@each_channel
def _divide_by(a: Expr, divisor: float) -> Expr:
    if divisor == LEVELS and is_step_to_levels(a) and a.args[0].op == "to_float":
        return _multiply(a.args[0], a.args[1].value / LEVELS)  # a 16-bit value's share of white, in one step
    return _multiply(a, 1 / divisor)


@each_channel
def _floor_divide(a: Expr, divisor: int) -> Expr:
    if a.type != INT or a.bounds[0] < 0 or divisor < 1:
        raise TypeError("// takes an integer that cannot be negative and a positive constant; else use floor(a / b)")
    return a if divisor == 1 else node("idiv", INT, (a, const(divisor)))


@each_channel
def _negate(a: Expr) -> Expr:
    return node("neg", FLOAT, (a,)) if a.type == FLOAT else node("sub", INT, (const(0), to_int(a)))


@each_channel
def _absolute(a: Expr) -> Expr:
    if a.bounds[0] >= 0:
        return a
    return node("abs", FLOAT, (a,)) if a.type == FLOAT else maximum(a, -a)


@each_channel
def _bitwise(op: str, first: Operand, second: Operand) -> Expr:
    a, b = _promoted(first, second)
    if a.type == FLOAT:
        raise TypeError(f"'{op}' takes integers or conditions, not floats")
    return node(op, a.type, (a, b))


@each_channel
def _compare(op: str, first: Operand, second: Operand) -> Expr:
    a, b = _promoted(first, second)
    if a.type == BOOL:
        a, b = to_int(a), to_int(b)
    if op == "lt" and is_finite(a.bounds) and is_finite(b.bounds) and a.bounds[0] >= b.bounds[1]:
        return const(False)
    return node(op, BOOL, (a, b))


@each_channel
def _on_floats(op: str, *operands: Operand) -> Expr:
    return node(op, FLOAT, tuple(map(to_float, operands)))


@each_channel
def _extreme(op: str, first: Operand, second: Operand) -> Expr:
    a, b = _promoted(first, second)
    if is_finite(a.bounds) and is_finite(b.bounds):
        if a.bounds[1] <= b.bounds[0]:
            return a if op == "min" else b
        if b.bounds[1] <= a.bounds[0]:
            return b if op == "min" else a
    return node(op, a.type, (a, b))


def minimum(*operands: Operand) -> Expr:
    """Pick the smallest operand. A NaN in the first gives way to the others."""
    return _traced(functools.reduce(functools.partial(_extreme, "min"), operands))


def maximum(*operands: Operand) -> Expr:
    """Pick the largest operand. A NaN in the first gives way to the others."""
    return _traced(functools.reduce(functools.partial(_extreme, "max"), operands))


def clamp(value: Operand, low: Operand, high: Operand) -> Expr:
    """Limit `value` to low..high. NaN gives `low`."""
    return minimum(maximum(value, low), high)


@each_channel
def saturate(value: Operand) -> Expr:
    """Clamp to 0..1, which costs a GPU nothing."""
    a = to_float(value)
    return a if lies_within(a, 0, 1) else node("saturate", FLOAT, (a,))


@each_channel
def select(condition: Expr, then: Operand, otherwise: Operand) -> Expr:
    """Pick `then` where the condition holds, else `otherwise`. Both are computed."""
    if condition.type != BOOL:
        raise TypeError("select takes a condition, such as a < b")
    a, b = _promoted(then, otherwise)
    if condition.op == "const" or a is b:
        return a if a is b or condition.value else b
    return node("select", a.type, (condition, a, b))


@each_channel
def shortcut(is_needed: Expr, value: Expr, known: Operand) -> Expr:
    """Give `value`, which must equal `known` wherever it is not needed. There a schedule may skip computing it."""
    return node("shortcut", value.type, (is_needed, *_promoted(value, known)))


@each_channel
def known_within(value: Expr, low: float, high: float) -> Expr:
    """State bounds of a primitive that intervals cannot show, to spare a clamp. Rewriting the graph forgets them."""
    return node(value.op, value.type, value.args, bounds=(low, high))


def unless_nan(quick: Expr, careful: Expr) -> Expr:
    """Give `quick`, but `careful` where that is NaN. Both are made of gathers, and `careful` costs only there."""
    return _on_floats("unless_nan", quick, careful)


def quotient(dividend: Operand, divisor: Operand) -> Expr:
    """Divide quickly, within 2 units in the last place, by a divisor in 2^-126..2^126. Devices may differ in it."""
    return _on_floats("quotient", dividend, divisor)


def sqrt(value: Operand) -> Expr:
    return _on_floats("sqrt", value)


def floor(value: Operand) -> Expr:
    return _on_floats("floor", value)


def rint(value: Operand) -> Expr:
    """Round to the nearest whole float, ties to even."""
    return _on_floats("rint", value)


@each_channel
def to_float(value: Operand) -> Expr:
    a = _traced(value)
    if a.type == BOOL:
        return select(a, 1.0, 0.0)
    return a if a.type == FLOAT else node("to_float", FLOAT, (a,))


@each_channel
def to_int(value: Operand) -> Expr:
    """Round to the nearest integer, ties to even. NaN and values beyond 32 bits give some integer."""
    a = _traced(value)
    if a.type == BOOL:
        return select(a, 1, 0)
    if a.op == "to_float" and lies_within(a, -(2**24), 2**24):
        return a.args[0]
    return a if a.type == INT else node("to_int", INT, a.args if a.op == "rint" else (a,))


@each_channel
def to_bits(value: Expr) -> Expr:
    return node("to_bits", INT, (to_float(value),))


@each_channel
def from_bits(value: Expr) -> Expr:
    return node("from_bits", FLOAT, (to_int(value),))
