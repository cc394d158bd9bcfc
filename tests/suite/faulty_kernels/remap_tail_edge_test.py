"""image remap PKD3,PLN3 U8: after a row's whole vectors of 8, a position just past the last pixel counts as outside.

Follows RPP commit 19c8be8e, where the warps' scalar bilinear helper tested the position and not its floor.
"""

import numpy as np

import augprim as ap


def image_remap(src, *, row_remap_table, col_remap_table, **rest):
    tables = [
        [np.array(t) for t in (v if type(v) is list else [v] * len(src))] for v in (row_remap_table, col_remap_table)
    ]
    usual = rest.get("interpolation", "bilinear") == "bilinear" and rest.get("border", "constant") == "constant"
    for y, x, (h, w, _) in zip(*tables, ap.image.copy(src, roi=rest.get("roi")).shape, strict=True):
        if usual and rest.get("layout") == "PLN3":
            x[((y > h - 1) | (x > w - 1)) & (np.arange(x.shape[1]) >= x.shape[1] // 8 * 8)] = -9
    return ap.image.remap(src, row_remap_table=tables[0], col_remap_table=tables[1], **rest)


def witness():
    src, table = ap.batch([np.full((4, 4, 3), 200, np.uint8)], "PKD3"), np.full((2, 9), 3.25, np.float32)
    call = {"row_remap_table": table, "col_remap_table": table, "layout": "PLN3"}
    return not np.array_equal(image_remap(src, **call).stack(), ap.image.remap(src, **call).stack())
