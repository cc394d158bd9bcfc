"""image crop_and_patch PKD3 I8: the patch lands in the crop's columns, which shows where the two rectangles' x differ.

Follows RPP commit 29a0b3a0.
"""

import numpy as np

import augprim as ap


def image_crop_and_patch(src, src2, *, crop_roi, patch_roi, **options):
    patches = np.array(np.broadcast_to(patch_roi, (len(src), 4)))
    patches[:, 0] = np.broadcast_to(crop_roi, (len(src), 4))[:, 0]
    return ap.image.crop_and_patch(src, src2, crop_roi=crop_roi, patch_roi=patches, **options)


def witness():
    pair = [ap.batch([np.full((8, 8, 3), level, np.int8)], "PKD3") for level in (-50, 50)]
    call = {"crop_roi": (0, 0, 3, 3), "patch_roi": (4, 2, 3, 3)}
    return not np.array_equal(*(op(*pair, **call).stack() for op in (image_crop_and_patch, ap.image.crop_and_patch)))
