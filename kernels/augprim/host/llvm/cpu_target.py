"""Describes the CPU that code is generated for: this one, or the one that AUGPRIM_CPU names."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
from pathlib import Path

import llvmlite.binding as llvm

_V2 = frozenset({"ssse3", "sse4.1", "sse4.2", "popcnt"})
_V3 = _V2 | {"avx", "avx2", "fma", "f16c", "bmi", "bmi2"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
_LEVELS = {"x86-64-v2": _V2, "x86-64-v3": _V3, "x86-64-v4": _V4}
# Intel's cores have this feature since Golden Cove. On earlier ones, the microcode against Downfall slows gathers.
_FAST_GATHERS = "serialize"
_AMD = "sse4a"  # no other maker's cores have it
_ALIASES = {"sse4": "x86-64-v2", "avx2": "x86-64-v3", "avx512": "x86-64-v4", "avx-512": "x86-64-v4"}
_USUAL_CACHE = 16 << 20
_MOST_CACHE = 64 << 20  # a larger one belongs to a whole server, and other programs hold most of it


@dataclasses.dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    lanes: int  # 32-bit values in a register
    x86_intrinsics: bool  # without them, every operation takes its portable form
    fma: bool
    half: bool  # whether it has instructions that convert F16
    permutes_bytes: bool = False  # whether it can across a whole 64-byte register, as AVX-512 VBMI does
    gathers: bool = False  # whether its gather instructions beat a load for each lane
    # Where later rows are prefetched to, as LLVM's locality. In L2 (2) they do not crowd L1 (3). But on Zen 5, a warp
    # that prefetches into L2 alone takes up to three times as long at some pitches, and no filter gains by it.
    far_locality: int = 2

    @property
    def register_bytes(self) -> int:
        return 4 * self.lanes


AARCH64 = Target("aarch64-unknown-linux-gnu", "generic", "+neon", 4, False, True, True)


def x86_level(name: str) -> Target:
    return _x86("x86_64-unknown-linux-gnu", name, "", _LEVELS[name])


def portable(target: Target, lanes: int = 4) -> Target:
    return dataclasses.replace(target, lanes=lanes, x86_intrinsics=False, permutes_bytes=False)


@functools.cache
def current() -> Target:
    name = os.environ.get("AUGPRIM_CPU", "").lower() or "native"
    name = _ALIASES.get(name, name)
    triple, found = llvm.get_process_triple(), llvm.get_host_cpu_features()
    present = frozenset(feature for feature, has in found.items() if has)
    is_x86 = triple.startswith("x86_64")
    if name in ("native", "portable"):
        cpu, features = llvm.get_host_cpu_name(), found.flatten()
        native = _x86(triple, cpu, features, present) if is_x86 else Target(triple, cpu, features, 4, False, True, True)
        return native if name == "native" else portable(native)
    if name not in _LEVELS:
        raise ValueError(f"AUGPRIM_CPU must be native, portable or one of {', '.join([*_LEVELS, *_ALIASES])}: {name!r}")
    if missing := _LEVELS[name] - present:
        raise ValueError(f"AUGPRIM_CPU asks for {name}, but this CPU lacks {', '.join(sorted(missing))}")
    return _x86(triple, name, "", _LEVELS[name] | (present & {_FAST_GATHERS, _AMD}))


def last_cache_bytes(caches: Path = Path("/sys/devices/system/cpu/cpu0/cache")) -> int:
    """Return how much of the last-level cache a program can count on.

    Linux lists the caches that one core reaches. The C library may add up those of a whole socket.
    """
    sizes = []
    with contextlib.suppress(OSError, ValueError):
        sizes = [int(path.read_text().strip().removesuffix("K")) << 10 for path in caches.glob("index*/size")]
    return min(max(sizes, default=0) or _USUAL_CACHE, _MOST_CACHE)


def _x86(triple: str, cpu: str, features: str, present: frozenset[str]) -> Target:
    lanes = 16 if present >= _V4 else 8 if "avx2" in present else 4
    permutes = lanes == 16 and "avx512vbmi" in present
    gathers = lanes > 4 and _FAST_GATHERS in present
    fma, half, locality = "fma" in present, "f16c" in present, 3 if _AMD in present else 2
    return Target(triple, cpu, features, lanes, present >= _V2, fma, half, permutes, gathers, locality)
