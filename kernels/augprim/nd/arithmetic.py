"""Arithmetic on stored numbers. Two inputs have one type and broadcast as in NumPy, sample by sample."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from augprim.batches.formats import F32, USUAL_DEPTHS
from augprim.calls.ops.arrays import elementwise_op
from augprim.calls.parameters import choice
from augprim.compiler.expr.expression import Expr, select
from augprim.compiler.expr.math_functions import log2

_INTEGERS = ("U8", "I8", "U16", "I16", "U32", "I32")
_NUMBERS = (*_INTEGERS, "F16", "F32")
_ABSOLUTE = choice(True, False, default=True)


def _floating(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.kind == "f" else F32


@elementwise_op(depths=_INTEGERS)
def tensor_and_tensor(src: Expr, src2: Expr) -> Expr:
    """src & src2, broadcast."""
    return src & src2


@elementwise_op(depths=_INTEGERS)
def tensor_or_tensor(src: Expr, src2: Expr) -> Expr:
    """src | src2, broadcast."""
    return src | src2


@elementwise_op(depths=_INTEGERS)
def tensor_xor_tensor(src: Expr, src2: Expr) -> Expr:
    """src ^ src2, broadcast."""
    return src ^ src2


@elementwise_op(depths=_NUMBERS)
def tensor_add_tensor(src: Expr, src2: Expr) -> Expr:
    """src + src2, broadcast. Integers wrap."""
    return src + src2


@elementwise_op(depths=_NUMBERS)
def tensor_subtract_tensor(src: Expr, src2: Expr) -> Expr:
    """src - src2, broadcast. Integers wrap."""
    return src - src2


@elementwise_op(depths=_NUMBERS)
def tensor_multiply_tensor(src: Expr, src2: Expr) -> Expr:
    """src * src2, broadcast. Integers wrap."""
    return src * src2


@elementwise_op(depths=_NUMBERS, gives=_floating)
def tensor_divide_tensor(src: Expr, src2: Expr) -> Expr:
    """src / src2, broadcast. Integers are divided as F32, and give it. Dividing by 0 gives an infinity or NaN."""
    return src / src2


@elementwise_op(depths=USUAL_DEPTHS, gives=_floating, rpp_compat=True)
def log(src: Expr, *, absolute: bool = _ABSOLUTE) -> Expr:
    """ln(max(|x|, 2^-149)), which is finite at 0; with `absolute=False`, NumPy's ln(x): -inf at 0, and NaN below.

    The result is F16 for F16, and else F32. With `rpp_compat` an I8 value v stands for v + 128.
    """
    x = abs(src) if absolute else src
    result = select(x < math.inf, select(x > 0, log2(x), -149.0) * math.log(2), x)
    return result if absolute else _above(0, x, result)


@elementwise_op(depths=("I16", "F32"), gives=_floating)
def log1p(src: Expr, *, absolute: bool = _ABSOLUTE) -> Expr:
    """ln(1 + |x|); with `absolute=False`, NumPy's ln(1 + x): -inf at -1, and NaN below.

    The result is F32, and keeps the digits of a small x.
    """
    x = abs(src) if absolute else src
    rounded = x + 1
    # The second term puts back what that sum lost of a small value.
    result = select(x < math.inf, log2(rounded) * math.log(2) + (x - (rounded - 1)) / rounded, x)
    return result if absolute else _above(-1, x, result)


def _above(pole: float, x: Expr, logarithm: Expr) -> Expr:
    return select(x > pole, logarithm, select(x == pole, -math.inf, math.nan))
