"""image box_filter PKD3 F16: an axis of one pixel is not filtered, even where a constant border should darken it.

Follows OpenCV PR 2754, which narrowed when a blur may skip such an axis. Loose: there the case at fault was a ROI.
"""

import numpy as np
from scipy.ndimage import correlate1d

import augprim as ap
import augsuite


@augsuite.per_sample
def image_box_filter(image, *, kernel_size, border="replicate"):
    mode, result = {"replicate": "nearest", "reflect101": "mirror"}.get(border, border), image.astype(float)
    for axis in (0, 1):
        if image.shape[axis] > 1:
            result = correlate1d(result, np.ones(kernel_size), axis, mode=mode) / kernel_size
    return result


def witness():
    src, call = ap.batch([np.ones((1, 9, 3), np.float16)], "PKD3"), {"kernel_size": 3, "border": "constant"}
    right = ap.image.box_filter(src, **call).stack()
    return bool(abs(np.stack(image_box_filter(src, **call, out=src * 0)) - right).max() > 0.1)
