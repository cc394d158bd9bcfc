"""How large each piece's tiles are: as large as their schedule's share of shared memory and the work at hand allow."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from augprim.batches.placement import Ints
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Resample
from augprim.compiler.kernel.window_filters import Ranking, Stencil, Window
from augprim.compiler.kernel.work import Table, Work
from augprim.cuda.tiles import schedule as choices
from augprim.cuda.tiles.schedule import Schedule
from augprim.cuda.tiles.shared_memory import (
    BANKS,
    BOXES,
    SHARED_LIMIT,
    Layout,
    Tiling,
    band_budget,
    band_of,
    even_part,
    groups_of,
    plane_pitch,
    rounded_up,
)

GROUP = 4  # output rows that a resampling sums together

# Bytes of shared memory to aim for. Blocks overlap each other's loads, arithmetic and stores, so several must fit.
_MAPS_BYTES = 222 * 1024  # for all the blocks of a processor: the larger a tile, the less its setting out costs
_GATHER_BYTES = 15 * 1024  # less, to leave the L1 cache its share
_WINDOW_BYTES = 31 * 1024
_LEVELS_WINDOW_BYTES = 43 * 1024  # bytes are bound by arithmetic, so borders cost more than fewer resident blocks do
_WINDOW_VALUES = 512  # of a row of a tile, at most
_RESAMPLED_BYTES = 8 * 1024  # beside the scratch area
_BLOCKS_BYTES = 42 * 1024
_BLOCKS_TILE = (128, 16)
_WARP_TILE = (64, 64)
_BOXED_TILES = {1: (64, 64), 3: (64, 32)}  # by the count of planes; `BOXES` must hold them
_WARP_BYTES = 27 * 1024
_GATHER_TILE = (128, 32)
_PAIRED_TILE = (256, 16)
_BLOCKS_PER_PROCESSOR = 8  # small work is cut finer, to give each this many
_LEAST_PIXELS = 512
_RESAMPLING_ROUNDS = 4
_NARROWEST = 4  # tile of a resampling whose windows do not fit the scratch area
_PLACES = 16  # of a window, in one product of matrices
_STRIP = 64  # bytes of a row that a warp sums down at once
_PRODUCTS_BYTES = 30 * 1024
_PRODUCTS_SPAN = 6  # a row of sums down is at least this many times what it shares with the next tile


def windows(axes: Table, group: int) -> Ints:
    """How many inputs hold the taps of `group` outputs in a row."""
    reach: Ints = axes["taps"] + np.ceil((group - 1) * np.abs(axes["step"])).astype(np.int64)
    inputs: Ints = axes["limit"] + 1
    return np.minimum(reach, inputs)


def matrix_windows(axes: Table) -> tuple[Ints, Ints]:
    """The places in a window of products.cuh: across, where it starts at a multiple of four, and down."""
    across, down = (windows(axes[:, n], choices.MEMBERS) for n in (0, 1))
    return rounded_up(across + 3, _PLACES), rounded_up(np.minimum(down, choices.MEMBERS * axes["taps"][:, 1]), _PLACES)


def tiling_of(schedule: Schedule, work: Work, processors: int) -> Tiling:
    layout = Layout(schedule, work)
    total = int((work.target["width"] * work.target["height"]).sum())
    pixels = max(total // (processors * _BLOCKS_PER_PROCESSOR), _LEAST_PIXELS)
    stage = schedule.kernel.stage
    if choices.is_multiplied(schedule.kernel):
        return _products(layout, processors)
    if isinstance(stage, Resample):
        return _resampling(layout, processors)
    if isinstance(stage, Blocks):
        widest, highest = _BLOCKS_TILE
        pixels = min(pixels, widest * highest * (1 if stage.halved else 2))
        width = even_part(work.target["width"], min(widest, rounded_up(pixels // stage.span, 32)), stage.span)
        return layout.tiling(width, layout.height(width, _BLOCKS_BYTES, pixels // width - stage.span + 1))
    if isinstance(stage, Window):
        return _window(layout, stage, pixels)
    if schedule.gathered:
        widest, highest, budget = _gather_tile(schedule)
        pixels = min(pixels, widest * highest)
        widest = min(widest, rounded_up(pixels // schedule.rows, 32), layout.widest(budget))
    else:
        mapping, everyone = schedule.mapping, choices.THREADS * schedule.run
        budget = _MAPS_BYTES // schedule.resident_blocks
        widest = min(rounded_up(pixels, everyone), layout.widest(budget - mapping.rows_start(schedule.tabled_width)))
        widest = widest // everyone * everyone or widest
        if mapping.columns or mapping.held:
            widest = min(widest, schedule.tabled_width)
    width = even_part(work.target["width"], widest, 32)
    across, down = BOXES[schedule.kernel.inputs[0].planes] if schedule.boxed else (0, 0)
    return layout.tiling(width, layout.height(width, budget, pixels // width), down, across)


def _gather_tile(schedule: Schedule) -> tuple[int, int, int]:
    """The greatest width and height, and the bytes that it may take."""
    if schedule.boxed:
        return *_BOXED_TILES[schedule.kernel.inputs[0].planes], SHARED_LIMIT
    if schedule.warps_levels:
        return *_WARP_TILE, _WARP_BYTES
    return *(_PAIRED_TILE if schedule.paired else _GATHER_TILE), _GATHER_BYTES


def _window(layout: Layout, stage: Window, pixels: int) -> Tiling:
    """Tiles of the width that loses least to their borders and to idle threads."""
    schedule, size = layout.schedule, layout.schedule.tapped.dtype.itemsize
    step = 16 // size  # keeps the tiles of aligned rows aligned
    widths = np.append(4, np.arange(step, _WINDOW_VALUES // schedule.tapped.interleave + 1, step))
    trial = Layout(schedule, layout.work.pick(np.zeros(len(widths), np.int64)))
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
    else:
        items = groups_of(1 + schedule.has_pairs, widths * schedule.tapped.channels)
        cost *= rounded_up(items, choices.THREADS) / items
    # Other pieces may need more for their lowest tile: for the skew of their rows, and a narrower one for its band.
    spare = 16 * (schedule.rows + stage.size) * schedule.kernel.inputs[0].planes + BANKS + spare_band
    sizes, least = trial.sizes(widths, np.stack((heights, np.full_like(heights, schedule.rows))))
    widest = widths[np.argmin(np.where((sizes <= budget) & (least + spare <= SHARED_LIMIT), cost, np.inf))]
    width = even_part(layout.work.target["width"], widest, step)
    height = layout.height(width, budget, pixels // width)
    if isinstance(stage, Ranking):
        return layout.tiling(width, height)
    return layout.tiling(width, height, band_of(schedule, stage, width).lines, plane_pitch(schedule, stage, width))


def _resampling(layout: Layout, processors: int) -> Tiling:
    """Each thread should have one strip of input to sum in each round."""
    work, source = layout.work, layout.schedule.kernel.inputs[0]
    assert work.axes is not None
    across = work.axes[:, 0]
    step, window = np.maximum(np.abs(across["step"]), 2.0**-20), windows(across, 1)
    strip = 4 if source.dtype.itemsize == 4 else 8
    # Strips start at an aligned address, so most of one may go unused.
    strips = choices.THREADS * 8 // strip
    most = ((strips - 1) * strip + 1) // source.interleave
    fitting = np.where(across["limit"] < most, 2**30, (most - window - 2) // step + 1).astype(np.int64)
    # Where windows are too wide to share the scratch area well, it takes the input in parts.
    widest = np.maximum(fitting, _NARROWEST)
    widest = np.minimum(widest, layout.widest(_RESAMPLED_BYTES))
    width = even_part(work.target["width"], widest, np.where(widest >= 128, 16, 1))
    span = np.minimum(np.ceil((width - 1) * step).astype(np.int64) + window + 1, across["limit"] + 1)
    capacity = np.minimum(span, most)
    line_strips = groups_of(strip, capacity * source.interleave + strip - 1)
    lines = np.maximum(strips // line_strips, 1)

    groups = groups_of(width, work.target["width"]) * groups_of(GROUP, work.target["height"])
    rounds = int((groups * source.planes / lines).sum()) // (processors * _BLOCKS_PER_PROCESSOR * 2)
    # Wide windows of floats share rows that L2 has dropped by a block's next round, but still holds for its neighbour.
    rounds = 1 if source.is_float else min(max(rounds, 1), _RESAMPLING_ROUNDS)
    wanted = GROUP * groups_of(source.planes, lines * rounds)
    height = layout.height(width, _RESAMPLED_BYTES, wanted)
    lines = np.minimum(lines, height // GROUP * source.planes)
    scratch_pitch = 16 * groups_of(8, line_strips * strip) * 9
    scratch = scratch_pitch, scratch_pitch * lines + _NARROWEST * 16 * source.interleave
    return dataclasses.replace(layout, scratch=scratch).tiling(width, height, lines, capacity)


def _products(layout: Layout, processors: int) -> Tiling:
    """Wide tiles sum few columns twice, and high ones read the weights across for many lines at once."""
    work, kernel, members = layout.work, layout.schedule.kernel, choices.MEMBERS
    assert work.axes is not None
    source, across = kernel.inputs[0], work.axes[:, 0]
    step, window = np.abs(across["step"]), matrix_windows(work.axes)[0]
    bundle = 3 // source.interleave

    def with_scratch(width: Ints, height: Any) -> Layout:
        starts = np.minimum(np.ceil((rounded_up(width, members) - members) * step).astype(np.int64), across["limit"])
        # An odd count of 16-byte chunks puts eight rows on different banks.
        pitch = rounded_up((starts + 3 + window) * source.interleave + 28, _STRIP) + 16
        lines = rounded_up(height // members * source.planes, bundle)
        return dataclasses.replace(layout, scratch=(pitch, pitch * 2 * members * lines))

    # What a row of the tile takes for each of its pixels: the sums down, and the results.
    formats = [kernel.output, *(kernel.loaded[n] for n in layout.schedule.loaded)]
    each = 2 * source.channels * step + sum(f.channels * f.dtype.itemsize for f in formats)
    fixed = (2 * np.maximum(window - members * step, 0) * source.interleave + 3 * _STRIP) * source.planes
    total = (work.target["width"] * work.target["height"] * each).sum()
    budget = np.clip(total / (processors * _BLOCKS_PER_PROCESSOR), _PRODUCTS_BYTES / 4, _PRODUCTS_BYTES)
    least = int(np.lcm(layout.schedule.rows, members * 3 // source.channels))
    row = np.maximum(_PRODUCTS_SPAN * fixed, fixed + members * each)
    height = least * np.clip(budget // (least * row), 1, 8).astype(np.int64)
    height = least * even_part(groups_of(least, work.target["height"]), height // least, 1)
    widest = members * np.maximum((budget / height - fixed) // (members * each), 1).astype(np.int64)
    width = even_part(work.target["width"], widest, np.where(widest >= 64, 16, members))
    return with_scratch(width, height).tiling(width, height)
