"""Computes `Spectra`, the spectrogram. Each lane holds a frame of its own, so the butterflies need no shuffles."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from augprim.compiler.kernel.array_boxes import Piece, Preparer
from augprim.compiler.kernel.work import Launch
from augprim.compiler.kinds.fft import PAIR, Complex, Pass, Transform, butterfly
from augprim.compiler.kinds.spectra import FRAMING, Framing, Spectra
from augprim.host.launch import listed_pieces
from augprim.host.launch.tile_function import tile_with_buffer
from augprim.host.llvm import ir, jit
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import Value, Variable, join

_FRAME_STEP = 16  # whole registers on every target
_QUAD = 4  # values that are read from a frame at a time


def source(kernel: Spectra, target: Target) -> str:
    return ir.module(_Schedule(kernel, target).emit())


def preparer(kernel: Spectra, target: Target) -> Preparer:
    (function,) = jit.load(kernel.text, lambda: source(kernel, target), target, "tile")
    launch = listed_pieces.dense_launcher(function, np.frombuffer(kernel.constants, np.uint8), _FRAME_STEP)
    cost = _frame_cost(kernel.transform)

    def prepare(pieces: Sequence[Piece]) -> Launch:
        rows = []
        for sample, (read, written), (_, length, height, width) in pieces:
            frames = height if kernel.transposed else width
            rows.append((sample, 0, read, 1, length, written, height, width, 1, frames, cost))
        return launch(rows)

    return prepare


def _frame_cost(transform: Transform) -> float:
    return transform.size * math.log2(2 * transform.size) * (3 if transform.packed else 5)


class _Schedule:
    """A tile's rows count frames. A point is a register of real parts, then one of imaginary parts."""

    def __init__(self, kernel: Spectra, target: Target) -> None:
        self.kernel, self.transform, self.lanes, self.bytes = kernel, kernel.transform, target.lanes, 4 * target.lanes
        self.tile, start = tile_with_buffer(kernel, target)
        self.f = f = self.tile.function
        framing = ((start + 8 * n).load("i64") for n in range(len(Framing._fields)))
        self.first, self.step, self.length, self.reflect = framing
        self.tables, self.padded = start + FRAMING.size, self.length.rounded_up(_QUAD)
        self.points, self.results, self.edges = self.tile.reserve(
            f.const((self.transform.size + _QUAD) * 2 * self.bytes),
            f.const(self.transform.bins * self.bytes),
            self.padded * self.bytes,
        )

    def emit(self) -> ir.Function:
        with self.f.loop(self.tile.y0, self.tile.y1, self.lanes) as frame:
            count = (self.tile.y1 - frame).min(self.lanes)
            self._apply_window(self._find_frames(frame, count))
            for each in self.transform.passes:
                self._fft_pass(each, backwards=False)
            if self.transform.packed:
                self._unpack_real()
            else:
                self._convolve()
            self._write(frame, count)
        return self.f

    def _find_frames(self, frame: Value, count: Value) -> list[Value]:
        """Return the address of each lane's frame. One that crosses an end is copied; spare lanes repeat the last."""
        f, signal = self.f, self.tile.views[0]
        addresses, address = f.buffer(8 * self.lanes), Variable(signal.origin)
        with f.loop(0, self.lanes) as lane:
            with f.when(lane < count):
                start = self.first + (frame + lane) * self.step
                address.set(signal.origin + start * 4)
                with f.when((start < 0) | (start + self.padded > signal["width"]), rarely=True):
                    address.set(self.edges + lane * self.padded * 4)
                    with f.loop(0, self.padded) as index:
                        (address.get() + index * 4).store(self._value_at(start + index))
            (addresses + lane * 8).store(address.get())
        return [(addresses + 8 * lane).load("ptr") for lane in range(self.lanes)]

    def _value_at(self, at: Value) -> Value:
        signal, folded = self.tile.views[0], Variable(at)
        outside = (at < 0) | (at >= signal["width"])
        with self.f.when(outside):
            period = (signal["width"] * 2 - 2).max(1)
            phase = at.max(0 - at) % period
            folded.set(phase.min(period - phase))
        return (~outside | (self.reflect > 0)).select((signal.origin + folded.get() * 4).load("float"), 0)

    def _apply_window(self, frames: list[Value]) -> None:
        f, parts = self.f, 1 if self.transform.packed else 2
        weights = self.tables + self.transform.weights_at
        with f.loop(0, self.length, _QUAD) as index:
            quads = [join([(row + index * 4).load("float", _QUAD) for row in frames[n::_QUAD]]) for n in range(_QUAD)]
            read, written = weights + index * (4 * parts), self.points + index * (parts * self.bytes)
            for n, values in enumerate(self.tile.simd.transpose(quads)):
                for slot in range(n * parts, (n + 1) * parts):
                    (written + slot * self.bytes).store(values * (read + 4 * slot).load("float"))
        filled = self.length * (parts * self.bytes)
        f.fill(self.points + filled, 0, self.transform.size * 2 * self.bytes - filled)

    def _fft_pass(self, each: Pass, backwards: bool) -> None:
        f, size = self.f, self.transform.size
        with f.loop(0, size, each.span) as start, f.loop(0, each.apart) as j:
            first = self._point(start + j)
            places = [first + q * each.apart * 2 * self.bytes for q in range(each.radix)]

            def twiddled(q: int, point: Complex) -> Complex:
                twiddle = self.tables + self.transform.twiddles_at + j * (8 * q * (size // each.span))
                return _times(point, twiddle) if q and each.apart > 1 else point

            points = [twiddled(q, self._load(at)) if backwards else self._load(at) for q, at in enumerate(places)]
            for q, (at, point) in enumerate(zip(places, butterfly(points), strict=True)):
                self._store(at, point if backwards else twiddled(q, point))

    def _unpack_real(self) -> None:
        """Derive a real signal's spectrum from the FFT of its values taken as complex pairs."""
        with self.f.loop(0, self.transform.pairs) as k:
            pair = self.tables + k * PAIR.itemsize
            a, b = (self._load(self._point((pair + at).load("i32").to("i64"))) for at in (0, 4))
            even, odd = Complex(a.re + b.re, a.im - b.im), _times(Complex(a.im + b.im, b.re - a.re), pair + 8)
            self._store_power(k, even.plus(odd))
            self._store_power(self.transform.size - k, even.minus(odd))

    def _convolve(self) -> None:
        f, size = self.f, self.transform.size
        with f.loop(0, size) as k:
            self._store(self._point(k), _times(self._load(self._point(k)), self.tables + k * 8))
        for each in reversed(self.transform.passes):
            self._fft_pass(each, backwards=True)
        with f.loop(0, self.transform.bins) as k:
            self._store_power(k, self._load(self._point((k > 0).select(size - k, 0))))

    def _store_power(self, k: Value, point: Complex) -> None:
        power = point.re.intrinsic("fmuladd", point.re, point.im * point.im)
        (self.results + k * self.bytes).store(power if self.kernel.squared else power.intrinsic("sqrt"))

    def _write(self, frame: Value, count: Value) -> None:
        f, target, bins = self.f, self.tile.views[-1], self.transform.bins
        whole = f.const(0, "i1") if self.kernel.transposed else count.equals(self.lanes)
        with f.when(whole), f.loop(0, bins) as k:
            target.address(frame, k).store((self.results + k * self.bytes).load("float", self.lanes))
        with f.when(~whole), f.loop(0, count) as lane, f.loop(0, bins) as k:
            written = target.address(k, frame + lane) if self.kernel.transposed else target.address(frame + lane, k)
            written.store((self.results + lane * 4 + k * self.bytes).load("float"))

    def _point(self, index: Value) -> Value:
        return self.points + index * (2 * self.bytes)

    def _load(self, at: Value) -> Complex:
        return Complex(at.load("float", self.lanes), (at + self.bytes).load("float", self.lanes))

    def _store(self, at: Value, point: Complex) -> None:
        at.store(point.re)
        (at + self.bytes).store(point.im)


def _times(point: Complex, factor: Value) -> Complex:
    """Multiply by the complex number at an address."""
    re, im = factor.load("float"), (factor + 4).load("float")
    negated = -(point.im * im)
    return Complex(point.re.intrinsic("fmuladd", re, negated), point.im.intrinsic("fmuladd", re, point.re * im))
