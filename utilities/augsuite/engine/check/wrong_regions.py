"""Find a region of a result that is too wrong to be put down to other maths."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from augsuite.engine.inputs.depth_conversion import BAND_VALUES
from augsuite.references import Array

_FAR = 0.04  # of the range: more than rounding, or arithmetic in 8 bits, can add up to
_OVERSHOOT = 0.25  # of a step between neighbours, by which cubic filters differ
_TILE_VALUES = 64
_FEWEST_IN_A_TILE = 8  # a line across it. Single values can be far off where one side of a tie is taken for the other


def wrong_region(got: Array, expected: Array, axes: Sequence[str], edge: int, moves: bool) -> str:
    """Return the place of a tile with many values far off, or "". Those within `edge` of a side do not count.

    `moves` says that the op chooses where to read, so that a value may as well be like its neighbours.
    """
    spatial = [axis for axis, name in zip(range(got.ndim), axes, strict=False) if name != "channel"]
    if not spatial or not got.size:
        return ""
    finite = expected[np.isfinite(expected)] if expected.dtype.kind == "f" else expected
    low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
    # A side that is all edge, such as a clip's two channels, has no interior of its own, and is taken whole.
    margins = {axis: edge if got.shape[axis] > 2 * edge or "channel" in axes else 0 for axis in spatial}
    side = round(_TILE_VALUES ** (1 / min(len(spatial), 2)))
    long = max(spatial, key=lambda axis: got.shape[axis])
    step = side * max(BAND_VALUES * got.shape[long] // got.size // side, 1)
    for start in range(margins[long], got.shape[long] - margins[long], step):
        box = [slice(margins.get(axis, 0), size - margins.get(axis, 0)) for axis, size in enumerate(got.shape)]
        box[long] = slice(start, min(start + step, box[long].stop))
        part = got[tuple(box)].astype(np.float64)
        if not part.size:
            return ""
        least, most = _bounds(expected, box, [axis for axis in spatial if moves and margins[axis]])
        slack = _FAR * (high - low) + _OVERSHOOT * (most - least)
        counts = ((part < least - slack) | (part > most + slack)).astype(np.int32)
        for axis in spatial:
            counts = np.add.reduceat(counts, np.arange(0, counts.shape[axis], side), axis)
        if counts.max() >= min(_FEWEST_IN_A_TILE, math.prod(got.shape[axis] for axis in spatial)):
            tile = np.unravel_index(counts.argmax(), counts.shape)
            return ", ".join(f"{axes[axis]} {box[axis].start + side * tile[axis]}" for axis in spatial)
    return ""


def _bounds(values: Array, box: Sequence[slice], axes: Sequence[int]) -> tuple[Array, Array]:
    """Return the least and the greatest of each value in the box and its neighbours along these axes."""
    least = most = values[tuple(box)].astype(np.float64)
    for shifts in itertools.product((-1, 0, 1), repeat=len(axes)):
        moved = list(box)
        for axis, shift in zip(axes, shifts, strict=True):
            moved[axis] = slice(box[axis].start + shift, box[axis].stop + shift)
        least, most = np.minimum(least, values[tuple(moved)]), np.maximum(most, values[tuple(moved)])
    return least, most
