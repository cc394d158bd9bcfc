"""The CPU back end: explicit-vector LLVM IR, run tile by tile on a native thread pool."""

from __future__ import annotations

import struct
from types import ModuleType

import numpy as np

from augprim import threads
from augprim.compiler.kernel import Kernel, Stencil
from augprim.compiler.work import Launch, Work
from augprim.host import ir, jit, mapping, pool, resampling, shuffling, stencil, tiling
from augprim.host.target import Target, current
from augprim.host.tile import Tile, piece_record


def source(kernel: Kernel, target: Target | None = None) -> str:
    """The kernel's LLVM IR."""
    tile = Tile(kernel, target or current())
    _schedule(kernel).emit(tile)
    return ir.module(tile.function)


def assembly(kernel: Kernel, target: Target | None = None) -> str:
    return jit.assembly(source(kernel, target), target or current())


def prepare(kernel: Kernel, work: Work, device: str, target: Target | None = None) -> Launch:
    (function,) = jit.load(kernel.text, lambda: source(kernel, target), target or current(), "tile")
    pieces = np.zeros(len(work), piece_record(len(work.sources)))
    pieces["sample"] = work.sample
    for index, view in enumerate(work.views):
        pieces["views"][:, index] = view
    if work.axes is not None:
        pieces["axes"] = work.axes
    return _Launch(function, pieces, *tiling.cut(work, _schedule(kernel).grain(kernel, work)))


class _Launch:
    def __init__(self, function: int, pieces: np.ndarray, tiles: np.ndarray, most_threads: int) -> None:
        self._tables = pieces, tiles  # the call holds only their addresses
        self._fixed = (function, tiles.ctypes.data, len(tiles), pieces.ctypes.data)
        self._most_threads = most_threads
        self._pack = struct.Struct(f"{pool.HEADER.format}2q{pieces['views'].shape[1]}q").pack

    def __call__(self, bases: tuple[int, ...], words: bytes, count: int) -> None:
        helpers = 0 if self._most_threads == 1 else min(self._most_threads, threads.get_num_threads()) - 1
        pool.shared().run(self._pack(helpers, *self._fixed, count, *bases) + words, helpers)


def _schedule(kernel: Kernel) -> ModuleType:
    """A module with `emit(tile)` and `grain(kernel, work)`."""
    if kernel.stage is None:
        return mapping
    if isinstance(kernel.stage, Stencil):
        return stencil
    return shuffling if shuffling.serves(kernel) else resampling
