"""Finds what any back end can do more cheaply than pixel by pixel: copies, curves of one level, gathers along a row."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import LEVELS, Expr, const, lies_within, select
from augprim.compiler.expr.primitives import INT
from augprim.compiler.kernel.pixel_kernel import Kernel


class Run(NamedTuple):
    """A gather in which adjacent pixels read adjacent values of one row, as for a shift or for halved chroma."""

    shift: Expr | None  # of the column; the same all along a row
    size: int  # of the blocks, which lie side by side


def run_of(gather: Expr) -> Run | None:
    def varies(expr: Expr) -> bool:
        return bool(graph.find([expr], "x", "load", "gather"))

    (x, y), size = gather.args, gather.value.size
    if size == 2:
        columns: dict[Expr, Expr | None] = {leaves.X & -2: None}
    else:
        columns = {e: e.args[1] for e in graph.find([x], "add") if e.args[0] is leaves.X and not varies(e.args[1])}
    for column, shift in columns.items():
        if not varies(y) and leaves.inside(gather.value.source, column, y, size)[0] is x:
            return Run(shift, size)
    return None


def fills(values: Sequence[Expr]) -> list[Expr]:
    """Find the choices between something gathered and a fill, which is the same all over a piece."""
    gathered, uniform = set(graph.dependents(values, "gather")), set(graph.uniform(values))
    choices = [e for e in graph.ordered(values, lambda e: e.op == "unless_nan") if e.op in ("select", "shortcut")]
    return [e for e in choices if e.args[1] in gathered and e.args[2] in uniform]


def when_copied(kernel: Kernel) -> Expr:
    """Find the uniform condition under which a map only copies its first input. It is the constant False if none is."""
    never, uniform = const(False), set(graph.uniform(kernel.values))
    if kernel.inputs[:1] != (kernel.output,) or kernel.moves:
        return never
    conditions = []
    for channel, value in enumerate(kernel.values):
        copied = {leaves.load(0, channel, kernel.output.dtype): const(True)}
        for choice in graph.find([value], "select"):
            if choice.args[0] in uniform:
                copied[choice] = select(choice.args[0], *(copied.get(arg, never) for arg in choice.args[1:]))
        conditions.append(copied.get(value, never))
    return functools.reduce(lambda a, b: select(a, b, never), conditions)


def is_level(expr: Expr) -> bool:
    return expr.type == INT and lies_within(expr, 0, LEVELS)


def curves(values: Sequence[Expr]) -> dict[Expr, Expr]:
    """Find what a lookup table can replace: the last nodes that depend on one level, in order, with that level."""
    uniform, nodes = set(graph.uniform(values)), graph.ordered(values)
    level_of: dict[Expr, Expr] = {}
    for expr in nodes:
        levels = {level_of.get(arg) for arg in expr.args if arg not in uniform}
        if len(levels) == 1 and (level := levels.pop()) is not None:
            level_of[expr] = level
        elif expr not in uniform and is_level(expr):
            level_of[expr] = expr
    ends = {*values, *(arg for expr in nodes for arg in expr.args if level_of.get(arg) is not level_of.get(expr))}
    return {end: level for end, level in level_of.items() if end in ends}
