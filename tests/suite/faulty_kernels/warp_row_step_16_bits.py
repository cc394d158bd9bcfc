"""image warp_affine PKD3 U8: the step between source rows is held in 16 bits, so rows over 32767 bytes are misread.

Follows OpenCV PR 19628, on indices that overflow in the vector code; loosely, as the limit is the one of bug 4816.
"""

import numpy as np

import augprim as ap


def as_read(image):
    step = int(np.prod(image.shape[1:]))
    starts = np.arange(len(image)) * ((step + 32768) % 65536 - 32768)
    return image.take(starts[:, None] + np.arange(step), mode="wrap").reshape(image.shape) if step > 32767 else image


def image_warp_affine(src, **options):
    wide = src.layout == "PKD3" and any(h and 3 * w > 32767 for h, w, _ in src.shape)
    return ap.image.warp_affine(ap.batch(list(map(as_read, src)), "PKD3") if wide else src, **options)


def witness():
    src, same = ap.batch([np.arange(66000).astype(np.uint8).reshape(2, -1, 3)], "PKD3"), (1, 0, 0, 0, 1, 0)
    return not np.array_equal(*(op(src, affine=same).stack() for op in (image_warp_affine, ap.image.warp_affine)))
