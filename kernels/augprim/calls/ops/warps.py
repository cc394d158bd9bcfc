"""Plans warps: image ops whose `fill_value` and `size` may be None."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.batches.formats import MOVED_DEPTHS
from augprim.batches.placement import Ints, Placement
from augprim.calls.op import planned_by
from augprim.calls.ops.image import ImageOp, UncompiledPlan
from augprim.calls.ops.image_rectangles import colors_for
from augprim.calls.routes import Route, Variant
from augprim.calls.shortcuts import CallKind, Shortcut
from augprim.compiler.kernel.work import Table


class WarpOp(ImageOp):
    """Its function's last number is `fill_value`. Black is compiled in, so that the default pays nothing for it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, depths=MOVED_DEPTHS, keeps_range=True)
        self._fill = self.numbers[-1]
        self.settings.append("fill_value")  # the plan checks it against the result's depth
        self._on_black: WarpOp | None = None
        twin = copy.copy(self)
        twin.numbers, twin._variants, twin._plans, twin._routes = self.numbers[:-1], {}, {}, {}
        twin._shared_packers = {}
        self._on_black = twin

    def call(self, sources: tuple[Any, ...], numbers: tuple[Any, ...], settings: tuple[Any, ...], out: Any) -> Any:
        if self._on_black is not None and settings[-1] is None:
            return self._on_black.call(sources, numbers[:-1], settings, out)
        return super().call(sources, numbers, settings, out)

    def probe_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        return super().probe_settings(settings) | {"fill_value": None}

    def shortcut(self, kind: CallKind) -> Shortcut | None:
        if self._on_black is not None and kind.settings[-1] is None:
            return self._on_black.shortcut(kind)
        return super().shortcut(kind)

    def new_route(self, variant: Variant, settings: dict[str, Any], **options: Any) -> Route:
        return super().new_route(variant, settings, needs_size=False)

    def takes(self, settings: tuple[Any, ...], route: Route, count: int) -> bool:
        if settings[-1] is None:
            return True
        try:
            slots = self._fill.slots(settings[-1], count, route.output.channels)
            _check_fill(tuple(np.hstack(slots).tolist() if list in map(type, slots) else slots), route.output.dtype)
        except (ValueError, TypeError):
            return False
        return True

    def traced_numbers(self, channels: int) -> dict[str, Any]:
        return {"fill_value": None, **super().traced_numbers(channels)}

    def planned(self, settings: dict[str, Any], count: int) -> dict[str, NDArray[Any]]:
        return {} if settings.get("size") is None else super().planned(settings, count)

    def views_and_sizes(self, sources: list[Placement], settings: dict[str, Any]) -> tuple[tuple[Table, ...], Ints]:
        views, sizes = super().views_and_sizes(sources, settings)
        return views, np.where(sizes > 0, self.planned(settings, len(sizes)).get("size", sizes), 0)

    def plan_work(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> UncompiledPlan:
        plan = super().plan_work(sources, settings, out)
        if settings["fill_value"] is not None:
            output = self.output_format(sources, settings)
            slots = self._fill.slots(settings["fill_value"], len(plan.output.offsets), output.channels)
            _check_fill(tuple(np.hstack(slots).tolist()), output.dtype)
        return plan


@functools.lru_cache(16)
def _check_fill(values: tuple[float, ...], dtype: np.dtype[Any]) -> None:
    colors_for("fill_value", np.array(values, float), dtype, dtype)


warp_op = planned_by(WarpOp)
