"""Functions of the square window around each pixel."""

from __future__ import annotations

import functools
import operator

from augprim.calls.image_op import image_op
from augprim.calls.parameters import choice
from augprim.compiler.expr import Expr
from augprim.compiler.tracer import Image

_ODD_SIZE = choice(*range(1, 32, 2))
_BORDER = choice("replicate", "constant", default="replicate")


def _total(values: list[Expr]) -> Expr:
    total: Expr = functools.reduce(operator.add, values)
    return total


@image_op()
def box_filter(src: Image, *, kernel_size: int = _ODD_SIZE, border: str = _BORDER) -> Expr:
    """The mean of the window, `kernel_size` (odd, 1..31) a side.

    Outside the image, `border` "replicate" repeats the edge and "constant" is black.
    """
    return src.window(kernel_size, border, _total, lambda columns: _total(columns) / kernel_size**2)
