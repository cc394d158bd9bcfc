"""Reads at computed positions: one wide load for each lane and row, which holds all its channels and both its taps."""

from __future__ import annotations

from augprim.compiler.leaves import Gather
from augprim.formats import F16, F32, I8
from augprim.host import pixels
from augprim.host.ir import Value, Variable, join
from augprim.host.tile import Tile, View

_SLOT = 32  # holds two pixels of any format


class Block:
    """The `size` x `size` pixels of one input at each lane's corner."""

    def __init__(self, tile: Tile, view: View, size: int, x: Value, y: Value) -> None:
        self._tile, self._view, self._size = tile, view, size
        self._needed = size * view.format.pixel_bytes
        self._loaded = 4 if self._needed <= 4 else 8 if self._needed <= 8 else max(self._needed, 16)
        self._words: dict[tuple[int, int], dict[int, Value]] = {}

        f, lanes = tile.function, tile.simd.lanes
        down = (view["height"] > 1).select(view["pitch"], 0)
        self._rows = {
            (dy, plane): Variable(view.origin + down * dy + view["plane"] * plane)
            for dy in range(size)
            for plane in range(view.format.planes)
        }
        offsets = y * view["pitch"].to("i32") + x * view.format.pixel_bytes
        # Through memory: a scalar load of an offset is cheaper than taking it from a register.
        table = f.buffer(4 * lanes)
        table.store(offsets, volatile=True)
        end = (view["height"] - 1) * view["pitch"] + view["width"] * view.format.pixel_bytes
        last_safe = (view["width"] >= size).select(end - self._loaded - down * (size - 1), -1)
        with f.when((offsets > last_safe.to("i32")).reduce("or"), rarely=True):
            self._move_to_stack(table)
        self._offsets = [(table + 4 * lane).load("i32").to("i64", unsigned=True) for lane in range(lanes)]

    def value(self, where: Gather) -> Value:
        format_, simd = self._view.format, self._tile.simd
        row = (where.dy, where.channel if format_.planes > 1 else 0)
        if row not in self._words:
            self._words[row] = self._load(self._rows[row].get())
        index = where.dx * format_.interleave + (where.channel if format_.interleave > 1 else 0)
        word_index, byte = divmod(index * format_.dtype.itemsize, 4)
        word = self._words[row][word_index]
        if format_.dtype == F32:
            return word.view("float")
        if format_.dtype == F16:
            return simd.from_half(word.view("i16").shuffle(range(byte // 2, 2 * simd.lanes, 2)))
        level = pixels.widen_bytes(word.view("i8"), range(byte, simd.bytes, 4))
        return level ^ 0x80 if format_.dtype == I8 else level

    def _load(self, row: Value) -> dict[int, Value]:
        """Each 32-bit word of the lanes' loads, as a register."""
        simd = self._tile.simd
        addresses = [row + offset for offset in self._offsets]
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

    def _move_to_stack(self, table: Value) -> None:
        """A wide load would leave the input: copy just the pixels, and have the loads read the copies."""
        f, lanes, pixel_bytes = self._tile.function, self._tile.simd.lanes, self._view.format.pixel_bytes
        across = (self._view["width"] > 1).select(f.const(pixel_bytes), 0)
        spares = [f.buffer(lanes * _SLOT) for _ in self._rows]
        with f.loop(0, lanes) as lane:
            offset = (table + lane * 4).load("i32").to("i64")
            for row, spare in zip(self._rows.values(), spares, strict=True):
                for dx in range(self._size):
                    f.copy(spare + lane * _SLOT + dx * pixel_bytes, row.get() + offset + across * dx, pixel_bytes)
            (table + lane * 4).store((lane * _SLOT).to("i32"))
        for row, spare in zip(self._rows.values(), spares, strict=True):
            row.set(spare)
