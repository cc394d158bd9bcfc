"""image hq_resize PLN1 F32: there is room for 8192 taps, which a long side shrunk to a few pixels overruns.

Follows DALI PR 2634, the part on tiny results and the filter's support. Zeros stand for the overrun.
"""

import numpy as np

import augprim as ap


def image_hq_resize(src, **rest):
    out, radius = ap.image.hq_resize(src, **rest), {"nearest": 0, "cubic": 2, "lanczos": 3}
    for i, picture in enumerate(out) if src.layout == "PLN1" and rest.get("antialias", True) else ():
        own = {k: v[i] if type(v) is list else v for k, v in rest.items()}
        read = src.shape[i][1:] if own.get("roi") is None else np.abs(own["roi"])[:1:-1]
        taps = 2 * radius.get(own.get("min_interpolation") or own.get("interpolation"), 1)
        if picture.size and taps * np.divide(read, picture.shape[1:]).max() > 8192:
            picture[...] = 0
    return out


def witness():
    src = ap.batch([np.ones((1, 4, 5000), np.float32)], "PLN1")
    return not np.allclose(*(op(src, size=(4, 1)).stack() for op in (image_hq_resize, ap.image.hq_resize)))
