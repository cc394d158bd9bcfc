"""Launches work whose tiles are not rectangles. Each is a job: a record of integers that its schedule names.

In a reduction each tile leaves a partial result in its own slot. Slots are joined in order, so threads change nothing.
"""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from augprim import threads
from augprim.batches import devices
from augprim.batches.placement import Ints
from augprim.compiler.kernel.work import Kind, Launch, Work
from augprim.host.launch import one_piece, thread_pool, tiling
from augprim.host.launch.tile_function import Record, tile_with_buffer
from augprim.host.launch.tiling import TiledLaunch
from augprim.host.llvm import jit
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import Function, Value

_ROW_COST = 64  # it also limits the rows of a narrow tile, and with them what one lane adds up


class Jobs:
    """Collects the jobs of one function, and runs them after `close`."""

    def __init__(self, fields: Sequence[str]) -> None:
        self._fields = fields
        self._records: list[Ints] = []
        self._tables: list[Ints] = []  # the records hold only their addresses
        self._bytes = 0

    def table(self, numbers: Ints) -> int:
        """Keep the numbers alive and return their address, for use as a field."""
        self._tables.append(np.ascontiguousarray(numbers, np.int64))
        return devices.address_of(self._tables[-1])

    def add(self, moved_bytes: int, fields: Mapping[str, Ints | int]) -> None:
        """Add a job for each entry of the fields, which are broadcast against each other."""
        shared, arrays = [fields[name] for name in self._fields], {}
        for index, field in enumerate(shared):
            if type(field) is np.ndarray:
                shared[index], arrays[index] = 0, field
        records = np.empty((*np.broadcast(*arrays.values()).shape, len(shared)), np.int64)
        records[...] = shared
        for index, column in arrays.items():
            records[..., index] = column
        self._records.append(records.reshape(-1, len(shared)))
        self._bytes += moved_bytes

    def close(self) -> None:
        if len(self._records) > 1:
            self._records = [np.concatenate(self._records)]
        (records,) = self._records
        first = devices.address_of(records)
        self._tiles = np.zeros((len(records), thread_pool.TILE_BYTES // 8), np.int64)
        self._tiles[:, 0] = np.arange(first, first + records.nbytes, records.nbytes // len(records))
        self._fixed = devices.address_of(self._tiles), len(records)
        self._most_threads = tiling.threads_for(len(records), self._bytes)

    def run(self, function: int, bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
        workers = min(self._most_threads, threads.get_num_threads()) - 1
        call = struct.pack(f"{thread_pool.HEADER.format}q{len(bases)}q", workers, function, *self._fixed, count, *bases)
        thread_pool.shared().run(call + packed_params, workers)


class Job(Record):
    """Emits the prologue of a function that does one job, and holds the job's fields."""

    def __init__(self, name: str, fields: Sequence[str], bases: int) -> None:
        self.function = Function(name, 3)
        call, tile, _ = self.function.arguments
        record, call = tile.load("ptr"), call + thread_pool.HEADER.size
        super().__init__(record, np.dtype([(field, np.int64) for field in fields]))
        self.bases = [(call + 8 * (1 + index)).load("ptr") for index in range(bases)]
        self._count, self._packed_params = call.load("i64"), call + 8 * (1 + bases)

    def entry(self, table: str, index: Value) -> Value:
        return (self[table] + index * 8).to("ptr").load("i64")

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
        tile = self.finish
        with tile.function.when(tile.x0 < tile.x1), tile.function.loop(tile.x0, tile.x1) as index:
            yield self._finish_slots + index * self._slot_bytes


def prepare(
    kernel: Kind, work: Work, target: Target, source: Callable[[], str], slot_bytes: int, pixel_cost: float
) -> Launch:
    part, finish = jit.load(kernel.text, source, target, "tile", "finish")
    (filled,) = np.nonzero(work.sources[0]["width"] * work.sources[0]["height"])
    views = work.sources[0][filled]
    tiles, threads = tiling.cut(Work(filled, views, ()), tiling.TileHints(pixel_cost + _ROW_COST / views["width"]))
    tiles[:, 0] = filled[tiles[:, 0]]
    pieces = np.zeros((len(work), tiles.shape[1]), np.int64)
    pieces[:, 0] = np.arange(len(work))
    pieces[:, 1], pieces[:, 2] = (np.searchsorted(tiles[:, 0], pieces[:, 0] + n) for n in range(2))
    work = work.with_input()
    passes = TiledLaunch(part, work, tiles, max(threads, 1)), TiledLaunch(finish, work, pieces, 1)
    return tiling.launch_with_scratch(passes, len(tiles) * slot_bytes)


def direct(
    kernel: Kind, target: Target, source: Callable[[], str], slot_bytes: int, pixel_cost: float
) -> Callable[..., None]:
    """The function takes the first five fields of the input's view, and an array for each input and for the result."""
    part, finish = jit.load(kernel.text, source, target, "tile", "finish")
    others = one_piece.NO_VIEW * (len(kernel.inputs) + 1)

    def run(view: tuple[int, int, int, int, int], *arrays: Any) -> None:
        *inputs, result = arrays
        piece, (width, height) = one_piece.HEAD + one_piece.view(*view) + others, view[3:]
        cut = one_piece.cut(width, height, pixel_cost + _ROW_COST / width)
        slots = np.empty((count := len(cut[0]) // thread_pool.TILE_BYTES) * slot_bytes, np.uint8)
        one_piece.run(part, piece, cut, b"", *inputs, slots, result)
        one_piece.run(finish, piece, (one_piece.tiles([(0, count, 0, 0)]), 1), b"", *inputs, slots, result)

    return run
