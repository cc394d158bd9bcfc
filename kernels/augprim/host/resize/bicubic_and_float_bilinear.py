"""Resizes by two or four taps: bicubic at any depth, and bilinear to floats. It filters horizontally first.

An output's taps lie side by side, so one load reads them all, and the work does not grow with the scale.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from augprim.batches.formats import F16, I16
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.host.launch.tile_function import Record, Tile
from augprim.host.launch.tiling import Reads, TileHints
from augprim.host.llvm import load_store
from augprim.host.llvm.ir import LINE, Value, Variable, join
from augprim.host.llvm.simd import BLOCK
from augprim.host.maps import gathers, map_schedule
from augprim.host.resize import taps

_WIDEST = 2048  # pixels of a tile: long rows stream better, and its tables still fit L2
_NEAR = 11 / 3  # up to this scale, the words that four outputs read in a plane of bytes lie within one block
# The bits of -0.0, as the weight of a pixel that is read at an edge but is no tap: a NaN there must not spread.
_NO_TAP = -(2**31)


def supports(kernel: Kernel) -> bool:
    source, is_short = kernel.inputs[0], isinstance(kernel.stage, Resample) and kernel.stage.taps in (2, 4)
    return is_short and source.interleave in (1, 3, 4)


class Schedule:
    def __init__(self, tile: Tile, stage: Resample) -> None:
        assert stage.taps is not None
        self.tile, self.stage, self.taps, self.source, self.simd = tile, stage, stage.taps, tile.views[0], tile.simd
        self.format, self.output = self.source.format, map_schedule.StageOutput(tile)
        self.in_integers = self.output.format.is_byte
        self.packed = self.format.is_packed  # then a block holds a pixel, and has its weight in each lane
        self.terms = self.taps // 2 if self.in_integers else self.taps
        self.weight_bytes = self.terms * (BLOCK if self.packed else 4)  # of a pixel
        across, size = tile.axes[0], self.format.pixel_bytes
        ends = [self._window(taps.first(across, x.to("double"))).to("i64") for x in (tile.x0, tile.x1 - 1)]
        self.left, right = ends[0].min(ends[1]), ends[0].max(ends[1]) + self.taps
        self.span = (right.min(across["limit"] + 1) - self.left) * size
        self.reach = (right - self.left) * size + BLOCK  # of the loads, in bytes from `left`
        padded = tile.width.rounded_up(self.simd.lanes)
        self.ring_pitch = (padded * (4 * self.format.interleave)).rounded_up(LINE) | LINE
        self.offsets, self.starts, self.masks, self.weights, self.ring, self.spare, self.staged = tile.reserve(
            *[padded * 4] * 3,
            padded * self.weight_bytes,
            self.ring_pitch * (self.taps * self.format.planes),
            self.reach,
            self.output.scratch_bytes,
        )

    def emit(self) -> None:
        tile, f, simd, down = self.tile, self.tile.function, self.simd, self.tile.axes[1]
        with tile.unless_columns_repeat(), f.loop(0, tile.width, simd.lanes) as x:
            self._tabulate_columns(x)
        vertical_weights, rows_in_ring = f.buffer(self.taps * simd.bytes), f.buffer(8 * self.taps)
        rows_in_ring.store(f.const(-1, "i64", self.taps))
        with f.loop(tile.y0, tile.y1) as y:
            lane = (y - tile.y0) & (simd.lanes - 1)
            with f.when(lane.equals(0)):
                for tap, weight in enumerate(self._weights(down, y, tile.y1)[1]):
                    (vertical_weights + tap * simd.bytes).store(weight * (1 / taps.UNIT if self.in_integers else 1))
            first, following = (taps.first(down, (y + n).to("double")).to("i64") for n in (0, 1))
            ahead = (down["step"] < 0).select((following - first).min(-1), (following - first).max(1))
            with f.loop(0, self.taps) as turn:
                row = (first + turn).clamp(0, down["limit"])
                tag = rows_in_ring + (row & (self.taps - 1)) * 8
                with f.when(~tag.load("i64").equals(row)), f.loop(0, self.format.planes) as plane:
                    tag.store(row)
                    self._horizontal_pass(row, (row + ahead).clamp(0, down["limit"]), plane)
            weights = [(vertical_weights + lane * 4 + tap * simd.bytes).load("float") for tap in range(self.taps)]
            with f.loop(0, self.format.planes) as plane:
                rows = [self._ring_row((first + tap).clamp(0, down["limit"]), plane) for tap in range(self.taps)]
                self._vertical_pass(rows, weights, self.output.address(self.staged, y, plane))
            self.output.finish(self.staged, y)

    def _window(self, first: Value) -> Value:
        """Return the first column that is read for the taps from `first` on."""
        return first.min((self.tile.axes[0]["limit"] + (1 - self.taps)).to("double")).max(0)

    def _ring_row(self, row: Value, plane: Value) -> Value:
        return self.ring + self.ring_pitch * (plane * self.taps + (row & (self.taps - 1)))

    def _weights(self, axis: Record, start: Value, stop: Value) -> tuple[Value, list[Value]]:
        """Return the first tap of a register of outputs, and the weight of each tap."""
        index = taps.outputs(self.tile, start, stop)
        first = taps.first(axis, index)
        weights = [taps.weight(self.tile, self.stage, axis, index, first + tap) for tap in range(self.taps)]
        total = functools.reduce(Value.__add__, weights)
        return first, [weight / total for weight in weights]

    def _tabulate_columns(self, x: Value) -> None:
        tile, simd, across = self.tile, self.simd, self.tile.axes[0]
        first, own = self._weights(across, tile.x0 + x, tile.x1)
        start = self._window(first)
        # Taps beyond an edge are added to the edge's.
        places = [((first + tap).clamp(0, across["limit"].to("double")) - start).to("i32") for tap in range(self.taps)]
        weights = [
            functools.reduce(Value.__add__, (at.equals(place).select(w, 0) for at, w in zip(places, own, strict=True)))
            for place in range(self.taps)
        ]
        if self.format.is_float:
            reached = [(places[0] <= place) & (places[-1] >= place) for place in range(self.taps)]
            weights = [is_tap.select(w.view("i32"), _NO_TAP) for is_tap, w in zip(reached, weights, strict=True)]
        if self.in_integers:
            # Running sums are rounded, so no error adds up.
            sums = [functools.reduce(Value.__add__, weights[: n + 1]) for n in range(self.taps)]
            sums = [simd.round(total * float(taps.UNIT)) for total in sums]
            parts = [sums[0], *(sums[n] - sums[n - 1] for n in range(1, self.taps))]
            weights = [(low & 0xFFFF) | (high << 16) for low, high in zip(parts[::2], parts[1::2], strict=True)]
        if self.packed:
            quarters = np.arange(simd.lanes).repeat(4).reshape(4, -1).tolist()
            weights = [weight.shuffle(quarter) for quarter in quarters for weight in weights]
        for n, weight in enumerate(weights):
            (self.weights + x * self.weight_bytes + n * simd.bytes).store(weight)
        offsets = (start.to("i32") - self.left.to("i32")) * self.format.pixel_bytes
        (self.offsets + x * 4).store(offsets)
        if self.format.is_byte and not self.packed:
            starts = simd.mix(offsets, offsets, [0] * 4).min(simd.mix(offsets, offsets, [3] * 4))
            (self.starts + x * 4).store(starts)
            (self.masks + x * 4).store((offsets - starts) * 0x01010101 + 0x03020100)

    def _horizontal_pass(self, y: Value, later: Value, plane: Value) -> None:
        tile, f, simd, size = self.tile, self.tile.function, self.simd, self.format.pixel_bytes
        row, ahead = Variable(self.source.address(self.left, y, plane)), self.source.address(self.left, later, plane)
        room = (self.source["height"] - 1 - y) * self.source["pitch"] + (self.source["width"] - self.left) * size
        with f.when((room < self.reach) | (self.span < self.taps * size), rarely=True):
            f.copy(self.spare, row.get(), self.span)
            f.fill(self.spare + self.span, 0, self.reach - self.span)
            row.set(self.spare)
        target, is_near = self._ring_row(y, plane), tile.axes[0]["step"].intrinsic("fabs") <= _NEAR
        for near in (True, False):
            with f.when(is_near if near else ~is_near), f.loop(0, tile.width, simd.lanes) as x:
                table, weights = self.offsets + x * 4, self.weights + x * self.weight_bytes
                self._prefetch(ahead, table, near)
                if self.packed:
                    results = self._sum_pixels(row.get(), table, weights)
                else:
                    results = [self._sum(self._plane_terms(row.get(), x, near), weights)]
                for n, result in enumerate(results):
                    (target + x * (4 * len(results)) + n * simd.bytes).store(result)

    def _prefetch(self, row: Value, table: Value, near: bool) -> None:
        """Prefetch about once for each cache line that a register of outputs reads."""
        every = max(LINE // (self.format.pixel_bytes * (4 if near else 16)), 1)
        for lane in range(0, self.simd.lanes, 1 << (every.bit_length() - 1)):
            window, size = row + gathers.offset_at(table, lane), self.taps * self.format.pixel_bytes
            self.tile.function.prefetch(window, locality=2)
            if not near and size > BLOCK:  # it often ends in a line in which no window starts
                self.tile.function.prefetch(window + (size - 1), locality=2)

    def _plane_terms(self, row: Value, x: Value, near: bool) -> list[Value]:
        simd, dtype = self.simd, self.format.dtype
        if near and self.format.is_byte:
            starts = [gathers.offset_at(self.starts + x * 4, lane) for lane in range(0, simd.lanes, 4)]
            data = join([(row + start).load("i8", BLOCK) for start in starts])
            words = {0: simd.shuffle_bytes(data, (self.masks + x * 4).load("i8", simd.bytes))}
        else:
            words = gathers.reader(simd, self.offsets + x * 4, self.taps * dtype.itemsize)(row)
        if self.format.is_byte:
            return self._byte_terms(words[0].view("i8"), range(0, simd.bytes, 4), 1)
        return [gathers.value_at(simd, words, tap * dtype.itemsize, dtype).to("float") for tap in range(self.taps)]

    def _sum_pixels(self, row: Value, table: Value, weights: Value) -> list[Value]:
        simd, sums = self.simd, []
        for part in range(4):
            windows = [row + gathers.offset_at(table, part * simd.blocks + block) for block in range(simd.blocks)]
            sums.append(self._sum(self._pixel_terms(windows), weights + part * self.terms * simd.bytes))
        if self.format.interleave == 4:
            return sums
        kept = np.array([lane for lane in range(4 * simd.lanes) if lane % 4 < 3]).reshape(3, -1)
        return [sums[n].shuffle((lanes - n * simd.lanes).tolist(), sums[n + 1]) for n, lanes in enumerate(kept)]

    def _pixel_terms(self, windows: list[Value]) -> list[Value]:
        """Load each tap. A block gets the channels of one window's pixel; of RGB, also a value that is dropped."""
        simd, size = self.simd, self.format.pixel_bytes
        if self.format.is_byte:
            data = join([window.load("i8", BLOCK) for window in windows])
            return self._byte_terms(data, [BLOCK * (lane // 4) + lane % 4 for lane in range(simd.lanes)], size)
        addresses = [[window + tap * size for window in windows] for tap in range(self.taps)]
        if (dtype := self.format.dtype).itemsize == 2:
            bits = [join([at.load("double") for at in each]).view("i16") for each in addresses]
            return [simd.from_half(t) if dtype == F16 else t.to("i32", unsigned=dtype != I16).to("float") for t in bits]
        return [join([at.load("float", 4) for at in each]) for each in addresses]

    def _byte_terms(self, data: Value, firsts: Sequence[int], apart: int) -> list[Value]:
        """Extract each lane's taps, from its index in `firsts` on: as floats, or in pairs of 16 bits."""
        data, zero = load_store.toggle_bias(data, self.format.dtype), data.lanes
        places = [[first + tap * apart for first in firsts] for tap in range(self.taps)]
        if not self.in_integers:
            return [load_store.widen_bytes(data, each).to("float") for each in places]
        pairs = (zip(*places[tap : tap + 2], strict=True) for tap in range(0, self.taps, 2))
        return [data.shuffle([n for a, b in pair for n in (a, zero, b, zero)], 0).view("i16") for pair in pairs]

    def _sum(self, terms: list[Value], table: Value) -> Value:
        simd = self.simd
        weights = [(table + n * simd.bytes).load(term.element, term.lanes) for n, term in enumerate(terms)]
        if self.in_integers:
            return functools.reduce(Value.__add__, map(simd.dot_i16, terms, weights)).to("float")
        if self.format.is_float:
            terms = [(w.view("i32") > _NO_TAP).select(term, 0) for term, w in zip(terms, weights, strict=True)]
        return _dot(terms, weights)

    def _vertical_pass(self, rows: list[Value], weights: list[Value], target: Value) -> None:
        count = self.tile.width * self.format.interleave
        weights = [weight.splat(self.simd.lanes) for weight in weights]
        self.output.write_floats(rows, target, count, lambda values: _dot(values, weights))


def _dot(values: Sequence[Value], weights: Sequence[Value]) -> Value:
    total = values[0] * weights[0]
    for value, weight in zip(values[1:], weights[1:], strict=True):
        total = value.intrinsic("fmuladd", weight, total)
    return total


def tile_hints(kernel: Kernel) -> TileHints:
    source = kernel.inputs[0]
    reads = Reads(
        per_step=source.pixel_bytes * source.planes,
        most=LINE / source.pixel_bytes,
        per_row=4 * source.channels,
        shares_rows=True,
        per_tap_down=source.channels,
    )
    return TileHints(map_schedule.pixel_cost(kernel), _WIDEST, 16, reads)
