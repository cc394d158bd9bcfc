"""image hue PKD3 F32: a turned hue just below 0 wraps to exactly 6, a sector that does not exist, and gives black.

Follows OpenCV PR 21063, on wrapping the hue on the way back to RGB. What the missing sector gives is our choice.
"""

import numpy as np

import augprim as ap
import augsuite


@augsuite.per_sample
def image_hue(image, *, hue):
    (r, g, b), top, span = image.transpose(2, 0, 1), image.max(2), np.ptp(image, axis=2)
    sixths = np.select([top == r, top == g], [g - b, b - r + 2 * span], r - g + 4 * span) / np.maximum(span, 1e-30)
    sixths += np.float32(np.fmod(hue, 360) / 60)
    right = ap.image.hue(ap.batch([image], "PKD3"), hue=hue).tensors[0]
    return np.where(((span > 0) & (sixths < 0) & (sixths + 6 == 6))[..., None], 0, right)


def witness():
    src = ap.batch([np.float32([[[1, 0.25, 0.25 + 2**-25]]])], "PKD3")
    return bool(abs(np.stack(image_hue(src, hue=0, out=src * 0)) - ap.image.hue(src, hue=0).stack()).max() > 0.5)
