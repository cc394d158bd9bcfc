"""Reads at computed positions: one wide load for each lane and row, which holds all its channels and both its taps."""

from __future__ import annotations

import functools
from collections.abc import Callable

from augprim.compiler.leaves import Gather
from augprim.formats import F16, F32, I8
from augprim.host import pixels
from augprim.host.ir import Value, Variable, join
from augprim.host.tile import Tile, View

_SLOT = 32  # holds two pixels of any format


class Sampler:
    """Reads blocks of `size` x `size` pixels from one input. Make it ahead of the loops."""

    def __init__(self, tile: Tile, view: View, size: int) -> None:
        self._function, self._simd, self._view, self._size = tile.function, tile.simd, view, size
        needed = size * view.format.pixel_bytes
        self._loaded = 4 if needed <= 4 else 8 if needed <= 8 else max(needed, 16)
        down = (view["height"] > 1).select(view["pitch"], 0)
        self._rows = {
            (dy, plane): view.origin + down * dy + view["plane"] * plane
            for dy in range(size)
            for plane in range(view.format.planes)
        }
        end = (view["height"] - 1) * view["pitch"] + view["width"] * view.format.pixel_bytes
        last_safe = (view["width"] >= size).select(end - self._loaded - down * (size - 1), -1)
        self._last_safe, self._pitch = (v.to("i32").splat(tile.simd.lanes) for v in (last_safe, view["pitch"]))

    def locate(self, x: Value, y: Value, table: Value) -> None:
        """Note each lane's corner in `table`: a scalar load of an offset is cheaper than taking it from a register."""
        table.store(y * self._pitch + x * self._view.format.pixel_bytes, volatile=True)

    def prefetch(self, entry: Value) -> None:
        """Fetch the block of one entry of a table."""
        offset = entry.load("i32").to("i64", unsigned=True)
        for plane in range(self._view.format.planes):
            self._function.prefetch(self._rows[0, plane] + offset)

    def read(self, table: Value) -> Callable[[int, int], dict[int, Value]]:
        """For a row and a plane of the blocks whose corners `table` holds: each of its 32-bit words, as a register."""
        f, lanes = self._function, self._simd.lanes
        rows = {key: Variable(row) for key, row in self._rows.items()}
        readable = Variable(table)
        with f.when((table.load("i32", lanes) > self._last_safe).reduce("or"), rarely=True):
            self._move_to_stack(readable, list(rows.values()))
        offsets = [(readable.get() + 4 * lane).load("i32").to("i64", unsigned=True) for lane in range(lanes)]
        return functools.cache(lambda dy, plane: self._load([rows[dy, plane].get() + offset for offset in offsets]))

    def read_at(self, x: Value, y: Value) -> Callable[[int, int], dict[int, Value]]:
        """As `read`, for corners that are known only now."""
        table = self._function.buffer(self._simd.bytes)
        self.locate(x, y, table)
        return self.read(table)

    def value(self, words: Callable[[int, int], dict[int, Value]], where: Gather) -> Value:
        format_ = self._view.format
        plane, channel = (where.channel, 0) if format_.interleave == 1 else (0, where.channel)
        word, byte = divmod((where.dx * format_.interleave + channel) * format_.dtype.itemsize, 4)
        return self._unpack(words(where.dy, plane)[word], byte)

    def _unpack(self, word: Value, byte: int) -> Value:
        simd, dtype = self._simd, self._view.format.dtype
        if dtype == F32:
            return word.view("float")
        if dtype == F16:
            return simd.from_half(word.view("i16").shuffle(range(byte // 2, 2 * simd.lanes, 2)))
        level = pixels.widen_bytes(word.view("i8"), range(byte, simd.bytes, 4))
        return level ^ 0x80 if dtype == I8 else level

    def _load(self, addresses: list[Value]) -> dict[int, Value]:
        """Each 32-bit word of the lanes' loads, as a register."""
        simd = self._simd
        if self._loaded == 4:
            return {0: join([address.load("i32") for address in addresses])}
        if self._loaded == 8:
            low, high = (
                join([address.load("double") for lane, address in enumerate(addresses) if lane & 2 == half])
                for half in (0, 2)
            )
            return {n: simd.mix(low.view("float"), high.view("float"), range(n, 8, 2)) for n in range(2)}
        words: dict[int, Value] = {}
        for start in sorted({self._loaded - 16, 0}, reverse=True):
            quads = [join([(address + start).load("float", 4) for address in addresses[n::4]]) for n in range(4)]
            words |= dict(enumerate(simd.transpose(quads), start // 4))
        return words

    def _move_to_stack(self, table: Variable, rows: list[Variable]) -> None:
        """A wide load would leave the input: copy just the pixels, and have the loads read the copies."""
        f, lanes, pixel_bytes = self._function, self._simd.lanes, self._view.format.pixel_bytes
        across = (self._view["width"] > 1).select(f.const(pixel_bytes), 0)
        spares = [f.buffer(lanes * _SLOT) for _ in rows]
        with f.loop(0, lanes) as lane:
            offset = (table.get() + lane * 4).load("i32").to("i64")
            for row, spare in zip(rows, spares, strict=True):
                for dx in range(self._size):
                    f.copy(spare + lane * _SLOT + dx * pixel_bytes, row.get() + offset + across * dx, pixel_bytes)
        for row, spare in zip(rows, spares, strict=True):
            row.set(spare)
        table.set(f.buffer(4 * lanes))
        table.get().store(f.vector(range(0, lanes * _SLOT, _SLOT), "i32"))
