"""image gaussian_filter PKD3 U8: nothing; it pads, and runs OpenCV's separable filter in float32."""

import cv2
import numpy as np

import augsuite

PADDING = {"replicate": "edge", "constant": "constant", "reflect": "symmetric", "reflect101": "reflect"}


@augsuite.per_sample
def image_gaussian_filter(image, *, std_dev, kernel_size, border="replicate"):
    if image.dtype != np.uint8:
        raise NotImplementedError("U8 only")
    if not image.size:
        return image
    (height, width, _), r = image.shape, int(kernel_size) // 2
    taps = np.exp(-0.5 * (np.arange(-r, r + 1) / max(std_dev, 1e-3)) ** 2)
    taps = (taps / taps.sum()).astype(np.float32)
    padded = np.pad(image, ((r, r), (r, r), (0, 0)), PADDING[border]).astype(np.float32)
    return cv2.sepFilter2D(padded, -1, taps, taps).reshape(padded.shape)[r : r + height, r : r + width]
