"""What a kernel on pixels hands the GPU, as bytes: a record for each piece, and the arguments. See tile_io.cuh."""

from __future__ import annotations

import functools
import struct
import sys

import numpy as np

from augprim.batches.size_limits import LimitError
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import VIEW, Table, Work, extent_of
from augprim.cuda.source.launchable import ENTRY, Grid, Launchable, fields, groups_of, rounded_up
from augprim.cuda.tiles.resize_taps import TAPS, axis_tables
from augprim.cuda.tiles.schedule import THREADS, Schedule, schedule_of
from augprim.cuda.tiles.shared_memory import Tiling
from augprim.cuda.tiles.tile_sizes import tiling_of

_INLINE_SAMPLES = 256
_MOST_INLINE_PARAMS = 960  # a kernel's arguments may take 4 KiB
_LEAST_HINTS = 256
_MOST_BLOCKS = 2**31 - 1


# The structs of tile_io.cuh, which are aligned to 16 bytes.
_VIEW = np.dtype(
    [*fields("i8", "offset extent pitch plane width"), *fields("i4", "height left top front"), ("padding", "i4", (2,))]
)
_COPIED = [name for name in VIEW.names or () if name in (_VIEW.names or ())]
_AREA = np.dtype([("sizes", "i4", (3,)), ("padding", "i4")])


@functools.cache
def _piece(inputs: int) -> np.dtype[np.void]:
    head = fields("i4", "first_block end_block tiles_across sample tile_width tile_height lines capacity")
    return np.dtype([*head, ("views", _VIEW, (inputs + 1,)), ("areas", _AREA, (inputs + 3,)), ("taps", TAPS, (2,))])


def inline_params(schedule: Schedule) -> int:
    """Count the packed parameters that the arguments hold. The count is even, so that the struct needs no padding."""
    return min(max(schedule.parameter_slots * _INLINE_SAMPLES, 2), _MOST_INLINE_PARAMS)


def tables(kernel: Kernel, work: Work, processors: int) -> Launchable:
    schedule = schedule_of(kernel)
    tiling = tiling_of(schedule, work, processors)
    pieces = _pieces(schedule, work, tiling)
    blocks = int(pieces["end_block"][-1])

    # A block starts looking for its piece at a hint. There are so few hints that they stay in the cache.
    hint_shift = (blocks // max(4 * len(work), _LEAST_HINTS)).bit_length()
    firsts = np.arange(rounded_up(groups_of(1 << hint_shift, blocks), 4)) << hint_shift
    hints = np.searchsorted(pieces["end_block"], firsts, side="right").astype(np.uint32)
    hints_at, axes_at = pieces.nbytes, pieces.nbytes + hints.nbytes
    slots, inline = schedule.parameter_slots, inline_params(schedule)
    pack = struct.Struct(f"<2Q2IQ{len(work.views)}Q{4 * inline}s").pack

    def arguments(address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
        return pack(address, address + hints_at, hint_shift, count, spilled, *bases, packed_params)

    axes, taps, taps_bytes = np.zeros(0, TAPS), None, 0
    if schedule.resampling is not None:
        axes, pieces["taps"], taps_bytes = axis_tables(schedule, work, axes_at)
        grid = Grid(int(axes["end_block"][-1]), THREADS, 0)
        taps = grid, lambda address: struct.pack("<2Qi4x", address, address + axes_at, len(axes))
    content = b"".join(table.tobytes() for table in (pieces, hints, axes))
    passes = {ENTRY: Grid(blocks, THREADS, tiling.shared_bytes)}
    return Launchable(content, passes, arguments, inline // slots if slots else sys.maxsize, 0, taps, taps_bytes)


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
        for name in _COPIED:
            record[name] = view[name]
        record["extent"] = extent_of(view, format_)
    return pieces
