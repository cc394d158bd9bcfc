"""misc tensor_divide_tensor - F32: whole vectors of four give 0 wherever the numerator is 0, so 0 / 0 is not NaN.

Follows OpenCV PR 10182, where the vector code tested the wrong operand for zero. There the values were doubles.
"""

import numpy as np

import augprim as ap


def nd_tensor_divide_tensor(src, src2, **options):
    result = ap.nd.tensor_divide_tensor(src, src2, **options)
    for numerator, quotient in zip(src, result, strict=True):
        masked = np.flatnonzero(np.broadcast_to(numerator, quotient.shape) == 0)
        quotient.flat[masked[masked < quotient.size // 4 * 4]] = 0
    return result


def witness():
    src = ap.batch([np.arange(5, dtype=np.float32)])
    got, right = nd_tensor_divide_tensor(src, src), ap.nd.tensor_divide_tensor(src, src)
    return not np.array_equal(got.stack(), right.stack(), equal_nan=True)
