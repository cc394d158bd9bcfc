"""The schedule of resampling with any filter, in floats.

The vertical pass runs along memory. A strip of its rows, one for each lane, is then transposed, so that the horizontal
pass too is whole registers times a weight, at any scale and in any layout, with no gather.
"""

from __future__ import annotations

import numpy as np

from augprim.compiler import leaves
from augprim.compiler.kernel import Kernel, Resample
from augprim.compiler.work import Work
from augprim.host import mapping, pixels
from augprim.host.ir import Value, Variable, join
from augprim.host.tile import Record, Tile
from augprim.host.tiling import Grain

_STRIP_VALUES = 3072  # of a source row in one tile: two copies of the strip stay in the second-level cache
_MOST_LANES = 16


class _Schedule:
    def __init__(self, tile: Tile, stage: Resample) -> None:
        self.tile, self.stage, self.source, self.simd = tile, stage, tile.views[0], tile.simd
        self.format, self.step = self.source.format, self.source.format.interleave
        self.outlet = mapping.Outlet(tile)
        across, down = tile.axes
        # Outputs in one step of the horizontal pass: enough sums to hide the latency, and a multiple of 4 values.
        self.unroll = 4 if self.step > 1 else 8
        ends = [self._first_tap(across, x.to("double")).to("i64") for x in (tile.x0, tile.x1 - 1)]
        self.left = ends[0].min(ends[1]).clamp(0, across["limit"])
        right = (ends[0].max(ends[1]) + across["taps"] - 1).clamp(0, across["limit"]) + 1
        self.span = (right - self.left) * self.step
        # A table has a row for each tap: the weights of all outputs, then the offsets that they read.
        self.padded = tile.width.rounded_up(_MOST_LANES)
        # An odd count of cache lines keeps the rows of a strip out of each other's sets.
        self.row_pitch = (self.span * 4).rounded_up(64) | 64
        self.result_pitch = (self.padded * (4 * self.step)) | 64
        self.across, self.down, self.rows, self.columns, self.results, self.staged = tile.reserve(
            across["taps"] * self.padded * 8,
            down["taps"] * (2 * self.simd.bytes),
            self.row_pitch * self.simd.lanes,
            self.row_pitch * self.simd.lanes,
            self.result_pitch * (self.simd.lanes * self.format.planes),
            self.outlet.scratch_bytes,
        )

    def emit(self) -> None:
        tile, f, lanes = self.tile, self.tile.function, self.simd.lanes
        with tile.unless_columns_repeat(), f.loop(0, self.padded, lanes) as x:
            unit = f.const(self.step * self.simd.bytes)
            self._tabulate(tile.axes[0], tile.x0 + x, tile.x1, self.left, unit, self.across + x * 4, self.padded * 4)
        with f.loop(tile.y0, tile.y1, lanes) as top:
            pitch = self.source["pitch"]
            self._tabulate(tile.axes[1], top, tile.y1, f.const(0), pitch, self.down, f.const(self.simd.bytes))
            with f.loop(0, self.format.planes) as plane:
                with f.loop(0, lanes) as row:
                    self._go_down(row, self.source.address(self.left, f.const(0), plane))
                self._transpose()
                self._go_across(self.results + self.result_pitch * lanes * plane)
            with f.loop(top, (top + lanes).min(tile.y1)) as y:
                with f.loop(0, self.format.planes) as plane:
                    result = self.results + self.result_pitch * (plane * lanes + y - top)
                    self._write(result, self.outlet.address(self.staged, y, plane))
                self.outlet.finish(self.staged, y)

    def _first_tap(self, axis: Record, index: Value) -> Value:
        return (index * axis["step"] + axis["first"]).intrinsic("floor")

    def _tabulate(
        self, axis: Record, start: Value, stop: Value, origin: Value, unit: Value, table: Value, pitch: Value
    ) -> None:
        """The taps of a register of outputs, from `start` on. Lanes past `stop` repeat the last output."""
        f, lanes = self.tile.function, self.simd.lanes
        index = (f.vector(range(lanes), "double") + start.to("double")).min((stop - 1).to("double"))
        first = self._first_tap(axis, index)
        total = Variable(f.const(0, "float", lanes))
        with f.loop(0, axis["taps"]) as tap:
            at = first + tap.to("double")
            distance = ((at - (index * axis["step"] + axis["centre"])) * axis["sharpness"]).to("float")
            weight = self._weight(distance)
            total.set(total.get() + weight)
            read = at.clamp(0, axis["limit"].to("double")).to("i32") - origin.to("i32")
            (table + tap * pitch * 2).store(weight)
            (table + tap * pitch * 2 + pitch).store(read * unit.to("i32"))
        with f.loop(0, axis["taps"]) as tap:
            weights = table + tap * pitch * 2
            weights.store(weights.load("float", lanes) / total.get())

    def _weight(self, distance: Value) -> Value:
        if self.stage.weight is None:
            return (1 - distance.intrinsic("fabs")).max(0)
        scope = self.tile.scope.inner()
        scope.define(leaves.DISTANCE, distance)
        scope.hoist([self.stage.weight])
        return scope[self.stage.weight]

    def _go_down(self, row: Value, origin: Value) -> None:
        f, size = self.tile.function, self.format.dtype.itemsize
        target, block = self.rows + row * self.row_pitch, 4 * self.simd.lanes
        for lanes, registers, fits in ((self.simd.lanes, 4, self.span >= block), (1, 1, self.span < block)):
            with f.when(fits), f.loop(0, self.span, lanes * registers) as position:
                index = position.min(self.span - lanes * registers)
                sums = [Variable(f.const(0, "float", lanes)) for _ in range(registers)]
                with f.loop(0, self.tile.axes[1]["taps"]) as tap:
                    entry = self.down + row * 4 + tap * (2 * self.simd.bytes)
                    weight = entry.load("float").splat(lanes)
                    read = origin + index * size + (entry + self.simd.bytes).load("i32").to("i64", unsigned=True)
                    for n, total in enumerate(sums):
                        value = pixels.load_values(self.simd, read + n * lanes * size, self.format.dtype, lanes)
                        total.set(value.to("float").intrinsic("fmuladd", weight, total.get()))
                for n, total in enumerate(sums):
                    (target + index * 4 + n * lanes * 4).store(total.get())

    def _transpose(self) -> None:
        simd = self.simd
        rows = [self.rows + self.row_pitch * row for row in range(simd.lanes)]
        with self.tile.function.loop(0, self.span, 4) as index:
            quads = [join([(row + index * 4).load("float", 4) for row in rows[n::4]]) for n in range(4)]
            for n, column in enumerate(simd.transpose(quads)):
                (self.columns + index * simd.bytes + n * simd.bytes).store(column)

    def _go_across(self, results: Value) -> None:
        f, simd = self.tile.function, self.simd
        with f.loop(0, self.tile.width, self.unroll) as x:
            sums = [Variable(f.const(0, "float", simd.lanes)) for _ in range(self.unroll * self.step)]
            with f.loop(0, self.tile.axes[0]["taps"]) as tap:
                weights = self.across + x * 4 + tap * self.padded * 8
                for n in range(self.unroll):
                    weight = (weights + 4 * n).load("float").splat(simd.lanes)
                    read = self.columns + (weights + self.padded * 4 + 4 * n).load("i32").to("i64", unsigned=True)
                    for channel, total in enumerate(sums[n * self.step :][: self.step]):
                        value = (read + channel * simd.bytes).load("float", simd.lanes)
                        total.set(value.intrinsic("fmuladd", weight, total.get()))
            for first in range(0, len(sums), 4):
                target = results + x * (4 * self.step) + 4 * first
                for n, quads in enumerate(simd.transpose([total.get() for total in sums[first : first + 4]])):
                    for block, quad in enumerate(quads.split(4)):
                        (target + self.result_pitch * (4 * block + n)).store(quad)

    def _write(self, result: Value, target: Value) -> None:
        simd, dtype = self.simd, self.stage.result
        count = self.tile.width * self.step
        with self.tile.sweep(count, 4 * simd.lanes, [(result, 4)], [(target, dtype.itemsize)]) as (_, reads, writes):
            values = [(reads[0] + n * simd.bytes).load("float", simd.lanes) for n in range(4)]
            pixels.store_values(simd, writes[0], dtype, [pixels.storable(simd, value, dtype) for value in values])


def emit(tile: Tile) -> None:
    assert isinstance(tile.kernel.stage, Resample)
    _Schedule(tile, tile.kernel.stage).emit()


def grain(kernel: Kernel, work: Work) -> Grain:
    assert work.axes is not None
    source, scale, taps = kernel.inputs[0], np.abs(work.axes["step"][:, 0]), work.axes["taps"]
    # The horizontal pass finds its columns by 32-bit offsets, which a strip of this many pixels would outgrow.
    if (np.minimum(work.sources[0]["width"], 64 * scale + taps[:, 0]) * source.interleave > 2**25).any():
        raise ValueError("size shrinks a row of millions of pixels too far for one step: resize in two")
    cost = (scale * (taps[:, 1] + 2) + taps[:, 0] + 4) * source.channels
    widest = _STRIP_VALUES / source.interleave / np.maximum(scale, 1)
    return Grain(mapping.pixel_cost(kernel) + cost, widest.astype(np.int64), _MOST_LANES)
