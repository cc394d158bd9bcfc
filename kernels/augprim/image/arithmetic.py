"""Arithmetic on two images."""

from __future__ import annotations

import math

from augprim.calls.image_op import image_op
from augprim.compiler.expr import Expr
from augprim.compiler.maths import atan2
from augprim.compiler.tracer import Image


@image_op()
def phase(src: Image, src2: Image) -> Expr:
    """The angle atan2(src, src2), with a right angle at level 255; 0 where both are 0."""
    return atan2(src, src2) * (510 / math.pi)
