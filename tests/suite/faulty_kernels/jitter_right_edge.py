"""image jitter PLN1 U8: columns are limited to the width, not one less, so the right edge may read the next row.

Follows RPP commit 2dd5065f, the part on the width's limit. Here the last row's read stays in the picture.
"""

import numpy as np

import augprim as ap
import augsuite


@augsuite.per_sample
def image_jitter(image, *, kernel_size, seed=None):
    height, width, channels = image.shape
    draws = np.random.default_rng(seed).integers(0, kernel_size, (2, height, width)) - kernel_size // 2
    y, x = np.indices((height, width)) + draws
    return image.reshape(-1, channels).take(y.clip(0, height - 1) * width + x.clip(0, width), 0, mode="clip")


def witness():
    src, call = ap.batch([np.tile(np.arange(20, dtype=np.uint8), (1, 50, 1))], "PLN1"), {"kernel_size": 3, "seed": 1}
    got, right = np.stack(image_jitter(src, **call, out=src * 0)), ap.image.jitter(src, **call)
    return bool(got[..., -1].min() < 18 <= right.stack()[..., -1].min())
