"""Plans ops that put their result together from rectangles: copied ones, and ones of one colour.

Such an op has no arithmetic. It lays out pieces, which the plain copy kernel then moves at the speed of memory.
"""

from __future__ import annotations

import array
import dataclasses
import functools
import operator
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from augprim import backends
from augprim.batches.formats import Format, depth_of, is_label
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import regions, routes
from augprim.calls.array_parameters import Rows
from augprim.calls.op import PackedParams, Plan, packer
from augprim.calls.ops.image import ImageOp, place
from augprim.calls.parameters import RPP_COMPAT, Number, shared_packer
from augprim.calls.routes import Route, Variant
from augprim.calls.shortcuts import Arguments, CallKind, Shortcut
from augprim.compiler import tracer
from augprim.compiler.expr import leaves
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.columns import Each
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.work import Launch, Work, piece_record
from augprim.compiler.passes.flatten import Flattening

# What a later layer covers is left out of the first, if that saves more than the further pieces cost.
_LEAST_HOLE = 128 * 128  # pixels
_MOST_HOLES = 4  # in a sample
_LARGEST_LABEL = 2**24  # that is painted: a parameter is a float32, which holds no more exactly
_OPTIONS = ("rpp_compat", "layout", "dtype")
_SEEN = ["width", "height", "left", "top"]

Box: TypeAlias = Sequence[int]  # (left, top, right, bottom), the last two excluded. It is cut to its picture


@dataclasses.dataclass(slots=True)
class Picture:
    """One sample of an input, as the op sees it: its region of interest."""

    number: int  # of the input
    channels: int
    sample: int
    regions: Sequence[tuple[int, int, int, int]] | Each  # (width, height, left, top) for each sample of the first input


@dataclasses.dataclass(slots=True)
class Paste:
    """Copies from an input. A part is a `Box` of the result, the way (dx, dy) to its source, and the sample there."""

    source: int
    parts: Sequence[Sequence[int]]


@dataclasses.dataclass(slots=True)
class Fill:
    """Paints boxes in black, or in `colors`: the stored numbers of one box after another, from the parameter `name`."""

    parts: Sequence[Box]
    colors: Sequence[float] = ()
    name: str = ""
    like_input: bool = False  # whether the numbers are those of the input, and not of the result


Layers: TypeAlias = tuple[tuple[int, int], Sequence[Paste | Fill]]
"""A result's height and width, and what is painted on it in turn. A layer's parts overlap only if they agree.

Samples may differ in their count of layers, but not in what kind their first, second and so on are.
"""

LaidOut: TypeAlias = tuple[int, Sequence[Paste | Fill]]  # a sample, or a column of them, and the layers


def around(box: Box, hole: Box) -> list[Box]:
    """Return the parts of a box above, beside and below a hole. Some may be empty."""
    (left, top, right, bottom), (x0, y0, x1, y1) = box, hole
    y0, y1 = y0 if y0 > top else top, y1 if y1 < bottom else bottom
    if y0 >= y1 or x0 >= x1 or x0 >= right or x1 <= left:
        return [box]
    return [(left, top, right, y0), (left, y0, x0, y1), (x1, y0, right, y1), (left, y1, right, bottom)]


def painted_over(source: Picture, covered: Iterable[Box], later: Iterable[Paste | Fill]) -> Layers:
    """Copy a picture, but for the largest of the boxes that the `later` layers cover."""
    width, height, _, _ = source.regions[source.sample]
    holes = [(area, box) for box in covered if (area := (box[2] - box[0]) * (box[3] - box[1])) >= _LEAST_HOLE]
    parts: list[Box] = [(0, 0, width, height)]
    for _, hole in sorted(holes, key=operator.itemgetter(0))[-_MOST_HOLES:] if holes else ():
        parts = [part for box in parts for part in around(box, hole)]
    return (height, width), [Paste(source.number, [(*part, 0, 0, source.sample) for part in parts]), *later]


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
    """An op whose function maps the `Picture`s and the parameters of one sample to its `Layers`."""

    fuses = False

    def __init__(self, function: Callable[..., Layers]) -> None:
        super().__init__(function, only_moves=True)
        self.has_routes, self._options = True, operator.itemgetter(*map(self.settings.index, _OPTIONS))
        self._own = [parameter for parameter in self.parameters if isinstance(parameter, Number | Rows)]
        # It is called for every sample, and keywords would take as long as its body.
        names, code = [*self.inputs, *(parameter.name for parameter in (*self.lookups, *self._own))], function.__code__
        self._lay_out = types.FunctionType(
            code.replace(co_argcount=len(names), co_kwonlyargcount=0), function.__globals__
        )
        self._in_its_order = operator.itemgetter(*map(names.index, code.co_varnames[: len(names)]))

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        output = self._output(sources, settings)  # which checks that the sources have formats
        first, formats = sources[0], (*map(regions.format_of, sources), output)
        count, views = len(first.offsets), self.regions(sources, settings)
        sizes, samples = self._layers(formats, Each(views[0][_SEEN]), tuple(settings.values()))
        result = place(np.array(sizes, np.int64).reshape(count, 2), formats[-1], first.device, out)
        pieces = Work(np.arange(count), regions.whole(result), views).records().tobytes()
        return Plan(result, launches(samples, pieces, formats, result.device), formats[-1].channels)

    def routed_plan(
        self, sources: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> tuple[Plan, PackedParams] | None:
        route, (roi, _, _) = self.route_of(sources, settings, out)
        given = [source._placement for source in sources]
        if route is None or (found := route.geometry(given, None, (roi, None, False))) is None:
            return None
        formats = (*map(regions.format_of, given), route.output)
        if given[0].count < columns.MANY:
            seen = Each(list(routes.regions_in(len(given))(found.parts[0][1])))
        else:
            seen = Each(np.frombuffer(found.parts[0][1], piece_record(len(given)))["views"][:, 0][_SEEN])
        sizes, samples = self._layers(formats, seen, settings)
        if (found := route.geometry(given, None if out is None else out._placement, (roi, sizes, False))) is None:
            return None
        made = launches(samples, found.parts[0][1], formats, found.output.device)
        return Plan(found.output, made, route.channels), packer((), len(sizes))

    def shortcut(self, kind: CallKind) -> Shortcut | None:
        source, _, tables, settings, out = kind
        # Each launch compares the result with its own input alone, so `out` is left to a plan.
        if out is not None or (route := self.route(settings, *source, None, tables)[0]) is None:
            return None
        if any(table.channels != source.channels for table in tables):
            return None
        formats = (*[source] * len(self.inputs), *tables, route.output)
        placer = _placer_for(formats)
        launchers = [backends.host_launcher(placer.kernel(index)) for index in range(len(formats))]
        if None in launchers:
            return None
        runs, regions_in = [each.run for each in launchers if each], routes.regions_in(len(formats) - 1)
        inputs, at_roi = [*enumerate(each.channels for each in formats[:-1])], self.settings.index("roi")
        numbers = [parameter for parameter in self._own if isinstance(parameter, Number)]
        are_plain = shared_packer(numbers, 1, numpy=False) if numbers == self._own else lambda values: 0

        def serve(tables: tuple[bytes, ...], arrays: Arguments, _: Arguments, given: Arguments, out: None) -> Any:
            if not (found := route.find(tables, None, given[at_roi], None, False)):
                return None
            (region,) = seen = [*regions_in(found[2])]
            if are_plain(given):
                pictures = [Picture(number, channels, 0, seen) for number, channels in inputs]
                size, own = self._lay_out(*self._in_its_order((*pictures, *given)))
            else:
                (size,), (laid_out,) = self._layers(formats, Each(seen), given)
                own = laid_out[1]
            if size != (region[1], region[0]) and not (found := route.find(tables, None, given[at_roi], size, False)):
                return None
            result = route.result(found[0], found[1], arrays[0], None)
            for layer in own:
                index, records, packed_params, count = placer.placed(layer, found[2])
                read = arrays[index] if index < len(arrays) else 0  # a fill reads nothing
                if records and not runs[index](records, (read, result), packed_params, count):
                    (read,) = routes.dense([read])
                    if not runs[index](records, (read, result), packed_params, count):
                        return None
            return result

        return Shortcut(serve, [n for n, name in enumerate(self.settings) if name not in _OPTIONS])

    def _probed(
        self, settings: dict[str, Any], source: Format, tables: tuple[Format, ...], out_dtype: np.dtype[Any] | None
    ) -> Route | None:
        from augprim.host import geometry

        output = self._output([*map(routes.probe, (*[source] * len(self.inputs), *tables))], settings)
        recipe = geometry.recipe(source, output, None, [(table, False) for table in tables])
        return Route(geometry.cropper(), recipe, [Variant(copy_kernel(source, output), None, False)], ())

    def _output(self, sources: list[Placement], settings: dict[str, Any]) -> Format:
        self.check_inputs(sources)
        output = self.output_format(sources, settings)
        RPP_COMPAT.each(settings["rpp_compat"], len(sources[0].offsets))  # only checked
        return output

    def _layers(self, formats: Sequence[Format], seen: Each, settings: Arguments) -> tuple[Any, list[LaidOut]]:
        """Check the parameters. Return the size of each result, and the layers."""
        count, inputs = len(seen), [*enumerate(each.channels for each in formats[:-1])]
        values = [Each(p.each(value, count, formats[0].channels)) for p, value in zip(self._own, settings)]  # noqa: B905

        def rule(sample: int, *given: Any) -> Layers:
            pictures = [Picture(number, channels, sample, seen) for number, channels in inputs]
            made: Layers = self._lay_out(*self._in_its_order((*pictures, *given)))
            return made

        found = columns.apply(rule, count, values)
        if count < columns.MANY:
            sizes: Any = [size for _, (size, _) in found]
        else:
            sizes = columns.in_order([(sample, *size) for sample, (size, _) in found], 2)
        return sizes, [(sample, layers) for sample, (_, layers) in found]


class WindowOp(RectanglesOp):
    """Plans `slice`. To pad and crop is a common step on small pictures, so generated code does all of that."""

    def shortcut(self, kind: CallKind) -> Shortcut | None:
        from augprim.host import rectangles
        from augprim.host.launch import usual_call

        at_shape, at_fill, at_pads, at_roi = map(self.settings.index, ("shape", "fill_value", "enable_padding", "roi"))
        pads, found = kind.settings[at_pads], super().shortcut(kind)
        route, _ = self.route(kind.settings, *kind.source, None)
        if found is None or route is None or type(pads) is not bool:
            return found
        pack = shared_packer(self._planned[: at_fill + 1], 1)  # which starts with the anchor
        steps = route.usual_steps(found.serve, (at_roi, at_shape, -1), pack, kind.ndim)
        varying, fill = set(found.varying) - {at_pads}, backends.host_launcher(fill_kernel(route.output))
        if not pads or steps is None or fill is None:
            return Shortcut(found.serve, varying)
        placer = _placer_for(formats := (kind.source, route.output))

        @functools.lru_cache(16)
        def paint(fill_value: bytes) -> bytes:
            return placer.packed("fill_value", fill_value * route.channels, like_input=False)[0]

        split = functools.partial(rectangles.windower(), rectangles.recipe(formats, 0))
        steps = steps._replace(launchers=[*steps.launchers, fill])
        return Shortcut(usual_call.two_layers(steps, split, at_fill, paint), varying)


class PatchOp(RectanglesOp):
    """Plans `crop_and_patch`, of which generated code does the usual call."""

    def shortcut(self, kind: CallKind) -> Shortcut | None:
        from augprim.host import rectangles
        from augprim.host.launch import usual_call

        found, (route, _) = super().shortcut(kind), self.route(kind.settings, *kind.source, None)
        if found is None or route is None:
            return found
        places, pack = (self.settings.index("roi"), -2, -1), shared_packer(self._planned, 1)
        if (steps := route.usual_steps(found.serve, places, pack, kind.ndim)) is None:
            return found
        split = functools.partial(rectangles.patcher(), rectangles.recipe((kind.source, kind.source, route.output), 0))
        return Shortcut(usual_call.two_layers(steps, split), found.varying)


class _LayerPlacer:
    """Turns layers into the pieces of a kernel: one for each input, which copies, and last one that fills."""

    def __init__(self, formats: tuple[Format, ...]) -> None:
        from augprim.host import rectangles

        self._formats, self._output = formats, formats[-1]
        self._recipes = [rectangles.recipe(formats, source) for source in range(len(formats))]
        self._place, self._black = rectangles.placer(), bytes(4 * self._output.channels)
        self._place_table = rectangles.table_placer()
        self._paint = functools.lru_cache(16)(self.packed)

    def kernel(self, index: int) -> Flattening:
        is_fill = index == len(self._formats) - 1
        return fill_kernel(self._output) if is_fill else copy_kernel(self._formats[index], self._output)

    def placed(self, layer: Paste | Fill, pieces: bytes) -> tuple[int, bytes, bytes, int]:
        """Return the number of the kernel, the records of one sample's layer, its parameters, and their count."""
        if type(layer) is Paste:
            index, packed_params, count = layer.source, b"", 1
        else:
            assert isinstance(layer, Fill)
            index, packed_params, count = len(self._recipes) - 1, self._black, 1
            if layer.colors:  # as bytes, -0.0 is not taken for 0
                colors = array.array("d", layer.colors).tobytes()
                packed_params, count = self._paint(layer.name, colors, layer.like_input)
        records = self._place(self._recipes[index], pieces, (layer.parts,))
        assert type(records) is bytes
        return index, records, packed_params, count

    def placed_in_all(self, own: Sequence[tuple[int, Any]], pieces: bytes) -> tuple[int, bytes, bytes, int]:
        """Do as `placed` for one layer of each of some samples, or columns of them."""
        layer, channels = own[0][1], self._output.channels
        index, packed_params, count = (
            (layer.source, b"", 1) if type(layer) is Paste else (len(self._recipes) - 1, self._black, 1)
        )
        if not (rows := [(sample, *part) for sample, each in own for part in each.parts]):
            return index, b"", packed_params, count
        if type(layer) is Fill and (
            colors := [
                (n, *each.colors[at : at + channels]) for n, each in own for at in range(0, len(each.colors), channels)
            ]
        ):
            packed_params, count = self._paint(
                layer.name, columns.table(colors, np.float64)[:, 1:].tobytes(), layer.like_input
            )
        records = self._place_table(self._recipes[index], pieces, columns.table(rows).tobytes())
        assert type(records) is bytes
        return index, records, packed_params, count

    def packed(self, name: str, colors: bytes, like_input: bool) -> tuple[bytes, int]:
        """Pack colours as parameters. To the kernel that fills, each box is a sample of its own."""
        depth, output = self._formats[0 if like_input else -1].dtype, self._output
        rows = (
            colors_for(name, np.frombuffer(colors), depth, output.dtype).astype(np.float32).reshape(-1, output.channels)
        )
        first = rows[0].tobytes()
        return (first, 1) if rows.tobytes() == first * len(rows) else (rows.T.tobytes(), len(rows))


_placer_for = functools.cache(_LayerPlacer)


def launches(samples: Sequence[LaidOut], pieces: bytes, formats: tuple[Format, ...], device: str) -> list[Launch]:
    """Prepare a launch for each layer of all samples. `pieces` has a record for each, with views of these formats."""
    placer, made = _placer_for(formats), list[Launch]()
    for level in range(max([len(layers) for _, layers in samples], default=0)):
        own = [(sample, layers[level]) for sample, layers in samples if level < len(layers)]
        index, records, packed_params, sets = placer.placed_in_all(own, pieces)
        if records:
            launch = launch_of_records(placer.kernel(index), records, device)
            made.append(functools.partial(_run_layer, launch, index, packed_params, sets))
    return made


def _run_layer(launch: Launch, source: int, packed_params: bytes, count: int, bases: tuple[int, ...], *_: Any) -> None:
    launch((bases[source], bases[-1]), packed_params, count)


def launch_of_records(flattening: Flattening, records: bytes, device: str) -> Launch:
    """Prepare a kernel of one input for the records of its pieces."""
    launcher = None if backends.override.get() else backends.launcher(flattening, device)
    if launcher is not None and (launch := launcher.prepare(records)) is not None:
        return launch
    work = Work.of_records(records, 1, has_axes=isinstance(flattening.kernel.stage, Resample))
    return backends.prepare(flattening.kernel, flattening.work(work), device)


@functools.cache
def copy_kernel(source: Format, output: Format) -> Flattening:
    return Flattening(tracer.trace(lambda src: src, {"src": source}, output, {})[0])


@functools.cache
def fill_kernel(output: Format) -> Flattening:
    return Flattening(Kernel((output,), output, tuple(leaves.parameter(n, FLOAT) for n in range(output.channels))))
