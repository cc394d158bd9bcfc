"""Functions built from the primitives. LLVM would call a scalar library routine for each lane.

The coefficients are minimax fits; the errors stated include float32 rounding.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Sequence

from augprim.compiler.expr.expression import (
    Expr,
    Operand,
    clamp,
    const,
    from_bits,
    lies_within,
    maximum,
    minimum,
    quotient,
    rint,
    select,
    to_bits,
    to_float,
    to_int,
)
from augprim.compiler.expr.primitives import ROUNDER

TINY = 1e-30  # a divisor that stands in for zero

_ARCTANGENT = (-0.33331659, 0.199627037, -0.139765806, 0.0979423026, -0.0577735275, 0.0230400909, -0.00435539295)
_SINE = (3.14159264, -5.16771009, 2.55007766, -0.59829216, 0.0776594083)
_POWER_OF_TWO = (1.0, 0.693147203, 0.240226479, 0.0555033255, 0.00961843638, 0.00133988521, 0.000153535994)
_LOGARITHM = (
    *(1.442695, -0.721347199, 0.48091028, -0.360716264, 0.28793909),
    *(-0.238675673, 0.21521229, -0.208933886, 0.129264276),
)
_EXPONENT_ROUNDER = ROUNDER + 127  # a sum with it ends in the bits of an exponent
_ROOT_OF_A_HALF = 0x3F3504F3  # as bits


def lerp(start: Operand, end: Operand, share: Operand) -> Expr:
    return (to_float(end) - start) * share + start


def total(terms: Iterable[Expr]) -> Expr:
    result: Expr = functools.reduce(operator.add, terms)
    return result


def weighted(values: Iterable[Expr], weights: Iterable[Operand]) -> Expr:
    """Sum the products, leaving out those whose weight is the number 0."""
    pairs = zip(values, weights, strict=True)
    return total(value * weight for value, weight in pairs if isinstance(weight, Expr) or weight)


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """Evaluate a polynomial whose coefficients start with the lowest power."""
    result = to_float(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + coefficient
    return result


def atan2(y: Expr, x: Expr) -> Expr:
    """Compute the angle in radians, within 4e-7; 0 where both are 0."""
    ratio = quotient(minimum(abs(x), abs(y)), maximum(abs(x), abs(y), TINY))
    square = ratio * ratio
    angle = ratio * square * polynomial(square, _ARCTANGENT) + ratio
    angle = select(abs(y) > abs(x), math.pi / 2 - angle, angle)
    angle = select(x < 0, math.pi - angle, angle)
    return select(y < 0, -angle, angle)


def sinpi(x: Expr) -> Expr:
    """sin(pi * x), within 2e-7, and exactly 0 at whole numbers."""
    whole = rint(x)
    rest = x - whole
    return from_bits(to_bits(rest * polynomial(rest * rest, _SINE)) ^ (to_int(whole) << 31))


def sinc(x: Expr) -> Expr:
    return select(abs(x) < 1e-4, 1.0, sinpi(x) / (math.pi * x))


def exp2(x: Expr) -> Expr:
    """Compute 2^x to a relative error of 2e-7. It is 0 below -126.5, and at most 2^127."""
    x = clamp(x, -127.0, 127.0)
    rounded = x + _EXPONENT_ROUNDER
    return polynomial(x - (rounded - _EXPONENT_ROUNDER), _POWER_OF_TWO) * from_bits(to_bits(rounded) << 23)


def exp(x: Expr) -> Expr:
    return exp2(x * math.log2(math.e))


def log2(x: Expr) -> Expr:
    """Compute the logarithm of a positive finite number, subnormal ones too, to a relative error of 2e-7."""
    # Scaling makes a subnormal number normal. Where it cannot overflow, it needs no test.
    scaled = const(True) if lies_within(x, 0, 2.0**100) else x < 2.0**-126
    # Split into a power of two and a factor around 1, which keeps the precision where the logarithm is near 0.
    bits = to_bits(select(scaled, x * 2.0**24, x)) + ((127 << 23) - _ROOT_OF_A_HALF)
    exponent = to_float((bits >> 23) - select(scaled, 127 + 24, 127))
    rest = from_bits((bits & (2**23 - 1)) + _ROOT_OF_A_HALF) - 1
    return rest * polynomial(rest, _LOGARITHM) + exponent


def power(base: Expr, exponent: Expr) -> Expr:
    """Raise `base` to an exponent of at least 0. A negative base counts as 0, and 0 to the power of 0 is 1."""
    return select(base > 0, exp2(exponent * log2(base)), to_float(exponent == 0))
