"""Plans volume ops in which a voxel depends on other planes: filters, and maps on a channel's own scale."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from augprim.batches.formats import F32
from augprim.batches.placement import Placement
from augprim.calls.ops.by_sample import (
    Made,
    Pass,
    Planner,
    Shape,
)
from augprim.calls.ops.voxel import VolumeOp, Volumes
from augprim.calls.parameters import Number, check_count, to_python
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel.volume_boxes import VolumeBox
from augprim.compiler.kernel.work import Kind
from augprim.compiler.kinds.channel_scaling import POINTS, ChannelScaling, Scale
from augprim.compiler.kinds.separable import Separable, Taps

_WEIGHTS_KEPT = 256


def _planner(kernel: Kind, volumes: Volumes, form_of: Callable[..., VolumeBox], **more: Any) -> Planner:
    """`form_of` takes a sample's index, the settings that vary besides `roi`, and the fields of a `VolumeBox`."""
    pass_, format_, result_size = Pass(kernel), volumes.format, kernel.output.dtype.itemsize
    size, interleave, planes = format_.dtype.itemsize, format_.interleave, range(format_.planes)

    def rule(sample: int, shape: Shape, roi: Shape | None, *others: Any) -> Made:
        box = volumes.region(sample, shape, roi)
        form = form_of(sample, *others, (*box.extents, interleave), box.pitch // size, box.slice_pitch // size)
        plane = form.size * result_size
        return volumes.shape(box.extents), [(pass_, (box.offset + n * box.plane, n * plane), form) for n in planes]

    return volumes.planner(rule, kernel.output.dtype, **more)


class SeparableOp(VolumeOp):
    """Its function gets one axis's value of its number, and returns that axis's weights. `border` is not passed."""

    def __init__(self, function: Callable[..., list[float]]) -> None:
        super().__init__(function)
        name = self.parameters[0].name
        self.varying += (name,)
        self._weights = functools.lru_cache(_WEIGHTS_KEPT)(lambda value: tuple(function(None, **{name: value})))

    def planner(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        volumes, (number, border) = self.checked(sources[0]), self.parameters
        assert isinstance(number, Number)
        borders = self.each(border.name, settings, len(sources[0].offsets))

        def form_of(sample: int, values: tuple[float, ...], extents: Shape, row: int, plane: int) -> Taps:
            return Taps(extents, row, plane, tuple(map(self._weights, values)), borders[sample])

        read = self.reading(**{number.name: functools.partial(_by_axis, number, dataclasses.replace(number, size=3))})
        return _planner(Separable(volumes.format.dtype, volumes.format.interleave), volumes, form_of, read=read)


class ScalingOp(VolumeOp):
    """Its function sees a value as `Scaled`. With `gives_floats`, the result of integers is F32."""

    def __init__(self, function: Callable[..., Expr], scale: Scale, gives_floats: bool = False) -> None:
        super().__init__(function)
        self._scale, self._gives_floats = scale, gives_floats
        self._kernel = functools.cache(self._traced)

    def planner(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        volumes = self.checked(sources[0])
        kernel = self._kernel(volumes.format.dtype, volumes.format.interleave)
        return _planner(kernel, volumes, lambda _, *fields: VolumeBox(*fields))

    def _traced(self, dtype: np.dtype[Any], interleave: int) -> ChannelScaling:
        result = F32 if self._gives_floats and dtype.kind != "f" else dtype
        return ChannelScaling(dtype, result, interleave, self._scale, self.function(POINTS, **self.traced_numbers(1)))


def by_axis(low: float, high: float) -> Any:
    """Declare a number that may differ between the axes. A tuple is (z, y, x); other sequences go by sample."""
    return Number(FLOAT, low, high, planned=True)


def _by_axis(number: Number, vector: Number, value: Any, count: int) -> list[tuple[float, ...]]:
    """Check a number that is declared `by_axis`. `vector` is the same with a size of 3."""
    if type(value) in (float, int) and number.low <= value <= number.high:
        return [(value,) * 3] * count
    entries = value if isinstance(value, tuple) else to_python(number.name, value)
    if not isinstance(entries, list):
        return _by_axis(number, vector, [entries], 1) * count
    try:
        check_count(number.name, entries, count)
    except ValueError as error:
        raise ValueError(f"{error}; a tuple (z, y, x) gives one for each axis") from None
    rows = [row if isinstance(row, list) else [row] * 3 for row in [to_python(number.name, each) for each in entries]]
    return vector.each(rows, count)
