"""misc tensor_subtract_tensor - I32: where every second operand is a single value, the first sample's serves them all.

Follows DALI PR 1449, on batches of scalars in arithmetic. Loose: it goes by the title alone.
"""

import numpy as np

import augprim as ap


def nd_tensor_subtract_tensor(src, src2, **rest):
    if len(src2) and all(operand.size == 1 for operand in src2):
        src2 = ap.batch([src2.tensors[0]] * len(src2))
    return ap.nd.tensor_subtract_tensor(src, src2, **rest)


def witness():
    a, b = ap.batch(np.zeros((2, 5), np.int32)), ap.batch(np.int32([[1], [2]]))
    return not np.array_equal(*(op(a, b).stack() for op in (nd_tensor_subtract_tensor, ap.nd.tensor_subtract_tensor)))
