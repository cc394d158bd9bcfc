"""image gamma_correction PLN3 I8: nothing; it looks each level up in a table of 256, made in float32."""

import numpy as np

import augsuite


@augsuite.per_sample
def image_gamma_correction(image, *, gamma):
    if image.dtype != np.int8:
        raise NotImplementedError("I8 only")
    curve = (np.arange(256, dtype=np.float32) / 255) ** np.float32(min(gamma, 1e30))
    table = (np.rint(255 * curve) - 128).astype(np.int8)
    return table[image.view(np.uint8) ^ 0x80]
