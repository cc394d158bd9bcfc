"""Replaces curves, the parts of a map that depend on one level, by tables that each tile fills for 0..255."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence

from augprim.batches.formats import U8
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import LEVELS, Expr, lies_within, node
from augprim.compiler.expr.primitives import BOOL, INT
from augprim.compiler.passes import map_patterns
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import load_store
from augprim.host.llvm.expressions import element_of
from augprim.host.llvm.ir import Value, join
from augprim.host.maps import gathers

SIZE = LEVELS + 1
LEVEL = leaves.load(0, 0, U8)  # what a curve is a function of
_LOOKUP_COST = 24  # a look-up by a load for each lane takes as long as an expression of so many nodes


class Curve:
    """Wraps a curve as a node's value. Values are compared by `repr`, which here, unlike for an `Expr`, is unique."""

    def __init__(self, expr: Expr) -> None:
        self.expr = expr


def replace_curves(values: Sequence[Expr]) -> list[Expr]:
    """Replace each curve that is long or gathers by an "entry" node, whose argument is the level."""
    level_of, entries, shared = map_patterns.curves(values), dict[Expr, Expr](), functools.cache(Curve)
    for end in (end for end in level_of if end.type != BOOL):
        (curve,) = graph.replaced([end], {level_of[end]: LEVEL})
        if graph.find([curve], "gather") or len(graph.dependents([curve], "load")) > _LOOKUP_COST:
            (level,) = graph.replaced([level_of[end]], entries)
            entries[end] = node("entry", end.type, (level,), shared(curve), end.bounds)
    return graph.replaced(values, entries)


@contextlib.contextmanager
def each_entry(tile: Tile, curve: Expr, flipped: int = 0) -> Iterator[tuple[Value, Value]]:
    """Loop over a table by registers, yielding the first index and the entries. An index is a level XOR `flipped`."""
    samplers = gathers.samplers_for(tile, graph.find([curve], "gather"))
    with tile.function.loop(0, SIZE, tile.simd.lanes) as index:
        scope = tile.scope.inner()
        scope.define(LEVEL, tile.indices(index) ^ flipped)

        def gathered(gather: Expr) -> Value:
            sampler = samplers[gather.value.source, gather.value.size]
            return sampler.value(sampler.read_at(*scope.render(gather.args, gathered)), gather.value)

        yield index, scope.render([curve], gathered)[0]


class Table:
    """Holds one curve's entries. Construct it ahead of the loops."""

    def __init__(self, tile: Tile, curve: Expr) -> None:
        self._simd, self._entries = tile.simd, tile.function.buffer(4 * SIZE)
        self._element = element_of(curve)
        whole = curve.args[0] if curve.op == "to_float" else curve
        self._of_bytes = tile.simd.target.permutes_bytes and whole.type == INT and lies_within(whole, 0, LEVELS)
        with each_entry(tile, whole if self._of_bytes else curve) as (index, entries):
            if self._of_bytes:
                load_store.store_values(tile.simd, self._entries + index, U8, [entries])
            else:
                (self._entries + index * 4).store(entries)

    def __getitem__(self, level: Value) -> Value:
        if self._of_bytes:
            return (self._simd.look_up(self._entries, level.view("i8")).view("i32") & LEVELS).to(self._element)
        if self._simd.target.x86_intrinsics and self._simd.target.gathers:
            return self._simd.gather(self._entries, level << 2, "i32").view(self._element)
        spilled = level.function.buffer(self._simd.bytes)
        spilled.store(level, volatile=True)  # a scalar load of an index is cheaper than taking it from a register
        indices = (gathers.offset_at(spilled, lane) for lane in range(level.lanes))
        return join([(self._entries + index * 4).load(self._element) for index in indices])
