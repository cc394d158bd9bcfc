"""Plans ops that sample volumes at computed positions. Their pieces are whole boxes."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augprim.batches import devices, size_limits
from augprim.batches.formats import DEPTHS, F32, Format, depth_name, layout_name
from augprim.batches.placement import Placement
from augprim.calls import regions
from augprim.calls.array_parameters import Grid
from augprim.calls.op import planned_by
from augprim.calls.ops.by_sample import (
    Array,
    Made,
    Pass,
    Planner,
    Shape,
)
from augprim.calls.ops.voxel import VolumeOp, Volumes
from augprim.calls.parameters import INT_MAX, Choice, real
from augprim.compiler import volume_tracer
from augprim.compiler.kernel.array_boxes import Piece
from augprim.compiler.kernel.columns import Each, largest
from augprim.compiler.kernel.work import Launch

_LABELS = ("bool", *(f"{kind}{bits}" for kind in "UI" for bits in (8, 16, 32, 64)))


class VolumeWarpOp(VolumeOp):
    """Its function takes `size`, `interpolation` and, as its last number, `fill_value`."""

    varying = ("roi", "size", "fill_value")
    depths = tuple(dict.fromkeys((*DEPTHS, *_LABELS)))

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._fill = dataclasses.replace(self.numbers[-1], derive=None)
        self.settings.append("fill_value")  # the plan checks it against the volume's type
        self._choices = [p for p in self.parameters if isinstance(p, Choice)]
        self._traced = functools.cache(self._trace)

    def planner(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        volumes, count, formats = (
            self.checked(sources[0]),
            len(sources[0].offsets),
            tuple(map(regions.format_of, sources)),
        )
        check_fill = functools.partial(self._check_fill, volumes.format.dtype)
        check_fill(settings["fill_value"], count)
        choices = zip(*[choice.each(settings[choice.name], count) for choice in self._choices], strict=True)
        passes, grid = Each([self._traced(formats, chosen) for chosen in choices]), Volumes(formats[-1])

        def rule(sample: int, shape: Shape, *rest: Any) -> Made:
            *nodes, roi, size, _ = rest
            box = volumes.region(sample, shape, roi)
            extents = (
                box.extents if size is None else [new if old else 0 for old, new in zip(box.extents, size, strict=True)]
            )
            views = box, *[grid.box(each[grid.sides]) for each in nodes], volumes.box(extents)
            return volumes.shape(extents), [(passes[sample], None, views)]

        return volumes.planner(rule, read=self.reading(fill_value=check_fill))

    def plain_table(self, table: Array) -> tuple[Array, str | None]:
        if table.dtype.kind not in "biuf" or not table.ndim:
            return table, None
        return devices.converted(table, F32), layout_name(len(table))

    def _check_fill(self, dtype: np.dtype[Any], value: Any, count: int) -> list[None]:
        (given,) = self._fill.slots(value, count, 1)
        if dtype.kind != "f":
            low, high = _range_of(dtype)
            if not all(low <= round(fill) <= high for fill in (given if isinstance(given, list) else [given])):
                raise ValueError(f"fill_value must be in {low}..{high}, as {dtype} stores it")
        return [None] * count

    def _trace(self, formats: tuple[Format, ...], chosen: tuple[Any, ...]) -> Pass:
        arguments: dict[str, Any] = {p.name: p.name for p in self._planned} | self.traced_numbers(1)
        arguments |= {p.name: option for p, option in zip(self._choices, chosen, strict=True)}
        arguments["fill_value"] = volume_tracer.AnyType(*arguments["fill_value"])
        if arguments["interpolation"] != "nearest" and depth_name(formats[0].dtype) not in DEPTHS:
            raise ValueError(
                f'{self.inputs[0]} has dtype {formats[0].dtype}, which takes interpolation="nearest": '
                f"{self.name} interpolates {', '.join(DEPTHS)}"
            )
        names = [*self.inputs, *(lookup.name for lookup in self.lookups)]
        arguments |= dict.fromkeys(names[len(formats) :])
        return _Gathering(volume_tracer.trace(self.function, dict(zip(names, formats, strict=False)), arguments))


class _Gathering(Pass):
    def prepare(self, pieces: Sequence[Piece], device: str) -> Launch:
        """Positions are float32, and offsets within an input's plane have 32 bits."""
        sides, spans = list[int](), []
        for _, _, views in pieces:
            for view in views:
                sides += view.depth, view.height, view.width
            for view in views[:-1]:
                spans.append(view.depth * view.slice_pitch)
        if (longest := largest(*sides)) > size_limits.LONGEST_STAGED_SIDE:
            size_limits.check_staged_sides(np.array(longest))
        if largest(*spans) > INT_MAX:
            raise size_limits.LimitError("a packed volume, or a channel of a planar one, must be smaller than 2 GiB")
        return super().prepare(pieces, device)


@functools.cache
def _range_of(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def any_type(**options: Any) -> Any:
    """Declare a number that the function gets as a `volume_tracer.AnyType`."""
    return real(derive=volume_tracer.any_type_slots, derived=volume_tracer.ANY_TYPE_SLOTS, **options)


def grid(channels: int) -> Any:
    """Declare an optional volume of floats, of any size."""
    return Grid((channels, None, None, None), F32, default=None)


volume_warp_op = planned_by(VolumeWarpOp)
