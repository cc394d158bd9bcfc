"""A user's librpp.so: finding it, calling its host functions, and its tensors.

RPP takes a batch as one buffer with a slot of equal size for each sample, and a structure that describes it.
"""

from __future__ import annotations

import contextlib
import ctypes
import enum
import functools
import math
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from augsuite.backends import ALIGNMENT
from augsuite.cases import Shape
from augsuite.errors import UsageError
from augsuite.implementations.rpp.definitions import RppBackend, RpptDataType
from augsuite.implementations.rpp.interface import Function, Interface
from augsuite.references import Array

VARIABLE = "RPP_LIB"

_HOST_BACKEND = RppBackend.RPP_HOST_BACKEND
_SCRATCH_VALUES = 7680 * 4320 * 3  # what a handle allocates for each sample of its batch
_REFUSALS = {
    -2: "an argument is out of its range",
    -5: "the input is too large",
    -6: "it is not implemented",
    -11: "it does not take that depth",
    -12: "it does not give that depth",
    -13: "it does not take those depths",
    -25: "the inputs' sizes differ",
    -27: "it does not run on the host",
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
        self.interface = Interface(self._file(), functools.partial(hasattr, self._library))

    def prepare(
        self, function: Function, arguments: Sequence[object], *, samples: int, values: int, threads: int
    ) -> Callable[[], int]:
        """The call, with a handle of its own. Arrays are passed by address, and live as long as it does."""
        handle = ctypes.c_void_p()
        last = (handle, _HOST_BACKEND) if function.takes_backend else (handle,)
        function.check([*arguments, *last])
        if self.interface.version < (3, 0):  # later ones may share a sample out
            threads = min(threads, samples)
        # Asked for the whole batch, a handle would allocate 400 MB a sample, and not notice if that failed.
        room = ctypes.c_size_t(min(samples, 1 + 4 * values // _SCRATCH_VALUES))
        if status := self._library.rppCreate(ctypes.byref(handle), room, threads, None, _HOST_BACKEND):
            raise RuntimeError(f"rppCreate returned {status}")
        self._library.rppSetBatchSize(handle, ctypes.c_size_t(samples))
        passed = (ctypes.c_void_p(a.ctypes.data) if isinstance(a, np.ndarray) else a for a in arguments)
        call = functools.partial(getattr(self._library, function.symbol), *passed, *last)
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


MOST_AXES = 4  # of a sample

_LEAST_MARGIN_BYTES = 1 << 14


class Layout(enum.IntEnum):
    NCHW = 0
    NHWC = 1
    NCDHW = 2
    NDHWC = 3
    NHW = 4
    NFT = 5
    NTF = 6


_HEAD = (("rank", ctypes.c_size_t), ("offset", ctypes.c_uint32), ("type", ctypes.c_int))


class Descriptor(ctypes.Structure):
    """RpptDesc. Sizes and strides are in the order n, c, h, w whatever the layout, and strides count values."""

    _fields_ = (*_HEAD, ("sizes", ctypes.c_uint32 * 4), ("strides", ctypes.c_uint32 * 4), ("layout", ctypes.c_int))


class GenericDescriptor(ctypes.Structure):
    """RpptGenericDesc. Sizes and strides are in the order of memory."""

    _fields_ = (*_HEAD, ("sizes", ctypes.c_uint32 * 5), ("strides", ctypes.c_uint32 * 5), ("layout", ctypes.c_int))


class Tensor:
    """Each sample lies at the start of its slot, among zeros. `padded_axis` is widened as RPP's own runners do it."""

    def __init__(
        self, samples: Sequence[Array], padded_axis: int | None = None, room_for: Sequence[Array] = ()
    ) -> None:
        self.samples = samples
        slot = [max(sizes) for sizes in zip(*(sample.shape for sample in (*samples, *room_for)), strict=True)]
        if padded_axis is not None:
            slot[padded_axis] = slot[padded_axis] // 8 * 8 + 8
        self.array = _with_margins((len(samples), *slot), samples[0].dtype)
        self.pack()

    def pack(self) -> None:
        for view, sample in zip(self._views(), self.samples, strict=True):
            view[...] = sample

    def boxes(self) -> Array:
        """For each sample, where it starts on every axis and then its sizes."""
        return np.array([(0,) * sample.ndim + sample.shape for sample in self.samples], np.uint32)

    def unpack(self) -> None:
        for view, sample in zip(self._views(), self.samples, strict=True):
            sample[...] = view

    def is_unchanged(self) -> bool:
        bits = f"u{self.array.itemsize}"
        pairs = zip(self._views(), self.samples, strict=True)
        return all(np.array_equal(view.view(bits), sample.view(bits)) for view, sample in pairs)

    def _views(self) -> list[Array]:
        return [slot[*map(slice, sample.shape)] for slot, sample in zip(self.array, self.samples, strict=True)]


def describe(nchw: Array, layout: Layout, rank: int = 4) -> object:
    """A pointer to the descriptor of a view whose axes are n, c, h and w."""
    return ctypes.pointer(Descriptor(rank, 0, _type(nchw), nchw.shape, _strides(nchw), layout))


def describe_generic(array: Array, layout: Layout) -> object:
    return ctypes.pointer(GenericDescriptor(array.ndim, 0, _type(array), array.shape, _strides(array), layout))


def _type(array: Array) -> int:
    return RpptDataType[f"{array.dtype.kind.upper()}{8 * array.itemsize}"]


def _strides(array: Array) -> Shape:
    if array.size >= 2**32:
        raise NotImplementedError("RPP counts a batch's values in 32 bits")
    return tuple(stride // array.itemsize for stride in array.strides)


def _with_margins(shape: Shape, dtype: np.dtype[np.generic]) -> Array:
    """Some kernels read and write beyond the buffer. A slot's room on each side keeps that off the suite's memory."""
    size = math.prod(shape) * dtype.itemsize
    margin = size // shape[0] + _LEAST_MARGIN_BYTES
    spare = np.zeros(size + 2 * margin + ALIGNMENT, np.uint8)
    start = margin + -(spare.ctypes.data + margin) % ALIGNMENT
    spare[start : start + size] = 0  # or the padding would be one shared page, which is always in cache
    return spare[start : start + size].view(dtype).reshape(shape)
