"""image erode PKD3 U8: the row filter takes pixels in pairs, so an odd width reads one pixel past the last row.

Follows OpenCV PR 13775 and bug 13755. Loose: they give the read just past an odd-sized block, and not its cause.
No witness: the stray bytes are thrown away, so only a protected page after the input can show the read.
"""

import ctypes

import augprim as ap


def image_erode(src, **rest):
    rois = rest.get("roi")
    for i, picture in enumerate(src) if src.layout == "PKD3" else ():
        roi = rois[i] if type(rois) is list else rois
        x, y, w, h = (0, 0, picture.shape[1], picture.shape[0]) if roi is None else roi
        if w % 2 and h:
            ctypes.string_at(picture[y + h - 1, x + w - 1].ctypes.data + picture.strides[1], picture.strides[1])
    return ap.image.erode(src, **rest)
