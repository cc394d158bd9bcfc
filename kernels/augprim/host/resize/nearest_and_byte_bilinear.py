"""Resizes by nearest neighbour at any depth, and bilinearly from bytes to bytes (U8 and I8).

Every output row needs the same bytes of its source rows. So a tile first lists them as "picks", and turns those into
some 16-byte loads and a byte shuffle for each block of the result. That serves any scale, layout and mirror.
"""

from __future__ import annotations

import numpy as np

from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.host.launch.tile_function import Record, Tile
from augprim.host.launch.tiling import Reads, TileHints
from augprim.host.llvm import load_store
from augprim.host.llvm.ir import Value, Variable, join
from augprim.host.llvm.simd import BLOCK
from augprim.host.maps import map_schedule

_SERVED = 2**31 - 1  # in place of a pick that some load already covers
_FRACTION = 7  # bits, between the passes: all that 16 signed bits hold beside a level
_WIDEST_ROW = 6144  # bytes
_WIDEST_MOVED_ROW = 24576  # nearest neighbour only waits for memory, which serves whole rows better


def supports(kernel: Kernel) -> bool:
    stage, is_bytes = kernel.stage, kernel.inputs[0].is_byte and kernel.loaded[0].is_byte
    return isinstance(stage, Resample) and stage.weight is None and (stage.taps == 1 or is_bytes)


class Schedule:
    def __init__(self, tile: Tile, stage: Resample) -> None:
        taps = stage.taps
        assert taps is not None
        self.tile, self.taps, self.source = tile, taps, tile.views[0]
        self.simd, self.format = tile.simd, self.source.format
        self.output = map_schedule.StageOutput(tile)
        self.row_bytes = self.source["width"] * self.format.pixel_bytes
        self.result_bytes = tile.width * self.format.pixel_bytes
        # One pick for each byte that the shuffles give: the two taps of a linear value lie side by side.
        self.count = (self.result_bytes * taps).rounded_up(taps * self.simd.bytes)
        most_rounds = BLOCK // taps
        self.rounds, self.picks, self.weights, self.starts, self.masks, self.gathered, self.staged = tile.reserve(
            tile.function.const(8),
            self.count * 4,
            self.count,
            self.count * (most_rounds * 4 // BLOCK),
            self.count * most_rounds,
            self.count * (taps * self.format.planes),
            self.output.scratch_bytes,
        )

    def emit(self) -> None:
        tile, f = self.tile, self.tile.function
        with tile.unless_columns_repeat():
            self._list_picks()
            self._plan_loads()
        cached_row = Variable(f.const(-(2**62)))
        with f.loop(tile.y0, tile.y1) as y:
            first, weight = _position(tile.axes[1], y)
            following, _ = _position(tile.axes[1], y + 1)
            with f.loop(0, self.format.planes) as plane:
                gathered = self.gathered + self.count * self.taps * plane
                with f.when(~cached_row.get().equals(first)):
                    self._horizontal_pass(self._rows(first, plane), self._rows(following, plane), gathered)
                self._vertical_pass(gathered, weight, self.output.address(self.staged, y, plane))
            cached_row.set(first)
            self.output.finish(self.staged, y)

    def _rows(self, first: Value, plane: Value) -> list[Value]:
        limit = self.tile.axes[1]["limit"]
        return [self.source.address(0, (first + tap).clamp(0, limit), plane) for tap in range(self.taps)]

    def _list_picks(self) -> None:
        tile, f, size = self.tile, self.tile.function, self.format.pixel_bytes
        with f.loop(self.result_bytes * self.taps, self.count, BLOCK) as padding:
            (self.picks + padding * 4).store(f.const(_SERVED, "i32", BLOCK))
        with f.loop(0, tile.width) as x:
            first, weight = _position(tile.axes[0], tile.x0 + x)
            taps = join([((first + tap).clamp(0, tile.axes[0]["limit"]) * size).to("i32") for tap in range(self.taps)])
            bytes_in_pixel = f.vector(np.arange(size).repeat(self.taps).tolist(), "i32")
            picks = taps.shuffle([*range(self.taps)] * size) + bytes_in_pixel
            (self.picks + x * (4 * self.taps * size)).store(picks)
            if self.taps == 2:
                (self.weights + x * (2 * size)).store(weight.splat(size))

    def _plan_loads(self) -> None:
        """Plan the loads in rounds. In each, a block loads from its lowest unserved pick and serves those in reach."""
        f = self.tile.function
        last_start = (self.row_bytes - BLOCK).max(0).to("i32")
        done = Variable(f.const(0))
        with f.repeat() as again:
            lowest_open = Variable(f.const(_SERVED, "i32", BLOCK))
            with f.loop(0, self.count, BLOCK) as index:
                picks = (self.picks + index * 4).load("i32", BLOCK)
                start = picks.reduce("smin").min(last_start)
                reached = (picks - start < BLOCK) & (picks < _SERVED)
                place = done.get() + index
                (self.starts + (place >> 2)).store(start)
                (self.masks + place).store(reached.select(picks - start, -1).to("i8"))
                picks = (~reached).select(picks, _SERVED)
                (self.picks + index * 4).store(picks)
                lowest_open.set(lowest_open.get().min(picks))
            done.set(done.get() + self.count)
            again.set(lowest_open.get().reduce("smin") < _SERVED)
        self.rounds.store(done.get())

    def _horizontal_pass(self, rows: list[Value], ahead: list[Value], gathered: Value) -> None:
        f, simd = self.tile.function, self.simd
        readable = [Variable(row) for row in rows]
        with f.when(self.row_bytes < BLOCK, rarely=True):
            for row in readable:
                spare = f.buffer(BLOCK)
                f.copy(spare, row.get(), self.row_bytes)
                row.set(spare)
        end = self.rounds.load("i64")
        # Two registers a step halve the cost of the loop over the rounds.
        skips = range(0, self.taps * simd.bytes, simd.bytes)
        with f.loop(0, self.count, self.taps * simd.bytes) as index:
            found = [[Variable(f.const(0, "i8", simd.bytes)) for _ in rows] for _ in skips]
            place = Variable(index)
            with f.repeat() as again:
                table = self.starts + (place.get() >> 2)
                for skip, registers in zip(skips, found, strict=True):
                    mask = (self.masks + place.get() + skip).load("i8", simd.bytes)
                    blocks = range(skip // BLOCK, skip // BLOCK + simd.blocks)
                    starts = [(table + 4 * block).load("i32").to("i64", unsigned=True) for block in blocks]
                    for row, next_row, register in zip(readable, ahead, registers, strict=True):
                        data = join([(row.get() + start).load("i8", BLOCK) for start in starts])
                        register.set(register.get() | simd.shuffle_bytes(data, mask))
                        for start in starts:
                            f.prefetch(next_row + start)
                place.set(place.get() + self.count)
                again.set(place.get() < end)
            for skip, registers in zip(skips, found, strict=True):
                self._blend_horizontally([register.get() for register in registers], gathered, index + skip)

    def _blend_horizontally(self, picked: list[Value], gathered: Value, index: Value) -> None:
        if self.taps == 1:
            (gathered + index).store(picked[0])
            return
        simd, unit = self.simd, 2**_FRACTION
        weights = (self.weights + index).load("i16", simd.bytes // 2)
        blended = []
        for pairs in picked:
            pairs = load_store.toggle_bias(pairs, self.format.dtype)
            # Negated, since a signed byte holds -128 but not 128.
            left, right = simd.dot_bytes(pairs, -unit, 0), simd.dot_bytes(pairs, 0, -unit)
            blended.append(simd.scale_i16(left - right, weights) - left)
        top, bottom = blended
        (gathered + index).store(top + (unit // 2 - 1))
        (gathered + self.count + index).store(bottom - top)

    def _vertical_pass(self, gathered: Value, weight: Value, target: Value) -> None:
        simd = self.simd
        weights = weight.splat(simd.bytes // 2)
        with self.tile.row_steps(self.result_bytes, simd.bytes, [], [(target, 1)]) as (index, _, writes):
            self.output.prefetch_below(writes[0], simd.bytes)
            if self.taps == 1:
                writes[0].store((gathered + index).load("i8", simd.bytes))
            else:
                levels = []
                for skip in (0, simd.bytes):
                    top = gathered + index * 2 + skip
                    rise = (top + self.count).load("i16", weights.lanes)
                    value = top.load("i16", weights.lanes) + simd.scale_i16(rise, weights)
                    # The value includes a half less one unit. An odd level adds that unit, so ties go to even.
                    levels.append((value + ((value >> _FRACTION) & 1)) >> _FRACTION)
                load_store.store_values(simd, writes[0], self.output.format.dtype, levels)


def _position(axis: Record, index: Value) -> tuple[Value, Value]:
    """Return the first tap of an output, and the second tap's weight in 15 bits."""
    moved = axis["step"] * index.to("double")
    first = (axis["first"] + moved).intrinsic("floor")
    weight = ((axis["centre"] + moved - first) * 2**15 + 0.5).clamp(0, 2**15 - 1)
    return first.to("i64"), weight.to("i32").to("i16")


def tile_hints(kernel: Kernel) -> TileHints:
    source = kernel.inputs[0]
    reads = Reads(source.channels, least=2, most=16)
    widest = _WIDEST_MOVED_ROW if isinstance(kernel.stage, Resample) and kernel.stage.taps == 1 else _WIDEST_ROW
    return TileHints(map_schedule.pixel_cost(kernel), widest // source.pixel_bytes, 8, reads)
