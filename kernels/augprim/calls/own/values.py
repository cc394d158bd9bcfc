"""The values that a user's function computes with. Each holds our expressions, one for each channel, and hides them."""

from __future__ import annotations

import contextvars
import dataclasses
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from augprim.calls.own.arithmetic import OPERATIONS
from augprim.calls.own.errors import Mistake, NeedsConstants, Unsupported
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr, const

Operand: TypeAlias = "Value | float | np.number[Any] | Sequence[Value | float] | NDArray[Any]"

_MOST_OPERATIONS = 20_000  # loops are unrolled, and the time to compile grows faster than the code
_ONE_PIXEL = "the function sees one pixel, and not the picture as an array"


@dataclasses.dataclass
class Tracing:
    """One run of a user's function."""

    channels: int  # of its pictures
    integers: dict[Expr, str] = dataclasses.field(default_factory=dict)  # the parameters that could be compiled in
    operations: int = 0
    draws: int = 0


tracing: contextvars.ContextVar[Tracing | None] = contextvars.ContextVar("tracing", default=None)


def _operator(name: str) -> Callable[[Value, Operand], Value]:
    return lambda self, other: apply(name, self, other)


def _reflected(name: str) -> Callable[[Value, Operand], Value]:
    return lambda self, other: apply(name, other, self)


class Value:
    """A float32 or a condition that is known only when the op runs, or one of them for each channel.

    Operators act on each channel. `r, g, b = value`, `value[0]`, `len(value)` and `sum(value)` take the channels.
    """

    __slots__ = ("_parts", "_tracing")
    __hash__ = object.__hash__  # defining == would take it away

    def __init__(self, parts: Sequence[Expr]) -> None:
        self._parts, self._tracing = tuple(parts), tracing.get()

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _operator("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _operator("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _operator("power"), _reflected("power")
    __and__, __rand__ = _operator("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _operator("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _operator("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _operator("left_shift"), _reflected("left_shift")
    __rshift__, __rrshift__ = _operator("right_shift"), _reflected("right_shift")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return apply("equal", self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return apply("not_equal", self, other)

    def __neg__(self) -> Value:
        return apply("negative", self)

    def __pos__(self) -> Value:
        return apply("positive", self)

    def __abs__(self) -> Value:
        return apply("absolute", self)

    def __invert__(self) -> Value:
        return apply("invert", self)

    def __floor__(self) -> Value:
        return apply("floor", self)

    def __ceil__(self) -> Value:
        return apply("ceil", self)

    def __round__(self, digits: int = 0) -> Value:
        return apply("rint", self * 10.0**digits) / 10.0**digits

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[Value]:
        return (Value([part]) for part in parts_of(self))

    def __getitem__(self, index: Any) -> Value:
        """Take a channel, as `value[0]` or `value[..., 0]`, or several, as `value[..., ::-1]`."""
        if isinstance(index, tuple) and len(index) == 2 and index[0] is Ellipsis:
            index = index[1]
            if isinstance(index, slice | list):
                places = range(len(self))[index] if isinstance(index, slice) else index
                return Value(parts_of([self[place] for place in places]))
        if isinstance(index, tuple | slice | list):
            raise Mistake(f"{_ONE_PIXEL}. src[0] is a channel; src.near(dx, dy) and src.sample(x, y) read other pixels")
        if not -len(self) <= (index := index.__index__()) < len(self):
            is_grey = len(self) == 1 and self._tracing is not None and self._tracing.channels == 1
            raise (Unsupported if is_grey else Mistake)(f"it takes channel {index} of a value that has {len(self)}")
        return Value([parts_of(self)[index]])

    def __repr__(self) -> str:
        return f"<a traced value of {len(self)} channel{'s' * (len(self) > 1)}>"

    # Python asks for these where it needs the number itself.

    def __bool__(self) -> bool:
        return bool(
            self._known(
                "if, while, and, or, not, min() and max() cannot decide on a value that is known only when the op "
                "runs. Use expr.where(condition, a, b), (a < b) & (b < c), |, ~, expr.minimum and expr.maximum"
            )
        )

    def __index__(self) -> int:
        number = self._known(
            "a count, an index or an offset must be known when the op is compiled: make it a constant, or a parameter "
            "with an integer default. To round, use expr.floor; to read at a computed place, src.sample(x, y)"
        )
        if not float(number).is_integer():
            raise Mistake(f"a count, an index or an offset must be an integer, not {number}")
        return int(number)

    def __float__(self) -> float:
        if len(self) == 1 and self._parts[0].op == "const":
            return float(self._parts[0].value)
        raise Mistake(
            "float() and the math module need a number, but this value is known only when the op runs. "
            "Use the function of augprim.expr, such as expr.exp for math.exp"
        )

    def _known(self, remedy: str) -> Any:
        unknown = [leaf for leaf in graph.ordered(parts_of(self)) if not leaf.args and leaf.op != "const"]
        if len(self) == 1 and not unknown:
            return self._parts[0].value
        if unknown and self._tracing is not None and all(leaf in self._tracing.integers for leaf in unknown):
            raise NeedsConstants(frozenset(self._tracing.integers[leaf] for leaf in unknown))
        raise Mistake(remedy)

    def __setitem__(self, index: object, value: NoReturn) -> None:
        raise Mistake("a value cannot be changed. Use expr.where(condition, a, b), or return (r, g, b)")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise Mistake(f"{_ONE_PIXEL}, and a value cannot be put into an array or index one. Use a tuple, or expr.where")

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Operand, **options: object) -> Value:
        if method != "__call__" or options or ufunc.__name__ not in OPERATIONS:
            raise Mistake(f"this use of np.{ufunc.__name__} is not in the expression language; see help(augprim.expr)")
        return apply(ufunc.__name__, *operands)

    def __array_function__(self, function: Any, types: object, operands: Sequence[Operand], options: object) -> Value:
        if function is np.where and len(operands) == 3:
            return apply("where", *operands)
        if function is np.clip and len(operands) == 3 and not options:
            low = operands[0] if operands[1] is None else apply("maximum", *operands[:2])
            return apply("positive", low) if operands[2] is None else apply("minimum", low, operands[2])
        if function in (np.round, np.around) and len(operands) == 1 and not options:
            return apply("rint", *operands)
        raise Mistake(f"np.{function.__name__} does not apply: {_ONE_PIXEL}. sum(src) adds its channels")


def _no_such_attribute(self: Value, name: str) -> NoReturn:
    if name.startswith("_") or not hasattr(np.ndarray, name):
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
    raise Mistake(
        f".{name} does not apply: {_ONE_PIXEL}. Values are float32 levels; an input has .width and .height, "
        "sum(src) adds its channels, and augprim.expr has the functions"
    )


Value.__getattr__ = _no_such_attribute  # type: ignore[attr-defined]  # out of sight, so that type checkers find typos


def parts_of(operand: object) -> tuple[Expr, ...]:
    """Return the expression of each channel of a value, of a number, or of a sequence of those."""
    if isinstance(operand, Value):
        # Its reads were made for another format or another op, and might leave this one's picture.
        if operand._tracing is not tracing.get() and any(part.op != "const" for part in operand._parts):
            raise Mistake("a value was kept from an earlier run of the function. Do not store or cache values")
        return operand._parts
    if isinstance(operand, np.ndarray) and operand.ndim <= 1:
        operand = operand.tolist()
    if isinstance(operand, bool | np.bool_):
        return (const(operand),)
    if isinstance(operand, numbers.Real):
        with np.errstate(over="ignore"):
            return (const(float(operand)),)
    if isinstance(operand, tuple | list) and operand:
        channels = [parts_of(each) for each in operand]
        if any(len(each) != 1 for each in channels):
            raise Mistake("each entry of a tuple of channels must be one value, such as src[0], and not a whole pixel")
        return tuple(part for (part,) in channels)
    if isinstance(operand, np.ndarray):
        raise Mistake(f"an array of shape {operand.shape} cannot be used: {_ONE_PIXEL}. Pass it as a second picture")
    raise Mistake(f"a value, a number or a tuple with one for each channel is needed, not {operand!r}")


def count(operations: int) -> None:
    if (state := tracing.get()) is not None:
        state.operations += operations
        check_operations(state.operations)


def check_operations(operations: int) -> None:
    if operations > _MOST_OPERATIONS:
        raise Unsupported(
            f"it takes more than {_MOST_OPERATIONS} operations for a pixel, counting each channel and each turn of "
            "a loop. Use a smaller window, or two ops, such as one across and one down"
        )


def apply(name: str, *operands: Operand) -> Value:
    """Apply one of the `OPERATIONS` to each channel. A single value serves every channel."""
    parts = [parts_of(operand) for operand in operands]
    channels = max(map(len, parts))
    if any(len(each) not in (1, channels) for each in parts):
        raise Mistake(f"values with {' and '.join(str(len(each)) for each in parts)} channels do not mix")
    count(channels)
    return Value([OPERATIONS[name](*(each[n % len(each)] for each in parts)) for n in range(channels)])
