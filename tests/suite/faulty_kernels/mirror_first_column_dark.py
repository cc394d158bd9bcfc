"""image resize_crop_mirror PLN1 U8: when it mirrors and widens, the bilinear tap past the right edge reads black.

Follows RPP commit 954197d6, on dark first columns. There the op was resize_mirror_normalize.
"""

import numpy as np

import augprim as ap


def image_resize_crop_mirror(src, **rest):
    out, shapes = ap.image.resize_crop_mirror(src, **rest), ap.image.copy(src, roi=rest.get("roi")).shape
    hit = np.logical_and(rest.get("mirror", False), np.array(rest.get("interpolation", "bilinear")) == "bilinear")
    for picture, (_, _, w), mirrored in zip(out, shapes, np.broadcast_to(hit, len(src)), strict=True):
        if mirrored and picture.size and src.layout == "PLN1" and picture.dtype == np.uint8:
            x = (np.arange(picture.shape[2])[::-1] + 0.5) * w / picture.shape[2] - 0.5
            picture[...] = np.rint(picture * np.minimum(w - x, 1))
    return out


def witness():
    src, call = ap.batch([np.full((1, 8, 8), 200, np.uint8)], "PLN1"), {"size": (8, 16), "mirror": True}
    ops = image_resize_crop_mirror, ap.image.resize_crop_mirror
    return not np.array_equal(*(op(src, **call).stack() for op in ops))
