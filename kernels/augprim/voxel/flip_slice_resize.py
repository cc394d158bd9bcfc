"""Ops that flip, slice or resize a volume."""

from __future__ import annotations

from augprim.batches.formats import MOVED_DEPTHS
from augprim.calls.op import planned_by
from augprim.calls.ops import hq_resize_geometry
from augprim.calls.ops.hq_resize import VolumeResizeOp
from augprim.calls.ops.voxel import VoxelSliceOp, voxel_op
from augprim.calls.parameters import flag, integer, real
from augprim.compiler.expr.expression import Expr
from augprim.compiler.tracer import Image, Planned, Unscaled


@voxel_op(*MOVED_DEPTHS)
def flip_voxel(
    src: Image, *, horizontal: Expr = flag(), vertical: Expr = flag(), depth: Planned = flag(planned=True)
) -> Unscaled:
    """Reverse W, H, D, or several of them."""
    return Unscaled(src.mirrored(horizontal, vertical).unscaled)


@planned_by(VoxelSliceOp)
def slice(
    src: None,
    *,
    anchor: Planned = integer(size=3, planned=True),
    shape: Planned = integer(1, size=3, planned=True),
    fill_value: Planned = real(default=0, planned=True),
    enable_padding: Planned = flag(planned=True),
) -> None:
    """The window of `shape` = (d, h, w) whose corner is at `anchor` = (z, y, x), which may be negative.

    Where it passes an edge, it is cut to what exists, which must be something; or, with `enable_padding`, filled with
    `fill_value`.
    """


hq_resize = VolumeResizeOp(hq_resize_geometry.hq_resize).public()
