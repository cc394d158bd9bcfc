"""A user's librpp.so: finding it, checking its version, and calling its host functions."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from augsuite.errors import UsageError

VARIABLE = "RPP_LIB"
SPIN_S = 0.002  # how long its OpenMP threads may go on spinning after a call

_KNOWN_VERSION = (2, 0)
_HOST_BACKEND = 0
_SCRATCH_VALUES = 7680 * 4320 * 3  # what a handle allocates for each sample of its batch
_REFUSALS = {
    -2: "an argument is out of its range",
    -5: "the input is too large",
    -6: "it is not implemented",
    -25: "the inputs' sizes differ",
}


class _SymbolInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


class Library:
    """Raises UsageError if the file cannot be loaded, or is of a version whose structures we do not know."""

    def __init__(self, path: Path | None, threads: int) -> None:
        name = str(path.absolute()) if path else os.environ.get(VARIABLE) or "librpp.so"
        with _environment(_openmp_settings(threads)):
            try:
                self._library = ctypes.CDLL(name)
            except OSError as error:
                raise UsageError(
                    f"RPP cannot be loaded ({error}): name your librpp.so with --rpp_lib or {VARIABLE}"
                ) from None
            if hasattr(self._library, "omp_get_max_threads"):
                self._library.omp_get_max_threads()  # LLVM's runtime reads its settings at the first call
        if not hasattr(self._library, "rppCreate"):
            raise UsageError(f"{name} is not RPP: it has no rppCreate")
        _check_version(self._file())

    def require(self, function: str) -> None:
        if not hasattr(self._library, function):
            raise NotImplementedError(f"this build of RPP has no {function}")

    def prepare(
        self, function: str, arguments: Sequence[object], *, samples: int, values: int, threads: int
    ) -> Callable[[], int]:
        """The call, with a handle of its own. Arrays are passed by address, and live as long as it does."""
        handle = ctypes.c_void_p()
        # Asked for the whole batch, a handle would allocate 400 MB a sample, and not notice if that failed.
        room = ctypes.c_size_t(min(samples, 1 + 4 * values // _SCRATCH_VALUES))
        if status := self._library.rppCreate(ctypes.byref(handle), room, min(threads, samples), None, _HOST_BACKEND):
            raise RuntimeError(f"rppCreate returned {status}")
        self._library.rppSetBatchSize(handle, ctypes.c_size_t(samples))
        passed = (ctypes.c_void_p(a.ctypes.data) if isinstance(a, np.ndarray) else a for a in arguments)
        call = functools.partial(getattr(self._library, function), *passed, handle)
        weakref.finalize(call, self._release, handle, arguments)
        return call

    def _release(self, handle: ctypes.c_void_p, _kept_until_now: object) -> None:
        self._library.rppDestroy(handle, _HOST_BACKEND)

    def _file(self) -> Path:
        """The one that the loader took, behind all links."""
        info = _SymbolInfo()
        ctypes.CDLL(None).dladdr(self._library.rppCreate, ctypes.byref(info))
        return Path(os.fsdecode(info.file)).resolve()


def check_status(function: str, status: int) -> None:
    if status in _REFUSALS:
        raise NotImplementedError(f"{function} refuses: {_REFUSALS[status]} (status {status})")
    if status:
        raise RuntimeError(f"{function} returned the status {status}")


def _check_version(file: Path) -> None:
    """RPP has no call that gives its version, but its build puts it in the file's name."""
    known = "{}.{}".format(*_KNOWN_VERSION)
    found = re.search(r"\.so\.(\d+)\.(\d+)", file.name)
    if not found:
        raise UsageError(
            f"{file} does not say its version: keep the name that RPP's build gave it, librpp.so.{known}.0"
        )
    if tuple(map(int, found.groups())) != _KNOWN_VERSION:
        raise UsageError(
            f"{file} is RPP {found[1]}.{found[2]}, but only the interface of {known} is known: "
            "arguments and structures change between its versions"
        )


def _openmp_settings(threads: int) -> dict[str, str]:
    """Threads that spin between calls in a row, as they do by default, but for about 1 ms instead of up to 200."""
    return {
        "KMP_BLOCKTIME": "1",
        "GOMP_SPINCOUNT": "20000",
        "OMP_THREAD_LIMIT": str(threads),  # some kernels ignore the handle, and ask for a thread for each sample
        "KMP_WARNINGS": "0",
    }


@contextlib.contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    """For a while only, since other peers have OpenMP runtimes of their own."""
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)
