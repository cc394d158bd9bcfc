"""Regions of samples: images as tables of views, and the check of `roi=`."""

from __future__ import annotations

from typing import Any

import numpy as np

from augprim.batches.formats import LAYOUTS, Format
from augprim.batches.placement import Ints, Placement
from augprim.calls.parameters import INT_MAX, Number
from augprim.compiler.expr.primitives import INT
from augprim.compiler.kernel.work import VIEW, Table

ROI = Number(INT, 0, INT_MAX, size=4, name="roi")


def check_images(name: str, images: Placement) -> None:
    if images.layout is None or images.shapes.shape[1] != 3:
        raise ValueError(f"{name} must hold images: samples of rank 3, in a batch made with layout=")


def format_of(images: Placement) -> Format:
    assert images.layout is not None
    return Format(images.layout, images.dtype)


def sizes_of(images: Placement) -> Ints:
    """Return the (height, width) of each image, or the (depth, height, width) of each volume."""
    assert images.layout is not None
    return images.shapes[:, :-1] if LAYOUTS[images.layout].is_packed else images.shapes[:, 1:]


def whole(images: Placement) -> Table:
    views = np.zeros(len(images.offsets), VIEW)
    views["height"], views["width"] = sizes_of(images).T
    views["offset"] = images.offsets
    views["pitch"] = views["width"] * format_of(images).pixel_bytes
    views["plane"] = views["pitch"] * views["height"]
    return views


def cut(views: Table, corner: Ints, extents: Ints, format_: Format) -> Table:
    """Cut the rectangle of `extents` (w, h) at `corner` (x, y) out of each view, inside which it must lie."""
    parts = views.copy()
    parts["offset"] += corner[:, 1] * views["pitch"] + corner[:, 0] * format_.pixel_bytes
    parts["left"] += corner[:, 0]
    parts["top"] += corner[:, 1]
    parts["width"], parts["height"] = extents.T
    return parts


def regions(images: Placement, roi: Any) -> Table:
    """Check `roi`, and view that region of each image, or all of it. An empty image stays as it is."""
    views = whole(images)
    if roi is None:
        return views
    rectangles = ROI.table(roi, len(views))
    filled = images.sizes > 0
    left, top, width, height = rectangles[filled].T
    inside = views[filled]
    wrong = (width == 0) | (height == 0) | (left + width > inside["width"]) | (top + height > inside["height"])
    if wrong.any():
        index = int(np.flatnonzero(filled)[wrong.argmax()])
        raise ValueError(
            f"roi {tuple(rectangles[index].tolist())} must be a rectangle (x, y, w, h) of at least one pixel inside "
            f"sample {index}, which is {views['width'][index]} wide and {views['height'][index]} high"
        )
    views[filled] = cut(inside, rectangles[filled, :2], rectangles[filled, 2:], format_of(images))
    return views
