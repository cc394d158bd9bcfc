"""JPEG's quantisation, and NV12 video frames.

A JPEG is cut into units: 16 x 16 pixels, held as four blocks of Y, one of Cb and one of Cr; or, in grey, one block.
An NV12 frame of H x W is a plane of (3H/2, W, 1): H rows of Y, then H/2 rows of U, V pairs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from augsuite.references import Answer, Array, Ties
from augsuite.references.image.color import LUMA, weighted_sum
from augsuite.references.strips import ALL, by_rows, local, split, takes_lazy_arrays

# The shares of red and of blue in Y.
STANDARDS = {
    "BT709": (0.2126, 0.0722),
    "FCC": (0.30, 0.11),
    "BT601": (0.299, 0.114),
    "SMPTE240M": (0.212, 0.087),
    "BT2020": (0.2627, 0.0593),
}
_CUBIC = np.array([-9, 77, 279, -27, 0]) / 320
# ITU-T T.81, Annex K.
_LUMA_STEPS = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ]
)
_CHROMA_STEPS = np.pad(
    [[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]], (0, 4), constant_values=99
)

_DCT = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / np.sqrt([8] + [4] * 7)[:, None]
_TO_CHROMA = np.array([[-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
_FROM_CHROMA = np.array([[0, -0.344136, 1.772], [1.402, -0.714136, 0]])


@local(multiple=16)
def jpeg_compression_distortion(src: Array, *, quality: int) -> Answer:
    height, width, channels = src.shape
    side, tables = (16, [_LUMA_STEPS] * 4 + [_CHROMA_STEPS] * 2) if channels == 3 else (8, [_LUMA_STEPS])
    steps = np.clip((50 / quality if quality < 50 else 2 - quality / 50) * np.array(tables), 1, 255)
    padded = np.pad(src, ((0, -height % side), (0, -width % side), (0, 0)), mode="edge")
    coefficients = _transformed(_DCT, _to_blocks(_cut(padded, side)))

    # Float32 errs by a little for each of 64 pixels, and by a few roundings of the coefficient itself.
    size, signed_steps = np.abs(coefficients), np.copysign(steps, coefficients)
    doubt = 2.0**-12 + 2.0**-21 * size
    rounded, low, high = (np.floor((size + shift) / steps + 0.5) * signed_steps for shift in (0, -doubt, doubt))
    values = _joined(_decoded(rounded), padded.shape)[:height, :width]
    in_doubt = (low != high).any(axis=(1, 2, 3))
    if not in_doubt.any():
        return Answer(values)

    options = _outcomes(low[in_doubt], high[in_doubt])
    places = np.full(padded.shape, -1)
    places[:height, :width] = np.arange(values.size).reshape(values.shape)
    at = _cut(places, side)[in_doubt]
    tied = (at >= 0) & (options != options[0]).any(axis=0)
    return Answer(values, Ties(at[tied], options[:, tied]) if tied.any() else None)


def _outcomes(low: Array, high: Array) -> Array:
    """These units decoded for every way in which the coefficients under one pixel can be rounded."""
    tied = (low != high).reshape(len(low), -1, 64)
    # Give each tie a bit of a counter. No pixel depends on two blocks of Y, so those share their bits.
    bits = np.cumsum(tied, axis=2)
    if tied.shape[1] > 1:
        bits[:, 5] += bits[:, 4, -1:]
        bits[:, :4] += bits[:, 5:, -1:]
    bits = bits.reshape(low.shape)
    return np.stack([_decoded(np.where((2 * way >> bits) & 1, high, low)) for way in range(2 ** bits.max())])


def _to_blocks(units: Array) -> Array:
    """(n, side, side, channels) as (n, blocks, 8, 8), with 128 taken off."""
    if units.shape[3] == 1:
        return np.asarray(np.clip(units, 0, 255) - 128).reshape(-1, 1, 8, 8)
    luma = weighted_sum(units, LUMA).reshape(-1, 2, 8, 2, 8).swapaxes(2, 3).reshape(-1, 4, 8, 8)
    means = sum(units[:, row::2, column::2] for row in (0, 1) for column in (0, 1)) / 4
    chroma = np.einsum("nyxc,pc->npyx", means, _TO_CHROMA)
    return np.asarray(np.clip(np.concatenate([luma - 128, chroma], axis=1), -128, 127))


def _decoded(coefficients: Array) -> Array:
    blocks = _transformed(_DCT.T, coefficients)
    luma = np.clip(blocks[:, :4] + 128, 0, 255)
    if blocks.shape[1] == 1:
        return np.asarray(luma).reshape(-1, 8, 8, 1)
    tint = np.einsum("npyx,pc->nyxc", blocks[:, 4:], _FROM_CHROMA).repeat(2, axis=1).repeat(2, axis=2)
    return np.asarray(luma.reshape(-1, 2, 2, 8, 8).swapaxes(2, 3).reshape(-1, 16, 16, 1) + tint)


def _transformed(matrix: Array, blocks: Array) -> Array:
    return np.asarray(matrix @ blocks @ matrix.T)  # products too small to wake a BLAS library's threads


def _cut(picture: Array, side: int) -> Array:
    height, _, channels = picture.shape
    return picture.reshape(height // side, side, -1, side, channels).swapaxes(1, 2).reshape(-1, side, side, channels)


def _joined(units: Array, shape: tuple[int, ...]) -> Array:
    return units.reshape(shape[0] // units.shape[1], -1, *units.shape[1:]).swapaxes(1, 2).reshape(shape)


@takes_lazy_arrays
def yuv_to_rgb(src: Array, *, footroom: str = "kept", **colours: Any) -> Array:
    return _to_rgb(src, footroom=footroom, even=(0, 0, 1, 0, 0), odd=(0, 0, 1, 0, 0), **colours)


@takes_lazy_arrays
def yuv_to_rgb_cubic_v(src: Array, *, footroom: str = "kept", **colours: Any) -> Array:
    return _to_rgb(src, footroom=footroom, even=_CUBIC, odd=_CUBIC[::-1], **colours)


@takes_lazy_arrays
def yuv_to_rgb_linear_v(src: Array, *, footroom: str = "kept", **colours: Any) -> Array:
    return _to_rgb(src, footroom=footroom, even=(0, 0.5, 0.5, 0, 0), odd=(0, 0, 1, 0, 0), **colours)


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
    footroom: str,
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
        luma = np.maximum(luma, 16) if footroom == "cut" else luma
        luma, chroma = (luma - 16) * 255 / 219, chroma * 255 / 224
    u, v = (chroma[:, first::2].repeat(2, axis=1) for first in (0, 1))
    kr, kb = STANDARDS[col_standard]
    red, blue = luma + 2 * (1 - kr) * v, luma + 2 * (1 - kb) * u
    return np.stack([red, (luma - kr * red - kb * blue) / (1 - kr - kb), blue], axis=-1)
