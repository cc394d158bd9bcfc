"""The schedule of a `Sinc`. The records are the structs of sinc.cuh."""

from __future__ import annotations

import struct

import numpy as np

from augprim.compiler.kernel.work import Work
from augprim.compiler.kinds.sinc_resampling import PHASES, Sinc
from augprim.cuda.launch.tables import ENTRY, Grid
from augprim.cuda.source import text

_THREADS = 256
_MOST_ROUNDS = 16  # outputs of a thread; they pay for the block's copy of the table
_BLOCKS_WANTED = 8  # for each processor

_INTEGERS = ("first_block", "end_block", "source", "target", "frames", "channels", "values")
_CLIP = np.dtype([*((name, "i8") for name in _INTEGERS), ("step", "f8")])


def source(kernel: Sinc) -> str:
    sizes = f"constexpr int THREADS = {_THREADS}, PHASES = {PHASES}, TAPS = {kernel.taps};"
    return text.unit([section] for section in (sizes, *map(text.header, ("machine", "clips", "sinc_resampling"))))


class Tables:
    """A `Launchable`."""

    scratch_bytes = 0

    def __init__(self, kernel: Sinc, work: Work, processors: int) -> None:
        assert work.axes is not None
        clips, (views,) = np.zeros(len(work), _CLIP), work.sources
        clips["source"], clips["frames"], clips["channels"] = views["offset"], views["height"], views["width"]
        clips["target"], clips["values"] = work.target["offset"], work.target["width"] * work.target["height"]
        clips["step"] = work.axes[:, 1]["step"]
        rounds = int(clips["values"].sum()) // (processors * _BLOCKS_WANTED * _THREADS)
        self._block_values = _THREADS * min(max(rounds, 1), _MOST_ROUNDS)
        blocks = -(-clips["values"] // self._block_values)
        clips["end_block"] = np.cumsum(blocks)
        clips["first_block"] = clips["end_block"] - blocks

        self.content, self._count = clips.tobytes() + kernel.table.tobytes(), len(clips)
        self.size = len(self.content)
        self.passes = {ENTRY: Grid(int(blocks.sum()), _THREADS, kernel.table.nbytes + 4 * PHASES)}

    def spills(self, count: int) -> bool:
        return False

    def arguments(self, address: int, bases: tuple[int, ...], words: bytes, count: int, spilled: int = 0) -> bytes:
        table = address + self._count * _CLIP.itemsize
        return struct.pack("<6Q", address, table, self._count, self._block_values, *bases)


tables = Tables
