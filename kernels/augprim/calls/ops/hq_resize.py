"""Plans `hq_resize` of images, from the `Scaling` that `hq_resize_geometry` works out."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from augprim.batches.devices import CPU
from augprim.batches.formats import F32, MOVED_DEPTHS, Format
from augprim.batches.placement import Ints, Placement
from augprim.calls import regions
from augprim.calls.ops import hq_resize_geometry
from augprim.calls.ops.image import ImageOp, UncompiledPlan, place
from augprim.calls.routes import Route, Variant
from augprim.compiler import tracer
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import Expr, pixel, to_float
from augprim.compiler.kernel.resize_filters import Filter, Filters
from augprim.compiler.kernel.work import Table, Work
from augprim.compiler.passes.flatten import Flattening
from augprim.compiler.tracer import Image, Planned, Unscaled

_SIZES = ("size", "resize_shorter", "resize_longer")
# The least result that is set apart if it shrinks on no axis: on the host, and on a GPU, where it costs launches.
_PLAIN_PIXELS = 1, 512 * 512


class ResizeOp(ImageOp):
    common: tuple[str, ...] = ("layout", "dtype")
    positional = 1

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, depths=MOVED_DEPTHS)
        self.has_routes, where = True, ("roi", *_SIZES)
        self._options = operator.itemgetter(*(n for n, name in enumerate(self.settings) if name not in where))
        self._where = operator.itemgetter(*map(self.settings.index, where))

    def split(self, settings: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        roi, size, shorter, longer = self._where(settings)
        given = size if size is not None else shorter if shorter is not None else longer
        return (*self._options(settings), size is None, shorter is None, longer is None), (roi, given, False)

    def probe_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        ones = {name: (1, 1) if name == "size" else 1 for name in _SIZES if settings[name] is not None}
        return settings | ones | {"roi": None}

    def new_route(self, variant: Variant, settings: dict[str, Any], **options: Any) -> Route:
        from augprim.host import geometry

        (source,), output = variant.flattening.original.inputs, variant.flattening.original.output
        ((filters, _, _),) = self.scaling(np.ones((1, 2), np.int64), self.probe_settings(settings)).groups
        stages = dict.fromkeys((filters.joined, filters._replace(antialias=False).joined))
        modes = {"size": str(settings["mode"]), "resize_shorter": "not_smaller", "resize_longer": "not_larger"}
        (given,) = (name for name in _SIZES if settings[name] is not None)
        most = math.inf if settings["max_size"] is None else float(settings["max_size"])
        subpixel = bool(settings["subpixel_scale"])
        rules = source, output, filters, modes[given], given != "size", subpixel, (most, most)
        on_host, on_gpu = (geometry.scaling_recipe(*rules, least if len(stages) > 1 else 0) for least in _PLAIN_PIXELS)
        variants = [variant_of(filter_, source, output, gain_between(source, output)) for filter_ in stages]
        return Route(geometry.scaler(), on_host, variants, [], on_gpu)

    def plan_work(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> UncompiledPlan:
        self.check_inputs(sources)
        (images,) = sources
        source, output = regions.format_of(images), self.output_format(sources, settings)
        sizes, groups = self.scaling(regions.sizes_of(images), settings)
        result = place(sizes, output, images.device, out)
        read, written = regions.whole(images), regions.whole(result)
        is_large = sizes.prod(axis=1) >= _PLAIN_PIXELS[images.device != CPU]
        parts = [
            (
                variant_of(filter_, source, output, gain_between(source, output)),
                Work(members, written.take(members), (read.take(members),), axes.take((1, 0), axis=1)),
            )
            for group in groups
            for filter_, members, axes in _by_stage(*group, is_large)
        ]
        return UncompiledPlan(result, parts)

    def scaling(self, extents: Ints, settings: dict[str, Any]) -> hq_resize_geometry.Scaling:
        found: hq_resize_geometry.Scaling = self.function(
            extents, **{p.name: settings[p.name] for p in self.parameters}
        )
        return found


def _by_stage(filters: Filters, members: Ints, axes: Table, is_large: Any) -> list[tuple[Filter, Ints, Table]]:
    """Set apart the large samples that shrink on no axis: their fixed count of taps makes a faster stage."""
    plain = (axes["sharpness"] == 1).all(axis=1) & is_large[members]
    fixed = filters._replace(antialias=False).joined
    if fixed == filters.joined or not plain.any():
        return [(filters.joined, members, axes)]
    return [(fixed, members[plain], axes[plain]), (filters.joined, members[~plain], axes[~plain])]


def gain_between(source: Format, output: Format) -> float:
    """Return the factor from values as they are loaded to values as they are stored."""
    return output.depth.span / source.depth.span


@functools.cache
def variant_of(filter_: Filter, source: Format, output: Format, gain: float) -> Variant:
    def hq_resize(src: Image) -> Expr | Unscaled:
        levels = src.resized(filter_, Planned("size"))
        if filter_.taps == 1 and gain == gain_between(source, output):
            return levels  # so that values keep their bits, and levels divide exactly
        staged = source.dtype if filter_.taps == 1 else F32
        return Unscaled(pixel(to_float(leaves.load(0, n, staged)) for n in range(source.channels)) * gain)

    kernel, _ = tracer.trace(hq_resize, {"src": source}, output, {})
    return Variant(Flattening(kernel), None, samples_input=True)
