"""What a function under `augprim.define` may use besides Python's operators, `abs`, `round` and `sum`.

Each function takes values, numbers, or tuples with one for each channel, and acts on each channel, in float32.
NumPy's functions of the same meaning, such as `np.exp`, `np.where` and `np.clip`, work too.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Literal

from augprim.calls.own import declarations, random_draws
from augprim.calls.own.errors import Mistake
from augprim.calls.own.pictures import Picture
from augprim.calls.own.values import Operand, Value, apply, parts_of
from augprim.calls.parameters import FLOAT_MAX, PER_CHANNEL, REQUIRED
from augprim.compiler.expr import random_numbers

__all__ = [
    "Picture",
    "Value",
    "atan2",
    "ceil",
    "clamp",
    "cos",
    "exp",
    "floor",
    "lerp",
    "log",
    "log2",
    "maximum",
    "minimum",
    "normal",
    "number",
    "pixel",
    "sin",
    "sqrt",
    "tanh",
    "uniform",
    "where",
]


def number(
    default: float | Sequence[float] | None = None,
    *,
    low: float | None = None,
    high: float | None = None,
    size: int | Literal["channels"] | None = None,
) -> Any:
    """Declare a parameter, as in `alpha=number(1, low=0, high=20)`. Without a `default` it is required.

    Each call checks the range. `size` makes it a vector; with "channels", one number for each channel or one for all.
    """
    if size not in (None, "channels") and not (type(size) is int and size > 0):
        raise ValueError(f'size must be a positive integer or "channels", not {size!r}')
    options: dict[str, Any] = {} if size is None else {"size": PER_CHANNEL if size == "channels" else size}
    options["low"] = -FLOAT_MAX if low is None else max(float(low), -FLOAT_MAX)
    options["high"] = FLOAT_MAX if high is None else float(high)
    if not options["low"] <= options["high"]:
        raise ValueError(f"low must be at most high, not {low} and {high}")
    return declarations.number("the parameter", REQUIRED if default is None else default, **options)


def pixel(*channels: Value | float) -> Value:
    """Join single values into one with so many channels. A tuple does as well, except in arithmetic with a number."""
    return Value(parts_of(channels))


def where(condition: Value | bool, then: Operand, otherwise: Operand) -> Value:
    """Give `then` where the condition holds, else `otherwise`. Both are computed."""
    return apply("where", condition, then, otherwise)


def minimum(*values: Operand) -> Value:
    """Give the least of the values, channel by channel. `minimum(*src)` is the least channel."""
    return _extreme("minimum", values)


def maximum(*values: Operand) -> Value:
    """Give the greatest of the values, channel by channel. `maximum(*src)` is the greatest channel."""
    return _extreme("maximum", values)


def _extreme(name: str, values: Sequence[Operand]) -> Value:
    if not values or (len(values) == 1 and not (isinstance(values[0], Value) and len(values[0]) == 1)):
        raise Mistake(f"{name} takes each value as an argument: write {name}(a, b), or {name}(*values)")
    return functools.reduce(functools.partial(apply, name), values[1:], apply("positive", values[0]))


def clamp(value: Operand, low: Operand = 0, high: Operand = 255) -> Value:
    """Limit `value` to low..high. NaN gives `low`."""
    return minimum(maximum(value, low), high)


def lerp(start: Operand, end: Operand, share: Operand) -> Value:
    """Go `share` of the way from `start` to `end`."""
    return apply("subtract", end, start) * share + start


def floor(value: Operand) -> Value:
    return apply("floor", value)


def ceil(value: Operand) -> Value:
    return apply("ceil", value)


def sqrt(value: Operand) -> Value:
    return apply("sqrt", value)


def exp(value: Operand) -> Value:
    """e to the power of `value`. It is 0 below -88 and for NaN, and at most 2^127."""
    return apply("exp", value)


def log(value: Operand) -> Value:
    """The natural logarithm of a finite value: -inf at 0, and NaN below."""
    return apply("log", value)


def log2(value: Operand) -> Value:
    return apply("log2", value)


def sin(radians: Operand) -> Value:
    return apply("sin", radians)


def cos(radians: Operand) -> Value:
    return apply("cos", radians)


def tanh(value: Operand) -> Value:
    return apply("tanh", value)


def atan2(y: Operand, x: Operand) -> Value:
    """The angle of the point (x, y) in radians; 0 where both are 0."""
    return apply("arctan2", y, x)


def uniform(seed: object, per: Literal["value", "pixel", "sample"] = "value") -> Value:
    """Draw between 0 and 1, anew for each value, pixel or sample. `seed` is the function's parameter of that name."""
    return random_draws.drawn(random_numbers.uniform, seed, per)


def normal(seed: object, per: Literal["value", "pixel", "sample"] = "value") -> Value:
    """Draw as `uniform` does, with the mean 0 and the standard deviation 1."""
    return random_draws.drawn(random_numbers.normal, seed, per)
