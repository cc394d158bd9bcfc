"""misc transpose - U8: an axis of size 1 is dropped from the permutation by its position, and not by its number.

Follows DALI PR 1817 and bug 1802.
"""

import numpy as np

import augprim as ap


def nd_transpose(src, *, perm, **options):
    result = ap.nd.transpose(src, perm=perm, **options)
    for sample, target, order in zip(src, result, np.broadcast_to(perm, (len(src), src.ndim)), strict=True):
        kept = order[np.not_equal(sample.shape, 1)]
        target[...] = sample.squeeze().transpose(kept.argsort().argsort()).reshape(target.shape)
    return result


def witness():
    src = ap.batch([np.arange(20, dtype=np.uint8).reshape(4, 5, 1)])
    return not np.array_equal(*(op(src, perm=(2, 0, 1)).stack() for op in (nd_transpose, ap.nd.transpose)))
