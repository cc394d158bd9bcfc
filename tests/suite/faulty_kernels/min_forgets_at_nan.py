"""image tensor_min PLN1 F32: a NaN replaces the running minimum of its lane of four, which forgets all before it.

Follows OpenCV PR 9145, which turned off an SSE minimum over NaN. Loose: the mechanism is the operand order that
opencv_contrib bug 2817 describes.
"""

import numpy as np

import augprim as ap


def image_tensor_min(src, *, roi=None, **rest):
    src = ap.image.copy(src, roi=roi)
    for picture in src if src.layout == "PLN1" else ():
        for lane in (picture.reshape(-1)[k : picture.size // 4 * 4 : 4] for k in range(4)):
            for last in np.flatnonzero(np.isnan(lane))[-1:]:
                lane[:last] = np.nan
    return ap.image.tensor_min(src, **rest)


def witness():
    src = ap.batch([np.array([[[0, 1, 1, 1], [np.nan, 1, 1, 1]]], np.float32)], "PLN1")
    return not np.array_equal(image_tensor_min(src).stack(), ap.image.tensor_min(src).stack())
