"""The parts of a map that are the same all down a column, or for many rows on end. A tile works them out once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import BOOL
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm.expressions import Scope, element_of
from augprim.host.llvm.ir import Value, Variable

_CACHED_BYTES = 16 << 10  # half of the first cache
_LEAST_SAVED = 6  # nodes
_MOST_KEPT = 16


class Kept(NamedTuple):
    """`values` depend on the row only through `steps`, which are whole parts, and so change only now and then."""

    values: list[Expr]
    steps: set[Expr]
    saved: int  # nodes

    @property
    def widest(self) -> int:
        """The most columns that a tile may have."""
        return _CACHED_BYTES // (4 * len(self.values)) & -64


def kept(roots: Sequence[Expr]) -> Kept:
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
                scope.define(leaves.X, f.vector(range(lanes), "i32") + (tile.x0 + x).to("i32"))
                scope.hoist(values)
                for expr in values:
                    word = scope[expr].to("i32") if expr.type == BOOL else scope[expr]
                    (self._memory + x * 4 + self._offsets[expr]).store(word)
        for step, before in self._before.items():
            before.set(row[step].lane(0))

    def recall(self, scope: Scope, x: Value, skip: int) -> None:
        """Define the values for the register that starts `x` + `skip` columns into the tile."""
        start = self._memory + x * 4
        for expr, offset in self._offsets.items():
            value = (start + (offset + 4 * skip)).load(element_of(expr), self._tile.simd.lanes)
            scope.define(expr, value < 0 if expr.type == BOOL else value)
