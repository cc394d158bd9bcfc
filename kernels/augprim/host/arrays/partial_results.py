"""Reduces in two passes: each tile leaves a partial result in its own slot, and then each piece joins its slots.

The tiles do not depend on the number of threads, and slots are joined in order, so neither does the result.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from augprim.compiler.kernel.work import Kind, Launch, Work
from augprim.host.launch import thread_pool, tiling
from augprim.host.launch.tile_function import tile_with_buffer
from augprim.host.launch.tiling import TiledLaunch
from augprim.host.llvm import jit
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import Value

_ROW_COST = 64  # it also limits the rows of a narrow tile, and with them what one lane adds up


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
