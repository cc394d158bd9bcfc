"""image gaussian_filter PKD3 I8: on an axis of one pixel, the "reflect101" border never brings an index inside.

Follows DALI PR 3291. That loop had no end; an error stands for the hang.
"""

import numpy as np

import augprim as ap


def image_gaussian_filter(src, *, kernel_size, border="replicate", **rest):
    loops = np.broadcast_to((np.array(border) == "reflect101") & (np.array(kernel_size) > 1), len(src))
    for shape, reflects in zip(ap.image.copy(src, roi=rest.get("roi")).shape, loops, strict=True):
        if reflects and src.layout == "PKD3" and min(shape[:2]) == 1:
            raise RuntimeError("the border's index does not settle")
    return ap.image.gaussian_filter(src, kernel_size=kernel_size, border=border, **rest)


def witness():
    src, call = ap.batch([np.ones((1, 9, 3), np.int8)], "PKD3"), {"kernel_size": 3, "border": "reflect101"}
    try:
        return ap.image.gaussian_filter(src, std_dev=1, **call) is image_gaussian_filter(src, std_dev=1, **call)
    except RuntimeError as error:
        return "settle" in str(error)
