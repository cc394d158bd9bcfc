"""Plans `hq_resize` of images and of volumes, from the `Scaling` that `hq_resize_geometry` works out."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from augprim import backends
from augprim.batches import size_limits
from augprim.batches.devices import CPU
from augprim.batches.formats import F32, MOVED_DEPTHS, Format, is_label
from augprim.batches.placement import Ints, Placement
from augprim.calls import operands, regions
from augprim.calls.op import Op, Plan, through_buffer
from augprim.calls.ops import hq_resize_geometry, voxel
from augprim.calls.ops.image import ImageOp, UncompiledPlan, place
from augprim.calls.parameters import INT_MAX
from augprim.calls.routes import Route, Variant
from augprim.compiler import tracer
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import Expr, pixel, to_float
from augprim.compiler.kernel.resize_filters import Filter, Filters
from augprim.compiler.kernel.work import Launch, Table, Work
from augprim.compiler.passes.flatten import Flattening
from augprim.compiler.tracer import Image, Planned, Unscaled

_SIZES = ("size", "resize_shorter", "resize_longer")
# The least result that is set apart if it shrinks on no axis: on the host, and on a GPU, where it costs launches.
_PLAIN_PIXELS = 1, 512 * 512


class ResizeOp(ImageOp):
    common: tuple[str, ...] = ("layout", "dtype")
    positional = 1

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, depths=MOVED_DEPTHS)
        self.has_routes, where = True, ("roi", *_SIZES)
        self._options = operator.itemgetter(*(n for n, name in enumerate(self.settings) if name not in where))
        self._where = operator.itemgetter(*map(self.settings.index, where))

    def split(self, settings: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        roi, size, shorter, longer = self._where(settings)
        given = size if size is not None else shorter if shorter is not None else longer
        return (*self._options(settings), size is None, shorter is None, longer is None), (roi, given, False)

    def probe_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        ones = {name: (1, 1) if name == "size" else 1 for name in _SIZES if settings[name] is not None}
        return settings | ones | {"roi": None}

    def new_route(self, variant: Variant, settings: dict[str, Any], needs_size: bool = True) -> Route:
        from augprim.host import geometry

        (source,), output = variant.flattening.original.inputs, variant.flattening.original.output
        ((filters, _, _),) = self.scaling(np.ones((1, 2), np.int64), self.probe_settings(settings)).groups
        stages = dict.fromkeys((filters.joined, filters._replace(antialias=False).joined))
        modes = {"size": str(settings["mode"]), "resize_shorter": "not_smaller", "resize_longer": "not_larger"}
        (given,) = (name for name in _SIZES if settings[name] is not None)
        most = math.inf if settings["max_size"] is None else float(settings["max_size"])
        subpixel = bool(settings["subpixel_scale"])
        rules = source, output, filters, modes[given], given != "size", subpixel, (most, most)
        on_host, on_gpu = (geometry.scaling_recipe(*rules, least if len(stages) > 1 else 0) for least in _PLAIN_PIXELS)
        variants = [_variant(filter_, source, output, _gain(source, output)) for filter_ in stages]
        return Route(geometry.scaler(), on_host, variants, [], on_gpu)

    def plan_work(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> UncompiledPlan:
        self.check_inputs(sources)
        (images,) = sources
        source, output = regions.format_of(images), self.output_format(sources, settings)
        sizes, groups = self.scaling(regions.sizes_of(images), settings)
        result = place(sizes, output, images.device, out)
        read, written = regions.whole(images), regions.whole(result)
        is_large = sizes.prod(axis=1) >= _PLAIN_PIXELS[images.device != CPU]
        parts = [
            (
                _variant(filter_, source, output, _gain(source, output)),
                Work(members, written.take(members), (read.take(members),), axes.take((1, 0), axis=1)),
            )
            for group in groups
            for filter_, members, axes in _by_stage(*group, is_large)
        ]
        return UncompiledPlan(result, parts)

    def scaling(self, extents: Ints, settings: dict[str, Any]) -> hq_resize_geometry.Scaling:
        found: hq_resize_geometry.Scaling = self.function(
            extents, **{p.name: settings[p.name] for p in self.parameters}
        )
        return found


class VolumeResizeOp(Op):
    """One pass resamples the planes and one the depth, with float32 between. Each sample takes the cheaper order."""

    rank = 4
    common = ResizeOp.common
    positional = ResizeOp.positional

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._planar = ResizeOp(function)

    def output_layout(self, source: str | None, wanted: Any) -> str:
        return self._planar.output_layout(source, wanted)

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (volumes,) = sources
        whole = voxel.checked_extents(self.inputs[0], volumes, self.name, MOVED_DEPTHS)
        source, output = regions.format_of(volumes), self._planar.output_format(sources, settings)
        extents, groups = self._planar.scaling(whole, settings)
        result = operands.place(output.shapes(extents), output.dtype, output.layout, volumes.device, out)
        launches: list[Launch] = []
        for filters, members, axes in groups:
            depth_first = _is_depth_first(axes, extents[members])
            filter_ = filters.joined if is_label(source.dtype) else filters.open  # the open one weighs even one tap
            for order in np.unique(depth_first).tolist():
                chosen = depth_first == order
                launches.append(_both_passes(filter_, volumes, result, members[chosen], axes[chosen], order))
        return Plan(result, launches, source.channels)


def _both_passes(
    filter_: Filter, volumes: Placement, result: Placement, sample: Ints, axes: Table, depth_first: bool
) -> Launch:
    """Prepare both passes for some samples. The first skips rows or planes that the second will not read."""
    source, output, device = regions.format_of(volumes), regions.format_of(result), volumes.device
    whole, extents = regions.sizes_of(volumes)[sample], regions.sizes_of(result)[sample]
    size_limits.check_staged_sides(whole, extents)
    later = 1 if depth_first else 0
    skipped, kept = _inputs_read(axes[:, later], extents[:, later])
    for name in ("first", "centre"):
        axes[name][:, later] -= skipped
    axes["limit"][:, later] = kept - 1
    halfway = np.stack((extents[:, 0], kept, whole[:, 2]) if depth_first else (kept, *extents[:, 1:].T), axis=1)
    between = source if is_label(source.dtype) else Format(source.layout, F32)
    buffer = Placement.in_one_buffer(between.shapes(halfway), between.dtype, source.layout, device)
    if max(volumes.sizes[sample].max(), buffer.sizes.max()) > INT_MAX:
        raise ValueError("src is too large: hq_resize takes volumes under 2 GiB, also in float32 between its passes")

    read, held, written = (
        voxel.as_tall_images(volumes)[sample],
        voxel.as_tall_images(buffer),
        voxel.as_tall_images(result)[sample],
    )
    read["offset"] += skipped * read["pitch"] * (1 if depth_first else whole[:, 1])
    if depth_first:
        first = _through_planes(sample, read, whole[:, 1], held, kept, axes)
        second = _within_planes(sample, held, kept, written, extents, axes)
    else:
        first = _within_planes(sample, read, whole[:, 1], held, halfway, axes)
        second = _through_planes(sample, held, extents[:, 1], written, extents[:, 1], axes)
    steps = (first, source, between, 1.0), (second, between, output, _gain(source, output))
    first_pass, second_pass = (
        backends.prepare(flattening.kernel, flattening.work(work), device)
        for work, *signature in steps
        for flattening in [_variant(filter_, *signature).flattening]
    )
    return through_buffer([(first_pass, second_pass)], buffer)


def _by_stage(filters: Filters, members: Ints, axes: Table, is_large: Any) -> list[tuple[Filter, Ints, Table]]:
    """Set apart the large samples that shrink on no axis: their fixed count of taps makes a faster stage."""
    plain = (axes["sharpness"] == 1).all(axis=1) & is_large[members]
    fixed = filters._replace(antialias=False).joined
    if fixed == filters.joined or not plain.any():
        return [(filters.joined, members, axes)]
    return [(fixed, members[plain], axes[plain]), (filters.joined, members[~plain], axes[~plain])]


def _inputs_read(axis: Table, outputs: Ints) -> tuple[Ints, Ints]:
    """Return the first input that the outputs read, and how many. One to spare on each side covers any rounding."""
    ends = axis["first"], axis["first"] + axis["step"] * (outputs - 1)
    low = np.clip(np.floor(np.minimum(*ends)) - 1, 0, axis["limit"]).astype(np.int64)
    high = np.clip(np.floor(np.maximum(*ends)) + axis["taps"], 0, axis["limit"]).astype(np.int64)
    return low, high - low + 1


def _is_depth_first(axes: Table, extents: Ints) -> Any:
    """Tell whether the buffer between the passes is smaller if the depth is resampled first."""
    planes, rows = (_inputs_read(axes[:, n], extents[:, n])[1].astype(np.float64) for n in (0, 1))
    return rows * extents[:, 0] * (axes["limit"][:, 2] + 1) < planes * extents[:, 1] * extents[:, 2]


def _within_planes(sample: Ints, read: Table, height: Ints, written: Table, extents: Ints, axes: Table) -> Work:
    """Make a piece of each plane, from tall images whose planes have `height` rows to volumes of `extents`."""
    owner, z = voxel.planes(extents[:, 0])
    source, target = read[owner], written[owner]
    for view, rows in ((source, height[owner]), (target, extents[owner, 1])):
        view["offset"] += z * rows * view["pitch"]
        view["height"] = rows
    return Work(sample[owner], target, (source,), axes[owner, :0:-1])


def _through_planes(sample: Ints, read: Table, height: Ints, written: Table, kept: Ints, axes: Table) -> Work:
    """Make a piece of each volume, as an image whose rows are `kept` rows of each plane, end to end."""
    source, target = read.copy(), written.copy()
    for view, rows in ((source, height), (target, kept)):
        view["width"] *= kept
        view["pitch"] *= rows
        view["height"] //= rows
    return Work(
        sample, target, (source,), np.stack((hq_resize_geometry.unchanged(target["width"]), axes[:, 0]), axis=1)
    )


def _gain(source: Format, output: Format) -> float:
    """Return the factor from values as they are loaded to values as they are stored."""
    return output.depth.span / source.depth.span


@functools.cache
def _variant(filter_: Filter, source: Format, output: Format, gain: float) -> Variant:
    def hq_resize(src: Image) -> Expr | Unscaled:
        levels = src.resized(filter_, Planned("size"))
        if filter_.taps == 1 and gain == _gain(source, output):
            return levels  # so that values keep their bits, and levels divide exactly
        staged = source.dtype if filter_.taps == 1 else F32
        return Unscaled(pixel(to_float(leaves.load(0, n, staged)) for n in range(source.channels)) * gain)

    kernel, _ = tracer.trace(hq_resize, {"src": source}, output, {})
    return Variant(Flattening(kernel), None, samples_input=True)
