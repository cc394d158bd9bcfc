"""Computes a `Transposition`. A job is a box, whose rows are found through tables of offsets.

So a box's width may span several of the source's last axes, and its height several of the target's: a tiny axis
joins its neighbour, and still fills registers.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from augprim.compiler.kernel.array_boxes import Box, Piece, Preparer, by_form
from augprim.compiler.kernel.columns import one_by_one
from augprim.compiler.kernel.work import Launch, in_turn
from augprim.compiler.kinds.transposition import Permutation, Transposition
from augprim.host.arrays.box_jobs import Job, Jobs
from augprim.host.llvm import ir, jit
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import LINE, Value
from augprim.host.llvm.simd import BLOCK

# A box is a stack of `layers`, which start at `reads` and `writes`. A layer has `height` rows of `width` values in the
# source, at the offsets `rows`; its columns become rows of the target at the offsets `columns`. Offsets are in bytes.
# A job is the box whose corner is its entry of `read_corners` and `write_corners`.
_FORM = ("read_corners", "write_corners", "layers", "reads", "writes", "width", "height", "rows", "columns")
_BOX_BYTES = 65536
_RUNS_SIDE = 64
_WIDEST_MOVE = 32
_LONG_RUN = 1024  # bytes
_AHEAD = 1024
_MOST_INTERLEAVED = 7
_INTERLEAVE_STEP = 16  # values of each row at a time


class _Method(NamedTuple):
    """Says how a layer is moved. Each method is compiled when a plan first needs it."""

    emit: Callable[[Job, Value, Value, int, int], None]
    number: int  # the last argument of `emit`


class _Strategy(NamedTuple):
    method: _Method
    box: Box
    across: Sequence[int]  # the axes of a layer's width
    down: Sequence[int]  # and of its height


def source(kernel: Transposition, target: Target) -> str:
    """Return the code for large matrices. Other shapes compile other methods."""
    return _source(kernel.size, _Method(_transpose_squares, 2 * BLOCK // kernel.size))


def preparer(kernel: Transposition, target: Target) -> Preparer:
    return functools.partial(_prepare, kernel, target)


def _prepare(kernel: Transposition, target: Target, pieces: Sequence[Piece]) -> Launch:
    size, methods = kernel.size, dict[_Method, Jobs]()
    pieces = one_by_one(pieces)
    for form, members in by_form(pieces).items():
        method, box, across, down = _choose_strategy(form, size)
        jobs = methods.get(method) or methods.setdefault(method, Jobs())
        read, write = [[stride * size for stride in strides] for strides in form.strides]
        stacked = [axis for axis in form.order if axis not in across and axis not in down]
        corners = box.corners(form.order, read)
        fields = [jobs.table(corners), jobs.table(box.corners(form.order, write))]
        fields += box.volume(stacked), jobs.table(box.inside(stacked, read)), jobs.table(box.inside(stacked, write))
        fields += box.volume(across), box.volume(down)
        fields += jobs.table(box.inside(down, read)), jobs.table(box.inside(across, write))
        record, moved_bytes = jobs.record(fields), 2 * size * math.prod(form.extents)
        for piece in members:
            jobs.add(len(corners), moved_bytes, record, pieces[piece][1])
    return in_turn([jobs.launch(_function(kernel, method, target)) for method, jobs in methods.items()])


@functools.cache
def _function(kernel: Transposition, method: _Method, target: Target) -> int:
    name = f"{kernel.text} by {method.emit.__name__} {method.number}"
    return jit.load(name, lambda: _source(kernel.size, method), target, "tile")[0]


def _choose_strategy(form: Permutation, size: int) -> _Strategy:
    extents, order = form
    last = len(extents) - 1
    if order[-1] == last:
        box = form.box(_RUNS_SIDE)
        if extents[last] * size >= _LONG_RUN:
            box = Box(extents)
            box.grow(order, 4 * _BOX_BYTES // size)
            return _Strategy(_Method(_copy_long_run, LINE), box, [last], [])
        run = box.sides[last] * size
        move = min(1 << run.bit_length() - 1, _WIDEST_MOVE)
        return _Strategy(_Method(_copy_vector if move == run else _copy_short_run, move), box, [last], [])
    across, down = [last], [order[-1]]
    if order[-1] == last - 1 and extents[last] <= _MOST_INTERLEAVED and extents[last - 1] >= _INTERLEAVE_STEP:
        return _Strategy(_Method(_deinterleave, extents[last]), _box(form, size, across, down), across, down)
    if order[-2] == last and extents[order[-1]] <= _MOST_INTERLEAVED and extents[last] >= _INTERLEAVE_STEP:
        return _Strategy(_Method(_interleave, extents[order[-1]]), _box(form, size, across, down), across, down)
    # The shorter side takes the next axis first.
    sides = [(across, list(range(last))), (down, list(order[:-1]))]
    while sides := [(axes, rest) for axes, rest in sides if rest and rest[-1] not in (*across, *down)]:
        axes, rest = min(sides, key=lambda side: math.prod(extents[axis] for axis in side[0]))
        axes.insert(0, rest.pop())
    box = _box(form, size, across, down)
    side = min(BLOCK // size, 1 << min(box.volume(across), box.volume(down)).bit_length() - 1)
    if side < 4:
        return _Strategy(_Method(_copy_vector, size), form.box(_RUNS_SIDE), [], [])
    is_doubled = side * size == BLOCK and box.volume(down) >= 2 * side
    return _Strategy(_Method(_transpose_squares, side << is_doubled), box, across, down)


def _box(form: Permutation, size: int, across: list[int], down: list[int]) -> Box:
    box, volume = Box(form.extents), _BOX_BYTES // size
    box.grow(across, math.isqrt(volume))
    box.grow(down, volume // box.volume(across))
    box.grow(across, volume // box.volume(down))
    box.grow([axis for axis in form.order if axis not in (*across, *down)], volume // box.volume())
    return box


def _source(size: int, method: _Method) -> str:
    job = Job("tile", ("source", "target"), _FORM, 2)
    source = job.bases[0] + job["source"] + job.entry("read_corners", job.number)
    target = job.bases[1] + job["target"] + job.entry("write_corners", job.number)
    with job.function.loop(0, job["layers"]) as layer:
        method.emit(job, source + job.entry("reads", layer), target + job.entry("writes", layer), size, method.number)
    return ir.module(job.function)


def _copy_vector(job: Job, source: Value, target: Value, size: int, move: int) -> None:
    target.store(source.load("i8", move))


def _copy_short_run(job: Job, source: Value, target: Value, size: int, move: int) -> None:
    _copy(source, target, job["width"] * size, move)


def _copy_long_run(job: Job, source: Value, target: Value, size: int, move: int) -> None:
    """Copy by aligned stores. The C library's copy of this size is several times slower on some CPUs."""
    f, last = job.function, job["width"] * size - move
    _copy_vector(job, source, target, size, move)
    with f.loop(move - (target.to("i64") & (move - 1)), last, move) as at:
        for array in (source, target):
            f.prefetch(array + at + _AHEAD)
        _copy_vector(job, source + at, target + at, size, move)
    _copy_vector(job, source + last, target + last, size, move)


def _copy(source: Value, target: Value, length: Value, move: int) -> None:
    last = length - move
    with source.function.loop(0, last, move) as at:
        (target + at).store((source + at).load("i8", move))
    (target + last).store((source + last).load("i8", move))


def _deinterleave(job: Job, source: Value, target: Value, size: int, count: int) -> None:
    """Split short rows that lie end to end into a few long ones."""
    rows = [target + job.entry("columns", job.function.const(n)) for n in range(count)]
    with job.function.overlapping(job["height"] - _INTERLEAVE_STEP, _INTERLEAVE_STEP) as y:
        values = (source + y * (count * size)).load(f"i{8 * size}", count * _INTERLEAVE_STEP)
        for n, row in enumerate(rows):
            (row + y * size).store(values.shuffle(range(n, values.lanes, count)))


def _interleave(job: Job, source: Value, target: Value, size: int, count: int) -> None:
    rows = [source + job.entry("rows", job.function.const(n)) for n in range(count)]
    with job.function.overlapping(job["width"] - _INTERLEAVE_STEP, _INTERLEAVE_STEP) as x:
        loaded = [(row + x * size).load(f"i{8 * size}", _INTERLEAVE_STEP) for row in rows]
        values = ir.join((loaded * 2)[: 1 << (count - 1).bit_length()])
        order = [row * _INTERLEAVE_STEP + n for n in range(_INTERLEAVE_STEP) for row in range(count)]
        (target + x * (count * size)).store(values.shuffle(order))


def _transpose_squares(job: Job, source: Value, target: Value, size: int, tall: int) -> None:
    """Transpose through the stack, so that both arrays are walked along their rows, whatever cache sets they share.

    It takes `tall` rows at a time. They make one square, or two that lie in the halves of the same registers.
    """
    f, width, height = job.function, job["width"], job["height"]
    side, move = min(tall, BLOCK // size), tall * size
    # A pitch of an odd number of moves keeps a column's squares in different sets.
    buffer, pitch = f.buffer(3 * _BOX_BYTES), (height * size).rounded_up(move) | move
    firsts = [square + n + other for square in range(0, tall, side) for n in range(side // 2) for other in (0, tall)]
    halves = firsts, [index + side // 2 for index in firsts]
    with f.overlapping(height - tall, tall) as y:
        rows = [source + job.entry("rows", y + n) for n in range(tall)]
        with f.when(width * size >= LINE), f.loop(y + BLOCK, y + (BLOCK + tall)) as later:
            _prefetch(source + job.entry("rows", later.min(height - 1)), width * size)
        with f.overlapping(width - side, side) as x:
            loaded = [(row + x * size).load(f"i{8 * size}", side) for row in rows]
            square = [ir.join(loaded[n::side]) for n in range(side)]
            for _ in range(side.bit_length() - 1):
                square = [square[n].shuffle(half, square[n + side // 2]) for n in range(side // 2) for half in halves]
            corner = buffer + x * pitch + y * size
            for column in square:
                corner.store(column)
                corner += pitch
    with f.loop(0, width) as x:
        column, row, length = buffer + x * pitch, target + job.entry("columns", x), height * size
        _prefetch(target + job.entry("columns", (x + 8).min(width - 1)), length.min(_AHEAD))
        with f.when(length >= LINE):
            _copy(column, row, length, LINE)
        with f.when(length < LINE):
            _copy(column, row, length, move)


def _prefetch(row: Value, length: Value) -> None:
    with row.function.loop(0, length + (LINE - 1), LINE) as line:
        row.function.prefetch(row + line)
