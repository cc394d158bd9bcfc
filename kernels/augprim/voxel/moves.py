"""Ops that only move voxels."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.calls.parameters import flag, integer, real
from augprim.calls.voxel_op import Window, voxel_op, window_op
from augprim.compiler.expr import Expr
from augprim.compiler.tracer import Image, Planned, Unscaled
from augprim.placement import Ints


@voxel_op("F32", "U8")
def flip_voxel(
    src: Image, *, horizontal: Expr = flag(), vertical: Expr = flag(), depth: Planned = flag(planned=True)
) -> Unscaled:
    """Reverse W, H, D, or several of them."""
    return Unscaled(src.mirrored(horizontal, vertical).unscaled)


@window_op("F32", "U8")
def slice(
    src: Ints,
    *,
    anchor: Ints = integer(size=3, planned=True),
    shape: Ints = integer(1, size=3, planned=True),
    fill_value: NDArray[Any] = real(default=0, planned=True),
    enable_padding: Ints = flag(planned=True),
) -> Window:
    """The window of `shape` = (d, h, w) whose corner is at `anchor` = (z, y, x), which may be negative.

    Where it passes an edge, it is cut to what exists, which must be something; or, with `enable_padding`, filled with
    `fill_value`.
    """
    start, end = (np.clip(edge, 0, src) for edge in (anchor, anchor + shape))
    filled = np.asarray(src.all(axis=1))[:, None]
    padded = (enable_padding > 0) & filled
    if (missed := ((end == start) & filled & ~padded).any(axis=1)).any():
        raise ValueError(f"anchor and shape give a window outside sample {missed.argmax()}; see enable_padding")
    corner = np.where(padded, start - anchor, 0)
    return Window(np.where(padded, shape, end - start), start, corner, end - start, fill_value)
