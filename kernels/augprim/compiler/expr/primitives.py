"""What each primitive of the expression language means, on NumPy arrays, and what range its result has.

A renderer must give these very bits, except for `quotient`. That is why `fma` is a primitive and no renderer may
contract on its own: one seed has to give one result on every device.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

FLOAT, INT, BOOL = "f32", "i32", "bool"
NUMPY_TYPES: dict[str, Any] = {FLOAT: np.float32, INT: np.int32, BOOL: np.bool_}

# A float's last place is 1 beside this. Adding it to one of at most 2^22 rounds that, more cheaply than `rint` on every
# device, and leaves the integer in the low bits of the sum.
ROUNDER = 1.5 * 2**23

Bounds = tuple[float, float]
# For a float, an infinite bound also says that the value may be NaN.
WHOLE_RANGE: dict[str, Bounds] = {FLOAT: (-math.inf, math.inf), INT: (-(2**31), 2**31 - 1), BOOL: (0, 1)}

PRIMITIVES: dict[str, Callable[..., Any]] = {
    "add": np.add,  # integers wrap
    "sub": np.subtract,
    "mul": np.multiply,
    "fma": lambda a, b, c: (a.astype(np.float64) * b + c).astype(np.float32),
    "div": np.divide,
    "quotient": np.divide,  # may be off by 2 units in the last place; the divisor lies in 2^-126..2^126
    "idiv": np.floor_divide,  # of an integer that is not negative, by a positive constant
    "neg": np.negative,
    "abs": np.abs,
    "min": lambda a, b: np.where(a < b, a, b),  # a NaN in `a` gives `b`; one in `b` gives either operand
    "max": lambda a, b: np.where(a > b, a, b),
    "umin": lambda a, b: np.minimum(a.astype(np.uint32), b.astype(np.uint32)).astype(np.int32),  # as unsigned
    "saturate": lambda a: np.where(a > 0, np.minimum(a, np.float32(1)), np.float32(0)),
    "sqrt": np.sqrt,
    "floor": np.floor,
    "rint": np.rint,
    "round_half": lambda a: a.astype(np.float16).astype(np.float32),  # what a trip through F16 leaves
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,  # by 0..31
    "shr": lambda a, b: (a.astype(np.uint32) >> b.astype(np.uint32)).astype(np.int32),  # zeros come in
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "select": np.where,
    "shortcut": np.where,  # a select whose branches are equal where the condition fails, so it need not be made
    "unless_nan": lambda a, b: np.where(a == a, a, b),  # `b` is rarely needed, and may be slow to get
    "to_float": lambda a: a.astype(np.float32),
    "to_int": lambda a: np.rint(a).astype(np.int32),  # too large: the least or the greatest i32; NaN: any
    "truncate": lambda a: a.astype(np.int32),  # of a float in 0..2^31; any other gives some integer
    "to_bits": lambda a: a.view(np.int32),
    "from_bits": lambda a: a.view(np.float32),
}


def is_finite(bounds: Bounds) -> bool:
    return math.isfinite(bounds[0]) and math.isfinite(bounds[1])


def result_bounds(op: str, type_: str, args: list[Bounds]) -> Bounds:
    """Find an interval that holds the result. It lets schedules use narrow lanes and leave out needless clamps."""
    whole = WHOLE_RANGE[type_]
    found = _interval(op, args) if type_ != BOOL else None
    if found is None:
        return whole
    if type_ == INT:
        return found if whole[0] <= found[0] and found[1] <= whole[1] else whole
    # Rounding is monotonic, so the rounded ends still hold the rounded result.
    with np.errstate(over="ignore"):
        return float(np.float32(found[0])), float(np.float32(found[1]))


def _interval(op: str, args: list[Bounds]) -> Bounds | None:
    a, b = args[0], args[-1]
    if op == "saturate":
        return 0, 1
    if op in ("select", "shortcut"):
        return min(args[1][0], b[0]), max(args[1][1], b[1])
    if op in ("min", "max") and is_finite(b):
        pick = min if op == "min" else max
        return pick(a[0], b[0]), pick(a[1], b[1])
    if not all(map(is_finite, args)):
        return None
    match op:
        case "add":
            return a[0] + b[0], a[1] + b[1]
        case "sub":
            return a[0] - b[1], a[1] - b[0]
        case "mul" | "fma":
            products = [x * y for x in a for y in args[1]]
            low, high = b if op == "fma" else (0, 0)
            return min(products) + low, max(products) + high
        case "umin" if b[0] >= 0:
            return 0, b[1]
        case "idiv":
            return a[0] // b[0], a[1] // b[0]
        case "neg":
            return -a[1], -a[0]
        case "abs":
            return max(a[0], -a[1], 0), max(-a[0], a[1])
        case "sqrt" if a[0] >= 0:
            return math.sqrt(a[0]), math.sqrt(a[1])
        case "floor" | "rint" | "to_int":
            return math.floor(a[0]), math.ceil(a[1])
        case "to_float":
            return a
        case "and" if a[0] >= 0 or b[0] >= 0:
            return 0, min(high for low, high in args if low >= 0)
        case "or" | "xor" if a[0] >= 0 and b[0] >= 0:
            return 0, 2 ** int(max(a[1], b[1])).bit_length() - 1
        case "shr" if b[0] > 0:
            return 0, int(a[1] if a[0] >= 0 else 2**32 - 1) >> int(b[0])
    return None
