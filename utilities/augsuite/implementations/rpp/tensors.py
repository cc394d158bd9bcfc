"""A batch as RPP takes it: one buffer with a slot of equal size for each sample, and a structure that describes it."""

from __future__ import annotations

import ctypes
import enum
import math
from collections.abc import Sequence

import numpy as np

from augsuite.backends import ALIGNMENT
from augsuite.cases import Shape
from augsuite.references import Array

MOST_AXES = 4  # of a sample

_TYPES = ("uint8", "float32", "float16", "int8", "int16")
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
        for view, sample in zip(self._views(), samples, strict=True):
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
    return _TYPES.index(array.dtype.name)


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
