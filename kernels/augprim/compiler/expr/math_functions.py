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
    each_channel,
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
# A term less each, for powers of integers: the difference is about a 200th of a 16-bit step.
_SHORT_POWER_OF_TWO = (1.0, 0.693146978, 0.240222421, 0.0555073374, 0.00967151265, 0.00132647294)
_SHORT_LOGARITHM = (
    *(1.44269496, -0.721352788, 0.48092324, -0.360239639),
    *(0.287098782, -0.248876979, 0.234041779, -0.145810569),
)
_OCTAVE = 2**23  # what doubling a float adds to its bits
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
    return _exp2(clamp(x, -127.0, 127.0), _POWER_OF_TWO)


def _exp2(x: Expr, coefficients: Sequence[float]) -> Expr:
    """`x` must round to -127..127. If it is a product, that is not rounded first."""
    rounded = x + _EXPONENT_ROUNDER
    return polynomial(x + (_EXPONENT_ROUNDER - rounded), coefficients) * from_bits(to_bits(rounded) << 23)


def exp(x: Expr) -> Expr:
    return exp2(x * math.log2(math.e))


@each_channel
def log2(x: Expr) -> Expr:
    """Compute the logarithm of a positive finite number, subnormal ones too, to a relative error of 2e-7."""
    exponent, rest = _split(x)
    return exponent / _OCTAVE + rest * polynomial(rest, _LOGARITHM)


def _split(x: Expr) -> tuple[Expr, Expr]:
    """Write `x` as 2^n * (1 + rest), and give n * `_OCTAVE` and the rest. It is small, and 0 where the logarithm is."""
    # Scaling makes a subnormal number normal. Where it cannot overflow, it needs no test.
    scaled = const(True) if lies_within(x, 0, 2.0**100) else x < 2.0**-126
    if _is_scaled_integer(x) or lies_within(x, TINY, math.inf):
        scaled = const(False)
    bits = to_bits(select(scaled, x * 2.0**24, x))
    exponent = (bits - _ROOT_OF_A_HALF) & -_OCTAVE
    return to_float(exponent - select(scaled, 24 * _OCTAVE, 0)), from_bits(bits - exponent) - 1


def _is_scaled_integer(x: Expr) -> bool:
    """Tell whether `x` is an integer times a normal number, and so cannot be subnormal."""
    return x.op == "mul" and x.args[0].op == "to_float" and lies_within(x.args[1], TINY, math.inf)


@each_channel
def power(base: Expr, exponent: Expr) -> Expr:
    """Raise `base` to an exponent of at least 0. A negative base counts as 0, and 0 to the power of 0 is 1.

    A result up to 1 is within 2e-7. It is quickest if the exponent is the same for all pixels.
    """
    whole, rest = _split(base)
    down, up = (_SHORT_LOGARITHM, _SHORT_POWER_OF_TWO) if _is_scaled_integer(base) else (_LOGARITHM, _POWER_OF_TWO)
    logarithm = whole + rest * polynomial(rest, [_OCTAVE * each for each in down])
    # Limiting the logarithm, and not its product with the exponent, lets that product fuse.
    factor = maximum(exponent, TINY) / _OCTAVE
    logarithm = maximum(logarithm, -127 / factor)
    if not lies_within(base, 0, 1):
        logarithm = minimum(logarithm, 127 / factor)
    return select(base > 0, _exp2(logarithm * factor, up), to_float(exponent == 0))
