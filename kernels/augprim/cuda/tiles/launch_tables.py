"""What a kernel on pixels hands the GPU, as bytes: a record for each piece, and the arguments. See tile_io.cuh."""

from __future__ import annotations

import functools
import struct

import numpy as np

from augprim.batches.size_limits import LimitError
from augprim.compiler.kernel.work import VIEW, Table, Work, extent_of
from augprim.cuda.source.launchable import ENTRY, Grid, Launchable, fields, groups_of, rounded_up
from augprim.cuda.tiles.resize_taps import TAPS, axis_tables
from augprim.cuda.tiles.schedule import THREADS, Schedule
from augprim.cuda.tiles.shared_memory import Tiling
from augprim.cuda.tiles.tile_sizes import tiling_of

TAPS_ENTRY = "fill_tables"
_INLINE_SAMPLES = 256
_MOST_INLINE_PARAMS = 960  # a kernel's arguments may take 4 KiB
_LEAST_HINTS = 256
_MOST_BLOCKS = 2**31 - 1


# The structs of tile_io.cuh, which are aligned to 16 bytes.
_VIEW = np.dtype(
    [*fields("i8", "offset extent pitch plane width"), *fields("i4", "height left top"), ("padding", "i4", (3,))]
)
_AREA = np.dtype([("sizes", "i4", (3,)), ("padding", "i4")])


@functools.cache
def _piece(inputs: int) -> np.dtype[np.void]:
    head = fields("i4", "first_block end_block tiles_across sample tile_width tile_height lines capacity")
    return np.dtype([*head, ("views", _VIEW, (inputs + 1,)), ("areas", _AREA, (inputs + 3,)), ("taps", TAPS, (2,))])


def inline_params(schedule: Schedule) -> int:
    """Count the packed parameters that the arguments hold. The count is even, so that the struct needs no padding."""
    return min(max(schedule.parameter_slots * _INLINE_SAMPLES, 2), _MOST_INLINE_PARAMS)


class Tables(Launchable):
    """For a resize, one launch of `TAPS_ENTRY` over `taps_grid` fills in the buffer behind `content`."""

    def __init__(self, schedule: Schedule, work: Work, processors: int) -> None:
        tiling = tiling_of(schedule, work, processors)
        pieces = _pieces(schedule, work, tiling)
        blocks = int(pieces["end_block"][-1])
        self.passes = {ENTRY: Grid(blocks, THREADS, tiling.shared_bytes)}

        # A block starts looking for its piece at a hint. There are so few hints that they stay in the cache.
        self._hint_shift = (blocks // max(4 * len(work), _LEAST_HINTS)).bit_length()
        firsts = np.arange(rounded_up(groups_of(1 << self._hint_shift, blocks), 4)) << self._hint_shift
        hints = np.searchsorted(pieces["end_block"], firsts, side="right").astype(np.uint32)
        self._hints_at, self._axes_at = pieces.nbytes, pieces.nbytes + hints.nbytes

        axes, self._size, self.taps_grid = np.zeros(0, TAPS), self._axes_at, None
        if schedule.resampling is not None:
            axes, pieces["taps"], self._size = axis_tables(schedule, work, self._axes_at)
            self.taps_grid = Grid(int(axes["end_block"][-1]), THREADS, 0)
        self._axis_count = len(axes)
        self.content = b"".join(table.tobytes() for table in (pieces, hints, axes))

        self._slots, self._inline_params = schedule.parameter_slots, inline_params(schedule)
        self._arguments = struct.Struct(f"<2Q2IQ{len(work.views)}Q{4 * self._inline_params}s")

    @property
    def size(self) -> int:
        return self._size

    def spills(self, count: int) -> bool:
        return self._slots * count > self._inline_params

    def arguments(self, address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
        hints = address + self._hints_at
        return self._arguments.pack(address, hints, self._hint_shift, count, spilled, *bases, packed_params)

    def taps_arguments(self, address: int) -> bytes:
        return struct.pack("<2Qi4x", address, address + self._axes_at, self._axis_count)


def _pieces(schedule: Schedule, work: Work, tiling: Tiling) -> Table:
    pieces = np.zeros(len(work), _piece(len(work.sources)))
    across = groups_of(tiling.width, work.target["width"])
    blocks = across * groups_of(tiling.height, work.target["height"])
    ends = np.cumsum(blocks)
    if ends[-1] > _MOST_BLOCKS:
        raise LimitError(f"the batch would take {ends[-1]:,} blocks, and a GPU launches at most {_MOST_BLOCKS:,}")
    pieces["first_block"], pieces["end_block"], pieces["tiles_across"] = ends - blocks, ends, across
    pieces["sample"], pieces["tile_width"], pieces["tile_height"] = work.sample, tiling.width, tiling.height
    pieces["lines"], pieces["capacity"], pieces["areas"]["sizes"] = tiling.lines, tiling.capacity, tiling.areas
    formats = (*schedule.kernel.inputs, schedule.kernel.output)
    for record, view, format_ in zip(pieces["views"].T, work.views, formats, strict=True):
        for name in VIEW.names or ():
            record[name] = view[name]
        record["extent"] = extent_of(view, format_)
    return pieces
