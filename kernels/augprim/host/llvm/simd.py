"""Emits the vector operations that LLVM does not find by itself, each as an x86 intrinsic or in a portable form.

As on x86, those that move bytes act within each 16-byte block of a register.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import Value, join

BLOCK = 16  # bytes

# The intrinsics' names for registers of 4, 8 and 16 lanes.
_X86 = {
    "shuffle_bytes": ("ssse3.pshuf.b.128", "avx2.pshuf.b", "avx512.pshuf.b.512"),
    "pack_i16": ("sse2.packssdw.128", "avx2.packssdw", "avx512.packssdw.512"),
    "pack_u8": ("sse2.packuswb.128", "avx2.packuswb", "avx512.packuswb.512"),
    "pack_u16": ("sse41.packusdw", "avx2.packusdw", "avx512.packusdw.512"),
    "scale_i16": ("ssse3.pmul.hr.sw.128", "avx2.pmul.hr.sw", "avx512.pmul.hr.sw.512"),
    "dot_bytes": ("ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"),
    "dot_i16": ("sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"),
    "round": ("sse2.cvtps2dq", "avx.cvt.ps2dq.256", "avx512.mask.cvtps2dq.512"),
}


class Simd:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.lanes = target.lanes
        self.bytes = target.register_bytes
        self.blocks = self.bytes // BLOCK

    def shuffle_bytes(self, data: Value, indices: Value) -> Value:
        """Select byte `indices[i]` of the same block, or 0 where that index is negative."""
        if self.target.x86_intrinsics:
            return self._x86("shuffle_bytes", "i8", self.bytes, data, indices)
        picked = [data.lane((indices.lane(n) & (BLOCK - 1)) + n // BLOCK * BLOCK) for n in range(self.bytes)]
        return (indices >= 0).select(join(picked), 0)

    def arrange_table(self, table: Value) -> None:
        """Rewrite a table of 256 bytes for `look_up`: within each half, XOR each block with the one before."""
        if not self.target.permutes_bytes:
            blocks = [(table + start).load("i8", BLOCK) for start in range(0, 256, BLOCK)]
            for n in range(16):
                (table + n * BLOCK).store(blocks[n] ^ blocks[n - 1] if n % 8 else blocks[n])

    def look_up(self, table: Value, data: Value) -> Value:
        if self.target.permutes_bytes:
            a, b, c, d = ((table + start).load("i8", 64) for start in range(0, 256, 64))
            name = "llvm.x86.avx512.vpermi2var.qi.512"
            low, high = (data.function.call(name, "i8", 64, first, data, last) for first, last in ((a, b), (c, d)))
            return (data < 0).select(high, low)
        # The blocks up to a byte's own XOR to its entry. For later ones its index is negative, which gives 0.
        indices, halves = data & 0x7F, [data.like(0)] * 2
        for n in range(8):
            blocks = [(table + (n + half) * BLOCK).load("i8", BLOCK) for half in (0, 8)]
            found = [self.shuffle_bytes(join([block] * self.blocks), indices - n * BLOCK) for block in blocks]
            halves = [total ^ part for total, part in zip(halves, found, strict=True)]
        return (data < 0).select(halves[1], halves[0])

    def permute(self, value: Value, indices: Value) -> Value:
        """Select lane `indices[i]` of a whole register of 32-bit values. This needs AVX2 or later."""
        name = "llvm.x86.avx2.permps" if self.lanes == 8 else "llvm.x86.avx512.permvar.sf.512"
        return value.function.call(name, "float", self.lanes, value.view("float"), indices).view(value.element)

    def load_some(self, address: Value, mask: Value) -> Value:
        """Load the floats of the lanes where `mask` holds, and touch no others. Those give 0."""
        name, rest = f"llvm.masked.load.v{self.lanes}f32.p0", address.function.const(0, "float", self.lanes)
        return address.function.call(name, "float", self.lanes, address, address.function.const(1, "i32"), mask, rest)

    def pack_i16(self, low: Value, high: Value) -> Value:
        """Saturate i32 to i16: each block holds `low`'s values, then `high`'s."""
        if self.target.x86_intrinsics:
            return self._x86("pack_i16", "i16", 2 * self.lanes, low, high)
        return self._pack(low, high, "i16", -(2**15), 2**15 - 1)

    def pack_u16(self, low: Value, high: Value) -> Value:
        """Saturate i32 to 0..65535: each block holds `low`'s values, then `high`'s."""
        if self.target.x86_intrinsics:
            return self._x86("pack_u16", "i16", 2 * self.lanes, low, high)
        return self._pack(low, high, "i16", 0, 2**16 - 1)

    def pack_u8(self, low: Value, high: Value) -> Value:
        """Saturate i16 to 0..255: each block holds `low`'s values, then `high`'s."""
        if self.target.x86_intrinsics:
            return self._x86("pack_u8", "i8", self.bytes, low, high)
        return self._pack(low, high, "i8", 0, 255)

    def scale_i16(self, values: Value, fractions: Value) -> Value:
        """Compute round(values * fractions / 2^15) on i16."""
        if self.target.x86_intrinsics:
            return self._x86("scale_i16", "i16", values.lanes, values, fractions)
        return ((values.to("i32") * fractions.to("i32") + 2**14) >> 15).to("i16")

    def dot_bytes(self, data: Value, first: int, second: int) -> Value:
        """Multiply each pair of unsigned bytes by two signed weights, and add. The sum must fit in i16."""
        if self.target.x86_intrinsics:
            weights = data.function.vector([first, second] * (self.bytes // 2), "i8")
            return self._x86("dot_bytes", "i16", self.bytes // 2, data, weights)
        return (data.view("i16") & 255) * first + (data.view("i16") >> 8) * second

    def dot_i16(self, a: Value, b: Value) -> Value:
        """Multiply i16 lanes, and add each pair of products as i32."""
        if self.target.x86_intrinsics:
            return self._x86("dot_i16", "i32", self.lanes, a, b)
        products = a.to("i32") * b.to("i32")
        return products.shuffle(range(0, a.lanes, 2)) + products.shuffle(range(1, a.lanes, 2))

    def interleave(self, a: Value, b: Value | int) -> list[Value]:
        """Interleave the bytes of `a` and `b`: one register from each block's first half, one from its second."""
        halves = [[BLOCK * block + start + n for block in range(self.blocks) for n in range(8)] for start in (0, 8)]
        return [a.shuffle([index + side for index in half for side in (0, self.bytes)], b) for half in halves]

    def round(self, value: Value) -> Value:
        """Round to i32, ties to even. NaN and too small a value give an integer below 1; too large a one gives any."""
        f = value.function
        if not self.target.x86_intrinsics or value.lanes != self.lanes:
            name = f"llvm.fptosi.sat.v{value.lanes}i32.{value.suffix}"
            return f.call(name, "i32", value.lanes, value.intrinsic("roundeven"))
        masking = (f.const(0, "i32", 16), f.const(-1, "i16"), f.const(4, "i32")) if self.lanes == 16 else ()
        return self._x86("round", "i32", self.lanes, value, *masking)

    def gather(self, base: Value, offsets: Value, element: str) -> Value:
        """Load i32, or with AVX-512 also i64, at byte offsets from `base`. The target must have `gathers`."""
        f, empty = base.function, base.function.const(0, element, offsets.lanes)
        if self.lanes == 16:
            name = "avx512.mask.gather.dpi.512" if element == "i32" else "avx512.mask.gather.dpq.512"
            rest = f.const(1, "i1", offsets.lanes), f.const(1, "i32")
        else:
            name, rest = "avx2.gather.d.d.256", (empty.like(-1), f.const(1, "i8"))
        return f.call(f"llvm.x86.{name}", element, offsets.lanes, empty, base, offsets, *rest)

    def fma(self, a: Value, b: Value, c: Value) -> Value:
        if self.target.fma:
            return a.intrinsic("fma", b, c)
        # Slower than a product and a sum, but it gives the bits that every other device does.
        return (a.to("double") * b.to("double") + c.to("double")).to("float")

    def from_half(self, bits: Value) -> Value:
        """Convert F16, given as i16, to float."""
        if self.target.half:
            return bits.view("half").to("float")
        wide = bits.to("i32", unsigned=True)
        magnitude = wide & 0x7FFF
        normal = (magnitude << 13) + (magnitude >= 0x7C00).select(wide.like(224 << 23), 112 << 23)
        subnormal = (magnitude.to("float") * 2.0**-24).view("i32")
        return ((magnitude < 0x400).select(subnormal, normal) | (wide & 0x8000) << 16).view("float")

    def to_half(self, value: Value) -> Value:
        """Convert float to F16, ties to even, and return it as i16."""
        if self.target.half:
            return value.to("half").view("i16")
        wide = value.view("i32")
        magnitude = wide & 0x7FFFFFFF
        normal = (magnitude + (0xFFF - (112 << 23)) + ((magnitude >> 13) & 1)) >> 13
        # After adding 0.5, a float's last place is F16's smallest step: the addition does the rounding.
        subnormal = (magnitude.view("float") + 0.5).view("i32") - (126 << 23)
        finite = (magnitude < 113 << 23).select(subnormal, normal.min(0x7C00))
        return ((magnitude <= 255 << 23).select(finite, 0x7E00) | (wide >> 16) & 0x8000).to("i16")

    def transpose(self, rows: Sequence[Value]) -> list[Value]:
        """Transpose the 4 x 4 matrix in each block of four registers of 32-bit values."""
        a, b, c, d = (row.view("float") for row in rows)
        low = self.mix(a, b, (0, 4, 1, 5)), self.mix(c, d, (0, 4, 1, 5))
        high = self.mix(a, b, (2, 6, 3, 7)), self.mix(c, d, (2, 6, 3, 7))
        return [self.mix(*half, pattern) for half in (low, high) for pattern in ((0, 1, 4, 5), (2, 3, 6, 7))]

    def load_transposed(self, address_of: Callable[[int], Value]) -> list[Value]:
        """Load four floats at each lane's address. Register n of the result holds float n of every lane."""
        rows = [join([address_of(lane).load("float", 4) for lane in range(n, self.lanes, 4)]) for n in range(4)]
        return self.transpose(rows)

    def mix(self, a: Value, b: Value, pattern: Sequence[int]) -> Value:
        """Apply one shuffle of 32-bit values to every block. Indices 0..3 select from `a`, and 4..7 from `b`."""
        return a.shuffle([4 * block + n % 4 + n // 4 * self.lanes for block in range(self.blocks) for n in pattern], b)

    def in_order(self, packed: Value, parts: int) -> Value:
        """Reorder the result of a pack, which has `parts` registers side by side in each block, to follow them."""
        units = packed.view("i32" if parts == 4 else "i64")
        return units.shuffle([parts * b + part for part in range(parts) for b in range(self.blocks)]).view("i8")

    def _x86(self, operation: str, element: str, lanes: int, *arguments: Value) -> Value:
        name = _X86[operation][self.blocks.bit_length() - 1]
        return arguments[0].function.call(f"llvm.x86.{name}", element, lanes, *arguments)

    def _pack(self, low: Value, high: Value, element: str, least: int, most: int) -> Value:
        size = low.lanes // self.blocks
        order = [half + size * b + n for b in range(self.blocks) for half in (0, low.lanes) for n in range(size)]
        return low.shuffle(order, high).clamp(least, most).to(element)
