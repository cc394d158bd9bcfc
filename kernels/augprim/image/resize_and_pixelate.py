"""Ops that resample an image to another size."""

from __future__ import annotations

from augprim.batches.formats import MEASURED_DEPTHS, MOVED_DEPTHS
from augprim.calls.op import planned_by
from augprim.calls.ops import hq_resize_geometry
from augprim.calls.ops.hq_resize import ResizeOp
from augprim.calls.ops.image import ImageOp, NormalizeOp, image_op
from augprim.calls.ops.pixelate import PixelateOp
from augprim.calls.parameters import PER_CHANNEL, RPP_COMPAT, above, choice, flag, integer, real
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.resize_filters import Filter, cubic, cut_gaussian, gaussian, lanczos, tent
from augprim.compiler.tracer import Image, Planned, Unscaled

_FILTERS = {
    "nearest": Filter(0.5),
    "bilinear": Filter(1),
    "bicubic": Filter(2, cubic),
    "lanczos": Filter(3, lanczos, antialias=True),
    "triangular": Filter(1, tent, antialias=True),
    "gaussian": Filter(1, cut_gaussian, antialias=True, closed=True),
}
_RPP_FILTERS = _FILTERS | {"bilinear": Filter(1, spares_edge=True), "gaussian": Filter(1, gaussian, antialias=True)}

_SIZE = integer(1, size=2, planned=True)
_INTERPOLATION = choice(*_FILTERS, default="bilinear")


def _resized(src: Image, size: Planned, interpolation: str, rpp_compat: bool, mirror: Planned | None = None) -> Expr:
    return src.resized((_RPP_FILTERS if rpp_compat else _FILTERS)[interpolation], size, mirror=mirror)


@image_op(depths=MOVED_DEPTHS, keeps_range=True)
def resize(
    src: Image, *, size: Planned = _SIZE, interpolation: str = _INTERPOLATION, rpp_compat: bool = RPP_COMPAT
) -> Expr:
    """Resize to `size` = (height, width). The default, "bilinear", does not antialias; "triangular" does.

    On an axis that goes from n pixels to m, output i lies at p = (i + 0.5) * n / m - 0.5, and pixel j at t = |j - p|.

    "nearest"     pixel floor(p + 0.5), as OpenCV's INTER_NEAREST_EXACT
    "bilinear"    the weight 1 - t, up to t = 1
    "bicubic"     Keys's cubic with a = -0.5, up to t = 2
    "triangular"  1 - t, up to t = 1
    "lanczos"     sinc(t) * sinc(t / 3), up to t = 3
    "gaussian"    exp(-4 t^2), up to and including t = 1

    The last three antialias: on an axis that shrinks, t is divided by n / m. Weights are divided by their sum, and
    beyond the picture its edge repeats. Integers are rounded once, ties to even, and saturate. Floats keep their range,
    overshoot included.

    With `rpp_compat`, floats are cut to 0..1, except by "nearest"; "bilinear" reads the last but one row and column in
    place of the last; and "gaussian" takes ceil(2 r) taps from ceil(p - r) on, with r = max(n / m, 1).
    """
    return _resized(src, size, interpolation, rpp_compat)


@image_op(depths=MOVED_DEPTHS, keeps_range=True)
def resize_crop_mirror(
    src: Image,
    *,
    size: Planned = _SIZE,
    mirror: Planned = flag(planned=True),
    interpolation: str = _INTERPOLATION,
    rpp_compat: bool = RPP_COMPAT,
) -> Expr:
    """Crop to `roi`, `resize` to `size` = (height, width), and then with `mirror` reverse the columns.

    The edge that repeats is that of the `roi`. Filters, rounding and `rpp_compat` are as in `resize`, and floats keep
    their range.
    """
    return _resized(src, size, interpolation, rpp_compat, mirror)


@planned_by(NormalizeOp)
def resize_mirror_normalize(
    src: Image,
    *,
    size: Planned = _SIZE,
    mean: Expr = real(size=PER_CHANNEL),
    std_dev: Expr = above(0, size=PER_CHANNEL),
    mirror: Planned = flag(planned=True),
    interpolation: str = _INTERPOLATION,
    rpp_compat: bool = RPP_COMPAT,
) -> Unscaled:
    """(v - mean) / std_dev for each channel, with `mean` and `std_dev` in levels, 0..255, also for a float picture.

    v is the unrounded and unclamped `resize_crop_mirror`, in levels. So one picture gives the same numbers at every
    depth; multiply torchvision's statistics by 255. Without `dtype`, the result has the depth of `out`, or else is F32
    for an integer picture. A float result is not clamped. An integer one is rounded, ties to even, and saturates; I8
    stores it less 128.

    With `rpp_compat`, the filters are RPP's, as in `resize`, and a float result of a float picture is divided by 255.
    If every sample has it, the default depth is the input's.
    """
    scale = 255 if rpp_compat and src.format.is_float and src.output.is_float else 1
    return Unscaled((_resized(src, size, interpolation, rpp_compat, mirror) - mean) * (1 / (std_dev * scale)))


hq_resize = ResizeOp(hq_resize_geometry.hq_resize).public()


def _plain_resize(src: Image, *, size: Planned = _SIZE, interpolation: str = _INTERPOLATION) -> Expr:
    return src.resized(_FILTERS[interpolation], size)


@planned_by(PixelateOp, resize=ImageOp(_plain_resize, depths=MEASURED_DEPTHS, keeps_range=True))
def pixelate(src: tuple[int, int], *, pixelation_percentage: float = real(0, 100, planned=True)) -> list[int]:
    """Make blocks: `pixelation_percentage` is how much of each side is lost, so 87.5 gives blocks of 8 x 8.

    A side of n pixels shrinks to max(floor(n * (100 - pixelation_percentage) / 100), 1) by the "bilinear" of `resize`,
    and grows again by its "nearest". Integers are rounded, ties to even. Floats keep their range, but `rpp_compat` cuts
    them to 0..1.
    """
    return [max(int(side * (100.0 - pixelation_percentage) // 100), 1) for side in src]
