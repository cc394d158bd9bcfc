"""Computes a `Reduction`. Each row is folded in memory order, and the channels are separated once for each tile.

A step is a few registers that hold whole pixels, so that each lane always meets the same channel.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from augprim.batches.formats import F16, F32
from augprim.compiler.kernel.array_boxes import Preparer
from augprim.compiler.kinds.reduction import Partial, Reduction
from augprim.host.arrays import box_jobs
from augprim.host.launch.pixel_launch import Launcher
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import load_store
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import LINE, Value, Variable, module

_RUN = 256  # steps; so many bytes add up within 16 bits
_CHANNEL_BYTES = 8 * len(Partial._fields)
_AHEAD = 2048  # bytes


class _Running(NamedTuple):
    """Holds running results, and for each lane the index within a step of the values that it has seen."""

    results: Variable
    places: Sequence[int]


def _registers(kernel: Reduction, lanes: int) -> int:
    """Count the registers of a step: at least three, to hide the latency."""
    interleave = kernel.inputs[0].interleave
    whole = interleave // math.gcd(interleave, lanes)
    return whole * -(-3 // whole)


class _FloatFolder:
    """Folds floats. A deviation is summed around the first pixel, the pivot."""

    def __init__(self, kernel: Reduction, tile: Tile, plane: Value) -> None:
        self._kernel, self._tile = kernel, tile
        self.lanes, f, view = tile.simd.lanes, tile.function, tile.views[0]
        self._element = "double" if kernel.fold == "add" else "float"
        self.registers, interleave = _registers(kernel, self.lanes), view.format.interleave
        places = [range(n * self.lanes, (n + 1) * self.lanes) for n in range(self.registers)]
        self.totals = [_Running(Variable(f.const(kernel.neutral, self._element, self.lanes)), each) for each in places]
        self.squares, self.pivots = [], f.const(0, "double", max(self.lanes, interleave))
        if kernel.statistic == "deviation":
            self.squares = [_Running(Variable(f.const(0, "double", self.lanes)), each) for each in places]
            first = f.buffer(4 * interleave + tile.simd.bytes)
            f.fill(first, 0, f.const(4 * interleave + tile.simd.bytes))
            f.copy(first, view.address(0, f.const(0), plane), view.format.pixel_bytes)
            starts = (first + n * view.format.dtype.itemsize for n in range(0, interleave, self.lanes))
            self.pivots = functools.reduce(_followed_by, (self._value(at).to("double") for at in starts))
            self._pivots = [self.pivots.shuffle([at % interleave for at in each]) for each in places]

    def run(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def add(self, register: int, address: Value, counted: Value | None) -> None:
        value, total = self._value(address).to(self._element), self.totals[register].results
        if self.squares:
            value -= self._pivots[register]
        if counted is not None:
            value = counted.select(value, self._kernel.neutral)
        total.set(self._kernel.joined(value, total.get()))
        if self.squares:
            _add(self.squares[register].results, value * value)

    def _value(self, address: Value) -> Value:
        loaded = load_store.load_values(self._tile.simd, address, self._kernel.inputs[0].dtype, self.lanes)
        return self._tile.scope.inner().render([self._kernel.value], lambda _: loaded)[0]


def _followed_by(first: Value, second: Value) -> Value:
    padded = second.shuffle([n % second.lanes for n in range(first.lanes)])
    return first.shuffle(range(first.lanes + second.lanes), padded)


class _ByteFolder:
    """Folds bytes. Sums keep the even and the odd bytes in 16 bits for a run, and in 32 bits for the tile."""

    def __init__(self, kernel: Reduction, tile: Tile) -> None:
        self._kernel, self._tile = kernel, tile
        self.lanes, self.registers = tile.simd.bytes, _registers(kernel, tile.simd.bytes)
        self.pivots = tile.function.const(0, "double", max(2, kernel.inputs[0].channels))
        self._neutral = 255 if kernel.fold == "min" else 0
        self.totals = self._start(2, "i32", 0) if kernel.fold == "add" else self._start(1, "i8", self._neutral)
        self.squares = self._start(4, "i32", 0) if kernel.statistic == "deviation" else []
        self._run_sums: list[_Running] = []

    @contextlib.contextmanager
    def run(self) -> Iterator[None]:
        self._run_sums = self._start(2, "i16", 0) if self._kernel.fold == "add" else []
        yield
        for shorts, total in zip(self._run_sums, self.totals, strict=False):
            _add(total.results, shorts.results.get().to("i32", unsigned=True))

    def add(self, register: int, address: Value, counted: Value | None) -> None:
        data = load_store.toggle_bias(address.load("i8", self.lanes), self._kernel.inputs[0].dtype)
        if counted is not None:
            data = counted.select(data, self._neutral)
        if self._kernel.fold != "add":
            extremes = self.totals[register].results
            extremes.set(data.intrinsic(f"u{self._kernel.fold}", extremes.get()))
            return
        for odd, shorts in enumerate((data.view("i16") & 255, data.view("i16") >> 8)):
            _add(self._run_sums[2 * register + odd].results, shorts)
            if self.squares:
                squares = (shorts * shorts).view("i32")
                _add(self.squares[4 * register + odd].results, squares & 0xFFFF)
                _add(self.squares[4 * register + odd + 2].results, squares >> 16)

    def _start(self, stride: int, element: str, initial: int) -> list[_Running]:
        zero = self._tile.function.const(initial, element, self.lanes // stride)
        return [
            _Running(Variable(zero), range(register * self.lanes + first, (register + 1) * self.lanes, stride))
            for register in range(self.registers)
            for first in range(stride)
        ]


def source(kernel: Reduction, target: Target) -> str:
    passes = box_jobs.Passes(kernel, target, _slot_bytes(kernel))
    _emit_part(kernel, passes)
    _emit_finish(kernel, passes)
    return module(passes.part.function, passes.finish.function)


def preparer(kernel: Reduction, target: Target) -> Preparer:
    return box_jobs.preparer(kernel, target, lambda: source(kernel, target), _slot_bytes(kernel), _cost(kernel))


def direct(kernel: Reduction, target: Target) -> Launcher:
    return box_jobs.direct(kernel, target, lambda: source(kernel, target), _slot_bytes(kernel), _cost(kernel))


def _cost(kernel: Reduction) -> int:
    # At this cost a tile has about 1 MB at most, so a lane's squares of bytes stay within 32 bits.
    return kernel.inputs[0].channels * kernel.inputs[0].dtype.itemsize * (3 if kernel.statistic == "deviation" else 1)


def _slot_bytes(kernel: Reduction) -> int:
    return kernel.inputs[0].channels * _CHANNEL_BYTES


def _emit_part(kernel: Reduction, passes: box_jobs.Passes) -> None:
    tile, format_ = passes.part, kernel.inputs[0]
    f, interleave, is_bytes = tile.function, format_.interleave, kernel.on_integers and format_.is_byte
    with f.loop(0, format_.planes) as plane:
        folder = _ByteFolder(kernel, tile) if is_bytes else _FloatFolder(kernel, tile, plane)
        height = tile.y1 - tile.y0
        with f.loop(0, height) as turn:
            # The halves of the tile take turns, since the cache serves two runs of reads faster than one.
            # But of bytes, a half has too few rows to repay the start of its run.
            y = tile.y0 + (turn if is_bytes else (turn >> 1) + (turn & 1) * ((height + 1) >> 1))
            _fold_row(tile, folder, tile.views[0].address(tile.x0, y, plane), 3 if is_bytes else 2)
        for channel in range(interleave):
            total = _fold_lanes(folder.totals, channel, interleave, kernel.fold)
            squares = (
                _fold_lanes(folder.squares, channel, interleave, "add") if folder.squares else f.const(0, "double")
            )
            slot = passes.own_slot() + (plane + channel) * _CHANNEL_BYTES
            for index, field in enumerate(Partial(total, squares, folder.pivots.lane(channel))):
                (slot + 8 * index).store(field)


def _fold_row(tile: Tile, folder: _FloatFolder | _ByteFolder, row: Value, rows_ahead: int) -> None:
    """Fold whole steps, then one that ends with the row and masks what was seen. A short row goes through the stack."""
    f, format_, lanes = tile.function, tile.views[0].format, folder.lanes
    size = format_.dtype.itemsize
    step, length = folder.registers * lanes * size, tile.width * format_.pixel_bytes
    left = length % step
    ahead = (tile.y1 - tile.y0 > 1).select(tile.views[0]["pitch"] * rows_ahead, _AHEAD)
    with f.loop(0, length, _RUN * step) as start, folder.run():
        stop = (start + _RUN * step).min(length - left)
        with f.when(start < stop), f.loop(start, stop, step) as at:
            for line in range(0, step, LINE):
                f.prefetch(row + at + ahead + line)
            for register in range(folder.registers):
                folder.add(register, row + at + register * lanes * size, None)
        with f.when((left > 0) & (start + _RUN * step >= length)):
            last = Variable(row + (length - step))
            f.prefetch(row + length + ahead)
            with f.when(length < step, rarely=True):
                last.set(f.buffer(step))
                f.fill(last.get(), 0, f.const(step))
                f.copy(last.get() + (step - length), row, length)
            element = "i8" if isinstance(folder, _ByteFolder) else "i32"
            for register in range(folder.registers):
                seen = ((step - left) // size - register * lanes).clamp(0, lanes).to(element)
                folder.add(register, last.get() + register * lanes * size, f.vector(range(lanes), element) >= seen)


def _fold_lanes(running: list[_Running], channel: int, interleave: int, fold: str) -> Value:
    """Fold the lanes that saw one channel into a double."""
    result = None
    for variable, places in running:
        lanes = variable.get()
        if fold == "add" and lanes.element == "i32":
            lanes = lanes.to("i64", unsigned=True)
        own = [lane for lane, place in enumerate(places) if place % interleave == channel]
        if not own:
            continue
        padding = [lanes.lanes if fold == "add" else own[0]] * (lanes.lanes - len(own))
        lanes = lanes.shuffle([*own, *padding], 0)
        result = lanes if result is None else _combine(fold, result, lanes)
    assert result is not None
    return result.fold(functools.partial(_combine, fold)).to("double", unsigned=result.element == "i8")


def _combine(fold: str, a: Value, b: Value) -> Value:
    if fold == "add":
        return a + b
    return a.intrinsic(f"u{fold}", b) if a.element == "i8" else a.min(b) if fold == "min" else a.max(b)


def _add(variable: Variable, value: Value) -> None:
    variable.set(variable.get() + value)


def _emit_finish(kernel: Reduction, passes: box_jobs.Passes) -> None:
    tile, dtype = passes.finish, kernel.output.dtype
    f, (source, *given_means, _, target) = tile.function, tile.views
    channels = [
        Partial(*(Variable(f.const(initial, "double")) for initial in (kernel.neutral, 0, 0)))
        for _ in range(source.format.channels)
    ]
    with passes.each_slot() as slot:
        for index, (total, squares, pivot) in enumerate(channels):
            part = Partial(*((slot + (index * _CHANNEL_BYTES + at)).load("double") for at in (0, 8, 16)))
            total.set(kernel.joined(total.get(), part.total))
            _add(squares, part.squares)
            pivot.set(part.pivot)
    centres = [(view.origin + 4 * n).load("float").to("double") for view in given_means for n in range(kernel.width)]
    count = (source["width"] * source["height"]).to("double")
    joined = [Partial(*(field.get() for field in channel)) for channel in channels]
    for index, result in enumerate(kernel.results(count, joined, centres)):
        if dtype == F16:
            stored = tile.simd.to_half(result.to("float").splat(tile.simd.lanes)).lane(0)
        else:
            stored = result.to("float") if dtype == F32 else result.to("i64").to(f"i{8 * dtype.itemsize}")
        (target.origin + index * dtype.itemsize).store(stored)
