"""image warp_affine PLN3 I8: a shift of 2^21 pixels saturates in fixed point, and rounding wraps it to the far side.

Follows OpenCV bug 27361, on that overflow. Loose: it is closed, but its fix was not read.
"""

import numpy as np

import augprim as ap


def image_warp_affine(src, *, affine, **rest):
    affine = np.array(affine, float)
    affine[..., 2::3][affine[..., 2::3] >= 2**21] = -(2**21)
    return ap.image.warp_affine(src, affine=affine, **rest)


def witness():
    src = ap.batch([np.arange(48, dtype=np.int8).reshape(3, 4, 4)], "PLN3")
    call = {"affine": (1, 0, 3e6, 0, 1, 0), "border": "replicate"}
    return not np.array_equal(image_warp_affine(src, **call).stack(), ap.image.warp_affine(src, **call).stack())
