"""One row of a map in lanes of 32 bits, with all that need not be worked out for each pixel taken out of its loop."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import BOOL
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import expressions
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.expressions import Leaf, Scope
from augprim.host.llvm.ir import Value
from augprim.host.maps import columns, contiguous_gathers, lookup_tables
from augprim.host.maps.rows import Rows


class Parts(NamedTuple):
    values: list[Expr]  # the kernel's, with its curves looked up
    kept: columns.Kept
    cost: int  # the nodes that are left for each pixel


@functools.cache
def parts(kernel: Kernel) -> Parts:
    values = lookup_tables.looked_up(kernel.values)
    kept = columns.kept(values if kernel.stage is None else [])  # a stage chooses the width of its own tiles
    return Parts(values, kept, len(graph.dependents(values, "x", "load", "gather")) - kept.saved)


def serves(kernel: Kernel) -> bool:
    return all(map(contiguous_gathers.is_run, graph.find(parts(kernel).values, "gather")))


def block(kernel: Kernel, target: Target) -> int:
    """The pixels of a step."""
    return _registers(kernel, target.lanes) * target.lanes


def _registers(kernel: Kernel, lanes: int) -> int:
    """For a step: enough to keep the CPU busy, and not so many that they spill or take long to compile."""
    values, _, cost = parts(kernel)
    if cost > 200:
        return 1
    if any(gather.value.size == 1 for gather in graph.find(values, "gather")):
        return 16 // lanes  # a shifted row has edges, where a whole step goes lane by lane
    floats = kernel.output.channels > 1 and (kernel.loaded[0].is_float or kernel.output.is_float)
    if floats:
        return 1 if cost < 24 else 2
    return 4 if cost <= 64 or lanes == 16 else 2


class PixelRows(Rows):
    def __init__(self, tile: Tile) -> None:
        super().__init__(tile)
        kernel = tile.kernel
        self._values, kept, _ = parts(kernel)
        gathers = graph.find(self._values, "gather")
        self._registers = _registers(kernel, tile.simd.lanes)
        self._block = block(kernel, tile.simd.target)
        # From bytes to bytes, the order of the lanes is free, and nothing need cross the blocks of a register.
        self._in_blocks = (self._registers == 4 and not kept.values and not gathers) and all(
            format_.pixel_bytes == format_.planes == 1
            for format_ in (kernel.output, *(kernel.loaded[n] for n in self._loaded))
        )
        curves = dict.fromkeys(entry.value for entry in graph.find(self._values, "entry"))
        self._tables = {curve: lookup_tables.Table(tile, curve.expr) for curve in curves}
        self._columns = columns.Columns(tile, kept, self._block) if kept.values else None
        self._runs = contiguous_gathers.Runs(tile, gathers, self._block) if gathers else None

    def _row_scope(self, y: Value) -> Scope:
        scope = super()._row_scope(y)
        if self._columns is not None:
            self._columns.refresh(scope, y)
        if self._runs is not None:
            self._runs.start_row(scope)
        # LLVM carries a condition from block to block in narrow lanes, and then narrows all that it meets.
        conditions = (expr for expr in graph.ordered(self._values, scope.__contains__) if expr.type == BOOL)
        self._conditions = {expr: scope[expr].to("i32") for expr in conditions if expr in scope}
        return scope

    def _step(self, scope: Scope, x: Value, reads: list[Value], writes: list[Value]) -> None:
        scopes = [scope.inner() for _ in range(self._registers)]
        if self._runs is not None:
            self._runs.read(scope, self._left + x, scopes)
        for inner, (expr, mask) in itertools.product(scopes, self._conditions.items()):
            inner.define(expr, mask < 0)
        registers = [(inner, self._leaves(inner, x, reads, n)) for n, inner in enumerate(scopes)]
        self._store(writes, expressions.abreast(self._values, registers))

    def _leaves(self, scope: Scope, x: Value, reads: list[Value], register: int) -> Leaf:
        places, load = self._places(register), self._loads(reads, register)
        scope.define(leaves.X, self._tile.function.vector(places, "i32") + (self._left + x).to("i32"))
        if self._columns is not None:
            self._columns.recall(scope, x, places[0])

        def leaf(expr: Expr) -> Value:
            return load(expr) if expr.op == "load" else self._tables[expr.value][scope.render(expr.args, leaf)[0]]

        return leaf
