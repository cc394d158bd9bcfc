"""image noise PLN1 U8: there are 1024 descriptors of work, so later samples of a batch are never written.

Follows DALI PR 6082, on large batches in the random ops.
"""

import numpy as np

import augprim as ap


def image_noise(src, *, out, **rest):
    for good, picture, _ in zip(ap.image.noise(src, **rest), out, range(1024), strict=False):
        picture[...] = good
    return out


def witness():
    src, ops = ap.batch(np.full((1025, 1, 4, 4), 128, np.uint8), "PLN1"), (image_noise, ap.image.noise)
    return not np.array_equal(*(op(src, noise_type="gaussian", seed=1, out=ap.image.copy(src)).stack() for op in ops))
