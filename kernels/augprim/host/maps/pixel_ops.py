"""One row of a map in lanes of 32 bits, with all that need not be worked out for each pixel taken out of its loop."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import BOOL
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.passes import map_patterns
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import expressions
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.expressions import Leaf, Scope
from augprim.host.llvm.ir import Value, Variable
from augprim.host.maps import gathers, lookup_tables
from augprim.host.maps.row_loop import Rows

_CACHED_BYTES = 16 << 10  # half of the first cache
_LEAST_SAVED = 6  # nodes
_MOST_KEPT = 16


class Parts(NamedTuple):
    values: list[Expr]  # the kernel's, with its curves looked up
    kept: Kept
    cost: int  # the nodes that are left for each pixel


@functools.cache
def parts(kernel: Kernel) -> Parts:
    values = lookup_tables.looked_up(kernel.values)
    kept = column_cache_plan(values if kernel.stage is None else [])  # a stage chooses the width of its own tiles
    return Parts(values, kept, len(graph.dependents(values, "x", "load", "gather")) - kept.saved)


def serves(kernel: Kernel) -> bool:
    return all(map(map_patterns.run_of, graph.find(parts(kernel).values, "gather")))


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
    if kernel.output.channels > 1 and not (kernel.loaded[0].is_byte and kernel.output.is_byte):
        return 1 if cost < 24 else 2
    return 4 if cost <= 64 or lanes == 16 else 2


class PixelRows(Rows):
    def __init__(self, tile: Tile) -> None:
        super().__init__(tile)
        kernel = tile.kernel
        self._values, kept, _ = parts(kernel)
        reads = graph.find(self._values, "gather")
        self._registers = _registers(kernel, tile.simd.lanes)
        self._block = block(kernel, tile.simd.target)
        # From bytes to bytes, the order of the lanes is free, and nothing need cross the blocks of a register.
        self._in_blocks = (self._registers == 4 and not kept.values and not reads) and all(
            format_.is_byte and format_.channels == 1
            for format_ in (kernel.output, *(kernel.loaded[n] for n in self._loaded))
        )
        curves = dict.fromkeys(entry.value for entry in graph.find(self._values, "entry"))
        self._tables = {curve: lookup_tables.Table(tile, curve.expr) for curve in curves}
        self._columns = Columns(tile, kept, self._block) if kept.values else None
        self._runs = gathers.Runs(tile, reads, self._block) if reads else None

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


class Kept(NamedTuple):
    """`values` depend on the row only through `steps`, which are whole parts, and so change only now and then."""

    values: list[Expr]
    steps: set[Expr]
    saved: int  # nodes

    @property
    def widest(self) -> int:
        """The most columns that a tile may have."""
        return _CACHED_BYTES // (4 * len(self.values)) & -64


def column_cache_plan(roots: Sequence[Expr]) -> Kept:
    nodes, across = graph.ordered(roots, lambda expr: expr.op == "gather"), set(graph.dependents(roots, "x"))
    restless, steps = set(graph.dependents(roots, "load", "gather", "entry")), set()
    for expr in nodes:
        if expr.op == "floor" and expr not in across and expr not in restless:
            steps.add(expr)
        elif expr is leaves.Y or not restless.isdisjoint(expr.args):
            restless.add(expr)
    steady = across.intersection(nodes) - restless
    used = (*(arg for expr in nodes if expr in restless for arg in expr.args), *roots)
    values = [expr for expr in dict.fromkeys(used) if expr in steady and expr is not leaves.X]
    saved = len(steady) - len(values)
    if saved < _LEAST_SAVED or len(values) > _MOST_KEPT:
        return Kept([], set(), 0)
    return Kept(values, steps, saved)


class Columns:
    """Make it ahead of the loops, for a tile of at most `widest` columns."""

    def __init__(self, tile: Tile, what: Kept, block: int) -> None:
        self._tile, self._block, f = tile, block, tile.function
        self._memory = f.buffer(_CACHED_BYTES)
        self._offsets = {expr: 4 * n * what.widest for n, expr in enumerate(what.values)}
        self._groups: dict[tuple[Expr, ...], list[Expr]] = {}
        for expr in what.values:
            self._groups.setdefault(tuple(filter(what.steps.__contains__, graph.ordered([expr]))), []).append(expr)
        self._before = {step: Variable(f.const(0, "float")) for steps in self._groups for step in steps}

    def refresh(self, row: Scope, y: Value) -> None:
        tile, f, lanes = self._tile, self._tile.function, self._tile.simd.lanes
        for steps, values in self._groups.items():
            stale = y.equals(tile.y0)
            for step in steps:
                stale |= ~row[step].lane(0).equals(self._before[step].get())
            with f.when(stale), f.loop(0, tile.width.max(self._block), lanes) as x:
                scope = row.inner()
                scope.define(leaves.X, tile.indices(tile.x0 + x))
                scope.hoist(values)
                for expr in values:
                    word = expressions.to_memory(scope[expr])
                    (self._memory + x * 4 + self._offsets[expr]).store(word)
        for step, before in self._before.items():
            before.set(row[step].lane(0))

    def recall(self, scope: Scope, x: Value, skip: int) -> None:
        """Define the values for the register that starts `x` + `skip` columns into the tile."""
        start = self._memory + x * 4
        for expr, offset in self._offsets.items():
            scope.define(expr, expressions.from_memory(expr, start + (offset + 4 * skip), scope.lanes))
