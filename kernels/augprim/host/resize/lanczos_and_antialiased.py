"""Resizes with any filter and any number of taps: Lanczos, Gaussian, and whatever is antialiased.

The vertical pass makes a strip of rows, one for each lane, and transposes it. So the horizontal pass too is whole
registers times a weight, at any scale and in any layout, with no gather.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.host.launch.tile_function import Record, Tile
from augprim.host.launch.tiling import Reads, TileHints
from augprim.host.llvm import load_store
from augprim.host.llvm.ir import LINE, Value, Variable
from augprim.host.llvm.simd import BLOCK
from augprim.host.maps import map_schedule
from augprim.host.resize import taps

_STRIP_VALUES = 3072  # of a source row in one tile: the strip stays in L2
_MOST_LANES = 16
_MOST_FETCHED = 32  # rows
_AHEAD = 256  # bytes
_MOST_INTEGER_TAPS = 1024  # beyond, weights in fixed point are too coarse
_TAPS_IN_A_SUM = 1024  # a float sum of many more rounds its small terms away

_Fetch: TypeAlias = Callable[[Value], Value]  # from the address of a tap's chunk to where it is loaded from


class _Table(NamedTuple):
    """Describes a table with two rows for each tap: the weights of all outputs, then the offsets that they read."""

    address: Value
    pitch: Value
    origin: Value  # the input at offset 0
    unit: Value  # bytes from one input to the next
    total: float  # of an output's weights


class Schedule:
    def __init__(self, tile: Tile, stage: Resample) -> None:
        self.tile, self.stage, self.source, self.simd = tile, stage, tile.views[0], tile.simd
        self.format, self.step = self.source.format, self.source.format.interleave
        self.output = map_schedule.StageOutput(tile)
        self.in_integers = self.format.is_byte and self.output.format.is_byte
        self.gain = taps.UNIT if self.in_integers else 1  # of the vertical pass; the horizontal weights take it out
        # Values of a row that the vertical pass sums at once. Of bytes that is a cache line, if registers allow it.
        self.chunk = min(LINE, 2 * self.simd.bytes) if self.format.is_byte else self.simd.bytes
        across, down = tile.axes
        # Outputs in one step of the horizontal pass: enough sums to hide the latency, and a multiple of 4 values.
        self.unroll = 4 if self.step > 1 else 8
        ends = [taps.first(across, x.to("double")).to("i64") for x in (tile.x0, tile.x1 - 1)]
        self.left = ends[0].min(ends[1]).clamp(0, across["limit"])
        right = (ends[0].max(ends[1]) + across["taps"] - 1).clamp(0, across["limit"]) + 1
        self.span = (right - self.left) * self.step
        self.padded = tile.width.rounded_up(_MOST_LANES)
        # An odd count of cache lines keeps the rows of a strip out of each other's sets.
        self.result_pitch = (self.padded * (4 * self.step)) | LINE
        self.across, self.down, self.pairs, self.columns, self.results, self.staged = tile.reserve(
            across["taps"] * self.padded * 8,
            (down["taps"] + 1) * (2 * self.simd.bytes),
            down["taps"] * self.simd.bytes,
            self.span.max(self.chunk) * self.simd.bytes,
            self.result_pitch * (self.simd.lanes * self.format.planes),
            self.output.scratch_bytes,
        )

    def emit(self) -> None:
        tile, f, lanes = self.tile, self.tile.function, self.simd.lanes
        with tile.unless_columns_repeat(), f.loop(0, self.padded, lanes) as x:
            unit = f.const(self.step * self.simd.bytes)
            table = _Table(self.across + x * 4, self.padded * 4, self.left, unit, 1 / self.gain)
            self._tabulate(tile.axes[0], tile.x0 + x, tile.x1, table)
        with f.loop(tile.y0, tile.y1, lanes) as top:
            table = _Table(self.down, f.const(self.simd.bytes), f.const(0), self.source["pitch"], 1)
            self._tabulate(tile.axes[1], top, tile.y1, table)
            if self.in_integers:
                with f.when(tile.axes[1]["taps"] <= _MOST_INTEGER_TAPS):
                    self._pair_weights()
            with f.loop(0, self.format.planes) as plane:
                self._vertical_pass(self.source.address(self.left, f.const(0), plane), (tile.y1 - top).min(lanes))
                self._horizontal_pass(self.results + self.result_pitch * lanes * plane)
            with f.loop(top, (top + lanes).min(tile.y1)) as y:
                with f.loop(0, self.format.planes) as plane:
                    result = self.results + self.result_pitch * (plane * lanes + y - top)
                    target = self.output.address(self.staged, y, plane)
                    self.output.write_floats([result], target, tile.width * self.step, lambda values: values[0])
                self.output.finish(self.staged, y)

    def _tabulate(self, axis: Record, start: Value, stop: Value, table: _Table) -> None:
        """Fill in the taps of a register of outputs, from `start` on. Lanes past `stop` repeat the last output."""
        f, lanes = self.tile.function, self.simd.lanes
        index = taps.outputs(self.tile, start, stop)
        first = taps.first(axis, index)
        total = Variable(f.const(0, "float", lanes))
        with f.loop(0, axis["taps"]) as tap:
            at = first + tap.to("double")
            weight = taps.weight(self.tile, self.stage, axis, index, at)
            total.set(total.get() + weight)
            read = at.clamp(0, axis["limit"].to("double")).to("i32") - table.origin.to("i32")
            weights = table.address + tap * table.pitch * 2
            weights.store(weight)
            (weights + table.pitch).store(read * table.unit.to("i32"))
        with f.loop(0, axis["taps"]) as tap:
            weights = table.address + tap * table.pitch * 2
            weights.store(weights.load("float", lanes) / total.get() * table.total)

    def _pair_weights(self) -> None:
        """Pack the vertical weights in fixed point, two to an i32. Running sums are rounded, so no error adds up."""
        f, simd, count = self.tile.function, self.simd, self.tile.axes[1]["taps"]
        total, given = Variable(f.const(0, "float", simd.lanes)), Variable(f.const(0, "i32", simd.lanes))
        with f.when((count & 1) > 0):
            spare = self.down + count * (2 * simd.bytes)
            spare.store(f.const(0, "i32", simd.lanes))
            (spare + simd.bytes).store((self.down + simd.bytes).load("i32", simd.lanes))
        with f.loop(0, count, 2) as tap:
            pair = []
            for entry in (tap, tap + 1):
                weights = self.down + entry * (2 * simd.bytes)
                total.set(total.get() + weights.load("float", simd.lanes))
                reached = simd.round(total.get() * float(taps.UNIT))
                pair.append(reached - given.get())
                given.set(reached)
                # Rows too short for a chunk are summed in floats, and must give the same result.
                weights.store(pair[-1].to("float") * (1 / taps.UNIT))
            (self.pairs + (tap >> 1) * simd.bytes).store((pair[0] & 0xFFFF) | (pair[1] << 16))

    def _vertical_pass(self, origin: Value, height: Value) -> None:
        """Fill the strip's columns a chunk at a time, so that the rows which its outputs share stay in L1."""
        f, simd, size, pitch = self.tile.function, self.simd, self.format.dtype.itemsize, 4 * self.chunk
        sums, spare = f.buffer(pitch * simd.lanes), f.buffer(self.chunk * size)
        usual = self.span >= self.chunk
        if self.in_integers:
            usual &= self.tile.axes[1]["taps"] <= _MOST_INTEGER_TAPS
        with f.when(~usual | (height < simd.lanes)):  # leftover bytes might be subnormals, which are slow
            f.fill(sums, 0, f.const(pitch * simd.lanes))
            f.fill(spare, 0, f.const(self.chunk * size))

        def copied(address: Value) -> Value:
            f.copy(spare, address, self.span.min(self.chunk) * size)
            return spare

        def keep(row: Value, registers: list[Value]) -> None:
            for n, register in enumerate(registers):
                (sums + row * pitch + n * simd.bytes).store(register)

        with f.overlapping((self.span - self.chunk).max(0), self.chunk) as index:
            read = origin + index * size
            with f.when(~usual, rarely=True), f.loop(0, height) as row:
                keep(row, [total * self.gain for total in self._sum_floats(row, read, copied)])
            with f.when(usual):
                prefetch = self._prefetcher(origin, index)
                with f.loop(0, height) as row:
                    prefetch(row)
                    keep(row, self._sum_bytes(row, read) if self.in_integers else self._sum_floats(row, read))
            with f.loop(0, self.chunk, 4) as n:
                # Bytes are widened within their blocks, so the four registers of their sums take turns.
                widened = (n & -simd.bytes) * 4 + (n & 12) * simd.lanes + (n & (simd.bytes - BLOCK))
                quad = sums + (usual.select(widened, n * 4) if self.in_integers else n * 4)
                for k, column in enumerate(simd.load_transposed(lambda lane: quad + lane * pitch)):
                    (self.columns + (index + n) * simd.bytes + k * simd.bytes).store(column)

    def _prefetcher(self, origin: Value, index: Value) -> Callable[[Value], None]:
        """Return what prefetches the rows that an output adds to the window: further on, or for the next strip."""
        f, down, pitch = self.tile.function, self.tile.axes[1], self.source["pitch"]
        size = self.format.dtype.itemsize
        added = down["step"].intrinsic("fabs").min(_MOST_FETCHED).intrinsic("ceil").to("i64").clamp(1, down["taps"])
        first = (down["step"] < 0).select(f.const(0), down["taps"] - added)
        length = (self.span * size).rounded_up(LINE)
        later, strip = index * size + length.min(_AHEAD), (down["step"] * self.simd.lanes).to("i64") * pitch
        start = origin + (later < length).select(later, later - length + strip)

        def prefetch(row: Value) -> None:
            ahead = self._tap_row(row, first, start)
            with f.loop(0, added) as below:
                for line in range(0, self.chunk * size, LINE):
                    f.prefetch(ahead + below * pitch + line)

        return prefetch

    def _each_tap(self, step: int) -> Iterator[Value]:
        """Loop over the vertical taps, unrolled where the filter fixes their count."""
        f = self.tile.function
        if self.stage.taps is not None:
            yield from map(f.const, range(0, self.stage.taps, step))
        else:
            with f.loop(0, self.tile.axes[1]["taps"], step) as tap:
                yield tap

    def _tap_row(self, row: Value, tap: Value, read: Value) -> Value:
        entry = self.down + row * 4 + tap * (2 * self.simd.bytes) + self.simd.bytes
        return read + entry.load("i32").to("i64", unsigned=True)

    def _sum_floats(self, row: Value, read: Value, fetch: _Fetch = lambda address: address) -> list[Value]:
        if self.stage.taps is not None:
            return self._sum_taps(self._each_tap(1), row, read, fetch)
        f, count = self.tile.function, self.tile.axes[1]["taps"]
        totals = self._zeros("float")

        def block(start: Value) -> Iterator[Value]:
            with f.loop(start, (start + _TAPS_IN_A_SUM).min(count)) as tap:
                yield tap

        with f.loop(0, count, _TAPS_IN_A_SUM) as start:
            for total, part in zip(totals, self._sum_taps(block(start), row, read, fetch), strict=True):
                total.set(total.get() + part)
        return [total.get() for total in totals]

    def _sum_taps(self, each_tap: Iterator[Value], row: Value, read: Value, fetch: _Fetch) -> list[Value]:
        dtype, lanes, sums = self.format.dtype, self.simd.lanes, self._zeros("float")
        for tap in each_tap:
            address = fetch(self._tap_row(row, tap, read))
            weight = (self.down + row * 4 + tap * (2 * self.simd.bytes)).load("float").splat(lanes)
            for n, total in enumerate(sums):
                value = load_store.load_values(self.simd, address + n * lanes * dtype.itemsize, dtype, lanes)
                total.set(value.to("float").intrinsic("fmuladd", weight, total.get()))
        return [total.get() for total in sums]

    def _sum_bytes(self, row: Value, read: Value) -> list[Value]:
        simd, dtype, sums = self.simd, self.format.dtype, self._zeros("i32")
        for tap in self._each_tap(2):
            weights = (self.pairs + row * 4 + tap * (simd.bytes // 2)).load("i32").splat(simd.lanes).view("i16")
            addresses = [self._tap_row(row, entry, read) for entry in (tap, tap + 1)]
            for skip in range(0, self.chunk, simd.bytes):
                upper, lower = (load_store.toggle_bias((at + skip).load("i8", simd.bytes), dtype) for at in addresses)
                quarters = [quarter for half in simd.interleave(upper, lower) for quarter in simd.interleave(half, 0)]
                for total, quarter in zip(sums[skip // simd.lanes :], quarters, strict=False):
                    total.set(total.get() + simd.dot_i16(quarter.view("i16"), weights))
        return [total.get().to("float") for total in sums]

    def _zeros(self, element: str) -> list[Variable]:
        zero = self.tile.function.const(0, element, self.simd.lanes)
        return [Variable(zero) for _ in range(self.chunk // self.simd.lanes)]

    def _horizontal_pass(self, results: Value) -> None:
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


def tile_hints(kernel: Kernel) -> TileHints:
    channels, interleave = kernel.inputs[0].channels, kernel.inputs[0].interleave
    # The horizontal pass finds its columns by 32-bit offsets, which a wider strip would outgrow.
    reads = Reads(channels, more_rows=2, per_tap_across=channels, narrows=True, widest_read=2**25 / interleave)
    return TileHints(map_schedule.pixel_cost(kernel) + 4 * channels, _STRIP_VALUES / interleave, _MOST_LANES, reads)
