"""Launches work whose tiles are not rectangles. Each is a job, which works out its share of a piece from its number.

In a reduction each tile leaves a partial result in its own slot. Slots are joined in order, so threads change nothing.
"""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece, Preparer
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW, Kind, Launch, piece_record
from augprim.compiler.passes.flatten import Folds
from augprim.host.launch import listed_pieces, thread_pool, tiling
from augprim.host.launch.listed_pieces import tile
from augprim.host.launch.pixel_launch import Launcher
from augprim.host.launch.tile_function import Record, tile_with_buffer
from augprim.host.llvm import jit, python_calls
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import Function, Value

_WIDEST = 2**62
_ROW_COST = 64  # it also limits the rows of a narrow tile, and with them what one lane adds up


class Jobs:
    """Collects the jobs of one function. Their records and tables lie end to end, and are found by their offsets."""

    def __init__(self) -> None:
        self._content, self._tiles = bytearray(), bytearray()
        self._count = self._moved_bytes = 0

    def table(self, numbers: NDArray[Any]) -> int:
        """Keep an array, and return its offset for use as a field."""
        at = len(self._content)
        self._content += numbers.tobytes()
        return at

    def record(self, fields: Sequence[int]) -> int:
        at = len(self._content)
        self._content += struct.pack(f"{len(fields)}q", *fields)
        return at

    def add(self, count: int, moved_bytes: int, form: int, piece: Sequence[int]) -> None:
        """Add `count` jobs for a piece with these fields. `form` is the `record` that pieces of its form share."""
        self._tiles += tile(self.record(piece), form, self._count, 0, 0) * count
        self._count += count
        self._moved_bytes += moved_bytes

    def launch(self, function: int) -> Launch:
        threads = tiling.threads_for(self._count, self._moved_bytes)
        return functools.partial(listed_pieces.run_tiles, function, bytes(self._content), bytes(self._tiles), threads)


def with_scratch(launches: Sequence[Launch], size: int) -> Launch:
    """Run the launches in turn, with `size` bytes of fresh memory as a base after the target's."""

    def launch(bases: tuple[Any, ...], packed_params: bytes, count: int) -> None:
        bases = (*bases, np.empty(size, np.uint8))
        for each in launches:
            each(bases, packed_params, count)

    return launch


class Job(dict[str, Value]):
    """Emits the prologue of a function that does one job, and holds the fields of its piece and of that one's form."""

    def __init__(self, name: str, piece: Sequence[str], form: Sequence[str], bases: int) -> None:
        self.function = Function(name, 3)
        call, own, _ = self.function.arguments
        arguments = call + thread_pool.HEADER.size
        self._content, self._count = arguments.load("ptr"), (arguments + 8).load("i64")
        for at, fields in ((0, piece), (8, form)):
            self.update(Record(self._content + (own + at).load("i64"), python_calls.record_type(fields)))
        self.number = thread_pool.tile_number(self.function) - (own + 16).load("i64")  # among the piece's jobs
        self.bases = [(arguments + 8 * (2 + index)).load("ptr") for index in range(bases)]
        self._packed_params = arguments + 8 * (2 + bases)

    def table(self, name: str) -> Value:
        return self._content + self[name]

    def entry(self, table: str, index: Value) -> Value:
        return (self.table(table) + index * 8).load("i64")

    def ranges(self, *axes: tuple[Value, Value]) -> list[tuple[Value, Value]]:
        """Find the job's start and stop along some axes, each given as its extent and a job's side, fastest first."""
        found, rest = [], self.number
        for extent, side in axes:
            count = (extent + side - 1) // side
            first, rest = rest % count * side, rest // count
            found.append((first, (first + side).min(extent)))
        return found

    def parameter(self, slot: int, sample: Value) -> Value:
        return (self._packed_params + (self._count * slot + sample.min(self._count - 1)) * 4).load("float")


class Passes:
    """Holds both passes' functions. The slots are their last input. A tile of `finish` is a piece with slots x0..x1."""

    def __init__(self, kernel: Kind, target: Target, slot_bytes: int) -> None:
        self.part, self._part_slots = tile_with_buffer(kernel, target)
        self.finish, self._finish_slots = tile_with_buffer(kernel, target, "finish")
        self._slot_bytes = slot_bytes

    def own_slot(self) -> Value:
        return self._part_slots + thread_pool.tile_number(self.part.function) * self._slot_bytes

    @contextlib.contextmanager
    def each_slot(self) -> Iterator[Value]:
        own = self.finish
        with own.function.when(own.x0 < own.x1), own.function.loop(own.x0, own.x1) as index:
            yield self._finish_slots + index * self._slot_bytes


def preparer(kernel: Kind, target: Target, source: Callable[[], str], slot_bytes: int, pixel_cost: float) -> Preparer:
    functions = jit.load(kernel.text, source, target, "tile", "finish")
    return functools.partial(_both_passes, functions, slot_bytes, pixel_cost)


def direct(kernel: Kind, target: Target, source: Callable[[], str], slot_bytes: int, pixel_cost: float) -> Launcher:
    """Cut one sample as `preparer` does. Its record has a view, and its operands a place, for the slots."""
    part, finish = jit.load(kernel.text, source, target, "tile", "finish")
    hints, folds = tiling.TileHints(pixel_cost, row_cost=_ROW_COST), Folds(merges_rows=True)
    recipe = tiling.recipe(hints, kernel.inputs[:1], folds, more_views=len(kernel.inputs) + 1)
    return Launcher(recipe, lambda form: part, (finish, slot_bytes))


def _both_passes(functions: Sequence[int], slot_bytes: int, pixel_cost: float, pieces: Sequence[Piece]) -> Launch:
    """A piece's form is the pitch, plane, width and height of the first input. The other views are single rows."""
    records, sides = [], []
    for sample, (read, *starts), (pitch, plane, width, height) in pieces:
        records.append(_summary_record(len(starts))(sample, read, pitch, plane, width, height, *starts))
        sides.append((sample, width, height, pixel_cost + _ROW_COST / columns.clamped(width, 1, _WIDEST)))
    cut, joined = listed_pieces.cut(sides), b"".join(records)
    slots = len(cut[0]) // thread_pool.TILE_BYTES
    if (count := len(joined) // piece_record(len(starts) + 1).itemsize) == 1:
        finishes = tile(0, 0, slots, 0, 0)
    else:
        numbers, owners = (
            np.arange(count + 1),
            np.frombuffer(cut[0], np.int64).reshape(slots, thread_pool.TILE_BYTES // 8)[:, 0],
        )
        firsts, table = owners.searchsorted(numbers), np.zeros((count, thread_pool.TILE_BYTES // 8), np.int64)
        table[:, 0], table[:, 1], table[:, 2] = numbers[:-1], firsts[:-1], firsts[1:]
        finishes = table.tobytes()
    passes = (functions[0], cut), (functions[1], (finishes, 1))
    return listed_pieces.launch_with_scratch(passes, [joined], slots * slot_bytes)


@functools.cache
def _summary_record(rows: int) -> Callable[..., bytes]:
    """The slots' view lies before the target's, which is the last of the `rows`."""
    start = f"q{VIEW.itemsize - 8}x"
    return columns.packer(f"q{PIECE_HEAD - 8}x5q{VIEW.itemsize - 40}x{start * (rows - 1)}{VIEW.itemsize}x{start}")
