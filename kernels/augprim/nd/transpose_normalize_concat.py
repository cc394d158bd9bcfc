"""Ops that reorder axes, normalize over some of them, or concatenate along one."""

from __future__ import annotations

from typing import Any

from augprim.batches.formats import USUAL_DEPTHS
from augprim.calls.op import planned_by
from augprim.calls.ops.nd import ConcatOp, NormalizeOp, TransposeOp, double_float
from augprim.calls.parameters import integer


@planned_by(TransposeOp, depths=USUAL_DEPTHS)
def transpose(src: Any, *, perm: Any = integer(0, planned=True)) -> None:
    """Axis k of the result is axis `perm[k]` of `src`. The result is contiguous."""


@planned_by(NormalizeOp, depths=USUAL_DEPTHS, rpp_compat=True)
def normalize(
    src: Any,
    *,
    axis_mask: int = integer(1, planned=True),
    mean: Any = double_float(default=None),
    std_dev: Any = double_float(0, default=None),
    scale: float = double_float(default=1),
    shift: float = double_float(default=0),
) -> None:
    """(src - mean) * scale / std_dev + shift, over the axes of `axis_mask`, a bit mask: 1 is axis 0, 2 is axis 1.

    U8, I8 and F32 give F32, and F16 gives F16. With `rpp_compat` an I8 value v stands for v + 128.

    A statistic that is None is computed for each sample, in float64, over each axis k whose bit 2^k is set. The
    deviation is divided by the count, has no epsilon, and is taken about `mean` even if that is given. Where a computed
    deviation is 0 the result is `shift`; where a given one is, it is src - mean + shift.

    A given statistic is a number, or an array of the sample's shape with the reduced axes dropped or of size 1.
    A list, a tuple or a Batch has one for each sample.
    """


@planned_by(ConcatOp, depths=USUAL_DEPTHS)
def concat(src: Any, src2: Any, *, axis: int = integer(0, planned=True)) -> None:
    """Each sample of `src`, then that of `src2`, along `axis`. Their sizes may differ on that axis only."""
