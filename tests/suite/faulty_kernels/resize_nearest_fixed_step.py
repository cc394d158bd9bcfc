"""image resize PKD3 U8: nearest steps through the source in 16.16 fixed point, and so drifts onto a neighbour.

Follows OpenCV PR 28873 and bug 27191, on INTER_NEAREST_EXACT.
"""

import numpy as np

import augprim as ap
import augsuite


@augsuite.per_sample
def image_resize(image, *, size, interpolation="bilinear"):
    if interpolation != "nearest" or not image.size:
        raise NotImplementedError("nearest, of a picture with pixels")
    for axis, (n, m) in enumerate(zip(image.shape[:2], map(int, size), strict=True)):
        step = ((n << 16) + m // 2) // m
        image = image.take((np.arange(m) * step + step // 2 - n % 2) >> 16, axis, mode="clip")
    return image


def witness():
    src = ap.batch([np.arange(60, dtype=np.uint8).reshape(2, 10, 3)], "PKD3")
    right = ap.image.resize(src, size=(2, 1920), interpolation="nearest")
    return not np.array_equal(image_resize(src, size=(2, 1920), interpolation="nearest", out=right * 0), right.stack())
