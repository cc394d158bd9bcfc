"""image crop_and_patch PLN3,PKD3 U8: after the patch's whole vectors of 16, only a third of its pixels are copied.

Follows RPP commit c265aed5, where the scalar loops counted pixels in threes. Only the patch's loop does so here.
"""

import numpy as np

import augprim as ap


def image_crop_and_patch(src, src2, *, crop_roi, patch_roi, **rest):
    boxes = [np.array(np.broadcast_to(box, (len(src), 4))) for box in (crop_roi, patch_roi)]
    for box in boxes if (src.layout, rest.get("layout")) == ("PLN3", "PKD3") else ():
        box[:, 2] = box[:, 2] // 16 * 16 + (box[:, 2] % 16 + 2) // 3
    return ap.image.crop_and_patch(src, src2, crop_roi=boxes[0], patch_roi=boxes[1], **rest)


def witness():
    a, b = (ap.batch([np.full((3, 8, 32), level, np.uint8)], "PLN3") for level in (10, 200))
    call = {"crop_roi": (0, 0, 20, 4), "patch_roi": (2, 2, 20, 4), "layout": "PKD3"}
    return not np.array_equal(*(op(a, b, **call).stack() for op in (image_crop_and_patch, ap.image.crop_and_patch)))
