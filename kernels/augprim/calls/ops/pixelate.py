"""Plans `pixelate`: shrinks each image and enlarges it again, band by band, to keep the buffer between them small."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from augprim.batches.devices import CPU
from augprim.batches.formats import MEASURED_DEPTHS, U8
from augprim.batches.placement import Placement
from augprim.calls.op import Plan, through_buffer
from augprim.calls.ops.image import ImageOp
from augprim.calls.routes import Variant
from augprim.compiler.kernel.work import Launch, Work, even_part, rectangles

# The size of the buffer between the passes. It stays in the cache, yet a launch has work for all processors.
_HOST_BYTES, _GPU_BYTES = 4 << 20, 32 << 20


class PixelateOp(ImageOp):
    """Plans `pixelate`, whose function gives the small sizes. `resize` takes a `size` and an `interpolation`."""

    fuses = False

    def __init__(self, function: Callable[..., Any], resize: ImageOp) -> None:
        super().__init__(function, depths=MEASURED_DEPTHS, keeps_range=True)
        self._resize = resize

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        self.check_inputs(sources)
        _, sizes = self.views_and_sizes(sources, settings)
        coarse = self.function(sizes, **self.planned(settings, len(sizes)))
        down = settings | {"size": coarse, "interpolation": "bilinear", "layout": None}
        small, shrinking = self._resize.plan_work(sources, down, None)
        up = settings | {"size": np.maximum(sizes, 1), "interpolation": "nearest", "roi": None}
        output, growing = self._resize.plan_work([small], up, out)
        pairs = zip(shrinking, growing, strict=True)  # two, if only some samples have `rpp_compat`
        return Plan(output, [self._both_passes(*a, *b, sources, small) for a, b in pairs if len(a[1])], 0)

    def _both_passes(
        self, shrink: Variant, first: Work, grow: Variant, second: Work, sources: list[Placement], small: Placement
    ) -> Launch:
        budget = _HOST_BYTES if small.device == CPU else _GPU_BYTES
        first, second = _in_bands(first, second, small.sizes[first.sample] / budget)
        written, format_ = first.target, grow.flattening.original.inputs[0]
        written["plane"] = written["height"] * written["pitch"]
        lengths = written["plane"] * format_.planes
        turn = (lengths.cumsum() - lengths) // budget
        passes = []
        for bands in (np.flatnonzero(turn == each) for each in np.unique(turn)):
            written["offset"][bands] = lengths[bands].cumsum() - lengths[bands]
            second.sources[0][bands] = written[bands]
            (first_pass,) = self.launches(shrink, first.pick(bands), sources)
            (second_pass,) = self.launches(grow, second.pick(bands), [small])
            passes.append((first_pass, second_pass))
        shape = np.array([[(written["offset"] + lengths).max()]])
        return through_buffer(passes, Placement.in_one_buffer(shape, U8, None, small.device))


def _in_bands(first: Work, second: Work, wanted: Any) -> tuple[Work, Work]:
    """Cut each piece of both passes into about `wanted` bands of the result's rows."""
    height, one = second.target["height"], np.ones(len(second), np.int64)
    piece, _, _, top, bottom = rectangles(one, height, one, even_part(height, height / wanted, 1)).T
    first, second = first.pick(piece), second.pick(piece)
    assert first.axes is not None and second.axes is not None
    down, up = first.axes[:, 1], second.axes[:, 1]
    low, high = (np.floor(up["first"] + up["step"] * y).astype(np.int64) for y in (top, bottom - 1))
    for name in ("first", "centre"):
        down[name] += down["step"] * low
        up[name] += up["step"] * top - low
    up["limit"], first.target["height"] = high - low, high - low + 1
    second.target["offset"] += top * second.target["pitch"]
    second.target["height"] = bottom - top
    return first, second
