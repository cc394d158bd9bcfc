"""audio pre_emphasis_filter - F32: nothing; a product and a difference in float32, with the first frame apart."""

import numpy as np


def audio_pre_emphasis_filter(src, *, out, coeff=0.97, border_type="clamp"):
    coeffs, borders = np.broadcast_to(np.float32(coeff), len(src)), np.broadcast_to(border_type, len(src))
    for clip, target, weight, border in zip(src, out, coeffs, borders, strict=True):
        if len(clip):
            before = {"zero": np.float32(0), "clamp": clip[0], "reflect": clip[min(1, len(clip) - 1)]}[border]
            target[0] = clip[0] - weight * before
            np.subtract(clip[1:], weight * clip[:-1], out=target[1:])
    return out
