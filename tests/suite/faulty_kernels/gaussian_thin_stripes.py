"""image gaussian_filter PLN1 F32: the inner two of four stripes get no border, even if thinner than the radius.

Follows OpenCV PR 21779 and bug 11303. Zeros stand for the memory above and below the picture.
"""

import numpy as np

import augprim as ap


def image_gaussian_filter(src, *, out=None, roi=None, **rest):
    out = ap.image.gaussian_filter(src := ap.image.copy(src, roi=roi), out=out, **rest)
    if src.layout == "PLN1" and any(4 <= h < 60 and w for _, h, w in src.shape):
        padded = ap.batch([np.pad(picture, ((0, 0), (15, 15), (0, 0))) for picture in src], "PLN1")
        for picture, bare in zip(out, ap.image.gaussian_filter(padded, **rest), strict=True):
            h = picture.shape[1]
            if h >= 4:
                picture[:, h // 4 : h - h // 4] = bare[:, 15 + h // 4 : 15 + h - h // 4]
    return out


def witness():
    src, ops = ap.batch([np.ones((1, 12, 40), np.float32)], "PLN1"), (image_gaussian_filter, ap.image.gaussian_filter)
    return not np.allclose(*(op(src, std_dev=3, kernel_size=9).stack() for op in ops), atol=1e-3)
