"""Chooses the size of each piece's tiles: as large as the schedule's share of shared memory and the work allow."""

from __future__ import annotations

import dataclasses

import numpy as np

from augprim.batches.placement import Ints
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Resample
from augprim.compiler.kernel.window_filters import Ranking, Stencil, Window
from augprim.compiler.kernel.work import Work
from augprim.cuda.source.launchable import groups_of, rounded_up
from augprim.cuda.tiles import resize_tensor_core
from augprim.cuda.tiles.resize_taps import windows
from augprim.cuda.tiles.schedule import BLOCKS_PER_PROCESSOR, BOXES, GROUP, THREADS, Schedule, uses_tensor_cores
from augprim.cuda.tiles.shared_memory import (
    BANKS,
    SHARED_LIMIT,
    Allocator,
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


def tiling_of(schedule: Schedule, work: Work, processors: int) -> Tiling:
    allocator = Allocator(schedule, work)
    total = int((work.target["width"] * work.target["height"]).sum())
    pixels = max(total // (processors * BLOCKS_PER_PROCESSOR), _LEAST_PIXELS)
    stage = schedule.kernel.stage
    if uses_tensor_cores(schedule.kernel):
        return resize_tensor_core.tiling(allocator, processors)
    if isinstance(stage, Resample):
        return _resampling(allocator, processors)
    if isinstance(stage, Blocks):
        widest, highest = _JPEG_TILE
        pixels = min(pixels, widest * highest * (1 if stage.halved else 2))
        width = even_part(work.target["width"], min(widest, rounded_up(pixels // stage.span, 32)), stage.span)
        return allocator.tiling(width, allocator.height(width, _JPEG_BYTES, pixels // width - stage.span + 1))
    if isinstance(stage, Window):
        return _window(allocator, stage, pixels)
    if schedule.trial:
        width = even_part(work.target["width"], min(schedule.trial.tile[0], allocator.widest(_GATHER_2X2_BYTES)), 32)
        return allocator.tiling(
            width, allocator.height(width, _GATHER_2X2_BYTES, np.full_like(width, schedule.trial.tile[1]))
        )
    if schedule.gathered:
        widest, highest, budget = _gather_tile(schedule)
        pixels = min(pixels, widest * highest)
        widest = min(widest, rounded_up(pixels // schedule.rows, 32), allocator.widest(budget))
    else:
        mapping, everyone = schedule.mapping, THREADS * schedule.run
        budget = _MAPS_BYTES // schedule.resident_blocks
        widest = min(rounded_up(pixels, everyone), allocator.widest(budget - mapping.rows_start(schedule.tabled_width)))
        widest = widest // everyone * everyone or widest
        if mapping.columns or mapping.cached:
            widest = min(widest, schedule.tabled_width)
    width = even_part(work.target["width"], widest, 32)
    across, down = BOXES[schedule.kernel.inputs[0].planes] if schedule.boxed else (0, 0)
    return allocator.tiling(width, allocator.height(width, budget, pixels // width), down, across)


def _gather_tile(schedule: Schedule) -> tuple[int, int, int]:
    """Return a tile's greatest width and height, and the bytes that it may take."""
    if schedule.boxed:
        return *_BOXED_TILES[schedule.kernel.inputs[0].planes], SHARED_LIMIT
    if schedule.gathers_2x2_bytes:
        return *_GATHER_2X2_TILE, _GATHER_2X2_BYTES
    return *(_BILINEAR_TILE if schedule.gathered_resize else _GATHER_TILE), _GATHER_BYTES


def _window(allocator: Allocator, stage: Window, pixels: int) -> Tiling:
    """Size a window filter's tiles, with the width that loses least to borders and to idle threads."""
    schedule, size = allocator.schedule, allocator.schedule.tapped.dtype.itemsize
    step = 16 // size  # keeps the tiles of aligned rows aligned
    widths = np.append(4, np.arange(step, _WINDOW_VALUES // schedule.tapped.interleave + 1, step))
    trial = Allocator(schedule, allocator.work.pick(np.zeros(len(widths), np.int64)))
    trial.work.target["height"] = 2**20
    budget = SHARED_LIMIT if schedule.has_large_stencil else _WINDOW_BYTES if size > 1 else _LEVELS_WINDOW_BYTES
    heights = trial.height(widths, budget, pixels // widths)
    row_ends = 32 // schedule.kernel.inputs[0].pixel_bytes
    cost = (widths + stage.size + row_ends) * (heights + stage.size) / (widths * heights)
    spare_band: Ints | int = 0
    if isinstance(stage, Stencil):
        band = band_of(schedule, stage, widths)
        cost += band.effort * stage.size / (2 * size)  # the more arithmetic a byte, the more it counts
        spare_band = np.maximum(band_budget(schedule) - band.pitch * band.lines * len(stage.columns), 0)
    elif isinstance(stage, Ranking):
        items = groups_of(1 + schedule.has_two_lanes, widths * schedule.tapped.channels)
        cost *= rounded_up(items, THREADS) / items
    # Other pieces may need more for their lowest tile: for the skew of their rows, and a narrower one for its band.
    spare = 16 * (schedule.rows + stage.size) * schedule.kernel.inputs[0].planes + BANKS + spare_band
    sizes, least = trial.sizes(widths, np.stack((heights, np.full_like(heights, schedule.rows))))
    widest = widths[np.argmin(np.where((sizes <= budget) & (least + spare <= SHARED_LIMIT), cost, np.inf))]
    width = even_part(allocator.work.target["width"], widest, step)
    height = allocator.height(width, budget, pixels // width)
    if not isinstance(stage, Stencil):
        return allocator.tiling(width, height)
    return allocator.tiling(width, height, band_of(schedule, stage, width).lines, plane_pitch(schedule, stage, width))


def _resampling(allocator: Allocator, processors: int) -> Tiling:
    """Size the tiles of resize_float.cuh, so that each thread has one strip of input to sum in each round."""
    work, source = allocator.work, allocator.schedule.kernel.inputs[0]
    assert work.axes is not None
    across = work.axes[:, 0]
    step, window = np.maximum(np.abs(across["step"]), 2.0**-20), windows(across, 1)
    strip = 4 if source.dtype.itemsize == 4 else 8
    # Strips start at an aligned address, so most of one may go unused.
    strips = THREADS * 8 // strip
    most = ((strips - 1) * strip + 1) // source.interleave
    fitting = np.where(across["limit"] < most, 2**30, (most - window - 2) // step + 1).astype(np.int64)
    # Where windows are too wide to share the scratch area well, it takes the input in parts.
    widest = np.maximum(fitting, _NARROWEST)
    widest = np.minimum(widest, allocator.widest(_RESAMPLED_BYTES))
    width = even_part(work.target["width"], widest, np.where(widest >= 128, 16, 1))
    span = np.minimum(np.ceil((width - 1) * step).astype(np.int64) + window + 1, across["limit"] + 1)
    capacity = np.minimum(span, most)
    line_strips = groups_of(strip, capacity * source.interleave + strip - 1)
    lines = np.maximum(strips // line_strips, 1)

    groups = groups_of(width, work.target["width"]) * groups_of(GROUP, work.target["height"])
    rounds = int((groups * source.planes / lines).sum()) // (processors * BLOCKS_PER_PROCESSOR * 2)
    # Wide windows of floats share rows that L2 has dropped by a block's next round, but still holds for its neighbour.
    rounds = min(max(rounds, 1), _RESAMPLING_ROUNDS) if source.is_byte else 1
    wanted = GROUP * groups_of(source.planes, lines * rounds)
    height = allocator.height(width, _RESAMPLED_BYTES, wanted)
    lines = np.minimum(lines, height // GROUP * source.planes)
    scratch_pitch = 16 * groups_of(8, line_strips * strip) * 9
    scratch = scratch_pitch, scratch_pitch * lines + _NARROWEST * 16 * source.interleave
    return dataclasses.replace(allocator, scratch=scratch).tiling(width, height, lines, capacity)
