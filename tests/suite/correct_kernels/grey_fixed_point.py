"""image color_to_greyscale PKD3 U8: nothing; its weights have 16 bits and sum to 65536, and it rounds once."""

import numpy as np

import augsuite


@augsuite.per_sample
def image_color_to_greyscale(image, *, src_subpixel_layout="RGB"):
    if image.dtype != np.uint8:
        raise NotImplementedError("U8 only")
    weights = np.uint32([19595, 38470, 7471])[:: -1 if src_subpixel_layout == "BGR" else 1]
    total = (image * weights).sum(2, dtype=np.uint32, keepdims=True)
    return ((total + 32768) >> 16).astype(np.uint8)
