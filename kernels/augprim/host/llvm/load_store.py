"""Loads and stores pixels of every depth and layout, and writes large results past the cache.

Each load and store touches exactly the bytes of its values.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from augprim.batches.formats import F16, F32, I8, I16, Format, depth_of
from augprim.compiler.expr.expression import Expr, lies_within
from augprim.host.llvm.cpu_target import last_cache_bytes
from augprim.host.llvm.ir import LINE, Function, Value, Variable, join
from augprim.host.llvm.simd import BLOCK, Simd

# Of a launch's result. A smaller one stays in the cache beside its source, with a quarter left for all else.
LEAST_STREAMED_BYTES = last_cache_bytes() * 3 // 8


def load_values(simd: Simd, address: Value, dtype: np.dtype[Any], lanes: int, integer: str = "i32") -> Value:
    """Load consecutive values: floats as they are stored, integers counted from their black."""
    if dtype == F32:
        return address.load("float", lanes)
    if dtype == F16:
        return simd.from_half(address.load("i16", lanes))
    return toggle_bias(address.load(f"i{8 * dtype.itemsize}", lanes), dtype).to(integer, unsigned=dtype != I16)


def load_pixels(simd: Simd, planes: Sequence[Value], format_: Format) -> list[Value]:
    """Load a register for each channel."""
    if not format_.is_packed:
        return [load_values(simd, plane, format_.dtype, simd.lanes) for plane in planes]
    channels = range(format_.channels)
    if is_packed_rgb_bytes(format_):
        data, starts = _load_rgb_bytes(simd, planes[0])
        data = toggle_bias(data, format_.dtype)
        return [widen_bytes(data, [start + channel for start in starts]) for channel in channels]
    if format_.pixel_bytes % 4 == 0 and format_.interleave != 3:
        words, size = _load_words(simd, planes[0], format_.pixel_bytes // 4), format_.dtype.itemsize
        return [value_in(simd, words[channel * size // 4], channel * size % 4, format_.dtype) for channel in channels]
    step = simd.lanes * format_.dtype.itemsize
    packed = [load_values(simd, planes[0] + n * step, format_.dtype, simd.lanes) for n in channels]
    return [_extract_channel(simd, packed, channel) for channel in channels]


def value_in(simd: Simd, word: Value, byte: int, dtype: np.dtype[Any]) -> Value:
    """Extract the value at `byte` of each lane's 32 bits, as `load_values` gives it."""
    if dtype == F32:
        return word.view("float")
    if dtype == F16:
        return simd.from_half(word.view("i16").shuffle(range(byte // 2, 2 * simd.lanes, 2)))
    if dtype == I16:
        high = word.view("i32") << (16 - 8 * byte)
        return high.binary("ashr", high.like(16))
    if dtype.itemsize == 2:
        return word.view("i32") >> 16 if byte else word.view("i32") & 0xFFFF
    return toggle_bias(widen_bytes(word.view("i8"), range(byte, simd.bytes, 4)), dtype)


def _load_words(simd: Simd, address: Value, count: int) -> list[Value]:
    """Load pixels of `count` 32-bit words, a register for each word."""
    if count % 4 == 0:

        def quad(first: int) -> list[Value]:
            return simd.load_transposed(lambda lane: address + 4 * (lane * count + first))

        return [word for first in range(0, count, 4) for word in quad(first)]
    packed = [(address + n * simd.bytes).load("float", simd.lanes) for n in range(count)]
    return [_extract_channel(simd, packed, word) for word in range(count)]


def is_packed_rgb_bytes(format_: Format) -> bool:
    return format_.is_byte and format_.interleave == 3


def _uses_blends(simd: Simd, channels: int) -> bool:
    """AVX2 cannot permute across two registers. But three packed ones differ in each lane's channel, so it blends."""
    return simd.target.x86_intrinsics and simd.lanes == 8 and channels == 3


def _extract_channel(simd: Simd, packed: Sequence[Value], channel: int) -> Value:
    places = range(channel, len(packed) * simd.lanes, len(packed))
    if not _uses_blends(simd, len(packed)):
        return pick(packed, places)
    blended = pick(packed, sorted(places, key=lambda place: place % simd.lanes))
    return simd.permute(blended, blended.function.vector([place % simd.lanes for place in places], "i32"))


def _interleave_channels(simd: Simd, channels: Sequence[Value]) -> list[Value]:
    lanes, count, f = simd.lanes, len(channels), channels[0].function
    order = [n % count * lanes + n // count for n in range(count * lanes)]
    if _uses_blends(simd, count):
        spreads = (sorted(range(lanes), key=lambda pixel: (3 * pixel + n) % lanes) for n in range(3))
        channels = [simd.permute(each, f.vector(spread, "i32")) for each, spread in zip(channels, spreads, strict=True)]
        order = [n % 3 * lanes + n % lanes for n in range(3 * lanes)]
    return [pick(channels, order[n * lanes :][:lanes]) for n in range(count)]


def _load_rgb_bytes(simd: Simd, address: Value) -> tuple[Value, list[int]]:
    """Load four pixels into each block, and say where each pixel starts. No load passes the last pixel."""
    if simd.blocks == 1:
        data, skips = address.load("i8", 12).shuffle([*range(12), *[-1] * 4]), [0]
    else:
        skips = [0] * (simd.blocks - 1) + [4]
        data = join([(address + (12 * n - skip)).load("i8", BLOCK) for n, skip in enumerate(skips)])
    return data, [BLOCK * n + skip + 3 * pixel for n, skip in enumerate(skips) for pixel in range(4)]


def widen_bytes(data: Value, positions: Sequence[int]) -> Value:
    """Zero-extend the bytes at `positions` to i32."""
    return data.shuffle([index for at in positions for index in (at, *[data.lanes] * 3)], 0).view("i32")


def toggle_bias(data: Value, dtype: np.dtype[Any]) -> Value:
    """Convert stored integers to loaded ones, or back: I8 differs from U8 by its sign bit."""
    assert dtype.kind != "f", f"{dtype} is not an integer depth"
    return data ^ 0x80 if dtype == I8 else data


def black_byte(format_: Format) -> int:
    """Return the byte that a black image is filled with."""
    byte, *others = np.array([format_.depth.black], format_.dtype).tobytes()
    assert all(other == byte for other in others)
    return byte


def storable(simd: Simd, value: Value, dtype: np.dtype[Any], expr: Expr | None = None) -> Value:
    """Convert to a float for a float depth, else to an integer that a store saturates.

    If the bounds of `expr` show that the value fits an integer, it is not clamped.
    """
    if dtype.kind == "f":
        return value.to("float")
    if value.element != "float":
        return value
    if expr is None or not lies_within(expr, -(2**30), 2**30):
        value = value.like(depth_of(dtype).span).min(value)  # in this order, so that NaN stays and becomes 0
    return simd.round(value)


def store_values(simd: Simd, address: Value, dtype: np.dtype[Any], registers: Sequence[Value]) -> None:
    """Store consecutive `storable` values. Registers of i8 or i16 must pack into one for bytes, and fit for 16 bits."""
    if dtype.kind == "f":
        for n, register in enumerate(registers):
            (address + n * register.lanes * dtype.itemsize).store(simd.to_half(register) if dtype == F16 else register)
    elif dtype.itemsize == 2 and registers[0].element == "i16":
        for n, register in enumerate(registers):
            (address + n * simd.bytes).store(register)
    elif dtype.itemsize == 2:
        for n in range(0, len(registers), 2):
            pair = registers[n : n + 2]
            shorts = simd.in_order(_saturate_to_shorts(simd, pair[0], pair[-1], dtype), 2).view("i16")
            (address + n * simd.lanes * 2).store(shorts.shuffle(range(len(pair) * simd.lanes)))
    elif len(registers) > 4:
        for n in range(0, len(registers), 4):
            store_values(simd, address + n * simd.lanes, dtype, registers[n : n + 4])
    else:
        count = sum(register.lanes for register in registers)
        address.store(toggle_bias(_saturate_in_order(simd, registers), dtype).shuffle(range(count)))


def store_pixels(simd: Simd, planes: Sequence[Value], format_: Format, channels: Sequence[Value]) -> None:
    """Store a `storable` register for each channel."""
    dtype = format_.dtype
    if is_packed_rgb_bytes(format_):
        data = toggle_bias(saturate_to_bytes(simd, channels), dtype)
        store_rgb_bytes(simd, planes[0], data, pixel_step=1, channel_step=4)
    elif format_.is_byte and format_.interleave == 4:
        order = [BLOCK * block + 4 * (n % 4) + n // 4 for block in range(simd.blocks) for n in range(BLOCK)]
        planes[0].store(toggle_bias(saturate_to_bytes(simd, channels), dtype).shuffle(order))
    elif format_.interleave == 4 and dtype != F16:
        _store_quads(simd, planes[0], dtype, channels)
    elif format_.is_packed:
        store_values(simd, planes[0], dtype, _interleave_channels(simd, channels))
    elif format_.is_byte:
        for n in range(0, len(channels), 4):
            packed = toggle_bias(_saturate_in_order(simd, channels[n : n + 4]), dtype)
            for plane, part in zip(planes[n:], packed.split(simd.lanes), strict=False):
                plane.store(part)
    else:
        for plane, channel in zip(planes, channels, strict=True):
            store_values(simd, plane, dtype, [channel])


def _store_quads(simd: Simd, address: Value, dtype: np.dtype[Any], channels: Sequence[Value]) -> None:
    """Store pixels of four values of 16 or 32 bits. Each block of a transposed register is one pixel."""
    pixels = simd.transpose(channels)
    if dtype != F32:
        pixels = [_saturate_to_shorts(simd, pixels[n].view("i32"), pixels[n + 1].view("i32"), dtype) for n in (0, 2)]
    for n, register in enumerate(pixels):
        for block, part in enumerate(register.view("i32").split(4)):
            (address + BLOCK * (block * len(pixels) + n)).store(part)


def _saturate_to_shorts(simd: Simd, low: Value, high: Value, dtype: np.dtype[Any]) -> Value:
    return simd.pack_i16(low, high) if dtype == I16 else simd.pack_u16(low, high)


def store_rgb_bytes(simd: Simd, address: Value, data: Value, pixel_step: int, channel_step: int) -> None:
    """Store a register of bytes that holds four RGB pixels in each block, the given steps apart."""
    places = [pixel * pixel_step + channel * channel_step for pixel in range(4) for channel in range(3)]
    compact = data.shuffle([n for b in range(simd.blocks) for n in (*(BLOCK * b + at for at in places), *[-1] * 4)])
    order = [4 * block + n for block in range(simd.blocks) for n in range(3)] + [-1] * simd.blocks
    compact = compact.view("i32").shuffle(order)
    address.store(compact.shuffle(range(simd.lanes // 2)))
    (address + 2 * simd.lanes).store(compact.shuffle(range(simd.lanes // 2, 3 * simd.lanes // 4)))


def saturate_to_bytes(simd: Simd, registers: Sequence[Value]) -> Value:
    """Saturate up to four registers of i32 to bytes, which lie side by side in each block."""
    low = simd.pack_i16(registers[0], registers[:2][-1])
    return simd.pack_u8(low, simd.pack_i16(registers[2], registers[-1]) if len(registers) > 2 else low)


def _saturate_in_order(simd: Simd, registers: Sequence[Value]) -> Value:
    if registers[0].element == "i8":
        return registers[0]
    if registers[0].element == "i16":
        return simd.in_order(simd.pack_u8(registers[0], registers[-1]), 2)
    return simd.in_order(saturate_to_bytes(simd, registers), 4)


def pick(registers: Sequence[Value], indices: Sequence[int]) -> Value:
    """Shuffle registers, whose lanes `indices` count through them all."""
    lanes = registers[0].lanes
    if len(registers) == 1:
        return registers[0].shuffle(indices)
    picked = registers[0].shuffle([index if index < 2 * lanes else -1 for index in indices], registers[1])
    for n, register in enumerate(registers[2:], 2):
        order = [lanes + index % lanes if index // lanes == n else lane for lane, index in enumerate(indices)]
        picked = picked.shuffle(order, register)
    return picked


def store_streaming(address: Value, value: Value) -> None:
    """Store whole cache lines at an aligned address. `finish_streaming` must follow."""
    address.function.do(f"store {value}, {address}, align {LINE}, !nontemporal !{{i32 1}}")


def copy_streaming(target: Value, source: Value, size: Value) -> None:
    """Copy bytes past the cache, but for the parts of lines at both ends. `finish_streaming` must follow."""
    f = target.function
    head = ((0 - target.to("i64")) & (LINE - 1)).min(size)
    tail = head + ((size - head) & -LINE)
    with f.when(head < tail), f.loop(head, tail, LINE) as at:
        store_streaming(target + at, (source + at).load("i32", LINE // 4))
    for start, stop in ((f.const(0), head), (tail, size)):
        with f.when(start < stop):
            f.copy(target + start, source + start, stop - start)


def finish_streaming(function: Function) -> None:
    """Emit a fence, since non-temporal stores are not ordered with those by which a thread says that it is done."""
    function.do("fence seq_cst")


@contextlib.contextmanager
def open_streams(function: Function, planes: int, chunk_bytes: int) -> Iterator[list[Stream]]:
    streams = [Stream(function, chunk_bytes) for _ in range(planes)]
    yield streams
    for stream in streams:
        stream.flush()
    finish_streaming(function)


class Stream:
    """Writes one plane past the cache, with non-temporal stores, which saves reading each of its lines first.

    Only whole, aligned lines can be written so. A row is therefore made in chunks on the stack, at its own offset
    within a line. Consecutive chunks share their lines, from row to row too.
    """

    def __init__(self, function: Function, chunk_bytes: int) -> None:
        self._function, self._buffer = function, function.buffer(chunk_bytes + 2 * LINE)
        # The address of the buffer's first line, and the bytes from there on that wait to be written.
        self._line, self._start, self._stop = (Variable(function.const(0)) for _ in range(3))

    def seek(self, address: Value, size: Value, later: Value) -> None:
        """Start a row of `size` bytes. Another starts `later` bytes on."""
        position = address.to("i64")
        with self._function.when(~position.equals(self._line.get() + self._stop.get())):
            self.flush()
            self._line.set(position & -LINE)
            self._start.set(position & (LINE - 1))
            self._stop.set(position & (LINE - 1))
            # The parts of lines at the ends of a row go through the cache.
            for edge in (later, later + size):
                with self._function.when(((position + edge) & (LINE - 1)) > 0):
                    self._function.prefetch(address + edge)

    def chunk(self) -> Value:
        """Return the address at which to compute the next chunk."""
        return self._buffer + self._stop.get()

    def advance(self, size: Value) -> None:
        f, stop = self._function, self._stop.get() + size
        whole, first = stop & -LINE, self._start.get().rounded_up(LINE)
        with f.when(whole > 0):
            with f.when(first > 0, rarely=True):
                self._write(first)
            with f.when(first < whole), f.loop(first, whole, LINE) as at:
                store_streaming(self._target(at), (self._buffer + at).load("i32", LINE // 4))
            self._buffer.store((self._buffer + whole).load("i32", LINE // 4))
            self._line.set(self._line.get() + whole)
            self._start.set(0)
        self._stop.set(stop - whole)

    def flush(self) -> None:
        with self._function.when(self._start.get() < self._stop.get()):
            self._write(self._stop.get())

    def _write(self, stop: Value) -> None:
        start = self._start.get()
        self._function.copy(self._target(start), self._buffer + start, stop - start)

    def _target(self, offset: Value) -> Value:
        return (self._line.get() + offset).to("ptr")
