"""Generated code that turns the shapes and regions of an image op's call into its pieces, for any back end.

A recipe holds all that does not depend on shapes, and is made once:

    recipe = geometry.recipe(source_format, output_format, filter_, needs_size=True)
    found = geometry.cropper()(recipe, (placement.table,), out_table_or_None, roi, size, mirror)
    recipe = geometry.scaling_recipe(source_format, output_format, filters, "default", ...)  # for DALI's resize
    found = geometry.scaler()(recipe, (placement.table,), out_table_or_None, roi, size, False)
    table, result_bytes, pieces, plain_pieces, crops = found

The tuple has a `Placement.table` for each input, all of one format, and for each lookup. `roi`, `size` and `mirror`
are the caller's own numbers, tuples and lists, shared or for each sample; an array needs `tolist` first. `table` is the
result's, for `Placement.of_table`. The pieces are bytes of `work.piece_record(inputs)`, one a sample, for
`Work.of_records`. The samples that shrink on no axis, and give a scaling recipe's `plain_pixels` or more, are in
`plain_pieces` instead. `crops` says whether any region is less than its sample.

`found` is 0 for all that is wrong, and for what is rare: no samples, an empty one, a side over 2^24, an input of 2 GiB,
an `out` whose samples are not in order. The planners in `calls/ops` then plan the call, or say what is wrong with it.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augprim.batches import size_limits
from augprim.batches.formats import LAYOUTS, Format
from augprim.batches.placement import ALIGNMENT
from augprim.compiler.kernel import resize_filters
from augprim.compiler.kernel.resize_filters import Filter, Filters
from augprim.compiler.kernel.work import AXIS, PIECE_HEAD, VIEW
from augprim.host.launch.tile_function import Record, store_record
from augprim.host.llvm import python_calls
from augprim.host.llvm.ir import Value, Variable
from augprim.host.llvm.python_calls import Builtin

MODES = ("default", "stretch", "not_larger", "not_smaller")

_INT_MAX, _SIDE = 2**31 - 1, size_limits.LONGEST_STAGED_SIDE
_FORMAT = ("packed", "channels", "pixel_bytes", "planes")
_RECIPE = python_calls.record_type(
    [
        *(f"{side}_{name}" for side in ("source", "output") for name in _FORMAT),
        *("needs_size", "resamples", "antialias", "closed", "spares_edge", "lookups", "nv12"),
        *("two_filters", "plain_pixels", "one_extent", "mode", "subpixel"),
    ],
    ["radius", "tie", "other_radius", "other_tie", "most_height", "most_width"],
)
_LOOKUP = python_calls.record_type(["packed", "pixel_bytes", "sets_size"])  # these follow the recipe
_ROI, _SIZE, _MIRROR, _NUMBERS = 0, 4, 6, 7  # the columns of a sample's numbers
_INTEGERS = (int, np.int64, np.int32)
_FLOATS, _FLAGS = (*_INTEGERS, float, np.float64, np.float32), (*_INTEGERS, bool, np.bool_)


def recipe(
    source: Format,
    output: Format,
    filter_: Filter | None = None,
    lookups: Sequence[tuple[Format, bool]] = (),
    **more: Any,
) -> bytes:
    """Describe an op that crops to whole pixels, and with a filter resamples.

    It may say that it `needs_size`, or takes `nv12`. A lookup has a format, and says whether it sets the result's size.
    """
    for side, format_ in (("source", source), ("output", output)):
        values = LAYOUTS[format_.layout].is_packed, format_.channels, format_.pixel_bytes, format_.planes
        more |= {f"{side}_{name}": value for name, value in zip(_FORMAT, values, strict=True)}
    if filter_ is not None:
        more |= {name: getattr(filter_, name) for name in ("radius", "tie", "antialias", "closed", "spares_edge")}
    tables = np.array([(LAYOUTS[own.layout].is_packed, own.pixel_bytes, sizes) for own, sizes in lookups], _LOOKUP)
    return python_calls.packed(_RECIPE, resamples=filter_ is not None, lookups=len(lookups), **more) + tables.tobytes()


def scaling_recipe(
    source: Format,
    output: Format,
    filters: Filters,
    mode: str,
    one_extent: bool = False,
    subpixel: bool = True,
    max_size: Sequence[float] = (math.inf, math.inf),
    plain_pixels: int = 0,
) -> bytes:
    """Describe a resize by DALI's rules. With `one_extent`, its size is one number for both axes.

    With 0 for `plain_pixels`, no sample is set apart.
    """
    other = resize_filters.TABULATED[filters.other]
    return recipe(
        source,
        output,
        filters.on_shrinking,
        two_filters=filters.other != filters.shrinking,
        other_radius=other.radius,
        other_tie=other.tie,
        mode=MODES.index(mode),
        one_extent=one_extent,
        subpixel=subpixel,
        most_height=max_size[0],
        most_width=max_size[1],
        plain_pixels=plain_pixels,
    )


@functools.cache
def cropper() -> Callable[..., Any]:
    return python_calls.load("cropper", lambda f: _emit(f, scales=False))


@functools.cache
def scaler() -> Callable[..., Any]:
    return python_calls.load("scaler", lambda f: _emit(f, scales=True))


@functools.cache
def result_limit() -> Callable[[], int]:
    """Return a function that gives the most bytes of a result, or 0 if the variable is not plain digits."""
    return python_calls.load("result_limit", lambda f: f.give(f.new_integer(_most_result_bytes(f))))


def _emit(f: Builtin, scales: bool) -> None:
    given, sources = Record(f.content(f.argument(0)), _RECIPE), f.argument(1)
    inputs, first = f.call("PyTuple_Size", "i64", 0, sources), f.item(sources, f.const(0))
    count, shapes = f.size(first) // 32, f.content(first)
    f.require(count > 0)
    record = (inputs + 1) * VIEW.itemsize + PIECE_HEAD
    numbers = f.allocate(count * (record * 3 + (8 * _NUMBERS + 32)))
    table = numbers + count * (8 * _NUMBERS)
    pieces = table + count * 32
    has_roi, has_size = _read_arguments(f, given, numbers, count, scales)

    alike, crops = Variable(f.const(1, "i1")), Variable(f.const(0, "i1"))
    with f.loop(0, count) as sample:
        piece, row, shape = pieces + sample * record, numbers + sample * (8 * _NUMBERS), shapes + sample * 24
        f.fill(piece, 0, record)
        piece.store(sample)
        height, width = _sides(shape, given["source_packed"] > 0)
        f.require((height.min(width) > 0) & (height.max(width) <= _SIDE))
        f.require(height * width * given["source_pixel_bytes"] * given["source_planes"] <= _INT_MAX)
        rows, is_nv12 = height, given["nv12"] > 0
        height = is_nv12.select(rows // 3 * 2, rows)
        own = [(row + 8 * n).load("double") for n in range(_NUMBERS)]
        whole: Sequence[Value] = f.const(0), f.const(0), width, height
        if scales:
            region, sides = whole, _scaled(f, given, own, has_roi, (height, width), piece)
        else:
            x, y, w, h = region = tuple(has_roi.select(own[_ROI + n].to("i64"), whole[n]) for n in range(4))
            f.require((w.min(h) > 0) & (x + w <= width) & (y + h <= height))
            f.require(~is_nv12 | ((rows % 3) | ((width | x | y | w | h) & 1)).equals(0))
            crops.set(crops.get() | (w < width) | (h < height))
            sides = [has_size.select(own[_SIZE + n].to("i64"), side) for n, side in enumerate((h, w))]
            sides = _view_lookups(f, given, piece, count, sides, has_size)
            with f.when(given["resamples"] > 0):
                store_record(piece + 8, AXIS, _axis_of_sizes(given, w, sides[1], own[_MIRROR] > 0))
                store_record(piece + (8 + AXIS.itemsize), AXIS, _axis_of_sizes(given, h, sides[0], f.const(0, "i1")))
        with f.loop(0, inputs - given["lookups"]) as index:
            source = f.item(sources, index)
            f.require(f.size(source).equals(count * 32))
            f.require(_same_shape(f.content(source) + sample * 24, shape))
            offset = (f.content(source) + count * 24 + sample * 8).load("i64")
            view = _view(given["source_pixel_bytes"], offset, height, width, region)
            # An op on NV12 sees down to its last row of chroma.
            view["height"] = is_nv12.select(height + (view["height"] >> 1) - (view["top"] >> 1), view["height"])
            store_record(piece + PIECE_HEAD + index * VIEW.itemsize, VIEW, view)
        view = _view(given["output_pixel_bytes"], f.const(0), sides[0], sides[1], (*whole[:2], sides[1], sides[0]))
        store_record(piece + (record - VIEW.itemsize), VIEW, view)
        channels = given["output_channels"]
        for n, (last, leading) in enumerate(zip((*sides, channels), (channels, *sides), strict=True)):
            (table + sample * 24 + 8 * n).store((given["output_packed"] > 0).select(last, leading))
        alike.set(alike.get() & _same_shape(table + sample * 24, table))

    end = _place(f, given, table, count, alike.get(), pieces + (record - VIEW.itemsize), record)
    groups = _split(f, given, pieces, count, record)
    f.give(f.new_bytes(table, count * 32), f.new_integer(end), *groups, f.new_integer(crops.get()))


def _view_lookups(
    f: Builtin, given: Record, piece: Value, count: Value, sides: Sequence[Value], has_size: Value
) -> list[Value]:
    """Write a view of each whole lookup, of which one may serve all samples. Return the result's height and width."""
    sources, found, is_set = f.argument(1), [*map(Variable, sides)], Variable(has_size)
    with f.when(given["lookups"] > 0), f.loop(0, given["lookups"]) as lookup:
        own = Record(f.content(f.argument(0)) + _RECIPE.itemsize + lookup * _LOOKUP.itemsize, _LOOKUP)
        index = f.call("PyTuple_Size", "i64", 0, sources) - given["lookups"] + lookup
        table, tables = f.content(f.item(sources, index)), f.size(f.item(sources, index)) // 32
        f.require(tables.equals(1) | tables.equals(count))
        sample = piece.load("i64").min(tables - 1)
        height, width = _sides(table + sample * 24, own["packed"] > 0)
        offset, zero = (table + tables * 24 + sample * 8).load("i64"), f.const(0)
        view = _view(own["pixel_bytes"], offset, height, width, (zero, zero, width, height))
        store_record(piece + PIECE_HEAD + index * VIEW.itemsize, VIEW, view)
        with f.when(own["sets_size"] > 0):
            f.require((height.min(width) > 0) & (height.max(width) <= _SIDE))
            for side, extent in zip(found, (height, width), strict=True):
                f.require(~is_set.get() | side.get().equals(extent))
                side.set(extent)
            is_set.set(1)
    return [side.get() for side in found]


def _read_arguments(f: Builtin, given: Record, numbers: Value, count: Value, scales: bool) -> tuple[Value, Value]:
    """Check `roi`, `size` and `mirror`, and write them as floats. Return whether each of the first two is given."""
    f.fill(numbers, 0, count * (8 * _NUMBERS))
    roi, size, mirror = (f.argument(n) for n in (3, 4, 5))
    has_roi, has_size = (~f.is_a(each, type(None)) for each in (roi, size))
    sizes = numbers + 8 * _SIZE
    with f.when(has_roi):
        _read(f, roi, numbers, count, 4, _FLOATS if scales else _INTEGERS, -_INT_MAX if scales else 0, _INT_MAX)
    if scales:
        with f.when(given["one_extent"] > 0):
            _read(f, size, sizes, count, None, _FLOATS, 0, _INT_MAX)
        with f.when(given["one_extent"].equals(0)):
            _read(f, size, sizes, count, 2, (*_FLOATS, type(None)), 0, _INT_MAX)
    else:
        with f.when(has_size | (given["needs_size"] > 0)):
            _read(f, size, sizes, count, 2, _INTEGERS, 1, _SIDE)
        _read(f, mirror, numbers + 8 * _MIRROR, count, None, _FLAGS, 0, 1)
    f.require(f.no_error())  # an integer may be too large for a float
    return has_roi, has_size


def _read(
    f: Builtin, value: Value, column: Value, count: Value, width: int | None, types: Sequence[type], low: int, high: int
) -> None:
    """Read one number or vector for all samples, or one for each. None counts as 0."""
    outer = python_calls.Sequence(f, value)
    is_each = outer.length >= 0
    if width is not None:
        f.require(outer.length > 0)
        is_each = f.is_a(outer[f.const(0)], tuple, list)
    f.require(~is_each | outer.length.equals(count))

    def store(address: Value, number: Value) -> None:
        kind = f.type_of(number)
        f.require(f.is_one_of(kind, *types))
        with f.when(~f.is_one_of(kind, type(None))):
            read, is_int = Variable(f.const(0, "double")), f.is_one_of(kind, int)
            with f.when(is_int):  # of which the other call would first make a float
                read.set(f.call("PyLong_AsDouble", "double", 0, number))
            with f.when(~is_int):
                read.set(f.call("PyFloat_AsDouble", "double", 0, number))
            f.require((read.get() >= low) & (read.get() <= high))
            address.store(read.get())

    with f.loop(0, count) as sample:
        row, reads = column + sample * (8 * _NUMBERS), is_each | sample.equals(0)
        with f.when(~reads):
            f.copy(row, column, 8 * (width or 1))
        with f.when(reads):
            entry = Variable(value)
            with f.when(is_each):
                entry.set(outer[sample])
            if width is None:
                store(row, entry.get())
            else:
                inner = python_calls.Sequence(f, entry.get())
                f.require(inner.length.equals(width))
                with f.loop(0, width) as index:
                    store(row + index * 8, inner[index])


def _sides(shape: Value, is_packed: Value) -> tuple[Value, Value]:
    start = is_packed.select(shape, shape + 8)
    return start.load("i64"), (start + 8).load("i64")


def _same_shape(one: Value, other: Value) -> Value:
    a, b, c = ((one + 8 * n).load("i64").equals((other + 8 * n).load("i64")) for n in range(3))
    return a & b & c


def _view(pixel_bytes: Value, offset: Value, height: Value, width: Value, region: Sequence[Value]) -> dict[str, Value]:
    (x, y, w, h), pitch = region, width * pixel_bytes
    corner = offset + y * pitch + x * pixel_bytes
    return {"offset": corner, "pitch": pitch, "plane": pitch * height, "width": w, "height": h, "left": x, "top": y}


def _along(radius: Value, tie: Value, start: Value | float, step: Value, stretches: Value) -> dict[str, Value]:
    """Do as `Filter.along`, rounding for rounding."""
    stretch = stretches.select(step.intrinsic("fabs"), 1.0)
    reach, centre = radius * stretch, (step - 1) / 2 + start
    taps = (reach * 2 - resize_filters.TIE).intrinsic("ceil").to("i64")
    first = centre - reach + 1 + tie
    return {"first": first, "step": step, "centre": centre, "sharpness": step.like(1) / stretch, "taps": taps}


def _axis_of_sizes(given: Record, inputs: Value, outputs: Value, mirrors: Value) -> dict[str, Value]:
    """Do as `Filter.axes`, and mirror the axis."""
    step = inputs.to("double") / outputs.to("double")
    axis = _along(given["radius"], given["tie"], 0, step, (given["antialias"] > 0) & (step > 1))
    axis["limit"] = (inputs - 1 - given["spares_edge"]).max(0)
    odd_ratio = (inputs & (0 - inputs)).equals(outputs & (0 - outputs))
    on_pixels = (given["closed"] > 0) & odd_ratio & ((inputs < outputs) | (inputs % outputs).equals(0))
    axis["taps"] += on_pixels.to("i64", unsigned=True)
    for name in ("first", "centre"):
        axis[name] = mirrors.select(axis[name] + step * (outputs - 1).to("double"), axis[name])
    axis["step"] = mirrors.select(-step, step)
    return axis


def _scaled(
    f: Builtin, given: Record, own: list[Value], has_roi: Value, whole: Sequence[Value], piece: Value
) -> list[Value]:
    """Do as `calls/ops/hq_resize_geometry.py` for one sample. Write its axes, and return its height and width."""
    starts = own[_ROI + 1], own[_ROI]
    lengths = [has_roi.select(own[_ROI + 3 - n], whole[n].to("double")) for n in range(2)]
    wanted = own[_SIZE], (given["one_extent"] > 0).select(own[_SIZE], own[_SIZE + 1])
    spans = [length.intrinsic("fabs") for length in lengths]
    f.require((spans[0].min(spans[1]) > 0) & (wanted[0].max(wanted[1]) > 0))
    sides = []
    for n, exact in enumerate(_exact_extents(given, spans, wanted)):
        f.require(exact < _SIDE)
        exact = exact.to("float").to("double")
        extent = (exact + 0.5).intrinsic("floor").max(1)
        adjusted = lengths[n] * (extent / exact.max(extent / resize_filters.MOST_WIDENING))
        start = (given["subpixel"] > 0).select(starts[n] + (lengths[n] - adjusted) / 2, starts[n])
        step = (given["subpixel"] > 0).select(adjusted, lengths[n]) / extent
        farthest = (whole[n] * (resize_filters.MOST_WIDENING + 1)).max(resize_filters.LONG_STEP)
        f.require(step.intrinsic("fabs") <= farthest.to("double"))
        shrinks = step.intrinsic("fabs") * (1 - resize_filters.SAME_SCALE) > 1
        other = (given["two_filters"] > 0) & ~shrinks
        radius, tie = (other.select(given[f"other_{name}"], given[name]) for name in ("radius", "tie"))
        axis = _along(radius, tie, start, step, (given["antialias"] > 0) & shrinks)
        axis |= {"limit": whole[n] - 1, "filter": other.to("i64", unsigned=True)}
        store_record(piece + (8 + (1 - n) * AXIS.itemsize), AXIS, axis)
        sides.append(extent.to("i64"))
    return sides


def _exact_extents(given: Record, spans: Sequence[Value], wanted: Sequence[Value]) -> list[Value]:
    default, stretch, _, not_smaller = (given["mode"].equals(n) for n in range(len(MODES)))
    limits, asked = (given["most_height"], given["most_width"]), [each > 0 for each in wanted]
    down, across = (extent / span for extent, span in zip(wanted, spans, strict=True))
    of_both = not_smaller.select(down.max(across), down.min(across))
    scale = (asked[0] & asked[1]).select(of_both, asked[0].select(down, across))
    limited = scale.min((limits[0] / spans[0]).min(limits[1] / spans[1]))
    return [
        (default | stretch).select(
            is_asked.select(extent, stretch.select(span, span * scale)).min(most), span * limited
        )
        for is_asked, extent, span, most in zip(asked, wanted, spans, limits, strict=True)
    ]


def _place(f: Builtin, given: Record, table: Value, count: Value, alike: Value, targets: Value, record: Value) -> Value:
    """Give the results their offsets: those of `out`, or as `Placement.in_one_buffer` does. Return the last's end."""
    out = f.argument(2)
    has_out, limit = ~f.is_a(out, type(None)), _most_result_bytes(f)
    end, total = Variable(f.const(0)), Variable(f.const(0))
    with f.loop(0, count) as sample:
        offset = Variable(alike.select(end.get(), end.get().rounded_up(ALIGNMENT)))
        with f.when(has_out):
            f.require(f.size(out).equals(count * 32))
            f.require(_same_shape(f.content(out) + sample * 24, table + sample * 24))
            offset.set((f.content(out) + count * 24 + sample * 8).load("i64"))
            f.require(sample.equals(0) | (offset.get() >= end.get()))
        target = targets + sample * record
        size = Record(target, VIEW)["plane"] * given["output_planes"]
        store_record(target, VIEW, {"offset": offset.get()})
        (table + count * 24 + sample * 8).store(offset.get())
        end.set(offset.get() + size)
        total.set(total.get() + size)
        f.require(total.get() <= limit)
    return end.get()


def _most_result_bytes(f: Builtin) -> Value:
    """Read the limit from the environment, which `os.environ` writes through to. Only plain digits are taken."""
    limit = Variable(f.const(size_limits.MOST_RESULT_BYTES))
    text = f.call("getenv", "ptr", 0, f.text(size_limits.RESULT_VARIABLE))
    with f.when(~text.equals(0), rarely=True):
        rest = f.on_stack("ptr")
        limit.set(f.call("strtoll", "i64", 0, text, rest, f.const(10, "i32")).min(2**53))
        f.require((text.load("i8") >= ord("0")) & rest.load("ptr").load("i8").equals(0))
    return limit.get()


def _split(f: Builtin, given: Record, pieces: Value, count: Value, record: Value) -> list[Value]:
    """Return the bytes of the pieces that need the open filter, and of those that do with a fixed count of taps."""
    starts = [pieces + count * record * n for n in (1, 2)]
    sizes = [Variable(f.const(0)) for _ in starts]
    with f.loop(0, count) as sample:
        piece, least = pieces + sample * record, given["plain_pixels"]
        target = Record(piece + (record - VIEW.itemsize), VIEW)
        plain = (least > 0) & (target["width"] * target["height"] >= least)
        for n in range(2):
            plain &= Record(piece + (8 + n * AXIS.itemsize), AXIS)["sharpness"].equals(1)
        for start, size, belongs in zip(starts, sizes, (~plain, plain), strict=True):
            with f.when(belongs):
                f.copy(start + size.get(), piece, record)
                size.set(size.get() + record)
    return [f.new_bytes(start, size.get()) for start, size in zip(starts, sizes, strict=True)]
