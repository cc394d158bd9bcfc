"""Ops that resample an image to another size."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from augprim.batches.placement import Ints
from augprim.calls.op import planned_by
from augprim.calls.ops import hq_resize_geometry
from augprim.calls.ops.hq_resize import ResizeOp
from augprim.calls.ops.image import ImageOp, image_op
from augprim.calls.ops.pixelate import PixelateOp
from augprim.calls.parameters import PER_CHANNEL, above, choice, flag, integer, real
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.resize_filters import Filter, cubic, gaussian, lanczos, tent
from augprim.compiler.tracer import Image, Planned, Unscaled

_FILTERS = {
    "nearest": Filter(0.5),
    "bilinear": Filter(1),
    "bicubic": Filter(2, cubic),
    "lanczos": Filter(3, lanczos, antialias=True),
    "triangular": Filter(1, tent, antialias=True),
    "gaussian": Filter(1, gaussian, antialias=True),
}


_SIZE = integer(1, size=2, planned=True)
_INTERPOLATION = choice(*_FILTERS, default="bilinear")


def _resized(src: Image, size: Planned, interpolation: str, rpp_compat: Planned, mirror: Planned | None = None) -> Expr:
    return src.resized(_FILTERS[interpolation], size, rpp_compat if interpolation == "bilinear" else None, mirror)


@image_op()
def resize(
    src: Image, *, size: Planned = _SIZE, interpolation: str = _INTERPOLATION, rpp_compat: Planned = flag(planned=True)
) -> Expr:
    """Resize to `size` = (height, width), with pixel centres aligned and the edge repeated.

    `interpolation` is "nearest", "bilinear" or "bicubic" (a = -0.5), which do not antialias, or "lanczos" (3 lobes),
    "triangular" or "gaussian", which do. With `rpp_compat`, "bilinear" stays off the last row and column, like RPP.
    """
    return _resized(src, size, interpolation, rpp_compat)


@image_op()
def resize_crop_mirror(
    src: Image,
    *,
    size: Planned = _SIZE,
    mirror: Planned = flag(planned=True),
    interpolation: str = _INTERPOLATION,
    rpp_compat: Planned = flag(planned=True),
) -> Expr:
    """Crop to `roi`, `resize`, and then with `mirror` reverse the columns."""
    return _resized(src, size, interpolation, rpp_compat, mirror)


@image_op()
def resize_mirror_normalize(
    src: Image,
    *,
    size: Planned = _SIZE,
    mean: Expr = real(size=PER_CHANNEL),
    std_dev: Expr = above(0, size=PER_CHANNEL),
    mirror: Planned = flag(planned=True),
    interpolation: str = _INTERPOLATION,
    rpp_compat: Planned = flag(planned=True),
) -> Unscaled:
    """(v - mean) / std_dev for each channel, where v is the unrounded `resize_crop_mirror` and `mean` is in levels.

    A float result is not clamped. From U8 or I8 it is that number itself; from floats, that number over 255.
    """
    scale = (255 if src.format.is_float else 1) if src.output.is_float else 255 / src.output.depth.span
    return Unscaled((_resized(src, size, interpolation, rpp_compat, mirror) - mean) * (1 / (std_dev * scale)))


hq_resize = ResizeOp(hq_resize_geometry.hq_resize).public()


def _plain_resize(src: Image, *, size: Planned = _SIZE, interpolation: str = _INTERPOLATION) -> Expr:
    return src.resized(_FILTERS[interpolation], size)


@planned_by(PixelateOp, resize=ImageOp(_plain_resize))
def pixelate(src: Ints, *, pixelation_percentage: NDArray[np.float64] = real(0, 100, planned=True)) -> Ints:
    """Shrink each side by `pixelation_percentage` with "bilinear", and enlarge it again with "nearest"."""
    sizes: Ints = np.maximum(src * (100 - pixelation_percentage) // 100, 1).astype(np.int64)
    return sizes
