"""The argument `paths`, and the contents of many files, read with little time under the GIL."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import itertools
import os
import resource
import weakref
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from augprim import threads
from augprim.batches import devices

_FEW = 4  # up to here, a table costs more than it saves
_OPEN_AT_ONCE = 64
_SHARES = 16  # of the descriptors that a process may have, one is ours: several threads may be here
_LARGE = 1 << 24
_THREADS = 4  # enough to hide a disk's latency; more only contend for the table of descriptors

_LIBC = ctypes.CDLL(None)
_spare: collections.deque[NDArray[np.uint8]] = collections.deque(maxlen=16)


File: TypeAlias = str | os.PathLike[str]
Check: TypeAlias = Callable[[BinaryIO, int], object]  # may refuse a large file, of that length, before it is read


def listed(paths: Any, kinds: tuple[type, ...] = (str, os.PathLike), wanted: str = "a path") -> list[Any]:
    """Return one path, or a sequence of them, as a list."""
    if isinstance(paths, kinds):
        return [paths]
    if isinstance(paths, bytes) or not isinstance(paths, Iterable):
        raise TypeError(f"paths must be {wanted} or a sequence of them, not {type(paths).__name__}")
    entries = list(paths)
    for index, entry in enumerate(entries):
        if not isinstance(entry, kinds):
            raise TypeError(f"each entry of paths must be {wanted}: entry {index} is {type(entry).__name__}")
    return entries


def contents(paths: Sequence[str], check: Check) -> Generator[memoryview, None, None]:
    """Yield each file's bytes, or raise its OSError, in turn."""
    if len(paths) <= _FEW:
        for path in paths:
            yield _read_alone(path, check)
        return
    count = min(max(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // _SHARES, 1), _OPEN_AT_ONCE)
    for first in range(0, len(paths), count):
        yield from _read_together(paths[first : first + count], check)


def address_of_bytes(file: memoryview) -> int:
    if file.readonly or not file:  # ctypes refuses these; NumPy takes five times as long
        return devices.address_of(np.frombuffer(file, np.uint8))
    return ctypes.addressof(ctypes.c_char.from_buffer(file))


def _read_alone(path: str, check: Check) -> memoryview:
    """Do as `_read_together`. A file object would make twice the system calls."""
    handle = os.open(path, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):
            if 0 < (size := os.lseek(handle, 0, os.SEEK_END)) < _LARGE:
                view = np.empty(size, np.uint8).data
                if os.preadv(handle, [view], 0) == size:
                    return view
        return _read_unusual(path, handle, check)
    finally:
        os.close(handle)


def _read_together(paths: Sequence[str], check: Check) -> Generator[memoryview, None, None]:
    from augprim.readers.c_calls import call_each

    workers = min(threads.get_num_threads(), _THREADS)
    # C would open what comes before a null. An empty name fails instead, and Python then says why.
    names = [b"" if "\0" in path else os.fsencode(path) for path in paths]
    text = memoryview(bytearray(b"\0").join([*names, b""]))
    starts = [*itertools.accumulate([len(name) + 1 for name in names[:-1]], initial=address_of_bytes(text))]
    opened = call_each(_LIBC.open, starts, os.O_RDONLY | os.O_CLOEXEC, threads=workers)
    handles: list[int] = opened.astype(np.int32).tolist()
    try:
        sizes = [size if 0 < size < _LARGE else 0 for size in call_each(_LIBC.lseek, handles, 0, os.SEEK_END).tolist()]
        view = _buffer(sum(sizes)).data
        base = address_of_bytes(view)
        places = [*itertools.accumulate(sizes[:-1], initial=base)]
        counts = call_each(_LIBC.pread, handles, places, sizes, 0, threads=workers).tolist()
        for path, handle, size, count, at in zip(paths, handles, sizes, counts, places, strict=True):
            yield view[at - base : at - base + size] if count == size > 0 else _read_unusual(path, handle, check)
    finally:
        call_each(_LIBC.close, [handle for handle in handles if handle >= 0])


def _buffer(size: int) -> NDArray[np.uint8]:
    """Return memory that is used again once nothing points into it: fresh pages cost more than the reading."""
    if size > _LARGE:
        return np.empty(size, np.uint8)
    try:
        whole = _spare.pop()
    except IndexError:
        whole = np.empty(_LARGE, np.uint8)  # pages that are never touched cost nothing
    part = whole[:size]
    weakref.finalize(part, _spare.append, whole)
    return part


def _read_unusual(path: str, handle: int, check: Check) -> memoryview:
    """Read a file that is missing, large or empty, a folder, or a pipe, which must not be opened a second time."""
    with open(path, "rb", opener=None if handle < 0 else lambda *_: os.dup(handle)) as file:
        if file.seekable():
            file.seek(0)
        if (size := os.fstat(file.fileno()).st_size) >= _LARGE:
            check(file, size)
            file.seek(0)
        return memoryview(file.read())
