"""Plans ops that put their result together from rectangles: copied ones, and ones of one colour.

Such an op has no arithmetic. It lays out pieces, which the plain copy kernel then moves at the speed of memory.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augprim import backends
from augprim.batches.formats import Format, depth_of, is_label
from augprim.batches.placement import Ints, Placement
from augprim.calls import regions
from augprim.calls.array_parameters import Rows
from augprim.calls.op import Plan
from augprim.calls.ops.image import ImageOp, place
from augprim.calls.parameters import RPP_COMPAT, Number
from augprim.compiler import tracer
from augprim.compiler.expr import leaves
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import Launch, Table, Work
from augprim.compiler.passes.flatten import Flattening

# What a later layer covers is left out of the first, if that saves more than the further pieces cost.
_LEAST_HOLE = 128 * 128  # pixels
_MOST_HOLES = 4  # in a sample
_LARGEST_LABEL = 2**24  # that is painted: a parameter is a float32, which holds no more exactly


class InputViews(NamedTuple):
    """An input as the op sees it: each sample's region of interest."""

    number: int
    format: Format
    views: Table
    output: Format  # of the op's result

    @property
    def extents(self) -> Ints:
        """(width, height) of each sample."""
        return np.stack((self.views["width"], self.views["height"]), axis=1)

    @property
    def origins(self) -> Ints:
        """(x, y) of each region in its whole image."""
        return np.stack((self.views["left"], self.views["top"]), axis=1)


class Paste(NamedTuple):
    """Each row copies `extents` (w, h) at `start` (x, y) of the source's sample `origin` to `corner` of `sample`."""

    source: InputViews
    sample: Ints
    corner: Ints
    extents: Ints
    start: Ints
    origin: Ints | None = None  # `sample`, if not given


class Fill(NamedTuple):
    """Each row paints a rectangle of `sample` in its colour, as `leaves.load` would give it at the output's depth."""

    sample: Ints
    corner: Ints
    extents: Ints
    colors: NDArray[Any]


class Layers(NamedTuple):
    """A result, painted layer by layer. A layer's rectangles lie in their images, and overlap only if they agree."""

    extents: Ints
    layers: list[Paste | Fill]


def whole(source: InputViews) -> Paste:
    corner = np.zeros_like(source.extents)
    return Paste(source, np.arange(len(corner)), corner, source.extents, corner)


def colors_for(name: str, stored: NDArray[Any], depth: np.dtype[Any], output: np.dtype[Any]) -> NDArray[Any]:
    """Convert colours from the stored numbers of `depth` to what a `Fill` takes."""
    if is_label(depth):
        low = 0 if depth.kind in "bu" else -_LARGEST_LABEL
        high = 1 if depth.kind == "b" else _LARGEST_LABEL
        if ((stored < low) | (stored > high) | (stored != np.rint(stored))).any():
            raise ValueError(f"{name} must be whole and in {low}..{high} for {depth}")
        return stored
    given, span = depth_of(depth), depth_of(output).span
    if depth.kind == "f":
        return stored if output.kind == "f" else np.clip(stored, 0, 1) * span
    loaded: NDArray[Any] = np.rint(stored) - given.black
    if ((loaded < given.least) | (loaded > given.span)).any():
        raise ValueError(f"{name} must be in {given.black + given.least}..{given.white}, as {depth} stores it")
    loaded /= given.span / span
    return loaded


class RectanglesOp(ImageOp):
    """An op whose function maps `InputViews` and tables of parameters, with a row for each sample, to `Layers`."""

    fuses = False

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, only_moves=True)

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        self.check_inputs(sources)
        first, output = sources[0], self.output_format(sources, settings)
        count, channels = len(first.offsets), output.channels
        RPP_COMPAT.each(settings["rpp_compat"], count)  # only checked
        arguments: dict[str, Any] = {}
        names = [*self.inputs, *(lookup.name for lookup in self.lookups)]
        for number, (source, region) in enumerate(zip(sources, self.regions(sources, settings), strict=True)):
            arguments[names[number]] = InputViews(number, regions.format_of(source), region, output)
        for parameter in self.parameters:
            if isinstance(parameter, Number):
                arguments[parameter.name] = parameter.table(settings[parameter.name], count)
            elif isinstance(parameter, Rows):
                arguments[parameter.name] = parameter.table_of(settings[parameter.name], count, channels)
        made: Layers = self.function(**arguments)
        result = place(made.extents[:, ::-1], output, first.device, out)
        return Plan(result, launches(made.layers, regions.whole(result), output, result.device), channels)


def launches(layers: Sequence[Paste | Fill], results: Table, output: Format, device: str) -> list[Launch]:
    if len(layers) > 1:
        layers = [_uncovered(layers[0], layers[1:], len(results)), *layers[1:]]
    return [_launch(layer, results, output, device) for layer in layers if (layer.extents > 0).all(axis=1).any()]


def _uncovered(layer: Paste | Fill, later: Sequence[Paste | Fill], count: int) -> Paste | Fill:
    """Cut out of `layer` the largest rectangles that are `later` painted over it."""
    sample, corner, extents = map(np.concatenate, zip(*((a.sample, a.corner, a.extents) for a in later), strict=True))
    area = extents.prod(axis=1)
    holes = np.flatnonzero(area >= _LEAST_HOLE)
    if not len(holes):
        return layer
    holes = holes[np.lexsort((-area[holes], sample[holes]))]
    rank = np.arange(len(holes)) - np.searchsorted(sample[holes], sample[holes])
    row, boxes = np.arange(len(layer.sample)), np.hstack((layer.corner, layer.corner + layer.extents))
    for index in range(min(rank.max() + 1, _MOST_HOLES)):
        own, hole = holes[rank == index], np.zeros((count, 4), np.int64)
        hole[sample[own]] = np.hstack((corner[own], corner[own] + extents[own]))
        boxes, origin = _around(boxes, hole[layer.sample[row]])
        row = row[origin]
    cut = layer.sample[row], boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    if isinstance(layer, Fill):
        return Fill(*cut, layer.colors[row])
    start = (layer.start - layer.corner)[row] + boxes[:, :2]
    return Paste(layer.source, *cut, start, None if layer.origin is None else layer.origin[row])


def _around(boxes: Ints, holes: Ints) -> tuple[Ints, Ints]:
    """Return the parts of each box (left, top, right, bottom) above, beside and below its hole, and each part's box."""
    inner = np.clip(holes, np.tile(boxes[:, :2], 2), np.tile(boxes[:, 2:], 2))
    missed = (inner[:, 2:] <= inner[:, :2]).any(axis=1, keepdims=True)
    (left, top, right, bottom), (x0, y0, x1, y1) = boxes.T, np.where(missed, np.tile(boxes[:, 2:], 2), inner).T
    sides = (left, top, right, y0), (left, y0, x0, y1), (x1, y0, right, y1), (left, y1, right, bottom)
    parts = np.array(sides).transpose(2, 0, 1)
    kept = (parts[..., 2:] > parts[..., :2]).all(axis=2)
    return parts[kept], np.nonzero(kept)[0]


def _launch(layer: Paste | Fill, results: Table, output: Format, device: str) -> Launch:
    kept = np.flatnonzero((layer.extents > 0).all(axis=1))
    extents = layer.extents[kept]
    target = regions.cut(results[layer.sample[kept]], layer.corner[kept], extents, output)
    if isinstance(layer, Fill):
        flattening, read, base = fill_kernel(output), target, -1
        # Each piece counts as a sample of its own, whose parameters are its colour.
        colors = np.ascontiguousarray(layer.colors[kept], np.float32)
        count = 1 if (colors.view(np.int32) == colors[0].view(np.int32)).all() else len(kept)
        packed_params = colors[:count].T.tobytes()
    else:
        source, origin = layer.source, layer.sample if layer.origin is None else layer.origin
        flattening, base, packed_params, count = copy_kernel(source.format, output), source.number, b"", 1
        read = regions.cut(source.views[origin[kept]], layer.start[kept], extents, source.format)
    work = flattening.work(Work(np.arange(len(kept)), target, (read,)))
    launch = backends.prepare(flattening.kernel, work, device)
    return lambda bases, *_: launch((bases[base], bases[-1]), packed_params, count)


@functools.cache
def copy_kernel(source: Format, output: Format) -> Flattening:
    return Flattening(tracer.trace(lambda src: src, {"src": source}, output, {})[0])


@functools.cache
def fill_kernel(output: Format) -> Flattening:
    return Flattening(Kernel((output,), output, tuple(leaves.parameter(n, FLOAT) for n in range(output.channels))))
