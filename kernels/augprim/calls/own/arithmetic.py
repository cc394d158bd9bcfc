"""Python's and NumPy's meaning of each operation, in the primitives. Every number is a float32 here.

Our own ops know the range of what they pass to `math_functions`. These take any sign, as their namesakes do.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from augprim.calls.own.errors import Mistake
from augprim.compiler.expr import expression, math_functions
from augprim.compiler.expr.expression import Expr, const, floor, maximum, minimum, select, to_float, to_int
from augprim.compiler.expr.primitives import BOOL

_MOST_FACTORS = 64  # of a power that is multiplied out


def divide(a: Expr, b: Expr) -> Expr:
    # A product with a rounded reciprocal could leave 82 / 41 just short of 2.
    is_exact = b.op == "const" and abs(math.frexp(b.value)[0]) == 0.5 and 2.0**-126 <= abs(b.value) <= 2.0**126
    return a / b.value if is_exact else a / b


def floor_divide(a: Expr, b: Expr) -> Expr:
    return floor(divide(a, b))


def remainder(a: Expr, b: Expr) -> Expr:
    return a - floor_divide(a, b) * b


def log2(x: Expr) -> Expr:
    if x.bounds[0] > 0:
        return math_functions.log2(x)
    return select(x > 0, math_functions.log2(x), select(x == 0, -math.inf, math.nan))


def power(base: Expr, exponent: Expr) -> Expr:
    if exponent.op == "const" and exponent.value == 0.5:
        return expression.sqrt(base)
    if exponent.op == "const" and exponent.value.is_integer() and abs(exponent.value) <= _MOST_FACTORS:
        result = const(1.0)
        for bit in f"{abs(int(exponent.value)):b}":
            result = result * result * base if bit == "1" else result * result
        return result if exponent.value >= 0 else 1 / result
    at_zero = select(exponent < 0, math.inf, to_float(exponent == 0))
    size = select(abs(base) > 0, math_functions.exp2(exponent * math_functions.log2(abs(base))), at_zero)
    if base.bounds[0] >= 0:
        return size
    sign = select(floor(exponent) == exponent, 1 - 2 * remainder(exponent, const(2.0)), math.nan)
    return size * select(base < 0, sign, 1.0)


def cos(x: Expr) -> Expr:
    return math_functions.sinpi(0.5 - abs(x) / math.pi)


def sin(x: Expr) -> Expr:
    return math_functions.sinpi(x / math.pi)


def where(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    if condition.type != BOOL:
        raise Mistake("where takes a condition first, such as src > 128, and not a number")
    return select(condition, then, otherwise)


def invert(condition: Expr) -> Expr:
    if condition.type != BOOL:
        raise Mistake("~ takes a condition, in brackets: ~(a < b). The negative of a picture is 255 - src")
    return ~condition


def _bitwise(join: Callable[[Expr, Expr], Expr], neutral: int) -> Callable[[Expr, Expr], Expr]:
    def joined(a: Expr, b: Expr) -> Expr:
        if a.type == b.type == BOOL:
            return join(a, b)
        # Left to NVRTC, this step would hide a maximum from the guard in `cuda.source.expressions.Scope.stored`.
        for value, other in ((a, b), (b, a)):
            if expression.is_const(other, neutral):
                return expression.rint(value)
        return to_float(join(to_int(a), to_int(b)))

    return joined


def _logical(join: Callable[[Expr, Expr], Expr]) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: join(*(each if each.type == BOOL else each != 0 for each in (a, b)))


def _two_to_the(count: Expr) -> Expr:
    return expression.from_bits((to_int(expression.clamp(count, 0, 127)) + 127) << 23)


def _on_numbers(function: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda *operands: function(*map(to_float, operands))


_OF_NUMBERS: dict[str, Callable[..., Expr]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": divide,
    "floor_divide": floor_divide,
    "remainder": remainder,
    "power": power,
    "negative": operator.neg,
    "positive": lambda x: x,
    "absolute": abs,
    "fabs": abs,
    "square": lambda x: x * x,
    "sign": lambda x: to_float(x > 0) - to_float(x < 0),
    "left_shift": lambda a, count: expression.rint(a) * _two_to_the(count),
    "right_shift": lambda a, count: floor_divide(expression.rint(a), _two_to_the(count)),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "minimum": minimum,
    "maximum": maximum,
    "floor": floor,
    "ceil": lambda x: -floor(-x),
    "rint": expression.rint,
    "sqrt": expression.sqrt,
    "hypot": lambda a, b: expression.sqrt(a * a + b * b),
    "exp": math_functions.exp,
    "exp2": math_functions.exp2,
    "log": lambda x: log2(x) * math.log(2),
    "log2": log2,
    "log10": lambda x: log2(x) * math.log10(2),
    "log1p": lambda x: log2(1 + x) * math.log(2),
    "sin": sin,
    "cos": cos,
    "tan": lambda x: sin(x) / cos(x),
    "tanh": lambda x: 1 - 2 / (math_functions.exp(2 * x) + 1),
    "arctan": lambda x: math_functions.atan2(x, const(1.0)),
    "arctan2": math_functions.atan2,
    "radians": lambda x: x * (math.pi / 180),
    "deg2rad": lambda x: x * (math.pi / 180),
}
# By NumPy's names. Each takes and gives single values, not pixels.
OPERATIONS: dict[str, Callable[..., Expr]] = {name: _on_numbers(each) for name, each in _OF_NUMBERS.items()} | {
    "where": where,
    "invert": invert,
    "logical_not": lambda x: ~x if x.type == BOOL else x == 0,
    "logical_and": _logical(operator.and_),
    "logical_or": _logical(operator.or_),
    "bitwise_and": _bitwise(operator.and_, -1),
    "bitwise_or": _bitwise(operator.or_, 0),
    "bitwise_xor": _bitwise(operator.xor, 0),
}
