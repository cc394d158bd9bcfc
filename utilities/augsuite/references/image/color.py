"""Ops that change the colour of each pixel, or pick, reorder or mix whole channels."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from augsuite.references import Answer, Array
from augsuite.references.image.spans import after_storing
from augsuite.references.strips import pointwise

LEVEL_DOUBT = 2.0**-13  # how far a few float32 operations can move a level: eight steps of float32 at 255
LUMA = (0.299, 0.587, 0.114)
# NTSC's U and V, which I and Q only turn by a fixed angle.
_TO_YUV = np.array([LUMA, 0.492111 * np.subtract((0, 0, 1), LUMA), 0.877283 * np.subtract((1, 0, 0), LUMA)])
_QUADRATURES = {
    "exact": np.linalg.solve(_TO_YUV, [np.zeros(3), _TO_YUV[2], -_TO_YUV[1]]),
    "three_digits": np.array([[0.168, 0.330, -0.497], [-0.328, 0.035, 0.292], [1.250, -1.050, -0.203]]),
}
_RPP_IN_PHASE = np.array([[0.701, -0.587, -0.114], [-0.299, 0.413, -0.114], [-0.300, -0.588, 0.886]])


@pointwise
def brightness(src: Array, *, alpha: float, beta: float) -> Array:
    return alpha * src + beta


@pointwise
def color_cast(src: Array, *, rgb: Sequence[float], alpha: float) -> Array:
    tint = np.asarray(rgb, np.float64)
    return tint + alpha * (src - tint)


@pointwise
def color_temperature(src: Array, *, adjustment_value: int) -> Array:
    return np.asarray(src + np.array([adjustment_value, 0, -adjustment_value]))


@pointwise
def color_twist(
    src: Array,
    *,
    brightness: float,
    contrast: float,
    hue: float,
    saturation: float,
    hsv: str = "exact",
    between_steps: str = "exact",
) -> Answer:
    """Turn the hue and scale the saturation in HSV; then `brightness` is a gain and `contrast` an offset."""
    turned = Answer.of(_through_hsv(src, hue, saturation, hsv))

    def lit(levels: Array) -> Array:
        return levels * brightness + contrast

    return after_storing(turned, lit) if between_steps == "stored" else turned.map(lit)


def _through_hsv(src: Array, hue: float, saturation: float, hsv: str) -> Array | Answer:
    value, chroma, sextant = _hexagon(src)
    if hsv == "255ths":
        return _in_255ths(value, chroma, sextant, hue, saturation)
    if hsv == "bytes":
        sextant = np.rint(_by_reciprocal(np.rint(sextant * chroma), 30, chroma) % 180 + hue / 2) / 30
        return _from_hexagon(value, value * np.rint(_by_reciprocal(chroma, 255, value) * saturation) / 255, sextant)
    return _from_hexagon(value, chroma * saturation, sextant + hue / 60)


def _in_255ths(value: Array, chroma: Array, sextant: Array, hue: float, saturation: float) -> Answer:
    """Hue and saturation are cut down to whole 255ths, and one that is whole already may fall to the one below."""
    hues, saturations = (
        [np.floor(255 * share + slack).clip(0) for slack in (LEVEL_DOUBT, -LEVEL_DOUBT)]
        for share in (sextant % 6 / 6, chroma / np.maximum(value, 1))
    )
    values, *others = (
        _from_hexagon(value, value * np.rint(s * saturation) / 255, np.rint(h + hue * 255 / 360) * 6 / 255)
        for h in hues
        for s in saturations
    )
    tied = (hues[0] != hues[1]) | (saturations[0] != saturations[1])
    return Answer.with_tied_pixels(values, tied, [other[tied] for other in others])


def _from_hexagon(value: Array, chroma: Array, sextant: Array) -> Array:
    chroma = np.minimum(chroma, value)

    def channel(start: int) -> Array:
        k = sextant + start
        k -= 6 * np.floor(k / 6)
        return np.asarray(value - chroma * np.clip(np.minimum(k, 4 - k), 0, 1))

    return np.stack([channel(5), channel(3), channel(1)], axis=-1)


def _by_reciprocal(numerator: Array, scale: int, divisor: Array) -> Array:
    """`numerator` * `scale` / `divisor` as a whole number, by a table of reciprocals with 12 bits of fraction."""
    return np.asarray(np.floor(numerator * np.rint(4096 * scale / np.maximum(divisor, 1)) / 4096 + 0.5))


@pointwise
def hue(src: Array, *, hue: float, hsv: str = "exact") -> Array | Answer:
    return _through_hsv(src, hue, 1, hsv)


@pointwise
def saturation(src: Array, *, saturation: float, hsv: str = "exact") -> Array | Answer:
    return _through_hsv(src, 0, saturation, hsv)


@pointwise
def color_jitter(
    src: Array,
    *,
    brightness: float,
    contrast: float,
    hue: float,
    saturation: float,
    rpp_compat: bool = False,
    yiq: str = "exact",
) -> Array:
    """Turn and scale the chroma in YIQ; then the gain is 1 + `contrast` and the offset `brightness`."""
    cos, sin = math.cos(math.radians(hue)), math.sin(math.radians(hue))
    grey, quadrature = np.array([LUMA] * 3), _QUADRATURES[yiq]
    if rpp_compat:
        matrix, offset = (grey + saturation * (cos * _RPP_IN_PHASE + sin * quadrature)).T, 0.0
    else:
        matrix, offset = grey + saturation * (cos * (np.eye(3) - grey) - sin * quadrature), brightness
    return np.stack([weighted_sum(src, row) + offset for row in (1 + contrast) * matrix], axis=-1)


@pointwise
def snow(src: Array, *, brightness_coefficient: float, snow_threshold: float, dark_mode: bool = False) -> Answer:
    """Multiply the lightness of HSL wherever it is low enough, except in the blue of a sky."""
    value, chroma, sextant = _hexagon(np.broadcast_to(src, (*src.shape[:2], 3)))
    lightness = value - chroma / 2
    room = np.where(chroma == 0, 1, _most_chroma(lightness))
    lifted = np.where(lightness <= 100, lightness * (2.5 - 0.015 * lightness), lightness) if dark_mode else lightness

    def snowed_on(slack: float) -> Array:
        """Every condition is in levels here, and is eased by `slack` in favour of snow."""
        blue = (chroma * (sextant - 3.084) >= slack) & (chroma * (3.78 - sextant) >= slack)
        sky = blue & (chroma > 0) & (chroma >= 0.196 * room + slack) & (lifted >= 49.98 + slack)
        return np.asarray(~sky & (lifted <= 85 + 127.5 * snow_threshold + slack))

    def result(covered: Array | bool, at: Array | slice) -> Array:
        new = np.where(covered, np.minimum(brightness_coefficient * lifted[at], 255), lifted[at])
        scale = _most_chroma(new) / room[at]
        return np.asarray(new[..., None] + (src[at] - lightness[at][..., None]) * scale[..., None])

    tied = snowed_on(LEVEL_DOUBT) & ~snowed_on(-LEVEL_DOUBT)
    return Answer.with_tied_pixels(result(snowed_on(0), np.s_[:]), tied, [result(True, tied), result(False, tied)])


def _most_chroma(lightness: Array) -> Array:
    return np.asarray(255 - np.abs(2 * lightness - 255))


def _hexagon(src: Array) -> tuple[Array, Array, Array]:
    """Each pixel's highest channel, its chroma, and its hue in sixths of a turn, from -1 to 5."""
    red, green, blue = np.ascontiguousarray(np.moveaxis(src, -1, 0))
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    divisor = np.where(chroma == 0, 1, chroma)
    sextant = np.select(
        [value == red, value == green],
        [(green - blue) / divisor, 2 + (blue - red) / divisor],
        4 + (red - green) / divisor,
    )
    return value, chroma, sextant


@pointwise
def copy(src: Array) -> Array:
    return src


@pointwise
def channel_permute(src: Array, *, permutation: Sequence[int]) -> Array:
    return src.take(permutation, axis=-1)


@pointwise
def channel_dropout(src: Array, *, dropout: Sequence[int] | int) -> Array:
    """1 keeps a channel, and 0 makes it black."""
    return np.where(np.asarray(dropout, bool), src, 0)


@pointwise
def color_to_greyscale(src: Array, *, src_subpixel_layout: str = "RGB", grey_weights: str = "exact") -> Array:
    """Weights in fixed point move no grey by a hundredth of a level, which the limit for integers takes in."""
    weights = (0.2989, *LUMA[1:]) if grey_weights == "four_digits" else LUMA
    return weighted_sum(src, {"RGB": weights, "BGR": weights[::-1]}[src_subpixel_layout])[..., None]


def weighted_sum(src: Array, weights: Iterable[float]) -> Array:
    """One plane from the channels. No matrix product: BLAS would leave threads spinning into the timing."""
    return np.asarray(np.einsum("...c,c->...", src, np.fromiter(weights, np.float64)))
