"""Ops on a square window around each pixel."""

import numpy as np

from augsuite.references import Array


def box_filter(src: Array, *, kernel_size: int, border: str = "replicate") -> Array:
    height, width, _ = src.shape
    padded = _padded(src, kernel_size // 2, border)
    columns, window = np.zeros_like(padded[:height]), np.zeros_like(src)
    for offset in range(kernel_size):
        columns += padded[offset : offset + height]
    for offset in range(kernel_size):
        window += columns[:, offset : offset + width]
    window /= kernel_size**2
    return window


def _padded(src: Array, radius: int, border: str) -> Array:
    margins = ((radius, radius), (radius, radius), (0, 0))
    if border not in ("replicate", "constant"):
        raise ValueError(f"border must be 'replicate' or 'constant', not {border!r}")
    return np.pad(src, margins, mode="edge") if border == "replicate" else np.pad(src, margins)
