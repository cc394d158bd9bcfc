"""Ops that resample a volume to another size."""

from augprim.calls import scaling
from augprim.calls.resize_ops import VolumeResizeOp

hq_resize = VolumeResizeOp(scaling.hq_resize).public()
hq_resize.__module__ = __name__  # where pickle looks for it
