"""Computes a `Normalization`, a slab at a time. A slab is lines of values, with one group in each column.

A job sums a slab's columns and scales the slab while it is in the cache. A slab too large for that is cut into parts,
whose sums a first pass leaves in slots. The cuts follow from the shape alone, so no result depends on the threads.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from augprim.batches.formats import F16
from augprim.compiler.kernel.array_boxes import Box, Piece, Preparer, by_form, strides_of
from augprim.compiler.kernel.columns import one_by_one
from augprim.compiler.kernel.work import Launch
from augprim.compiler.kinds.normalization import DEVIATION, MEAN, SCALE, SHIFT, Grouping, Normalization, Origin
from augprim.host.arrays.box_jobs import Job, Jobs, with_scratch
from augprim.host.llvm import ir, jit
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import Value, Variable
from augprim.host.llvm.simd import Simd

_LANES = 8  # on every CPU, so that all add in the same order
_WIDEST = 1280
# Lines that are walked side by side. More of them, a power of two apart, would push each other out of the cache.
_SUMMED_LINES, _SCALED_LINES = 4, 2
_AHEAD = 512  # values
_MOST_GATHERED = 128
_JOB_VALUES = 1 << 15
_LARGEST_SLAB = 1 << 17
_MOST_PARTS = 32  # each job joins all the slots of its slab

_PIECE = ("sample", "source", "target", "means", "deviations", "slots")  # these offsets are in bytes
# All others are in values. A job is one part of one box: `corners` and `corner_groups` say where the box is.
_FORM = (
    *("corners", "corner_groups", "slabs", "slab_starts", "slab_groups"),
    *("width", "period", "members", "column_starts", "column_groups"),
    *("run_starts", "runs", "lines", "step", "whole_lines", "last_line", "parts"),
)

_Visitor: TypeAlias = Callable[[Value, Value | None], None]


class _Columns(enum.Enum):
    """Says how a line lies in memory."""

    ALONG = enum.auto()  # contiguous, and all of one group
    INTERLEAVED = enum.auto()  # contiguous, and a few groups take turns
    ACROSS = enum.auto()  # contiguous, with one member of each group
    GATHERED = enum.auto()  # its values lie apart, one of each group


class _Slab(NamedTuple):
    """A slab has a run for each index along `run_axes`. A run is `length` values long, with a line at every `step`."""

    columns: _Columns
    box: Box
    axes: tuple[int, ...]  # those along which its groups lie
    width: int
    run_axes: tuple[int, ...]
    length: int
    step: int

    @property
    def runs(self) -> int:
        return math.prod(map(self.box.extents.__getitem__, self.run_axes))

    @property
    def lines(self) -> int:
        return -(-self.length // self.step)


def source(kernel: Normalization, target: Target, columns: _Columns = _Columns.ACROSS) -> str:
    part, tile = (_Schedule(name, kernel, target, columns) for name in ("part", "tile"))
    part.store_partial_sums()
    tile.normalize()
    return ir.module(part.f, tile.f)


def preparer(kernel: Normalization, target: Target) -> Preparer:
    return functools.partial(_prepare, kernel, target)


def _prepare(kernel: Normalization, target: Target, pieces: Sequence[Piece]) -> Launch:
    passes: dict[tuple[_Columns, bool], Jobs] = {}
    scratch_bytes = 0
    pieces = one_by_one(pieces)
    for form, members in by_form(pieces).items():
        slab = _slab(form)
        parts = _parts(slab)
        sort = slab.columns, kernel.sums and parts > 1
        jobs = passes.get(sort) or passes.setdefault(sort, Jobs())
        boxes, record = _record(form, slab, parts, jobs)
        for piece in members:
            sample, (read, *arrays, written), _ = pieces[piece]
            means, deviations = (arrays[0], arrays[-1]) if arrays else (0, 0)
            fields = sample, read, written, means, deviations, scratch_bytes
            jobs.add(boxes * parts, 8 * math.prod(form.extents), record, fields)
            scratch_bytes += boxes * parts * 16 * slab.width if parts > 1 else 0
    launches: list[Launch] = []
    for (columns, is_cut), jobs in passes.items():
        launches += map(jobs.launch, _functions(kernel, target, columns)[not is_cut :])
    return with_scratch(launches, scratch_bytes)


@functools.cache
def _functions(kernel: Normalization, target: Target, columns: _Columns) -> list[int]:
    return jit.load(f"{kernel.text}, {columns.name}", lambda: source(kernel, target, columns), target, "part", "tile")


def _slab(form: Grouping) -> _Slab:
    extents, reduced, kept = form
    box, strides = Box(extents), strides_of(extents, range(len(extents)))
    period, axes = (1, ()) if form.ends_reduced else (extents[-1], kept[-1:])
    if period < _LANES:
        width, length = math.lcm(period, _LANES), extents[reduced[-1]] * period if reduced else 0
        if length >= width and form.members >= 4 * _LANES:
            box.grow(axes, period)
            columns = _Columns.INTERLEAVED if axes else _Columns.ALONG
            return _Slab(columns, box, axes, width, reduced[:-1], length, width)
        box.grow(kept, _MOST_GATHERED)
        columns, axes = _Columns.GATHERED, kept
    else:
        # Whole registers, which must not pass the end of the axis.
        count = -(-period // min(period // _LANES * _LANES, _WIDEST))
        box.sides[-1] = -(-period // (count * _LANES)) * _LANES
        columns = _Columns.ACROSS
    width = -(-box.volume(axes) // _LANES) * _LANES
    if not reduced:
        return _Slab(columns, box, axes, width, (), 1, 1)
    longest = max(reduced, key=extents.__getitem__)
    others = tuple(axis for axis in reduced if axis != longest)
    return _Slab(columns, box, axes, width, others, extents[longest] * strides[longest], strides[longest])


def _parts(slab: _Slab) -> int:
    """Count the parts of a slab. They share out its runs or its lines, whichever are more."""
    runs, lines = slab.runs, slab.lines
    return min(-(-runs * lines * slab.width // _LARGEST_SLAB), _MOST_PARTS, max(runs, lines))


def _record(form: Grouping, slab: _Slab, parts: int, jobs: Jobs) -> tuple[int, int]:
    """Keep the record of a form. Return the number of its boxes, and that record."""
    box, members = slab.box, form.members
    strides, group_strides = strides_of(form.extents, range(len(form.extents))), strides_of(form.extents, form.kept)
    stacked, period = [axis for axis in form.kept if axis not in slab.axes], box.volume(slab.axes)
    box.grow(stacked, _JOB_VALUES // (period * members) if parts == 1 else 1)
    corners, column_groups = box.corners(form.kept, strides), np.arange(slab.width) % period
    fields = [jobs.table(corners), jobs.table(box.corners(form.kept, group_strides)), box.volume(stacked)]
    fields += jobs.table(box.inside(stacked, strides)), jobs.table(box.inside(stacked, group_strides))
    fields += slab.width, period, members
    fields += jobs.table(box.inside(slab.axes, strides)[column_groups]), jobs.table(column_groups)
    fields += jobs.table(Box(form.extents).corners(slab.run_axes, strides)), slab.runs, slab.lines
    fields += slab.step, slab.length // slab.step, slab.length - slab.step, parts
    return len(corners), jobs.record(fields)


def _job(name: str, kernel: Normalization) -> Job:
    """Start a job, and move its offsets to its box. Its part has a range of runs and one of lines."""
    job = Job(name, _PIECE, _FORM, len(kernel.inputs) + 2)
    box, part = job.number // job["parts"], job.number % job["parts"]
    corner, group = job.entry("corners", box), job.entry("corner_groups", box)
    job["source"] += corner * kernel.dtype.itemsize
    job["target"] += corner * kernel.output.dtype.itemsize
    job["means"] += group * 8
    job["deviations"] += group * 8
    job["slots"] += box * job["parts"] * job["width"] * 16
    job["part"], by_runs = part, job["runs"] >= job["lines"]
    for noun, is_shared in (("run", by_runs), ("line", ~by_runs)):
        count = job[f"{noun}s"]
        job[f"first_{noun}"] = is_shared.select(count * part // job["parts"], 0)
        job[f"end_{noun}"] = is_shared.select(count * (part + 1) // job["parts"], count)
    return job


class _Schedule:
    def __init__(self, name: str, kernel: Normalization, target: Target, columns: _Columns) -> None:
        self._kernel, self._columns, self._simd = kernel, columns, Simd(target)
        self._job = job = _job(name, kernel)
        self.f = job.function
        # A double for each column. The two sums are later overwritten by the mean and the factor.
        self._pivots, self._totals, self._squares = (self.f.buffer(8 * _WIDEST) for _ in range(3))
        self._zero = self.f.const(0, "double", _LANES)
        self._parameters = {slot: self._parameter(slot) for slot in (MEAN, DEVIATION, SCALE, SHIFT)}
        self._inverse_count = self.f.const(1, "double") / job["members"].to("double")

    def store_partial_sums(self) -> None:
        with self._each_slab():
            self._sum()
            slot, size = self._slot(self._job["part"]), self._job["width"] * 8
            self.f.copy(slot, self._totals, size)
            self.f.copy(slot + size, self._squares, size)

    def normalize(self) -> None:
        f, parts = self.f, self._job["parts"]
        with self._each_slab():
            if self._kernel.sums:
                with f.when(parts.equals(1)):
                    self._sum()
                with f.when(parts > 1), f.loop(0, parts) as part, self._each_column() as column:
                    for sums, at in ((self._totals, column), (self._squares, column + self._job["width"])):
                        _put(sums, column, _get(sums, column) + _get(self._slot(part), at))
                if self._columns is _Columns.INTERLEAVED:
                    self._merge_interleaved()
            self._compute_factors()
            self._scale()

    @contextlib.contextmanager
    def _each_slab(self) -> Iterator[None]:
        job, kernel = self._job, self._kernel
        with self.f.loop(0, job["slabs"]) as slab:
            start, self._group = job.entry("slab_starts", slab), job.entry("slab_groups", slab)
            self._source = job.bases[0] + job["source"] + start * kernel.dtype.itemsize
            self._target = job.bases[-2] + job["target"] + start * kernel.output.dtype.itemsize
            with self._each_column() as column:
                _put(self._pivots, column, self._pivot(column))
                _put(self._totals, column, self._zero)
                _put(self._squares, column, self._zero)
            yield

    @contextlib.contextmanager
    def _each_column(self) -> Iterator[Value]:
        """Loop over the columns, a register at a time."""
        if self._columns is _Columns.ALONG:
            yield self.f.const(0)
        else:
            with self.f.loop(0, self._job["width"], _LANES) as column:
                yield column

    @contextlib.contextmanager
    def _each_strip(self, lines: int) -> Iterator[tuple[Value, Callable[[_Visitor], None]]]:
        """Loop over a register's columns in a few lines. Yield the first column, and a function that visits each line.

        A visitor gets the line's offset. A run's last line may overlap the one before; then it also gets the new lanes.
        """
        f, job = self.f, self._job
        lines = {_Columns.ALONG: 1 << 30, _Columns.INTERLEAVED: 32}.get(self._columns, lines)
        self._ahead = (job["step"] * min(lines, _SUMMED_LINES)).max(_AHEAD)

        def each_line(visit: _Visitor) -> None:
            whole = end.min(job["whole_lines"])
            with f.when(first < whole), f.loop(first, whole) as line:
                visit(start + line * job["step"], None)
            if self._columns in (_Columns.ALONG, _Columns.INTERLEAVED):
                with f.when(whole < end):
                    seen = whole * job["step"] - job["last_line"] - column
                    visit(start + job["last_line"], f.vector(range(_LANES), "i32") >= seen.to("i32"))

        with (
            f.loop(job["first_line"], job["end_line"], lines) as first,
            f.loop(job["first_run"], job["end_run"]) as run,
        ):
            start, end = job.entry("run_starts", run), (first + lines).min(job["end_line"])
            with self._each_column() as column:
                yield column, each_line

    def _sum(self) -> None:
        with self._each_strip(_SUMMED_LINES) as (column, each_line):
            pivot, offsets = _get(self._pivots, column), self._offsets(column)
            total, squares = Variable(_get(self._totals, column)), Variable(_get(self._squares, column))

            def add(line: Value, is_new: Value | None) -> None:
                self._prefetch(self._source, self._kernel.dtype.itemsize, line + offsets[0])
                distance = self._load(line, offsets) - pivot
                distance = distance if is_new is None else is_new.select(distance, 0)
                total.set(total.get() + distance)
                squares.set(distance.intrinsic("fmuladd", distance, squares.get()))

            each_line(add)
            _put(self._totals, column, total.get())
            _put(self._squares, column, squares.get())

    def _merge_interleaved(self) -> None:
        """Give each column the sums of its whole group."""
        job = self._job
        for sums in (self._totals, self._squares):
            with self.f.loop(job["period"], job["width"]) as column:
                own = sums + job.entry("column_groups", column) * 8
                own.store(own.load("double") + (sums + column * 8).load("double"))
            with self.f.loop(job["period"], job["width"]) as column:
                (sums + column * 8).store((sums + job.entry("column_groups", column) * 8).load("double"))

    def _compute_factors(self) -> None:
        kernel = self._kernel
        with self._each_column() as column:
            mean = _get(self._pivots, column)
            sums = (self._totals, self._squares)
            mean_distance, variance = (self._sum_lanes(_get(each, column)) * self._inverse_count for each in sums)
            if kernel.mean == "computed":
                mean, variance = mean + mean_distance, (variance - mean_distance * mean_distance).intrinsic("fabs")
            if kernel.deviation == "computed":
                factor = Variable(variance.like(0))
                with self.f.when(~variance.equals(0).reduce("and") if variance.lanes else ~variance.equals(0)):
                    factor.set((~variance.equals(0)).select(self._parameters[SCALE] / variance.intrinsic("sqrt"), 0))
                result = factor.get()
            else:
                deviation = self._given(DEVIATION, kernel.deviation, column)
                result = (~deviation.equals(0)).select(self._parameters[SCALE] / deviation, 1)
            _put(self._totals, column, mean)
            _put(self._squares, column, self._zero.like(result))

    def _sum_lanes(self, sums: Value) -> Value:
        return sums.fold(Value.__add__) if self._columns is _Columns.ALONG else sums

    def _scale(self) -> None:
        dtype, shift = self._kernel.output.dtype, self._zero.like(self._parameters[SHIFT])
        with self._each_strip(_SCALED_LINES) as (column, each_line):
            mean, factor, offsets = _get(self._totals, column), _get(self._squares, column), self._offsets(column)

            def write(line: Value, is_new: Value | None) -> None:
                self._prefetch(self._source, self._kernel.dtype.itemsize, line + offsets[0])
                self._prefetch(self._target, dtype.itemsize, line + offsets[0])
                result = (self._load(line, offsets) - mean).intrinsic("fmuladd", factor, shift).to("float")
                result = self._simd.to_half(result) if dtype == F16 else result
                for lane, offset in enumerate(offsets):
                    address = self._target + line * dtype.itemsize + offset * dtype.itemsize
                    address.store(result if len(offsets) == 1 else result.lane(lane))

            each_line(write)

    def _prefetch(self, slab: Value, size: int, offset: Value) -> None:
        self.f.prefetch(slab + self._ahead * size + offset * size)

    def _offsets(self, column: Value) -> list[Value]:
        """Return the offset in a line of a contiguous register, or else the offset of each of its lanes."""
        return self._entries("column_starts", column) if self._columns is _Columns.GATHERED else [column]

    def _load(self, line: Value, offsets: list[Value]) -> Value:
        dtype = self._kernel.dtype
        addresses = [self._source + line * dtype.itemsize + offset * dtype.itemsize for offset in offsets]
        element, is_contiguous = f"i{8 * dtype.itemsize}", len(offsets) == 1
        bits = addresses[0].load(element, _LANES) if is_contiguous else ir.join([a.load(element) for a in addresses])
        if dtype.kind != "f":
            return (bits.to("i32", unsigned=dtype.kind == "u") + self._kernel.bias).to("double")
        return (self._simd.from_half(bits) if dtype == F16 else bits.view("float")).to("double")

    def _pivot(self, column: Value) -> Value:
        if self._kernel.mean != "computed":
            return self._given(MEAN, self._kernel.mean, column)
        is_interleaved = self._columns is _Columns.INTERLEAVED
        offsets = self._entries("column_starts", column) if is_interleaved else self._offsets(column)
        first = self._load(self.f.const(0), offsets)
        return first.shuffle([0] * _LANES) if self._columns is _Columns.ALONG else first

    def _given(self, slot: int, origin: Origin, column: Value) -> Value:
        if origin == "scalar":
            return self._zero.like(self._parameters[slot])
        job = self._job
        array = job.bases[1] + job["means"] if slot == MEAN else job.bases[-3] + job["deviations"]
        if self._columns is _Columns.ACROSS:
            return _get(array, self._group + column)
        return ir.join([(array + (self._group + n) * 8).load("double") for n in self._entries("column_groups", column)])

    def _entries(self, table: str, column: Value) -> list[Value]:
        return [self._job.entry(table, column + lane) for lane in range(_LANES)]

    def _parameter(self, slot: int) -> Value:
        high, low = (self._job.parameter(slot + n, self._job["sample"]).to("double") for n in range(2))
        return high + low

    def _slot(self, part: Value) -> Value:
        return self._job.bases[-1] + self._job["slots"] + part * self._job["width"] * 16


def _get(doubles: Value, column: Value) -> Value:
    return (doubles + column * 8).load("double", _LANES)


def _put(doubles: Value, column: Value, values: Value) -> None:
    (doubles + column * 8).store(values)
