"""The schedule of nearest resampling, and of linear resampling from bytes to bytes.

Which source bytes a row of output needs is the same for every row. So a tile first writes them down as a program: for
each block of the result, some 16-byte loads and a byte shuffle for each. That serves any scale, layout and mirror.
"""

from __future__ import annotations

import numpy as np

from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.work import Work
from augprim.host.launch.tile_function import Record, Tile
from augprim.host.launch.tiling import Grain
from augprim.host.llvm import load_store
from augprim.host.llvm.ir import Value, Variable, join
from augprim.host.llvm.simd import BLOCK
from augprim.host.maps import map_schedule

_SERVED = 2**31 - 1  # in place of a pick that some load already covers
_FRACTION = 7  # bits, between the passes: all that 16 signed bits hold beside a level
_WIDEST_ROW = 6144  # bytes


def serves(kernel: Kernel) -> bool:
    stage, is_bytes = kernel.stage, kernel.inputs[0].is_byte and kernel.loaded[0].is_byte
    return isinstance(stage, Resample) and stage.weight is None and (stage.taps == 1 or is_bytes)


class Schedule:
    def __init__(self, tile: Tile, stage: Resample) -> None:
        taps = stage.taps
        assert taps is not None
        self.tile, self.taps, self.source = tile, taps, tile.views[0]
        self.simd, self.format = tile.simd, self.source.format
        self.outlet = map_schedule.Outlet(tile)
        self.row_bytes = self.source["width"] * self.format.pixel_bytes
        self.result_bytes = tile.width * self.format.pixel_bytes
        # One pick for each byte that the shuffles give: the two taps of a linear value lie side by side.
        self.count = (self.result_bytes * taps).rounded_up(taps * self.simd.bytes)
        most_rounds = BLOCK // taps
        self.rounds, self.picks, self.shares, self.starts, self.masks, self.gathered, self.staged = tile.reserve(
            tile.function.const(8),
            self.count * 4,
            self.count,
            self.count * (most_rounds * 4 // BLOCK),
            self.count * most_rounds,
            self.count * (taps * self.format.planes),
            self.outlet.scratch_bytes,
        )

    def emit(self) -> None:
        tile, f = self.tile, self.tile.function
        with tile.unless_columns_repeat():
            self._list_picks()
            self._cover_picks()
        held = Variable(f.const(-(2**62)))
        with f.loop(tile.y0, tile.y1) as y:
            first, share = _position(tile.axes[1], y)
            following, _ = _position(tile.axes[1], y + 1)
            with f.loop(0, self.format.planes) as plane:
                gathered = self.gathered + self.count * self.taps * plane
                with f.when(~held.get().equals(first)):
                    self._gather(self._rows(first, plane), self._rows(following, plane), gathered)
                self._write(gathered, share, self.outlet.address(self.staged, y, plane))
            held.set(first)
            self.outlet.finish(self.staged, y)

    def _rows(self, first: Value, plane: Value) -> list[Value]:
        limit = self.tile.axes[1]["limit"]
        return [self.source.address(0, (first + tap).clamp(0, limit), plane) for tap in range(self.taps)]

    def _list_picks(self) -> None:
        tile, f, size = self.tile, self.tile.function, self.format.pixel_bytes
        with f.loop(self.result_bytes * self.taps, self.count, BLOCK) as padding:
            (self.picks + padding * 4).store(f.const(_SERVED, "i32", BLOCK))
        with f.loop(0, tile.width) as x:
            first, share = _position(tile.axes[0], tile.x0 + x)
            taps = join([((first + tap).clamp(0, tile.axes[0]["limit"]) * size).to("i32") for tap in range(self.taps)])
            bytes_in_pixel = f.vector(np.arange(size).repeat(self.taps).tolist(), "i32")
            picks = taps.shuffle([*range(self.taps)] * size) + bytes_in_pixel
            (self.picks + x * (4 * self.taps * size)).store(picks)
            if self.taps == 2:
                (self.shares + x * (2 * size)).store(share.splat(size))

    def _cover_picks(self) -> None:
        """In each round, every block loads from its lowest pick that is still open, and serves those it reaches."""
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

    def _gather(self, rows: list[Value], ahead: list[Value], gathered: Value) -> None:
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
                self._keep([register.get() for register in registers], gathered, index + skip)

    def _keep(self, picked: list[Value], gathered: Value, index: Value) -> None:
        if self.taps == 1:
            (gathered + index).store(picked[0])
            return
        simd, unit = self.simd, 2**_FRACTION
        shares = (self.shares + index).load("i16", simd.bytes // 2)
        blended = []
        for pairs in picked:
            pairs = load_store.rebias(pairs, self.format.dtype)
            # Negated, since a signed byte holds -128 but not 128.
            left, right = simd.dot_bytes(pairs, -unit, 0), simd.dot_bytes(pairs, 0, -unit)
            blended.append(simd.scale_words(left - right, shares) - left)
        top, bottom = blended
        (gathered + index).store(top + (unit // 2 - 1))
        (gathered + self.count + index).store(bottom - top)

    def _write(self, gathered: Value, share: Value, target: Value) -> None:
        simd = self.simd
        shares = share.splat(simd.bytes // 2)
        with self.tile.sweep(self.result_bytes, simd.bytes, [], [(target, 1)]) as (index, _, writes):
            self.outlet.fetch_below(writes[0], simd.bytes)
            if self.taps == 1:
                writes[0].store((gathered + index).load("i8", simd.bytes))
            else:
                levels = []
                for skip in (0, simd.bytes):
                    top = gathered + index * 2 + skip
                    rise = (top + self.count).load("i16", shares.lanes)
                    value = top.load("i16", shares.lanes) + simd.scale_words(rise, shares)
                    # It holds a half less one step already; an odd level gets that step too, so ties go to even.
                    levels.append((value + ((value >> _FRACTION) & 1)) >> _FRACTION)
                load_store.store_values(simd, writes[0], self.outlet.format.dtype, levels)


def _position(axis: Record, index: Value) -> tuple[Value, Value]:
    """The first tap of an output, and the second tap's share in 15 bits."""
    moved = axis["step"] * index.to("double")
    first = (axis["first"] + moved).intrinsic("floor")
    share = ((axis["centre"] + moved - first) * 2**15 + 0.5).clamp(0, 2**15 - 1)
    return first.to("i64"), share.to("i32").to("i16")


def grain(kernel: Kernel, work: Work) -> Grain:
    assert work.axes is not None
    source = kernel.inputs[0]
    read = np.clip(np.abs(work.axes["step"][:, 0]), 2, 16) * work.axes["taps"][:, 1]
    return Grain(map_schedule.pixel_cost(kernel) + read * source.channels, _WIDEST_ROW // source.pixel_bytes, 8)
