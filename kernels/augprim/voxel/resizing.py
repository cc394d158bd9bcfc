"""Ops that resample a volume to another size."""

from augprim.calls import scaling
from augprim.calls.resize_ops import VolumeResizeOp

hq_resize = VolumeResizeOp(scaling.hq_resize).public()
