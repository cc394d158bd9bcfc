"""image rotate PLN3 U8: two threads share one slot for the angle, so a sample may be turned by another's.

Follows DALI PR 945, where a pool's threads prepared one displacement together. Loose: that race was on an allocation.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import augprim as ap


def image_rotate(src, *, angle, out, **rest):
    def turn(i, slot):
        slot[0], own = np.broadcast_to(angle, len(src))[i], {k: v[i] if type(v) is list else v for k, v in rest.items()}
        ap.image.rotate(ap.image.copy(src.tensors[[i]]), angle=slot[0], out=out.tensors[[i]], **own)

    list(ThreadPoolExecutor(2).map(turn, range(len(src)), [[0]] * len(src)))
    return out


def witness():
    src, ops = ap.batch(np.ones((300, 3, 150, 150), np.uint8), "PLN3"), (image_rotate, ap.image.rotate)
    return not np.array_equal(*(op(src, angle=np.arange(300), out=ap.image.copy(src)).stack() for op in ops))
