"""Runs a tile function over a table of tiles, on the pool."""

from __future__ import annotations

import struct

import numpy as np

from augprim import threads
from augprim.batches.placement import Ints
from augprim.compiler.kernel.work import Table, Work
from augprim.host.launch import thread_pool
from augprim.host.launch.tile_function import piece_record


class Tiled:
    """A `Launch` of the function at an address, which reads its call as `Tile` does."""

    def __init__(self, function: int, work: Work, tiles: Ints, most_threads: int) -> None:
        pieces = _pieces(work)
        self._tables = pieces, tiles  # the call holds only their addresses
        self._fixed = (function, tiles.ctypes.data, len(tiles), pieces.ctypes.data)
        self._most_threads = most_threads
        self._pack = struct.Struct(f"{thread_pool.HEADER.format}2q{len(work.views)}q").pack

    def __call__(self, bases: tuple[int, ...], words: bytes, count: int) -> None:
        helpers = 0 if self._most_threads == 1 else min(self._most_threads, threads.get_num_threads()) - 1
        thread_pool.shared().run(self._pack(helpers, *self._fixed, count, *bases) + words, helpers)


def _pieces(work: Work) -> Table:
    pieces = np.zeros(len(work), piece_record(len(work.sources)))
    pieces["sample"] = work.sample
    for index, view in enumerate(work.views):
        pieces["views"][:, index] = view
    if work.axes is not None:
        pieces["axes"] = work.axes
    return pieces
