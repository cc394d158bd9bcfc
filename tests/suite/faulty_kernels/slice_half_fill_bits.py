"""image slice PLN3 F16: the fill value is stored as an integer in the half's bits, so only 0 pads rightly.

Follows DALI PR 1160, where a half's padding value was set wrongly on the host. Loose: what it becomes is our choice.
"""

import numpy as np

import augprim as ap


def image_slice(src, *, fill_value=0, **rest):
    if src.dtype == np.float16 and rest.get("dtype") is None:
        bits = np.clip(np.abs(fill_value), 0, 0x7BFF).astype(np.uint16)
        fill_value = bits.view(np.float16).tolist()
    return ap.image.slice(src, fill_value=fill_value, **rest)


def witness():
    src = ap.batch([np.zeros((3, 4, 4), np.float16)], "PLN3")
    call = {"anchor": (-1, -1), "shape": (4, 4), "fill_value": 1, "enable_padding": True}
    return not np.allclose(image_slice(src, **call).stack(), ap.image.slice(src, **call).stack())
