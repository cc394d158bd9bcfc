"""Ops that reorder axes, or work along some of them."""

from __future__ import annotations

from typing import Any

from augprim.calls.ops.nd_axes import normalize_op, precise, transpose_op
from augprim.calls.parameters import integer


@transpose_op
def transpose(src: Any, *, perm: Any = integer(0, planned=True)) -> None:
    """Axis k of the result is axis `perm[k]` of `src`. The result is contiguous."""


@normalize_op
def normalize(
    src: Any,
    *,
    axis_mask: int = integer(1, planned=True),
    mean: Any = precise(default=None),
    std_dev: Any = precise(0, default=None),
    scale: float = precise(default=1),
    shift: float = precise(default=0),
) -> None:
    """(src - mean) * scale / std_dev + shift. U8, I8 and F32 give F32, and F16 gives F16; I8 stands for src + 128.

    A statistic that is None is computed for each sample over the axes whose bits are set in `axis_mask`: bit k is
    axis k. The deviation is divided by the count, and taken about `mean` even if that is given. Where a computed
    deviation is 0 the result is `shift`; where a given one is, it is src - mean + shift.

    A given statistic is a number, or an array of the sample's shape with the reduced axes dropped or of size 1.
    A list, a tuple or a Batch has one for each sample.
    """
