"""Ops that move values from one place or channel to another."""

from __future__ import annotations

from augprim.batches.formats import RGB_LAYOUTS
from augprim.calls.ops.image import image_op
from augprim.calls.parameters import PER_CHANNEL, REQUIRED, flag, integer, real
from augprim.compiler.expr.expression import Expr, const, pixel, select
from augprim.compiler.expr.leaves import X, Y
from augprim.compiler.tracer import Image, Unscaled


@image_op()
def copy(src: Image) -> Expr:
    """The same values, in another layout or depth if asked."""
    return src


@image_op(required=("roi",))
def crop(src: Image) -> Expr:
    """The rectangle `roi`."""
    return src


@image_op()
def flip(src: Image, *, horizontal: Expr = flag(), vertical: Expr = flag()) -> Expr:
    """Reverse the columns, the rows, or both."""
    return src.mirrored(horizontal, vertical)


@image_op()
def crop_mirror_normalize(
    src: Image,
    *,
    offset: Expr = real(size=PER_CHANNEL),
    multiplier: Expr = real(size=PER_CHANNEL),
    mirror: Expr = flag(),
) -> Unscaled:
    """Crop to `roi`, with `mirror` reverse the columns, and give value * multiplier + offset for each channel.

    Nothing is scaled by 255: a float input counts as it is stored, and a float result is that number, not clamped.
    For a mean m and a deviation s, `multiplier` is 1 / s and `offset` is -m / s.
    """
    return Unscaled(src.mirrored(mirror, const(False)).unscaled * multiplier + offset)


@image_op(layouts=RGB_LAYOUTS)
def channel_permute(src: Image, *, permutation: tuple[Expr, ...] = integer(0, 2, size=3)) -> Expr:
    """Channel c of the result is channel `permutation[c]`."""
    r, g, b = src
    return pixel(select(channel == 0, r, select(channel == 1, g, b)) for channel in permutation)


@image_op()
def channel_dropout(src: Image, *, dropout: Expr = flag(REQUIRED, size=PER_CHANNEL)) -> Expr:
    """Keep each channel whose entry in `dropout` is 1, and make the others black."""
    return select(dropout, src, 0.0)


@image_op(layouts=RGB_LAYOUTS)
def glitch(src: Image, *, rgb_offsets: tuple[Expr, ...] = integer(size=6, rows=3)) -> Expr:
    """Take each channel from its (dx, dy) of `rgb_offsets` further on; where that is outside, leave it as it is."""

    def shifted(channel: int) -> Expr:
        dx, dy = rgb_offsets[2 * channel :][:2]
        inside = (-dx <= X) & (X - src.width < -dx) & ((-dy <= Y) & (Y - src.height < -dy))
        return select(inside, src.at(X + dx, Y + dy).args[channel], src.args[channel])

    return pixel(map(shifted, range(3)))
