"""Host memory for results. The C library gives a large block back to the system as soon as it is freed, and to have the
next one zeroed, page by page, takes longer than most ops do. So the last two are kept."""

from __future__ import annotations

import collections
import contextlib
import weakref

import numpy as np
from numpy.typing import NDArray

_SIZES = range(32 << 20, 256 << 20)  # glibc reuses smaller blocks by itself; larger ones are too much to hold on to
_spare: collections.deque[NDArray[np.uint8]] = collections.deque(maxlen=2)  # a finalizer must not wait for a lock


def empty(size: int) -> NDArray[np.uint8]:
    if size not in _SIZES:
        return np.empty(size, np.uint8)
    block = _block(size)
    # By way of a memoryview, so that every view of the loan keeps the loan alive, rather than the block.
    loan = np.frombuffer(block.data, np.uint8, size)
    weakref.finalize(loan, _spare.append, block)
    return loan


def _block(size: int) -> NDArray[np.uint8]:
    with contextlib.suppress(IndexError):  # another thread took the last
        for _ in range(len(_spare)):
            block = _spare.popleft()
            if size <= block.size <= size * 1.25:
                return block
            _spare.append(block)
    return np.empty(size, np.uint8)
