"""What a kernel on pixels hands the GPU, as bytes: a record for each piece, and the arguments. See tile_io.cuh.

Host code that is generated once for the kernel writes the records, so new shapes cost one native call.
"""

from __future__ import annotations

import ctypes
import functools
import struct
import sys

import numpy as np

from augprim.batches.size_limits import LimitError
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import VIEW, extent_of, piece_record
from augprim.compiler.passes.flatten import Folds
from augprim.cuda.source.launchable import ENTRY, Grid, Launchable, fields, groups_of, rounded_up
from augprim.cuda.tiles import resize_tensor_core
from augprim.cuda.tiles.pieces import Piece, Pieces
from augprim.cuda.tiles.resize_taps import AXIS_RECORD, SLOT_BYTES, TAPS, AxisTables
from augprim.cuda.tiles.scalars import Num, Record, Scalar, Variable, loop, maximum, when
from augprim.cuda.tiles.schedule import THREADS, Schedule, schedule_of
from augprim.cuda.tiles.shared_memory import SHARED_LIMIT, Tiling
from augprim.cuda.tiles.tile_sizes import tiler_of
from augprim.host.llvm import cpu_target, ir, jit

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

# What the generated code is asked, and what it reports. Places count bytes from the start of the tables.
_REQUEST = np.dtype(fields("i8", "count processors room"))
_REPORT = np.dtype(fields("i8", "taken blocks shared_bytes hint_shift hints_at end axes taps_blocks taps_bytes"))
_pack_request, _unpack_report = struct.Struct("3q").pack, struct.Struct("9q").unpack_from
_pack_tap_arguments = struct.Struct(f"<2Q3i4x{CARRIED_BYTES}s").pack
_WRITER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)


@functools.cache
def _piece(inputs: int) -> np.dtype[np.void]:
    head = fields("i4", "first_block end_block tiles_across sample tile_width tile_height lines capacity")
    return np.dtype([*head, ("views", _VIEW, (inputs + 1,)), ("areas", _AREA, (inputs + 3,)), ("taps", TAPS, (2,))])


def inline_params(schedule: Schedule) -> int:
    """Count the packed parameters that the arguments hold. The count is even, so that the struct needs no padding."""
    return min(max(schedule.parameter_slots * _INLINE_SAMPLES, 2), _MOST_INLINE_PARAMS)


def tables(kernel: Kernel, folds: Folds, pieces: bytes, processors: int) -> list[tuple[Kernel, Launchable]]:
    """Lay the records of some pieces out, for the kernel or, where it leaves some of a resize to another, for both."""
    launchable, left = _writer(kernel, folds).write(pieces, processors)
    if not left:
        return [(kernel, launchable)]
    other = resize_tensor_core.in_floats(kernel)
    found = (kernel, launchable), (other, _writer(other, folds).write(pieces, processors)[0])
    return [each for each in found if each[1].passes[ENTRY].blocks]


class _Writer:
    """All about a kernel's tables that depends on the kernel alone."""

    def __init__(self, kernel: Kernel, folds: Folds) -> None:
        schedule = schedule_of(kernel)
        # Many kernels are tiled alike, and then share this code.
        source = _source(schedule, folds)
        (address,) = jit.load(source, lambda: source, cpu_target.current(), "write_tables")
        self._function = _WRITER(address)
        slots, inline = schedule.parameter_slots, inline_params(schedule)
        self._inline_samples = inline // slots if slots else sys.maxsize
        self._pack = struct.Struct(f"<2Q2IQ{len(kernel.inputs) + 1}Q{4 * inline}s").pack
        self._planes, self._record_bytes = folds.planes, piece_record(len(kernel.inputs)).itemsize
        self._piece_bytes = _piece(len(kernel.inputs)).itemsize
        axes = 0 if schedule.resampling is None else 2 * AXIS_RECORD.itemsize
        self._room_a_piece = self._piece_bytes + axes + 4 * _HINTS_A_PIECE

    def write(self, pieces: bytes, processors: int) -> tuple[Launchable, int]:
        """Return the launch, and how many of the pieces it leaves."""
        count = len(pieces) // self._record_bytes * self._planes
        room = count * self._room_a_piece
        memory = bytearray(_REPORT.itemsize + room + count * SLOT_BYTES)
        self._function(_pack_request(count, processors, room), pieces, ctypes.byref(ctypes.c_char.from_buffer(memory)))
        taken, blocks, shared, hint_shift, hints_at, end, axes, taps_blocks, taps_bytes = _unpack_report(memory)
        if shared > SHARED_LIMIT:
            raise ValueError(
                f"the smallest tile of this kernel needs {shared} bytes of the GPU's shared memory, which has "
                f"{SHARED_LIMIT}: use a planar layout, fewer channels or a smaller window"
            )
        if blocks > _MOST_BLOCKS:
            raise LimitError(f"the batch would take {blocks:,} blocks, and a GPU launches at most {_MOST_BLOCKS:,}")
        pack, axes_at = self._pack, count * self._piece_bytes

        def arguments(address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
            return pack(address, address + hints_at, hint_shift, count, spilled, *bases, packed_params)

        content = memoryview(memory)[_REPORT.itemsize : _REPORT.itemsize + end].tobytes()
        passes = {ENTRY: Grid(blocks, THREADS, shared)}
        if not axes:
            return Launchable(content, passes, arguments, self._inline_samples), count - taken
        carried, content = (content, b"") if end <= CARRIED_BYTES else (b"", content)
        chunks = len(carried) // 16

        def tap_arguments(address: int) -> bytes:
            return _pack_tap_arguments(address, axes_at // 16, axes, chunks, groups_of(taps_blocks, chunks), carried)

        taps, filled = (Grid(taps_blocks, THREADS, 0), tap_arguments), room - len(content) + taps_bytes
        return Launchable(content, passes, arguments, self._inline_samples, 0, taps, filled), count - taken


_writer = functools.cache(_Writer)


def _source(schedule: Schedule, folds: Folds) -> str:
    """Write the function that fills zeroed memory with a report, then the tables, which have `room`, then its scratch.

    The tables are the records of the pieces, those of the axes, and the hints. On the GPU, the taps follow the room.
    """
    function, inputs = ir.Function("write_tables", 3), len(schedule.kernel.inputs)
    request, report = Record(function.arguments[0], _REQUEST), Record(function.arguments[2], _REPORT)
    count, room, start = request["count"], request["room"], report.after(1).address
    pieces = Pieces(function.arguments[1], count, schedule.kernel, folds, resize_tensor_core.takes(schedule.kernel))
    records, hints_at = Record(start, _piece(inputs)), count * _piece(inputs).itemsize
    axes = AxisTables(schedule, start + hints_at.value, start + room.value, count, room)
    tiler = tiler_of(schedule, pieces, request["processors"])
    taken, blocks, shared = (Variable(function, 0) for _ in range(3))
    with pieces.each() as piece:
        tiling, record = tiler(piece), records.after(taken.get())
        blocks.set(_write_piece(schedule, record, piece, tiling, blocks.get()))
        shared.set(maximum(shared.get(), tiling.shared_bytes))
        taken.set(taken.get() + 1)
        if schedule.resampling is not None:
            axes.add(piece, record["taps"])
    hints_at += axes.count.get() * AXIS_RECORD.itemsize
    report.update(taken=taken.get(), blocks=blocks.get(), shared_bytes=shared.get(), hints_at=hints_at)
    report.update(axes=axes.count.get(), taps_blocks=axes.blocks.get(), taps_bytes=axes.bytes.get())
    with when(blocks.get() <= _MOST_BLOCKS):
        shift, hints = _write_hints(
            Record(start + hints_at.value, np.dtype(np.uint32)), records, taken.get(), blocks.get()
        )
        report.update(hint_shift=shift, end=hints_at + 4 * rounded_up(hints, 4))
    return ir.module(function)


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
