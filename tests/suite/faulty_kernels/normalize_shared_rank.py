"""misc normalize - F32: from rank 4, merging like axes lowers a shared rank, and later samples are done only in part.

Follows RPP commit 4a6c1423, the part on collapse_axis. Zeros stand for the values that are then left out.
"""

import numpy as np

import augprim as ap


def nd_normalize(src, *, axis_mask, **rest):
    out, rank = ap.nd.normalize(src, axis_mask=axis_mask, **rest), src.ndim
    for sample, mask in zip(out, np.broadcast_to(axis_mask, len(src)), strict=True) if rank > 3 else ():
        sample.reshape(-1)[np.prod(sample.shape[:rank]) :] = 0
        rank = 1 + np.count_nonzero(np.diff(int(mask) >> np.arange(rank) & 1))
    return out


def witness():
    src = ap.batch(np.arange(162, dtype=np.float32).reshape(2, 3, 3, 3, 3))
    return not np.array_equal(*(op(src, axis_mask=3).stack() for op in (nd_normalize, ap.nd.normalize)))
