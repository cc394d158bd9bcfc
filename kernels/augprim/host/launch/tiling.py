"""Cuts a batch into tiles of equal cost, and launches a tile function over them on the thread pool.

Tiles span the whole batch, so that one large image among thumbnails still fills every core.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augprim import threads
from augprim.batches import devices
from augprim.batches.placement import Ints
from augprim.compiler.kernel.work import Launch, Work, even_part, rectangles
from augprim.host.launch import thread_pool

# Costs are in the time that it takes to move a byte, about 1/20 ns.
_TILES_WANTED = 128
_SMALLEST_TILE = 60_000
_LARGEST_TILE = 1_000_000
_WORTH_A_THREAD = 250_000
_COLUMN_STEP = 64  # so that tiles side by side share no cache line


class TileHints(NamedTuple):
    """Tells `cut` what a schedule's pixels cost, and which shapes its tiles may have."""

    pixel_cost: NDArray[np.floating[Any]]  # for each piece
    widest: Ints | int | None = None  # the most columns of a tile
    row_step: int = 1  # a tile's height is a multiple of this


def cut(work: Work, hints: TileHints) -> tuple[Ints, int]:
    """Return the tiles, as rows of (piece, x0, x1, y0, y1), and the number of threads that they are worth."""
    width, height = work.target["width"], work.target["height"]
    total = float((hints.pixel_cost * width * height).sum())
    pixels = min(max(total / _TILES_WANTED, _SMALLEST_TILE), _LARGEST_TILE) / hints.pixel_cost
    # Rows are cut only where they have to be: long ones stream better.
    widest = np.maximum(pixels, _LARGEST_TILE / hints.pixel_cost / hints.row_step * (height > 1))
    columns = even_part(width, widest if hints.widest is None else np.minimum(widest, hints.widest), _COLUMN_STEP)
    rows = even_part(height, pixels / np.minimum(columns, width), hints.row_step)
    tiles = rectangles(width, height, columns, rows)
    return tiles, threads_for(len(tiles), total)


class Cut(NamedTuple):
    """One piece, cut into tiles of at most `columns` by `rows`."""

    width: int
    height: int
    columns: int
    rows: int
    threads: int = 1

    @classmethod
    def of(cls, width: int, height: int, pixel_cost: float, row_step: int = 1) -> Cut:
        """Do as `cut` does, rounding for rounding, since the tiles of a reduction decide the order of its sums."""
        total = pixel_cost * width * height
        pixels = min(max(total / _TILES_WANTED, _SMALLEST_TILE), _LARGEST_TILE) / pixel_cost
        widest = max(pixels, _LARGEST_TILE / pixel_cost / row_step * (height > 1), 1)
        columns = math.ceil(width / math.ceil(width / widest) / _COLUMN_STEP) * _COLUMN_STEP
        rows = math.ceil(height / math.ceil(height / max(pixels / min(columns, width), 1)) / row_step) * row_step
        return cls(width, height, columns, rows, threads_for(-(-width // columns) * -(-height // rows), total))

    @property
    def tiles(self) -> int:
        return -(-self.width // self.columns) * -(-self.height // self.rows)


def threads_for(tiles: int, cost: float) -> int:
    return min(tiles, max(int(cost // _WORTH_A_THREAD), 1))


class TiledLaunch:
    """A `Launch` that runs the compiled `Tile` function at an address over a table of tiles."""

    def __init__(self, function: int, work: Work, tiles: Ints, most_threads: int, keep: object = None) -> None:
        pieces = work.records()
        self._tables = pieces, tiles, keep  # a call holds only their addresses
        self._fixed = (function, tiles.ctypes.data, len(tiles), pieces.ctypes.data)
        self._most_threads = most_threads
        self._pack = struct.Struct(f"{thread_pool.HEADER.format}2q{len(work.views)}q").pack

    def __call__(self, bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
        workers = 0 if self._most_threads == 1 else min(self._most_threads, threads.get_num_threads()) - 1
        thread_pool.shared().run(self._pack(workers, *self._fixed, count, *bases) + packed_params, workers)


def launch_with_tables(function: int, work: Work, content: bytes, tiles: Ints, threads: int) -> Launch:
    """Launch a `tile_with_buffer` whose buffer holds `content`."""
    tables = np.frombuffer(content, np.uint8)
    run, address = TiledLaunch(function, work.with_input(), tiles, threads, keep=tables), devices.address_of(tables)
    return lambda bases, packed_params, count: run((*bases[:-1], address, bases[-1]), packed_params, count)


def launch_with_scratch(passes: Sequence[Launch], size: int) -> Launch:
    """Run the passes in turn, with `size` bytes of fresh memory as their last input."""

    def launch(bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
        scratch = np.empty(size, np.uint8)
        bases = (*bases[:-1], devices.address_of(scratch), bases[-1])
        for run in passes:
            run(bases, packed_params, count)

    return launch
