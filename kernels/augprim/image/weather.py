"""Fog, spatter, rain and snow. A random mask depends on the seed, the sample's place in the batch and its size."""

from __future__ import annotations

import functools
import operator

from augprim.batches.formats import GREY_OR_RGB_LAYOUTS
from augprim.calls.ops.image import image_op
from augprim.calls.parameters import above, angle_in_degrees, compiled_in, flag, integer, random_seed, real
from augprim.compiler.expr.expression import (
    Expr,
    Operand,
    floor,
    known_within,
    maximum,
    minimum,
    pixel,
    quotient,
    saturate,
    select,
    to_float,
    to_int,
)
from augprim.compiler.expr.leaves import SAMPLE, X, Y
from augprim.compiler.expr.math_functions import TINY, exp, lerp, total, weighted
from augprim.compiler.expr.random_numbers import Key, happens, value_noise
from augprim.compiler.tracer import Image
from augprim.image.color_and_channels import LUMA

_RAIN_LEVEL = 200.0
_DROPS_PER_PERCENT = 0.004  # for each pixel
_MOST_TRACKS = 8  # that a pixel looks at, which bounds the code's size

_BLOB_PIXELS = 30
_BLOB_THRESHOLD = 0.115  # the field is above it on 38 % of a large image


def _fractal_noise(key: Key, frequency: Operand, weights: tuple[float, ...], field: int = 0) -> Expr:
    """Sum octaves of value noise, each a little over twice as fine as the last, so that their grids never line up."""
    x, y = to_float(X), to_float(Y)
    return total(value_noise(key.split(n), x, y, frequency * 2.13**n, field) * w for n, w in enumerate(weights))


@image_op(layouts=GREY_OR_RGB_LAYOUTS, keeps_range=True)
def fog(
    src: Image,
    *,
    intensity_factor: Expr = real(0, 0.5),
    gray_factor: Expr = real(0, 1),
    seed: tuple[Expr, Expr] = random_seed(),
) -> Expr:
    """Cover the image with a random cloud. `intensity_factor` adds to its opacity, which is 0.5..0.85 even at 0.

    First each channel x moves towards the luma Y = 0.299 R + 0.587 G + 0.114 B, to x + `gray_factor` * (Y - x). Then it
    becomes x + min(opacity, 1) * (level - x). The opacity and the level, 190..255, are smooth random fields that the
    channels share, with about four features along the longer side.
    """
    key, frequency = Key(*seed).split(SAMPLE), 4 / maximum(src.width, src.height)
    # Each set of weights sums to half its range.
    opacity = _fractal_noise(key, frequency, (0.1, 0.045, 0.02, 0.01)) + (0.675 + intensity_factor)
    level = _fractal_noise(key, frequency, (22.5, 10), field=1) + 222.5
    # As one gain and one offset for all channels.
    gain = maximum(1 - opacity, 0)
    offset = level - level * gain
    if src.format.channels == 3:
        offset += weighted(src, [gray_factor * weight for weight in LUMA]) * gain
        gain *= 1 - gray_factor
    fogged = offset + src * gain
    return known_within(fogged, -1, 256) if src.format.is_byte else fogged


@image_op(layouts=GREY_OR_RGB_LAYOUTS, keeps_range=True)
def spatter(
    src: Image, *, spatter_color: tuple[Expr, ...] = real(0, 255, size=3), seed: tuple[Expr, Expr] = random_seed()
) -> Expr:
    """Cover a good third of the image with random blobs of `spatter_color`, which is RGB in levels at every depth.

    A blob is about 30 pixels across. In it a channel x becomes x + opacity * (colour - x), with an opacity that grows
    from 0.75 at its rim up to 1. A grey image takes the mean of the colour.
    """
    depth = _fractal_noise(Key(*seed).split(SAMPLE), 1 / _BLOB_PIXELS, (0.72, 0.28)) - _BLOB_THRESHOLD
    colour = pixel(spatter_color) if src.format.channels == 3 else total(spatter_color) / 3
    return select(depth > 0, lerp(src, colour, 0.75 + 0.25 * saturate(4 * depth)), src)


@image_op(keeps_range=True)
def rain(
    src: Image,
    *,
    rain_percentage: Expr = real(0, 100),
    rain_width: int = compiled_in(1),
    rain_height: Expr = integer(1),
    slant_angle: tuple[Expr, Expr] = angle_in_degrees(low=-90, high=90),
    alpha: Expr = real(0, 1),
    seed: tuple[Expr, Expr] = random_seed(),
) -> Expr:
    """Blend in a black layer with random drops of level 200. `alpha` is the layer's weight, so dry pixels darken too.

    A drop is `rain_width` x `rain_height` pixels, and moves sin(`slant_angle`, in degrees) to the right with each row.
    0.004 * `rain_percentage` drops start in each pixel, on average. Slanted ones also blow in from the side.
    """
    # Drops fall along parallel tracks, one for each column, or eight to the width of a wide drop.
    tracks, across = min(rain_width, _MOST_TRACKS), X - to_int(floor(Y * slant_angle[1]))
    track = across if tracks == rain_width else to_int(floor((across + 1 / 16) * (tracks / rain_width)))
    rate = rain_percentage * (_DROPS_PER_PERCENT * rain_width / tracks)
    key = Key(*seed).split(SAMPLE)
    wet = functools.reduce(operator.or_, (_is_wet(key, track - n, rate, rain_height) for n in range(tracks)))
    return src * (1 - alpha) + select(wet, _RAIN_LEVEL * alpha, 0.0)


def _is_wet(key: Key, track: Expr, rate: Expr, height: Expr) -> Expr:
    """Whether a drop starts on the track in this row or the `height` - 1 above, if `rate` start in a row on average.

    Cut into stretches of `height` rows, only the first drop of this stretch and the last of the one above can matter.
    Each stretch draws the wait from its top to the first and from its bottom to the last: three draws at any height.
    """
    stretch = to_int(floor((Y + 0.5) / height))
    passed = Y - stretch * height + 1
    here, above = key.split(stretch), key.split(stretch - 1)

    def within(rows: Expr) -> Expr:
        return 1 - exp(rows * -rate)

    first_above, last_above = above.bits(track, 0), above.bits(track, 1)
    any_above = happens(first_above, select(stretch > 0, within(height), 0.0))
    reaches = ~happens(first_above, within(passed)) | happens(last_above, within(height - passed))
    return happens(here.bits(track, 0), within(passed)) | (any_above & reaches)


def _hue_in_sixths(src: Image) -> Expr:
    """Return the hue, in -1..5."""
    r, g, b = src
    value = maximum(r, g, b)
    rise = select(value == r, g - b, select(value == g, b - r, r - g))
    start = select(value == r, 0, select(value == g, 2, 4))
    return start + quotient(rise, maximum(value - minimum(r, g, b), TINY))


@image_op(layouts=GREY_OR_RGB_LAYOUTS)
def snow(
    src: Image,
    *,
    brightness_coefficient: Expr = above(1, 4),
    snow_threshold: Expr = above(0, 1),
    dark_mode: Expr = flag(),
) -> Expr:
    """Multiply the HLS lightness by `brightness_coefficient` where it is at most level 85 + 127.5 * `snow_threshold`.

    The lightness L stops at 255, and the hue and saturation stay. `dark_mode` first lifts an L up to 100 to
    L * (2.5 - 0.015 * L). Blue sky is not multiplied: a hue in 0.514..0.63 of a turn, with a saturation and an L / 255
    from 0.196 up. Nothing is random.
    """

    def most_chroma(lightness: Expr) -> Expr:
        return 2 * minimum(lightness, 255 - lightness)

    spread, lightness = maximum(*src) - minimum(*src), (maximum(*src) + minimum(*src)) / 2
    lifted = select(dark_mode & (lightness <= 100), lightness * (2.5 - 0.015 * lightness), lightness)
    snowy = lifted <= 85 + 127.5 * snow_threshold
    if src.format.channels == 3:
        sixths = _hue_in_sixths(src)
        blue = (sixths >= 3.084) & (sixths <= 3.78)
        snowy &= ~(blue & (spread >= 0.196 * most_chroma(lightness)) & (lifted >= 49.98))
    result = select(snowy, minimum(lifted * brightness_coefficient, 255), lifted)
    return result + (src - lightness) * quotient(most_chroma(result), maximum(most_chroma(lightness), TINY))
