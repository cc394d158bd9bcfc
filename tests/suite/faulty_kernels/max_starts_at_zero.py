"""image tensor_max PLN3 I8: the running maximum starts at 0, so a channel that is all negative gives 0.

Follows RPP commit 8e0b1419.
"""

import numpy as np

import augprim as ap


def image_tensor_max(src, *, roi=None, **options):
    result = ap.image.tensor_max(src, roi=roi, **options)
    for image, greatest in zip(ap.image.copy(src, roi=roi), result, strict=True):
        if image.size:
            np.maximum(greatest, 0, out=greatest)
    return result


def witness():
    src = ap.batch([np.full((3, 4, 5), -20, np.int8)], "PLN3")
    return not np.array_equal(image_tensor_max(src).stack(), ap.image.tensor_max(src).stack())
