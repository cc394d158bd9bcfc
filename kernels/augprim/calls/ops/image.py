"""Plans image ops. It deals with layout, depth, region, batching and device, so that an op's function need not."""

from __future__ import annotations

import dataclasses
import inspect
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from augprim import backends
from augprim.batches import size_limits
from augprim.batches.formats import (
    F32,
    LAYOUTS,
    MOVED_DEPTHS,
    ONE_CHANNEL,
    PICTURE_DEPTHS,
    Format,
    check_layout,
    depth_name,
    is_label,
    parse_dtype,
)
from augprim.batches.placement import Ints, Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import operands, regions, routes
from augprim.calls.op import PackedParams, Plan, cache_plan, packer, planned_by
from augprim.calls.parameters import INT_MAX, RPP_COMPAT, Choice, groups_by_choice
from augprim.calls.routes import Geometry, Route, Variant
from augprim.calls.shortcuts import Arguments, CallKind, Shortcut, ShortcutOp
from augprim.compiler import tracer
from augprim.compiler.expr import graph
from augprim.compiler.kernel.work import Launch, Table, Work
from augprim.compiler.passes.flatten import Flattening
from augprim.compiler.tracer import Resizing

_ROUTES_KEPT = 1024  # only an option that is any number, such as `max_size`, makes so many
# The settings that generated code reads. Where an op lacks one, this indexes its settings with `_ABSENT` appended.
_WHERE, _ABSENT = {"roi": -2, "size": -2, "mirror": -1}, (None, False)
_NO_ROUTE = None, (None, None, False)


class UncompiledPlan(NamedTuple):
    """Where the result of a call goes, and the work of each of its kernels."""

    output: Placement
    parts: list[tuple[Variant, Work]]


class ImageOp(ShortcutOp):
    """Traces its function into one kernel, whose pieces are the samples.

    It takes the `layouts` and `depths` named; by default every layout, and `PICTURE_DEPTHS` or, if it `only_moves`,
    every type. If it `gives` a layout, its result has that one's channel count.
    Float results are cut to 0..1, unless it `keeps_range`: then only `rpp_compat` cuts them.
    An op that `only_moves` values never cuts them, and takes that keyword so that a whole pipeline can be given it.
    """

    fuses = True  # whether `plan` only compiles what `plan_work` returns
    has_routes = True  # whether its geometry is only that of `host.geometry`
    probe_size, probe_result = (1, 1), (1, 1)  # of the least picture that it takes, and of what that gives
    common: tuple[str, ...] = ("roi", "layout", "dtype")

    def __init__(
        self,
        function: Callable[..., Any],
        layouts: tuple[str, ...] | None = None,
        depths: tuple[str, ...] | None = None,
        gives: str | None = None,
        required: tuple[str, ...] = (),
        keeps_range: bool = False,
        only_moves: bool = False,
    ) -> None:
        super().__init__(function, required, rpp_compat=keeps_range or only_moves)
        self.keeps_range, self.only_moves = keeps_range, only_moves
        self.layouts, self._gives = layouts, gives
        self.depths = depths or (MOVED_DEPTHS if only_moves else PICTURE_DEPTHS)
        self._choices = [p for p in self.parameters if isinstance(p, Choice)]
        self._variants: dict[tuple[Any, ...], Variant] = {}
        self._routes: dict[tuple[Any, ...], Route | None] = {}
        self._located = {"roi", *(p.name for p in self._planned)}  # a user's option may be called "size" too
        self.has_routes &= self.fuses and len(self.inputs) <= 2 and self._located <= _WHERE.keys()
        places = {name: n for n, name in enumerate(self.settings)}
        self._options = operator.itemgetter(*(n for name, n in places.items() if name not in self._located))
        self._where = operator.itemgetter(*((places if n in self._located else _WHERE)[n] for n in _WHERE))

    def output_layout(self, source: str | None, wanted: Any) -> str:
        natural = check_layout(self._gives or source)
        layout = natural if wanted is None else check_layout(wanted)
        if LAYOUTS[layout].channels != LAYOUTS[natural].channels:
            raise ValueError(f"layout cannot change from {natural} to {wanted}: the channel count would change")
        return layout

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        output, parts = self.plan_work(sources, settings, out)
        launches = [launch for variant, work in parts for launch in self.launches(variant, work, sources)]
        return Plan(output, launches, regions.format_of(sources[0]).channels)

    def routed_plan(
        self, sources: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> tuple[Plan, PackedParams] | None:
        if (found := self.routed(sources, settings, out)) is None:
            return None
        (route, geometry), launches = found, []
        for variant, pieces in geometry.parts:
            launcher = backends.launcher(variant.flattening, geometry.output.device)
            if launcher is None or (launch := launcher.prepare(pieces)) is None:
                return None
            launches.append(launch)
        return Plan(geometry.output, launches, route.channels), packer(route.slot_codes, geometry.output.count)

    def routed(
        self, batches: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> tuple[Route, Geometry] | None:
        """Lay a call out by generated code, for any device, unless that refuses it."""
        route, where = self.route_of(batches, settings, out)
        if route is None:
            return None
        geometry = route.geometry([each._placement for each in batches], None if out is None else out._placement, where)
        return (
            (route, geometry) if geometry is not None and self.takes(settings, route, geometry.output.count) else None
        )

    def route_of(
        self, batches: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> tuple[Route | None, tuple[Any, ...]]:
        """Do as `route`, if the batches are of the kinds that it needs."""
        inputs, first = len(self.inputs), batches[0]._placement
        given = None if out is None else out._placement
        if (
            not self.has_routes
            or backends.override.get() is not None
            or (first.layout is None or first.rank != 3 or not first.table)
            or (inputs > 1 and not _holds(batches[1]._placement, Format(first.layout, first.dtype), first.device))
        ):
            return _NO_ROUTE
        tables = tuple([regions.format_of(table._placement) for table in batches[inputs:]]) if self.lookups else ()
        found = self.route(settings, first.layout, first.dtype, None if given is None else given.dtype, tables)
        if given is None or (found[0] is not None and given.writable and _holds(given, found[0].output, first.device)):
            return found
        return _NO_ROUTE

    def route(
        self,
        settings: tuple[Any, ...],
        layout: str,
        dtype: np.dtype[Any],
        out_dtype: np.dtype[Any] | None,
        tables: tuple[Format, ...] = (),
    ) -> tuple[Route | None, tuple[Any, ...]]:
        """Return the route of a call, if it has one, and its `roi`, `size` and `mirror`."""
        options, where = self.split(settings)
        # The types tell 1 from 1.0 and True. As a NumPy type, None would equal float64.
        key = (layout, dtype, tables, out_dtype is None, out_dtype, *map(type, options), *options)
        try:
            return self._routes[key], where
        except TypeError:  # a list of choices
            return None, where
        except KeyError:
            pass
        is_usual = dtype.isnative and dtype.kind in "biuf"
        if not is_usual or not all(isinstance(option, routes.OPTION_TYPES) for option in options):
            return None, where
        try:
            named = dict(zip(self.settings, settings, strict=True))
            route = self._probed(named, Format(layout, dtype), tables, out_dtype)
        except (ValueError, TypeError):  # the planner will meet it too, or an earlier fault
            return None, where
        return cache_plan(self._routes, key, route, _ROUTES_KEPT), where

    def split(self, settings: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Divide the settings into those that choose a route, and `roi`, `size` and `mirror`."""
        return self._options(settings), self._where(settings + _ABSENT)

    def probe_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Replace what does not choose the route by values that suit one pixel."""
        return settings | {name: {"roi": None, "size": (1, 1), "mirror": False}[name] for name in self._located}

    def new_route(self, variant: Variant, settings: dict[str, Any], **options: Any) -> Route:
        """`options` are those of `geometry.recipe`."""
        from augprim.host import geometry

        kernel, resizing = variant.flattening.original, variant.resizing
        source, filter_ = kernel.inputs[0], None if resizing is None else resizing.filter
        tables = zip(kernel.inputs[len(self.inputs) :], (lookup.sets_size for lookup in self.lookups), strict=True)
        options = {"needs_size": "size" in self._located} | options
        recipe = geometry.recipe(source, kernel.output, filter_, list(tables), **options)
        return Route(geometry.cropper(), recipe, [variant], self.slot_codes(source.channels))

    def takes(self, settings: tuple[Any, ...], route: Route, count: int) -> bool:
        """Tell whether the settings are sound that neither the route nor generated code has seen."""
        return True

    def _probed(
        self, settings: dict[str, Any], source: Format, tables: tuple[Format, ...], out_dtype: np.dtype[Any] | None
    ) -> Route | None:
        out = None
        if out_dtype is not None:
            out = routes.probe(
                Format(self.output_layout(source.layout, settings["layout"]), out_dtype), self.probe_result
            )
        sources = [routes.probe(source, self.probe_size)] * len(self.inputs) + [*map(routes.probe, tables)]
        _, parts = self.plan_work(sources, self.probe_settings(settings), out)
        return self.new_route(parts[0][0], settings)

    def shortcut(self, kind: CallKind) -> Shortcut | None:
        from augprim.host.launch import usual_call

        source, ndim, tables, settings, out = kind
        route = self.route(settings, *source, out, tables)[0] if self.has_routes else None
        if route is None:
            return None
        # Given the places of the settings, `split` tells which of them it takes for what.
        options, located = self.split(tuple(None if value is None else n for n, value in enumerate(settings)))
        places = [n if type(n) is int else -2 if n is None else -1 for n in located]
        varying = set(range(len(settings))) - {n for n in options if type(n) is int}
        is_checked = any(settings[n] is not None for n in varying - set(places))  # by `takes`
        where, shared = operator.itemgetter(*places), self.shared_packer(route.channels)
        find, run, pack = route.find, route.run, PackedParams(route.slot_codes, 1).pack

        def serve(tables: tuple[bytes, ...], arrays: Arguments, numbers: Arguments, given: Arguments, out: Any) -> Any:
            roi, size, mirror = where(given + _ABSENT)
            if not (found := find(tables, None, roi, size, mirror)) or (is_checked and not self.takes(given, route, 1)):
                return None
            if type(packed_params := shared(numbers)) is int:
                packed_params, _ = pack(self.slots(numbers[: len(self.numbers)], 1, route.channels))
            return run(found, arrays, packed_params, out)

        is_usual = out is None and not is_checked and all(number.is_plain for number in self.numbers)
        steps = route.usual_steps(serve, places, shared, ndim) if is_usual else None
        return Shortcut(serve if steps is None else usual_call.pixels(steps), varying)

    def plan_work(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> UncompiledPlan:
        self.check_inputs(sources)
        first, count = sources[0], len(sources[0].offsets)
        inputs, output = tuple(map(regions.format_of, sources)), self.output_format(sources, settings)
        views, sizes = self.views_and_sizes(sources, settings)
        planned = self.planned(settings, count)
        groups = [(self.variant(inputs, output, chosen), members) for chosen, members in self.groups(settings, count)]

        for variant, members in groups:
            if variant.resizing is not None:
                sizes[members] = np.where(sizes[members] > 0, planned[variant.resizing.size][members], 0)
        result = place(sizes, output, first.device, out)

        everything = Work(np.arange(count), regions.whole(result), views)
        parts = []
        for variant, members in groups:
            work = everything.pick(members[result.sizes[members] > 0])
            if variant.resizing is not None:
                work = dataclasses.replace(work, axes=_axes(variant.resizing, work, planned))
            parts.append((variant, work))
        return UncompiledPlan(result, parts)

    def check_inputs(self, sources: list[Placement]) -> None:
        first, name = sources[0], self.inputs[0]
        regions.check_images(name, first)
        if self.layouts is not None and first.layout not in self.layouts:
            raise ValueError(f"{name} has layout {first.layout}, but {self.name} takes {' or '.join(self.layouts)}")
        operands.check_depth(name, first, self.name, self.depths)
        operands.check_channels(name, first, self.name)
        for other, other_name in zip(sources[1:], self.inputs[1:], strict=False):
            operands.check_alike(other_name, other, name, first)

    def output_format(self, sources: list[Placement], settings: dict[str, Any]) -> Format:
        depth = sources[0].dtype if settings["dtype"] is None else parse_dtype(settings["dtype"])
        for lookup, table in zip(self.lookups, sources[len(self.inputs) :], strict=True):
            if lookup.sets_depth and len(table.offsets):
                if settings["dtype"] is not None and depth != table.dtype:
                    raise ValueError(f"dtype must be that of {lookup.name}, {table.dtype}, not {depth}")
                depth = table.dtype
        if depth != (own := sources[0].dtype):
            if is_label(own):
                raise ValueError(f"dtype must stay {own}, which has no levels; augprim.batch converts numbers")
            if depth_name(depth) not in PICTURE_DEPTHS:
                raise ValueError(f"dtype must be one of {', '.join(PICTURE_DEPTHS)}, not {depth_name(depth)}")
        return Format(self.output_layout(sources[0].layout, settings["layout"]), depth)

    def regions(self, sources: list[Placement], settings: dict[str, Any]) -> tuple[Table, ...]:
        """Return each sample's view of each input and lookup table."""
        images, tables = sources[: len(self.inputs)], sources[len(self.inputs) :]
        count = len(images[0].offsets)
        return (
            *(regions.regions(image, settings["roi"]) for image in images),
            *(np.broadcast_to(regions.whole(table), count) for table in tables),
        )

    def views_and_sizes(self, sources: list[Placement], settings: dict[str, Any]) -> tuple[tuple[Table, ...], Ints]:
        """Return the `regions`, and the (height, width) of each result before any resizing."""
        regions = self.regions(sources, settings)
        return regions, self._sizes(regions)

    def groups(self, settings: dict[str, Any], count: int) -> list[tuple[tuple[Any, ...], Ints]]:
        """Group the samples by the choices that they made."""
        return groups_by_choice(self._choices, settings, count)

    def variant(self, inputs: tuple[Format, ...], output: Format, chosen: tuple[Any, ...]) -> Variant:
        key = (inputs, output, chosen)
        if key not in self._variants:
            arguments: dict[str, Any] = {p.name: p.name for p in self._planned}
            arguments |= {p.name: option for p, option in zip(self._choices, chosen, strict=True)}
            arguments |= self.traced_numbers(inputs[0].channels)
            names = [*self.inputs, *(lookup.name for lookup in self.lookups)]
            clamps = not self.keeps_range or arguments.get("rpp_compat") is True
            declared = inspect.signature(self.function).parameters
            arguments = {name: value for name, value in arguments.items() if name in declared}
            formats = dict(zip(names, inputs, strict=True))
            kernel, resizing = tracer.trace(self.function, formats, output, arguments, clamps)
            samples_input = kernel.stage is not None or bool(graph.find(kernel.values, "gather"))
            self._variants[key] = Variant(Flattening(kernel), resizing, samples_input)
        return self._variants[key]

    def launches(self, variant: Variant, work: Work, sources: list[Placement]) -> list[Launch]:
        """Check the size limits, and prepare one launch, or none if there is no work."""
        if not len(work):
            return []
        first = sources[0]
        extents = first.sizes if variant.samples_input else first.shapes.max(axis=1)
        if (extents[work.sample] > INT_MAX).any():
            limit = "smaller than 2 GiB" if variant.samples_input else "under 2^31 pixels a side"
            raise ValueError(f"{self.inputs[0]} is too large: {self.name} takes samples {limit}")
        if variant.flattening.kernel.stage is not None:
            size_limits.check_staged_sides(
                *(v[side] for v in (work.sources[0], work.target) for side in ("width", "height"))
            )
        elif max(work.target["width"].max(), work.target["height"].max()) > INT_MAX:
            raise size_limits.LimitError("the result must be under 2^31 pixels a side")
        return [backends.prepare(variant.flattening.kernel, variant.flattening.work(work), first.device)]

    def _sizes(self, regions: tuple[Table, ...]) -> Ints:
        own, *others = (np.stack((region["height"], region["width"]), axis=1) for region in regions)
        tables = zip(self.lookups, others[len(self.inputs) - 1 :], strict=True)
        wanted = {lookup.name: sizes for lookup, sizes in tables if lookup.sets_size}
        if not wanted:
            return own
        first, *rest = wanted.values()
        if any((sizes != first).any() for sizes in rest):
            raise ValueError(f"{' and '.join(wanted)} must have the same shape")
        return np.where(own > 0, first, 0)


class NormalizeOp(ImageOp):
    """Plans an op whose results are no levels, so that an integer depth would lose them unless it was asked for."""

    def plan_work(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> UncompiledPlan:
        if settings["dtype"] is None:
            settings = settings | {"dtype": self._default_depth(sources[0], settings["rpp_compat"], out)}
        return super().plan_work(sources, settings, out)

    def _default_depth(self, source: Placement, rpp_compat: Any, out: Placement | None) -> np.dtype[Any]:
        if out is not None and (depth_name(out.dtype) in PICTURE_DEPTHS or out.dtype == source.dtype):
            return out.dtype
        chosen = RPP_COMPAT.each(rpp_compat, len(source.offsets)) or [rpp_compat is True]
        return source.dtype if source.dtype.kind == "f" or all(chosen) else F32


class Nv12Op(ImageOp):
    """Plans ops on NV12. `roi` counts in RGB pixels, and the op sees from its first row to its last row of chroma."""

    probe_size, probe_result = (3, 2), (2, 2)

    def new_route(self, variant: Variant, settings: dict[str, Any], **options: Any) -> Route:
        return super().new_route(variant, settings, nv12=True)

    def views_and_sizes(self, sources: list[Placement], settings: dict[str, Any]) -> tuple[tuple[Table, ...], Ints]:
        (frames,) = sources
        rows, columns = regions.sizes_of(frames).T
        if (wrong := (rows % 3 > 0) | (columns % 2 > 0)).any():
            shape = tuple(frames.shapes[wrong.argmax()].tolist())
            raise ValueError(f"src has shape {shape} in sample {wrong.argmax()}; NV12 is (1, 3H/2, W), H and W even")
        shapes = np.stack((frames.shapes[:, 0], rows // 3 * 2, columns), axis=1)
        region = regions.regions(
            Placement(shapes, frames.offsets, frames.dtype, ONE_CHANNEL, frames.device), settings["roi"]
        )
        if any((region[name] % 2).any() for name in ("left", "top", "width", "height")):
            raise ValueError("roi must be even in x, y, w and h, since 2 x 2 pixels share their chroma")
        sizes = np.stack((region["height"], region["width"]), axis=1)
        region["height"] = shapes[:, 1] + (region["height"] - region["top"]) // 2
        return (region,), sizes


def image_op(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a public op of a function from traced images and parameters to the output pixel, in levels."""
    return planned_by(ImageOp, **options)


def place(sizes: Ints, format_: Format, device: str, out: Placement | None) -> Placement:
    return operands.place(format_.shapes(sizes), format_.dtype, format_.layout, device, out)


def _holds(images: Placement, format_: Format, device: str) -> bool:
    return (images.layout, images.dtype, images.device, images.rank) == (*format_, device, 3)


def _axes(resizing: Resizing, work: Work, planned: dict[str, Ints]) -> Table:
    inputs, outputs = (np.stack((view["width"], view["height"]), axis=1) for view in (work.sources[0], work.target))
    axes = resizing.filter.axes(inputs, outputs, inputs - 1)
    if resizing.mirror is not None:
        across, mirrored = axes[:, 0], planned[resizing.mirror][work.sample, 0] > 0
        for name in ("first", "centre"):
            across[name] += mirrored * across["step"] * (outputs[:, 0] - 1)
        across["step"][mirrored] *= -1
    return axes
