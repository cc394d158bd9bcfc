"""Plans volume ops in which a voxel depends on other planes: filters, and maps on a channel's own scale."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augprim import backends
from augprim.batches.formats import DEPTHS, F32
from augprim.batches.placement import Placement
from augprim.calls import operands, regions
from augprim.calls.op import Plan
from augprim.calls.ops import voxel
from augprim.calls.ops.direct import Array, Direct, DirectOp, Sides, by_form, host_result
from augprim.calls.parameters import Choice, Number, check_count, to_python
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel.array_boxes import ShapedWork
from augprim.compiler.kernel.volume_boxes import VolumeBox
from augprim.compiler.kernel.work import VIEW, Kind
from augprim.compiler.kinds.channel_scaling import POINTS, ChannelScaling, Scale
from augprim.compiler.kinds.separable import Separable, Taps

_WEIGHTS_KEPT = 256


class _BoxOp(DirectOp):
    rank = 4
    common = ("roi",)
    varying: tuple[str, ...] = common
    depths = tuple(DEPTHS)

    def output_layout(self, source: str | None, wanted: Any) -> str | None:
        return source

    def interleave_of(self, volumes: Placement) -> int:
        """Check the input, and count the channels that lie side by side."""
        voxel.checked_extents(self.inputs[0], volumes, self.name, self.depths)
        return regions.format_of(volumes).interleave

    def plan_boxes(
        self, kernel: Kind, volumes: Placement, roi: Any, out: Placement | None, form: Callable[..., VolumeBox]
    ) -> Plan:
        """`form` takes a sample's index and the fields of a `VolumeBox`."""
        boxes, format_ = voxel.box_views(volumes, roi), regions.format_of(volumes)
        extents = np.stack((boxes["depth"], boxes["height"], boxes["width"]), axis=1)
        result = operands.place(format_.shapes(extents), kernel.output.dtype, volumes.layout, volumes.device, out)
        (filled,) = np.nonzero(extents.all(axis=1))
        if not len(filled):
            return Plan(result, [], 1)
        rows, planes = ((boxes[name] // volumes.dtype.itemsize).tolist() for name in ("pitch", "slice_pitch"))
        own = [form(n, (*extents[n].tolist(), format_.interleave), rows[n], planes[n]) for n in filled.tolist()]

        sample, forms = filled.repeat(format_.planes), [each for each in own for _ in range(format_.planes)]
        channel = np.arange(len(sample)) % format_.planes
        source, target = np.zeros((2, len(sample)), VIEW)
        source["width"], target["width"] = np.array([(each.span, each.size) for each in forms]).T
        for view, dtype in ((source, volumes.dtype), (target, result.dtype)):
            view["height"], view["pitch"] = 1, view["width"] * dtype.itemsize
        source["offset"] = boxes["offset"][sample] + channel * boxes["plane"][sample]
        target["offset"] = result.offsets[sample] + channel * target["pitch"]
        work = ShapedWork(sample, target, (source,), forms=forms)
        return Plan(result, [backends.prepare(kernel, work, volumes.device)], 1)

    def direct_boxes(self, kernel: Kind, sides: Sides, form: Callable[..., VolumeBox]) -> Direct:
        """`form` takes the fields of a `VolumeBox`, and the settings that vary besides `roi`."""
        run, format_, dtype = by_form(kernel), sides.format, kernel.output.dtype
        pixel_bytes, interleave, planes = format_.pixel_bytes, format_.interleave, format_.planes

        def call(packed_params: bytes, volume: Array, roi: Any, *others: Any) -> Array | None:
            if (box := voxel.box_of(sides.of(volume), pixel_bytes, roi)) is None:
                return None
            pitches = box.pitch // volume.itemsize, box.slice_pitch // volume.itemsize
            own = form((*box.extents, interleave), *pitches, *others)
            if (result := host_result(sides.shape(box.extents), dtype)) is not None:
                reads = range(box.offset, volume.nbytes, box.plane)
                run(own, packed_params, volume, result, reads, range(0, result.nbytes, result.nbytes // planes))
            return result

        return call


class SeparableOp(_BoxOp):
    """Its function gets one axis's value of its number, and returns that axis's weights. `border` is not passed."""

    def __init__(self, function: Callable[..., list[float]]) -> None:
        super().__init__(function)
        name = self.parameters[0].name
        self.varying += (name,)
        self._weights = functools.lru_cache(_WEIGHTS_KEPT)(lambda value: tuple(function(None, **{name: value})))

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (volumes,), (number, border) = sources, self.parameters
        assert isinstance(number, Number) and isinstance(border, Choice)
        kernel, count = Separable(volumes.dtype, self.interleave_of(volumes)), len(volumes.offsets)
        values, borders = _by_axis(number, settings[number.name], count), border.each(settings[border.name], count)

        def form(sample: int, extents: tuple[int, ...], row: int, plane: int) -> Taps:
            return Taps(extents, row, plane, tuple(map(self._weights, values[sample])), borders[sample])

        return self.plan_boxes(kernel, volumes, settings["roi"], out, form)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        sides, (number, choice) = Sides(arrays[0], self.rank), self.parameters
        assert isinstance(number, Number)
        border = self.option(choice.name, settings[choice.name])

        def form(extents: tuple[int, ...], row: int, plane: int, value: Any) -> Taps:
            values = [float(self.option(number.name, value))] * 3 if type(value) in (int, float) else None
            return Taps(extents, row, plane, tuple(map(self._weights, values or _by_axis(number, value, 1)[0])), border)

        return self.direct_boxes(Separable(sides.format.dtype, sides.format.interleave), sides, form)


class ScalingOp(_BoxOp):
    """Its function sees a value as `Scaled`. With `gives_floats`, the result of integers is F32."""

    def __init__(self, function: Callable[..., Expr], scale: Scale, gives_floats: bool = False) -> None:
        super().__init__(function)
        self._scale, self._gives_floats = scale, gives_floats
        self._kernel = functools.cache(self._traced)

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (volumes,) = sources
        kernel = self._kernel(volumes.dtype, self.interleave_of(volumes))
        return self.plan_boxes(kernel, volumes, settings["roi"], out, lambda _, *fields: VolumeBox(*fields))

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        sides = Sides(arrays[0], self.rank)
        return self.direct_boxes(self._kernel(sides.format.dtype, sides.format.interleave), sides, VolumeBox)

    def _traced(self, dtype: np.dtype[Any], interleave: int) -> ChannelScaling:
        result = F32 if self._gives_floats and dtype.kind != "f" else dtype
        return ChannelScaling(dtype, result, interleave, self._scale, self.function(POINTS, **self.traced_numbers(1)))


def by_axis(low: float, high: float) -> Any:
    """Declare a number that may differ between the axes. A tuple is (z, y, x); other sequences go by sample."""
    return Number(FLOAT, low, high, planned=True)


def _by_axis(number: Number, value: Any, count: int) -> list[list[float]]:
    entries = value if isinstance(value, tuple) else to_python(number.name, value)
    if not isinstance(entries, list):
        return _by_axis(number, [entries], 1) * count
    try:
        check_count(number.name, entries, count)
    except ValueError as error:
        raise ValueError(f"{error}; a tuple (z, y, x) gives one for each axis") from None
    rows = [row if isinstance(row, list) else [row] * 3 for row in (to_python(number.name, each) for each in entries)]
    table: list[list[float]] = dataclasses.replace(number, size=3).table(rows, count).tolist()
    return table
