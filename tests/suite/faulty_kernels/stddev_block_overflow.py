"""image tensor_stddev PKD3 U8: int32 blocks of squares are sized for one channel, and overflow on bright pictures.

Follows OpenCV PR 20263, where such a sum over several channels made a norm NaN. The op differs, so the link is loose.
"""

import numpy as np

import augprim as ap


def image_tensor_stddev(src, *, roi=None, **options):
    result = ap.image.tensor_stddev(src, roi=roi, **options)
    for image, row in zip(ap.image.copy(src, roi=roi), result, strict=True):
        if (n := image.size) and image.dtype == np.uint8 and options.get("mean") is None:
            blocks = np.add.reduceat(image.ravel().astype(np.int32) ** 2, np.arange(0, n, 3 << 15), dtype=np.int32)
            spread = n * int(blocks.sum()) - int(image.sum()) ** 2
            row[-1] = spread**0.5 / n if spread >= 0 else np.nan
    return result


def witness():
    src = ap.batch([np.full((200, 200, 3), 200, np.uint8)], "PKD3")
    return not np.allclose(image_tensor_stddev(src).stack(), ap.image.tensor_stddev(src).stack())
