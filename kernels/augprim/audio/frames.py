"""Ops that pick or mix the frames of a clip."""

from __future__ import annotations

from typing import Any

import numpy as np

from augprim.batches.formats import F32
from augprim.batches.placement import Ints, Placement
from augprim.batches.strided_launch import OUT, Operand, copying, kernel_of, launches
from augprim.calls.op import Plan
from augprim.calls.ops.arrays import ArrayOp, place
from augprim.calls.ops.elementwise import planned_by
from augprim.calls.ops.slice_window import overlap
from augprim.calls.parameters import Choice, choice, flag, integer, real
from augprim.compiler.expr.expression import LEVELS, Expr, const, to_int
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kinds.elementwise import element


class _Slice(ArrayOp):
    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        frames, dtype = clips.shapes[:, :1], clips.dtype
        anchor, shape, padding = self.planned(settings, len(frames)).values()
        length, start, before, kept = (table[:, 0] for table in overlap(frames, anchor, shape, padding))
        if (wrong := (length == 0) & (clips.sizes > 0)).any():
            index = int(wrong.argmax())
            raise ValueError(
                f"anchor {anchor[index, 0]} and shape {shape[index, 0]} leave nothing of sample {index}, which has "
                f"{frames[index, 0]} frames; enable_padding=True would fill the window"
            )

        def shapes(frames: Ints) -> Ints:
            return np.concatenate((frames[:, None], clips.shapes[:, 1:]), axis=1)

        result = place(shapes(length), dtype, clips.device, out)
        target, fill = Operand.of(OUT, result), self.function(None, **self.traced_numbers(1))
        filling = kernel_of(fill if dtype == F32 else to_int(fill), (), dtype)
        steps = [
            *launches(
                copying(dtype), shapes(kept), [Operand.of(0, clips).moved(start), target.moved(before)], clips.device
            ),
            *launches(filling, shapes(before), [target], clips.device),
            *launches(filling, shapes(length - before - kept), [target.moved(before + kept)], clips.device),
        ]
        return Plan(result, steps if dtype == F32 else [_check_byte_fills, *steps], 1)


def _check_byte_fills(bases: tuple[int, ...], words: bytes, count: int) -> None:
    """The fill is the one run-time parameter, and only a plan knows the type that bounds it."""
    if not all(0 <= round(fill) <= LEVELS for fill in memoryview(words).cast("f")):
        raise ValueError(f"fill_value must be in 0..{LEVELS}, as uint8 stores it")


@planned_by(_Slice, depths=("F32", "U8"), ranks=(1, 2))
def slice(
    src: Any,
    *,
    anchor: int = integer(planned=True),
    shape: int = integer(1, planned=True),
    fill_value: Expr = real(default=0),
    enable_padding: bool = flag(planned=True),
) -> Expr:
    """`shape` frames from frame `anchor` on, with all their channels.

    Frames outside the clip are left out, or with `enable_padding` are `fill_value`, in the clip's own numbers.
    """
    return fill_value


class _PreEmphasis(ArrayOp):
    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        result = place(clips.shapes, F32, clips.device, out)
        (border,) = (p for p in self.parameters if isinstance(p, Choice))
        borders = np.array(border.each(settings[border.name], len(clips.shapes)), str)
        kernel = kernel_of(
            self.function(element(0, FLOAT), element(1, FLOAT), **self.traced_numbers(1)), (F32, F32), F32
        )
        values, target = Operand.of(0, clips), Operand.of(OUT, result)
        first, zero = np.minimum(clips.shapes, 1), (borders == "zero")[:, None]
        # A clip of one frame has the stride 0, and so reflects onto itself.
        outside = values.moved((borders == "reflect").astype(np.int64))
        steps = [
            *launches(kernel, clips.shapes - first, [values.moved(1), values, target.moved(1)], clips.device),
            *launches(kernel, first * ~zero, [values, outside, target], clips.device),
            *launches(copying(F32), first * zero, [values, target], clips.device),
        ]
        return Plan(result, steps, 1)


@planned_by(_PreEmphasis, ranks=(1,), derived=1)
def pre_emphasis_filter(
    src: Expr,
    previous: Expr,
    *,
    coeff: Expr = real(default=0.97),
    border_type: str = choice("zero", "clamp", "reflect", default="clamp"),
) -> Expr:
    """x[t] - coeff * x[t - 1], where x[-1] is 0 for "zero", x[0] for "clamp" and x[1] for "reflect"."""
    return src - coeff * previous


class _DownMixing(ArrayOp):
    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        frames, channels = clips.shapes[:, :1], clips.shapes[:, 1:].prod(axis=1, keepdims=True)
        if (wrong := (channels == 0) & (frames > 0)).any():
            raise ValueError(f"src has no channels in sample {wrong.argmax()}")
        result = place(frames, F32, clips.device, out)
        operands, steps = [Operand(0, clips.offsets, channels * F32.itemsize), Operand.of(OUT, result)], []
        for count in np.unique(channels[frames > 0]).tolist():
            kernel = kernel_of(self.function(element(0, FLOAT), const(float(count))), (F32,), F32, count)
            steps += launches(kernel, frames * (channels == count), operands, clips.device)
        return Plan(result, steps, 1)


@planned_by(_DownMixing, ranks=(1, 2), derived=1)
def down_mixing(src: Expr, channels: Expr, *, normalize_weights: bool = flag()) -> Expr:
    """The mean of the channels. Their weights are equal and add up to 1, so `normalize_weights` changes nothing."""
    return src / channels  # `src` is a frame's sum
