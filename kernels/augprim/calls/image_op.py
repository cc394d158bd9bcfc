"""The decorator of image ops. Layout, depth, region, batching and device are its business, not the op's."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from augprim.calls import backends, operands, views
from augprim.calls.op import Op, Plan
from augprim.calls.parameters import INT_MAX, Choice, Number
from augprim.compiler import graph, tracer
from augprim.compiler.expr import Expr
from augprim.compiler.flatten import Flattening
from augprim.compiler.tracer import Resizing
from augprim.compiler.work import Table, Work
from augprim.formats import DEPTHS, LAYOUTS, RGB_LAYOUTS, Format, check_layout, depth_name, parse_dtype
from augprim.placement import Ints, Placement


class _Variant(NamedTuple):
    flattening: Flattening
    resizing: Resizing | None
    samples_input: bool  # whether it reads at computed positions, which are 32-bit offsets


class ImageOp(Op):
    rank = 3
    common = ("roi", "layout", "dtype")

    def __init__(self, function: Callable[..., Expr], layouts: tuple[str, ...]) -> None:
        super().__init__(function)
        self._layouts = layouts
        self._choices = [p for p in self.parameters if isinstance(p, Choice)]
        self._planned = [p for p in self.parameters if isinstance(p, Number) and p.planned]
        self._variants: dict[tuple[Any, ...], _Variant] = {}

    def output_layout(self, source: str | None, wanted: Any) -> str:
        if wanted is None:
            return check_layout(source)
        if (check_layout(wanted) in RGB_LAYOUTS) != (source in RGB_LAYOUTS):
            raise ValueError(f"layout cannot change from {source} to {wanted}: the channel count would change")
        return check_layout(wanted)

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        self._check_inputs(sources)
        first = sources[0]
        count = len(first.offsets)
        inputs = tuple(map(views.format_of, sources))
        output = Format(self.output_layout(first.layout, settings["layout"]), _depth(settings["dtype"], first))
        regions = tuple(views.regions(source, settings["roi"]) for source in sources)
        planned = {p.name: p.table(settings[p.name], count) for p in self._planned}
        groups = [(self._variant(inputs, output, chosen), members) for chosen, members in self._groups(settings, count)]

        sizes = np.stack((regions[0]["height"], regions[0]["width"]), axis=1)
        for variant, members in groups:
            if variant.resizing is not None:
                sizes[members] = np.where(sizes[members] > 0, planned[variant.resizing.size][members], 0)
        result = Placement.in_one_buffer(views.shapes_for(sizes, output), output.dtype, output.layout, first.device)
        if out is not None:
            operands.check_output(out, result)
            result = out

        everything = Work(np.arange(count), views.whole(result), regions)
        launches = []
        for variant, members in groups:
            work = everything.pick(members[result.sizes[members] > 0])
            if not len(work):
                continue
            self._check_reach(variant, first, work)
            if variant.resizing is not None:
                work = dataclasses.replace(work, axes=_axes(variant.resizing, work, planned))
            launches.append(backends.prepare(variant.flattening.kernel, variant.flattening.work(work), first.device))
        return Plan(result, launches, inputs[0].channels)

    def _check_inputs(self, sources: list[Placement]) -> None:
        first, name = sources[0], self.inputs[0]
        if first.layout is None or first.shapes.shape[1] != self.rank:
            raise ValueError(f"{name} must hold images: samples of rank 3, in a batch made with layout=")
        if first.layout not in self._layouts:
            raise ValueError(f"{name} has layout {first.layout}, but {self.name} takes {' or '.join(self._layouts)}")
        if first.dtype not in DEPTHS.values():
            raise ValueError(f"{name} has dtype {first.dtype}, but {self.name} takes {', '.join(DEPTHS)}")
        for other, other_name in zip(sources[1:], self.inputs[1:], strict=True):
            operands.check_alike(other_name, other, name, first)

    def _check_reach(self, variant: _Variant, source: Placement, work: Work) -> None:
        extents = source.sizes if variant.samples_input else source.shapes.max(axis=1)
        if (extents[work.sample] > INT_MAX).any():
            limit = "smaller than 2 GiB" if variant.samples_input else "under 2^31 pixels a side"
            raise ValueError(f"{self.inputs[0]} is too large: {self.name} takes samples {limit}")

    def _groups(self, settings: dict[str, Any], count: int) -> list[tuple[tuple[Any, ...], Ints]]:
        """The samples that made each set of choices."""
        members: dict[tuple[Any, ...], list[int]] = {}
        for sample, *chosen in zip(
            range(count), *(p.each(settings[p.name], count) for p in self._choices), strict=True
        ):
            members.setdefault(tuple(chosen), []).append(sample)
        return [(chosen, np.array(samples)) for chosen, samples in members.items()]

    def _variant(self, inputs: tuple[Format, ...], output: Format, chosen: tuple[Any, ...]) -> _Variant:
        key = (inputs, output, chosen)
        if key not in self._variants:
            arguments: dict[str, Any] = {p.name: p.name for p in self._planned}
            arguments |= {p.name: option for p, option in zip(self._choices, chosen, strict=True)}
            arguments |= self.traced_numbers(inputs[0].channels)
            kernel, resizing = tracer.trace(self.function, inputs, output, arguments)
            samples_input = kernel.stage is not None or bool(graph.find(kernel.values, "gather"))
            self._variants[key] = _Variant(Flattening(kernel), resizing, samples_input)
        return self._variants[key]


def image_op(*, layouts: tuple[str, ...] = LAYOUTS) -> Callable[[Callable[..., Expr]], Callable[..., Any]]:
    """Make a public op of a function from traced images and parameters to the output pixel, in levels."""
    return lambda function: ImageOp(function, layouts).public()


def _depth(dtype: Any, source: Placement) -> np.dtype[Any]:
    depth = source.dtype if dtype is None else parse_dtype(dtype)
    if depth not in DEPTHS.values():
        raise ValueError(f"dtype must be one of {', '.join(DEPTHS)}, not {depth_name(depth)}")
    return depth


def _axes(resizing: Resizing, work: Work, planned: dict[str, Ints]) -> Table:
    inputs, outputs = (np.stack((view["width"], view["height"]), axis=1) for view in (work.sources[0], work.target))
    spare = 0 if resizing.spare_edge is None else planned[resizing.spare_edge][work.sample]
    return resizing.filter.axes(inputs, outputs, np.maximum(inputs - 1 - spare, 0))
