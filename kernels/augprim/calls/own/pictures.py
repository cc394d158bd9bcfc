"""An input of a user's function: its pixel, its position and size, and the reads of its other pixels."""

from __future__ import annotations

import operator

from augprim.calls.own.errors import Mistake, Unsupported
from augprim.calls.own.values import Operand, Value, count, parts_of
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import to_float
from augprim.compiler.expr.sampling import BORDERS
from augprim.compiler.tracer import Image

_WIDEST_RADIUS = 15
_FARTHEST = 2**24  # pixels; up to here a float32 holds a position exactly


class Picture(Value):
    """An input. As a value it is the pixel at the result's position, in levels: 0..255 at every depth.

    A `border` says what lies outside a row abcd, and likewise a column: "replicate" aa|abcd|dd, "constant" black,
    "reflect" ba|abcd|dc, or "reflect101" cb|abcd|cb.
    """

    __slots__ = ("_image",)

    def __init__(self, image: Image) -> None:
        super().__init__(image.args)
        self._image = image

    @property
    def x(self) -> Value:
        """The pixel's column, from 0 at the left of the picture, or of its `roi`."""
        return Value([to_float(leaves.X)])

    @property
    def y(self) -> Value:
        """The pixel's row, from 0 at the top."""
        return Value([to_float(leaves.Y)])

    @property
    def width(self) -> Value:
        return Value([to_float(leaves.field(0, "width"))])  # all inputs have the size of the first

    @property
    def height(self) -> Value:
        return Value([to_float(leaves.field(0, "height"))])

    def near(self, dx: int, dy: int, border: str = "replicate") -> Value:
        """Read the pixel `dx` to the right and `dy` below. Both are known when the op is compiled."""
        dx, dy = _integer("dx", dx), _integer("dy", dy)
        if max(abs(dx), abs(dy)) > _FARTHEST:
            raise Unsupported(f"dx and dy must be at most {_FARTHEST}, not {dx} and {dy}")
        return Value(self._reading(border).near(dx, dy, border).args)

    def window(self, radius: int, border: str = "replicate") -> list[tuple[int, int, Value]]:
        """List `(dx, dy, pixel)` for the square that reaches `radius` pixels each way, row by row, with its middle."""
        if not 0 <= (radius := _integer("radius", radius)) <= _WIDEST_RADIUS:
            raise Unsupported(f"a window's radius must be in 0..{_WIDEST_RADIUS}, not {radius}")
        offsets = range(-radius, radius + 1)
        return [(dx, dy, self.near(dx, dy, border)) for dy in offsets for dx in offsets]

    def sample(self, x: Operand, y: Operand, interpolation: str = "bilinear", border: str = "replicate") -> Value:
        """Read the "bilinear" or "nearest" value at a computed position. Pixels lie at whole numbers."""
        if interpolation not in ("nearest", "bilinear"):
            raise Unsupported(f'interpolation must be "nearest" or "bilinear", not {interpolation!r}')
        position = [*parts_of(x), *parts_of(y)]
        if len(position) != 2:
            raise Mistake("x and y must each be one value, and not a pixel: take a channel, such as src[0]")
        across, down = map(to_float, position)
        return Value(self._reading(border).sample(across, down, interpolation, border).args)

    def _reading(self, border: str) -> Image:
        if border not in BORDERS:
            raise Unsupported(f"border must be one of {', '.join(map(repr, BORDERS))}, not {border!r}")
        count(len(parts_of(self)))
        return self._image


def _integer(name: str, value: int) -> int:
    if not hasattr(value, "__index__"):
        raise Mistake(f"{name} must be an integer, not {value!r}. Between pixels, use src.sample(x, y)")
    return operator.index(value)
