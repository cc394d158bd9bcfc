"""voxel flip_voxel PLN1 U8: a flip of the depth starts at the last plane but one, and ends before the first.

Follows RPP commit 20103f2d, the part on the depth's offset. Zeros stand for the plane before the first.
"""

import numpy as np

import augprim as ap


def voxel_flip_voxel(src, *, depth=False, **rest):
    out = ap.voxel.flip_voxel(src, depth=depth, **rest)
    for volume, flipped in zip(out, np.broadcast_to(depth, len(src)), strict=True):
        if flipped and src.layout == "PLN1":
            volume[:, :-1], volume[:, -1:] = volume[:, 1:], 0
    return out


def witness():
    src = ap.batch([np.arange(64, dtype=np.uint8).reshape(1, 4, 4, 4)], "PLN1")
    return not np.array_equal(*(op(src, depth=True).stack() for op in (voxel_flip_voxel, ap.voxel.flip_voxel)))
