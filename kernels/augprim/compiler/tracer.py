"""Runs an op's function on traced images, and makes a `Kernel` of what it returns."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NewType

from augprim.batches.formats import F32, Format, carrier, is_label
from augprim.compiler.expr import depth_conversion, leaves, sampling, sorting_networks
from augprim.compiler.expr.expression import (
    Expr,
    Operand,
    clamp,
    const,
    known_within,
    maximum,
    minimum,
    pixel,
    rint,
    select,
    shortcut,
    to_float,
    to_int,
)
from augprim.compiler.expr.math_functions import lerp
from augprim.compiler.kernel.block_transform import SIDE, Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.resize_filters import Filter
from augprim.compiler.kernel.window_filters import Ranking, Stencil, Window
from augprim.compiler.passes import fuse_kernels, labels, near_reads

# The name of a parameter that shapes the work rather than the arithmetic. The tracer only passes it on.
Planned = NewType("Planned", str)

_WINDOWS_AT_ONCE = 4  # of a ranking; more would share little more, and spill from the registers


class Resizing(NamedTuple):
    filter: Filter
    size: Planned
    mirror: Planned | None


class Unscaled(NamedTuple):
    """A result on the scale of `Image.unscaled`. A float depth stores it as it is, neither divided nor clamped."""

    pixel: Expr


@dataclasses.dataclass
class Trace:
    """What an op asks for besides the values of its pixels."""

    output: Format
    stage: Resample | Window | Blocks | None = None
    stage_moves: bool = False  # whether the stage only picks among its input's values
    resizing: Resizing | None = None
    mirror: tuple[Expr, Expr] | None = None
    clamps: bool = True  # whether floats are cut to 0..1 where they are stored
    fills: set[Expr] = dataclasses.field(default_factory=set)  # parameters that are in the output's own numbers


class Image(Expr):
    """An input. As a value it is its pixel at the output's position, in levels: 0..255 at every depth."""

    __slots__ = ("_index", "_trace", "format", "height", "width")

    def __init__(self, index: int, format_: Format, trace: Trace) -> None:
        self._index, self._trace, self.format = index, trace, format_
        self.width, self.height = leaves.field(index, "width"), leaves.field(index, "height")
        own = self._levels(lambda channel: leaves.load(index, channel, format_.dtype))
        super().__init__(own.op, own.type, own.args, None, own.bounds)

    @property
    def output(self) -> Format:
        """The format of the op's result."""
        return self._trace.output

    @property
    def unscaled(self) -> Expr:
        """The pixel as it is loaded: integers counted from their depth's black, floats as they are stored."""
        return pixel(leaves.load(self._index, channel, self.format.dtype) for channel in range(self.format.channels))

    @property
    def stored(self) -> Expr:
        """The pixel in the input's own numbers."""
        return self.unscaled + self.format.depth.black

    def from_centre(self) -> tuple[Expr, Expr]:
        """Return the output pixel's position, counted from the pixel (W // 2, H // 2)."""
        return to_float(leaves.X - (self.width >> 1)), to_float(leaves.Y - (self.height >> 1))

    def unscaled_at(self, x: Operand, y: Operand) -> Expr:
        """Read as `at` does, but give the `unscaled` value."""
        corner = leaves.inside(self._index, to_int(x), to_int(y), 1)
        return pixel(self._gather(channel, corner, 1, 0, 0) for channel in range(self.format.channels))

    def block(self, x: Expr, y: Expr) -> list[list[Expr]]:
        """Read two rows of two `unscaled` pixels from (x, y) on, or from the nearest place where they fit."""
        return self._block(leaves.inside(self._index, x, y, 2))

    def at(self, x: Operand, y: Operand) -> Expr:
        """Read the pixel nearest to (x, y), ties to even; outside the image, the nearest pixel of its edge."""
        return depth_conversion.to_levels(self.unscaled_at(x, y), self.format.dtype)

    def near(self, dx: int, dy: int, border: str) -> Expr:
        """Read the pixel `dx` to the right and `dy` below, in an image that goes on as `border` says."""
        if not (dx or dy):
            return self
        return self._levels(lambda c: leaves.near(leaves.Near(self._index, c, dx, dy, border), self.format.dtype))

    def sample(self, x: Expr, y: Expr, interpolation: str, border: str = "constant", fill: Expr | None = None) -> Expr:
        """Read the "nearest" or "bilinear" value at (x, y), in an image that goes on as one of `sampling.BORDERS` says.

        `fill` is the constant border, in the output's own numbers, or None for black. A position that is NaN or
        infinite gives it with every border.
        """
        if border == "constant":
            return self._nearest(x, y, fill) if interpolation == "nearest" else self._bilinear(x, y, fill)
        is_finite = (abs(x) < math.inf) & (abs(y) < math.inf)
        if interpolation == "nearest":
            x, y = rint(x), rint(y)
        if border != "replicate":
            x, y = (sampling.reflected(p, n, border == "reflect") for p, n in ((x, self.width), (y, self.height)))
        x, y = self._clamped(x, y)
        if interpolation == "nearest":
            return self.filled(is_finite, self.at(x, y), fill)
        value = select(is_finite, self._interpolated(x, y, to_float(1)), self._unscaled_fill(fill))
        return depth_conversion.to_levels(value, self.output.dtype)

    def sample_with_hard_edge(self, x: Expr, y: Expr, fill: Expr | None, spare_edge: bool) -> Expr:
        """Read the bilinear value as RPP does: the edge goes on up to W and H, and all else outside is `fill`.

        With `spare_edge`, it stays off the last row and column.
        """
        is_inside = (x >= 0) & (y >= 0) & (x < self.width) & (y < self.height)
        x, y = (minimum(p, maximum(to_float(n) - (1 + spare_edge), 0)) for p, n in ((x, self.width), (y, self.height)))
        corner = leaves.block_at(self._index, x, y)
        upper, lower = (lerp(left, right, x - corner[0]) for left, right in self._block(corner))
        value = depth_conversion.to_levels(lerp(upper, lower, y - corner[1]), self.format.dtype)
        return self.filled(is_inside, value, fill)

    def filled(self, condition: Expr, levels: Expr, fill: Expr | None) -> Expr:
        """Give `levels` where the condition holds, and elsewhere `fill`, which is as for `sample`."""
        return select(condition, levels, depth_conversion.to_levels(self._unscaled_fill(fill), self.output.dtype))

    def mirrored(self, horizontal: Expr, vertical: Expr) -> Image:
        """Mirror the reads on each axis whose condition, made of parameters, holds. This affects every input."""
        self._trace.mirror = (horizontal, vertical)
        return self

    def resized(self, filter_: Filter, size: Planned, mirror: Planned | None = None) -> Expr:
        """Resize to `size`, which becomes the output's size, and with `mirror` reverse the columns."""
        moves = filter_.taps == 1
        weight = None if filter_.weight is None else filter_.weight(leaves.DISTANCE)
        self._trace.resizing = Resizing(filter_, size, mirror)
        return self._staged(Resample(weight, filter_.taps, self.format.dtype if moves else F32), moves)

    def window(
        self,
        size: int,
        border: str,
        down: Callable[[list[Expr]], Expr | Sequence[Expr]],
        across: Callable[[list[Any]], Expr],
        picks: bool = False,
        of: Callable[[Expr], Expr] | None = None,
    ) -> Expr:
        """Compute a function of the `size` x `size` window around the pixel, channel by channel.

        `down` takes a column's values, top first, and gives one result or a sequence of them. `across` takes what it
        gave for each column, left first. Values are not in levels here, so that bytes can stay integers: both
        functions must scale with their input, as sums, extremes and medians do. Say `picks` if the result is always
        one of the values, so that it keeps its bits.

        With `of`, a function of a pixel in levels, it is the window of that one plane, rounded to this image's depth.
        """
        column = down([leaves.tap(index, self.format.dtype) for index in range(size)])
        columns = (column,) if isinstance(column, Expr) else tuple(column)
        neighbours = [[leaves.neighbour(n, index, like) for n, like in enumerate(columns)] for index in range(size)]
        value = across([results[0] for results in neighbours] if isinstance(column, Expr) else neighbours)
        columns, value = fuse_kernels.without_unused(columns, value)
        result = self.format.dtype if picks else F32
        stage = Stencil(size, border, columns, value, result)
        if of is None:
            return self._staged(stage, picks)
        if border != "replicate":
            raise TypeError('a window of a function of pixels takes the border "replicate"')
        plane = of(self._mean_of_points(1))
        before = depth_conversion.to_stored(plane, self.format.dtype, lambda _: False, self._trace.clamps)
        return pixel(self._staged(dataclasses.replace(stage, before=before), picks).args[:1])

    def ranked(self, size: int, rank: int) -> Expr:
        """Pick the value of that `rank`, from 0 up, in the `size` x `size` window, with the edge repeated."""
        row = sorting_networks.ascending([leaves.tap(index, self.format.dtype) for index in range(size)])
        count = size + _WINDOWS_AT_ONCE - 1
        rows = [[leaves.neighbour(n, index, like) for n, like in enumerate(row)] for index in range(count)]
        return self._staged(
            Ranking(size, tuple(row), tuple(sorting_networks.sliding(rows, size, rank)), self.format.dtype), True
        )

    def in_blocks(
        self,
        *,
        whole: Callable[[Expr], Expr],
        halved: Callable[[Expr], Sequence[Expr]],
        forward: Callable[[Sequence[Expr]], Sequence[Expr]],
        tables: Sequence[tuple[float, ...]],
        weight: Callable[[Expr], Expr],
        step: Callable[[Expr, Expr], Expr],
        inverse: Callable[[Sequence[Expr]], Sequence[Expr]],
    ) -> list[Expr]:
        """Transform the 8 x 8 blocks as `Blocks` describes, and return each plane's value at the pixel.

        `whole` takes the pixel and `halved` the mean of 2 x 2 pixels, in levels. A grey image has the first plane only.
        """
        channels, points = self.format.channels, [leaves.point(index) for index in range(SIDE)]
        stage = Blocks(
            whole(self._mean_of_points(1)),
            tuple(halved(self._mean_of_points(4))) if channels > 1 else (),
            tuple(forward(points)),
            tuple(tables[:channels]),
            weight(points[0]),
            step(points[0], points[1]),
            tuple(inverse(points)),
        )
        self._staged(stage, moves=False)
        return [leaves.load(0, plane, stage.result) for plane in range(channels)]

    def _mean_of_points(self, count: int) -> Expr:
        """Make a pixel in levels from points that are each the sum of `count` loads of a channel."""
        bounds = None if self.format.is_float else (count * self.format.depth.least, count * self.format.depth.span)
        return self._levels(lambda channel: leaves.point(channel, bounds) / count)

    def _nearest(self, x: Expr, y: Expr, fill: Expr | None) -> Expr:
        column, row = to_int(maximum(x, -1)), to_int(maximum(y, -1))
        corner = leaves.somewhere_inside(self._index, column, row)
        value = self._levels(lambda channel: self._gather(channel, corner, 1, 0, 0))
        return self.filled((corner[0] == column) & (corner[1] == row), value, fill)

    def _bilinear(self, x: Expr, y: Expr, fill: Expr | None) -> Expr:
        near_x, near_y = self._clamped(x, y)
        share, outside = sampling.coverage(x - near_x, y - near_y), self._unscaled_fill(fill)
        value = self._interpolated(near_x, near_y, share)
        if fill is not None:
            value = value + outside * (1 - share)
        value = shortcut(share > 0, value, outside)
        if not (self.format.is_float or self.output.is_float):
            most = self.output.depth.span + 1
            value = known_within(value, -most - 2 if self.format.depth.least else 0, most)
        return depth_conversion.to_levels(value, self.output.dtype)

    def _interpolated(self, x: Expr, y: Expr, share: Expr) -> Expr:
        """Give `share` of the bilinear value at a `_clamped` position, on the output's `unscaled` scale."""
        corner = leaves.block_at(self._index, x, y)
        share = share * (self.output.depth.span / self.format.depth.span)
        return sampling.bilinear(self._block(corner), x - corner[0], y - corner[1], share)

    def _clamped(self, x: Expr, y: Expr) -> tuple[Expr, Expr]:
        return clamp(x, 0, maximum(self.width - 1, 0)), clamp(y, 0, maximum(self.height - 1, 0))

    def _unscaled_fill(self, fill: Expr | None) -> Expr:
        if fill is None:
            return const(0.0)
        self._trace.fills.update(fill.args)
        depth = self.output.depth
        return fill if self.output.is_float else clamp(to_int(fill) - depth.black, depth.least, depth.span)

    def _block(self, corner: tuple[Expr, Expr]) -> list[list[Expr]]:
        channels = range(self.format.channels)
        return [[pixel(self._gather(c, corner, 2, dx, dy) for c in channels) for dx in (0, 1)] for dy in (0, 1)]

    def _gather(self, channel: int, corner: tuple[Expr, Expr], size: int, dx: int, dy: int) -> Expr:
        return leaves.gather(leaves.Gather(self._index, channel, size, dx, dy), corner, self.format.dtype)

    def _staged(self, stage: Resample | Window | Blocks, moves: bool) -> Expr:
        if self._index or self._trace.stage is not None:
            raise TypeError("an op has at most one resampling, window or block transform, of its first input")
        self._trace.stage, self._trace.stage_moves = stage, moves
        return self._levels(lambda channel: leaves.load(0, channel, stage.result))

    def _levels(self, value: Callable[[int], Expr]) -> Expr:
        return pixel(
            depth_conversion.to_levels(value(channel), self.format.dtype) for channel in range(self.format.channels)
        )


def trace(
    function: Callable[..., Expr | Unscaled],
    inputs: dict[str, Format],
    output: Format,
    parameters: dict[str, Any],
    clamps: bool = True,
) -> tuple[Kernel, Resizing | None]:
    """Trace `function` for these formats. Return its kernel, and how it changes the size of an image.

    With `clamps`, a float result that is not only moved is cut to 0..1.
    """
    if is_label(output.dtype):
        kernel, state = _traced_for_labels(function, inputs, output, parameters)
    else:
        kernel, state = _traced(function, inputs, output, parameters, clamps)
    return fuse_kernels.fold_map_into_stage(near_reads.lowered(kernel)), state.resizing


def _traced_for_labels(
    function: Callable[..., Expr | Unscaled], inputs: dict[str, Format], output: Format, parameters: dict[str, Any]
) -> tuple[Kernel, Trace]:
    def traced_as(dtype: Any) -> tuple[Kernel, Trace]:
        formats = {name: each._replace(dtype=dtype) if is_label(each.dtype) else each for name, each in inputs.items()}
        return _traced(function, formats, output._replace(dtype=dtype), parameters, clamps=False)

    kernel, state = traced_as(F32)
    sources = [index for index, each in enumerate(inputs.values()) if each.dtype == output.dtype]
    # A window that picks compares its values, which is right for bools alone.
    may_pick = isinstance(state.stage, Resample) or output.dtype.kind == "b"
    stage_moves = state.stage is None or (state.stage_moves and may_pick)
    if not (stage_moves and labels.only_moves(kernel.values, sources, state.fills)):
        raise ValueError(
            f"{next(iter(inputs))} has dtype {output.dtype}, which can only be moved, but {function.__name__} would "
            'compute new values: use "nearest" sampling if it has that, or convert with augprim.batch(..., dtype=)'
        )
    if carrier(output.dtype) != F32:
        kernel, state = traced_as(carrier(output.dtype))
    stage = None if kernel.stage is None else dataclasses.replace(kernel.stage, result=output.dtype)  # type: ignore[arg-type]
    return dataclasses.replace(kernel, inputs=tuple(inputs.values()), output=output, stage=stage), state


def _traced(
    function: Callable[..., Expr | Unscaled],
    inputs: dict[str, Format],
    output: Format,
    parameters: dict[str, Any],
    clamps: bool,
) -> tuple[Kernel, Trace]:
    state = Trace(output, clamps=clamps)
    images = {name: Image(index, format_, state) for index, (name, format_) in enumerate(inputs.items())}
    returned = function(**images, **parameters)
    result = returned.pixel if isinstance(returned, Unscaled) else returned
    channels = result.args if result.op == "pixel" else (result,) * output.channels
    if len(channels) != output.channels:
        raise TypeError(f"{function.__name__} gives {len(channels)} channels for an output in {output.layout}")

    def is_moved(value: Expr) -> bool:
        if value.op == "load" and value.value.source == 0 and state.stage is not None:
            return state.stage_moves
        return value.op in ("load", "gather", "near")

    if not isinstance(returned, Unscaled):
        channels = tuple(depth_conversion.to_stored(channel, output.dtype, is_moved, clamps) for channel in channels)
    elif output.is_float:
        channels = tuple(map(to_float, channels))
    return Kernel(tuple(inputs.values()), output, channels, state.stage, state.mirror), state
