"""Runs the usual calls of ops with rectangles on one plain array, which needs no tables. The rest go to the planner."""

from __future__ import annotations

import abc
import contextlib
import functools
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from augprim import backends
from augprim.batches.formats import LAYOUTS, MOST_CHANNELS, ONE_CHANNEL, Format
from augprim.calls import operands
from augprim.calls.op import recorder
from augprim.calls.ops.image import ImageOp
from augprim.calls.ops.image_rectangles import RectanglesOp, colors_for, fill_kernel
from augprim.calls.parameters import INT_MAX
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW
from augprim.compiler.tracer import Image

_FEW = 32  # boxes; each is a launch here
_EXACT = 2**53  # a float holds every integer up to here
_VIEW = struct.Struct(f"5q{VIEW.itemsize - 40}x")  # its offset, pitch, plane, width and height
_HEAD = bytes(PIECE_HEAD)


def _copied(src: Image) -> Expr:
    return src


_COPY = ImageOp(_copied, only_moves=True)


class _PlainOp(RectanglesOp):
    def _call_on_arrays(
        self, sources: tuple[Any, ...], numbers: tuple[Any, ...], settings: tuple[Any, ...], out: Any
    ) -> Any:
        if type(sources[0]) is np.ndarray and out is None and not (recorder.get() or backends.override.get()):
            with contextlib.suppress(ValueError, TypeError):  # the planner words it
                if (result := self._on_one(sources[0], dict(zip(self.settings, settings, strict=True)))) is not None:
                    return result
        return super()._call_on_arrays(sources, numbers, settings, out)

    @abc.abstractmethod
    def _on_one(self, src: Any, settings: dict[str, Any]) -> Any:
        """Return the result, or None for all that is not plainly sound."""


class WindowOp(_PlainOp):
    """Plans `slice`. A window that needs no padding is a crop."""

    def _on_one(self, src: Any, settings: dict[str, Any]) -> Any:
        own, fill, pads = _layout_of(src.shape), settings["fill_value"], settings["enable_padding"]
        window = _rows([settings["anchor"], settings["shape"]], 2, (int,), INT_MAX)
        if own is None or window is None or settings["roi"] is not None or type(pads) is not bool:
            return None
        if _rows([[fill]], 1, (int, float), _EXACT) is None:
            return None
        ((top, left), (h, w)), (height, width) = window, src.shape[:2] if LAYOUTS[own].is_packed else src.shape[-2:]
        x, y = max(left, 0), max(top, 0)
        roi = x, y, min(left + w, width) - x, min(top + h, height) - y
        if min(roi[2:]) < 1 or (pads and roi[2:] != (w, h)):
            return None
        result = _copy(src, settings | {"roi": roi})
        _paint((fill,), result.dtype, result.dtype)  # only checked
        return result


class BoxesOp(_PlainOp):
    """Its parameters are `anchor_box_info` and, unless it paints in black, `colors`."""

    def _on_one(self, src: Any, settings: dict[str, Any]) -> Any:
        roi, own = settings["roi"], _layout_of(src.shape)
        if own is None or (boxes := _rows(settings["anchor_box_info"], 4, (int,), INT_MAX)) is None:
            return None
        colors, channels = None, LAYOUTS[own].channels
        if "colors" in settings:
            colors = _rows(settings["colors"], channels, (int, float), _EXACT)
            if colors is None or len(colors) != len(boxes):
                return None
        result = _copy(src, settings)
        output = Format(self.output_layout(own, settings["layout"]), result.dtype)
        if (launcher := backends.host_launcher(fill_kernel(output))) is None:
            return None
        left, top = (0, 0) if roi is None else np.ravel(roi)[:2].tolist()
        height, width = result.shape[:2] if LAYOUTS[output.layout].is_packed else result.shape[-2:]
        pixel_bytes = output.pixel_bytes
        pitch = width * pixel_bytes
        for index, (x0, y0, x1, y1) in enumerate(boxes):
            paint = bytes(4 * channels) if colors is None else _paint(tuple(colors[index]), src.dtype, output.dtype)
            x, y = max(x0 - left, 0), max(y0 - top, 0)
            w, h = min(x1 + 1 - left, width) - x, min(y1 + 1 - top, height) - y
            if w > 0 and h > 0:
                view = _VIEW.pack(y * pitch + x * pixel_bytes, pitch, pitch * height, w, h)
                if not launcher.run(_HEAD + view + view, (0, result), paint):  # the kernel reads no input
                    return None
        return result


def _copy(src: Any, settings: dict[str, Any]) -> Any:
    return _COPY.call((src,), (), tuple([settings[name] for name in _COPY.settings]), None)


def _layout_of(shape: tuple[int, ...]) -> str | None:
    if len(shape) != 3:
        return ONE_CHANNEL if len(shape) == 2 else None
    return operands.image_layout(min(shape[0], MOST_CHANNELS + 1), min(shape[2], MOST_CHANNELS + 1))


def _rows(value: Any, width: int, types: tuple[type, ...], limit: float) -> Sequence[Sequence[Any]] | None:
    """Return a few rows of plain numbers, or None for anything else."""
    rows = value.tolist() if type(value) is np.ndarray and value.dtype.kind in "iuf" else value
    if type(rows) not in (tuple, list) or len(rows) > _FEW:
        return None
    for row in rows:
        if type(row) not in (tuple, list) or len(row) != width:
            return None
        if not all(type(number) in types and abs(number) <= limit for number in row):
            return None
    return rows  # type: ignore[no-any-return]


def _paint(color: tuple[float, ...], depth: np.dtype[Any], output: np.dtype[Any]) -> bytes:
    """Pack a colour as the parameters of the kernel that fills. As bytes, -0.0 is not taken for 0."""
    return _packed(struct.pack(f"{len(color)}d", *color), depth, output)


@functools.lru_cache(64)
def _packed(color: bytes, depth: np.dtype[Any], output: np.dtype[Any]) -> bytes:
    return colors_for("colors", np.frombuffer(color), depth, output).astype(np.float32).tobytes()
