"""The tables of taps that every resize reads: how large they are and where they lie. The GPU fills them."""

from __future__ import annotations

import itertools

import numpy as np

from augprim.batches.placement import Ints
from augprim.compiler.kernel.work import AXIS, Table, Work
from augprim.cuda.source.launchable import WARP, fields, groups_of, rounded_up
from augprim.cuda.tiles.schedule import GROUP, MMA_GROUP, THREADS, Schedule, uses_tensor_cores

_MMA_INPUTS = 16  # inputs of a window that one matrix product takes

# The structs of tile_io.cuh and resize_taps.cuh, which are aligned to 16 bytes.
TAPS = np.dtype([*fields("i8", "starts weights"), *fields("i4", "window outputs"), ("padding", "i8")])
_AXIS = np.dtype(
    [
        *fields("f8", "first step centre sharpness"),
        *fields("i4", "count limit group end_block filter is_down"),
        ("unused", "i8"),
        ("taps", TAPS),
    ]
)


def windows(axes: Table, group: int) -> Ints:
    """Count the inputs that hold the taps of `group` consecutive outputs."""
    reach: Ints = axes["taps"] + np.ceil((group - 1) * np.abs(axes["step"])).astype(np.int64)
    inputs: Ints = axes["limit"] + 1
    return np.minimum(reach, inputs)


def matrix_windows(axes: Table) -> tuple[Ints, Ints]:
    """Size the windows for tensor cores: across, where one starts at a multiple of four, and down."""
    across, down = (windows(axes[:, n], MMA_GROUP) for n in (0, 1))
    return rounded_up(across + 3, _MMA_INPUTS), rounded_up(
        np.minimum(down, MMA_GROUP * axes["taps"][:, 1]), _MMA_INPUTS
    )


def axis_tables(schedule: Schedule, work: Work, start: int) -> tuple[Table, Table, int]:
    """Put the distinct axes at `start`, then their tables. Return axes, each piece's taps, and the tables' bytes."""
    assert work.axes is not None
    every = np.zeros(work.axes.shape, _AXIS)
    for name in AXIS.names or ():
        every["count" if name == "taps" else name] = work.axes[name]
    multiplied = uses_tensor_cores(schedule.kernel)
    across, down = (MMA_GROUP,) * 2 if multiplied else (1, 1 if schedule.gathered_resize else GROUP)
    every["group"], every["is_down"] = (across, down), (False, True)
    spans = matrix_windows(work.axes) if multiplied else (windows(work.axes[:, 0], 1), windows(work.axes[:, 1], down))
    sizes = rounded_up(work.target["width"], across), rounded_up(work.target["height"], schedule.rows)
    every["taps"]["window"], every["taps"]["outputs"] = np.stack(spans, axis=1), np.stack(sizes, axis=1)
    records = every.reshape(-1).view(f"V{_AXIS.itemsize}").tolist()
    places = dict(zip(dict.fromkeys(records), itertools.count()))
    which = np.fromiter(map(places.__getitem__, records), np.intp, len(records))
    axes = np.frombuffer(bytearray().join(places), _AXIS)

    taps = axes["taps"]
    outputs = taps["outputs"].astype(np.int64)
    axes["end_block"] = np.cumsum(groups_of(THREADS, outputs))
    starts = 8 * outputs if schedule.gathered_resize else 4 * outputs // axes["group"]
    weights = 0 if schedule.gathered_resize else 4 * rounded_up(outputs, WARP) * taps["window"]
    if schedule.gathered_resize and schedule.gathered_resize.taps == 4:
        weights = 16 * outputs
    if multiplied:
        starts, weights = starts * np.where(axes["is_down"], taps["window"], 1), 2 * outputs * taps["window"]
    starts = rounded_up(starts, 16)
    ends = start + axes.nbytes + np.cumsum(starts + weights)
    taps["starts"], taps["weights"] = ends - weights - starts, ends - weights
    return axes, taps.take(which.reshape(-1, 2)), int(ends[-1]) - start - axes.nbytes
