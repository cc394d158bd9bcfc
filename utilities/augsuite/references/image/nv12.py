"""NV12 video frames. One of H x W is a plane of (3H/2, W, 1): H rows of Y, then H/2 rows of U, V pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from augsuite.references import Array
from augsuite.references.image.color import weighted_sum
from augsuite.references.strips import ALL, by_rows, split, takes_lazy_arrays

# The shares of red and of blue in Y.
STANDARDS = {
    "BT709": (0.2126, 0.0722),
    "FCC": (0.30, 0.11),
    "BT601": (0.299, 0.114),
    "SMPTE240M": (0.212, 0.087),
    "BT2020": (0.2627, 0.0593),
}
_CUBIC = np.array([-9, 77, 279, -27, 0]) / 320


@takes_lazy_arrays
def yuv_to_rgb(src: Array, **colours: Any) -> Array:
    return _to_rgb(src, even=(0, 0, 1, 0, 0), odd=(0, 0, 1, 0, 0), **colours)


@takes_lazy_arrays
def yuv_to_rgb_cubic_v(src: Array, **colours: Any) -> Array:
    return _to_rgb(src, even=_CUBIC, odd=_CUBIC[::-1], **colours)


@takes_lazy_arrays
def yuv_to_rgb_linear_v(src: Array, **colours: Any) -> Array:
    return _to_rgb(src, even=(0, 0.5, 0.5, 0, 0), odd=(0, 0, 1, 0, 0), **colours)


def frame(picture: Array) -> Array:
    """An RGB picture of even size as an 8-bit frame, in full-range BT.709. Whole numbers make it the same anywhere."""
    strips = [_planes(picture[rows]) for rows in split(len(picture), picture.size, multiple=2)]
    return np.vstack([luma for luma, _ in strips] + [chroma for _, chroma in strips])[..., None]


def _planes(picture: Array) -> list[Array]:
    height, width, _ = picture.shape
    luma = weighted_sum(picture, (2126, 7152, 722))
    excess = np.stack([picture[..., 2] * 1e4 - luma, picture[..., 0] * 1e4 - luma], axis=-1)
    chroma = 128 + excess.reshape(height // 2, 2, width // 2, 2, 2).sum(axis=(1, 3)) / (4 * 18556, 4 * 15748)
    return [np.rint(plane.clip(0, 255)).astype(np.uint8) for plane in (luma / 1e4, chroma.reshape(height // 2, width))]


def cropped(src: Array, roi: Sequence[int]) -> Array:
    """The frame that shows an even rectangle of this one's picture."""
    x, y, w, h = roi
    height = len(src) * 2 // 3
    return np.vstack([src[y : y + h, x : x + w], src[height + y // 2 : height + (y + h) // 2, x : x + w]])


@by_rows(lambda src, **_: len(src) * 2 // 3)
def _to_rgb(
    src: Array,
    *,
    even: Sequence[float] | Array,
    odd: Sequence[float] | Array,
    col_standard: str = "BT709",
    color_range: str = "full",
    rows: slice = ALL,
) -> Array:
    """`even` and `odd` weigh the chroma rows m - 2 to m + 2 for the picture's rows 2m and 2m + 1."""
    height = len(src) * 2 // 3
    row = np.arange(height)[rows]
    luma, weights = src[row, :, 0], np.array([even, odd])[row % 2]
    chroma = np.zeros(luma.shape)
    for tap in np.flatnonzero(weights.any(axis=0)):
        chroma += weights[:, tap, None] * (src[height + np.clip(row // 2 + tap - 2, 0, height // 2 - 1), :, 0] - 128)
    if color_range == "studio":
        luma, chroma = (luma - 16) * 255 / 219, chroma * 255 / 224
    u, v = (chroma[:, first::2].repeat(2, axis=1) for first in (0, 1))
    kr, kb = STANDARDS[col_standard]
    red, blue = luma + 2 * (1 - kr) * v, luma + 2 * (1 - kb) * u
    return np.stack([red, (luma - kr * red - kb * blue) / (1 - kr - kb), blue], axis=-1)
