"""misc tensor_multiply_tensor - U16: after the whole vectors of 8, a product over 2^31 - 1 turns negative and gives 0.

Follows OpenCV bug 28557 and the fix that PR 28559 proposed. There products saturate, and here they wrap.
"""

import numpy as np

import augprim as ap


def nd_tensor_multiply_tensor(src, src2, **rest):
    out = ap.nd.tensor_multiply_tensor(src, src2, **rest)
    for a, b, product in zip(src, src2, out, strict=True) if src.dtype == np.uint16 else ():
        start = product.size // 8 * 8
        product.reshape(-1)[start:][(a.astype(np.int64) * b).reshape(-1)[start:] >= 2**31] = 0
    return out


def witness():
    src, ops = ap.batch([np.full(9, 60001, np.uint16)]), (nd_tensor_multiply_tensor, ap.nd.tensor_multiply_tensor)
    return not np.array_equal(*(op(src, src).stack() for op in ops))
