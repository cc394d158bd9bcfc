"""image jitter PKD3 F32: there are 32768 generator states, one for each pixel, and the pixels after those draw 0.

Follows DALI PR 1914, where jitter indexed past its states. Loose: zeros stand for the memory behind them.
"""

import numpy as np

import augprim as ap
import augsuite


@augsuite.per_sample
def image_jitter(image, *, kernel_size, seed=None):
    height, width, _ = image.shape
    draws = np.random.default_rng(seed).integers(0, kernel_size, (2, height * width))
    draws[:, 32768:] = 0
    y, x = np.indices((height, width)) + draws.reshape(2, height, width) - kernel_size // 2
    return image[y.clip(0, height - 1), x.clip(0, width - 1)]


def witness():
    src = ap.batch([np.linspace(0, 1, 120000, dtype=np.float32).reshape(200, 200, 3)], "PKD3")
    runs = [[*op(src, kernel_size=3, seed=s, out=src * 0)] for op in (image_jitter, ap.image.jitter) for s in (1, 2)]
    return [np.array_equal(runs[i][0][-9:], runs[i + 1][0][-9:]) for i in (0, 2)] == [True, False]
