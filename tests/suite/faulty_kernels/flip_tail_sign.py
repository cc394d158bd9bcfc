"""image flip PLN3 F16: after the last whole vector of 8, a mirrored row steps the wrong way, and reads 14 too early.

Follows RPP PR 564 (commit 27b90604), the part on flip. Here the read wraps round, and stays in the picture.
"""

import numpy as np

import augprim as ap
import augsuite


@augsuite.per_sample
def image_flip(image, *, horizontal=False, vertical=False):
    height, width, channels = image.shape
    rows, x = np.arange(height)[:: -1 if vertical else 1], np.arange(width)
    columns = width - 1 - x - 14 * (x >= width // 8 * 8) if horizontal else x
    return image.reshape(height * width, channels).take(rows[:, None] * width + columns, 0, mode="wrap")


def witness():
    src = ap.batch([np.linspace(0, 1, 120).astype(np.float16).reshape(3, 2, 20)], "PLN3")
    right = ap.image.flip(src, horizontal=True).stack()
    return not np.array_equal(np.stack(image_flip(src, horizontal=True, out=src * 0)), right)
