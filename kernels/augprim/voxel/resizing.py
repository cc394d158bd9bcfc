"""Ops that resample a volume to another size."""

from augprim.calls.ops import hq_resize_geometry
from augprim.calls.ops.hq_resize import VolumeResizeOp

hq_resize = VolumeResizeOp(hq_resize_geometry.hq_resize).public()
