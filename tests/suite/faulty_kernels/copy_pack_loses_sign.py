"""image copy PLN3 F32,U8: the vector pack takes 32768 off in int32, so a hugely negative value comes out white.

Follows OpenCV PR 12121. There the input was int32; here a float becomes one first, and at least -2^31.
"""

import numpy as np

import augprim as ap


def image_copy(src, **rest):
    out = ap.image.copy(src, **rest)
    if src.dtype == np.float32 and out.dtype == np.uint8 and src.layout == out.layout == "PLN3":
        for picture, result in zip(ap.image.copy(src, roi=rest.get("roi")), out, strict=True):
            whole = np.s_[..., : picture.shape[2] // 16 * 16]
            result[whole][picture[whole] < (32768 - 2**31) / 255] = 255
    return out


def witness():
    src = ap.batch([np.full((3, 2, 16), -1e7, np.float32)], "PLN3")
    return not np.array_equal(*(op(src, dtype="U8").stack() for op in (image_copy, ap.image.copy)))
