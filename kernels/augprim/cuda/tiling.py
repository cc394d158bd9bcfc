"""How large each piece's tiles are, and where a block keeps their parts in shared memory.

A size is an array with an entry for each piece, so that planning a batch takes no loop over it.
"""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from augprim.compiler.blocks import Blocks
from augprim.compiler.kernel import Resample
from augprim.compiler.windows import Ranking, Stencil, Window
from augprim.compiler.work import Table, Work
from augprim.cuda import schedule as choices
from augprim.cuda.schedule import Schedule
from augprim.formats import Format
from augprim.placement import Ints

SHARED_LIMIT = 48 * 1024  # what every GPU gives a block unasked
GROUP = 4  # output rows that a resampling sums together

# Bytes of shared memory to aim for. Blocks overlap each other's loads, arithmetic and stores, so several must fit.
_MAPS_BYTES = 222 * 1024  # for all the blocks of a processor: the larger a tile, the less its setting out costs
_GATHER_BYTES = 15 * 1024  # less, to leave the L1 cache its share
_WINDOW_BYTES = 31 * 1024
_LEVELS_WINDOW_BYTES = 43 * 1024  # bytes are bound by arithmetic, so borders cost more than fewer resident blocks do
_BAND_BYTES, _LEVELS_BAND_BYTES = 9 * 1024, 17 * 1024  # of a stencil's column results
_BAND_GROUPS = 4  # of the rows that a thread takes at once
_WINDOW_VALUES = 512  # of a row of a tile, at most
_RESAMPLED_BYTES = 8 * 1024  # beside the scratch area
_BLOCKS_BYTES = 42 * 1024
_BLOCKS_TILE = (128, 16)
_WARP_TILE = (64, 64)
# By the count of planes: a tile, and the pixels across and down of a box that holds it at any angle.
_BOXED_TILES = {1: (64, 64), 3: (64, 32)}
_BOXES = {1: (129, 120), 3: (97, 80)}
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

# A mirrored run starts up to 45 bytes before its row, and any run may end as far after.
_MARGIN = 48
_BANKS = 128  # bytes


class Tiling(NamedTuple):
    width: Ints
    height: Ints
    areas: Ints  # (pieces, areas, 3): start, pitch and plane of each input's, the target's, the stage's and the scratch
    shared_bytes: int
    lines: Ints | int  # of a resampling's scratch area, or of the box that a warp fetches
    capacity: Ints | int  # input pixels in each line


def groups_of(size: Any, count: Any) -> Any:
    return -(-count // size)


def rounded_up(count: Any, multiple: Any) -> Any:
    return groups_of(multiple, count) * multiple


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
    layout = _Layout(schedule, work)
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
        width = _even(work.target["width"], min(widest, rounded_up(pixels // stage.span, 32)), stage.span)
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
    width = _even(work.target["width"], widest, 32)
    across, down = _BOXES[schedule.kernel.inputs[0].planes] if schedule.boxed else (0, 0)
    return layout.tiling(width, layout.height(width, budget, pixels // width), down, across)


def _gather_tile(schedule: Schedule) -> tuple[int, int, int]:
    """The greatest width and height, and the bytes that it may take."""
    if schedule.boxed:
        return *_BOXED_TILES[schedule.kernel.inputs[0].planes], SHARED_LIMIT
    if schedule.warps_levels:
        return *_WARP_TILE, _WARP_BYTES
    return *(_PAIRED_TILE if schedule.paired else _GATHER_TILE), _GATHER_BYTES


def _even(extent: Ints, most: Any, multiple: Any) -> Ints:
    """The size of the fewest equal parts of at most `most`. Several parts are cut at a `multiple`, if one fits."""
    multiple = np.where(most >= multiple, multiple, 1)
    parts = groups_of(most // multiple * multiple, extent)
    size: Ints = np.where(extent <= most, extent, rounded_up(groups_of(parts, extent), multiple))
    return size


def _window(layout: _Layout, stage: Window, pixels: int) -> Tiling:
    """Tiles of the width that loses least to their borders and to idle threads."""
    schedule, size = layout.schedule, layout.schedule.tapped.dtype.itemsize
    step = 16 // size  # keeps the tiles of aligned rows aligned
    widths = np.append(4, np.arange(step, _WINDOW_VALUES // schedule.tapped.interleave + 1, step))
    trial = _Layout(schedule, layout.work.pick(np.zeros(len(widths), np.int64)))
    trial.work.target["height"] = 2**20
    budget = SHARED_LIMIT if schedule.has_large_stencil else _WINDOW_BYTES if size > 1 else _LEVELS_WINDOW_BYTES
    heights = trial.height(widths, budget, pixels // widths)
    row_ends = 32 // schedule.kernel.inputs[0].pixel_bytes
    cost = (widths + stage.size + row_ends) * (heights + stage.size) / (widths * heights)
    spare_band: Ints | int = 0
    if isinstance(stage, Stencil):
        band = _band(schedule, stage, widths)
        cost += band.effort * stage.size / (2 * size)  # the more arithmetic a byte, the more it counts
        spare_band = np.maximum(_band_budget(schedule) - band.pitch * band.lines * len(stage.columns), 0)
    else:
        items = groups_of(1 + schedule.has_pairs, widths * schedule.tapped.channels)
        cost *= rounded_up(items, choices.THREADS) / items
    # Other pieces may need more for their lowest tile: for the skew of their rows, and a narrower one for its band.
    spare = 16 * (schedule.rows + stage.size) * schedule.kernel.inputs[0].planes + _BANKS + spare_band
    sizes, least = trial.sizes(widths, np.stack((heights, np.full_like(heights, schedule.rows))))
    widest = widths[np.argmin(np.where((sizes <= budget) & (least + spare <= SHARED_LIMIT), cost, np.inf))]
    width = _even(layout.work.target["width"], widest, step)
    height = layout.height(width, budget, pixels // width)
    if isinstance(stage, Ranking):
        return layout.tiling(width, height)
    return layout.tiling(width, height, _band(schedule, stage, width).lines, _plane_pitch(schedule, stage, width))


class _Band(NamedTuple):
    """A stencil's scratch area."""

    pitch: Ints
    lines: Ints
    effort: Any  # the values that the threads have time for, for each that is wanted


def _band(schedule: Schedule, stage: Stencil, width: Ints) -> _Band:
    tapped, rows, run = schedule.tapped, schedule.window_rows, schedule.stencil_run
    wide, values, border = 4 // tapped.dtype.itemsize, width * tapped.interleave, (stage.size - 1) * tapped.interleave
    pitch = 16 * groups_of(4 + 4 * schedule.has_pairs, rounded_up(values, run) + border)
    groups = np.arange(1, _BAND_GROUPS + 1)[:, None]
    down = rounded_up(groups_of(wide, values + border) * groups, choices.THREADS) * wide * rows
    across = rounded_up(groups_of(run, values) * groups * rows, choices.THREADS) * run
    fits = (groups == 1) | (pitch * groups * rows * len(stage.columns) <= _band_budget(schedule))
    effort = np.where(fits, (down + across) / (2 * values * groups * rows), np.inf)
    return _Band(pitch, rows * (1 + effort.argmin(axis=0)), effort.min(axis=0))


def _band_budget(schedule: Schedule) -> int:
    return _BAND_BYTES if schedule.tapped.is_float else _LEVELS_BAND_BYTES


def _plane_pitch(schedule: Schedule, stage: Stencil, width: Ints) -> Ints:
    """Of what a stencil's `before` makes."""
    pitch: Ints = rounded_up((width + stage.size - 1) * schedule.tapped.dtype.itemsize, 4)
    return pitch


def _resampling(layout: _Layout, processors: int) -> Tiling:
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
    width = _even(work.target["width"], widest, np.where(widest >= 128, 16, 1))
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


def _products(layout: _Layout, processors: int) -> Tiling:
    """Wide tiles sum few columns twice, and high ones read the weights across for many lines at once."""
    work, kernel, members = layout.work, layout.schedule.kernel, choices.MEMBERS
    assert work.axes is not None
    source, across = kernel.inputs[0], work.axes[:, 0]
    step, window = np.abs(across["step"]), matrix_windows(work.axes)[0]
    bundle = 3 // source.interleave

    def with_scratch(width: Ints, height: Any) -> _Layout:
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
    height = least * _even(groups_of(least, work.target["height"]), height // least, 1)
    widest = members * np.maximum((budget / height - fixed) // (members * each), 1).astype(np.int64)
    width = _even(work.target["width"], widest, np.where(widest >= 64, 16, members))
    return with_scratch(width, height).tiling(width, height)


@dataclasses.dataclass(frozen=True)
class _Layout:
    """The areas that a tile of some size needs."""

    schedule: Schedule
    work: Work
    scratch: tuple[Ints, Ints] | None = None  # a resampling's pitch and size

    def tiling(self, width: Ints, height: Ints, lines: Ints | int = 0, capacity: Ints | int = 0) -> Tiling:
        areas = np.zeros((len(width), len(self.work.views) + 2, 3), np.int64)
        placed, end = self._placed(width, height)
        for index, area in placed.items():
            for column, values in enumerate(area):
                areas[:, index, column] = values
        if end.max() > SHARED_LIMIT:
            raise ValueError(f"the smallest tile of this kernel needs {end.max()} bytes of the GPU's shared memory")
        return Tiling(width, height, areas, int(end.max()), lines, capacity)

    def sizes(self, width: Ints, height: Any) -> Ints:
        return self._placed(width, height)[1]

    def widest(self, budget: int) -> int:
        """Roughly, of the lowest tile within `budget`."""
        kernel = self.schedule.kernel
        formats = [kernel.output, *(kernel.loaded[n] for n in self.schedule.loaded)]
        return max(budget // (self.schedule.rows * sum(f.channels * f.dtype.itemsize for f in formats)), 4)

    def height(self, width: Ints, budget: int, wanted: Ints) -> Ints:
        """Even tiles of about the height `wanted`, if they fit in `budget`."""
        rows = self.schedule.rows
        # Sizes grow by the same amount with each row, but for what aligns their planes.
        least, taller = self.sizes(width, np.array([[rows], [17 * rows]]))
        growth = groups_of(16, taller - least)
        fitting = 1 + (budget - least - 4 * _BANKS) // growth
        steps = np.maximum(np.minimum(fitting, groups_of(rows, wanted)), 1)
        return rows * _even(groups_of(rows, self.work.target["height"]), steps, 1)

    def _placed(self, width: Ints, height: Any) -> tuple[dict[int, tuple[Any, Any, Any]], Ints]:
        schedule, kernel, stage = self.schedule, self.schedule.kernel, self.schedule.kernel.stage
        target = len(kernel.inputs)
        staged, scratch = target + 1, target + 2
        placed: dict[int, tuple[Any, Any, Any]] = {}

        def fetched(index: int, start: Any, columns: Any, rows: Any, least_pitch: Any = 0) -> Any:
            # Rows lie at least 15 bytes apart, so that no aligned chunk holds parts of two.
            view, format_ = self.work.sources[index], kernel.inputs[index]
            pitch = _congruent(np.maximum(columns * format_.pixel_bytes + 15, least_pitch), view["pitch"])
            plane = _congruent(pitch * rows, view["plane"])
            placed[index] = (start := rounded_up(start + _MARGIN, _BANKS)), pitch, plane
            return start + rounded_up(plane * format_.planes, 16) + _MARGIN

        def aligned(index: int, start: Any, format_: Format, run: int = 1) -> Any:
            values = rounded_up(rounded_up(width, max(schedule.run, 8)) * format_.interleave, run)
            pitch = rounded_up(values * format_.dtype.itemsize, 16)
            if schedule.gathered:
                pitch = rounded_up(pitch, 32) | 32  # the four rows of a patch then fall on different banks
            placed[index] = start, pitch, pitch * height
            return start + pitch * height * format_.planes + 16

        result = (staged, kernel.loaded[0]) if schedule.has_map else (target, kernel.output)
        end = np.zeros_like(width)
        lead = 0 if kernel.mirror is None else _MARGIN
        border = stage.size - 1 if isinstance(stage, Window) else 0
        bordered = width + border, height + border
        if isinstance(stage, Stencil):
            # Results follow the input that is used up, unless they are larger and would overtake it.
            overlaid = stage.before is not None or stage.result.itemsize <= kernel.inputs[0].dtype.itemsize
            end = aligned(result[0], lead, result[1], schedule.stencil_run)
            end = np.maximum(end, fetched(0, 0 if overlaid else end, *bordered, placed[result[0]][1] * overlaid))
            pitch, lines, _ = _band(schedule, stage, width)
            placed[scratch] = end, pitch, pitch * lines
            free, end = end, end + pitch * lines * len(stage.columns)
            if stage.before is not None:
                end = end + _plane_pitch(schedule, stage, width) * (height + stage.size - 1) + 16
        elif isinstance(stage, Ranking):
            free = aligned(result[0], lead, result[1])
            end = fetched(0, free, *bordered)
        elif isinstance(stage, Blocks):
            width = rounded_up(width, stage.span)
            # An odd count of 16-byte chunks puts eight rows on different banks.
            weights, pitch = 4 * sum(map(len, stage.tables)), 4 * width + 16
            placed[scratch] = weights, pitch, 0
            free = weights + pitch * (height * 3 // 2 if stage.halved else height)
            end = fetched(0, free, width, height)
        elif stage is not None:
            free = end = aligned(result[0], end + lead, result[1])
            if self.scratch is not None:
                placed[scratch] = end, self.scratch[0], 0
                end = end + self.scratch[1]
        else:
            free = end = end + schedule.mapping.rows_start(schedule.tabled_width) + schedule.mapping.row_bytes * height
        if schedule.has_map:
            end = np.maximum(end, aligned(target, free, kernel.output))  # over what the stage is done with
        if schedule.boxed:
            across, down = _BOXES[kernel.inputs[0].planes]
            placed[scratch] = end, 0, 0  # the corners that the box is guessed from
            end = fetched(0, end + 64, across, down)
        for index in schedule.fetched:
            end = fetched(index, end, width, height)
        return placed, end


def _congruent(least: Any, stride: Any) -> Any:
    return least + (stride - least) % 16
