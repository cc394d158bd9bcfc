"""Plans ops that sample volumes at computed positions. Their pieces are whole boxes."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augprim import backends
from augprim.batches import devices, size_limits
from augprim.batches.formats import DEPTHS, F32, Format, depth_name, layout_name
from augprim.batches.placement import Placement
from augprim.calls import regions
from augprim.calls.array_parameters import Grid
from augprim.calls.op import Plan, planned_by
from augprim.calls.ops.direct import Array, Direct, DirectOp, Sides, host_result
from augprim.calls.ops.image import place
from augprim.calls.ops.voxel import box_of, box_views, checked_extents
from augprim.calls.parameters import INT_MAX, Choice, groups_by_choice, real
from augprim.compiler import volume_tracer
from augprim.compiler.kernel.work import Table, Work
from augprim.compiler.kinds.volume_gather import VolumeGather

_SIDE = size_limits.LONGEST_STAGED_SIDE
_LABELS = ("bool", *(f"{kind}{bits}" for kind in "UI" for bits in (8, 16, 32, 64)))


class VolumeWarpOp(DirectOp):
    """Its function takes `size`, `interpolation` and, as its last number, `fill_value`."""

    rank = 4
    common = ("roi",)
    varying = ("roi", "size", "fill_value")

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._fill = dataclasses.replace(self.numbers[-1], derive=None)
        self.settings.append("fill_value")  # the plan checks it against the volume's type
        self._choices = [p for p in self.parameters if isinstance(p, Choice)]
        self._traced = functools.cache(self._trace)

    def output_layout(self, source: str | None, wanted: Any) -> str | None:
        return source

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        volumes, *grids = sources
        name, count = self.inputs[0], len(volumes.offsets)
        checked_extents(name, volumes, self.name, tuple(dict.fromkeys((*DEPTHS, *_LABELS))))
        self._check_fill(settings["fill_value"], count, volumes.dtype)
        views = [box_views(volumes, settings["roi"]), *(np.broadcast_to(box_views(grid), count) for grid in grids)]
        extents = np.stack([views[0][side] for side in ("depth", "height", "width")], axis=1)
        if settings["size"] is not None:
            extents = np.where(extents > 0, self.planned(settings, count)["size"], 0)
        formats = tuple(map(regions.format_of, sources))
        result = place(extents, formats[0], volumes.device, out)
        everything, launches = Work(np.arange(count), box_views(result), tuple(views)), []
        for chosen, members in groups_by_choice(self._choices, settings, count):
            kernel, work = self._traced(formats, chosen), everything.pick(members[result.sizes[members] > 0])
            if len(work):
                _check_limits(work)
                launches.append(backends.prepare(kernel, work, volumes.device))
        return Plan(result, launches, formats[0].channels)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        sides, chosen = Sides(arrays[0], self.rank), tuple(self.option(p.name, settings[p.name]) for p in self._choices)
        nodes = [lookup.shape[0] or 1 for lookup in self.lookups[: len(arrays) - 1]]
        formats = (sides.format, *(Format(layout_name(channels), F32) for channels in nodes))
        run, pixel_bytes = backends.direct(self._traced(formats, chosen)), sides.format.pixel_bytes

        def call(packed_params: bytes, volume: Array, *rest: Any) -> Array | None:
            *grids, roi, size, fill_value = rest
            self._check_fill(fill_value, 1, volume.dtype)
            box = box_of(sides.of(volume), pixel_bytes, roi)
            if box is None or [len(grid) for grid in grids] != nodes:
                return None
            extents = box.extents if size is None else self.option("size", size)
            grids = [devices.converted(grid, F32) for grid in grids]
            # A smaller input is also within the limit of its planes.
            if (
                any(each.nbytes > INT_MAX or max(each.shape) > _SIDE for each in (volume, *grids))
                or max(extents) > _SIDE
            ):
                return None
            if (result := host_result(sides.shape(extents), volume.dtype)) is not None:
                views = box, *[box_of(grid.shape[1:], F32.itemsize, None) for grid in grids]
                run((*views, box_of(extents, pixel_bytes, None)), packed_params, volume, *grids, result)
            return result

        return call

    def _check_fill(self, value: Any, count: int, dtype: np.dtype[Any]) -> None:
        (given,) = self._fill.slots(value, count, 1)
        if dtype.kind != "f":
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            if not all(low <= round(fill) <= high for fill in (given if isinstance(given, list) else [given])):
                raise ValueError(f"fill_value must be in {low}..{high}, as {dtype} stores it")

    def _trace(self, formats: tuple[Format, ...], chosen: tuple[Any, ...]) -> VolumeGather:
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
        return volume_tracer.trace(self.function, dict(zip(names, formats, strict=False)), arguments)


def _check_limits(work: Work) -> None:
    """Positions are float32, and offsets within an input's plane have 32 bits."""
    size_limits.check_staged_sides(*(view[side] for view in work.views for side in ("width", "height", "depth")))
    if max(map(_largest_plane, work.sources)) > INT_MAX:
        raise size_limits.LimitError("a packed volume, or a channel of a planar one, must be smaller than 2 GiB")


def _largest_plane(views: Table) -> int:
    return int((views["depth"] * views["slice_pitch"]).max())


def any_type(**options: Any) -> Any:
    """Declare a number that the function gets as a `volume_tracer.AnyType`."""
    return real(derive=volume_tracer.any_type_slots, derived=volume_tracer.ANY_TYPE_SLOTS, **options)


def grid(channels: int) -> Any:
    """Declare an optional volume of floats, of any size."""
    return Grid((channels, None, None, None), F32, default=None)


volume_warp_op = planned_by(VolumeWarpOp)
