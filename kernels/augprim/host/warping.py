"""One row of a map that gathers."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from augprim.compiler import graph, leaves
from augprim.compiler.expr import Expr, is_const
from augprim.compiler.kernel import Kernel
from augprim.compiler.leaves import Gather
from augprim.compiler.primitives import BOOL, FLOAT
from augprim.formats import I8
from augprim.host import pixels
from augprim.host.gathering import Sampler
from augprim.host.ir import Value
from augprim.host.render import Scope
from augprim.host.rows import Rows
from augprim.host.tile import Tile

RUN = 256  # pixels whose positions are worked out before any is gathered; also the width of a warp's tiles
# The CPU cannot foresee a warp's reads. So every few rows the positions of a later row are worked out, and each of the
# rows between fetches its share of them: all at once, they would stall the arithmetic instead of hiding behind it.
_SCOUT_EVERY, _SCOUT_AHEAD = 8, 16


class _Block(NamedTuple):
    """Gathers that one set of loads serves."""

    source: int
    size: int
    corner: tuple[int, ...]  # the identities of x and y

    @classmethod
    def of(cls, gather: Expr) -> _Block:
        return cls(gather.value.source, gather.value.size, tuple(map(id, gather.args)))


class GatheringRows(Rows):
    """A row takes two loops: positions, then pixels.

    As one, the chain from position to address to load to value is so long that the CPU cannot overlap its turns.
    """

    def __init__(self, tile: Tile) -> None:
        super().__init__(tile)
        kernel, f = tile.kernel, tile.function
        blocks = {_Block.of(gather): gather for gather in graph.find(kernel.values, "gather")}
        self._samplers = {block: Sampler(tile, tile.views[block.source], block.size) for block in blocks}
        late = set(graph.dependents(kernel.values, "gather"))
        self._located = {b: (g, f.buffer(4 * RUN)) for b, g in blocks.items() if late.isdisjoint(g.args)}
        needed = [arg for e in graph.ordered(kernel.values) if e in late and not self._is_located(e) for arg in e.args]
        changing = set(graph.dependents(kernel.values, "x", "load")) - late
        self._carried = {e: f.buffer(4 * RUN) for e in (*needed, *kernel.values) if e in changing}
        self._scouted = {block: f.buffer(4 * RUN + 64) for block in self._located if crosses_rows(kernel)}
        self._ramp = f.buffer(4 * RUN)
        with f.loop(0, RUN, tile.simd.lanes) as x:
            (self._ramp + x * 4).store(f.vector(range(tile.simd.lanes), "i32") + x.to("i32"))

    def row(self, y: Value, staged: Sequence[Value] | None = None) -> None:
        tile, f, lanes = self._tile, self._tile.function, self._tile.simd.lanes
        scope = self._row_scope(y)
        with f.loop(0, tile.width, RUN) as position:
            start = position.min((tile.width - lanes).max(0))
            count = (tile.width - start).min(RUN)
            phase = y & (_SCOUT_EVERY - 1)
            with f.loop((phase.equals(0) & int(bool(self._scouted))).to("i64"), 1) as turn:
                self._locate((y - turn * _SCOUT_AHEAD).min(tile.views[-1]["height"] - 1), start, count, staged)
                with f.when(turn < 0):
                    for block, scouted in self._scouted.items():
                        f.copy(scouted, self._located[block][1], count * 4)
            with tile.sweep(count, lanes, [], self._targets(y, start)) as (x, _, writes):
                for (block, scouted), lane in itertools.product(self._scouted.items(), range(0, lanes, _SCOUT_EVERY)):
                    self._samplers[block].prefetch(scouted + (phase + lane) * 4 + x * 4)
                for write in writes:
                    f.prefetch(write + tile.views[-1]["pitch"] * 4)
                self._gather_if_shown(scope.inner(), x * 4, writes)

    def _locate(self, y: Value, start: Value, count: Value, staged: Sequence[Value] | None) -> None:
        tile, scope = self._tile, self._row_scope(y)
        sources = self._sources(y, start, count, staged)
        first = (self._left + start).to("i32").splat(tile.simd.lanes)
        with tile.sweep(count, tile.simd.lanes, sources, [], self._backwards()) as (x, reads, _):
            scope.define(leaves.X, (self._ramp + x * 4).load("i32", tile.simd.lanes) + first)
            leaf = self._loads(reads, 0)
            for block, (gather, table) in self._located.items():
                corner_x, corner_y = scope.render(gather.args, leaf)
                self._samplers[block].locate(corner_x, corner_y, table + x * 4)
            for value, kept in zip(scope.render(self._carried, leaf), self._carried.values(), strict=True):
                (kept + x * 4).store(value.to("i32") if value.element == "i1" else value)

    def _gather_if_shown(self, scope: Scope, place: Value, writes: list[Value]) -> None:
        """Where every channel is `select(inside, ..., a constant)`, a register that is all outside gathers nothing."""
        f, values = self._tile.function, self._tile.kernel.values
        inside = values[0].args[0] if values[0].op == "select" else None
        if inside not in self._carried or any(
            value.op != "select" or value.args[0] is not inside or value.args[2].op != "const" for value in values
        ):
            self._store(writes, self._gather(scope, place))
            return
        shown = self._recall(inside, place).reduce("or")
        with f.when(~shown):
            self._store(writes, [scope[value.args[2]] for value in values])
        with f.when(shown):
            if (block := self._moved_whole()) is None:
                self._store(writes, self._gather(scope, place))
            else:
                (word,) = self._samplers[block].read(self._located[block][1] + place)(0, 0).values()
                black = 0x808080 if self._tile.kernel.output.dtype == I8 else 0
                data = self._recall(inside, place).select(word, black).view("i8")
                pixels.store_packed(self._tile.simd, writes[0], data, pixel_step=4, channel_step=1)

    def _moved_whole(self) -> _Block | None:
        """The block whose packed bytes the output shows as they are, on black; they need not be taken apart."""
        kernel = self._tile.kernel
        for block, (gather, _) in self._located.items():
            if kernel.inputs[block.source] == kernel.output and kernel.output.pixel_bytes == 3 and block.size == 1:
                corner, dtype = (gather.args[0], gather.args[1]), kernel.output.dtype
                own = (leaves.gather(Gather(block.source, channel, 1, 0, 0), corner, dtype) for channel in range(3))
                if all(v.args[1] is g and is_const(v.args[2], 0) for v, g in zip(kernel.values, own, strict=True)):
                    return block
        return None

    def _recall(self, expr: Expr, place: Value) -> Value:
        value = (self._carried[expr] + place).load("float" if expr.type == FLOAT else "i32", self._tile.simd.lanes)
        return value < 0 if expr.type == BOOL else value

    def _gather(self, scope: Scope, place: Value) -> list[Value]:
        tile = self._tile
        readers = {block: self._samplers[block].read(table + place) for block, (_, table) in self._located.items()}
        for expr in self._carried:
            scope.define(expr, self._recall(expr, place))

        def leaf(gather: Expr) -> Value:
            block = _Block.of(gather)
            if block not in readers:
                readers[block] = self._samplers[block].read_at(*scope.render(gather.args, leaf))
            return self._samplers[block].value(readers[block], gather.value)

        return scope.render(tile.kernel.values, leaf)

    def _is_located(self, expr: Expr) -> bool:
        return expr.op == "gather" and _Block.of(expr) in self._located


@functools.cache
def crosses_rows(kernel: Kernel) -> bool:
    """Whether a row of the output may read many rows of an input."""
    return any(graph.find(gather.args[1:], "x", "load") for gather in graph.find(kernel.values, "gather"))
