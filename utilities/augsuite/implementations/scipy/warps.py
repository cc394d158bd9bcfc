"""The affine and elastic warp of volumes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from augsuite.implementations.peers import Difference, Limit, Op
from augsuite.references import Array
from augsuite.timing.rounds import Call

_MODES = {"constant": "grid-constant", "replicate": "nearest", "reflect": "reflect", "reflect101": "mirror"}


def _warp(
    src: Array,
    dst: Array,
    *,
    of_sample: dict[str, Any],
    affine: Sequence[float],
    size: Sequence[int],
    displacement: Array | None = None,
    interpolation: str = "bilinear",
    border: str = "constant",
    fill_value: float = 0,
) -> Call:
    rows = np.reshape(affine, (3, 4))[::-1]
    matrix = rows[:, 2::-1]
    offset = rows[:, 3] + (np.array(src.shape) - 1) / 2 - matrix @ (np.array(size) - 1) / 2
    how = {"output": dst, "order": int(interpolation == "bilinear"), "mode": _MODES[border], "cval": fill_value}
    if displacement is None:
        return functools.partial(ndimage.affine_transform, src, matrix, offset, **how)
    if "positions" in of_sample:  # the first channel pays for them, as they serve all
        return functools.partial(ndimage.map_coordinates, src, of_sample["positions"], **how)

    def positions() -> Array:
        result, (z, y, x) = np.empty((3, *size)), np.indices(size, sparse=True)
        for axis, shifts, (c, b, a), start in zip(result, displacement[::-1], matrix, offset, strict=True):
            ndimage.zoom(shifts, np.divide(size, shifts.shape), axis, order=1, mode="nearest")
            axis += start + c * z + b * y + a * x
        return result

    of_sample["positions"] = positions()
    return lambda: ndimage.map_coordinates(src, positions(), **how)


_TYPES = ("uint8", "uint16", "int16", "float32")

OPS = {"warp_affine": Op(_warp, _TYPES, takes=("displacement", "border", "fill_value"))}
DIFFERENCES: tuple[Difference, ...] = ()
LIMITS: tuple[Limit, ...] = ()
