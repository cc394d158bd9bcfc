"""Cuts a batch into tiles of equal cost, and launches a tile function over them on the thread pool.

Tiles span the whole batch, so that one large image among thumbnails still fills every core.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches.formats import Format
from augprim.compiler.kernel.work import AXIS, PIECE_HEAD, VIEW
from augprim.compiler.passes.flatten import Folds
from augprim.host.launch import thread_pool
from augprim.host.launch.tile_function import Record, store_record
from augprim.host.llvm import python_calls
from augprim.host.llvm.ir import Value, Variable
from augprim.host.llvm.python_calls import Builtin

# Costs are in the time that it takes to move a byte, about 1/20 ns.
_TILES_WANTED = 128
_SMALLEST_TILE = 125_000
_LARGEST_TILE = 1_000_000
_WORTH_A_THREAD = 250_000
_COLUMN_STEP = 64  # so that tiles side by side share no cache line
_STREAMED_ROW_BYTES = 512
_WORTH_A_VARIANT = 1 << 15  # pixels; fewer do not repay compiling for narrower registers


class Reads(NamedTuple):
    """What a pixel of a resampling costs besides, by its piece's axes. `step` is the horizontal one, without its sign.

    That is rows * (per_row + per_step * clip(step, least, most)) + per_tap_across * taps + per_tap_down * taps.
    """

    per_step: float = 0
    least: float = 0
    most: float = math.inf
    per_row: float = 0
    more_rows: float = 0  # the rows are the vertical taps and these
    shares_rows: bool = False  # or, if it is less, the vertical step
    per_tap_across: float = 0
    per_tap_down: float = 0
    narrows: bool = False  # whether `widest` is divided by a step over 1
    widest_read: float = math.inf  # a piece is refused if the narrowest tile would read more columns


class TileHints(NamedTuple):
    """Tells the `cutter` what a schedule's pixels cost, and which shapes its tiles may have."""

    pixel_cost: float
    widest: float | None = None  # the most columns of a tile
    row_step: int = 1  # a tile's height is a multiple of this
    reads: Reads = Reads()
    row_cost: float = 0  # besides that of its pixels


class Forms(NamedTuple):
    """When to take another form of a kernel. A form is twice the halvings of its registers, plus 1 if it streams."""

    least_streamed: float = math.inf  # the bytes of a result that is written past the cache
    step: float = 0  # the registers are halved if most rows have fewer pixels than this
    halved_step: float = 0  # and again if they have fewer than this


_RECIPE = python_calls.record_type(
    ["views", "more_views", "output_planes", "row_step", *Folds._fields],
    ["pixel_cost", "row_cost", "widest", *Reads._fields, *Forms._fields],
)
_AS_IT_IS, _ONE_FORM = Folds(), Forms()


def recipe(
    hints: TileHints, formats: Sequence[Format], folds: Folds = _AS_IT_IS, forms: Forms = _ONE_FORM, more_views: int = 0
) -> bytes:
    """Describe a kernel to the `cutter`. The formats are those of the flattened kernel, and the last one's is cut.

    A piece may have `more_views` after these, which stay as they are.
    """
    fields = {**hints.reads._asdict(), **folds._asdict(), **forms._asdict()}
    fields |= {"row_cost": hints.row_cost, "more_views": more_views}
    fields |= {"pixel_cost": hints.pixel_cost, "widest": math.inf if hints.widest is None else hints.widest}
    fields |= {"views": len(formats), "output_planes": formats[-1].planes, "row_step": hints.row_step}
    return python_calls.packed(_RECIPE, **fields) + np.array([f.pixel_bytes for f in formats], np.int64).tobytes()


@functools.cache
def cutter() -> Callable[..., Any]:
    """Return the generated function that takes a recipe, the bytes of piece records, and None or those of their costs.

    It gives the flattened pieces, the tiles, the number of threads that they are worth, and the form. Or it gives 0.
    """
    return python_calls.load("cutter", _emit)


def threads_for(tiles: int, cost: float) -> int:
    return min(tiles, max(int(cost // _WORTH_A_THREAD), 1))


def _emit(f: Builtin) -> None:
    start = f.content(f.argument(0))
    given, pixel_bytes = Record(start, _RECIPE), start + _RECIPE.itemsize
    record = (given["views"] + given["more_views"]) * VIEW.itemsize + PIECE_HEAD
    size = f.size(f.argument(1)) * given["planes"]
    count = size // record
    f.require(count > 0)
    pieces = f.allocate(size + count * 24)
    costs = pieces + size
    parts = costs + count * 8  # the columns and rows of each piece's tiles
    targets = pieces + (given["views"] - 1) * VIEW.itemsize + PIECE_HEAD

    total = Variable(f.const(0, "double"))
    with f.loop(0, count) as index:
        piece = pieces + index * record
        f.copy(piece, f.content(f.argument(1)) + index // given["planes"] * record, record)
        _flatten(f, given, piece + PIECE_HEAD, index % given["planes"], pixel_bytes)
        target = Record(targets + index * record, VIEW)
        row_share = given["row_cost"] / target["width"].max(1).to("double")
        cost = Variable(given["pixel_cost"] + _reading_cost(f, given, piece) + row_share)
        with f.when(~f.is_a(f.argument(2), type(None))):
            cost.set((f.content(f.argument(2)) + index * 8).load("double"))
        (costs + index * 8).store(cost.get())
        total.set(total.get() + cost.get() * target["width"].to("double") * target["height"].to("double"))

    tile_count, tile_cost = Variable(f.const(0)), (total.get() / _TILES_WANTED).clamp(_SMALLEST_TILE, _LARGEST_TILE)
    # Each tile starts with some work of its own, so what one thread will do anyway is not divided.
    tile_cost = (total.get() >= 2 * _WORTH_A_THREAD).select(tile_cost, 2 * _WORTH_A_THREAD)
    with f.loop(0, count) as index:
        target, own = Record(targets + index * record, VIEW), (costs + index * 8).load("double")
        width, height, pixels = target["width"], target["height"], tile_cost / own
        step = Record(pieces + index * record + 8, AXIS)["step"].intrinsic("fabs")
        most = (given["widest"] / (given["narrows"] > 0).select(step.max(1), 1)).intrinsic("floor")
        # Rows are cut only where they have to be: long ones stream better.
        whole_rows = (height > 1).select(own.like(_LARGEST_TILE) / own / given["row_step"].to("double"), 0)
        columns = _even_part(width, pixels.max(whole_rows).min(most), f.const(_COLUMN_STEP))
        rows = _even_part(height, pixels / columns.min(width).to("double"), given["row_step"])
        (parts + index * 16).store(columns)
        (parts + index * 16 + 8).store(rows)
        tile_count.set(tile_count.get() + (width + columns - 1) // columns * ((height + rows - 1) // rows))

    tiles = f.allocate(tile_count.get() * thread_pool.TILE_BYTES)
    following = Variable(tiles)
    with f.loop(0, count) as index:
        target = Record(targets + index * record, VIEW)
        width, height = target["width"], target["height"]
        columns, rows = ((parts + index * 16 + at).load("i64") for at in (0, 8))
        across, down = (width + columns - 1) // columns, (height + rows - 1) // rows
        # A stage keeps its tables while it goes down a column of tiles.
        with f.when(across * down > 0), f.loop(0, across) as column, f.loop(0, down) as row:
            x0, y0 = column * columns, row * rows
            for at, field in enumerate((index, x0, (x0 + columns).min(width), y0, (y0 + rows).min(height))):
                (following.get() + 8 * at).store(field)
            following.set(following.get() + thread_pool.TILE_BYTES)

    threads = (total.get() / _WORTH_A_THREAD).max(1).min(tile_count.get().to("double")).to("i64")
    form = _form(f, given, targets, record, count, (pixel_bytes + (given["views"] - 1) * 8).load("i64"))
    tables = f.new_bytes(pieces, size), f.new_bytes(tiles, tile_count.get() * thread_pool.TILE_BYTES)
    f.give(*tables, f.new_integer(threads), f.new_integer(form))


def _flatten(f: Builtin, given: Record, views: Value, plane: Value, pixel_bytes: Value) -> None:
    """Do as `Flattening.work` to the views of one piece."""
    dense = Variable(given["merges_rows"] > 0)
    with f.loop(0, given["views"]) as index:
        view = Record(address := views + index * VIEW.itemsize, VIEW)
        width = view["width"] * given["interleave"]
        store_record(address, VIEW, {"offset": view["offset"] + plane * view["plane"], "width": width})
        dense.set(dense.get() & view["pitch"].equals(width * (pixel_bytes + index * 8).load("i64")))
    rows = view["height"]  # the target's
    with f.when(dense.get()), f.loop(0, given["views"]) as index:
        view = Record(address := views + index * VIEW.itemsize, VIEW)
        merged = {"width": view["width"] * rows, "pitch": view["pitch"] * rows, "height": view["height"] // rows}
        store_record(address, VIEW, merged)


def _reading_cost(f: Builtin, given: Record, piece: Value) -> Value:
    across, down = (Record(piece + (8 + n * AXIS.itemsize), AXIS) for n in range(2))
    step, taps_across, taps_down = (
        across["step"].intrinsic("fabs"),
        across["taps"].to("double"),
        down["taps"].to("double"),
    )
    read = Record(piece + PIECE_HEAD, VIEW)["width"].to("double").min(step * _COLUMN_STEP + taps_across)
    f.require(read <= given["widest_read"])
    shared = down["step"].intrinsic("fabs").min(taps_down)
    rows = (given["shares_rows"] > 0).select(shared, taps_down + given["more_rows"])
    row = step.clamp(given["least"], given["most"]) * given["per_step"] + given["per_row"]
    return rows * row + taps_across * given["per_tap_across"] + taps_down * given["per_tap_down"]


def _even_part(extent: Value, about: Value, step: Value) -> Value:
    """Do as `work.even_part`. A part is at least one step, even of nothing."""
    whole = extent.to("double")
    parts = (whole / about.max(1)).intrinsic("ceil").max(1)
    return (whole / parts / step.to("double")).intrinsic("ceil").to("i64").max(1) * step


def _form(f: Builtin, given: Record, targets: Value, record: Value, count: Value, pixel_bytes: Value) -> Value:
    area, narrow, narrower, long, spanned = sums = [Variable(f.const(0)) for _ in range(5)]
    with f.loop(0, count) as index:
        target = Record(targets + index * record, VIEW)
        width, pitch, row_bytes = target["width"], target["pitch"], target["width"] * pixel_bytes
        pixels = width * target["height"]
        terms = (
            pixels,
            (width.to("double") < given["step"]).select(pixels, 0),
            (width.to("double") < given["halved_step"]).select(pixels, 0),
            # Where rows lie apart, each starts and ends with a part of a line, which cannot be streamed.
            (pitch.equals(row_bytes) | (row_bytes >= _STREAMED_ROW_BYTES)).select(pixels, 0),
            # What lies between the rows counts too: it is part of the same result, and another launch writes it.
            row_bytes.max(pitch) * target["height"] * given["output_planes"],
        )
        for total, term in zip(sums, terms, strict=True):
            total.set(total.get() + term)
    streams = (long.get() * 2 >= area.get()) & (spanned.get().to("double") >= given["least_streamed"])
    halves = (area.get() >= _WORTH_A_VARIANT) & (narrow.get() * 2 > area.get())
    once, twice, streamed = (
        each.to("i64", unsigned=True) for each in (halves, halves & (narrower.get() * 2 > area.get()), streams)
    )
    return (once + twice) * 2 + streamed


class TiledLaunch:
    """A `Launch` that runs the compiled `Tile` function at an address over a table of tiles."""

    def __init__(self, function: int, pieces: bytes, tiles: bytes, most_threads: int) -> None:
        self._fixed = function, pieces, tiles, most_threads

    def __call__(self, bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
        if not thread_pool.shared().run_tiles(*self._fixed, bases, packed_params, count):
            raise TypeError("a launch takes a tuple of addresses, and bytes")
