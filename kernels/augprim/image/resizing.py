"""Ops that resample an image to another size."""

from __future__ import annotations

from augprim.calls.image_op import image_op
from augprim.calls.parameters import choice, flag, integer
from augprim.compiler.expr import Expr, maximum, select
from augprim.compiler.maths import exp, polynomial, sinc
from augprim.compiler.resampling import Filter
from augprim.compiler.tracer import Image, Planned


def _cubic(distance: Expr) -> Expr:
    far = abs(distance)
    return select(far <= 1, polynomial(far, (1, 0, -2.5, 1.5)), polynomial(far - 2, (0, 0, -0.5, -0.5)))


_FILTERS = {
    "nearest": Filter(0.5),
    "bilinear": Filter(1),
    "bicubic": Filter(2, _cubic),
    "lanczos": Filter(3, lambda t: select(abs(t) < 3, sinc(t) * sinc(t / 3), 0.0), antialias=True),
    "triangular": Filter(1, lambda t: maximum(1 - abs(t), 0), antialias=True),
    "gaussian": Filter(1, lambda t: exp(-4 * t * t), antialias=True),
}


@image_op()
def resize(
    src: Image,
    *,
    size: Planned = integer(1, size=2, planned=True),
    interpolation: str = choice(*_FILTERS, default="bilinear"),
    rpp_compat: Planned = flag(planned=True),
) -> Expr:
    """Resize to `size` = (height, width), with pixel centres aligned and the edge repeated.

    `interpolation` is "nearest", "bilinear" or "bicubic" (a = -0.5), which do not antialias, or "lanczos" (3 lobes),
    "triangular" or "gaussian", which do. With `rpp_compat`, "bilinear" stays off the last row and column, like RPP.
    """
    return src.resized(_FILTERS[interpolation], size, rpp_compat if interpolation == "bilinear" else None)
