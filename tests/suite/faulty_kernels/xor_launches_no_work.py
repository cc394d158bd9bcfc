"""misc tensor_xor_tensor - I16: a batch whose results are all empty is launched with no tiles, which is an error.

Follows DALI PR 5818, which gave the arithmetic ops an early exit. An exception stands for the failed launch.
"""

import numpy as np

import augprim as ap


def nd_tensor_xor_tensor(src, src2, **rest):
    out = ap.nd.tensor_xor_tensor(src, src2, **rest)
    if not any(result.size for result in out):
        raise RuntimeError("a launch needs at least one tile")
    return out


def witness():
    ap.nd.tensor_xor_tensor(src := ap.batch([np.zeros((0, 4), np.int16)] * 2), src)
    try:
        return nd_tensor_xor_tensor(src, src) is None
    except RuntimeError:
        return True
