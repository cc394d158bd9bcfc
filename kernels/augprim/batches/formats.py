"""Layouts and depths, as records. Other code asks a record what it needs to know, and compares no names."""

from __future__ import annotations

import functools
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Layout(NamedTuple):
    """Where a sample keeps its channels."""

    channels: int
    is_packed: bool  # a pixel's channels lie side by side, on the last axis; otherwise in planes, on the first

    @property
    def name(self) -> str:
        return f"{'PKD' if self.is_packed else 'PLN'}{self.channels}"

    @property
    def channel_axis(self) -> int:
        return -1 if self.is_packed else 0


class Depth(NamedTuple):
    """A type that pictures are stored in, and the numbers that stand for level 0 and for level 255."""

    dtype: np.dtype[Any]
    black: float
    white: float

    @property
    def span(self) -> float:
        """The distance from black to white. A kernel loads an integer depth as least..span."""
        return self.white - self.black

    @property
    def least(self) -> int:
        """The lowest number of an integer depth, counted from black. Only I16 has any below it."""
        return 0 if self.dtype.kind == "f" else int(np.iinfo(self.dtype).min - self.black)


_LAYOUT_NAME = re.compile(r"(PKD|PLN)([1-9][0-9]{0,8})")


@functools.cache
def _layout_called(name: str) -> Layout:
    if (match := _LAYOUT_NAME.fullmatch(name)) is None:
        raise KeyError(name)
    return Layout(int(match[2]), match[1] == "PKD")


class _Layouts:
    """Looks up PKD<n> and PLN<n> by name, for every n. There is no end to them, so they cannot be listed."""

    __iter__ = None

    def __getitem__(self, name: str) -> Layout:
        return _layout_called(name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and _LAYOUT_NAME.fullmatch(name) is not None


LAYOUTS = _Layouts()
RGB_LAYOUTS = ("PKD3", "PLN3")
USUAL_LAYOUTS = (*RGB_LAYOUTS, "PLN1")  # those of RPP, and of a decoded picture
GREY_OR_RGB_LAYOUTS = (*USUAL_LAYOUTS, "PKD1")

U8, I8, U16, I16, F16, F32 = map(np.dtype, ("uint8", "int8", "uint16", "int16", "float16", "float32"))
DEPTHS = {
    "U8": Depth(U8, 0, 255),
    "I8": Depth(I8, -128, 127),
    "F16": Depth(F16, 0, 1),
    "F32": Depth(F32, 0, 1),
    "U16": Depth(U16, 0, 65535),
    "I16": Depth(I16, 0, 32767),
}
USUAL_DEPTHS = ("U8", "I8", "F16", "F32")  # those of RPP
# I16 holds measurements, such as CT, which go below black. So it is not for ops on brightness or colour.
PICTURE_DEPTHS = (*USUAL_DEPTHS, "U16")
MEASURED_DEPTHS = tuple(DEPTHS)  # for ops that resample or filter
LABELS = "any other integer type or bool"
MOVED_DEPTHS = (*DEPTHS, LABELS)  # for ops that can leave every value as it is
MOST_CHANNELS = 32  # of an op's input: its code has a part for each
_DEPTH_OF_TYPE = {depth.dtype: depth for depth in DEPTHS.values()}


def layout_name(channels: int, is_packed: bool = False) -> str:
    """Name the layout of so many channels. A single channel counts as planar."""
    return Layout(channels, is_packed and channels > 1).name


ONE_CHANNEL = layout_name(1)


class Format(NamedTuple):
    """How the pixels of one operand lie in memory. Its type need not be a depth's: tables and sums have others."""

    layout: str
    dtype: np.dtype[Any]

    @property
    def channels(self) -> int:
        return LAYOUTS[self.layout].channels

    @property
    def is_packed(self) -> bool:
        """Whether channels lie side by side. In memory, PKD1 is PLN1."""
        return self.interleave > 1

    @property
    def planes(self) -> int:
        channels, is_packed = LAYOUTS[self.layout]
        return 1 if is_packed else channels

    @property
    def interleave(self) -> int:
        """Values from one pixel of a row to the next."""
        channels, is_packed = LAYOUTS[self.layout]
        return channels if is_packed else 1

    @property
    def pixel_bytes(self) -> int:
        """Bytes from one pixel of a row to the next."""
        return self.interleave * self.dtype.itemsize

    @property
    def depth(self) -> Depth:
        return _DEPTH_OF_TYPE[carrier(self.dtype)]

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def is_byte(self) -> bool:
        """Whether a value is one of 256 levels. That a format is not float does not say so."""
        return self.dtype.itemsize == 1

    def shapes(self, sizes: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the shapes of images with each (height, width), or of volumes with each (depth, height, width)."""
        channels = np.full((len(sizes), 1), self.channels)
        return np.concatenate((sizes, channels) if LAYOUTS[self.layout].is_packed else (channels, sizes), axis=1)

    def __repr__(self) -> str:
        return f"{self.layout}:{self.dtype}"


def parse_dtype(dtype: Any) -> np.dtype[Any]:
    """Parse a depth's name ("U8"), or anything that NumPy takes as a numeric type."""
    # NumPy would read "U8" as a string of eight characters.
    if isinstance(dtype, str) and dtype in DEPTHS:
        return DEPTHS[dtype].dtype
    try:
        parsed: np.dtype[Any] = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):  # NumPy parses a string with commas as Python
        raise TypeError(f"dtype must be one of {', '.join(DEPTHS)} or a NumPy type, not {dtype!r}") from None
    if parsed.kind not in "biuf":
        raise TypeError(f"dtype must be numeric, not {parsed}")
    return parsed.newbyteorder("=") if not parsed.isnative else parsed


def depth_of(dtype: np.dtype[Any]) -> Depth:
    return _DEPTH_OF_TYPE[dtype]


def is_label(dtype: np.dtype[Any]) -> bool:
    """Tell whether this is a bool or an integer of 32 or 64 bits, which has no levels and can only be moved."""
    return dtype.kind == "b" or (dtype.kind in "iu" and dtype.itemsize > 2)


def carrier(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the depth whose kernels move values of this type."""
    return dtype if not is_label(dtype) else U8 if dtype.kind == "b" else F32


def depth_name(dtype: np.dtype[Any]) -> str:
    return "bool" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"


def check_layout(layout: Any) -> str:
    if not isinstance(layout, str) or layout not in LAYOUTS:
        raise ValueError(f"layout must be PKD<n> or PLN<n> for n channels, such as PKD3 or PLN1, not {layout!r}")
    return layout


def fits(shape: tuple[int, ...], layout: str) -> bool:
    """Tell whether an image or a volume of this shape can have this layout."""
    channels, is_packed = LAYOUTS[layout]
    return len(shape) in (3, 4) and shape[-1 if is_packed else 0] == channels
