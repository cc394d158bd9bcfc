"""Converts between stored values and the levels (0..255 at every depth) in which image ops are written."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from augprim.batches.formats import depth_of
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import (
    LEVELS,
    Expr,
    const,
    is_const,
    is_step_to_levels,
    lies_within,
    saturate,
    select,
    to_float,
)
from augprim.compiler.expr.primitives import FLOAT, INT

# 1/255 in two parts, the first so short that its product with a level is exact: their sum rounds as level / 255 does.
_RECIPROCAL_HEAD = 257 / 2**16
_RECIPROCAL_REST = 1 / LEVELS - _RECIPROCAL_HEAD
_LARGEST_DIVIDEND = 2**18  # any window of bytes; for wider values a float's product is faster


def to_levels(value: Expr, dtype: np.dtype[Any]) -> Expr:
    return to_float(value) * (LEVELS / depth_of(dtype).span)


def to_stored(levels: Expr, dtype: np.dtype[Any], is_moved: Callable[[Expr], bool], clamps: bool = True) -> Expr:
    """Convert `levels` to the value to store. One that `is_moved` from an input keeps its bits, and is not clamped."""
    # From the branches up, since choices may nest deeply and share their branches, as those of a sorting network do.
    stored: dict[Expr, Expr] = {}
    reads: set[Expr] = set()
    for expr in graph.ordered([levels], lambda expr: expr.op != "select"):
        value = expr.args[0] if is_step_to_levels(expr) else expr
        if (value := _whole(value)) is not expr and is_moved(value):
            reads.add(expr)
        if expr.op == "select" and any(branch.op == "const" or branch in reads for branch in expr.args[1:]):
            if not reads.isdisjoint(expr.args[1:]):
                reads.add(expr)
            a, b = (stored[e] if e in stored else _converted(e, dtype, is_moved, clamps) for e in expr.args[1:])
            if a.type == b.type:
                stored[expr] = select(expr.args[0], a, b)
    return stored[levels] if levels in stored else _converted(levels, dtype, is_moved, clamps)


def _converted(levels: Expr, dtype: np.dtype[Any], is_moved: Callable[[Expr], bool], clamps: bool) -> Expr:
    if dtype.kind != "f":
        value, span = levels, depth_of(dtype).span
        if span != LEVELS:
            is_own = is_step_to_levels(levels) and levels.args[1] is const(LEVELS / span)
            if is_own or _is_scaled(levels):
                value = levels.args[0] * (1 if is_own else span)
            else:
                value = to_float(levels) * (span / LEVELS)
        if value.op == "const" and float(value.value).is_integer() and lies_within(value, 0, span):
            return const(value.value, INT)
        return _whole(value)
    if _is_scaled(levels):
        value, clamps = levels.args[0], clamps and not is_moved(levels.args[0])
    elif is_step_to_levels(levels):
        value = levels.args[0] * (levels.args[1].value / LEVELS)
        clamps = clamps and not is_moved(_whole(levels.args[0]))
    elif levels.op in ("to_float", "const") or levels.type == INT:
        value = to_float(levels) * _RECIPROCAL_REST + to_float(levels) * _RECIPROCAL_HEAD
    else:
        value = levels / LEVELS
    return saturate(value) if clamps else value


def rounded_in_integers(value: Expr) -> Expr:
    """Round `value` without floats, if it is the mean of an odd count of integers, which has no ties."""
    if value.op == "mul" and value.args[0].op == "to_float" and value.args[1].op == "const":
        total, factor = value.args[0].args[0], value.args[1].value
        count = round(1 / factor) if 0 < factor <= 1 else 0
        if count % 2 and const(1 / count, FLOAT).value == factor and lies_within(total, 0, _LARGEST_DIVIDEND):
            return (total + count // 2) // count
    return _whole(value)


def _whole(value: Expr) -> Expr:
    return value.args[0] if value.op == "to_float" else value


def _is_scaled(levels: Expr) -> bool:
    return levels.op == "mul" and levels.type == FLOAT and is_const(levels.args[1], LEVELS)
