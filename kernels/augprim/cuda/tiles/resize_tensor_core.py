"""Which pieces of a resampling of levels suit the products of products.cuh. The others are summed in floats."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.work import AnyKernel, Launch, Work, in_turn
from augprim.cuda.tiles.schedule import InFloats, is_multiplied
from augprim.cuda.tiles.tiling import matrix_windows

# Of both axes together. Rounding the weights moves a result by at most 1/128 of a level for each tap, and by a third
# of that if they round as they happen to.
_MOST_TAPS = 192
_WIDEST_WINDOW = 320  # pixels; the sums down of six lines must fit shared memory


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
