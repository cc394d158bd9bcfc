"""Plans `pixelate`: shrinks each image and enlarges it again, band by band, to keep the buffer between them small."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augprim.batches.devices import CPU
from augprim.batches.formats import MEASURED_DEPTHS, U8
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import routes
from augprim.calls.op import PackedParams, Plan, packer, through_buffer
from augprim.calls.ops.image import ImageOp
from augprim.calls.routes import Variant
from augprim.calls.shortcuts import Arguments, CallKind, Shortcut
from augprim.compiler.kernel.work import Launch, Work, even_part, rectangles

# The size of the buffer between the passes. It stays in the cache, yet a launch has work for all processors.
_HOST_BYTES, _GPU_BYTES = 4 << 20, 32 << 20
_DOWN, _UP = {"interpolation": "bilinear", "layout": None}, {"interpolation": "nearest", "roi": None}


class PixelateOp(ImageOp):
    """Plans `pixelate`, whose function gives a small size. `resize` takes a `size` and an `interpolation`."""

    fuses = False

    def __init__(self, function: Callable[..., Any], resize: ImageOp) -> None:
        super().__init__(function, depths=MEASURED_DEPTHS, keeps_range=True)
        self._resize = resize

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        self.check_inputs(sources)
        _, sizes = self.views_and_sizes(sources, settings)
        coarse = np.array(self._coarse(sizes.tolist(), settings[self._planned[0].name]), np.int64).reshape(-1, 2)
        down = settings | {"size": coarse, **_DOWN}
        small, shrinking = self._resize.plan_work(sources, down, None)
        up = settings | {"size": np.maximum(sizes, 1), **_UP}
        output, growing = self._resize.plan_work([small], up, out)
        pairs = zip(shrinking, growing, strict=True)  # two, if only some samples have `rpp_compat`
        return Plan(output, [self._both_passes(*a, *b, sources, small) for a, b in pairs if len(a[1])], 0)

    def routed_plan(
        self, sources: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> tuple[Plan, PackedParams] | None:
        """Take batches that need no bands."""
        named, given = dict(zip(self.settings, settings, strict=True)), [sources[0]._placement]
        route, (roi, _, _) = self._resize.route_of(sources, self._for_resize(named, _DOWN), None)
        if route is None or (whole := route.geometry(given, None, (roi, (1, 1), False))) is None:
            return None
        sizes = [(height, width) for width, height, _, _ in routes.regions_in(1)(whole.parts[0][1])]
        down = self._for_resize(named, {"size": self._coarse(sizes, settings[0]), **_DOWN})
        if (first := self._resize.routed_plan(sources, down, None)) is None:
            return None
        small = first[0].output
        if small.high > (_HOST_BYTES if small.device == CPU else _GPU_BYTES):
            return None
        between = Batch._assemble(small, 0, None, None)  # only its placement is read
        if (
            second := self._resize.routed_plan((between,), self._for_resize(named, {"size": sizes, **_UP}), out)
        ) is None:
            return None
        launch = through_buffer([(first[0].launches[0], second[0].launches[0])], small)
        return Plan(second[0].output, [launch], 0), packer((), len(sizes))

    def shortcut(self, kind: CallKind) -> Shortcut | None:
        source, _, _, settings, out = kind
        named, at_roi = dict(zip(self.settings, settings, strict=True)), self.settings.index("roi")
        # The second pass would not notice that `out` overlaps the input.
        if out is not None or (down := self._resize.route(self._for_resize(named, _DOWN), *source, None)[0]) is None:
            return None
        if (up := self._resize.route(self._for_resize(named, _UP), *down.output, None)[0]) is None:
            return None

        def serve(tables: tuple[bytes, ...], arrays: Arguments, _: Arguments, given: Arguments, out: None) -> Any:
            if not (whole := down.find(tables, None, given[at_roi], (1, 1), False)):
                return None
            ((width, height, _, _),) = routes.regions_in(1)(whole[2])
            first = down.find(tables, None, given[at_roi], self._coarse([(height, width)], given[0]), False)
            if not first or first[1] > _HOST_BYTES or (small := down.run(first, arrays, b"", None)) is None:
                return None
            second = up.find((first[0],), None, None, (height, width), False)
            return up.run(second, (small,), b"", None) if second else None

        return Shortcut(serve, (0, at_roi))

    def _for_resize(self, named: dict[str, Any], changes: dict[str, Any]) -> Arguments:
        return tuple(map((named | changes).get, self._resize.settings))

    def _coarse(self, sizes: Sequence[Any], percentage: Any) -> list[Any]:
        (number,) = self._planned
        each = number.each(percentage, len(sizes), 1)
        return [self.function(size, **{number.name: own}) for size, own in zip(sizes, each, strict=True)]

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
