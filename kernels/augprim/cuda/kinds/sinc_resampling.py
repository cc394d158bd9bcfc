"""Audio resampling with a windowed sinc: fills in the structs of sinc_clips.cuh."""

from __future__ import annotations

import struct

import numpy as np

from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import ShapedWork
from augprim.compiler.kinds.sinc_resampling import PHASES, Sinc
from augprim.cuda.source import text
from augprim.cuda.source.launchable import ENTRY, Grid, Launchable, fields, groups_of

_THREADS = 256
_MOST_ROUNDS = 16  # outputs of a thread; they pay for the block's copy of the table
_BLOCKS_WANTED = 8  # for each processor
_MOST_TEAM_BITS = 5  # a warp

_CLIP = np.dtype(
    [*fields("i8", "first_block end_block source target frames channels values team_bits"), ("step", "f8")]
)


def source(kernel: Sinc) -> str:
    sizes = text.constants(THREADS=_THREADS, PHASES=PHASES, TAPS=kernel.taps)
    body = "sinc_widened" if kernel.widened else "sinc_resampling"
    return text.unit(sizes, text.headers("intrinsics", "sinc_clips", body))


def tables(kernel: Sinc, work: ShapedWork, processors: int) -> Launchable:
    clips, (views,) = np.zeros(len(work), _CLIP), work.sources
    clips["source"], clips["frames"], clips["channels"] = views["offset"], views["height"], views["width"]
    clips["target"], clips["values"] = work.target["offset"], work.target["width"] * work.target["height"]
    clips["step"] = columns.table([(sample, form[-1]) for sample, _, form in work.given], np.float64)[:, 1]
    if kernel.widened:
        clips["team_bits"] = np.clip(np.log2(clips["step"]) - 1, 0, _MOST_TEAM_BITS)
    threads = clips["values"] << clips["team_bits"]
    rounds = min(max(int(threads.sum()) // (processors * _BLOCKS_WANTED * _THREADS), 1), _MOST_ROUNDS)
    blocks = groups_of(_THREADS * rounds, threads)
    clips["end_block"] = np.cumsum(blocks)
    clips["first_block"] = clips["end_block"] - blocks

    def arguments(address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
        return struct.pack("<6Q", address, address + clips.nbytes, len(clips), rounds, *bases)

    grid = Grid(int(blocks.sum()), _THREADS, kernel.table.nbytes + 4 * PHASES)
    return Launchable(clips.tobytes() + kernel.table.tobytes(), {ENTRY: grid}, arguments)
