"""The names of layouts and depths, and where a layout keeps its channels."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LAYOUTS = ("PKD3", "PLN3", "PLN1")
RGB_LAYOUTS = ("PKD3", "PLN3")

U8, I8, F16, F32 = (np.dtype(name) for name in ("uint8", "int8", "float16", "float32"))
DEPTHS: dict[str, np.dtype[Any]] = {"U8": U8, "I8": I8, "F16": F16, "F32": F32}


class Format(NamedTuple):
    """How the pixels of one operand lie in memory."""

    layout: str
    dtype: np.dtype[Any]

    @property
    def channels(self) -> int:
        return 1 if self.layout == "PLN1" else 3

    @property
    def planes(self) -> int:
        return 3 if self.layout == "PLN3" else 1

    @property
    def interleave(self) -> int:
        """Values from one pixel of a row to the next."""
        return 3 if self.layout == "PKD3" else 1

    @property
    def pixel_bytes(self) -> int:
        """Bytes from one pixel of a row to the next."""
        return self.interleave * self.dtype.itemsize

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    def shapes(self, sizes: NDArray[np.int64]) -> NDArray[np.int64]:
        """Of images with each (height, width), or of volumes with each (depth, height, width)."""
        channels = np.full((len(sizes), 1), self.channels)
        return np.concatenate((sizes, channels) if self.layout == "PKD3" else (channels, sizes), axis=1)

    def __repr__(self) -> str:
        return f"{self.layout}:{self.dtype}"


def parse_dtype(dtype: Any) -> np.dtype[Any]:
    """A depth's name ("U8") or anything NumPy takes as a numeric type."""
    # NumPy would read "U8" as a string of eight characters.
    if isinstance(dtype, str) and dtype in DEPTHS:
        return DEPTHS[dtype]
    try:
        parsed: np.dtype[Any] = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):  # NumPy parses a string with commas as Python
        raise TypeError(f"dtype must be one of {', '.join(DEPTHS)} or a NumPy type, not {dtype!r}") from None
    if parsed.kind not in "biuf":
        raise TypeError(f"dtype must be numeric, not {parsed}")
    return parsed.newbyteorder("=") if not parsed.isnative else parsed


def depth_name(dtype: np.dtype[Any]) -> str:
    return f"{dtype.kind.upper()}{8 * dtype.itemsize}"


def check_layout(layout: Any) -> str:
    if not isinstance(layout, str) or layout not in LAYOUTS:
        raise ValueError(f"layout must be one of {', '.join(LAYOUTS)}, not {layout!r}")
    return layout


def fits(shape: tuple[int, ...], layout: str) -> bool:
    """Whether an image or a volume of this shape can have this layout."""
    if len(shape) not in (3, 4):
        return False
    return shape[-1] == 3 if layout == "PKD3" else shape[0] == (3 if layout == "PLN3" else 1)
