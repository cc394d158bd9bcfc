"""misc normalize - F32: nothing; it takes the mean and then the deviation in float64, and rounds once."""

import numpy as np


def normalized(sample, axis_mask, mean=None, std_dev=None, scale=1, shift=0):
    axes = tuple(k for k in range(sample.ndim) if axis_mask >> k & 1)
    reduced = [1 if k in axes else n for k, n in enumerate(sample.shape)]
    mean, std_dev = (s if np.ndim(s) == 0 else np.reshape(s, reduced) for s in (mean, std_dev))
    values = sample.astype(np.float64)
    centred = values - (values.mean(axes, keepdims=True) if mean is None else mean)
    deviation = np.sqrt((centred**2).mean(axes, keepdims=True)) if std_dev is None else np.float64(std_dev)
    flat = deviation == 0
    return centred * np.where(flat, std_dev is not None, scale / np.where(flat, 1, deviation)) + shift


def nd_normalize(src, *, out, **options):
    if options.pop("rpp_compat", False) or src.dtype != np.float32:
        raise NotImplementedError("F32, by the manual's maths")
    for i, (sample, target) in enumerate(zip(src, out, strict=True)):
        own = {k: v[i] if isinstance(v, list | tuple) else v for k, v in options.items()}
        if sample.size:
            target[...] = normalized(sample, **own)
    return out
