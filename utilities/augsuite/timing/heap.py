"""Give every timed call the same allocator, whatever ran before it.

glibc moves its thresholds for mapping and trimming with the largest block that was freed so far. So a kernel that
allocates would either reuse warm memory or fault every page in again, many times slower, by the luck of earlier cases.
"""

from __future__ import annotations

import contextlib
import ctypes
import platform
from collections.abc import Iterator

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -2, -3, -4  # from malloc.h
# With a pad of 64 MiB, the size of a thread's heap, glibc keeps such a heap when it is empty.
_WHILE_TIMING = {_TRIM_THRESHOLD: -1, _TOP_PAD: 64 << 20, _MMAP_MAX: 0}
# The thresholds cannot be set moving again. These are where they would end up.
_OTHERWISE = {_TRIM_THRESHOLD: 64 << 20, _TOP_PAD: 128 << 10, _MMAP_THRESHOLD: 32 << 20, _MMAP_MAX: 65536}
_IS_GLIBC = platform.libc_ver()[0] == "glibc"


@contextlib.contextmanager
def warm_heap() -> Iterator[None]:
    """Within this block, memory that is freed stays with the process."""
    _set(_WHILE_TIMING)
    try:
        yield
    finally:
        _set(_OTHERWISE)


def _set(options: dict[int, int]) -> None:
    if _IS_GLIBC:
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)
