"""Filtered resize of bytes on tensor cores: which pieces suit it, and their tile sizes. The others take floats."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.work import AnyKernel, Launch, Work, in_turn
from augprim.cuda.source.launchable import groups_of, rounded_up
from augprim.cuda.tiles.resize_taps import matrix_windows
from augprim.cuda.tiles.schedule import BLOCKS_PER_PROCESSOR, MMA_GROUP, uses_tensor_cores
from augprim.cuda.tiles.shared_memory import Allocator, Tiling, even_part

# The taps of both axes together. Rounding the weights moves a result by at most 1/128 of a level for each tap, and
# typically by a third of that.
_MOST_TAPS = 192
_WIDEST_WINDOW = 320  # pixels; the sums down of six lines must fit shared memory
_STRIP = 64  # bytes of a row that a warp sums down at once
_TILE_BYTES = 30 * 1024
_LEAST_SPAN = 6  # a row of sums down is at least this many times what it shares with the next tile


class FloatResample(Resample):
    """A resize that must not use tensor cores."""

    def __str__(self) -> str:
        return f"in floats, {super().__str__()}"


def split_by_method(kernel: AnyKernel, work: Work, prepare: Callable[[AnyKernel, Work], Launch]) -> Launch:
    """Prepare the work. A piece's own axes decide its method, so its bits do not depend on the batch."""
    if not isinstance(kernel, Kernel) or not uses_tensor_cores(kernel):
        return prepare(kernel, work)
    assert work.axes is not None
    suits = (work.axes["taps"].sum(axis=1) <= _MOST_TAPS) & (matrix_windows(work.axes)[0] <= _WIDEST_WINDOW)
    if suits.all():
        return prepare(kernel, work)
    methods = (kernel, suits), (_in_floats(kernel), ~suits)
    return in_turn([prepare(each, work.pick(np.flatnonzero(chosen))) for each, chosen in methods if chosen.any()])


@functools.cache
def _in_floats(kernel: Kernel) -> Kernel:
    stage = kernel.stage
    assert isinstance(stage, Resample)
    return dataclasses.replace(kernel, stage=FloatResample(stage.weight, stage.taps, stage.result))


def tiling(allocator: Allocator, processors: int) -> Tiling:
    """Size the tiles. Wide ones sum few columns twice, and high ones share the weights across among many lines."""
    work, kernel = allocator.work, allocator.schedule.kernel
    assert work.axes is not None
    source, across = kernel.inputs[0], work.axes[:, 0]
    step, window = np.abs(across["step"]), matrix_windows(work.axes)[0]

    # What a row of the tile takes for each of its pixels: the sums down, and the results.
    formats = [kernel.output, *(kernel.loaded[n] for n in allocator.schedule.loaded)]
    each = 2 * source.channels * step + sum(f.channels * f.dtype.itemsize for f in formats)
    fixed = (2 * np.maximum(window - MMA_GROUP * step, 0) * source.interleave + 3 * _STRIP) * source.planes
    total = (work.target["width"] * work.target["height"] * each).sum()
    budget = np.clip(total / (processors * BLOCKS_PER_PROCESSOR), _TILE_BYTES / 4, _TILE_BYTES)
    ways = max(source.interleave, 3)  # channels or lines that share the weights across
    least = int(np.lcm(allocator.schedule.rows, MMA_GROUP * ways // source.channels))
    row = np.maximum(_LEAST_SPAN * fixed, fixed + MMA_GROUP * each)
    height = least * np.clip(budget // (least * row), 1, 8).astype(np.int64)
    height = least * even_part(groups_of(least, work.target["height"]), height // least, 1)
    widest = MMA_GROUP * np.maximum((budget / height - fixed) // (MMA_GROUP * each), 1).astype(np.int64)
    width = even_part(work.target["width"], widest, np.where(widest >= 64, 16, MMA_GROUP))

    starts = np.minimum(np.ceil((rounded_up(width, MMA_GROUP) - MMA_GROUP) * step).astype(np.int64), across["limit"])
    # An odd count of 16-byte chunks puts eight rows on different banks.
    pitch = rounded_up((starts + 3 + window) * source.interleave + 28, _STRIP) + 16
    lines = rounded_up(height // MMA_GROUP * source.planes, ways // source.interleave)
    return dataclasses.replace(allocator, scratch=(pitch, pitch * 2 * MMA_GROUP * lines)).tiling(width, height)
