"""The schedule of a stencil: down the columns into scratch rows, then across them.

Packed pixels are never taken apart: a neighbour is simply three values on. Sums and extremes of bytes run in the
narrowest lanes that hold them.
"""

from __future__ import annotations

import functools

import numpy as np

from augprim.compiler import graph
from augprim.compiler.expr import Expr
from augprim.compiler.kernel import Kernel, Stencil
from augprim.compiler.leaves import Neighbour
from augprim.compiler.primitives import FLOAT
from augprim.compiler.work import Work
from augprim.formats import I8
from augprim.host import mapping, pixels
from augprim.host.ir import BITS, Value
from augprim.host.render import narrowest
from augprim.host.tile import Tile
from augprim.host.tiling import Grain

_SHORT_EXPRESSION = 40  # nodes; a longer one is not unrolled
_ROW_BYTES = 16384  # of column results, which should stay in the first-level cache


class _Schedule:
    def __init__(self, tile: Tile, stage: Stencil) -> None:
        self.tile, self.stage, self.source = tile, stage, tile.views[0]
        self.step, self.reach = self.source.format.interleave, stage.size // 2
        self.down = narrowest(stage.columns)
        self.across = max(self.down, narrowest([stage.value]), key=BITS.__getitem__)
        self.column_bytes = BITS[self.down] // 8
        tile.hoist([*stage.columns, stage.value])
        self.outlet = mapping.Outlet(tile)
        # The tile's columns and its margin, cut to the input.
        self.left, self.right = (tile.x0 - self.reach).max(0), (tile.x1 + self.reach).min(self.source["width"])
        span = (tile.width + 2 * self.reach) * self.step
        black_bytes = span * self.source.format.dtype.itemsize
        sizes = [span * self.column_bytes] * len(stage.columns)
        self.staged, self.black, *self.columns = tile.reserve(self.outlet.scratch_bytes, black_bytes, *sizes)
        if not stage.replicate:
            tile.function.fill(self.black, 0x80 if self.source.format.dtype == I8 else 0, black_bytes)
            for column, size in zip(self.columns, sizes, strict=True):
                tile.function.fill(column, 0, size)

    def emit(self) -> None:
        f = self.tile.function
        with f.loop(self.tile.y0, self.tile.y1) as y:
            with f.loop(0, self.source.format.planes) as plane:
                self._go_down(y, plane)
                if self.stage.replicate and self.reach:
                    self._repeat_edges()
                self._go_across(self.outlet.address(self.staged, y, plane))
            self.outlet.finish(self.staged, y)

    def _place(self, x: Value) -> Value:
        """Where the results of input column `x` lie in a scratch row."""
        return (x - self.tile.x0 + self.reach) * (self.step * self.column_bytes)

    def _go_down(self, y: Value, plane: Value) -> None:
        tile, dtype = self.tile, self.source.format.dtype
        rows = []
        for index in range(self.stage.size):
            wanted = y + (index - self.reach)
            nearest = wanted.clamp(0, self.source["height"] - 1)
            row = self.source.address(self.left, nearest, plane)
            rows.append(
                (row if self.stage.replicate else wanted.equals(nearest).select(row, self.black), dtype.itemsize)
            )
        lanes, registers = self._block(self.stage.columns, self.down)
        targets = [(column + self._place(self.left), self.column_bytes) for column in self.columns]

        def tap(reads: list[Value], skip: int, leaf: Expr) -> Value:
            return pixels.load_values(tile.simd, reads[leaf.value] + skip * dtype.itemsize, dtype, lanes, self.down)

        with tile.sweep((self.right - self.left) * self.step, lanes * registers, rows, targets) as (_, reads, writes):
            for skip in range(0, lanes * registers, lanes):
                results = tile.scope.inner(self.down).render(self.stage.columns, functools.partial(tap, reads, skip))
                for write, result in zip(writes, results, strict=True):
                    (write + skip * self.column_bytes).store(result)

    def _repeat_edges(self) -> None:
        tile, f = self.tile, self.tile.function
        margins = ((tile.x0 - self.reach, self.left, self.left), (self.right, tile.x1 + self.reach, self.right - 1))
        for start, stop, edge in margins:
            with f.when(start < stop), f.loop(start, stop) as x:
                for column in self.columns:
                    f.copy(column + self._place(x), column + self._place(edge), self.step * self.column_bytes)

    def _go_across(self, target: Value) -> None:
        tile, stage = self.tile, self.stage
        lanes, registers = self._block((stage.value,), self.across)

        def neighbour(start: Value, leaf: Expr) -> Value:
            where: Neighbour = leaf.value
            address = self.columns[where.column] + start + where.index * self.step * self.column_bytes
            if leaf.type == FLOAT:
                return address.load("float", lanes)
            return address.load(self.down, lanes).to(self.across, unsigned=self.down == "i8")

        targets = [(target, stage.result.itemsize)]
        with tile.sweep(tile.width * self.step, lanes * registers, [], targets) as (index, _, writes):
            results = []
            for skip in range(0, lanes * registers, lanes):
                leaf = functools.partial(neighbour, (index + skip) * self.column_bytes)
                (value,) = tile.scope.inner(self.across).render([stage.value], leaf)
                if stage.result.kind == "f":
                    results += value.to("float", unsigned=value.element == "i8").split(tile.simd.lanes)
                else:
                    results.append(pixels.storable(tile.simd, value, stage.result, stage.value))
            pixels.store_values(tile.simd, writes[0], stage.result, results)

    def _block(self, roots: tuple[Expr, ...], integer: str) -> tuple[int, int]:
        """The lanes of a register, and the registers of one step."""
        size = BITS[integer] // 8
        return self.tile.simd.bytes // size, size if len(graph.ordered(roots)) <= _SHORT_EXPRESSION else 1


def emit(tile: Tile) -> None:
    assert isinstance(tile.kernel.stage, Stencil)
    _Schedule(tile, tile.kernel.stage).emit()


def grain(kernel: Kernel, work: Work) -> Grain:
    stage, source = kernel.stage, kernel.inputs[0]
    assert isinstance(stage, Stencil)
    value_bytes = BITS[narrowest(stage.columns)] // 8
    arithmetic = len(graph.ordered([*stage.columns, stage.value])) * source.channels * value_bytes / 16
    widest = _ROW_BYTES // (source.interleave * value_bytes * len(stage.columns))
    return Grain(np.full(len(work), mapping.pixel_cost(kernel) + arithmetic), widest, min(4 * stage.size, 16))
