"""Where a block keeps the parts of a tile in shared memory, and so how much a tile of some size needs.

A size is a `Scalar` of one piece, so that this runs once for a kernel, and what it writes runs for each call.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from augprim.batches.formats import Format
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.window_filters import Stencil, Window
from augprim.cuda.source.launchable import groups_of, rounded_up
from augprim.cuda.tiles.pieces import Piece
from augprim.cuda.tiles.scalars import Num, maximum, minimum, where
from augprim.cuda.tiles.schedule import BOXES, THREADS, Schedule

SHARED_LIMIT = 48 * 1024  # what every GPU gives a block unasked
_BAND_BYTES, _LEVELS_BAND_BYTES = 9 * 1024, 17 * 1024  # of a stencil's column results
_BAND_GROUPS = 4  # of the rows that a thread takes at once
BANKS = 128  # bytes


class Tiling(NamedTuple):
    width: Num
    height: Num
    areas: dict[
        int, tuple[Num, Num, Num]
    ]  # start, pitch and plane of an input's, the target's, the stage's, the scratch
    shared_bytes: Num
    lines: Num  # of a resize's scratch area, or of the box that a gather fetches
    capacity: Num  # input pixels in each line


Tiler: TypeAlias = Callable[[Piece], Tiling]


def even_part(extent: Num, most: Num, multiple: Num) -> Num:
    """Size the fewest equal parts of at most `most`. Several parts are cut at a `multiple`, if one fits."""
    multiple = 1 if multiple == 1 else where(most >= multiple, multiple, 1)
    parts = groups_of(most // multiple * multiple, extent)
    return where(extent <= most, extent, rounded_up(groups_of(parts, extent), multiple))


class Band(NamedTuple):
    """A stencil's scratch area."""

    pitch: Num
    lines: Num
    effort: Any  # the values that the threads could compute in the time, for each that is needed


def band_of(schedule: Schedule, stage: Stencil, width: Num) -> Band:
    tapped, rows, run = schedule.tapped, schedule.window_rows, schedule.stencil_run
    wide, values, border = 4 // tapped.dtype.itemsize, width * tapped.interleave, (stage.size - 1) * tapped.interleave
    pitch = 16 * groups_of(4 + 4 * schedule.has_two_lanes, rounded_up(values, run) + border)
    best = Band(pitch, rows, math.inf)
    for groups in range(1, _BAND_GROUPS + 1):
        down = rounded_up(groups_of(wide, values + border) * groups, THREADS) * wide * rows
        across = rounded_up(groups_of(run, values) * groups * rows, THREADS) * run
        fits = groups == 1 or pitch * groups * rows * len(stage.columns) <= band_budget(schedule)
        effort = where(fits, (down + across) / (2 * values * groups * rows), math.inf)
        best = Band(pitch, where(effort < best.effort, rows * groups, best.lines), minimum(effort, best.effort))
    return best


def band_budget(schedule: Schedule) -> int:
    return _LEVELS_BAND_BYTES if schedule.tapped.is_byte else _BAND_BYTES


def plane_pitch(schedule: Schedule, stage: Stencil, width: Num) -> Num:
    """Find the pitch of the plane that a stencil's `before` makes."""
    return rounded_up((width + stage.size - 1) * schedule.tapped.dtype.itemsize, 4)


@dataclasses.dataclass(frozen=True)
class Allocator:
    """Places the areas of shared memory that a tile of some size needs."""

    schedule: Schedule
    piece: Piece
    scratch: tuple[Num, Num] | None = None  # a resampling's pitch and size

    def tiling(self, width: Num, height: Num, lines: Num = 0, capacity: Num = 0) -> Tiling:
        return Tiling(width, height, *self._placed(width, height), lines, capacity)

    def size(self, width: Num, height: Num) -> Num:
        return self._placed(width, height)[1]

    def widest(self, budget: int) -> int:
        """Estimate the greatest width at which the lowest tile fits `budget`."""
        kernel = self.schedule.kernel
        formats = [kernel.output, *(kernel.loaded[n] for n in self.schedule.loaded)]
        return max(budget // (self.schedule.rows * sum(f.channels * f.dtype.itemsize for f in formats)), 4)

    def height(self, width: Num, budget: int, wanted: Num) -> Num:
        """Find a height near `wanted` that cuts the pieces evenly and fits `budget`."""
        rows = self.schedule.rows
        least, taller = self.size(width, rows), self.size(width, 17 * rows)
        room = budget - least - 4 * BANKS  # aligning the planes adds a little to some heights
        growth = maximum(groups_of(16, taller - least), 1)  # an unstaged tile takes no memory
        steps = maximum(minimum(1 + room // growth, groups_of(rows, wanted)), 1)
        # Of areas that overlay each other, the one that grows faster may take the lead only in a high tile. The size
        # then lies below the straight line to that tile's.
        size = self.size(width, rows * steps)
        steps = where(size > budget, maximum(1 + (steps - 1) * room // maximum(size - least, 1), 1), steps)
        return rows * even_part(groups_of(rows, self.piece.target["height"]), steps, 1)

    def _placed(self, width: Num, height: Any) -> tuple[dict[int, tuple[Any, Any, Any]], Num]:
        schedule, kernel, stage = self.schedule, self.schedule.kernel, self.schedule.kernel.stage
        target = len(kernel.inputs)
        staged, scratch = target + 1, target + 2
        placed: dict[int, tuple[Any, Any, Any]] = {}
        # A mirrored run starts up to 15 pixels of bytes before its row, and any run may end as far after.
        margin = 16 * max(3, *(format_.interleave for format_ in (*kernel.inputs, *kernel.loaded)))

        def fetched(index: int, start: Any, columns: Any, rows: Any, least_pitch: Any = 0) -> Any:
            # Rows lie at least 15 bytes apart, so that no aligned chunk holds parts of two.
            view, format_ = self.piece.sources[index], kernel.inputs[index]
            pitch = _congruent(maximum(columns * format_.pixel_bytes + 15, least_pitch), view["pitch"])
            plane = _congruent(pitch * rows, view["plane"])
            placed[index] = (start := rounded_up(start + margin, BANKS)), pitch, plane
            return start + rounded_up(plane * format_.planes, 16) + margin

        def aligned(index: int, start: Any, format_: Format, run: int = 1) -> Any:
            values = rounded_up(rounded_up(width, max(schedule.run, 8)) * format_.interleave, run)
            pitch = rounded_up(values * format_.dtype.itemsize, 16)
            if schedule.gathered:
                pitch = rounded_up(pitch, 32) | 32  # the four rows of a patch then fall on different banks
            placed[index] = start, pitch, pitch * height
            return start + pitch * height * format_.planes + 16

        result = (staged, kernel.loaded[0]) if schedule.has_map else (target, kernel.output)
        end: Num = 0
        lead = 0 if kernel.mirror is None else margin
        border = stage.size - 1 if isinstance(stage, Window) else 0
        bordered = width + border, height + border
        if isinstance(stage, Stencil):
            # Results follow the input that is used up, unless they are larger and would overtake it.
            overlaid = stage.before is not None or stage.result.itemsize <= kernel.inputs[0].dtype.itemsize
            end = aligned(result[0], lead, result[1], schedule.stencil_run)
            end = maximum(end, fetched(0, 0 if overlaid else end, *bordered, placed[result[0]][1] * overlaid))
            pitch, lines, _ = band_of(schedule, stage, width)
            placed[scratch] = end, pitch, pitch * lines
            free, end = end, end + pitch * lines * len(stage.columns)
            if stage.before is not None:
                end = end + plane_pitch(schedule, stage, width) * (height + stage.size - 1) + 16
        elif isinstance(stage, Window):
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
        if schedule.has_map and schedule.is_staged:
            end = maximum(end, aligned(target, free, kernel.output))  # over what the stage is done with
        if schedule.boxed:
            across, down = BOXES[kernel.inputs[0].planes]
            placed[scratch] = end, 0, 0  # the corners that the box is guessed from
            end = fetched(0, end + 64, across, down)
        for index in schedule.fetched:
            end = fetched(index, end, width, height)
        return placed, end


def _congruent(least: Any, stride: Any) -> Any:
    return least + (stride - least) % 16
