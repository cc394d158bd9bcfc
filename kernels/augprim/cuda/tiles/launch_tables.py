"""What a kernel on pixels hands the GPU, as bytes: a record for each piece, and the arguments. See tile_io.cuh.

Host code that is generated once for the kernel writes the records, so new shapes cost one native call.
"""

from __future__ import annotations

import functools
import struct
import sys

import numpy as np

from augprim.batches.size_limits import LimitError
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import VIEW, extent_of, piece_record
from augprim.compiler.passes.flatten import Folds
from augprim.cuda.source.launchable import ENTRY, Launchable, fields, groups_of, rounded_up
from augprim.cuda.tiles import resize_methods
from augprim.cuda.tiles.pieces import Piece, Pieces
from augprim.cuda.tiles.resize_taps import AXIS_RECORD, SLOT_BYTES, TAPS, AxisTables
from augprim.cuda.tiles.scalars import Num, Record, Scalar, Variable, loop, maximum, where
from augprim.cuda.tiles.schedule import THREADS, Schedule, schedule_of
from augprim.cuda.tiles.shared_memory import SHARED_LIMIT, Tiling
from augprim.cuda.tiles.tile_sizes import tiler_of
from augprim.host.llvm import ir, python_calls

_INLINE_SAMPLES = 256
_MOST_INLINE_PARAMS = 960  # a kernel's arguments may take 4 KiB
CARRIED_BYTES = 4000  # of tables, in the arguments that fill the taps. Two blocks, the fewest, have a thread a chunk
_HINTS_A_PIECE = 4
_MOST_BLOCKS = 2**31 - 1


# The structs of tile_io.cuh, which are aligned to 16 bytes.
_VIEW = np.dtype(
    [*fields("i8", "offset extent pitch plane width"), *fields("i4", "height left top front"), ("padding", "i4", (2,))]
)
_COPIED = [name for name in VIEW.names or () if name in (_VIEW.names or ())]
_AREA = np.dtype([("sizes", "i4", (3,)), ("padding", "i4")])

# The `TapArguments` of resize_taps.cuh, between the address of the tables and the content.
_TAP_HEAD = np.dtype([("axes", "i8"), *fields("i4", "count carried each padding")])


@functools.cache
def _piece(inputs: int) -> np.dtype[np.void]:
    head = fields("i4", "first_block end_block tiles_across sample tile_width tile_height lines capacity")
    return np.dtype([*head, ("views", _VIEW, (inputs + 1,)), ("areas", _AREA, (inputs + 3,)), ("taps", TAPS, (2,))])


def inline_params(schedule: Schedule) -> int:
    """Count the packed parameters that the arguments hold. The count is even, so that the struct needs no padding."""
    return min(max(schedule.parameter_slots * _INLINE_SAMPLES, 2), _MOST_INLINE_PARAMS)


class Writer:
    """Lays the records of pieces out for one kernel."""

    def __init__(self, kernel: Kernel, folds: Folds) -> None:
        self._kernel, self._folds, schedule = kernel, folds, schedule_of(kernel)
        self._function = python_calls.load_emitted("write_tables", lambda f: _emit(f, kernel, folds))
        slots, inline = schedule.parameter_slots, inline_params(schedule)
        self._inline_samples = inline // slots if slots else sys.maxsize
        self._pack = struct.Struct(f"<2Q2IQ{len(schedule.kernel.inputs) + 1}Q{4 * inline}s").pack

    def tables(self, pieces: bytes, processors: int) -> list[tuple[Kernel, Launchable]]:
        """Give the launch of the kernel, and of any that it leaves some of a resize to."""
        launchable, taken, count = self._write(pieces, processors)
        if taken == count:
            return [(self._kernel, launchable)]
        found = [(self._kernel, launchable)] if taken else []
        for other in resize_methods.stand_ins(self._kernel):
            count -= taken
            if not count:
                break
            launchable, taken, _ = writer(other, self._folds)._write(pieces, processors)
            if taken:
                found.append((other, launchable))
        return found

    def _write(self, pieces: bytes, processors: int) -> tuple[Launchable, int, int]:
        """Return the launch, how many of the pieces it takes, and how many there are."""
        content, taken, count, grid, hint_step, hints_at, taps, taps_bytes = self._function(pieces, processors)
        blocks, _, shared = grid
        if shared > SHARED_LIMIT:
            raise ValueError(
                f"the smallest tile of this kernel needs {shared} bytes of the GPU's shared memory, which has "
                f"{SHARED_LIMIT}: use a planar layout, fewer channels or a smaller window"
            )
        if blocks > _MOST_BLOCKS:
            raise LimitError(f"the batch would take {blocks:,} blocks, and a GPU launches at most {_MOST_BLOCKS:,}")
        pack = self._pack

        def arguments(address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
            return pack(address, hints_at and address + hints_at, hint_step, count, spilled, *bases, packed_params)

        made = Launchable(content, {ENTRY: grid}, arguments, self._inline_samples, 0, taps or None, taps_bytes)
        return made, taken, count


writer = functools.cache(Writer)


def _emit(function: python_calls.Builtin, kernel: Kernel, folds: Folds) -> None:
    """Write the function from the records of some pieces, and the count of processors, to the parts of a launch.

    The tables are the GPU's records of the pieces, those of the axes, and the hints. The taps follow the most room
    that those can take.
    """
    schedule, inputs, given = schedule_of(kernel), len(kernel.inputs), function.argument(0)
    count = Scalar(function.size(given)) // piece_record(inputs).itemsize * folds.planes
    axes_at = count * _piece(inputs).itemsize
    room = axes_at + count * (4 * _HINTS_A_PIECE + (0 if schedule.resampling is None else 2 * AXIS_RECORD.itemsize))
    size = maximum(room + count * SLOT_BYTES, 0 if schedule.resampling is None else CARRIED_BYTES) + _TAP_HEAD.itemsize
    head = function.allocate(size.value)
    function.fill(head, 0, size.value)
    start = head + _TAP_HEAD.itemsize
    pieces_by = functools.partial(Pieces, function.content(given), count, kernel, folds)
    pieces = pieces_by(resize_methods.takes(kernel, pieces_by(None)))
    records = Record(start, _piece(inputs))
    axes = AxisTables(schedule, start + axes_at.value, start + room.value, count, room)
    tiler = tiler_of(schedule, pieces, Scalar(function.integer(function.argument(1))))
    taken, blocks, shared, most_blocks = (Variable(function, 0) for _ in range(4))
    with pieces.each() as piece:
        tiling, record = tiler(piece), records.after(taken.get())
        end_block = _write_piece(schedule, record, piece, tiling, blocks.get())
        most_blocks.set(maximum(most_blocks.get(), end_block - blocks.get()))
        blocks.set(end_block)
        shared.set(maximum(shared.get(), tiling.shared_bytes))
        taken.set(taken.get() + 1)
        if schedule.resampling is not None:
            axes.add(piece, record["taps"])
    hints_at = axes_at + axes.count.get() * AXIS_RECORD.itemsize
    hints = Record(start + hints_at.value, np.dtype(np.uint32))
    # Pieces of equally many blocks need no hints, which spares each block two loads in turn.
    is_even = (most_blocks.get() * taken.get()).equals(blocks.get())
    hinted = where(~is_even & (blocks.get() <= _MOST_BLOCKS), taken.get(), 0)  # more overflow, and are refused
    shift, written = _write_hints(hints, records, hinted, blocks.get())
    length = hints_at + 4 * rounded_up(written, 4)

    def integers(*numbers: Num) -> list[ir.Value]:
        return [function.new_integer(n.value if isinstance(n, Scalar) else function.const(n)) for n in numbers]

    if schedule.resampling is None:
        taps, taps_bytes = integers(0, 0)
    else:
        chunks = where(length <= CARRIED_BYTES, length // 16, 0)
        length -= 16 * chunks
        each = groups_of(axes.blocks.get(), chunks)
        Record(head, _TAP_HEAD).update(axes=axes_at // 16, count=axes.count.get(), carried=chunks, each=each)
        arguments = function.new_bytes(head, function.const(_TAP_HEAD.itemsize + CARRIED_BYTES))
        taps = function.new_tuple(function.new_tuple(*integers(axes.blocks.get(), THREADS, 0)), arguments)
        (taps_bytes,) = integers(room + axes.bytes.get() - length)
    function.give(
        function.new_bytes(start, length.value),
        *integers(taken.get(), count),
        function.new_tuple(*integers(blocks.get(), THREADS, shared.get())),
        *integers(where(is_even, most_blocks.get(), shift), where(is_even, 0, hints_at)),
        taps,
        taps_bytes,
    )


def _write_piece(schedule: Schedule, record: Record, piece: Piece, tiling: Tiling, first_block: Num) -> Num:
    """Fill in the record. Return the block that follows the piece's."""
    across = groups_of(tiling.width, piece.target["width"])
    end_block = first_block + across * groups_of(tiling.height, piece.target["height"])
    record.update(first_block=first_block, end_block=end_block, tiles_across=across, sample=piece.sample)
    record.update(tile_width=tiling.width, tile_height=tiling.height, lines=tiling.lines, capacity=tiling.capacity)
    for index, area in tiling.areas.items():
        for column, size in enumerate(area):
            record["areas"][index]["sizes"][column] = size
    formats = (*schedule.kernel.inputs, schedule.kernel.output)
    for index, (view, format_) in enumerate(zip((*piece.sources, piece.target), formats, strict=True)):
        record["views"][index].update(**{name: view[name] for name in _COPIED}, extent=extent_of(view, format_))
    return end_block


def _write_hints(hints: Record, records: Record, count: Scalar, blocks: Scalar) -> tuple[Scalar, Scalar]:
    """Write the piece of every 2^shift-th block, where the blocks after it start looking. Return shift and count.

    There are so few hints that they stay in the cache.
    """
    function = count.value.function
    share = (blocks // (_HINTS_A_PIECE * count)).value
    shift = 64 - function.call("llvm.ctlz.i64", "i64", 0, share, function.const(0, "i1"))
    written = Variable(function, 0)
    with loop(function, 0, count) as piece:
        end = Scalar((records.after(piece)["end_block"].value - 1) >> shift) + 1
        with loop(function, written.get(), end) as index:
            hints.after(index).write(piece)
        written.set(end)
    return Scalar(shift), written.get()
