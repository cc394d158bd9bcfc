"""Plans ops that reduce a sample to a row of numbers: as their result, or as a table that a map then reads."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augprim import backends
from augprim.batches import ragged_batch
from augprim.batches.formats import DEPTHS, F32, ONE_CHANNEL, Format
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import operands, regions, routes
from augprim.calls.op import Plan
from augprim.calls.ops.direct import Arguments, Array, Direct, DirectOp, Sides, host_result, only_sample
from augprim.calls.ops.image import ImageOp
from augprim.calls.parameters import INT_MAX, check_count
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW, Launch, Table, Work
from augprim.compiler.kinds.histogram import Histogram
from augprim.compiler.kinds.reduction import Reduction, Statistic
from augprim.compiler.tracer import Image, Trace

Summary: TypeAlias = Reduction | Histogram

_pack_view = struct.Struct(f"7q{VIEW.itemsize - 56}x").pack  # a rectangle, which has no fields of a box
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

    def __init__(self, kernel: Summary, regions: Table, device: str) -> None:
        self._kernel, self._regions = kernel, regions
        shapes = np.tile(np.array([1, 1, kernel.width + _SPARE_ENTRIES]), (len(regions), 1))
        self.table = Placement.in_one_buffer(shapes, kernel.output.dtype, ONE_CHANNEL, device)

    def before(self, readers: Sequence[Launch]) -> list[Launch]:
        """Wrap `readers` in a launch that first fills the table from the call's first input, and passes it to them."""
        if not readers:
            return []
        (summarise,) = _launches(self._kernel, self._regions, [], self.table)

        def launch(bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
            # Each call has its own. CuPy's pool hands it out again only for later work on the same stream.
            table = ragged_batch.allocate(self.table)
            summarise((bases[0], table._base), b"", 1)
            for reader in readers:
                reader((*bases[:-1], table._base, bases[-1]), packed_params, count)

        return [launch]


class ReductionOp(DirectOp):
    """Plans a statistic. Its function sees one channel, and an optional lookup table of the result's shape."""

    rank = 3
    common = varying = ("roi",)

    def __init__(self, function: Callable[..., Reduced]) -> None:
        super().__init__(function)
        self._kernel = functools.cache(self._traced)

    def output_layout(self, source: str | None, wanted: Any) -> None:
        return None

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        images, *tables = sources
        name, count = self.inputs[0], len(images.offsets)
        regions.check_images(name, images)
        operands.check_depth(name, images, self.name, DEPTHS)
        operands.check_channels(name, images, self.name)
        kernel = self._kernel(regions.format_of(images), len(tables))
        for lookup, table in zip(self.lookups, tables, strict=False):
            if (wrong := table.shapes[:, -1][table.shapes[:, -1] != kernel.width]).size:
                raise ValueError(f"{lookup.name} must have the shape ({kernel.width},), not ({wrong[0]},)")
        result = operands.place(np.full((count, 1), kernel.width), kernel.output.dtype, None, images.device, out)
        launches = _launches(kernel, regions.regions(images, settings["roi"]), tables, result)
        return Plan(result, launches, kernel.inputs[0].channels)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct | None:
        if len(arrays) > 1:
            return None
        sides = Sides(arrays[0], self.rank)
        kernel, size = self._kernel(sides.format, 0), sides.format.pixel_bytes
        run, shape = backends.direct(kernel), (kernel.width,)

        def call(packed_params: bytes, image: Array, roi: Any) -> Array | None:
            if (view := _region(sides, image, roi)) is None:
                return None
            if (result := host_result(shape, kernel.output.dtype)) is not None:
                run(_as_few_rows(view, size), image, result)
            return result

        return call

    def _traced(self, source: Format, tables: int) -> Reduction:
        row = Format(ONE_CHANNEL, F32)
        given = {lookup.name: Image(1, row, Trace(row)) if tables else None for lookup in self.lookups}
        reduced: Reduced = self.function(_image(Format(ONE_CHANNEL, source.dtype)), **given)
        (value,) = reduced.value
        return Reduction.of(reduced.statistic, value, (source, row) if tables else (source,), reduced.dtype)

    def call_planned(self, sources: Arguments, numbers: Arguments, settings: Arguments, out: Any) -> Any:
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


class SummarisedOp(DirectOp):
    """An image op whose last lookup table is not the caller's: `summary` makes it of the first input."""

    rank, common = ImageOp.rank, ImageOp.common
    varying = ("roi",)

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
        summary = SummaryTable(
            self._summary(regions.format_of(first)), regions.regions(first, settings["roi"]), first.device
        )
        mapped = self._map.plan([*sources, summary.table], settings, out)
        return Plan(mapped.output, summary.before(mapped.launches), mapped.channels)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct | None:
        sides = Sides(arrays[0], self.rank)
        source, size, summary = routes.probe(sides.format), sides.format.pixel_bytes, self._summary(sides.format)
        table = SummaryTable(summary, regions.whole(source), source.device).table
        output, ((variant, _),) = self._map.plan_work([source, table], settings | {"roi": None}, None)
        launcher, summarise = backends.host_launcher(variant.flattening), backends.direct(summary)
        if launcher is None or regions.format_of(output) != sides.format:
            return None
        entries, table_view = table.shapes[0, -1], regions.whole(table).tobytes()

        def call(packed_params: bytes, image: Array, roi: Any) -> Array | None:
            if image.nbytes > INT_MAX or (view := _region(sides, image, roi)) is None:
                return None
            width, height = view[3:5]
            if (result := host_result(sides.shape((height, width)), image.dtype)) is None:
                return None
            summarise(_as_few_rows(view, size), image, row := np.empty(entries, table.dtype))
            target = _pack_view(0, width * size, width * size * height, width, height, 0, 0)
            piece = bytes(PIECE_HEAD) + _pack_view(*view) + table_view + target
            return result if launcher.run(piece, (image, row, result), packed_params) else None

        return call


def _region(sides: Sides, image: Array, roi: Any) -> tuple[int, ...] | None:
    """Do as `regions.regions` for one image, and give a rectangle's fields. Return None if `roi` is not inside it."""
    (height, width), size = sides.of(image), sides.pixel_bytes
    x, y, w, h = (0, 0, width, height) if roi is None else only_sample(regions.ROI, roi)
    if not (w and h and x + w <= width and y + h <= height):
        return None
    return (y * width + x) * size, width * size, height * width * size, w, h, x, y


def _as_few_rows(view: tuple[int, ...], pixel_bytes: int) -> tuple[int, ...]:
    offset, pitch, plane, width, height, _, _ = view
    return (offset, pitch * height, plane, width * height, 1) if pitch == width * pixel_bytes else view[:5]


def _image(format_: Format) -> Image:
    return Image(0, format_, Trace(format_))


def _launches(kernel: Summary, regions: Table, tables: list[Placement], result: Placement) -> list[Launch]:
    if not len(regions):
        return []
    regions = regions.copy()
    dense = regions[is_dense := regions["pitch"] == regions["width"] * kernel.inputs[0].pixel_bytes]
    dense["width"] *= dense["height"]
    dense["pitch"] *= dense["height"]
    dense["height"] = 1
    regions[is_dense] = dense
    *others, target = (_rows(rows, kernel.width, len(regions)) for rows in (*tables, result))
    return [backends.prepare(kernel, Work(np.arange(len(regions)), target, (regions, *others)), result.device)]


def _rows(rows: Placement, width: int, count: int) -> Table:
    table = np.zeros(count, VIEW)
    table["offset"], table["width"], table["height"] = rows.offsets, width, 1
    table["pitch"] = table["plane"] = width * rows.dtype.itemsize
    return table
