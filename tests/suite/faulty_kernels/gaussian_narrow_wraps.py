"""image gaussian_filter PLN3 I8: at a deviation of 0.2 or less the middle tap wraps to 0, and the inside is black.

Follows OpenCV bugs 20666 and 20792, fixed by PR 20763. There the pictures had 16 bits.
"""

import numpy as np

import augprim as ap


def image_gaussian_filter(src, *, std_dev, kernel_size, **options):
    result = ap.image.gaussian_filter(src, std_dev=std_dev, kernel_size=kernel_size, **options)
    deviations, radii = np.broadcast_to(std_dev, len(src)), np.broadcast_to(kernel_size, len(src)) // 2
    for image, deviation, r in zip(result, deviations, radii, strict=True):
        if r and round(65536 / np.exp(-0.5 * (np.arange(-r, r + 1) / deviation) ** 2).sum()) > 65535:
            planes = image.transpose(2, 0, 1) if result.layout == "PKD3" else image
            planes[:, r:-r, r:-r] = -128 if image.dtype == np.int8 else 0
    return result


def witness():
    src, call = ap.batch([np.full((3, 8, 8), 50, np.int8)], "PLN3"), {"std_dev": 0.15, "kernel_size": 3}
    return not np.array_equal(image_gaussian_filter(src, **call).stack(), ap.image.gaussian_filter(src, **call).stack())
