"""Generated code that turns rectangles into the pieces of a kernel of one input, for any back end.

    records = rectangles.placer()(rectangles.recipe(formats, source), pieces, rectangles_of_each_sample)

`pieces` has a record for each sample, with a view of each operand. A rectangle is (left, top, right, bottom) in the
sample's result, the last two excluded. One that is copied goes on with (dx, dy, sample): pixel (x, y) comes from
(x + dx, y + dy) in that sample of the source. Each is cut to what exists on both sides, and left out if that is
nothing. As its sample, a record has the number of its rectangle among all that were given.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from augprim.batches.formats import Format
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW, piece_record
from augprim.host.launch.tile_function import Record, store_record
from augprim.host.llvm import python_calls
from augprim.host.llvm.ir import Value, Variable
from augprim.host.llvm.python_calls import Builtin

_RECIPE = python_calls.record_type(["record", "source", "source_pixel_bytes", "target_pixel_bytes", "fields"])
_MADE = piece_record(1).itemsize
_FILLED, _COPIED = 4, 7  # the numbers of a rectangle


def recipe(formats: Sequence[Format], source: int) -> bytes:
    """The result's format is last. If that is the `source` too, the rectangles are filled and not copied."""
    return python_calls.packed(
        _RECIPE,
        record=piece_record(len(formats) - 1).itemsize,
        source=PIECE_HEAD + source * VIEW.itemsize,
        source_pixel_bytes=formats[source].pixel_bytes,
        target_pixel_bytes=formats[-1].pixel_bytes,
        fields=_FILLED if source == len(formats) - 1 else _COPIED,
    )


@functools.cache
def placer() -> Callable[..., Any]:
    return python_calls.load("placer", _emit)


@functools.cache
def table_placer() -> Callable[..., Any]:
    """Do as `placer` for the bytes of a table of int64, in which each rectangle follows the number of its sample."""
    return python_calls.load("table_placer", _emit_table)


@functools.cache
def windower() -> Callable[..., Any]:
    """It takes a recipe, one piece of one input, and bytes that start with the (dy, dx) of a window, as 32 bits each.

    It gives the records that copy the window, and those that fill what lies outside the input.
    """
    return python_calls.load("windower", _emit_window)


@functools.cache
def patcher() -> Callable[..., Any]:
    """Do as `windower` for two inputs, and the (x, y, w, h) of a patch in the first and of its place in the second.

    It gives the records that copy the patch, and those that copy the rest. Or it gives 0, if they are unfit.
    """
    return python_calls.load("patcher", _emit_patch)


def _emit(f: Builtin) -> None:
    given, pieces = Record(f.content(f.argument(0)), _RECIPE), f.content(f.argument(1))
    samples, total = python_calls.Sequence(f, f.argument(2)), Variable(f.const(0))
    f.require((samples.length > 0) & (samples.length * given["record"]).equals(f.size(f.argument(1))))
    with f.loop(0, samples.length) as sample:
        count = python_calls.Sequence(f, samples[sample]).length
        f.require(count >= 0)
        total.set(total.get() + count)

    records, numbers = f.allocate(total.get() * _MADE), f.buffer(8 * _COPIED)
    size, serial = Variable(f.const(0)), Variable(f.const(0))
    with f.loop(0, samples.length) as sample:
        own = python_calls.Sequence(f, samples[sample])
        target = Record(pieces + (sample + 1) * given["record"] + -VIEW.itemsize, VIEW)
        with f.when(own.length > 0), f.loop(0, own.length) as index:
            left, top, right, bottom, dx, dy, origin = _read(f, own[index], given["fields"], sample, numbers)
            f.require((origin >= 0) & (origin < samples.length))
            source = Record(pieces + origin * given["record"] + given["source"], VIEW)
            _append(given, records, size, serial.get(), source, target, (left, top, right, bottom), dx, dy)
            serial.set(serial.get() + 1)
    f.give(f.new_bytes(records, size.get()))


def _emit_table(f: Builtin) -> None:
    given, pieces, table = Record(f.content(f.argument(0)), _RECIPE), f.content(f.argument(1)), f.content(f.argument(2))
    step, is_copied = (given["fields"] + 1) * 8, given["fields"].equals(_COPIED)
    samples, rows = f.size(f.argument(1)) // given["record"], f.size(f.argument(2)) // step
    f.require(rows > 0)
    records, size = f.allocate(rows * _MADE), Variable(f.const(0))
    with f.loop(0, rows) as serial:
        row = table + serial * step
        sample, *box = [(row + 8 * n).load("i64") for n in range(1 + _FILLED)]
        dx, dy, origin = [
            (row + is_copied.select(f.const(8 * n), 0)).load("i64") for n in range(1 + _FILLED, 1 + _COPIED)
        ]
        f.require((sample >= 0) & (sample < samples) & (origin >= 0) & (origin < samples))
        source = Record(pieces + origin * given["record"] + given["source"], VIEW)
        target = Record(pieces + (sample + 1) * given["record"] + -VIEW.itemsize, VIEW)
        _append(given, records, size, serial, source, target, box, is_copied.select(dx, 0), is_copied.select(dy, 0))
    f.give(f.new_bytes(records, size.get()))


def _arguments(f: Builtin, views: int, numbers: int) -> tuple[Record, list[Record], list[Value]]:
    recipe_, piece, packed = (f.content(f.argument(n)) for n in range(3))
    seen = [Record(piece + (PIECE_HEAD + n * VIEW.itemsize), VIEW) for n in range(views)]
    return Record(recipe_, _RECIPE), seen, [(packed + 4 * n).load("i32").to("i64") for n in range(numbers)]


def _emit_window(f: Builtin) -> None:
    given, (source, target), (dy, dx) = _arguments(f, 2, 2)
    box, filling = (
        (0 - dx, 0 - dy, source["width"] - dx, source["height"] - dy),
        {"source_pixel_bytes": given["target_pixel_bytes"]},
    )
    f.give(_parts(f, given, source, target, [box], dx, dy), _around(f, given | filling, target, target, box))


def _emit_patch(f: Builtin) -> None:
    given, (source, other, target), (left, top, width, height, x, y, w, h) = _arguments(f, 3, 8)
    f.require(
        w.equals(width) & h.equals(height) & (x.max(left) + w <= target["width"]) & (y.max(top) + h <= target["height"])
    )
    box = x, y, x + w, y + h
    f.give(_parts(f, given, source, target, [box], left - x, top - y), _around(f, given, other, target, box))


def _around(f: Builtin, given: dict[str, Value], source: Record, target: Record, hole: Sequence[Value]) -> Value:
    (left, top, right, bottom), zero, width, height = hole, f.const(0), target["width"], target["height"]
    boxes = (
        (zero, zero, width, top),
        (zero, top, left, bottom),
        (right, top, width, bottom),
        (zero, bottom, width, height),
    )
    return _parts(f, given, source, target, boxes, zero, zero)


def _parts(
    f: Builtin,
    given: dict[str, Value],
    source: Record,
    target: Record,
    boxes: Sequence[Sequence[Value]],
    dx: Value,
    dy: Value,
) -> Value:
    """Make the bytes of the records of a few rectangles."""
    records, size = f.buffer(len(boxes) * _MADE), Variable(f.const(0))
    for box in boxes:
        _append(given, records, size, f.const(0), source, target, box, dx, dy)
    return f.new_bytes(records, size.get())


def _append(
    given: dict[str, Value],
    records: Value,
    size: Variable,
    number: Value,
    source: Record,
    target: Record,
    box: Sequence[Value],
    dx: Value,
    dy: Value,
) -> None:
    """Cut a rectangle to both views, and add its record unless nothing is left."""
    f, (left, top, right, bottom) = records.function, box
    x, y = left.max(0).max(0 - dx), top.max(0).max(0 - dy)
    width = right.min(target["width"]).min(source["width"] - dx) - x
    height = bottom.min(target["height"]).min(source["height"] - dy) - y
    with f.when(width.min(height) > 0):
        record = records + size.get()
        f.fill(record, 0, f.const(_MADE))
        record.store(number)
        read = _part(source, given["source_pixel_bytes"], x + dx, y + dy, width, height)
        written = _part(target, given["target_pixel_bytes"], x, y, width, height)
        store_record(record + PIECE_HEAD, VIEW, read)
        store_record(record + (PIECE_HEAD + VIEW.itemsize), VIEW, written)
        size.set(size.get() + _MADE)


def _read(f: Builtin, rectangle: Value, fields: Value, sample: Value, numbers: Value) -> list[Value]:
    """Read a rectangle. One that is filled is taken to come from its own place."""
    own = python_calls.Sequence(f, rectangle)
    f.require(own.length.equals(fields))
    numbers.store(f.const(0, "i64", _COPIED - 1))
    (numbers + 8 * (_COPIED - 1)).store(sample)
    with f.loop(0, fields) as index:
        (numbers + index * 8).store(f.integer(own[index]))
    f.require(f.no_error())
    return [(numbers + 8 * n).load("i64") for n in range(_COPIED)]


def _part(view: Record, pixel_bytes: Value, x: Value, y: Value, width: Value, height: Value) -> dict[str, Value]:
    corner = {"offset": view["offset"] + y * view["pitch"] + x * pixel_bytes, "left": view["left"] + x}
    return view | corner | {"top": view["top"] + y, "width": width, "height": height}
