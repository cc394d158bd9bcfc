"""Reductions and histograms take two passes: blocks store partial results, then a block for each piece joins them.

No float is added atomically, so a result is the same from run to run. The structs are in statistics_passes.cuh.
"""

from __future__ import annotations

import struct

import numpy as np

from augprim.compiler.kernel.work import Kind, Work, even_part, extent_of, rectangles
from augprim.cuda.source import text
from augprim.cuda.source.launchable import ENTRY, Grid, Launchable, fields

THREADS = 256
_FINISH = "finish"
_RESIDENT_BLOCKS = 4
_UNIT_BYTES = 48  # what a thread reads at a time
_LARGEST_PART = 1 << 20  # a thread's squares of bytes stay within 32 bits
_LARGE_ENOUGH_PART = 4 * THREADS * _UNIT_BYTES  # so large a part pays for joining the threads' results

_PART = np.dtype([*fields("i8", "offset pitch plane low high"), ("size", "i4", (2,))])
_PIECE = np.dtype(fields("i8", "first_part end_part pixels table target padding"))


def tables(kernel: Kind, work: Work, processors: int, waves: int, slot: int, shared_bytes: int) -> Launchable:
    """Cut the pieces into parts: `waves` for each processor, if the work allows. A part's result has `slot` bytes."""
    format_, views = kernel.inputs[0], work.sources[0]
    pixel_bytes, pixels = format_.pixel_bytes * format_.planes, views["width"] * views["height"]
    share = float(pixels.sum()) * pixel_bytes / processors
    smallest = min(max(share / _RESIDENT_BLOCKS, THREADS * _UNIT_BYTES), _LARGE_ENOUGH_PART)
    wanted = min(max(share / waves, smallest), _LARGEST_PART) / pixel_bytes
    # Parts of a row lie whole units and cache lines apart.
    columns = even_part(width := np.maximum(views["width"], 1), wanted, 8 * _UNIT_BYTES)
    rows = even_part(np.maximum(views["height"], 1), wanted / np.minimum(width, columns), 1)
    piece, x0, x1, y0, y1 = rectangles(views["width"], views["height"], columns, rows).T

    parts, own = np.zeros(len(piece), _PART), views.take(piece)
    parts["offset"] = own["offset"] + y0 * own["pitch"] + x0 * format_.pixel_bytes
    parts["pitch"], parts["plane"], parts["low"] = own["pitch"], own["plane"], own["offset"]
    parts["high"] = own["offset"] + extent_of(own, format_)
    parts["size"].T[:] = x1 - x0, y1 - y0
    pieces = np.zeros(len(work), _PIECE)
    firsts = piece.searchsorted(np.arange(len(pieces) + 1))
    pieces["first_part"], pieces["end_part"] = firsts[:-1], firsts[1:]
    pieces["pixels"], pieces["table"], pieces["target"] = pixels, work.sources[-1]["offset"], work.target["offset"]

    def arguments(address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
        return struct.pack("<6Q", address, address + parts.nbytes, bases[0], *bases[-3:])

    blocks = {ENTRY: len(parts), _FINISH: len(pieces)}
    passes = {entry: Grid(count, THREADS, shared_bytes) for entry, count in blocks.items() if count}
    return Launchable(parts.tobytes() + pieces.tobytes(), passes, arguments, scratch_bytes=max(len(parts), 1) * slot)


def source(kernel: Kind, part: list[str], finish: list[str], heavy: bool = False) -> str:
    """Write the translation unit around the bodies of the two passes. A `heavy` one gets more registers."""
    bounds = f"THREADS, {_RESIDENT_BLOCKS - heavy}"
    return text.unit(
        text.constants(THREADS=THREADS),
        text.headers("intrinsics", "pixel_formats", "statistics_passes", kernel.schedule),
        [f"using Input = {text.format_type(kernel.inputs[0])};"],
        text.entry_point(ENTRY, bounds, part),
        text.entry_point(_FINISH, bounds, finish),
    )
