"""image brightness PLN1 U8: the pixels after a row's last whole vector of 16 are truncated, where the others round.

Follows RPP commit 6d845322.
"""

import numpy as np

import augprim as ap
import augsuite


@augsuite.per_sample
def image_brightness(image, *, alpha=1, beta=0):
    levels = np.clip(image * np.float32(alpha) + np.float32(beta), 0, 255)
    whole = image.shape[1] // 16 * 16
    levels[:, :whole] = np.rint(levels[:, :whole])
    return levels.astype(np.uint8)


def witness():
    src = ap.batch([np.full((1, 2, 20), 101, np.uint8)], "PLN1")
    right = ap.image.brightness(src, alpha=1.75).stack()
    return bool((np.stack(image_brightness(src, alpha=1.75, out=src * 0)) != right).sum() == 8)
