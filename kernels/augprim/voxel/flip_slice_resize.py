"""Ops that flip, slice or resize a volume."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from augprim.batches.formats import MOVED_DEPTHS
from augprim.batches.placement import Ints
from augprim.calls.op import planned_by
from augprim.calls.ops import hq_resize_geometry
from augprim.calls.ops.hq_resize import VolumeResizeOp
from augprim.calls.ops.voxel import VoxelSliceOp, voxel_op
from augprim.calls.parameters import flag, integer, real
from augprim.calls.regions import Overlap, overlap
from augprim.compiler.expr.expression import Expr
from augprim.compiler.tracer import Image, Planned, Unscaled


@voxel_op(*MOVED_DEPTHS)
def flip_voxel(
    src: Image, *, horizontal: Expr = flag(), vertical: Expr = flag(), depth: Planned = flag(planned=True)
) -> Unscaled:
    """Reverse W, H, D, or several of them."""
    return Unscaled(src.mirrored(horizontal, vertical).unscaled)


@planned_by(VoxelSliceOp, depths=MOVED_DEPTHS)
def slice(
    src: Ints,
    *,
    anchor: Ints = integer(size=3, planned=True),
    shape: Ints = integer(1, size=3, planned=True),
    fill_value: NDArray[Any] = real(default=0, planned=True),
    enable_padding: Ints = flag(planned=True),
) -> tuple[Overlap, NDArray[Any]]:
    """The window of `shape` = (d, h, w) whose corner is at `anchor` = (z, y, x), which may be negative.

    Where it passes an edge, it is cut to what exists, which must be something; or, with `enable_padding`, filled with
    `fill_value`.
    """
    window = overlap(src, anchor, shape, enable_padding)
    if (missed := (window.extents == 0).any(axis=1) & src.all(axis=1)).any():
        raise ValueError(f"anchor and shape give a window outside sample {missed.argmax()}; see enable_padding")
    return window, fill_value


hq_resize = VolumeResizeOp(hq_resize_geometry.hq_resize).public()
