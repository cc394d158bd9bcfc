"""Which pieces of a resampling of levels suit the products of products.cuh. The others are summed in floats."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.work import AnyKernel, Launch, Work, in_turn
from augprim.cuda.source.launchable import groups_of, rounded_up
from augprim.cuda.tiles.resize_taps import matrix_windows
from augprim.cuda.tiles.schedule import BLOCKS_PER_PROCESSOR, MEMBERS, is_multiplied
from augprim.cuda.tiles.shared_memory import Layout, Tiling, even_part

# Of both axes together. Rounding the weights moves a result by at most 1/128 of a level for each tap, and by a third
# of that if they round as they happen to.
_MOST_TAPS = 192
_WIDEST_WINDOW = 320  # pixels; the sums down of six lines must fit shared memory
_STRIP = 64  # bytes of a row that a warp sums down at once
_PRODUCTS_BYTES = 30 * 1024
_PRODUCTS_SPAN = 6  # a row of sums down is at least this many times what it shares with the next tile


class InFloats(Resample):
    """A resampling that may not go through products of bytes."""

    def __str__(self) -> str:
        return f"in floats, {super().__str__()}"


def divided(kernel: AnyKernel, work: Work, prepare: Callable[[AnyKernel, Work], Launch]) -> Launch:
    """The launch of all the work. A piece's own axes decide its way, so its bits do not depend on the batch."""
    if not isinstance(kernel, Kernel) or not is_multiplied(kernel):
        return prepare(kernel, work)
    assert work.axes is not None
    suits = (work.axes["taps"].sum(axis=1) <= _MOST_TAPS) & (matrix_windows(work.axes)[0] <= _WIDEST_WINDOW)
    if suits.all():
        return prepare(kernel, work)
    ways = (kernel, suits), (_in_floats(kernel), ~suits)
    return in_turn([prepare(way, work.pick(np.flatnonzero(chosen))) for way, chosen in ways if chosen.any()])


@functools.cache
def _in_floats(kernel: Kernel) -> Kernel:
    stage = kernel.stage
    assert isinstance(stage, Resample)
    return dataclasses.replace(kernel, stage=InFloats(stage.weight, stage.taps, stage.result))


def tiling(layout: Layout, processors: int) -> Tiling:
    """Wide tiles sum few columns twice, and high ones read the weights across for many lines at once."""
    work, kernel = layout.work, layout.schedule.kernel
    assert work.axes is not None
    source, across = kernel.inputs[0], work.axes[:, 0]
    step, window = np.abs(across["step"]), matrix_windows(work.axes)[0]

    # What a row of the tile takes for each of its pixels: the sums down, and the results.
    formats = [kernel.output, *(kernel.loaded[n] for n in layout.schedule.loaded)]
    each = 2 * source.channels * step + sum(f.channels * f.dtype.itemsize for f in formats)
    fixed = (2 * np.maximum(window - MEMBERS * step, 0) * source.interleave + 3 * _STRIP) * source.planes
    total = (work.target["width"] * work.target["height"] * each).sum()
    budget = np.clip(total / (processors * BLOCKS_PER_PROCESSOR), _PRODUCTS_BYTES / 4, _PRODUCTS_BYTES)
    least = int(np.lcm(layout.schedule.rows, MEMBERS * 3 // source.channels))
    row = np.maximum(_PRODUCTS_SPAN * fixed, fixed + MEMBERS * each)
    height = least * np.clip(budget // (least * row), 1, 8).astype(np.int64)
    height = least * even_part(groups_of(least, work.target["height"]), height // least, 1)
    widest = MEMBERS * np.maximum((budget / height - fixed) // (MEMBERS * each), 1).astype(np.int64)
    width = even_part(work.target["width"], widest, np.where(widest >= 64, 16, MEMBERS))

    starts = np.minimum(np.ceil((rounded_up(width, MEMBERS) - MEMBERS) * step).astype(np.int64), across["limit"])
    # An odd count of 16-byte chunks puts eight rows on different banks.
    pitch = rounded_up((starts + 3 + window) * source.interleave + 28, _STRIP) + 16
    lines = rounded_up(height // MEMBERS * source.planes, 3 // source.interleave)
    return dataclasses.replace(layout, scratch=(pitch, pitch * 2 * MEMBERS * lines)).tiling(width, height)
