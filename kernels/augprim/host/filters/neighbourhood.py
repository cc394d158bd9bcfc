"""Computes a `Neighbourhood` stage, such as a bilateral filter.

Each input row is converted once, into a ring of rows of floats with a plane for each channel and with the border
filled in. Every value of a window is then one plain load, and the loop has no edge cases.
"""

from __future__ import annotations

from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.window_filters import Neighbourhood
from augprim.host.filters.convolution_and_morphology import read_for
from augprim.host.launch.tile_function import Tile
from augprim.host.launch.tiling import TileHints
from augprim.host.llvm import load_store
from augprim.host.llvm.ir import LINE, Value
from augprim.host.maps import map_schedule

_WIDEST = 512  # pixels of a tile


class Schedule:
    def __init__(self, tile: Tile, stage: Neighbourhood) -> None:
        self.tile, self.stage, self.source, self.simd = tile, stage, tile.views[0], tile.simd
        self.radius, self.channels = stage.size // 2, self.source.format.channels
        tile.hoist(stage.roots)
        self.output = map_schedule.StageOutput(tile)
        # One pitch for all tiles puts every plane a constant away. Its odd count of lines spreads them out.
        self.pitch = -(-4 * (_WIDEST + stage.size) // LINE) * LINE | LINE
        self.ring_rows = 1 << (stage.size - 1).bit_length()
        ring_bytes = tile.function.const(self.pitch * self.channels * self.ring_rows)
        self.staged, self.ring = tile.reserve(self.output.scratch_bytes, ring_bytes)

    def emit(self) -> None:
        tile, f = self.tile, self.tile.function
        with f.loop(tile.y0 - 2 * self.radius, tile.y1) as y:
            self._convert_row(y + self.radius)
            with f.when(y >= tile.y0):
                self._filter_row(y)
                self.output.finish(self.staged, y)

    def _ring_row(self, y: Value) -> Value:
        return self.ring + (y & (self.ring_rows - 1)) * (self.pitch * self.channels)

    def _convert_row(self, y: Value) -> None:
        tile, f, source, border = self.tile, self.tile.function, self.source, self.stage.border
        start, stop = tile.x0 - self.radius, tile.x1 + self.radius
        left, right, row = start.max(0), stop.min(source["width"]), read_for(border, y, source["height"])
        planes = [self._ring_row(y) + channel * self.pitch for channel in range(self.channels)]
        sources = [(plane, source.format.pixel_bytes) for plane in source.planes(left, row)]
        targets = [(plane + (left - start) * 4, 4) for plane in planes]
        with tile.row_steps(right - left, self.simd.lanes, sources, targets) as (_, reads, writes):
            for read in reads:
                f.prefetch(read + source["pitch"] * 2, locality=2)
            for write, value in zip(writes, load_store.load_pixels(self.simd, reads, source.format), strict=True):
                write.store(value.to("float"))
        # What the columns outside the input mirror is within the tile's margin.
        for first, end in ((start, left), (right, stop)):
            with f.when(first < end), f.loop(first, end) as x:
                inside = (read_for(border, x, source["width"]) - start) * 4
                for plane in planes:
                    value = f.const(0, "float") if border == "constant" else (plane + inside).load("float")
                    (plane + (x - start) * 4).store(value)
        if border == "constant":
            with f.when(~row.equals(y)):
                f.fill(planes[0], 0, f.const(self.pitch * self.channels))

    def _filter_row(self, y: Value) -> None:
        tile, stage, format_ = self.tile, self.stage, self.output.format
        rows = [self._ring_row(y + (n - self.radius)) for n in range(stage.size)]
        targets = [(self.output.address(self.staged, y, plane), format_.pixel_bytes) for plane in range(format_.planes)]
        with tile.row_steps(tile.width, self.simd.lanes, [], targets) as (x, _, writes):
            starts, scope = [row + x * 4 for row in rows], tile.scope.inner()

            def read(point: Expr) -> Value:
                row, column, channel = stage.place(point, self.channels)
                return (starts[row] + (channel * self.pitch + 4 * column)).load("float", self.simd.lanes)

            scope.define(leaves.X, tile.indices(tile.x0 + x))
            scope.define(leaves.Y, y.to("i32"))
            scope.render(stage.in_reading_order(self.channels), read)
            results = [load_store.storable(self.simd, scope[value], stage.result, value) for value in stage.values]
            load_store.store_pixels(self.simd, writes, format_, results)


def tile_hints(kernel: Kernel) -> TileHints:
    stage = kernel.stage
    assert isinstance(stage, Neighbourhood)
    arithmetic = len(graph.dependents(stage.values, "point", "x", "y")) / 4
    return TileHints(map_schedule.pixel_cost(kernel) + arithmetic, _WIDEST, 16)
