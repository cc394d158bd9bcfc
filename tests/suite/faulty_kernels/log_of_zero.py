"""misc log - F16: a zero gives -inf, and not the logarithm of the least float.

Follows RPP commit c1052b1e.
"""

import numpy as np

import augprim as ap


def nd_log(src, **options):
    result = ap.nd.log(src, **options)
    for sample, target in zip(src, result, strict=True):
        target[sample == 0] = -np.inf
    return result


def witness():
    src = ap.batch([np.float16([2, 0, -1])])
    return not np.array_equal(nd_log(src).stack(), ap.nd.log(src).stack())
