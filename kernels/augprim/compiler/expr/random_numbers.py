"""Random numbers as a pure function of a seed and a place, so that no device, layout or order of work changes them.

The seed, the sample, the stream and the row are hashed outside a row's loop. They give each row a counter with its own
start and step, 63 bits between them, and a draw only has to scramble that counter: seven integer operations.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from augprim.compiler.expr.expression import (
    Expr,
    Operand,
    clamp,
    const,
    floor,
    from_bits,
    maximum,
    minimum,
    select,
    sqrt,
    to_bits,
    to_float,
    to_int,
)
from augprim.compiler.expr.math_functions import exp2, lerp, polynomial, total, weighted

_GOLDEN = 0x9E3779B9  # 2^32 over the golden ratio: its multiples stay far apart
_ONE = 0x3F800000  # as bits
_DRAWS = 4

# Minimax fits: log2(1 + m) for m in 0..1, and the normal quantile of (1 + x) / 2, over x, in terms of log2(1 - x^2).
_ROUGH_LOGARITHM = (0.0, 1.4387257, -0.67778382, 0.3211887, -0.08213059)
_QUANTILE = (1.2535969, -0.22614576, 0.0094184015, 0.0018543638, 0.00012203569, 3.8053697e-06, 4.6528922e-08)

_SMALL_RATE, _TERMS = 4, 14  # below this rate, more events than that have a chance under 2e-5


def _scrambled(word: Expr) -> Expr:
    """Apply Wellons's lowbias32 without its last step, which only improves the low bits."""
    word = (word ^ (word >> 16)) * 0x21F0AAAD
    return (word ^ (word >> 15)) * 0x735A2D97


def _hashed(word: Expr) -> Expr:
    word = _scrambled(word)
    return word ^ (word >> 15)


def mix_seed(seed: int) -> tuple[int, int]:
    """Mix a seed of up to 64 bits into a `Key`, by SplitMix64, so that consecutive seeds share nothing."""
    mixed = (seed + 0x9E3779B97F4A7C15) % 2**64
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
    high, low = divmod(mixed ^ mixed >> 31, 2**32)
    return high - 2**31, low - 2**31


class Key(NamedTuple):
    """64 random bits that name a sequence of draws: `Key(*seed).split(sample).split(row).bits(column, channel)`."""

    start: Expr
    step: Expr

    def split(self, index: Expr | int) -> Key:
        """Derive an independent key for each index, such as a sample or a row. Split by what varies fastest last."""
        spread = (index if isinstance(index, Expr) else const(index)) * _GOLDEN
        return Key(_hashed(self.start + spread), _hashed(self.step ^ spread))

    def bits(self, column: Expr | int, draw: int = 0) -> Expr:
        """Draw an integer whose high 24 bits are random. Each column has draws, such as one for each channel."""
        if draw >= _DRAWS:
            return self.split(draw // _DRAWS).bits(column, draw % _DRAWS)
        step = self.step | 1
        return _scrambled((step * _DRAWS) * column + (step * draw + self.start))


def happens(bits: Expr, chance: Operand) -> Expr:
    """Give true with this chance: never for 0, always for 1. For the same bits, a smaller chance implies a larger."""
    return (bits >> 8) < to_int(to_float(chance) * 2.0**24)


def uniform(bits: Expr) -> Expr:
    """Draw the middle of one of 2^23 equal parts of 0..1, so never 0 or 1."""
    return from_bits((bits >> 9) | _ONE) - (1 - 2.0**-24)


def normal(bits: Expr) -> Expr:
    """Draw a standard normal number, within 5.3 of 0, by inverting the distribution. That is right to within 1e-4."""
    x = 2 * uniform(bits) - 1
    word = to_bits(1 - x * x)
    logarithm = polynomial(from_bits((word & (2**23 - 1)) | _ONE) - 1, _ROUGH_LOGARITHM) + to_float((word >> 23) - 127)
    return x * polynomial(logarithm, _QUANTILE)


def poisson(bits: Expr, rate: Expr) -> Expr:
    """Draw a count with this mean, as a float; 0 for a negative or NaN rate. The distribution is right to 4e-4."""
    rate = clamp(rate, 1e-30, 1e30)
    root = sqrt(rate)
    per_root = 1 / root
    per_rate = per_root * per_root

    # Few events: count the partial sums of rate^k / k! that stay below u * e^rate. Dividing what is left by the rate
    # at each step makes a term one operation. The exponent is shaved so that rounding cannot outrun the whole series.
    left = [uniform(bits) * exp2(minimum(rate, _SMALL_RATE) * math.log2(math.e) - 2.0**-21) - 1]
    for count in range(1, _TERMS):
        left.append(left[-1] * per_rate - 1 / math.factorial(count))
    few = to_float(_TERMS - total(to_bits(rest) >> 31 for rest in left))

    # Many: the expansion of the quantile about the normal one (Giles 2016, "Algorithm 955").
    z = normal(bits)
    square = z * z
    skew = polynomial(square, (1 / 3, 1 / 6)) - z * per_root * polynomial(square, (1 / 36, 1 / 72))
    many = rate + (root * z + (skew + per_rate * polynomial(square, (-8 / 405, 7 / 810, 1 / 270))))
    return select(rate < _SMALL_RATE, few, maximum(floor(many), 0))


def value_noise(key: Key, x: Expr, y: Expr, frequency: Operand, field: int = 0) -> Expr:
    """Make a smooth field in -1..1 that eases between random values, `frequency` of them to a unit of x or y.

    The `field`s 0..3 of one key are independent, and share most of their work.
    """
    shift = key.split(0)
    (column, right), (row, lower) = (_cell(at * frequency + uniform(shift.bits(n))) for n, at in enumerate((x, y)))
    # A corner's value is the product of a word for its column and one for its row, as in multiply-shift hashing.
    counter = column * (key.step | 1) + key.start
    columns = [word ^ (word >> 15) for word in (counter, counter + (key.step | 1))]
    above, below = (key.split(1).bits(row + n, field) | 1 for n in (0, 1))
    # Across first, which gives the same for all the rows of a cell.
    weights = (1 - right) * 2.0**-31, right * 2.0**-31
    top, bottom = (weighted((to_float(word * side) for word in columns), weights) for side in (above, below))
    return lerp(top, bottom, lower)


def _cell(position: Expr) -> tuple[Expr, Expr]:
    """Return the cell's number, and the eased share of the way across it."""
    whole = floor(position)
    share = position - whole
    return to_int(whole), share * share * (3 - 2 * share)
