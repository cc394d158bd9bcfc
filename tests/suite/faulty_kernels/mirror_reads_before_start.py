"""image crop_mirror_normalize PKD3 U8: a mirrored row's last vector of 8 pixels is loaded from before the picture.

Follows the guard that RPP commit 76f417e9 describes, for widths that are no multiple of 8.
No witness: the stray bytes are thrown away, so only a protected page before the input can show the read.
"""

import ctypes

import numpy as np

import augprim as ap


def image_crop_mirror_normalize(src, *, mirror=False, roi=None, **options):
    result = ap.image.crop_mirror_normalize(src, mirror=mirror, roi=roi, **options)
    boxes = [(0, 0, w, h) for h, w, _ in src.shape] if roi is None else np.broadcast_to(roi, (len(src), 4))
    for image, mirrored, (x, y, w, h) in zip(src, np.broadcast_to(mirror, len(src)), boxes, strict=True):
        if mirrored and image.size and w and h and src.layout == "PKD3":
            first = int(y * image.shape[1] + x - -w % 8)
            ctypes.string_at(image.ctypes.data + first * image.strides[1], 8 * 3 * image.itemsize)
    return result
