"""image remap PLN1 F16: a NaN position passes the clamp and becomes the least int32, so a border may give it a pixel.

Follows OpenCV PRs 21111 and 21257, where NaN became that index into a table. Loose: the op there converts colours.
"""

import numpy as np

import augprim as ap


def image_remap(src, *, row_remap_table, col_remap_table, **rest):
    def index(t):
        return [index(one) for one in t] if type(t) is list else np.where(np.isnan(t), np.float32(-(2**31)), t)

    return ap.image.remap(src, row_remap_table=index(row_remap_table), col_remap_table=index(col_remap_table), **rest)


def witness():
    src, table = ap.batch([np.ones((1, 4, 4), np.float16)], "PLN1"), np.full((2, 2), np.nan, np.float32)
    call = {"row_remap_table": table, "col_remap_table": table, "border": "replicate"}
    return not np.array_equal(image_remap(src, **call).stack(), ap.image.remap(src, **call).stack())
