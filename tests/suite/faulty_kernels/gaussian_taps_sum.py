"""image gaussian_filter PLN1 U8: taps are rounded to 8 bits one by one, so for some deviations their sum is not 1.

Follows OpenCV PR 15855 and bug 9863, where the bit-exact blur darkened pictures.
"""

import numpy as np
from scipy.ndimage import correlate1d

import augprim as ap
import augsuite


@augsuite.per_sample
def image_gaussian_filter(image, *, std_dev, kernel_size, border="replicate"):
    taps = np.exp(-0.5 * ((np.arange(kernel_size) - kernel_size // 2) / std_dev) ** 2)
    taps = np.rint(256 * taps / taps.sum()) / 256
    mode = {"replicate": "nearest", "reflect101": "mirror"}.get(border, border)
    return correlate1d(correlate1d(image.astype(float), taps, 0, mode=mode), taps, 1, mode=mode)


def witness():
    src, call = ap.batch([np.full((1, 12, 12), 240, np.uint8)], "PLN1"), {"std_dev": 20.0, "kernel_size": 9}
    right = ap.image.gaussian_filter(src, **call).stack().astype(int)
    return bool(abs(np.stack(image_gaussian_filter(src, **call, out=src * 0)) - right).max() > 1)
