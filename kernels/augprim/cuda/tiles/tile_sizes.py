"""Chooses the size of each piece's tiles: as large as the schedule's share of shared memory and the work allow."""

from __future__ import annotations

import dataclasses
import math

from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Resample
from augprim.compiler.kernel.window_filters import Ranking, Stencil, Window
from augprim.cuda.source.launchable import groups_of, rounded_up
from augprim.cuda.tiles import resize_tensor_core
from augprim.cuda.tiles.pieces import Piece, Pieces
from augprim.cuda.tiles.resize_taps import windows
from augprim.cuda.tiles.scalars import Num, Variable, ceil, loop, maximum, minimum, when, where
from augprim.cuda.tiles.schedule import BLOCKS_PER_PROCESSOR, BOXES, GROUP, THREADS, Schedule, uses_tensor_cores
from augprim.cuda.tiles.shared_memory import (
    BANKS,
    SHARED_LIMIT,
    Allocator,
    Tiler,
    Tiling,
    band_budget,
    band_of,
    even_part,
    plane_pitch,
)

# Bytes of shared memory to aim for. Blocks overlap each other's loads, arithmetic and stores, so several must fit.
_MAPS_BYTES = 222 * 1024  # for all the blocks of a processor: the larger a tile, the less its setup costs
_GATHER_BYTES = 15 * 1024  # less, to leave the L1 cache its share
_WINDOW_BYTES = 31 * 1024
_LEVELS_WINDOW_BYTES = 43 * 1024  # bytes are bound by arithmetic, so borders cost more than fewer resident blocks do
_WINDOW_VALUES = 512  # of a row of a tile, at most
_RESAMPLED_BYTES = 8 * 1024  # beside the scratch area
_JPEG_BYTES = 42 * 1024
_JPEG_TILE = (128, 16)
_GATHER_2X2_TILE = (64, 64)
_BOXED_TILES = {1: (64, 64), 3: (64, 32)}  # by the count of planes; `BOXES` must hold them
_GATHER_2X2_BYTES = 27 * 1024
_GATHER_TILE = (128, 32)
_BILINEAR_TILE = (256, 16)
_LEAST_PIXELS = 512
_RESAMPLING_ROUNDS = 4
_NARROWEST = 4  # tile of a resampling whose windows do not fit the scratch area


def tiler_of(schedule: Schedule, pieces: Pieces, processors: Num) -> Tiler:
    """Work out what depends on all the pieces. Return the function that sizes the tiles of one."""
    stage = schedule.kernel.stage
    if uses_tensor_cores(schedule.kernel):
        return resize_tensor_core.tiler(schedule, pieces, processors)
    if isinstance(stage, Resample):
        return _resampling(schedule, pieces, processors)
    total = pieces.sum(lambda piece: piece.target["width"] * piece.target["height"])
    pixels = maximum(total // (processors * BLOCKS_PER_PROCESSOR), _LEAST_PIXELS)
    if isinstance(stage, Blocks):
        return lambda piece: _blocks(Allocator(schedule, piece), stage, pixels)
    if isinstance(stage, Window):
        widest = _window_width(schedule, pieces, stage, pixels)
        return lambda piece: _window(Allocator(schedule, piece), stage, pixels, widest)
    return lambda piece: _map(Allocator(schedule, piece), pixels)


def _blocks(allocator: Allocator, stage: Blocks, pixels: Num) -> Tiling:
    widest, highest = _JPEG_TILE
    pixels = minimum(pixels, widest * highest * (1 if stage.halved else 2))
    most = minimum(widest, rounded_up(pixels // stage.span, 32))
    width = even_part(allocator.piece.target["width"], most, stage.span)
    return allocator.tiling(width, allocator.height(width, _JPEG_BYTES, pixels // width - stage.span + 1))


def _map(allocator: Allocator, pixels: Num) -> Tiling:
    schedule = allocator.schedule
    if schedule.gathered:
        most, highest, budget = _gather_tile(schedule)
        pixels = minimum(pixels, most * highest)
        widest = minimum(most, rounded_up(pixels // schedule.rows, 32), allocator.widest(budget))
    else:
        mapping, everyone = schedule.mapping, THREADS * schedule.run
        budget = _MAPS_BYTES // schedule.resident_blocks
        most = allocator.widest(budget - mapping.rows_start(schedule.tabled_width))
        widest = minimum(rounded_up(pixels, everyone), most // everyone * everyone or most)
        if mapping.columns or mapping.cached:
            widest = minimum(widest, schedule.tabled_width)
    width = even_part(allocator.piece.target["width"], widest, 32)
    across, down = BOXES[schedule.kernel.inputs[0].planes] if schedule.boxed else (0, 0)
    rows = minimum(pixels // width, schedule.tuning.tile[1]) if schedule.tuning else pixels // width
    return allocator.tiling(width, allocator.height(width, budget, rows), down, across)


def _gather_tile(schedule: Schedule) -> tuple[int, int, int]:
    """Return a tile's greatest width and height, and the bytes that it may take."""
    if schedule.tuning:
        return *schedule.tuning.tile, _GATHER_2X2_BYTES
    if schedule.boxed:
        return *_BOXED_TILES[schedule.kernel.inputs[0].planes], SHARED_LIMIT
    if schedule.gathers_2x2_bytes:
        return *_GATHER_2X2_TILE, _GATHER_2X2_BYTES
    return *(_BILINEAR_TILE if schedule.gathered_resize else _GATHER_TILE), _GATHER_BYTES


def _window_limits(schedule: Schedule) -> tuple[int, int]:
    """Return the step between widths, which keeps the tiles of aligned rows aligned, and the bytes of a tile."""
    size = schedule.tapped.dtype.itemsize
    budget = SHARED_LIMIT if schedule.has_large_stencil else _WINDOW_BYTES if size > 1 else _LEVELS_WINDOW_BYTES
    return 16 // size, budget


def _window_width(schedule: Schedule, pieces: Pieces, stage: Window, pixels: Num) -> Num:
    """Find the width of a window filter's tiles that loses least to borders and to idle threads."""
    size, (step, budget) = schedule.tapped.dtype.itemsize, _window_limits(schedule)
    trial = Allocator(schedule, pieces.at(0)._replace(target={"height": 2**20}))
    best, lowest = Variable(pieces.function, 4), Variable(pieces.function, math.inf)
    with loop(pieces.function, 0, _WINDOW_VALUES // schedule.tapped.interleave // step + 1) as steps:
        width = maximum(steps * step, 4)
        height = trial.height(width, budget, pixels // width)
        row_ends = 32 // schedule.kernel.inputs[0].pixel_bytes
        cost = (width + stage.size + row_ends) * (height + stage.size) / (width * height)
        spare_band = 0
        if isinstance(stage, Stencil):
            band = band_of(schedule, stage, width)
            cost += band.effort * stage.size / (2 * size)  # the more arithmetic a byte, the more it counts
            spare_band = maximum(band_budget(schedule) - band.pitch * band.lines * len(stage.columns), 0)
        elif isinstance(stage, Ranking):
            items = groups_of(1 + schedule.has_two_lanes, width * schedule.tapped.channels)
            cost *= rounded_up(items, THREADS) / items
        # Other pieces may need more for their lowest tile: for the skew of their rows, and a narrower one for its band.
        spare = 16 * (schedule.rows + stage.size) * schedule.kernel.inputs[0].planes + BANKS + spare_band
        fits = (trial.size(width, height) <= budget) & (trial.size(width, schedule.rows) + spare <= SHARED_LIMIT)
        with when(fits & (cost < lowest.get())):
            best.set(width)
            lowest.set(cost)
    return best.get()


def _window(allocator: Allocator, stage: Window, pixels: Num, widest: Num) -> Tiling:
    schedule, (step, budget) = allocator.schedule, _window_limits(allocator.schedule)
    width = even_part(allocator.piece.target["width"], widest, step)
    height = allocator.height(width, budget, pixels // width)
    if not isinstance(stage, Stencil):
        return allocator.tiling(width, height)
    return allocator.tiling(width, height, band_of(schedule, stage, width).lines, plane_pitch(schedule, stage, width))


def _resampling(schedule: Schedule, pieces: Pieces, processors: Num) -> Tiler:
    """Size the tiles of resize_float.cuh, so that each thread has one strip of input to sum in each round."""
    source = schedule.kernel.inputs[0]
    strip = 4 if source.dtype.itemsize == 4 else 8
    # Strips start at an aligned address, so most of one may go unused.
    strips = THREADS * 8 // strip
    most = ((strips - 1) * strip + 1) // source.interleave

    def line_of(piece: Piece) -> tuple[Num, Num, Num, Num]:
        """Return the tile's width, the pixels and the strips of a line of its input, and the lines of a round."""
        across = piece.axes[0]
        step, window = maximum(abs(across["step"]), 2.0**-20), windows(across, 1)
        fitting = where(across["limit"] < most, 2**30, (most - window - 2) // step + 1)
        # Where windows are too wide to share the scratch area well, it takes the input in parts.
        widest = minimum(maximum(fitting, _NARROWEST), Allocator(schedule, piece).widest(_RESAMPLED_BYTES))
        width = even_part(piece.target["width"], widest, where(widest >= 128, 16, 1))
        capacity = minimum(ceil((width - 1) * step) + window + 1, across["limit"] + 1, most)
        line_strips = groups_of(strip, capacity * source.interleave + strip - 1)
        return width, capacity, line_strips, maximum(strips // line_strips, 1)

    def rounds_of(piece: Piece) -> Num:
        width, _, _, lines = line_of(piece)
        groups = groups_of(width, piece.target["width"]) * groups_of(GROUP, piece.target["height"])
        return groups * source.planes / lines

    # Wide windows of floats share rows that L2 has dropped by a block's next round, but still holds for its neighbour.
    rounds = 1
    if source.is_byte:
        shared_out = pieces.sum(rounds_of, 0.0) // (processors * BLOCKS_PER_PROCESSOR * 2)
        rounds = minimum(maximum(shared_out, 1), _RESAMPLING_ROUNDS)

    def tiling(piece: Piece) -> Tiling:
        allocator, (width, capacity, line_strips, lines) = Allocator(schedule, piece), line_of(piece)
        height = allocator.height(width, _RESAMPLED_BYTES, GROUP * groups_of(source.planes, lines * rounds))
        lines = minimum(lines, height // GROUP * source.planes)
        scratch_pitch = 16 * groups_of(8, line_strips * strip) * 9
        scratch = scratch_pitch, scratch_pitch * lines + _NARROWEST * 16 * source.interleave
        return dataclasses.replace(allocator, scratch=scratch).tiling(width, height, lines, capacity)

    return tiling
