"""image box_filter PLN1 F32: the 3 x 3 loop steps by 14 to a multiple of 16, so at some widths it writes past the end.

Follows RPP commit 7ee192f8, the part on box_filter. Each row mends the spill of the one above; the last one's stays.
"""

import numpy as np

import augprim as ap


def image_box_filter(src, *, kernel_size, out, **options):
    right = ap.image.box_filter(src, kernel_size=kernel_size, **options)
    for image, target, size in zip(right, out, np.broadcast_to(kernel_size, len(src)), strict=True):
        target[...], width = image, image.shape[2]
        spill = 1 + -(-((width - 2) // 16 * 16) // 14) * 14 - width
        if size == 3 and spill > 0 and image.size and out.layout == "PLN1":
            np.lib.stride_tricks.as_strided(target[0, -1, -1:], (1 + spill,), (target.itemsize,))[1:] = image[0, -1, -1]
    return out


def witness():
    src, memory = ap.batch([np.ones((1, 4, 20), np.float32)], "PLN1"), np.zeros((2, 120), np.float32)
    for op, row in zip((image_box_filter, ap.image.box_filter), memory, strict=True):
        op(src, kernel_size=3, out=ap.as_batch([row[:80].reshape(1, 4, 20)], "PLN1"))
    return memory[0, 80:].any() and not memory[1, 80:].any()
