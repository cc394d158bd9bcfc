"""What spectra and filter banks share: a block takes a range of frames, and reads the plan's constant tables."""

from __future__ import annotations

import struct

import numpy as np

from augprim.batches.placement import Ints
from augprim.compiler.kernel.work import Kind, Work, rectangles
from augprim.cuda.source import text
from augprim.cuda.source.launchable import ENTRY, Grid, Launchable


def tables(ranges: Ints, constants: bytes, grid: Grid, scratch_bytes: int = 0) -> Launchable:
    """If `grid` has fewer blocks than there are ranges, each block must take several."""
    constants_at, counts = ranges.nbytes, (len(ranges), grid.blocks)

    def arguments(address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
        source, target, scratch = (*bases, 0)[:3]
        return struct.pack("<7Q", address, address + constants_at, source, target, scratch, *counts)

    return Launchable(ranges.tobytes() + constants, {ENTRY: grid}, arguments, scratch_bytes=scratch_bytes)


def cut(work: Work, frames: Ints, most: int) -> Ints:
    """Make a `FrameRange` of audio_frames.cuh for every `most` frames of each piece."""
    ones = np.ones_like(frames)
    piece, first, end, _, _ = rectangles(frames, ones, most * ones, ones).T
    source, target = work.sources[0], work.target
    fields = (source["offset"], source["pitch"], source["width"], target["offset"], target["pitch"], target["height"])
    return np.array([*(field[piece] for field in fields), first, end - first]).T


def source(kernel: Kind, head: list[str], body: list[str]) -> str:
    """Write the translation unit. `head` comes before the kind's own header, and must define THREADS."""
    shared, own = text.headers("intrinsics", "audio_frames"), text.headers(kernel.schedule)
    return text.unit(shared, head, own, text.entry_point(ENTRY, "THREADS", body))
