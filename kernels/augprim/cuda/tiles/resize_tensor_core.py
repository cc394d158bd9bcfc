"""Filtered resize of bytes on tensor cores: which pieces suit it, and their tile sizes. The others take floats."""

from __future__ import annotations

import math

from augprim.cuda.source.launchable import groups_of, rounded_up
from augprim.cuda.tiles.pieces import Piece, Pieces
from augprim.cuda.tiles.resize_taps import matrix_windows
from augprim.cuda.tiles.scalars import Num, Scalar, ceil, maximum, minimum, where
from augprim.cuda.tiles.schedule import BLOCKS_PER_PROCESSOR, MMA_GROUP, Schedule
from augprim.cuda.tiles.shared_memory import Allocator, Tiler, Tiling, even_part

# The taps of both axes together. Rounding the weights moves a result by at most 1/128 of a level for each tap, and
# typically by a third of that.
_MOST_TAPS = 192
_WIDEST_WINDOW = 320  # pixels; the sums down of six lines must fit shared memory
_STRIP = 64  # bytes of a row that a warp sums down at once
_TILE_BYTES = 30 * 1024
_LEAST_SPAN = 6  # a row of sums down is at least this many times what it shares with the next tile


def suits(piece: Piece) -> Scalar:
    taps = piece.axes[0]["taps"] + piece.axes[1]["taps"]
    fits: Scalar = (taps <= _MOST_TAPS) & (matrix_windows(piece.axes)[0] <= _WIDEST_WINDOW)
    return fits


def tiler(schedule: Schedule, pieces: Pieces, processors: Num) -> Tiler:
    """Size the tiles. Wide ones sum few columns twice, and high ones share the weights across among many lines."""
    total = pieces.sum(lambda piece: piece.target["width"] * piece.target["height"] * _each(schedule, piece), 0.0)
    budget = minimum(maximum(total / (processors * BLOCKS_PER_PROCESSOR), _TILE_BYTES / 4), _TILE_BYTES)
    return lambda piece: _tiling(schedule, piece, budget)


def _each(schedule: Schedule, piece: Piece) -> Num:
    """Count what a row of the tile takes for each of its pixels: the sums down, and the results."""
    kernel = schedule.kernel
    formats = [kernel.output, *(kernel.loaded[n] for n in schedule.loaded)]
    results = sum(f.channels * f.dtype.itemsize for f in formats)
    return 2 * kernel.inputs[0].channels * abs(piece.axes[0]["step"]) + results


def _tiling(schedule: Schedule, piece: Piece, budget: Num) -> Tiling:
    source, across = schedule.kernel.inputs[0], piece.axes[0]
    step, window, each = abs(across["step"]), matrix_windows(piece.axes)[0], _each(schedule, piece)
    fixed = (2 * maximum(window - MMA_GROUP * step, 0) * source.interleave + 3 * _STRIP) * source.planes
    ways = max(source.interleave, 3)  # channels or lines that share the weights across
    least = math.lcm(schedule.rows, MMA_GROUP * ways // source.channels)
    row = maximum(_LEAST_SPAN * fixed, fixed + MMA_GROUP * each)
    height = least * minimum(maximum(budget // (least * row), 1), 8)
    height = least * even_part(groups_of(least, piece.target["height"]), height // least, 1)
    widest = MMA_GROUP * maximum((budget / height - fixed) // (MMA_GROUP * each), 1)
    width = even_part(piece.target["width"], widest, where(widest >= 64, 16, MMA_GROUP))

    starts = minimum(ceil((rounded_up(width, MMA_GROUP) - MMA_GROUP) * step), across["limit"])
    # An odd count of 16-byte chunks puts eight rows on different banks.
    pitch = rounded_up((starts + 3 + window) * source.interleave + 28, _STRIP) + 16
    lines = rounded_up(height // MMA_GROUP * source.planes, ways // source.interleave)
    return Allocator(schedule, piece, (pitch, pitch * 2 * MMA_GROUP * lines)).tiling(width, height)
