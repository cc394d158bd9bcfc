"""image tensor_mean PLN1 U8: each row is summed in int32, which a bright row of over 8.4 million pixels overflows.

Follows OpenCV bug 10694, where a picture reshaped to one row got a negative mean. Loose: that had 16 bits, so
a shorter row did it, and the report is closed without naming its fix.
"""

import numpy as np

import augprim as ap


def image_tensor_mean(src, **rest):
    out = ap.image.tensor_mean(src, **rest)
    for mean, picture in zip(out, ap.image.copy(src, roi=rest.get("roi")), strict=True):
        if picture.size and src.layout == "PLN1" and src.dtype == np.uint8:
            mean[...] = picture.sum(axis=2, dtype=np.int32).sum(dtype=np.int64) / picture.size
    return out


def witness():
    src = ap.batch([np.full((1, 1, 9_000_000), 255, np.uint8)], "PLN1")
    return not np.allclose(image_tensor_mean(src).stack(), ap.image.tensor_mean(src).stack())
