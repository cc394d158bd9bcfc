"""Plans volume ops. To the kernels a volume is one tall image, and each plane a rectangle of it."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches import size_limits
from augprim.batches.formats import DEPTHS, LAYOUTS, MOVED_DEPTHS, Format
from augprim.batches.placement import Placement
from augprim.calls import operands, regions
from augprim.calls.op import planned_by
from augprim.calls.ops import image_rectangles
from augprim.calls.ops.by_sample import (
    OUT,
    Array,
    Made,
    Pass,
    Planner,
    Reader,
    SampleOp,
    Shape,
    Step,
    window,
)
from augprim.calls.parameters import INT_MAX, Number
from augprim.compiler import tracer
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.primitives import INT
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW, Launch
from augprim.compiler.passes.flatten import Flattening

_ROI = Number(INT, 0, INT_MAX, default=None, size=6, name="roi")
_pack_piece = columns.packer(f"q{PIECE_HEAD - 8}x{2 * VIEW.itemsize // 8}q")  # the sample, and two views


class Box(NamedTuple):
    """One `VIEW`, in plain integers."""

    offset: int
    pitch: int
    plane: int
    width: int
    height: int
    left: int
    top: int
    front: int
    depth: int
    slice_pitch: int

    @property
    def extents(self) -> tuple[int, int, int]:
        return self.depth, self.height, self.width


class Volumes:
    """Says where the sides lie in the shapes of one format's volumes, and makes views of them."""

    def __init__(self, format_: Format) -> None:
        self.format, self.pixel_bytes, self.planes = format_, format_.pixel_bytes, format_.planes
        is_packed, channels = LAYOUTS[format_.layout].is_packed, (format_.channels,)
        self.sides = slice(3) if is_packed else slice(1, 4)
        self._before: Shape = () if is_packed else channels
        self._after: Shape = channels if is_packed else ()

    def shape(self, sides: Sequence[int]) -> Shape:
        return (*self._before, *sides, *self._after)

    def box(self, whole: Sequence[int], start: Sequence[int] = (), extents: Sequence[int] | None = None) -> Box:
        pitch = whole[2] * self.pixel_bytes
        (d, h, w), (z, y, x), slice_pitch = extents or whole, start or (0, 0, 0), whole[1] * pitch
        offset = z * slice_pitch + y * pitch + x * self.pixel_bytes if start else 0
        return Box(offset, pitch, whole[0] * slice_pitch, w, h, x, y, z, d, slice_pitch)

    def region(self, sample: int, shape: Shape, roi: Shape | None) -> Box:
        """Check `roi`, and view that box of a volume, or all of it. An empty volume stays as it is."""
        depth, height, width = whole = shape[self.sides]
        if roi is None or 0 in whole:
            return self.box(whole)
        x, y, z, w, h, d = roi
        if not (w and h and d and x + w <= width and y + h <= height and z + d <= depth):
            raise ValueError(
                f"roi {roi} must be a box (x, y, z, w, h, d) of at least one voxel inside sample {sample}, which is "
                f"{width} wide, {height} high and {depth} deep"
            )
        return self.box(whole, (z, y, x), (d, h, w))

    def planner(self, rule: Callable[..., Made], dtype: np.dtype[Any] | None = None, **more: Any) -> Planner:
        return Planner(rule, self.format.dtype if dtype is None else dtype, VolumeOp.rank, self.format.layout, **more)


class VolumeOp(SampleOp):
    rank = 4
    common: tuple[str, ...] = ("roi",)
    varying = common
    depths: tuple[str, ...] = tuple(DEPTHS)

    def output_layout(self, source: str | None, wanted: Any) -> str | None:
        return source

    def reader(self, name: str) -> Reader:
        return _ROI.each if name == "roi" else super().reader(name)

    def checked(self, volumes: Placement) -> Volumes:
        name = self.inputs[0]
        if volumes.layout is None or volumes.shapes.shape[1] != self.rank:
            raise ValueError(f"{name} must hold volumes: samples of rank 4, in a batch made with layout=")
        operands.check_depth(name, volumes, self.name, self.depths)
        operands.check_channels(name, volumes, self.name)
        return Volumes(regions.format_of(volumes))


class Planes(Pass):
    """Runs a `Flattening` of a picture's kernel on each plane of two like boxes.

    A form has the two boxes, whether the source's planes are read backwards, and whether all are one rectangle.
    """

    def prepare(self, pieces: Sequence[Piece], device: str) -> Launch:
        records, count = [], 0
        for sample, (read, written), (source, target, backwards, as_one) in pieces:
            for box in (source, target) if columns.largest(source.plane, target.plane) > INT_MAX else ():
                widest = columns.largest(box.pitch) // self.kernel.original.output.pixel_bytes
                check_tall(columns.largest(box.plane // box.pitch), widest)
            views = *_in_tall_image(read, source, backwards, as_one), *_in_tall_image(written, target, False, as_one)
            records.append(_pack_piece(sample, *views))
            planes = 1 if as_one else source.depth
            count += planes if type(sample) is int else columns.total(planes, sample)
        size_limits.check_count(count, "planes")
        return launch_on_planes(self.kernel, records, device)


class _Filling(Planes):
    """Paints each sample in its own colour, before anything else."""

    order = -1

    def __init__(self, format_: Format, colors: Array) -> None:
        super().__init__(image_rectangles.fill_kernel(format_), (OUT, OUT))
        colors = np.ascontiguousarray(colors, np.float32)
        count = 1 if (colors.view(np.int32) == colors[:1].view(np.int32)).all() else len(colors)
        self._params = colors[:count].T.tobytes(), count

    def prepare(self, pieces: Sequence[Piece], device: str) -> Launch:
        launch = super().prepare(pieces, device)
        return lambda bases, *_: launch((bases[-1] if type(bases[-1]) is int else 0, bases[-1]), *self._params)


class VoxelOp(VolumeOp):
    """Plans an op whose function sees each plane as an image. A planned flag named `depth` reverses the planes."""

    def __init__(self, function: Callable[..., Any], depths: tuple[str, ...]) -> None:
        super().__init__(function)
        self.depths, self._traced = depths, functools.cache(self._trace)
        self.varying += ("depth",) * ("depth" in self.settings)

    def planner(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        volumes = self.checked(sources[0])
        self.planned(settings, len(sources[0].offsets))  # only checked
        pass_, pointwise = self._traced(volumes.format)

        def rule(sample: int, shape: Shape, roi: Shape | None, backwards: bool = False) -> Made:
            box = volumes.region(sample, shape, roi)
            # Whole planes that follow each other are one rectangle, to a kernel that does not ask where it is.
            as_one = pointwise and box.height * box.pitch == box.slice_pitch and not backwards
            return volumes.shape(box.extents), [(pass_, None, (box, volumes.box(box.extents), bool(backwards), as_one))]

        return volumes.planner(rule)

    def _trace(self, format_: Format) -> tuple[Pass, bool]:
        arguments = {p.name: p.name for p in self.parameters} | self.traced_numbers(format_.channels)
        kernel, _ = tracer.trace(self.function, {self.inputs[0]: format_}, format_, arguments)
        if graph.find(kernel.values, "z"):  # a piece is one slice, so its place says which
            values = graph.replaced(kernel.values, {leaves.Z: leaves.field(leaves.TARGET, "front")})
            kernel = dataclasses.replace(kernel, values=tuple(values))
        return Planes(Flattening(kernel)), kernel.mirror is None and not graph.find(kernel.values, "x", "y", "field")


class VoxelSliceOp(VolumeOp):
    common = ()
    varying = ("anchor", "shape")
    depths = MOVED_DEPTHS

    def planner(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        volumes, count = self.checked(sources[0]), len(sources[0].offsets)
        format_, pads = volumes.format, self.each("enable_padding", settings, count)
        colors = np.array(self.each("fill_value", settings, count).listed, np.float64)[:, None].repeat(
            format_.channels, 1
        )
        fill = _Filling(format_, image_rectangles.colors_for("fill_value", colors, format_.dtype, format_.dtype))
        copy = Planes(image_rectangles.copy_kernel(format_, format_))

        def rule(sample: int, shape: Shape, anchor: Shape, wanted: Shape) -> Made:
            whole = shape[volumes.sides]
            is_empty = not math.prod(whole)
            windows = map(window, whole, anchor, wanted, [pads[sample] and not is_empty] * 3)
            extents, start, corner, copied = zip(*windows, strict=True)
            if not (voxels := math.prod(extents)) and not is_empty:
                raise ValueError(f"anchor and shape give a window outside sample {sample}; see enable_padding")
            steps: list[Step] = []
            if (kept := math.prod(copied)) < voxels:
                steps.append((fill, None, (*[volumes.box(extents)] * 2, False, True)))
            if kept:
                boxes = volumes.box(whole, start, copied), volumes.box(extents, corner, copied)
                steps.append((copy, None, (*boxes, False, False)))
            return volumes.shape(extents), steps

        return volumes.planner(rule)


def voxel_op(*depths: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return planned_by(VoxelOp, depths=depths)


def launch_on_planes(flattening: Flattening, boxes: Sequence[bytes], device: str) -> Launch:
    """Prepare a picture's kernel for each plane of some pieces, given as `host.volume_planes` takes them."""
    return image_rectangles.launch_of_records(flattening, _splitter()(b"".join(boxes)), device)


@functools.cache
def _splitter() -> Callable[[bytes], bytes]:
    from augprim.host import volume_planes

    return volume_planes.splitter()


def _in_tall_image(at: int, box: Box, backwards: bool, as_one: bool) -> Shape:
    """Return the fields of a box's view, as `host.volume_planes` takes them. Its volume starts `at` that offset."""
    offset, pitch, plane, width, height, left, top, front, depth, slice_pitch = box
    top += (front + depth - 1 if backwards else front) * (slice_pitch // pitch)
    if as_one:
        return at + offset, pitch, plane, width, height * depth, left, top, 0, 1, 0
    if backwards:
        offset, slice_pitch = offset + (depth - 1) * slice_pitch, -slice_pitch
    return at + offset, pitch, plane, width, height, left, top, 0, depth, slice_pitch


def check_tall(rows: int, width: int) -> None:
    if max(rows, width) > INT_MAX:
        raise size_limits.LimitError("a volume must have under 2^31 rows, and rows of under 2^31 voxels")
