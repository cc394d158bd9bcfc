"""Curves, arithmetic and logic, value by value."""

import math
from collections.abc import Sequence

import numpy as np

from augsuite.references import Answer, Array
from augsuite.references.image.color import LEVEL_DOUBT, weighted_sum
from augsuite.references.strips import pointwise


@pointwise
def gamma_correction(src: Array, *, gamma: float) -> Array:
    return np.asarray(255 * (np.clip(src, 0, 255) / 255) ** gamma)


@pointwise
def contrast(src: Array, *, contrast_factor: float, contrast_center: float) -> Array:
    return (src - contrast_center) * contrast_factor + contrast_center


@pointwise
def exposure(src: Array, *, exposure_factor: float) -> Array:
    return src * math.exp2(exposure_factor)


@pointwise
def tone_map(src: Array, *, gamma: float) -> Array:
    """Reinhard's operator on the luminance of BT.709, and then a display's gamma."""
    luminance = src if src.shape[-1] == 1 else weighted_sum(src, (0.2126, 0.7152, 0.0722))[..., None]
    return np.asarray(255 * (src / (255 + luminance)) ** (1 / gamma))


@pointwise
def lut(src: Array, *, lut: Array) -> Array:
    return np.asarray(lut, np.float64).take(src.astype(np.uint8))


@pointwise
def crop_mirror_normalize(
    src: Array, *, offset: Sequence[float], multiplier: Sequence[float], mirror: bool, depths: tuple[str, str]
) -> Array:
    """On stored numbers: I8 is moved to levels and back, but floats are not scaled."""
    shift_in, shift_out = (128 if depth == "I8" else 0 for depth in depths)
    return np.asarray(((src[:, ::-1] if mirror else src) + shift_in) * multiplier + offset - shift_out)


@pointwise
def posterize(src: Array, *, posterize_level_bits: int) -> Answer:
    step = 2 ** (8 - posterize_level_bits)

    def top_bits(levels: Array) -> Array:
        return np.asarray(np.floor(np.rint(np.clip(levels, 0, 255)) / step) * step)

    return _either(top_bits(src), top_bits(src - LEVEL_DOUBT), top_bits(src + LEVEL_DOUBT))


@pointwise
def solarize(src: Array, *, threshold: float, depths: tuple[str, str], solarize_bound: str = "rounded") -> Answer:
    """Invert the levels from 255 * `threshold` up. For whole levels that bound is rounded, half up."""
    is_exact = depths[0] not in ("U8", "I8") or solarize_bound == "exact"

    def inverted_from(bound: float) -> Array:
        return np.where(src >= (bound if is_exact else math.floor(bound + 0.5)), 255 - src, src)

    bound = 255 * threshold
    doubt = 0 if threshold in (0, 0.5, 1) else LEVEL_DOUBT  # these three are exact in any precision
    return _either(inverted_from(bound), inverted_from(bound - doubt), inverted_from(bound + doubt))


@pointwise
def threshold(src: Array, *, min: Sequence[float], max: Sequence[float]) -> Answer:
    """White where every channel is in its range. A value equal to an end is inside beyond doubt."""
    depth_inside = np.minimum(src - min, max - src)

    def white_where(inside: Array) -> Array:
        return np.repeat(255.0 * inside.all(axis=-1, keepdims=True), src.shape[-1], axis=-1)

    return _either(
        white_where(depth_inside >= 0),
        white_where(depth_inside >= -LEVEL_DOUBT),
        white_where((depth_inside == 0) | (depth_inside >= LEVEL_DOUBT)),
    )


def _either(values: Array, *others: Array) -> Answer:
    """`values`, tied with the others wherever one of them differs."""
    tied = np.logical_or.reduce([other != values for other in others]).any(axis=-1)
    return Answer.with_tied_pixels(values, tied, [other[tied] for other in others])


@pointwise
def blend(src: Array, src2: Array, *, alpha: float) -> Array:
    return np.asarray(src2 + alpha * (src - src2))


@pointwise
def magnitude(src: Array, src2: Array) -> Array:
    return np.asarray(np.sqrt(src**2 + src2**2))


@pointwise
def phase(src: Array, src2: Array) -> Answer:
    """The angle of the point (src2, src), with a right angle at level 255. A -0 may count as 0, or as just below."""
    plain, signed = (np.arctan2(*pair) * (510 / np.pi) for pair in ((src + 0.0, src2 + 0.0), (src, src2)))
    tied = (plain != signed).any(axis=-1)
    return Answer.with_tied_pixels(plain, tied, [signed[tied]])


@pointwise
def bitwise_and(src: Array, src2: Array) -> Array:
    return _on_bits(np.bitwise_and, src, src2)


@pointwise
def bitwise_or(src: Array, src2: Array) -> Array:
    return _on_bits(np.bitwise_or, src, src2)


@pointwise
def bitwise_xor(src: Array, src2: Array) -> Array:
    return _on_bits(np.bitwise_xor, src, src2)


@pointwise
def bitwise_not(src: Array) -> Array:
    return _on_bits(np.invert, src)


def _on_bits(operation: np.ufunc, *pictures: Array) -> Array:
    return np.asarray(operation(*(picture.astype(np.uint8) for picture in pictures)), np.float64)
