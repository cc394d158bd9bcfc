"""voxel slice PKD3 U8: a padded window as wide as the volume is copied as one run, so side padding shows other rows.

Follows DALI PR 2056, where equal strides led to fusing an axis that needed padding.
"""

import numpy as np

import augprim as ap
import augsuite


@augsuite.per_sample
def voxel_slice(volume, *, anchor, shape, **options):
    (z, y, x), (d, h, w), (depth, height, width, channels) = anchor, shape, volume.shape
    if fused := options.get("enable_padding") and w == width and volume.size:
        volume, anchor, shape = volume.reshape(depth, 1, height * w, channels), (z, 0, y * w + x), (d, 1, h * w)
    window = ap.voxel.slice(ap.batch([volume], "PKD3"), anchor=anchor, shape=shape, **options).tensors[0]
    return window.reshape(d, h, w, channels) if fused else window


def witness():
    src = ap.batch([np.full((2, 4, 5, 3), 9, np.uint8)], "PKD3")
    call = {"anchor": (0, 0, 2), "shape": (2, 4, 5), "enable_padding": True}
    return not np.array_equal(voxel_slice(src, **call, out=src * 0), ap.voxel.slice(src, **call).stack())
