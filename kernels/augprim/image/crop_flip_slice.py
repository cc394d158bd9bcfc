"""Ops that copy, crop, flip or patch together rectangles of images, and the one that also normalizes them."""

from __future__ import annotations

from collections.abc import Sequence

from augprim.batches.formats import MEASURED_DEPTHS
from augprim.calls.op import planned_by
from augprim.calls.ops.image import NormalizeOp, image_op
from augprim.calls.ops.image_rectangles import (
    Fill,
    Layers,
    Paste,
    PatchOp,
    Picture,
    RectanglesOp,
    WindowOp,
    around,
    painted_over,
)
from augprim.calls.parameters import PER_CHANNEL, RPP_COMPAT, flag, integer, real
from augprim.compiler.expr.expression import Expr, const
from augprim.compiler.kernel.columns import clamped, largest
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


def _check_inside(name: str, rectangle: Sequence[int], source: Picture, sample: int) -> None:
    (x, y, w, h), (width, height, _, _) = rectangle, source.regions[sample]
    if x + w > width or y + h > height:
        raise ValueError(
            f"{name} {x, y, w, h} must lie inside sample {sample}, which is {width} wide and {height} high"
        )


@planned_by(PatchOp)
def crop_and_patch(
    src: Picture, src2: Picture, *, crop_roi: Sequence[int] = _RECTANGLE, patch_roi: Sequence[int] = _RECTANGLE
) -> Layers:
    """`src2`, with the rectangle `crop_roi` of `src` pasted at `patch_roi`. Both are (x, y, w, h), of one size.

    They must lie inside their pictures. Floats keep their range, with `rpp_compat` too.
    """
    (left, top, *extents), (x, y, w, h) = crop_roi, patch_roi
    if extents != [w, h]:
        raise ValueError("crop_roi and patch_roi must have the same w and h: nothing is scaled")
    if all(src.regions[src.sample][:2]):
        _check_inside("crop_roi", crop_roi, src, src.sample)
        _check_inside("patch_roi", patch_roi, src2, src.sample)
    box = x, y, x + w, y + h
    return painted_over(src2, [box], [Paste(src.number, [(*box, left - x, top - y, src.sample)])])


@planned_by(RectanglesOp)
def ricap(
    src: Picture,
    *,
    permuted_indices: Sequence[int] = integer(0, size=4, planned=True),
    input_crop_region: Sequence[int] = integer(0, size=16, rows=4, planned=True),
) -> Layers:
    """A 2 x 2 mosaic: tile k of result n is rectangle k of `input_crop_region` in sample `permuted_indices[n][k]`.

    The rectangles are (x, y, w, h): top left, top right, bottom left, bottom right. Neighbours must meet edge to edge.
    Floats keep their range, with `rpp_compat` too.
    """
    if largest(*permuted_indices) >= (count := len(src.regions)):
        raise ValueError(f"permuted_indices must be in 0..{count - 1}, for a batch of {count}")
    widths, heights, tiles = input_crop_region[2::4], input_crop_region[3::4], []
    if widths[:2] != widths[2:] or heights[::2] != heights[1::2]:
        raise ValueError("input_crop_region must have one width for each column of tiles, and one height for each row")
    for tile, sample in enumerate(permuted_indices):
        left, top, w, h = rectangle = input_crop_region[4 * tile : 4 * tile + 4]
        _check_inside("input_crop_region", rectangle, src, sample)
        x, y = widths[0] * (tile & 1), heights[0] * (tile >> 1)
        tiles.append((x, y, x + w, y + h, left - x, top - y, sample))
    return (heights[0] + heights[3], widths[0] + widths[3]), [Paste(src.number, tiles)]


@planned_by(WindowOp)
def slice(
    src: Picture,
    *,
    anchor: Sequence[int] = integer(size=2, planned=True),
    shape: Sequence[int] = integer(1, size=2, planned=True),
    fill_value: float = real(default=0, planned=True),
    enable_padding: bool = flag(planned=True),
) -> Layers:
    """The window of `shape` = (height, width) whose corner is at `anchor` = (y, x), which may be negative.

    Where it passes an edge, it is cut to what exists; or, with `enable_padding`, filled with `fill_value`, which is in
    the result's own numbers: black is -128 in I8, and a float may be any number.
    Floats keep their range, with `rpp_compat` too.
    """
    (y, x), (h, w), (width, height, _, _) = anchor, shape, src.regions[src.sample]
    if not (enable_padding and width and height):
        right, bottom = clamped(x + w, 0, width), clamped(y + h, 0, height)
        x, y = clamped(x, 0, width), clamped(y, 0, height)
        h, w = bottom - y, right - x
    border = around((0, 0, w, h), (-x, -y, width - x, height - y))
    paint = Fill(border, [fill_value] * (len(border) * src.channels), "fill_value")
    return (h, w), [Paste(src.number, [(0, 0, w, h, x, y, src.sample)]), paint]
