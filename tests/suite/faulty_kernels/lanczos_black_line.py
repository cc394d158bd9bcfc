"""image resize PKD3 U8: a Lanczos position a hair below 0 gets the fraction 1, whose weights are 0 / 0: a black line.

Follows OpenCV PR 16194 and bug 16192, with its 17 rows to 153. The cause is our reading of that symptom.
"""

from fractions import Fraction

import numpy as np

import augprim as ap


def image_resize(src, **rest):
    out, shapes = ap.image.resize(src, **rest), ap.image.copy(src, roi=rest.get("roi")).shape
    for new, shape, kind in zip(out, shapes, np.broadcast_to(rest.get("interpolation"), len(src)), strict=True):
        for axis in (0, 1) if kind == "lanczos" and src.layout == out.layout == "PKD3" and all(shape) else ():
            n, m = shape[axis], new.shape[axis]
            if m and -3e-8 < (2 * (m // n // 2) + 1) * Fraction(1 / (m / n)) - 1 < 0:
                new.swapaxes(0, axis)[m // n // 2] = 0
    return out


def witness():
    src, call = ap.batch([np.full((17, 11, 3), 128, np.uint8)], "PKD3"), {"size": (153, 11), "interpolation": "lanczos"}
    return not np.array_equal(image_resize(src, **call).stack(), ap.image.resize(src, **call).stack())
