"""Ops that copy, crop, flip or patch together rectangles of images, and the one that also normalizes them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.batches.formats import MEASURED_DEPTHS
from augprim.batches.placement import Ints
from augprim.calls.op import planned_by
from augprim.calls.ops.image import NormalizeOp, image_op
from augprim.calls.ops.image_rectangles import Fill, InputViews, Layers, Paste, RectanglesOp, colors_for, whole
from augprim.calls.ops.plain_rectangles import WindowOp
from augprim.calls.parameters import PER_CHANNEL, RPP_COMPAT, flag, integer, real
from augprim.calls.regions import overlap
from augprim.compiler.expr.expression import Expr, const
from augprim.compiler.tracer import Image, Unscaled

_RECTANGLE = integer(0, size=4, planned=True)


@image_op(only_moves=True)
def copy(src: Image) -> Expr:
    """The same picture, in another layout or depth if asked. A change of depth scales: level 255 is 1 in a float.

    Floats keep their range, with `rpp_compat` too, and within one depth their bits. On the way to an integer they are
    rounded, ties to even, and saturate.
    """
    return src


@image_op(required=("roi",), only_moves=True)
def crop(src: Image) -> Expr:
    """The rectangle `roi` = (x, y, w, h), which must lie inside the picture; `slice` can pad.

    Floats keep their range, with `rpp_compat` too.
    """
    return src


@image_op(only_moves=True)
def flip(src: Image, *, horizontal: Expr = flag(), vertical: Expr = flag()) -> Expr:
    """Reverse the columns with `horizontal`, and the rows with `vertical`. With neither, it only copies.

    Floats keep their range, with `rpp_compat` too.
    """
    return src.mirrored(horizontal, vertical)


@planned_by(NormalizeOp, depths=MEASURED_DEPTHS)
def crop_mirror_normalize(
    src: Image,
    *,
    offset: Expr = real(size=PER_CHANNEL),
    multiplier: Expr = real(size=PER_CHANNEL),
    mirror: Expr = flag(),
    rpp_compat: bool = RPP_COMPAT,
) -> Unscaled:
    """value * multiplier + offset, where a value is 0..255 for U8 and I8, but as it is stored for other depths.

    It first crops to `roi`, and with `mirror` reverses the columns. For a mean m and a deviation s on the scale of the
    values, `multiplier` is 1 / s and `offset` is -m / s.

    Without `dtype`, the result has the depth of `out`, or else is F32 for an integer picture. A float result is that
    very number, not clamped. An integer one is rounded, ties to even, and saturates; I8 stores it less 128. If every
    sample has `rpp_compat`, the default depth is the input's.
    """
    return Unscaled(src.mirrored(mirror, const(False)).unscaled * multiplier + offset)


def _check_inside(name: str, rectangles: Ints, source: InputViews, samples: Ints) -> None:
    outside = (rectangles[:, :2] + rectangles[:, 2:] > source.extents[samples]).any(axis=1)
    if outside.any():
        rectangle, sample = tuple(rectangles[outside.argmax()].tolist()), samples[outside.argmax()]
        width, height = source.extents[sample]
        raise ValueError(f"{name} {rectangle} must lie inside sample {sample}, which is {width} wide and {height} high")


@planned_by(RectanglesOp)
def crop_and_patch(
    src: InputViews, src2: InputViews, *, crop_roi: Ints = _RECTANGLE, patch_roi: Ints = _RECTANGLE
) -> Layers:
    """`src2`, with the rectangle `crop_roi` of `src` pasted at `patch_roi`. Both are (x, y, w, h), of one size.

    They must lie inside their pictures. Floats keep their range, with `rpp_compat` too.
    """
    if (crop_roi[:, 2:] != patch_roi[:, 2:]).any():
        raise ValueError("crop_roi and patch_roi must have the same w and h: nothing is scaled")
    filled = np.flatnonzero(src.extents.all(axis=1))
    crop_roi, patch_roi = crop_roi[filled], patch_roi[filled]
    _check_inside("crop_roi", crop_roi, src, filled)
    _check_inside("patch_roi", patch_roi, src2, filled)
    return Layers(src.extents, [whole(src2), Paste(src, filled, patch_roi[:, :2], crop_roi[:, 2:], crop_roi[:, :2])])


@planned_by(RectanglesOp)
def ricap(
    src: InputViews,
    *,
    permuted_indices: Ints = integer(0, size=4, planned=True),
    input_crop_region: Ints = integer(0, size=16, rows=4, planned=True),
) -> Layers:
    """A 2 x 2 mosaic: tile k of result n is rectangle k of `input_crop_region` in sample `permuted_indices[n][k]`.

    The rectangles are (x, y, w, h): top left, top right, bottom left, bottom right. Neighbours must meet edge to edge.
    Floats keep their range, with `rpp_compat` too.
    """
    count = len(permuted_indices)
    if (permuted_indices >= count).any():
        raise ValueError(f"permuted_indices must be in 0..{count - 1}, for a batch of {count}")
    rectangles = input_crop_region.reshape(count, 4, 4)
    width, height = rectangles[:, :, 2], rectangles[:, :, 3]
    if (width[:, :2] != width[:, 2:]).any() or (height[:, ::2] != height[:, 1::2]).any():
        raise ValueError("input_crop_region must have one width for each column of tiles, and one height for each row")
    corner = rectangles[:, :1, 2:] * np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    extents = rectangles[:, 0, 2:] + rectangles[:, 3, 2:]
    cuts, origin = rectangles.reshape(-1, 4), permuted_indices.ravel()
    _check_inside("input_crop_region", cuts, src, origin)
    tiles = Paste(src, np.arange(count).repeat(4), corner.reshape(-1, 2), cuts[:, 2:], cuts[:, :2], origin)
    return Layers(extents, [tiles])


@planned_by(WindowOp)
def slice(
    src: InputViews,
    *,
    anchor: Ints = integer(size=2, planned=True),
    shape: Ints = integer(1, size=2, planned=True),
    fill_value: NDArray[Any] = real(default=0, planned=True),
    enable_padding: Ints = flag(planned=True),
) -> Layers:
    """The window of `shape` = (height, width) whose corner is at `anchor` = (y, x), which may be negative.

    Where it passes an edge, it is cut to what exists; or, with `enable_padding`, filled with `fill_value`, which is in
    the result's own numbers: black is -128 in I8, and a float may be any number.
    Floats keep their range, with `rpp_compat` too.
    """
    extents, start, corner, copied = overlap(src.extents, anchor[:, ::-1], shape[:, ::-1], enable_padding)
    paint = colors_for("fill_value", fill_value.repeat(src.format.channels, axis=1), *[src.output.dtype] * 2)
    samples, short = np.arange(len(anchor)), (extents != copied).any(axis=1, keepdims=True)
    background = Fill(samples, np.zeros_like(corner), extents * short, paint)
    return Layers(extents, [background, Paste(src, samples, corner, copied, start)])
