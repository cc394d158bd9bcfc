"""RPP's functions of volumes."""

from __future__ import annotations

from typing import Any

from augsuite.implementations.contract import is_packed
from augsuite.implementations.rpp.definitions import RpptRoi3DType
from augsuite.implementations.rpp.library import Layout, describe_generic
from augsuite.implementations.rpp.table import (
    FLOAT_ONLY,
    OWN_STREAM,
    SEED,
    Argument,
    Depths,
    Op,
    Part,
    Suite,
    constant,
    each,
    floats,
    integers,
    kept,
    slice_op,
    width_axis,
)
from augsuite.references import Array

_WITH_U8 = kept("uint8", "float32")
# It steps through the output's channels by the input's stride, which its own runner makes the same.
_PLANAR = ("PLN3",)


def _layout(layout: str | None) -> Layout:
    return Layout.NDHWC if is_packed(layout) else Layout.NCDHW


def _tensors(part: Part) -> tuple[object, ...]:
    source, target, layout = part.source.array, part.target.array, _layout(part.layouts[0])
    return source, describe_generic(source, layout), target, describe_generic(target, layout)


def _rois(part: Part) -> Array:
    sides = (s.shape[2::-1] if is_packed(part.layouts[0]) else s.shape[:0:-1] for s in part.source.samples)
    return integers([roi or (0, 0, 0, *own) for roi, own in zip(part.rois, sides, strict=True)])


def _op(*arguments: Argument, depths: Depths = FLOAT_ONLY, **fields: Any) -> Op:
    return Op((_tensors, *arguments, _rois, constant(RpptRoi3DType.XYZWHD)), depths, equal_slots=_PLANAR, **fields)


_OPS = {
    "add_scalar": _op(each("add")),
    "flip_voxel": _op(
        *(each(name, int) for name in ("horizontal", "vertical", "depth")),
        depths=_WITH_U8,
        fault="a flip in depth ignores the ROI's z",
    ),
    "fused_multiply_add_scalar": _op(*floats("mul", "add")),
    "gaussian_noise_voxel": _op(
        *floats("mean", "std_dev"),
        SEED,
        depths=_WITH_U8,
        differences=[OWN_STREAM],
        fault="it scales two of three channels' noise, and in U8 the ends of rows wrap",
    ),
    "multiply_scalar": _op(each("mul")),
    "slice": slice_op(_layout, equal_slots=_PLANAR),
    "subtract_scalar": _op(each("subtract")),
}

SUITE = Suite(_OPS, width_axis)
