"""Plans volume ops. To the kernels a volume is one tall image, and each plane a rectangle of it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim import backends
from augprim.batches import size_limits
from augprim.batches.formats import DEPTHS, Format
from augprim.batches.placement import Ints, Placement
from augprim.calls import operands, regions
from augprim.calls.op import Op, Plan, planned_by
from augprim.calls.ops import image_rectangles
from augprim.calls.ops.direct import only_sample
from augprim.calls.ops.image_rectangles import Fill, InputViews, Paste
from augprim.calls.parameters import INT_MAX, Number
from augprim.compiler import tracer
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.primitives import INT
from augprim.compiler.kernel.work import VIEW, Table, Work
from augprim.compiler.passes.flatten import Flattening

_ROI = Number(INT, 0, INT_MAX, size=6, name="roi")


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


class _VolumeOp(Op):
    rank = 4

    def __init__(self, function: Callable[..., Any], depths: tuple[str, ...]) -> None:
        super().__init__(function)
        self.depths = depths

    def output_layout(self, source: str | None, wanted: Any) -> str | None:
        return source

    def extents_of(self, volumes: Placement) -> Ints:
        return checked_extents(self.inputs[0], volumes, self.name, self.depths)


class VoxelOp(_VolumeOp):
    """Plans an op whose function sees each plane as an image. A planned flag named `depth` reverses the planes."""

    common = ("roi",)

    def __init__(self, function: Callable[..., Any], depths: tuple[str, ...]) -> None:
        super().__init__(function, depths)
        self._traced = functools.cache(self._trace)

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (volumes,) = sources
        whole, format_ = self.extents_of(volumes), regions.format_of(volumes)
        start, extents = _boxes(whole, settings["roi"])
        backwards = self.planned(settings, len(whole)).get("depth", np.zeros((len(whole), 1)))[:, 0] > 0
        result, (flattening, pointwise) = _place(extents, volumes, out), self._traced(format_)

        # Whole planes that follow each other are one rectangle, to a kernel that does not ask where it is.
        as_one = pointwise & (extents[:, 1] == whole[:, 1]) & ~backwards
        sample, z = planes(np.where(as_one, np.minimum(extents[:, 0], 1), extents[:, 0]) * extents.all(axis=1))
        if not len(sample):
            return Plan(result, [], format_.channels)
        size = np.stack((extents[:, 2], extents[:, 1] * np.where(as_one, extents[:, 0], 1)), axis=1)[sample]
        read = np.where(backwards[sample], extents[sample, 0] - 1 - z, z)
        source = regions.cut(
            as_tall_images(volumes)[sample], _corners(whole[sample], start[sample], read), size, format_
        )
        target = regions.cut(
            as_tall_images(result)[sample], _corners(extents[sample], 0 * start[sample], z), size, format_
        )
        target["front"] = z
        work = flattening.work(Work(sample, target, (source,)))
        return Plan(result, [backends.prepare(flattening.kernel, work, volumes.device)], format_.channels)

    def _trace(self, format_: Format) -> tuple[Flattening, bool]:
        arguments = {p.name: p.name for p in self.parameters} | self.traced_numbers(format_.channels)
        kernel, _ = tracer.trace(self.function, {self.inputs[0]: format_}, format_, arguments)
        if graph.find(kernel.values, "z"):  # a piece is one slice, so its place says which
            values = graph.replaced(kernel.values, {leaves.Z: leaves.field(leaves.TARGET, "front")})
            kernel = dataclasses.replace(kernel, values=tuple(values))
        return Flattening(kernel), kernel.mirror is None and not graph.find(kernel.values, "x", "y", "field")


class VoxelSliceOp(_VolumeOp):
    """Its function gets the extents and a table for each parameter, and returns an `Overlap` and the fill values."""

    common = ()

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (volumes,) = sources
        whole, format_ = self.extents_of(volumes), regions.format_of(volumes)
        window, background = self.function(whole, **self.planned(settings, len(whole)))
        extents, result = window.extents, _place(window.extents, volumes, out)

        padded = (extents != window.copied).any(axis=1, keepdims=True)
        everything = np.stack((extents[:, 2], extents[:, 0] * extents[:, 1]), axis=1) * padded
        colors = background.repeat(format_.channels, axis=1)
        colors = image_rectangles.colors_for("fill_value", colors, format_.dtype, format_.dtype)
        sample, z = planes(window.copied[:, 0] * window.copied.all(axis=1))
        layers: list[Fill | Paste] = [
            Fill(np.arange(len(whole)), 0 * everything, everything, colors),
            Paste(
                InputViews(0, format_, as_tall_images(volumes), format_),
                sample,
                _corners(extents[sample], window.corner[sample], z),
                window.copied[sample, :0:-1],
                _corners(whole[sample], window.start[sample], z),
            ),
        ]
        return Plan(
            result, image_rectangles.launches(layers, as_tall_images(result), format_, result.device), format_.channels
        )


def voxel_op(*depths: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return planned_by(VoxelOp, depths=depths)


def checked_extents(name: str, volumes: Placement, op: str, depths: tuple[str, ...] = tuple(DEPTHS)) -> Ints:
    if volumes.layout is None or volumes.shapes.shape[1] != _VolumeOp.rank:
        raise ValueError(f"{name} must hold volumes: samples of rank 4, in a batch made with layout=")
    operands.check_depth(name, volumes, op, depths)
    operands.check_channels(name, volumes, op)
    return regions.sizes_of(volumes)


def box_views(volumes: Placement, roi: Any = None) -> Table:
    """Check `roi`, and view that box of each volume, or all of it."""
    whole, size = regions.sizes_of(volumes), regions.format_of(volumes).pixel_bytes
    start, extents = _boxes(whole, roi)
    views = np.zeros(len(whole), VIEW)
    views["pitch"], views["slice_pitch"], views["plane"] = whole[:, ::-1].cumprod(axis=1).T * size
    views["front"], views["top"], views["left"] = z, y, x = start.T
    views["depth"], views["height"], views["width"] = extents.T
    views["offset"] = volumes.offsets + z * views["slice_pitch"] + y * views["pitch"] + x * size
    return views


def box_of(whole: Sequence[int], pixel_bytes: int, roi: Any) -> Box | None:
    """Do as `box_views` for one volume that is not empty. Return None if `roi` is not inside it."""
    depth, height, width = whole
    x, y, z, w, h, d = (0, 0, 0, width, height, depth) if roi is None else only_sample(_ROI, roi)
    if not (w and h and d and x + w <= width and y + h <= height and z + d <= depth):
        return None
    pitch, slice_pitch = width * pixel_bytes, height * width * pixel_bytes
    offset = z * slice_pitch + y * pitch + x * pixel_bytes
    return Box(offset, pitch, depth * slice_pitch, w, h, x, y, z, d, slice_pitch)


def as_tall_images(volumes: Placement) -> Table:
    depth, height, width = regions.sizes_of(volumes).T
    if (np.maximum(depth * height, width) > INT_MAX).any():
        raise size_limits.LimitError("a volume must have under 2^31 rows, and rows of under 2^31 voxels")
    shapes = regions.format_of(volumes).shapes(np.stack((depth * height, width), axis=1))
    return regions.whole(Placement(shapes, volumes.offsets, volumes.dtype, volumes.layout, volumes.device))


def planes(counts: Ints) -> tuple[Ints, Ints]:
    """Return the sample and the index of every plane."""
    size_limits.check_count(int(counts.sum()), "planes")
    sample = np.repeat(np.arange(len(counts)), counts)
    return sample, np.arange(len(sample)) - (np.cumsum(counts) - counts)[sample]


def _corners(extents: Ints, start: Ints, z: Ints) -> Ints:
    """Return where plane `z` of the box at `start` begins in the tall image, as (x, y)."""
    return np.stack((start[:, 2], (start[:, 0] + z) * extents[:, 1] + start[:, 1]), axis=1)


def _boxes(whole: Ints, roi: Any) -> tuple[Ints, Ints]:
    """Check each `roi`, and return its start and extents as (z, y, x). An empty volume stays as it is."""
    if roi is None:
        return np.zeros_like(whole), whole
    boxes, filled = _ROI.table(roi, len(whole)), whole.all(axis=1, keepdims=True)
    start, extents = boxes[:, 2::-1], boxes[:, :2:-1]
    if (wrong := (((extents == 0) | (start + extents > whole)) & filled).any(axis=1)).any():
        index = int(wrong.argmax())
        depth, height, width = whole[index]
        raise ValueError(
            f"roi {tuple(boxes[index].tolist())} must be a box (x, y, z, w, h, d) of at least one voxel inside "
            f"sample {index}, which is {width} wide, {height} high and {depth} deep"
        )
    return start * filled, np.where(filled, extents, whole)


def _place(extents: Ints, like: Placement, out: Placement | None) -> Placement:
    shapes = regions.format_of(like).shapes(extents)
    return operands.place(shapes, like.dtype, like.layout, like.device, out)
