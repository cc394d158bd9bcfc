"""The schedule of a kernel's map: a row of output pixels, from loads at their own place and gathers from anywhere."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from augprim.compiler import graph, leaves
from augprim.compiler.expr import Expr
from augprim.compiler.kernel import Kernel
from augprim.compiler.work import Work
from augprim.host import pixels
from augprim.host.gathering import Block
from augprim.host.ir import Value
from augprim.host.render import Scope
from augprim.host.tile import Tile
from augprim.host.tiling import Grain

_SHORT_EXPRESSION = 60  # nodes; a longer one keeps the CPU busy without being unrolled
_GATHER_TILE_WIDTH = 128  # what a turned tile reads must stay in cache from one row to the next


class Map:
    def __init__(self, tile: Tile) -> None:
        self._tile = tile
        kernel = tile.kernel
        tile.hoist([*kernel.values, *(kernel.mirror or ())])
        self._loaded = sorted({load.value.source for load in graph.find(kernel.values, "load")})
        self._mirror = None if kernel.mirror is None else [tile.scope[flag] for flag in kernel.mirror]
        light = len(graph.ordered(kernel.values)) <= _SHORT_EXPRESSION and not graph.find(kernel.values, "gather")
        self._registers = 4 if light and kernel.output.channels == 1 else 1

    def row(self, y: Value, staged: Sequence[Value] | None = None) -> None:
        """Columns x0..x1 of row `y`. `staged` are the planes of input 0, if a stage has made them."""
        tile, kernel, simd = self._tile, self._tile.kernel, self._tile.simd
        scope = tile.scope.inner()
        scope.define(leaves.Y, y.to("i32"))
        scope.hoist(kernel.values)
        sources = [
            (plane, kernel.loaded[source].pixel_bytes)
            for source in self._loaded
            for plane in (staged if staged and source == 0 else self._source_planes(source, y))
        ]
        targets = [(plane, kernel.output.pixel_bytes) for plane in tile.views[-1].planes(tile.x0, y)]
        backwards = None if self._mirror is None else self._mirror[0].lane(0)
        with tile.sweep(tile.width, self._registers * simd.lanes, sources, targets, backwards) as (x, reads, writes):
            results = []
            for n in range(self._registers):
                skip = tile.function.const(n * simd.lanes)
                read = skip if backwards is None else backwards.select((self._registers - 1) * simd.lanes - skip, skip)
                addresses = [address + read * size for address, (_, size) in zip(reads, sources, strict=True)]
                results += self._pixels(scope.inner(), tile.x0 + x + skip, addresses)
            if kernel.output.channels == 1:
                pixels.store_values(simd, writes[0], kernel.output.dtype, results)
            else:
                pixels.store_pixels(simd, writes, kernel.output, results)

    def _source_planes(self, source: int, y: Value) -> list[Value]:
        tile, view = self._tile, self._tile.views[source]
        if self._mirror is None:
            return view.planes(tile.x0, y)
        across, down = (flag.lane(0) for flag in self._mirror)
        return view.planes(across.select(view["width"] - tile.x1, tile.x0), down.select(view["height"] - 1 - y, y))

    def _pixels(self, scope: Scope, x: Value, addresses: list[Value]) -> list[Value]:
        tile, kernel, simd = self._tile, self._tile.kernel, self._tile.simd
        scope.define(leaves.X, tile.function.vector(range(simd.lanes), "i32") + x.to("i32"))
        remaining = iter(addresses)
        loaded = {}
        for source in self._loaded:
            format_ = kernel.loaded[source]
            loaded[source] = pixels.load_pixels(simd, [next(remaining) for _ in range(format_.planes)], format_)
        blocks: dict[tuple[int, ...], Block] = {}

        def leaf(expr: Expr, corner: list[Value]) -> Value:
            if expr.op == "load":
                value = loaded[expr.value.source][expr.value.channel]
                if self._mirror is None:
                    return value
                return self._mirror[0].select(value.shuffle(range(simd.lanes)[::-1]), value)
            key = (expr.value.source, expr.value.size, *map(id, expr.args))
            if key not in blocks:
                blocks[key] = Block(tile, tile.views[expr.value.source], expr.value.size, *corner)
            return blocks[key].value(expr.value)

        values = scope.render(kernel.values, leaf)
        return [pixels.storable(simd, v, kernel.output.dtype, e) for v, e in zip(values, kernel.values, strict=True)]


class Outlet:
    """Where a stage puts a row: into the output itself if it can, else into scratch rows that the map then reads."""

    def __init__(self, tile: Tile) -> None:
        self._tile = tile
        self._map = None if tile.kernel.stage_is_output else Map(tile)
        self.format = tile.kernel.loaded[0]
        self._plane_bytes = (tile.width * self.format.pixel_bytes).rounded_up(64)
        self.scratch_bytes = self._plane_bytes * (0 if self._map is None else self.format.planes)

    def address(self, scratch: Value, y: Value, plane: Value | int) -> Value:
        if self._map is None:
            return self._tile.views[-1].address(self._tile.x0, y, plane)
        return scratch + self._plane_bytes * plane

    def finish(self, scratch: Value, y: Value) -> None:
        if self._map is not None:
            self._map.row(y, [self.address(scratch, y, plane) for plane in range(self.format.planes)])


def emit(tile: Tile) -> None:
    rows = Map(tile)
    with tile.function.loop(tile.y0, tile.y1) as y:
        rows.row(y)


def grain(kernel: Kernel, work: Work) -> Grain:
    gathers = len(graph.find(kernel.values, "gather"))
    return Grain(np.full(len(work), pixel_cost(kernel) + 4 * gathers), _GATHER_TILE_WIDTH if gathers else None)


def pixel_cost(kernel: Kernel) -> float:
    moved = sum(format_.channels * format_.dtype.itemsize for format_ in (*kernel.inputs, kernel.output))
    return moved + (len(graph.ordered(kernel.values)) - len(graph.uniform(kernel.values))) / 4
