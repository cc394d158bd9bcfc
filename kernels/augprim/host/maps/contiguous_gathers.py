"""Gathers whose lanes read a run of neighbours in one row, as a shift or halved chroma does: one load serves them."""

from __future__ import annotations

from collections.abc import Sequence

from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.passes import map_patterns
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import load_store
from augprim.host.llvm.expressions import Scope, element_of
from augprim.host.llvm.ir import Value, Variable
from augprim.host.maps.gathers import Sampler


def is_run(gather: Expr) -> bool:
    return map_patterns.run_of(gather) is not None


class Runs:
    """Make it ahead of the loops."""

    def __init__(self, tile: Tile, gathers: Sequence[Expr], block: int) -> None:
        self._tile, self._block = tile, block
        self._planes: dict[Expr, list[Value]] = {}
        self._runs = {gather: run for gather in gathers if (run := map_patterns.run_of(gather))}
        read = {(gather.value.source, gather.value.size) for gather in gathers}
        self._samplers = {(source, size): Sampler(tile, tile.views[source], size) for source, size in sorted(read)}

    def start_row(self, row: Scope) -> None:
        f = self._tile.function
        self._first, self._last = f.const(0), f.const(2**31)  # the columns at which a step needs no clamp
        for gather, run in self._runs.items():
            view, y = self._tile.views[gather.value.source], row[gather.args[1]].lane(0).to("i64") + gather.value.dy
            shift = f.const(0) if run.shift is None else row[run.shift].lane(0).to("i64")
            self._first, self._last = self._first.max(0 - shift), self._last.min(view["width"] - shift - self._block)
            self._planes[gather] = view.planes(shift, y.min(view["height"] - 1))

    def read(self, row: Scope, column: Value, registers: Sequence[Scope]) -> None:
        """Define all the gathers in the registers of a step that starts at `column`."""
        f, lanes, size = self._tile.function, self._tile.simd.lanes, max(run.size for run in self._runs.values())
        fits = (((column - self._first) | (self._last - column)) >= 0) & (column & (size - 1)).equals(0)
        found = {each: [Variable(f.const(0, element_of(each), lanes)) for _ in registers] for each in self._runs}
        with f.when(fits):
            for gather, planes in self._planes.items():
                where, format_ = gather.value, self._tile.views[gather.value.source].format
                for n, variable in enumerate(found[gather]):
                    addresses = [plane + (column + n * lanes) * format_.pixel_bytes for plane in planes]
                    values = load_store.load_pixels(self._tile.simd, addresses, format_)[where.channel]
                    variable.set(values.shuffle([(lane & -where.size) + where.dx for lane in range(lanes)]))
        with f.when(~fits, rarely=True):
            for gather, spare in self._lane_by_lane(row, column).items():
                for n, variable in enumerate(found[gather]):
                    variable.set((spare + 4 * lanes * n).load(element_of(gather), lanes))
        for gather, variables in found.items():
            for scope, variable in zip(registers, variables, strict=True):
                scope.define(gather, variable.get())

    def _lane_by_lane(self, row: Scope, column: Value) -> dict[Expr, Value]:
        """At an edge, where positions are clamped. The values are left on the stack."""
        f, lanes = self._tile.function, self._tile.simd.lanes
        spares = {gather: f.buffer(4 * self._block) for gather in self._runs}
        with f.loop(0, self._block, lanes) as x:
            scope, words = row.inner(), {}
            scope.define(leaves.X, f.vector(range(lanes), "i32") + (column + x).to("i32"))
            for gather, spare in spares.items():
                scope.hoist(gather.args)
                sampler = self._samplers[gather.value.source, gather.value.size]
                if (block := (sampler, *map(id, gather.args))) not in words:
                    words[block] = sampler.read_at(*(scope[arg] for arg in gather.args))
                (spare + x * 4).store(sampler.value(words[block], gather.value))
        return spares
