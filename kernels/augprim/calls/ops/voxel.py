"""Plans volume ops. To the kernels a volume is one tall image, and each plane a rectangle of it."""

from __future__ import annotations

import dataclasses
import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim import backends
from augprim.batches import size_limits
from augprim.batches.formats import DEPTHS, Format
from augprim.batches.placement import Ints, Placement
from augprim.calls import operands, regions
from augprim.calls.op import Plan, planned_by
from augprim.calls.ops import image_rectangles
from augprim.calls.ops.direct import Array, Direct, DirectOp, Sides, host_result, only_sample
from augprim.calls.ops.image_rectangles import Fill, InputViews, Paste
from augprim.calls.parameters import INT_MAX, Number
from augprim.compiler import tracer
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.primitives import INT
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW, Table, Work
from augprim.compiler.passes.flatten import Flattening

_ROI = Number(INT, 0, INT_MAX, size=6, name="roi")
_pack_piece = struct.Struct(f"{PIECE_HEAD}x{2 * VIEW.itemsize // 8}q").pack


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


class _VolumeOp(DirectOp):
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
    varying = ("roi", "depth")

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

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct | None:
        sides = Sides(arrays[0], self.rank)
        flattening, pointwise = self._traced(sides.format)
        if (launcher := backends.host_launcher(flattening)) is None:
            return None

        def call(packed_params: bytes, volume: Array, roi: Any, backwards: Any = None) -> Array | None:
            whole, backwards = sides.of(volume), "depth" in settings and self.option("depth", backwards)
            if (box := box_of(whole, sides.pixel_bytes, roi)) is None or not _is_modest(volume, box.depth):
                return None
            if (result := host_result(sides.shape(box.extents), volume.dtype)) is None:
                return None
            target = _whole_box(box.extents, sides.pixel_bytes)
            pieces = _plane_records(box, target, backwards, pointwise and box.height == whole[1] and not backwards)
            return result if launcher.run(pieces, (volume, result), packed_params) else None

        return call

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
    varying = ("anchor", "shape")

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

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct | None:
        sides = Sides(arrays[0], self.rank)
        format_, size = sides.format, sides.pixel_bytes
        pads, background = (self.option(name, settings[name]) for name in ("enable_padding", "fill_value"))
        color = np.full(format_.channels, background, np.float64)
        color = image_rectangles.colors_for("fill_value", color, format_.dtype, format_.dtype).astype(np.float32)
        copy = backends.host_launcher(image_rectangles.copy_kernel(format_, format_))
        fill = backends.host_launcher(image_rectangles.fill_kernel(format_))
        if copy is None or fill is None:
            return None

        def call(packed_params: bytes, volume: Array, anchor: Any, shape: Any) -> Array | None:
            whole, anchor, shape = sides.of(volume), self.option("anchor", anchor), self.option("shape", shape)
            start = [max(edge, 0) for edge in anchor]
            copied = [min(a + n, side) - s for a, n, side, s in zip(anchor, shape, whole, start, strict=True)]
            if min(copied) < 1 or not _is_modest(volume, copied[0]):
                return None
            extents = shape if pads else copied
            result = host_result(sides.shape(extents), volume.dtype)
            if result is None or not _is_modest(result, 1):
                return None
            corner = [s - a for s, a in zip(start, anchor, strict=True)] if pads else [0, 0, 0]
            if extents != copied:
                everything = _whole_box(extents, size)
                if not fill.run(_plane_records(everything, everything, False, True), (0, result), color.tobytes()):
                    return None
            source, target = _box_at(whole, size, start, copied), _box_at(extents, size, corner, copied)
            return result if copy.run(_plane_records(source, target), (volume, result), b"") else None

        return call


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
    return _box_at(whole, pixel_bytes, (z, y, x), (d, h, w))


def _whole_box(whole: Sequence[int], pixel_bytes: int) -> Box:
    return _box_at(whole, pixel_bytes, (0, 0, 0), whole)


def _box_at(whole: Sequence[int], pixel_bytes: int, start: Sequence[int], extents: Sequence[int]) -> Box:
    (z, y, x), (d, h, w), pitch = start, extents, whole[2] * pixel_bytes
    slice_pitch = whole[1] * pitch
    offset = z * slice_pitch + y * pitch + x * pixel_bytes
    return Box(offset, pitch, whole[0] * slice_pitch, w, h, x, y, z, d, slice_pitch)


def _plane_records(source: Box, target: Box, backwards: bool = False, as_one: bool = False) -> bytes:
    """Make the record of a piece for each plane of two like boxes, or of one that is all their rows."""
    first, steps = [], []
    for box, step, counts in ((source, -1 if backwards else 1, 0), (target, 1, 1)):
        skipped, rows = (box.depth - 1) * (step < 0), box.slice_pitch // box.pitch
        offset, top = box.offset + skipped * box.slice_pitch, (box.front + skipped) * rows + box.top
        height = box.height * box.depth if as_one else box.height
        first += [offset, box.pitch, box.plane, box.width, height, box.left, top, 0, 0, 0]
        steps += [step * box.slice_pitch, 0, 0, 0, 0, 0, step * rows, counts, 0, 0]
    if as_one:
        return _pack_piece(*first)
    start, change = np.frombuffer(_pack_piece(*first) + _pack_piece(*steps), np.int64).reshape(2, -1)
    return bytes((start + np.arange(source.depth)[:, None] * change).tobytes())


def _is_modest(volume: Array, planes: int) -> bool:
    """Tell whether a volume is sure to be within the limits of `as_tall_images` and `planes`."""
    try:
        size_limits.check_count(planes, "planes")
    except size_limits.LimitError:
        return False
    return volume.size <= INT_MAX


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
