"""The kind of kernel that maps the values of a volume, each channel on a scale that its own values set."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from augprim.batches.formats import ONE_CHANNEL, Format
from augprim.compiler import interpreter
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.array_boxes import ShapedWork
from augprim.compiler.kernel.volume_boxes import box_work, rounded_to

Scale: TypeAlias = Literal["range", "nonzero_moments"]


class Scaled(NamedTuple):
    """What the kernel's expression sees, as `leaves.point`s in this order."""

    stored: Expr
    position: Expr  # (stored - origin) / unit, worked out in float64; the factor is 0 where the unit is
    low: Expr  # the ends of the range; they mean nothing on the other scale
    high: Expr


POINTS = Scaled(*map(leaves.point, range(len(Scaled._fields))))


@dataclass(frozen=True, eq=False)
class ChannelScaling:
    """`value` of each stored number. Its work is `ShapedWork`, by `VolumeBox`es.

    Only finite values set a channel's scale. That of the "range" has its origin at the least, and its unit reaches to
    the greatest. That of "nonzero_moments" has the mean and the deviation of those that are not 0. Where no value
    counts, the unit is 0.

    Schedules sum the distances from a value that counts, and join means and squared deviations in a fixed order. So
    nothing large cancels, equal values have a deviation of exactly 0, and threads change no result.
    """

    schedule: ClassVar[str] = "channel_scaling"
    tabulate = box_work

    dtype: np.dtype[Any]
    result: np.dtype[Any]
    interleave: int
    scale: Scale
    value: Expr

    @property
    def inputs(self) -> tuple[Format, ...]:
        return (Format(ONE_CHANNEL, self.dtype),)

    @property
    def output(self) -> Format:
        return Format(ONE_CHANNEL, self.result)

    @functools.cached_property
    def text(self) -> str:
        head = f"scaling of {self.dtype} to {self.result} by {self.scale}, {self.interleave} side by side"
        return f"{head}\n{graph.listing([self.value])}"


def interpret(kernel: ChannelScaling, work: ShapedWork, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    source, target = interpreter.arrays_of(kernel, work, piece, bases)
    values = work.forms[piece].within(source).astype(np.float64).reshape(-1, kernel.interleave)
    low, high, origin, unit = np.array([_scale_of(kernel.scale, channel) for channel in values.T]).T
    with np.errstate(all="ignore"):
        points = values, (values - origin) * np.where(unit > 0, 1 / unit, 0), low, high

    def leaf(expr: Expr) -> Any:
        return points[expr.value] if expr.op == "point" else interpreter.parameter_value(expr, packed_params)

    target[0, 0] = rounded_to(interpreter.evaluate([kernel.value], leaf)[0], kernel.result).ravel()


def _scale_of(scale: Scale, values: Any) -> tuple[float, float, float, float]:
    counted = values[np.isfinite(values) & ((values != 0) | (scale == "range"))]
    if not counted.size:
        return 0, 0, 0, 0
    low, high = counted.min(), counted.max()
    if scale == "range":
        return low, high, low, high - low
    return low, high, low + (counted - low).mean(), (counted - low).std()
