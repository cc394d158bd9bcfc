"""image resize_mirror_normalize PKD3 U8,F32: a float result is cut to 0..1 after each row's last whole vector of 8.

Follows RPP PR 252 (commit a136d3b8), which took such a clamp out of the scalar loops.
"""

import numpy as np

import augprim as ap


def image_resize_mirror_normalize(src, **options):
    result = ap.image.resize_mirror_normalize(src, **options)
    for image in result if src.dtype == np.uint8 and result.dtype.kind == "f" else ():
        planes = image.transpose(2, 0, 1) if result.layout == "PKD3" else image
        tail = planes[..., planes.shape[2] // 8 * 8 :]
        np.clip(tail, 0, 1, out=tail)
    return result


def witness():
    src, call = ap.batch([np.zeros((8, 8, 3), np.uint8)], "PKD3"), {"size": (4, 11), "mean": 120, "std_dev": 60}
    right = ap.image.resize_mirror_normalize(src, **call).stack()
    return not np.array_equal(image_resize_mirror_normalize(src, **call).stack(), right)
