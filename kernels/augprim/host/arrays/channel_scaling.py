"""Computes a `ChannelScaling` in three passes: jobs fold their values, each channel's scale is settled, and jobs map.

Values are taken in memory order. Among n packed channels, every nth register of a row has the same channel in each
lane. So a job goes through its rows once for each of those n phases, and nothing is shuffled.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from augprim.compiler.expr import graph
from augprim.compiler.kernel.array_boxes import Piece, Preparer
from augprim.compiler.kernel.columns import one_by_one
from augprim.compiler.kernel.volume_boxes import VolumeBox
from augprim.compiler.kernel.work import Launch
from augprim.compiler.kinds.channel_scaling import POINTS, ChannelScaling
from augprim.host.arrays.box_jobs import Job, Jobs, with_scratch
from augprim.host.llvm import jit, stored_numbers
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.expressions import Scope
from augprim.host.llvm.ir import Function, Value, Variable, module
from augprim.host.llvm.simd import Simd

# `slots` and `scale` are offsets in the call's scratch memory.
_PIECE = ("sample", "source", "target", "slots", "scale")
_BASES = 3  # source, target and scratch
_JOB_VALUES = 1 << 16
_AHEAD = 2048  # bytes
_PARTIAL = 24  # bytes for a channel: the least and the greatest, or the count, the mean and the squared deviations
_SCALE = ("origin", "factor", "low", "high")  # doubles, for each channel


class _Cut(NamedTuple):
    """A box of rows, in values. A job takes up to `most_values` of each of up to `most_rows` rows of one plane."""

    height: int
    length: int
    row_step: int
    plane_step: int
    most_rows: int
    most_values: int
    jobs: int


def source(kernel: ChannelScaling, target: Target) -> str:
    return module(_fold(kernel, Simd(target)), _settle(kernel), _map(kernel, Simd(target)))


def preparer(kernel: ChannelScaling, target: Target) -> Preparer:
    functions = jit.load(kernel.text, lambda: source(kernel, target), target, "fold", "settle", "map")

    def prepare(pieces: Sequence[Piece]) -> Launch:
        jobs, settling, size = Jobs(), Jobs(), 0
        for sample, offsets, form in one_by_one(pieces):
            cut, scale = _cut(form), size
            slots = scale + 8 * len(_SCALE) * kernel.interleave
            size = slots + cut.jobs * _PARTIAL * kernel.interleave
            jobs.add(cut.jobs, form.size * 8, jobs.record(cut), (sample, *offsets, slots, scale))
            settling.add(1, 0, 0, (slots, size, scale))
        return with_scratch(list(map(Jobs.launch, (jobs, settling, jobs), functions)), size)

    return prepare


def _cut(form: VolumeBox) -> _Cut:
    depth, height, width, channels = form.extents
    length = width * channels
    if form.row == length:
        height, length = 1, length * height
        if form.plane == length:
            depth, length = 1, length * depth
    count = min(length, -(-_JOB_VALUES // channels) * channels)
    rows = max(_JOB_VALUES // count, 1)
    return _Cut(height, length, form.row, form.plane, rows, count, depth * -(-height // rows) * -(-length // count))


def _job(name: str, kernel: ChannelScaling) -> Job:
    """Start a job of `rows` runs of `count` values, which lie `row` bytes apart. Its partial results go to `slot`."""
    job, sizes = Job(name, _PIECE, _Cut._fields, _BASES), (kernel.dtype.itemsize, kernel.result.itemsize)
    plane = (job["length"], job["most_values"]), (job["height"], job["most_rows"])
    (x, right), (y, bottom), (z, _) = job.ranges(*plane, (job["jobs"], job.function.const(1)))
    job["source"] += (z * job["plane_step"] + y * job["row_step"] + x) * sizes[0]
    job["target"] += ((z * job["height"] + y) * job["length"] + x) * sizes[1]
    job["rows"], job["count"], job["row"] = bottom - y, right - x, job["row_step"] * sizes[0]
    job["slot"] = job["slots"] + job.number * (_PARTIAL * kernel.interleave)
    return job


def _phases(kernel: ChannelScaling, simd: Simd) -> int:
    return kernel.interleave // math.gcd(kernel.interleave, simd.lanes)


def _each_register(
    kernel: ChannelScaling, simd: Simd, job: Job, phase: Value, take: Callable[[Value], Value | None]
) -> None:
    """Give `take` the registers of one phase, and store any result. Lanes past the end of a row hold NaN."""
    f, lanes, sizes = job.function, simd.lanes, (kernel.dtype.itemsize, kernel.result.itemsize)
    spare, step = f.buffer(simd.bytes), lanes * _phases(kernel, simd)
    f.fill(spare, 0, f.const(simd.bytes))
    with f.loop(0, job["rows"]) as y:
        row = job.bases[0] + job["source"] + y * job["row"]
        target = job.bases[1] + job["target"] + y * job["count"] * sizes[1]
        rest, last = Variable(phase * lanes), job["count"] - lanes
        with f.when(rest.get() <= last), f.loop(rest.get(), last + 1, step) as at:
            f.prefetch(row + at * sizes[0] + _AHEAD)
            if (result := take(stored_numbers.load(simd, row + at * sizes[0], kernel.dtype, lanes))) is not None:
                f.prefetch(target + at * sizes[1] + _AHEAD)
                stored_numbers.store(simd, target + at * sizes[1], kernel.result, result)
            rest.set(at + step)
        at = rest.get()
        with f.when(at < job["count"]):
            left = job["count"] - at
            f.copy(spare, row + at * sizes[0], left * sizes[0])
            inside = f.vector(range(lanes), "i32") < left.to("i32")
            result = take(inside.select(stored_numbers.load(simd, spare, kernel.dtype, lanes), math.nan))
            if result is not None:
                stored_numbers.store(simd, spare, kernel.result, result)
                f.copy(target + at * sizes[1], spare, left * sizes[1])


def _neutral(kernel: ChannelScaling) -> tuple[float, ...]:
    return (math.inf, -math.inf) if kernel.scale == "range" else (0, 0, 0)


def _joined(kernel: ChannelScaling, first: Sequence[Value], second: Sequence[Value]) -> list[Value]:
    if kernel.scale == "range":
        return [first[0].min(second[0]), first[1].max(second[1])]
    count, distance = first[0] + second[0], second[1] - first[1]
    share = second[0] / count.max(1)
    return [count, first[1] + distance * share, first[2] + second[2] + distance * distance * first[0] * share]


def _fold(kernel: ChannelScaling, simd: Simd) -> Function:
    job = _job("fold", kernel)
    f, slot, neutral = job.function, job.bases[2] + job["slot"], _neutral(kernel)
    with f.loop(0, kernel.interleave) as channel:
        for n, number in enumerate(neutral):
            (slot + channel * _PARTIAL + 8 * n).store(f.const(number, "double"))
    with f.loop(0, _phases(kernel, simd)) as phase:
        partials = (_extremes if kernel.scale == "range" else _moments)(kernel, simd, job, phase)
        with f.loop(0, simd.lanes) as lane:
            own = slot + (phase * simd.lanes + lane) % kernel.interleave * _PARTIAL
            known = [(own + 8 * n).load("double") for n in range(len(neutral))]
            for n, value in enumerate(_joined(kernel, known, [each.lane(lane) for each in partials])):
                (own + 8 * n).store(value)
    return f


def _extremes(kernel: ChannelScaling, simd: Simd, job: Job, phase: Value) -> list[Value]:
    low, high = (Variable(job.function.const(number, "float", simd.lanes)) for number in _neutral(kernel))

    def take(values: Value) -> None:
        values = (values.intrinsic("fabs") < math.inf).select(values, math.nan)
        low.set(values.min(low.get()))
        high.set(values.max(high.get()))

    _each_register(kernel, simd, job, phase, take)
    return [low.get().to("double"), high.get().to("double")]


def _moments(kernel: ChannelScaling, simd: Simd, job: Job, phase: Value) -> list[Value]:
    """Each lane sums the distances from the first of its values that counts."""
    count, pivot, total, squares = (
        Variable(job.function.const(0, element, simd.lanes)) for element in ("i32", "float", "double", "double")
    )

    def take(values: Value) -> None:
        size = values.intrinsic("fabs")
        counts = (size > 0) & (size < math.inf)
        pivot.set((counts & count.get().equals(0)).select(values, pivot.get()))
        count.set(counts.select(count.get() + 1, count.get()))
        distance = counts.select(values, pivot.get()).to("double") - pivot.get().to("double")
        total.set(total.get() + distance)
        squares.set(squares.get() + distance * distance)

    _each_register(kernel, simd, job, phase, take)
    members = count.get().to("double")
    shift = total.get() / members.max(1)
    return [members, pivot.get().to("double") + shift, (squares.get() - total.get() * shift).max(0)]


def _settle(kernel: ChannelScaling) -> Function:
    job = Job("settle", ("slot", "end", "scale"), (), _BASES)
    f, scratch = job.function, job.bases[2]
    with f.loop(0, kernel.interleave) as channel:
        running = [Variable(f.const(number, "double")) for number in _neutral(kernel)]
        with f.loop(job["slot"], job["end"], _PARTIAL * kernel.interleave) as slot:
            part = [(scratch + slot + channel * _PARTIAL + 8 * n).load("double") for n in range(len(running))]
            for each, value in zip(running, _joined(kernel, [each.get() for each in running], part), strict=True):
                each.set(value)
        first, second, *rest = (each.get() for each in running)
        origin, unit = (second, (rest[0] / first.max(1)).intrinsic("sqrt")) if rest else (first, second - first)
        for n, value in enumerate((origin, (unit > 0).select(unit.like(1) / unit, 0), first, second)):
            (scratch + job["scale"] + channel * (8 * len(_SCALE)) + 8 * n).store(value)
    return f


def _map(kernel: ChannelScaling, simd: Simd) -> Function:
    job = _job("map", kernel)
    f, lanes = job.function, simd.lanes
    outer, by_lane = Scope(f, simd, {}), [f.buffer(8 * lanes) for _ in _SCALE]
    for leaf in graph.find([kernel.value], "parameter"):
        outer.define(leaf, job.parameter(leaf.value, job["sample"]))
    with f.loop(0, _phases(kernel, simd)) as phase:
        with f.loop(0, lanes) as lane:
            own = job.bases[2] + job["scale"] + (phase * lanes + lane) % kernel.interleave * (8 * len(_SCALE))
            for n, numbers in enumerate(by_lane):
                (numbers + lane * 8).store((own + 8 * n).load("double"))
        origin, factor, low, high = (numbers.load("double", lanes) for numbers in by_lane)
        outer.define(POINTS.low, low.to("float"))
        outer.define(POINTS.high, high.to("float"))
        outer.hoist([kernel.value])

        def take(values: Value) -> Value:
            known = {POINTS.stored: values, POINTS.position: ((values.to("double") - origin) * factor).to("float")}
            return outer.inner().render([kernel.value], known.__getitem__)[0]

        _each_register(kernel, simd, job, phase, take)
    return f
