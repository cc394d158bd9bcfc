"""Computes a `Silence`. Each lane takes a span, so that the scans are plain arithmetic on registers."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence

from augprim.compiler.expr import leaves
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece, Preparer
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW, Launch
from augprim.compiler.kinds.silence import Silence, spans_of
from augprim.host.launch import listed_pieces
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import ir, jit
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import Value, Variable, join

_SPAN = 256  # the scans of a register of spans then stay in L1
_SUM_COST, _SCAN_COST = 4, 10  # of a frame
# A span's slot: the sum of its squares, that of the end which a middle takes, and its largest window.
_WHOLE, _END, _PEAK, _SLOT_BYTES = range(0, 32, 8)
# The sample, the window as the taps of the first axis, and three views.
_record = columns.packer(f"q32xq{PIECE_HEAD - 48}x" + f"5q{VIEW.itemsize - 40}x" * 3)


def source(kernel: Silence, target: Target) -> str:
    passes = {"sums": _emit_sums, "peaks": _emit_peaks, "finish": _emit_finish}
    clips = [_Clip(kernel, target, name) for name in passes]
    for clip, emit in zip(clips, passes.values(), strict=True):
        emit(clip)
    return ir.module(*(clip.function for clip in clips))


def preparer(kernel: Silence, target: Target) -> Preparer:
    functions = jit.load(kernel.text, lambda: source(kernel, target), target, "sums", "peaks", "finish")

    def prepare(pieces: Sequence[Piece]) -> Launch:
        records, sums, peaks, finish, size = [], [], [], [], 0
        # Spans grow with the root of the window, so that a middle's additions stay few beside a span's.
        grows = 4 * math.isqrt(columns.largest(*[taps for _, _, (_, taps) in pieces])) > _SPAN
        for sample, (read, written), (frames, taps) in columns.one_by_one(pieces) if grows else pieces:
            longest = max(4 * math.isqrt(min(frames, taps)), _SPAN) if grows else _SPAN
            window, length, number = spans_of(frames, taps, longest)
            slots, size = columns.end_to_end(number * _SLOT_BYTES, sample, size)
            views = read, 4 * frames, 4 * frames, frames, 1, slots, 4 * length, 4 * length * number, length, number
            records.append(_record(sample, taps, *views, written, 8, 8, 2, 1))
            # A pass's tiles are ranges y0..y1 of a clip's spans.
            sums.append((sample, 1, (number - 1) * columns.clamped(window - length, 0, 1), length * _SUM_COST))
            peaks.append((sample, 1, number, length * _SCAN_COST))
            finish.append((sample, 1, 1, length * _SCAN_COST * target.lanes))
        cuts = listed_pieces.cut(sums), listed_pieces.cut(peaks, target.lanes), listed_pieces.cut(finish)
        return listed_pieces.launch_with_scratch(list(zip(functions, cuts, strict=True)), records, size + 1)

    return prepare


class _Clip(Tile):
    """A tile function whose second input is the slots. That view is as wide as a span, and has a row for each."""

    def __init__(self, kernel: Silence, target: Target, name: str) -> None:
        super().__init__(Kernel(kernel.inputs * 2, kernel.output, ()), target, name)
        self.frames, self.span, self.spans = self.views[0]["width"], self.views[1]["width"], self.views[1]["height"]
        self.window = self.axes[0]["taps"].min(self.frames)

    def slot(self, span: Value, field: int) -> Value:
        return self.views[1].origin + span * _SLOT_BYTES + field

    def parameter(self, slot: int) -> Value:
        return self.load_uniform(leaves.parameter(slot, FLOAT, None))

    def energy(self, start: Value, stop: Value) -> Value:
        f, origin, lanes = self.function, self.views[0].origin, 2 * self.simd.lanes
        rest, sums = stop - ((stop - start) & (lanes - 1)), Variable(f.const(0, "double", lanes))
        with f.when(start < rest), f.loop(start, rest, lanes) as frame:
            sums.set(_plus_square(sums.get(), (origin + frame * 4).load("float", lanes)))
        total = Variable(sums.get().fold(Value.__add__))
        with f.when(rest < stop), f.loop(rest, stop) as frame:
            total.set(_plus_square(total.get(), (origin + frame * 4).load("float")))
        return total.get()


class _Scanner:
    """Computes the window sums of a register of spans."""

    def __init__(self, clip: _Clip) -> None:
        self._clip, self._lanes = clip, clip.simd.lanes
        self._read = clip.span.rounded_up(4)
        size = self._read * (4 * self._lanes)
        self._spares, self._heads, self._tails, self._rests = clip.reserve(size, size, size, size * 2)

    @contextlib.contextmanager
    def windows(self, span_of: Callable[[Value], Value]) -> Iterator[tuple[Value, Value]]:
        """Loop over the frames of a span. Yield the index and each lane's window sum, which is NaN past the clip."""
        clip, lanes, f = self._clip, self._lanes, self._clip.function
        middles = f.buffer(8 * lanes)
        with f.loop(0, lanes) as lane:
            (middles + lane * 8).store(self._middle(span_of(lane)))
        self._transpose(self._heads, lambda lane: span_of(lane) * clip.span)
        self._transpose(self._tails, lambda lane: span_of(lane) * clip.span - clip.window)

        segment, start = clip.window.min(clip.span), Variable(f.const(0))
        with f.repeat() as again:
            first = start.get()
            total = Variable(middles.load("double", lanes))
            with f.loop(0, segment) as back:
                index = first + segment - 1 - back
                (self._rests + index * (8 * lanes)).store(total.get())
                total.set(_plus_square(total.get(), (self._tails + index * (4 * lanes)).load("float", lanes)))
            total.set(0)
            with f.loop(first, first + segment) as index:
                total.set(_plus_square(total.get(), (self._heads + index * (4 * lanes)).load("float", lanes)))
                yield index, total.get() + (self._rests + index * (8 * lanes)).load("double", lanes)
            start.set(first + segment)
            again.set(start.get() < clip.span)

    def _middle(self, span: Value) -> Value:
        clip, f = self._clip, self._clip.function
        total = Variable(f.const(0, "double"))
        with f.when((clip.window > clip.span) & (span > 0)):
            partial = span - clip.window // clip.span
            with f.when(partial >= 0):
                total.set(clip.slot(partial, _END).load("double"))
            with f.when(partial + 1 < span), f.loop((partial + 1).max(0), span) as earlier:
                total.set(total.get() + clip.slot(earlier, _WHOLE).load("double"))
        return total.get()

    def _transpose(self, target: Value, start_of: Callable[[Value], Value]) -> None:
        """Store the frames from each lane's start on, a register for each index: 0 before the clip, NaN after it."""
        clip, lanes, read, f = self._clip, self._lanes, self._read, self._clip.function
        addresses, origin = f.buffer(8 * lanes), clip.views[0].origin
        with f.loop(0, lanes) as lane:
            start = start_of(lane)
            (addresses + lane * 8).store(origin + start * 4)
            with f.when((start < 0) | (start + read > clip.frames), rarely=True):
                spare = self._spares + lane * read * 4
                low, high = (0 - start).clamp(0, read), (clip.frames - start).min(read)
                f.fill(spare, 0, low * 4)
                f.copy(spare + low * 4, origin + start.max(0) * 4, (high - low) * 4)
                f.fill(spare + high * 4, 0xFF, (read - high) * 4)
                (addresses + lane * 8).store(spare)
        rows = [(addresses + 8 * lane).load("ptr") for lane in range(lanes)]
        with f.loop(0, read * 4, 16) as at:
            for n, register in enumerate(clip.simd.load_transposed(lambda lane: rows[lane] + at)):
                (target + at * lanes + 4 * lanes * n).store(register)


def _plus_square(total: Value, frames: Value) -> Value:
    """Add the squares in float64. They are exact, so it makes no difference whether the CPU fuses."""
    wide = frames.to("double")
    return wide.intrinsic("fmuladd", wide, total)


def _emit_sums(clip: _Clip) -> None:
    with clip.function.loop(clip.y0, clip.y1) as span:
        stop = (span + 1) * clip.span
        cut = stop - clip.window % clip.span
        end = clip.energy(cut, stop)
        clip.slot(span, _END).store(end)
        clip.slot(span, _WHOLE).store(clip.energy(stop - clip.span, cut) + end)


def _emit_peaks(clip: _Clip) -> None:
    f, lanes, scanner = clip.function, clip.simd.lanes, _Scanner(clip)
    with f.loop(clip.y0, clip.y1, lanes) as first:
        peaks = Variable(f.const(0, "double", lanes))
        with scanner.windows(lambda lane: (first + lane).min(clip.y1 - 1)) as (_, sums):
            peaks.set(sums.max(peaks.get()))
        with f.loop(first, (first + lanes).min(clip.y1)) as span:
            clip.slot(span, _PEAK).store(peaks.get().lane(span - first))


def _emit_finish(clip: _Clip) -> None:
    f, result = clip.function, clip.views[-1].origin
    ratio, reference = (clip.parameter(slot).to("double") for slot in range(2))
    result.store(f.const(0, "i32", 2))
    with f.when(clip.spans < 1):
        f.leave(0)
    level = Variable(reference * reference * clip.axes[0]["taps"].to("double"))
    with f.when(reference.equals(0)), f.loop(0, clip.spans) as span:
        level.set(clip.slot(span, _PEAK).load("double").max(level.get()))
    # Nothing is below the square of the least float32 but silence.
    threshold = (ratio * ratio * level.get()).max(2.0**-298)

    spans = _FirstAndLast(clip.spans)
    with f.loop(0, clip.spans) as span:
        loud = clip.slot(span, _PEAK).load("double") >= threshold
        spans.update(span, loud, loud)
    first, last = spans.first.get(), spans.last.get()
    with f.when(last < 0):
        f.leave(0)
    indices = _FirstAndLast(clip.span)
    with _Scanner(clip).windows(lambda lane: (lane > 0).select(last, first)) as (index, sums):
        indices.update(index, sums.lane(0) >= threshold, sums.lane(1) >= threshold)
    begin = (first * clip.span + indices.first.get() - clip.window + 1).max(0)
    result.store(join([begin, last * clip.span + indices.last.get() - begin + 1]).to("i32"))


class _FirstAndLast:
    """Tracks the first and the last of `count` rising indices at which a condition holds."""

    def __init__(self, count: Value) -> None:
        self.first, self.last = Variable(count), Variable(count.like(-1))

    def update(self, index: Value, for_first: Value, for_last: Value) -> None:
        self.first.set(for_first.select(index.min(self.first.get()), self.first.get()))
        self.last.set(for_last.select(index, self.last.get()))
