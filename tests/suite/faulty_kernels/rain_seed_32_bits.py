"""image rain PKD3 F16: the seed is kept in 32 bits, so seeds that differ only above them draw the same drops.

Follows DALI PR 252, which widened the seed to 64 bits. Loose: there it was the pipeline's seed.
"""

import numpy as np

import augprim as ap


def image_rain(src, *, seed=None, **rest):
    if seed is not None:
        seed = [int(one) % 2**32 for one in seed] if type(seed) is list else int(seed) % 2**32
    return ap.image.rain(src, seed=seed, **rest)


def witness():
    src = ap.batch([np.zeros((64, 64, 3), np.float16)], "PKD3")
    call = {"rain_percentage": 20, "rain_width": 1, "rain_height": 6, "slant_angle": 0, "alpha": 0.5}
    same = [
        np.array_equal(*(op(src, seed=s, **call).stack() for s in (5, 5 + 2**32))) for op in (image_rain, ap.image.rain)
    ]
    return same == [True, False]
