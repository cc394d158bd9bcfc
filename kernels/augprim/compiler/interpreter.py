"""A back end in plain NumPy. It is slow, and defines what every other back end must compute."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augprim.batches.devices import CPU
from augprim.batches.formats import Format, depth_of
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import FLOAT, NUMPY_TYPES, PRIMITIVES
from augprim.compiler.kernel import block_transform
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Window
from augprim.compiler.kernel.work import AnyKernel, Launch, Work, module_of

Leaf = Callable[..., Any]


def evaluate(roots: Sequence[Expr], leaf: Leaf) -> list[Any]:
    """Evaluate `roots` as arrays. `leaf(expr, *arguments)` supplies the values of the leaves."""
    values: dict[Expr, Any] = {}
    with np.errstate(all="ignore"):
        for expr in graph.ordered(roots):
            args = [values[arg] for arg in expr.args]
            if expr.op in PRIMITIVES:
                value = PRIMITIVES[expr.op](*args)
            else:
                value = expr.value if expr.op == "const" else leaf(expr, *args)
            values[expr] = np.atleast_1d(value).astype(NUMPY_TYPES[expr.type])
    return [values[root] for root in roots]


def prepare(kernel: AnyKernel, work: Work, device: str) -> Launch:
    if device != CPU:
        raise ValueError("the interpreter takes arrays on the host")
    run: Callable[..., None] = _run if isinstance(kernel, Kernel) else module_of(kernel, "compiler").interpret

    def launch(bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
        table = np.frombuffer(packed_params, np.int32).reshape(-1, count)
        for piece, sample in enumerate(work.sample):
            run(kernel, work, piece, bases, table[:, sample if count > 1 else 0].copy())

    return launch


def _run(kernel: Kernel, work: Work, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    views = [view[piece] for view in work.views]
    *stored, target = arrays_of(kernel, work, piece, bases)
    read = {0} | {leaf.value.source for leaf in graph.find(kernel.values, "load", "gather")}
    sources = [as_loaded(array) if index in read else array for index, array in enumerate(stored)]
    loaded = list(sources)

    def leaf(expr: Expr, *corner: Any) -> Any:
        match expr.op:
            case "parameter":
                return parameter_value(expr, packed_params)
            case "field":
                return views[expr.value.view][expr.value.name]
            case "sample":
                return work.sample[piece]
            case "x":
                return np.arange(target.shape[2])[None, :]
            case "y":
                return np.arange(target.shape[1])[:, None]
            case "load":
                return loaded[expr.value.source][expr.value.channel][: target.shape[1], : target.shape[2]]
        plane = sources[expr.value.source][expr.value.channel]
        x, y = corner[0] + expr.value.dx, corner[1] + expr.value.dy
        return plane[np.minimum(y, plane.shape[0] - 1), np.minimum(x, plane.shape[1] - 1)]

    def call(roots: Sequence[Expr], points: Any) -> list[Any]:
        return evaluate(roots, lambda expr: points[expr.value] if expr.op == "point" else leaf(expr))

    def in_window(roots: Sequence[Expr], read: Leaf) -> list[Any]:
        return evaluate(roots, lambda expr: read(expr) if expr.op in ("tap", "neighbour", "point") else leaf(expr))

    if isinstance(kernel.stage, block_transform.Blocks):
        loaded[0] = block_transform.interpret(kernel.stage, sources[0], call)
    elif isinstance(kernel.stage, Window):
        tapped = sources[0]
        if kernel.stage.before is not None:
            tapped = as_loaded(as_stored(np.stack(call([kernel.stage.before], tapped)), kernel.inputs[0].dtype))
        loaded[0] = as_loaded(as_stored(kernel.stage.interpret(tapped, in_window), kernel.stage.result))
    elif kernel.stage is not None:
        assert work.axes is not None
        value = sources[0]
        for dimension, axis in ((1, work.axes[piece, 1]), (2, work.axes[piece, 0])):
            value = _resample(kernel.stage, value.swapaxes(dimension, 2), axis, target.shape[dimension])
            value = value.swapaxes(dimension, 2)
        loaded[0] = as_loaded(as_stored(value, kernel.stage.result))
    if kernel.shift is not None:
        left, top = (int(offset.item()) for offset in evaluate(kernel.shift, leaf))
        loaded = [source[:, top:, left:][:, : target.shape[1], : target.shape[2]] for source in loaded]
    if kernel.mirror is not None:
        dx, dy = (-1 if flag.item() else 1 for flag in evaluate(kernel.mirror, leaf))
        loaded = [source[:, ::dy, ::dx] for source in loaded]
    for plane, value in zip(target, evaluate(kernel.values, leaf), strict=True):
        plane[...] = as_stored(value, target.dtype)


def parameter_value(leaf: Expr, packed_params: Any) -> Any:
    return (packed_params.view(np.float32) if leaf.type == FLOAT else packed_params)[leaf.value]


def arrays_of(kernel: AnyKernel, work: Work, piece: int, bases: tuple[int, ...]) -> list[Any]:
    """Return a piece's inputs, then its target, as arrays."""
    return list(map(_array_of, bases, (view[piece] for view in work.views), (*kernel.inputs, kernel.output)))


def _array_of(base: int, view: Any, format_: Format) -> Any:
    """Wrap the view's own memory in a (channels, height, width) array."""
    size = format_.dtype.itemsize
    first = np.asarray((ctypes.c_uint8 * size).from_address(base + int(view["offset"]))).view(format_.dtype)
    strides = (size if format_.is_packed else view["plane"], view["pitch"], format_.pixel_bytes)
    return np.lib.stride_tricks.as_strided(first, (format_.channels, view["height"], view["width"]), strides)


def as_loaded(stored: Any) -> Any:
    if stored.dtype.kind == "f":
        return stored.astype(np.float32)
    return stored.astype(np.int32) - depth_of(stored.dtype).black


def as_stored(value: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return value.astype(dtype)
    depth = depth_of(dtype)
    return (np.clip(np.rint(np.nan_to_num(value)), depth.least, depth.span) + depth.black).astype(dtype)


def _resample(stage: Resample, source: Any, axis: Any, outputs: int) -> Any:
    """Resample along the last dimension."""
    moved = axis["step"] * np.arange(outputs)[:, None]
    taps = np.floor(axis["first"] + moved).astype(np.int64) + np.arange(axis["taps"])
    picked = source[..., np.clip(taps, 0, axis["limit"])]
    if stage.taps == 1:
        return picked[..., 0]
    distance = (taps - (axis["centre"] + moved)) * axis["sharpness"]
    given = {"distance": distance, "filter": axis["filter"]}
    weights = 1 - np.abs(distance) if stage.weight is None else evaluate([stage.weight], lambda e: given[e.op])[0]
    shares = weights / weights.sum(axis=1, keepdims=True, dtype=np.float64)
    return (picked * shares).sum(axis=-1).astype(np.float32)
