"""Plans ops that reduce a sample to a row of numbers: as their result, or as a table that a map then reads."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augprim import backends
from augprim.batches import ragged_batch
from augprim.batches.devices import CPU
from augprim.batches.formats import DEPTHS, F32, ONE_CHANNEL, Format
from augprim.batches.placement import Ints, Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import operands, regions, routes
from augprim.calls.op import Plan
from augprim.calls.ops.image import ImageOp
from augprim.calls.parameters import check_count
from augprim.calls.shortcuts import Arguments, CallKind, Shortcut, ShortcutOp
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece, ShapedWork
from augprim.compiler.kernel.columns import Each
from augprim.compiler.kernel.work import PIECE_HEAD, Launch
from augprim.compiler.kinds.histogram import Histogram
from augprim.compiler.kinds.reduction import Reduction, Statistic
from augprim.compiler.tracer import Image, Trace

Summary: TypeAlias = Reduction | Histogram
View: TypeAlias = tuple[int, int, int, int, int]  # the offset, pitch, plane, width and height of a region

_FIRST_VIEW = slice(PIECE_HEAD // 8, PIECE_HEAD // 8 + 5)  # among the numbers of a piece
_SPARE_ENTRIES = 4  # a gather loads 4 bytes at once, and takes a slow path where they would pass the end of the table


class Reduced(NamedTuple):
    """What the function of a `ReductionOp` returns."""

    statistic: Statistic
    value: Expr
    dtype: np.dtype[Any]


class SummaryTable:
    """A summary of each sample's region that stays on the device, for kernels that take `table` as their last input.

    Each sample of `table` is an image of one channel and one row, which starts with the summary.
    """

    def __init__(self, kernel: Summary, views: Ints, device: str) -> None:
        self._kernel, self._views = kernel, views
        shapes = np.full((len(views), 3), (1, 1, kernel.width + _SPARE_ENTRIES))
        self.table = Placement.in_one_buffer(shapes, kernel.output.dtype, ONE_CHANNEL, device)

    def before(self, readers: Sequence[Launch]) -> list[Launch]:
        """Wrap `readers` in a launch that first fills the table from the call's first input, and passes it to them."""
        if not readers:
            return []
        (summarise,) = _launches(self._kernel, self._views, [], self.table)

        def launch(bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
            # Each call has its own. CuPy's pool hands it out again only for later work on the same stream.
            table = ragged_batch.allocate(self.table)
            summarise((bases[0], table._base), b"", 1)
            for reader in readers:
                reader((*bases[:-1], table._base, bases[-1]), packed_params, count)

        return [launch]


class ReductionOp(ShortcutOp):
    """Plans a statistic. Its function sees one channel, and an optional lookup table of the result's shape."""

    common = ("roi",)

    def __init__(self, function: Callable[..., Reduced]) -> None:
        super().__init__(function)
        self._kernel = functools.cache(self._traced)

    def output_layout(self, source: str | None, wanted: Any) -> None:
        return None

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        images, *tables = sources
        kernel, count = self._checked(images, len(tables)), len(images.offsets)
        for lookup, table in zip(self.lookups, tables, strict=False):
            if (wrong := table.shapes[:, -1][table.shapes[:, -1] != kernel.width]).size:
                raise ValueError(f"{lookup.name} must have the shape ({kernel.width},), not ({wrong[0]},)")
        result = operands.place(np.full((count, 1), kernel.width), kernel.output.dtype, None, images.device, out)
        launches = _launches(kernel, _views(images, settings["roi"]), tables, result)
        return Plan(result, launches, kernel.inputs[0].channels)

    def shortcut(self, kind: CallKind) -> Shortcut | None:
        source, _, tables, _, out = kind
        try:
            kernel = self._checked(routes.probe(source), len(tables))
        except ValueError:
            return None
        if out is not None and out != kernel.output.dtype:
            return None
        summarise, shape, dtype = _summariser(kernel), (kernel.width,), kernel.output.dtype

        def serve(tables: tuple[bytes, ...], arrays: Arguments, _: Arguments, given: Arguments, out: Any) -> Any:
            if arrays[-1] is None:
                arrays = arrays[:-1]
            if (len(arrays) > 1 and arrays[1].shape != shape) or not (out is None or out.shape == shape):
                return None
            return summarise(tables[0], given[0], arrays, np.empty(shape, dtype) if out is None else out)

        return Shortcut(serve, [0])

    def _checked(self, images: Placement, tables: int) -> Reduction:
        name = self.inputs[0]
        regions.check_images(name, images)
        operands.check_depth(name, images, self.name, DEPTHS)
        operands.check_channels(name, images, self.name)
        return self._kernel(regions.format_of(images), tables)

    def _traced(self, source: Format, tables: int) -> Reduction:
        row = Format(ONE_CHANNEL, F32)
        given = {lookup.name: Image(1, row, Trace(row)) if tables else None for lookup in self.lookups}
        reduced: Reduced = self.function(_image(Format(ONE_CHANNEL, source.dtype)), **given)
        (value,) = reduced.value
        return Reduction.of(reduced.statistic, value, (source, row) if tables else (source,), reduced.dtype)

    def _call_on_arrays(self, sources: Arguments, numbers: Arguments, settings: Arguments, out: Any) -> Any:
        images = operands.input_batch(self.inputs[0], sources[0], self.rank)
        wrapped = [images]
        for lookup, table in zip(self.lookups, sources[1:], strict=True):
            if isinstance(table, Batch) and (table.ndim, table.dtype, table.device) == (1, F32, images.device):
                check_count(lookup.name, table, len(images))  # another reduction's result serves as it is
                wrapped.append(table)
            elif table is not None:
                wrapped.append(lookup.batch(table, images))
        given = None if out is None else operands.output_batch(out, None)
        return operands.returned(self.call(tuple(wrapped), numbers, settings, given), sources[0], out)


class SummarisedOp(ShortcutOp):
    """An image op whose last lookup table is not the caller's: `summary` makes it of the first input."""

    common = ImageOp.common

    def __init__(self, function: Callable[..., Any], summary: Callable[[Image], Summary], **options: Any) -> None:
        super().__init__(function)
        self.parameters.remove(self.lookups.pop())
        self._map = ImageOp(function, **options)
        self._summary = functools.cache(lambda source: summary(_image(source)))

    def output_layout(self, source: str | None, wanted: Any) -> str:
        return self._map.output_layout(source, wanted)

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        self._map.check_inputs(sources)
        first = sources[0]
        summary = SummaryTable(self._summary(regions.format_of(first)), _views(first, settings["roi"]), first.device)
        mapped = self._map.plan([*sources, summary.table], settings, out)
        return Plan(mapped.output, summary.before(mapped.launches), mapped.channels)

    def shortcut(self, kind: CallKind) -> Shortcut | None:
        source = kind.source
        try:
            self._map.check_inputs([routes.probe(source)])
        except ValueError:
            return None
        summary = self._summary(source)
        table, at_roi = SummaryTable(summary, np.ones((1, 5), np.int64), CPU).table, self.settings.index("roi")
        if (mapped := self._map.shortcut(kind._replace(tables=(regions.format_of(table),)))) is None:
            return None
        summarise, entries = _summariser(summary), int(table.shapes[0, -1])

        def serve(tables: tuple[bytes, ...], arrays: Arguments, numbers: Arguments, given: Arguments, out: Any) -> Any:
            if (row := summarise(tables[0], given[at_roi], arrays, np.empty(entries, table.dtype))) is None:
                return None
            return mapped.serve((*tables, table.table), (*arrays, row), numbers, given, out)

        return Shortcut(serve, mapped.varying)


def _summariser(kernel: Summary) -> Callable[[bytes, Any, Arguments, Any], Any]:
    """Make a function that summarises the `roi` of one picture into a row. It returns that, or None."""
    from augprim.host import geometry

    # Of the other inputs and of the slots, only the start is used.
    others, size = (routes.pack_table(1, 1, 1, 0),) * len(kernel.inputs), (1, kernel.width)
    recipe = geometry.recipe(kernel.inputs[0], kernel.output, None, [(kernel.output, False)] * len(others))
    find, run = geometry.cropper(), backends.direct(kernel).run

    def summarise(table: bytes, roi: Any, arrays: Arguments, row: Any) -> Any:
        if not (found := find(recipe, (table, *others), None, roi, size, False)):
            found = find(recipe, (table, *others), None, routes.listed(roi, 1), size, False)
        if found and (run(found[2], (*arrays, 0, row), b"") or run(found[2], (*routes.dense(arrays), 0, row), b"")):
            return row
        return None

    return summarise


def _views(images: Placement, roi: Any) -> Ints:
    """Check `roi`, and give a `View` of that region of each image."""
    find = None if backends.override.get() else _cropper(regions.format_of(images))
    if find and (found := find((images.table,), None, routes.listed(roi, 1), (1, 1), False)):
        return np.frombuffer(found[2], np.int64).reshape(images.count, -1)[:, _FIRST_VIEW]
    views = regions.regions(images, roi)
    return np.stack([views[name] for name in ("offset", "pitch", "plane", "width", "height")], axis=1)


@functools.cache
def _cropper(format_: Format) -> Callable[..., Any]:
    from augprim.host import geometry

    return functools.partial(geometry.cropper(), geometry.recipe(format_, format_))


def _image(format_: Format) -> Image:
    return Image(0, format_, Trace(format_))


def _launches(kernel: Summary, views: Ints, tables: list[Placement], result: Placement) -> list[Launch]:
    if not (count := len(views)):
        return []
    pixel_bytes = kernel.inputs[0].pixel_bytes

    def rule(sample: int, view: View, *starts: int) -> Piece:
        offset, pitch, plane, width, height = view
        as_one_row = pitch == width * pixel_bytes
        form = (pitch * height, plane, width * height, 1) if as_one_row else view[1:]
        return sample, (offset, *starts), form

    offsets = [np.broadcast_to(each.offsets, count) for each in tables]
    pieces = [piece for _, piece in columns.apply(rule, count, list(map(Each, (views, *offsets, result.offsets))))]
    return [backends.prepare(kernel, ShapedWork(kernel, pieces), result.device)]
