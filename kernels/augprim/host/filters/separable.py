"""Computes a `Separable` filter in one pass over memory, with no buffer larger than a few rows.

A job is a box of the result, and goes through it plane by plane and row by row. It sums along z straight from the
source, whose planes the job's height keeps in L2. Those rows enter a ring in L1, which is summed along y into one row
with margins, and that along x into the result.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from augprim.batches.formats import F32
from augprim.compiler.kernel.array_boxes import Piece, Preparer, by_form
from augprim.compiler.kernel.columns import one_by_one
from augprim.compiler.kernel.work import Launch
from augprim.compiler.kinds.separable import MAX_RADIUS, OUTSIDE, Separable, Taps
from augprim.host.arrays.box_jobs import Job, Jobs
from augprim.host.launch.tile_function import reserve
from augprim.host.llvm import jit, stored_numbers
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import LINE, Value, Variable, module
from augprim.host.llvm.simd import Simd

_AXES = "zyx"
_FORM = (
    *("row", "plane"),
    *(f"{axis}_{name}" for axis in _AXES for name in ("extent", "side", "radius", "weights", "indices")),
)
_REGISTERS = (8, 4)  # sums that run side by side, which hides the latency of each
_RING_BYTES = 24 << 10
_PLANES_BYTES = 384 << 10  # of the source's rows that one plane of a job reads
_JOB_VALUES = 1 << 16
_AHEAD = 4  # rows
_MOST_TAPS = 2 * MAX_RADIUS + 1


def source(kernel: Separable, target: Target) -> str:
    return module(_Schedule(kernel, target).emit().function)


def preparer(kernel: Separable, target: Target) -> Preparer:
    (function,) = jit.load(kernel.text, lambda: source(kernel, target), target, "tile")

    def prepare(pieces: Sequence[Piece]) -> Launch:
        jobs, size = Jobs(), kernel.dtype.itemsize
        pieces = one_by_one(pieces)
        for form, members in by_form(pieces).items():
            fields, count, radii = [form.row * size, form.plane * size], 1, form.radii
            for axis, side in enumerate(_job_sides(kernel, form)):
                weights = jobs.table(
                    np.array([*form.weights[axis], 0], np.float32)
                )  # an even count keeps the rest aligned
                fields += form.extents[axis], side, radii[axis], weights, jobs.table(form.indices(axis))
                count *= -(-form.extents[axis] // side)
            record, moved_bytes = jobs.record(fields), form.size * (2 * size + sum(radii))
            for piece in members:
                jobs.add(count, moved_bytes, record, pieces[piece][1])
        return jobs.launch(function)

    return prepare


def _job_sides(kernel: Separable, form: Taps) -> tuple[int, int, int]:
    """Fit the ring into L1 and the planes into L2, as far as the margins that jobs repeat stay small."""

    def even(extent: int, most: int) -> int:
        return -(-extent // -(-extent // max(most, 1)))

    (depth, height, width, channels), (z_taps, y_taps, x_taps) = form.extents, map(len, form.weights)
    columns = even(width, max(_RING_BYTES // (4 * y_taps * channels), 8 * x_taps))
    rows = even(height, max(_PLANES_BYTES // (z_taps * columns * channels * kernel.dtype.itemsize), 4 * y_taps))
    rows = even(height, min(rows, max(_JOB_VALUES // (columns * channels), 8 * y_taps)))
    return even(depth, _JOB_VALUES // (rows * columns * channels)), rows, columns


class _Schedule:
    def __init__(self, kernel: Separable, target: Target) -> None:
        self._kernel, self._simd = kernel, Simd(target)
        self._job = job = Job("tile", ("source", "target"), _FORM, 2)
        # Jobs that follow each other go along z, and so share planes.
        ranges = job.ranges(*((job[f"{axis}_extent"], job[f"{axis}_side"]) for axis in _AXES))
        for axis, (start, stop) in zip(_AXES, ranges, strict=True):
            job[f"{axis}_start"], job[f"{axis}_stop"] = start, stop
        job["height"], job["width"] = job["y_extent"], job["x_extent"]
        self._f = f = job.function
        self._taps = {axis: job[f"{axis}_radius"] * 2 + 1 for axis in _AXES}
        # The columns that the first two sums make. The third reads from `_leftmost` on, which may lie outside.
        self._leftmost, self._rightmost = job["x_start"] - job["x_radius"], job["x_stop"] + job["x_radius"]
        self._left, self._right = self._leftmost.max(0), self._rightmost.min(job["width"])
        self._count = (self._right - self._left) * kernel.interleave
        self._pitch = (self._count * 4).rounded_up(LINE) | LINE  # an odd count of lines, so that rows share no set
        margin = (job["x_radius"] * (4 * kernel.interleave)).rounded_up(LINE)
        self._ring, line = reserve(f, self._pitch * self._taps["y"], self._pitch + margin * 2)
        self._line = line + margin
        self._planes, self._rows = f.buffer(8 * _MOST_TAPS), f.buffer(16 * _MOST_TAPS)

    def emit(self) -> Job:
        f, job, taps = self._f, self._job, self._taps["y"]
        with f.loop(0, taps * 2) as n:  # twice, so that the taps of any row follow each other
            (self._rows + n * 8).store(self._ring + n % taps * self._pitch)
        with f.loop(job["z_start"], job["z_stop"]) as z:
            first, last = self._list_planes(z)
            slot, end = Variable(f.const(0)), job["y_stop"] + taps
            # The sum along x lags by a row: its unaligned loads would wait for stores that are still under way.
            with f.loop(job["y_start"], end) as y:
                with f.when(y + 1 < end):
                    self._along_z(z, y, (self._rows + slot.get() * 8).load("ptr"), first, last)
                    slot.set((slot.get() + 1).equals(taps).select(f.const(0), slot.get() + 1))
                with f.when(y >= job["y_start"] + taps):
                    self._along_x(z, y - taps)
                with f.when((y + 1 >= job["y_start"] + taps) & (y + 1 < end)):
                    self._along_y(self._rows + slot.get() * 8)
        return job

    def _list_planes(self, z: Value) -> tuple[Value, Value]:
        """Note where each tap's plane starts. Return the first and the last tap that lie inside."""
        f, job, kernel = self._f, self._job, self._kernel
        corner = job.bases[0] + job["source"] + self._left * (kernel.interleave * kernel.dtype.itemsize)
        first, last = Variable(self._taps["z"]), Variable(f.const(0))
        with f.loop(0, self._taps["z"]) as tap:
            index = job.entry("z_indices", z + tap)
            with f.when(index > OUTSIDE):
                (self._planes + tap * 8).store(corner + index * job["plane"])
                first.set(first.get().min(tap))
                last.set(tap)
        return first.get(), last.get()

    def _along_z(self, z: Value, y: Value, row: Value, first: Value, last: Value) -> None:
        f, job, dtype = self._f, self._job, self._kernel.dtype
        index = job.entry("y_indices", y)
        with f.when(index.equals(OUTSIDE), rarely=True):
            f.fill(row, 0, self._pitch)
        with f.when(index > OUTSIDE):
            offset = index * job["row"]
            # Only the last plane is new to the cache.
            ahead = (self._planes + last * 8).load("ptr") + offset + job["row"] * _AHEAD
            self._sums(
                "z",
                (first, last + 1),
                self._count,
                (lambda tap: (self._planes + tap * 8).load("ptr") + offset, dtype),
                (row, F32),
                (ahead, dtype),
            )

    def _along_y(self, rows: Value) -> None:
        f, job, voxel = self._f, self._job, 4 * self._kernel.interleave
        read = (lambda tap: (rows + tap * 8).load("ptr"), F32)
        self._sums("y", (f.const(0), self._taps["y"]), self._count, read, (self._line, F32))
        for start, stop in ((self._leftmost, self._left), (self._right, self._rightmost)):
            with f.when(start < stop), f.loop(start, stop) as x:
                index = job.entry("x_indices", x + job["x_radius"])
                with f.loop(0, voxel, 4) as at:
                    value = (self._line + (index - self._left).max(0) * voxel + at).load("float")
                    (self._line + (x - self._left) * voxel + at).store((index > OUTSIDE).select(value, 0))

    def _along_x(self, z: Value, y: Value) -> None:
        job, channels, dtype = self._job, self._kernel.interleave, self._kernel.dtype
        first, voxel = self._line + (self._leftmost - self._left) * (4 * channels), channels * dtype.itemsize
        row = job.bases[1] + job["target"] + ((z * job["height"] + y) * job["width"] + job["x_start"]) * voxel
        self._sums(
            "x",
            (self._f.const(0), self._taps["x"]),
            (job["x_stop"] - job["x_start"]) * channels,
            (lambda tap: first + tap * (4 * channels), F32),
            (row, dtype),
            (row + job["width"] * (voxel * _AHEAD), dtype),
        )

    def _sums(
        self,
        axis: str,
        taps: tuple[Value, Value],
        count: Value,
        read: tuple[Callable[[Value], Value], np.dtype[np.generic]],
        written: tuple[Value, np.dtype[np.generic]],
        fetched: tuple[Value, np.dtype[np.generic]] | None = None,
    ) -> None:
        """Write a row of `count` weighted sums, and prefetch another. `read` gives the address of each tap's row."""
        f, simd, (row_of, dtype), (target, result) = self._f, self._simd, read, written

        def loaded(tap: Value, at: Value, registers: int, lanes: int) -> list[Value]:
            start, size = row_of(tap) + at * dtype.itemsize, lanes * dtype.itemsize
            return [stored_numbers.load(simd, start + n * size, dtype, lanes) for n in range(registers)]

        @contextlib.contextmanager
        def each_tap(at: Value, registers: int, lanes: int) -> Iterator[tuple[Value, list[Value]]]:
            channels = self._kernel.interleave
            if axis != "x" or lanes * 4 != LINE or not simd.target.x86_intrinsics or channels > lanes // 4:
                with f.loop(*taps) as tap:
                    yield tap, loaded(tap, at, registers, lanes)
                return
            # Nearly every load would cross a cache line. So taps that lie within a register share their loads.
            together = -(-lanes // channels)
            with f.loop(*taps, together) as first:
                pairs = list(itertools.pairwise(loaded(first, at, registers + 1, lanes)))
                places = Variable(f.vector(range(lanes), "i32"))
                with f.loop(first, (first + together).min(taps[1])) as tap:
                    yield tap, [simd.permute_pair(*pair, places.get()) for pair in pairs]
                    places.set(places.get() + channels)

        def step(at: Value, registers: int, lanes: int) -> None:
            if fetched and lanes > 1:
                for line in range(0, registers * lanes * fetched[1].itemsize, LINE):
                    f.prefetch(fetched[0] + at * fetched[1].itemsize + line)
            sums = [Variable(f.const(0, "float", lanes)) for _ in range(registers)]
            with each_tap(at, registers, lanes) as (tap, values):
                weight = (self._job.table(f"{axis}_weights") + tap * 4).load("float").splat(lanes)
                for value, total in zip(values, sums, strict=True):
                    total.set(simd.fma(value, weight, total.get()))
            for n, total in enumerate(sums):
                stored_numbers.store(simd, target + (at + n * lanes) * result.itemsize, result, total.get())

        # A last step ends with the row, and repeats some sums. It is the narrowest that covers what is left.
        done, shapes = Variable(f.const(0)), [*((n, simd.lanes) for n in (*_REGISTERS, 1)), (1, 1), (0, 0)]
        for (registers, lanes), (next_registers, next_lanes) in itertools.pairwise(shapes):
            size = registers * lanes
            leaves = next_registers * next_lanes if next_lanes > 1 else 0
            with (
                f.when((count >= size) & (done.get() + leaves < count)),
                f.loop(done.get(), count - leaves, size) as at,
            ):
                step(at.min(count - size), registers, lanes)
                done.set(at + size)
