"""Seeded calls that reach every path of every schedule, and their comparison with the NumPy interpreter."""

import ctypes
import itertools
import mmap
import zlib
from typing import NamedTuple

import numpy as np

import augprim as ap
from augprim import debug
from augprim.batches.formats import DEPTHS, USUAL_DEPTHS

LAYOUT_PAIRS = [("PKD3", "PKD3"), ("PKD3", "PLN3"), ("PLN3", "PLN3"), ("PLN3", "PKD3"), ("PLN1", "PLN1")]
DEPTH_PAIRS = [(d, d) for d in USUAL_DEPTHS] + [("U8", "F16"), ("U8", "F32"), ("U8", "I8"), ("F32", "U8")]
BYTE_PAIRS = [("U8", "U8"), ("I8", "U8"), ("I8", "I8"), ("U8", "I8"), ("U8", "U8")]
# Around every vector length, with one that is large enough for several tiles.
WIDTHS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 63, 64, 65, 129]
LARGE = (150, 531)
_LIBC = ctypes.CDLL(None)


class Call(NamedTuple):
    op: str
    fixed: dict
    draw: object  # (rng) -> the parameters of one sample
    exact: bool = True  # whether every back end gives the interpreter's very bits
    inputs: int = 1
    rgb_only: bool = False
    gives: str | None = None  # the layout of its result, if it has only one

    @property
    def name(self):
        return "-".join(map(str, (self.op, *self.fixed.values())))


def _size(rng):
    return {"size": tuple(int(rng.choice([*WIDTHS, 100, 224, 265])) for _ in "hw")}


def _size_and_edge(rng):
    return _size(rng) | {"rpp_compat": bool(rng.integers(2))}


def _turn(rng):
    return {"angle": rng.choice([0, 90, 180, *rng.uniform(-400, 400, 6)]), "rpp_compat": bool(rng.integers(2))}


def _twist(rng):
    ranges = {"brightness": (0, 2), "contrast": (-60, 60), "hue": (-720, 720), "saturation": (0, 3)}
    return {name: rng.uniform(*ends) for name, ends in ranges.items()}


JPEG = Call(
    "jpeg_compression_distortion", {}, lambda rng: {"quality": int(rng.choice([1, 100, *rng.integers(1, 101, 6)]))}
)
CALLS = [
    Call("brightness", {}, lambda rng: {"alpha": rng.uniform(0, 3), "beta": rng.uniform(-100, 100)}),
    Call("color_twist", {}, _twist, exact=False, rgb_only=True),
    Call("phase", {}, lambda rng: {}, exact=False, inputs=2),
    Call("resize", {"interpolation": "nearest"}, _size),
    Call("resize", {"interpolation": "bilinear"}, _size_and_edge, exact=False),
    *(Call("resize", {"interpolation": i}, _size, exact=False) for i in ("bicubic", "lanczos", "gaussian")),
    *(Call("rotate", {"interpolation": i}, _turn) for i in ("nearest", "bilinear")),
    Call("box_filter", {"kernel_size": 3, "border": "replicate"}, lambda rng: {}),
    Call("box_filter", {"kernel_size": 9, "border": "constant"}, lambda rng: {}),
    Call("box_filter", {"kernel_size": 17, "border": "replicate"}, lambda rng: {}),
    JPEG,
]
_PLAIN = [("erode", 3), ("dilate", 9), *(("median_filter", size) for size in (3, 5, 7, 9))]
WINDOWS = [
    *(Call(op, {"kernel_size": size}, lambda rng: {}) for op, size in _PLAIN),
    *(Call("emboss", {"kernel_size": size}, lambda rng: {"strength": rng.uniform(0, 0.3)}) for size in (3, 9)),
    *(
        Call("gaussian_filter", {"kernel_size": size, "border": border}, lambda rng: {"std_dev": rng.uniform(0.3, 6)})
        for size, border in ((3, "constant"), (5, "replicate"), (31, "replicate"))
    ),
    *(
        Call("sobel_filter", {"kernel_size": size, "sobel_type": kind}, lambda rng: {}, gives="PLN1")
        for size, kind in ((3, 2), (5, 0), (7, 1))
    ),
]
BY_LEVEL = [
    Call("flip", {}, lambda rng: {"horizontal": bool(rng.integers(2)), "vertical": bool(rng.integers(2))}),
    Call("gamma_correction", {}, lambda rng: {"gamma": rng.uniform(0, 3)}),
]


class Variant(NamedTuple):
    call: Call
    layouts: tuple
    depths: tuple

    @property
    def name(self):
        return "-".join((self.call.name, *self.layouts, *self.depths))


def variants(every=1):
    """All layouts at U8, and every `every`th of the other combinations."""
    found = [
        Variant(call, layouts, depths)
        for call in CALLS
        for layouts, depths in itertools.product(LAYOUT_PAIRS, DEPTH_PAIRS)
        if not (call.rgb_only and layouts[0] == "PLN1")
    ]
    return [variant for n, variant in enumerate(found) if variant.depths == ("U8", "U8") or n % every == 0]


def window_variants():
    """Each call takes every layout and every pair of depths, bytes most often."""
    depths = [*DEPTH_PAIRS, *DEPTH_PAIRS[:1] * 2]
    return [
        Variant(call, (layout, call.gives or out_layout), pair)
        for first, call in enumerate(WINDOWS)
        for n, pair in enumerate(depths)
        for layout, out_layout in [LAYOUT_PAIRS[(first + n) % len(LAYOUT_PAIRS)]]
    ]


def picture(rng, size, layout, depth):
    levels = rng.integers(0, 256, (*size, 1 if layout == "PLN1" else 3))
    levels = np.where(rng.random(levels.shape) < 0.2, rng.choice([0, 128, 255], (*size, 1)), levels)
    stored = {"U8": levels, "I8": levels - 128}.get(depth, levels / 255).astype(DEPTHS[depth].dtype)
    return stored if layout == "PKD3" else np.ascontiguousarray(stored.transpose(2, 0, 1))


def between_guard_pages(size):
    """Whole pages for `size` bytes, between two that no one may touch. They cost nothing until they are written."""
    page = mmap.PAGESIZE
    size = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page, mmap.MAP_PRIVATE), np.uint8)
    for start in (0, size + page):
        assert _LIBC.mprotect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(page), 0) == 0
    return memory[page : page + size]


def against_a_guard_page(array, at_end):
    """A copy of `array` that starts or ends at a page which no one may touch."""
    memory = between_guard_pages(array.nbytes)
    start = memory.size - array.nbytes if at_end else 0
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def guarded(arrays, layout, parity):
    return ap.as_batch([against_a_guard_page(a, (n + parity) % 2) for n, a in enumerate(arrays)], layout)


def check(variant, run, seed=0):
    """`run(op, sources, parameters, out)` must fill the host batch `out` as the interpreter does."""
    call, (layout, out_layout), (depth, out_depth) = variant
    rng = np.random.default_rng([seed, zlib.crc32(variant.name.encode())])
    op = getattr(ap.image, call.op)
    for with_roi in (0, 1):
        sizes = [(int(rng.choice(WIDTHS[:12])), int(width)) for width in rng.permutation(WIDTHS)] + [(0, 5), LARGE]
        sources = [
            guarded([picture(rng, size, layout, depth) for size in sizes], layout, with_roi) for _ in range(call.inputs)
        ]
        drawn = [call.draw(rng) for _ in sizes]
        parameters = {name: [each[name] for each in drawn] for name in drawn[0]}
        parameters |= {**call.fixed, "layout": out_layout, "dtype": out_depth}
        if with_roi:
            corners = [(int(rng.integers(w // 4 + 1)), int(rng.integers(h // 4 + 1))) for h, w in sizes]
            parameters["roi"] = [
                (x, y, w - x - int(rng.integers(w // 4 + 1)), h - y)
                for (x, y), (h, w) in zip(corners, sizes, strict=True)
            ]
        with debug.interpreted():
            expected = op(*sources, **parameters)
        # Each value starts as far from the right one as can be, so that one which is never written shows.
        poison = [(a.view(f"u{a.itemsize}") ^ (1 << 8 * a.itemsize - 2)).view(a.dtype) for a in expected]
        out = guarded(poison, out_layout, with_roi)
        run(op, sources, parameters, out)
        limit = 0 if call.exact else {"F32": 2e-6, "F16": 5e-4}.get(out_depth, 1)
        for index, (got, wanted) in enumerate(zip(out, expected, strict=True)):
            error = got.astype(np.float64) - wanted
            where = (
                f"seed {seed}, roi {with_roi}, sample {index}: {sources[0].shape[index]} to {got.shape}, {drawn[index]}"
            )
            # From 1 on, the steps of a float are twice as wide.
            is_near = np.abs(error) <= limit * (1 + (got.dtype.kind == "f") * (np.abs(wanted) >= 1))
            assert is_near.all(), f"{where}, at {np.argwhere(~is_near)[:4]}"
            # A mean says something only of many distinct values, and a tiny picture has few however far it is enlarged.
            distinct = min(error.size, sources[0].tensors[index].size)
            assert got.dtype.kind == "f" or distinct < 5000 or abs(error.mean()) <= 0.02, f"{where}: truncated"
