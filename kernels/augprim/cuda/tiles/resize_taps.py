"""The tables of taps that every resize reads: how large they are and where they lie. The GPU fills them."""

from __future__ import annotations

import numpy as np

from augprim.cuda.source.launchable import WARP, fields, groups_of, rounded_up
from augprim.cuda.tiles.pieces import Piece
from augprim.cuda.tiles.scalars import Num, Record, Scalar, Variable, ceil, maximum, minimum, when
from augprim.cuda.tiles.schedule import GROUP, MMA_GROUP, THREADS, Schedule, uses_tensor_cores
from augprim.host.llvm import ir

_MMA_INPUTS = 16  # inputs of a window that one matrix product takes
_SLOTS = 4  # of the hash table of each direction, for each piece
SLOT_BYTES = 2 * _SLOTS * 4
_MIXER = 0x9E3779B97F4A7C15

# The structs of tile_io.cuh and resize_taps.cuh, which are aligned to 16 bytes.
TAPS = np.dtype([*fields("i8", "starts weights"), *fields("i4", "window outputs"), ("padding", "i8")])
AXIS_RECORD = np.dtype(
    [
        *fields("f8", "first step centre sharpness"),
        *fields("i4", "count limit group end_block filter is_down"),
        ("unused", "i8"),
        ("taps", TAPS),
    ]
)


def windows(axis: Record, group: int) -> Num:
    """Count the inputs that hold the taps of `group` consecutive outputs."""
    return minimum(axis["taps"] + ceil((group - 1) * abs(axis["step"])), axis["limit"] + 1)


def matrix_windows(axes: Record) -> tuple[Num, Num]:
    """Size the windows for tensor cores: across, where one starts at a multiple of four, and down."""
    across, down = (windows(axes[n], MMA_GROUP) for n in (0, 1))
    return rounded_up(across + 3, _MMA_INPUTS), rounded_up(minimum(down, MMA_GROUP * axes[1]["taps"]), _MMA_INPUTS)


class AxisTables:
    """Lists the axes of the pieces at `records`, and counts the bytes of their tables, which follow from `start` on.

    Equal axes share a table, unless one between them took their slot in a hash table, which must start out as zeros.
    """

    def __init__(self, schedule: Schedule, records: ir.Value, slots: ir.Value, pieces: Scalar, start: Scalar) -> None:
        self._schedule, self._start, self._slot_count = schedule, start, _SLOTS * pieces
        self._records, self._slots = Record(records, AXIS_RECORD), Record(slots, np.dtype(np.uint32))
        self.count, self.blocks, self.bytes = (Variable(records.function, 0) for _ in range(3))

    def add(self, piece: Piece, taps: Record) -> None:
        """Tell in `taps` where the tables of the piece's two axes lie."""
        schedule, axes = self._schedule, piece.axes
        multiplied = uses_tensor_cores(schedule.kernel)
        groups = (MMA_GROUP,) * 2 if multiplied else (1, 1 if schedule.gathered_resize else GROUP)
        spans = matrix_windows(axes) if multiplied else [windows(axes[n], groups[n]) for n in (0, 1)]
        sizes = rounded_up(piece.target["width"], groups[0]), rounded_up(piece.target["height"], schedule.rows)
        for n in (0, 1):
            found = self._listed(axes[n], n, groups[n], spans[n], sizes[n])
            found.address.function.copy(taps[n].address, found["taps"].address, TAPS.itemsize)

    def _listed(self, axis: Record, is_down: int, group: int, window: Num, outputs: Num) -> Record:
        given = {name: axis[name] for name in ("first", "step", "centre", "sharpness", "limit", "filter")}
        given["count"] = axis["taps"]
        mixed = outputs.value
        for name in ("first", "step", "limit"):
            mixed = (mixed ^ axis.field(name).address.load("i64")) * _MIXER
            mixed ^= mixed >> 32
        slot = self._slots.after(is_down * self._slot_count + Scalar(mixed % self._slot_count.value))
        # A slot holds the count of records up to its own.
        known = self._records.after(maximum(slot.read() - 1, 0))
        same = (slot.read() > 0) & known["taps"]["outputs"].equals(outputs)
        for name, number in given.items():
            same &= known[name].equals(number)
        with when(~same):
            record = self._records.after(self.count.get())
            self.count.set(self.count.get() + 1)
            self.blocks.set(self.blocks.get() + groups_of(THREADS, outputs))
            slot.write(self.count.get())
            record.update(**given, group=group, is_down=is_down, end_block=self.blocks.get())
            starts, weights = self._sizes(is_down, group, window, outputs)
            at = self._start + self.bytes.get()
            record["taps"].update(starts=at, weights=at + starts, window=window, outputs=outputs)
            self.bytes.set(self.bytes.get() + starts + weights)
        return self._records.after(slot.read() - 1)

    def _sizes(self, is_down: int, group: int, window: Num, outputs: Num) -> tuple[Num, Num]:
        """Count the bytes of an axis's starts and of its weights."""
        if self._schedule.gathered_resize:
            return rounded_up(8 * outputs, 16), 16 * outputs if self._schedule.gathered_resize.taps == 4 else 0
        starts = 4 * outputs // group
        if uses_tensor_cores(self._schedule.kernel):
            return rounded_up(starts * (window if is_down else 1), 16), 2 * outputs * window
        return rounded_up(starts, 16), 4 * rounded_up(outputs, WARP) * window
