"""Gathers whose lanes read a run of neighbours in one row, as a shift or halved chroma does: one load serves them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from augprim.compiler import graph, leaves
from augprim.compiler.expr import Expr
from augprim.host import pixels
from augprim.host.gathering import Sampler
from augprim.host.ir import Value, Variable
from augprim.host.render import Scope, element_of
from augprim.host.tile import Tile


class _Run(NamedTuple):
    shift: Expr | None  # of the column; the same all along a row
    size: int  # of the blocks, which lie side by side


def is_run(gather: Expr) -> bool:
    return _run_of(gather) is not None


def _run_of(gather: Expr) -> _Run | None:
    def varies(expr: Expr) -> bool:
        return bool(graph.find([expr], "x", "load", "gather"))

    (x, y), size = gather.args, gather.value.size
    if size == 2:
        columns: dict[Expr, Expr | None] = {leaves.X & -2: None}
    else:
        columns = {e: e.args[1] for e in graph.find([x], "add") if e.args[0] is leaves.X and not varies(e.args[1])}
    for column, shift in columns.items():
        if not varies(y) and leaves.inside(gather.value.source, column, y, size)[0] is x:
            return _Run(shift, size)
    return None


class Runs:
    """Make it ahead of the loops."""

    def __init__(self, tile: Tile, gathers: Sequence[Expr]) -> None:
        self._tile = tile
        self._runs = {gather: run for gather in gathers if (run := _run_of(gather))}
        read = {(gather.value.source, gather.value.size) for gather in gathers}
        self._samplers = {(source, size): Sampler(tile, tile.views[source], size) for source, size in sorted(read)}

    def read(self, row: Scope, column: Value, registers: Sequence[Scope]) -> None:
        """Define all the gathers in the registers of a step that starts at `column`."""
        f, lanes = self._tile.function, self._tile.simd.lanes
        starts, fits = {}, f.const(1, "i1")
        for gather, (shift, size) in self._runs.items():
            starts[gather] = start = column if shift is None else column + row[shift].lane(0).to("i64")
            room = self._tile.views[gather.value.source]["width"] - lanes * len(registers)
            fits &= (start | (room - start)) >= 0
            fits &= (start & (size - 1)).equals(0)
        found = {gather: [Variable(f.const(0, element_of(gather), lanes)) for _ in registers] for gather in starts}
        with f.when(fits):
            for gather, start in starts.items():
                where, view = gather.value, self._tile.views[gather.value.source]
                planes = view.planes(start, (row[gather.args[1]].lane(0).to("i64") + where.dy).min(view["height"] - 1))
                for n, variable in enumerate(found[gather]):
                    addresses = [plane + n * lanes * view.format.pixel_bytes for plane in planes]
                    values = pixels.load_pixels(self._tile.simd, addresses, view.format)[where.channel]
                    variable.set(values.shuffle([(lane & -where.size) + where.dx for lane in range(lanes)]))
        with f.when(~fits, rarely=True):
            for gather, spare in self._lane_by_lane(row, column, lanes * len(registers)).items():
                for n, variable in enumerate(found[gather]):
                    variable.set((spare + 4 * lanes * n).load(element_of(gather), lanes))
        for gather, variables in found.items():
            for scope, variable in zip(registers, variables, strict=True):
                scope.define(gather, variable.get())

    def _lane_by_lane(self, row: Scope, column: Value, count: int) -> dict[Expr, Value]:
        """At an edge, where positions are clamped. The values are left on the stack."""
        f, lanes = self._tile.function, self._tile.simd.lanes
        spares = {gather: f.buffer(4 * count) for gather in self._runs}
        with f.loop(0, count, lanes) as x:
            scope, words = row.inner(), {}
            scope.define(leaves.X, f.vector(range(lanes), "i32") + (column + x).to("i32"))
            for gather, spare in spares.items():
                scope.hoist(gather.args)
                sampler = self._samplers[gather.value.source, gather.value.size]
                if (block := (sampler, *map(id, gather.args))) not in words:
                    words[block] = sampler.read_at(*(scope[arg] for arg in gather.args))
                (spare + x * 4).store(sampler.value(words[block], gather.value))
        return spares
