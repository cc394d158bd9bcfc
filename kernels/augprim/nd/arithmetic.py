"""Arithmetic on stored numbers. Two inputs have one type and broadcast as in NumPy, sample by sample."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from augprim.batches.formats import DEPTHS, F32
from augprim.calls.ops.arrays import elementwise_op
from augprim.compiler.expr.expression import Expr, select
from augprim.compiler.expr.math_functions import log2

_INTEGERS = ("U8", "I8", "U16", "I16", "U32", "I32")
_NUMBERS = (*_INTEGERS, "F16", "F32")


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


@elementwise_op(depths=tuple(DEPTHS), gives=_floating, from_black=True)
def log(src: Expr) -> Expr:
    """ln(max(|x|, 2^-149)), in F16 for F16 and else in F32. An I8 value v stands for v + 128."""
    size = abs(src)
    return select(size < math.inf, select(size > 0, log2(size), -149.0) * math.log(2), size)


@elementwise_op(depths=("I16", "F32"), gives=_floating)
def log1p(src: Expr) -> Expr:
    """ln(1 + |x|), in F32."""
    size = abs(src)
    rounded = size + 1
    # The second term puts back what that sum lost of a small value.
    return select(size < math.inf, log2(rounded) * math.log(2) + (size - (rounded - 1)) / rounded, size)
