"""Two arrays as one."""

from __future__ import annotations

from typing import Any

import numpy as np

from augprim.batches.formats import DEPTHS
from augprim.batches.placement import Placement
from augprim.batches.strided_launch import OUT, Operand, copying, launches
from augprim.calls.op import Plan
from augprim.calls.ops.arrays import ArrayOp, place
from augprim.calls.ops.elementwise import planned_by
from augprim.calls.parameters import Number, integer
from augprim.compiler.expr.primitives import INT


class _Concat(ArrayOp):
    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        first, second = sources
        count, rank = first.shapes.shape
        if second.shapes.shape[1] != rank:
            raise ValueError(f"src2 has samples of rank {second.shapes.shape[1]}, but src has rank {rank}")
        axes = Number(INT, 0, rank - 1, name="axis").table(settings["axis"], count)
        joined = np.arange(rank) == axes
        if (wrong := ((first.shapes != second.shapes) & ~joined).any(axis=1)).any():
            index = int(wrong.argmax())
            raise ValueError(
                f"src2 has shape {tuple(second.shapes[index].tolist())} in sample {index}, but src has "
                f"{tuple(first.shapes[index].tolist())}: they may differ on axis {axes[index, 0]} only"
            )
        result = place(first.shapes + second.shapes * joined, first.dtype, first.device, out)
        kernel, start = copying(first.dtype), Operand.of(OUT, result)
        rest = start.moved(first.shapes[joined], axes[:, 0])
        head = launches(kernel, first.shapes, [Operand.of(0, first), start], first.device)
        return Plan(result, head + launches(kernel, second.shapes, [Operand.of(1, second), rest], first.device), 1)


@planned_by(_Concat, depths=tuple(DEPTHS))
def concat(src: Any, src2: Any, *, axis: int = integer(0, planned=True)) -> None:
    """Each sample of `src`, then that of `src2`, along `axis`. Their sizes may differ on that axis only."""
