"""image tensor_sum PLN1 U8: the second stage adds 2048 partial sums, so later tiles of 128 x 16 pixels are lost.

Follows RPP commit 72f0253c, which widened that stage for larger pictures.
"""

import numpy as np

import augprim as ap


def image_tensor_sum(src, *, roi=None, **rest):
    src = ap.image.copy(src, roi=roi)
    for picture in src if src.layout == "PLN1" else ():
        if picture.size:
            row, column = divmod(2048, -(-picture.shape[2] // 128))
            picture[:, row * 16 :, column * 128 :] = picture[:, row * 16 + 16 :] = 0
    return ap.image.tensor_sum(src, **rest)


def witness():
    src = ap.batch([np.ones((1, 2160, 3840), np.uint8)], "PLN1")
    return not np.array_equal(image_tensor_sum(src).stack(), ap.image.tensor_sum(src).stack())
