"""RPP's functions of tensors of any rank. They do not all heed strides, so a call has samples of one shape."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from augsuite.implementations.rpp.definitions import RpptBroadcastMode
from augsuite.implementations.rpp.library import MOST_AXES, Layout, describe_generic
from augsuite.implementations.rpp.table import (
    Argument,
    Depths,
    Difference,
    Once,
    Op,
    Part,
    Remark,
    Suite,
    integers,
    kept,
    same_shapes,
)

_TO_FLOAT = (*kept("float32", "float16"), ("uint8", "float32"), ("int8", "float32"))
_INTEGERS = kept("uint8", "int8", "uint16", "int16", "uint32", "int32")
_FLOATS = kept("float32", "float16")


def _tensors(part: Part) -> tuple[object, ...]:
    if part.target.array.ndim - 1 > MOST_AXES:
        raise NotImplementedError(f"RPP takes at most {MOST_AXES} axes")
    layout = Layout.NDHWC if part.target.array.ndim == 5 else Layout.NHWC
    sources, target = [source.array for source in part.sources], part.target.array
    return *sources, *(describe_generic(source, layout) for source in sources), target, describe_generic(target, layout)


def _boxes(part: Part) -> tuple[object, ...]:
    return tuple(source.boxes() for source in part.sources)


def _statistics(part: Part) -> tuple[object, ...]:
    """The means, the deviations, and which of them it is to work out."""
    params, (count, *shape) = part.params[0], part.source.array.shape
    size = math.prod(side for axis, side in enumerate(shape) if not params["axis_mask"] >> axis & 1)
    given = params["mean"], params["std_dev"]
    mean, std_dev = (np.resize(np.float32(0 if values is None else values), count * size) for values in given)
    if given[1] is not None:
        part.overwritten.append((std_dev, std_dev.copy()))
    return mean, std_dev, (given[0] is None) | (given[1] is None) << 1


def _op(*arguments: Argument, **fields: Any) -> Op:
    return Op((_tensors, *arguments, _boxes), alike=same_shapes, **fields)


def _broadcast_mode(part: Part) -> RpptBroadcastMode:
    first, second = (source.array.shape for source in part.sources)
    return RpptBroadcastMode.RPP_BROADCAST_DISABLE if first == second else RpptBroadcastMode.RPP_BROADCAST_ENABLE


def _operator(depths: Depths) -> Op:
    return _op(_broadcast_mode, depths=depths, known_with_host=False)


_OPS = {
    "concat": _op(Once("axis", int)),
    "log": _op(depths=_TO_FLOAT, fault="most zeros and negative values give NaN"),
    "log1p": _op(depths=[("int16", "float32")]),
    "normalize": _op(
        *(Once("axis_mask", int), _statistics, Once("scale"), Once("shift")),
        depths=_TO_FLOAT,
        shared=["mean", "std_dev"],
        differences=[Difference("it adds the sums of rows one after another", convention={"sums": "running"})],
        fault="with a given deviation alone it multiplies by it",
        unfit=[Remark("from integers it writes nothing", lambda facts: "int" in facts["dtype"])],
    ),
    **{f"tensor_{name}_tensor": _operator(_INTEGERS) for name in ("and", "or", "xor")},
    **{f"tensor_{name}_tensor": _operator(_FLOATS + _INTEGERS) for name in ("add", "subtract", "multiply")},
    "tensor_divide_tensor": _operator([*_FLOATS, *((source, "float32") for source, _ in _INTEGERS)]),
    "transpose": _op(Once("perm", integers)),
}

SUITE = Suite(_OPS)
