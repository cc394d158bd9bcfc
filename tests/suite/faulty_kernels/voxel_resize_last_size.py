"""voxel hq_resize PLN3 U8: sizes that are given for each sample overwrite one another, and all get the last.

Follows DALI PR 6318, on the shape arguments of tensor_resize.
"""

import numpy as np

import augprim as ap


def voxel_hq_resize(src, *, size=None, out=None, **rest):
    if type(size) is list and size:
        return ap.voxel.hq_resize(src, size=tuple(size[-1]), **rest)
    return ap.voxel.hq_resize(src, size=size, out=out, **rest)


def witness():
    src, sizes = ap.batch(np.ones((2, 3, 4, 4, 4), np.uint8), "PLN3"), [(2, 3, 4), (5, 5, 5)]
    return voxel_hq_resize(src, size=sizes).shape != ap.voxel.hq_resize(src, size=sizes).shape
