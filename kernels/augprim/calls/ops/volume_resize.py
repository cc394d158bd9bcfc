"""Plans `hq_resize` of volumes. One pass resamples the planes and one the depth, with float32 between."""

from __future__ import annotations

import dataclasses
import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augprim.batches import size_limits
from augprim.batches.formats import F32, MOVED_DEPTHS, ONE_CHANNEL, U8, Format, is_label
from augprim.batches.placement import ALIGNMENT, Ints, Placement
from augprim.calls.op import through_buffer
from augprim.calls.ops import hq_resize, voxel
from augprim.calls.ops.by_sample import Arguments, Made, Pass, Planner, Shape
from augprim.calls.ops.hq_resize import ResizeOp
from augprim.calls.ops.voxel import Box, VolumeOp, Volumes
from augprim.calls.parameters import INT_MAX, Number
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece
from augprim.compiler.kernel.columns import clamped, largest
from augprim.compiler.kernel.resize_filters import Filters
from augprim.compiler.kernel.work import AXIS, VIEW, Launch

_GREY = Format(ONE_CHANNEL, U8)
_pack_piece = columns.packer(f"q4d3q4d3q{2 * VIEW.itemsize // 8}q")  # the sample, its axes and two views
# The result's sides and the axes of two pictures, as `host.geometry` writes them.
_PICTURES, _PIECES = struct.Struct("8xqq16xq"), struct.Struct(f"8x4d3q4d3q{2 * VIEW.itemsize}x" * 2)


class _Axis(NamedTuple):
    """One `AXIS`, in plain numbers."""

    first: float
    step: float
    centre: float
    sharpness: float
    taps: int
    limit: int
    filter: int


_Scaled: TypeAlias = tuple[Shape, Filters | None, tuple[Any, ...]]  # the result's sides, and the axes z, y and x


class VolumeResizeOp(VolumeOp):
    common = ResizeOp.common
    positional = ResizeOp.positional
    varying = ("size", "resize_shorter", "resize_longer", "roi")
    depths = MOVED_DEPTHS

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._planar = ResizeOp(function)
        named = {each.name: each for each in self.parameters if isinstance(each, Number)}
        self._size, self._roi = dataclasses.replace(named["size"], size=3), dataclasses.replace(named["roi"], size=6)

    def output_layout(self, source: str | None, wanted: Any) -> str:
        return self._planar.output_layout(source, wanted)

    def planner(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        source, output = self.checked(sources[0]), Volumes(self._planar.output_format(sources, settings))
        passes = functools.cache(lambda filters, depth_first: _BothPasses(filters, source, output, depth_first))
        # This checks all the options, so that generated code may take them for granted.
        groups = self._planar.scaling(sources[0].shapes[:, source.sides], settings).groups
        stretches = isinstance(settings["mode"], str) and settings["mode"] in ("default", "stretch")
        scale = None
        if len(groups) == 1 and stretches and settings["max_size"] is None:
            scale = _scaler(groups[0][0], bool(settings["subpixel_scale"]))

        def read(shapes: Sequence[Shape] | Ints, values: Arguments) -> Sequence[Any]:
            named = dict(zip(self.settings, values, strict=True))
            if isinstance(shapes, np.ndarray):
                return self._by_definition(shapes[:, source.sides], named)
            sides = [shape[source.sides] for shape in shapes]
            if scale and (found := self._quickly(scale, sides, named)):
                return list(zip(*found, strict=True))
            return [
                columns.Each(each).listed
                for each in self._by_definition(np.array(sides, np.int64).reshape(-1, 3), named)
            ]

        def rule(sample: int, shape: Shape, extents: Shape, filters: Filters | None, fields: Sequence[Any]) -> Made:
            axes = tuple(map(_Axis._make, fields))
            if filters is None:
                return output.shape(extents), []
            # The order is that which has the smaller buffer between the passes.
            planes, rows = _inputs_read(axes[0], extents[0]), _inputs_read(axes[1], extents[1])
            depth_first = rows[1] * extents[0] * (axes[2].limit + 1) < planes[1] * extents[1] * extents[2]
            form = shape[source.sides], extents, axes, *(rows if depth_first else planes)
            return output.shape(extents), [(passes(filters, depth_first), None, form)]

        return output.planner(rule, read=read)

    def _by_definition(self, sides: Ints, settings: dict[str, Any]) -> tuple[Ints, list[Filters | None], Any]:
        """Return each field of `_Scaled` for all samples."""
        extents, groups = self._planar.scaling(sides, settings)
        chosen, axes = np.zeros(len(sides), np.int64), np.zeros((len(sides), 3), AXIS)
        for number, (_, members, own) in enumerate(groups, 1):
            chosen[members], axes[members] = number, own
        filters = [None, *(group[0] for group in groups)]
        return extents, list(map(filters.__getitem__, chosen.tolist())), axes

    def _quickly(self, scale: Callable[..., Any], sides: Sequence[Shape], settings: dict[str, Any]) -> Any:
        """Do as `_by_definition` if `size` has all three extents, so that the axes are independent. Else give None."""
        if settings["size"] is None or settings["resize_shorter"] is not None or settings["resize_longer"] is not None:
            return None
        try:
            sizes = self._size.each(settings["size"], len(sides))
            found = list(map(scale, sides, sizes, self._roi.each(settings["roi"], len(sides))))
        except (TypeError, ValueError):
            return None
        return found if all(found) else None


@functools.cache
def _scaler(filters: Filters, subpixel: bool) -> Callable[..., _Scaled | None]:
    """Make a function that works out a volume's axes by generated code, as those of a plane and of a row of pixels."""
    from augprim.host import geometry

    find, recipe = geometry.scaler(), geometry.scaling_recipe(_GREY, _GREY, filters, "stretch", subpixel=subpixel)

    def scale(sides: Shape, size: Sequence[float], roi: Sequence[float] | None) -> _Scaled | None:
        table = struct.pack("8q", 1, sides[1], sides[2], 1, 1, sides[0], 0, 0)
        rois = roi and ((roi[0], roi[1], roi[3], roi[4]), (roi[2], 0, roi[5], 1))
        if not (all(size) and (found := find(recipe, (table,), None, rois, (size[1:], (1, size[0])), False))):
            return None
        (height, width, depth), fields = _PICTURES.unpack_from(found[0]), _PIECES.unpack(found[2])
        return (depth, height, width), filters, (fields[14:21], fields[7:14], fields[:7])

    return scale


def _inputs_read(axis: _Axis, outputs: int) -> tuple[int, int]:
    """Return the first input that the outputs read, and how many. One to spare on each side covers any rounding."""
    ends = axis.first, axis.first + axis.step * (outputs - 1)
    low = clamped(math.floor(min(ends)) - 1, 0, axis.limit)
    return low, clamped(math.floor(max(ends)) + axis.taps, 0, axis.limit) - low + 1


class _BothPasses(Pass):
    """A form has the sides of the source and of the result, the axes, and which rows or planes the second pass reads.

    The first skips the others.
    """

    def __init__(self, filters: Filters, source: Volumes, output: Volumes, depth_first: bool) -> None:
        is_moved = is_label(source.format.dtype)
        filter_ = filters.joined if is_moved else filters.open  # the open one weighs even one tap
        between = source if is_moved else Volumes(Format(source.format.layout, F32))
        gain = hq_resize.gain_between(source.format, output.format)
        first = hq_resize.variant_of(filter_, source.format, between.format, 1.0).flattening
        super().__init__((first, hq_resize.variant_of(filter_, between.format, output.format, gain).flattening))
        self._volumes, self._depth_first = (source, between, output), depth_first

    def prepare(self, pieces: Sequence[Piece], device: str) -> Launch:
        (source, between, output), planes, end = self._volumes, 0, 0
        firsts, seconds = [], []
        for sample, (read, written), (whole, extents, (z, y, x), skipped, kept) in pieces:
            if (longest := largest(*whole, *extents)) > size_limits.LONGEST_STAGED_SIDE:
                size_limits.check_staged_sides(np.array(longest))
            if self._depth_first:
                box = source.box(whole, (0, skipped, 0), (whole[0], kept, whole[2]))
                held = between.box((extents[0], kept, whole[2]))
            else:
                box, held = source.box(whole, (skipped, 0, 0), (kept, *whole[1:])), between.box((kept, *extents[1:]))
            if largest(box.plane, held.plane) * source.planes > INT_MAX:
                raise ValueError(
                    "src is too large: hq_resize takes volumes under 2 GiB, also in float32 between its passes"
                )
            result, planes = output.box(extents), planes + columns.total(held.depth, sample)
            voxel.check_tall(largest(result.depth * result.height), largest(result.width))
            at, end = columns.end_to_end(-(-held.plane * source.planes // ALIGNMENT) * ALIGNMENT, sample, end)
            if self._depth_first:
                firsts.append(_through_planes(sample, read, box, at, held, z))
                seconds.append(_within_planes(sample, at, held, written, result, x, _from(y, skipped, kept)))
            else:
                firsts.append(_within_planes(sample, read, box, at, held, x, y))
                seconds.append(_through_planes(sample, at, held, written, result, _from(z, skipped, kept)))
        size_limits.check_count(planes, "planes")
        first = voxel.launch_on_planes(self.kernel[0], firsts, device)
        second = voxel.launch_on_planes(self.kernel[1], seconds, device)
        return through_buffer(
            [(first, second)], Placement.of_table(struct.pack("2q", end, 0), end, U8, None, device, 1)
        )


def _from(axis: _Axis, skipped: int, kept: int) -> _Axis:
    first, step, centre, sharpness, taps, _, filter_ = axis
    return _Axis(first - skipped, step, centre - skipped, sharpness, taps, kept - 1, filter_)


def _within_planes(sample: int, read: int, source: Box, written: int, target: Box, x: _Axis, y: _Axis) -> bytes:
    views: list[int] = []
    for at, box in ((read, source), (written, target)):
        views += at + box.offset, box.pitch, box.plane, box.width, box.height, 0, 0, 0, box.depth, box.slice_pitch
    return _pack_piece(sample, *x, *y, *views)


def _through_planes(sample: int, read: int, source: Box, written: int, target: Box, z: _Axis) -> bytes:
    """Take a box as one picture, whose rows are the box's rows of each plane, end to end. That axis only copies."""
    views: list[int] = []
    for at, box in ((read, source), (written, target)):
        views += at + box.offset, box.slice_pitch, box.plane, box.width * box.height, box.depth, 0, 0, 0, 1, 0
    return _pack_piece(sample, 0, 1, 0, 0, 1, target.width * target.height - 1, 0, *z, *views)
