"""image histogram_equalize PLN1 U8: the darkest level's count is not taken off, which shows where it is common.

Follows OpenCV PR 226, which corrected the formula of equalizeHist.
"""

import numpy as np

import augprim as ap
import augsuite


@augsuite.per_sample
def image_histogram_equalize(image):
    if image.shape[2] != 1:
        raise NotImplementedError("grey only")
    counts = np.bincount(image.ravel(), minlength=256)
    return np.rint(255 * counts.cumsum() / max(image.size, 1)).astype(np.uint8)[image]


def witness():
    src = ap.batch([np.arange(-100, 200).clip(0).astype(np.uint8).reshape(1, 15, 20)], "PLN1")
    right = ap.image.histogram_equalize(src).stack().astype(int)
    return bool(abs(np.stack(image_histogram_equalize(src, out=src * 0)) - right).max() > 1)
