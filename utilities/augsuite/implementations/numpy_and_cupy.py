"""Plain NumPy on the host and plain CuPy on the GPU: what a user would write, sample by sample.

One table serves both. An op is `function(xp, *samples, out, **params)`: `xp` is the library, the samples are as stored
and cut to the ROI, and it fills `out`. A function that has a parameter `layout` is told the batch's. It works in
float32 wherever the result is a float, makes no temporary that it can do without, and never waits for the GPU. NumPy
has no threads, but releases the GIL, so it gets a sample to a thread.
"""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from augsuite.cases.parameters import roi_slices
from augsuite.implementations.contract import PreparedCall, Request, is_packed
from augsuite.implementations.peers import Difference, Op, Peer, decibel_floor, moderate_floats
from augsuite.references.nd import reduced_axes, statistics_shape
from augsuite.timing.threads import ways_to_run


def _to_decibels(
    xp: Any, x: Any, out: Any, *, cut_off_db: float, multiplier: float, reference_magnitude: float
) -> None:
    floor = decibel_floor(cut_off_db, multiplier)
    reference = reference_magnitude
    if x.size and not reference:
        reference = (peak := x.max()) + (peak == 0)
    xp.maximum(x if reference_magnitude == 1 else xp.divide(x, reference, out=out), floor, out=out)
    xp.multiply(xp.log10(out, out=out), multiplier, out=out)


def _pre_emphasis_filter(xp: Any, x: Any, out: Any, *, coeff: float, border_type: str) -> None:
    xp.multiply(x[:-1], coeff, out=out[1:])
    xp.multiply(x[:2][-1:] if border_type == "reflect" else x[:1], 0 if border_type == "zero" else coeff, out=out[:1])
    xp.subtract(x, out, out=out)


def _down_mixing(xp: Any, x: Any, out: Any, *, normalize_weights: bool) -> None:
    if x.ndim == 1:
        xp.copyto(out, x)
    else:  # many times faster than a mean over so short an axis
        xp.dot(x, xp.full(x.shape[1], 1 / x.shape[1], x.dtype), out=out)


def _audio_slice(
    xp: Any, x: Any, out: Any, *, anchor: int, shape: int, fill_value: float, enable_padding: bool
) -> None:
    inside = x[max(anchor, 0) : max(anchor + shape, 0)]
    start = max(-anchor, 0) if enable_padding else 0
    out[start : start + len(inside)] = inside
    for padding in (out[:start], out[start + len(inside) :]):
        if padding.size:
            padding.fill(fill_value)


_FLOAT = ("float32",)


def _fused_multiply_add(xp: Any, x: Any, out: Any, mul: float, add: float) -> None:
    xp.multiply(x, xp.float32(mul), out=out)
    out += xp.float32(add)


def _voxel_slice(
    xp: Any,
    x: Any,
    out: Any,
    layout: str,
    anchor: Sequence[int],
    shape: Sequence[int],
    fill_value: float,
    enable_padding: bool,
) -> None:
    if is_packed(layout):
        x, out = xp.moveaxis(x, -1, 0), xp.moveaxis(out, -1, 0)
    part = x[(..., *(slice(max(start, 0), max(start + size, 0)) for start, size in zip(anchor, shape, strict=True)))]
    if part.shape != out.shape:
        out.fill(fill_value)
    corner = [max(-start, 0) if enable_padding else 0 for start in anchor]
    out[(..., *(slice(start, start + size) for start, size in zip(corner, part.shape[1:], strict=True)))] = part


def _flip(xp: Any, x: Any, out: Any, layout: str, horizontal: int, vertical: int, depth: int) -> None:
    steps = [slice(None, None, -1 if flag else 1) for flag in (depth, vertical, horizontal)]
    out[...] = x[(*steps, ...) if is_packed(layout) else (..., *steps)]


def _channels(xp: Any, x: Any, out: Any, layout: str) -> Iterator[tuple[Any, Any]]:
    axis = -1 if is_packed(layout) else 0
    return zip(xp.moveaxis(x, axis, 0), xp.moveaxis(out, axis, 0), strict=True) if x.size else iter(())


def _gamma_correction(xp: Any, x: Any, out: Any, layout: str, gamma: float) -> None:
    for channel, result in _channels(xp, x, out, layout):
        low = channel.min().astype(xp.float32)
        span, work = channel.max() - low, xp.subtract(channel, low, out=_float32(xp, result))
        work /= span + (span == 0)
        work **= gamma
        work *= span
        work += low
        if work is not result:
            xp.copyto(result, xp.rint(work, out=work), casting="unsafe")


def _z_score(xp: Any, x: Any, out: Any, layout: str) -> None:
    for channel, result in _channels(xp, x, out, layout):
        counts = channel != 0
        count = xp.maximum(xp.count_nonzero(counts), 1)
        xp.subtract(channel, (channel.sum(dtype=xp.float64) / count).astype(xp.float32), out=result)
        result *= counts
        deviation = xp.sqrt(xp.square(result).sum() / count).astype(xp.float32)
        result /= deviation + (deviation == 0)


_SCANS = ("float32", "uint8", "uint16", "int16")
_INTEGERS = ("uint8", "int8", "uint16", "int16", "uint32", "int32")
_ALL = (*_INTEGERS, "float16", "float32")
_LOG_OF_ZERO = np.float32(-149 * np.log(2))  # the floor comes after the logarithm, as CuPy flushes 2**-149 to 0


def _transpose(xp: Any, x: Any, out: Any, perm: Sequence[int]) -> None:
    xp.copyto(out, x.transpose(perm))


@np.errstate(all="ignore")
def _normalize(xp: Any, x: Any, out: Any, axis_mask: int, mean: Any, std_dev: Any, scale: float, shift: float) -> None:
    def given(statistic: Any) -> Any:
        if hasattr(statistic, "reshape"):
            return statistic.reshape(statistics_shape(x.shape, axis_mask))
        return xp.full((1,), statistic, xp.float32)

    axes = reduced_axes(axis_mask, x.ndim)
    centre = x.mean(axes, dtype=xp.float32, keepdims=True) if mean is None else given(mean)
    work = xp.subtract(x, centre, out=_float32(xp, out))
    sigma = xp.sqrt(xp.square(work).mean(axes, keepdims=True)) if std_dev is None else given(std_dev)
    work *= xp.where(sigma == 0, xp.float32(std_dev is not None), scale / sigma)
    if shift:
        work += xp.float32(shift)
    if work is not out:
        xp.copyto(out, work)


@np.errstate(all="ignore")
def _log(xp: Any, x: Any, out: Any) -> None:
    work = xp.absolute(x, out=_float32(xp, out), dtype=xp.float32)
    xp.maximum(xp.log(work, out=work), _LOG_OF_ZERO, out=out)


def _log1p(xp: Any, x: Any, out: Any) -> None:
    xp.log1p(xp.absolute(x, out=out, dtype=xp.float32), out=out)


def _concat(xp: Any, x: Any, y: Any, out: Any, axis: int) -> None:
    xp.concatenate([x, y], axis, out=out)


@np.errstate(all="ignore")
def _operator(name: str, xp: Any, x: Any, y: Any, out: Any) -> None:
    getattr(xp, name)(x, y, out=out, dtype=out.dtype)


def _float32(xp: Any, out: Any) -> Any:
    return out if out.dtype == xp.float32 else xp.empty(out.shape, xp.float32)


def load(backend: str, threads: int) -> Peer:
    name, threads = ("numpy", threads) if backend == "host" else ("cupy", 1)
    adapt = functools.partial(_adapt, xp=importlib.import_module(name), threads=threads)
    return Peer(name, _OPS, _DIFFERENCES, adapt, [moderate_floats("gamma_correction", "z_score")])


def _adapt(function: Callable[..., object], request: Request, xp: ModuleType, threads: int) -> PreparedCall:
    layout = request.sources[0].layout
    told = {"layout": layout} if "layout" in inspect.signature(function).parameters else {}
    tasks = []
    for params, roi, out, *samples in zip(request.params, request.rois, request.out, *request.sources, strict=True):
        rest = told | {name: xp.asarray(v) if isinstance(v, np.ndarray) else v for name, v in params.items()}
        box = (*roi_slices(roi), ...) if is_packed(layout) else (..., *roi_slices(roi))
        tasks.append(functools.partial(function, xp, *(xp.asarray(x)[box] for x in samples), xp.asarray(out), **rest))
    return PreparedCall(ways_to_run(tasks, threads), lambda _: request.out)


_OPS = {
    "audio_audio_tensor_add_tensor": Op(lambda xp, x, out, src2: xp.add(x, src2, out=out)),
    "audio_audio_tensor_mul_scalar": Op(lambda xp, x, out, scalar_value: xp.multiply(x, scalar_value, out=out)),
    "audio_down_mixing": Op(_down_mixing),
    "audio_pre_emphasis_filter": Op(_pre_emphasis_filter),
    "audio_slice": Op(_audio_slice),
    "audio_to_decibels": Op(_to_decibels),
    "voxel_fused_multiply_add_scalar": Op(_fused_multiply_add, _FLOAT),
    "voxel_slice": Op(_voxel_slice, _SCANS),
    "voxel_add_scalar": Op(lambda xp, x, out, add: xp.add(x, xp.float32(add), out=out), _FLOAT),
    "voxel_subtract_scalar": Op(lambda xp, x, out, subtract: xp.subtract(x, xp.float32(subtract), out=out), _FLOAT),
    "voxel_flip_voxel": Op(_flip, _SCANS),
    "voxel_multiply_scalar": Op(lambda xp, x, out, mul: xp.multiply(x, xp.float32(mul), out=out), _FLOAT),
    "voxel_gamma_correction": Op(_gamma_correction, _SCANS),
    "voxel_z_score": Op(_z_score, _SCANS),
    "misc_transpose": Op(_transpose, _ALL),
    "misc_normalize": Op(_normalize, _ALL),
    "misc_log": Op(_log, _ALL),
    "misc_concat": Op(_concat, _ALL),
    "misc_log1p": Op(_log1p, _ALL),
    **{
        f"misc_tensor_{name}_tensor": Op(functools.partial(_operator, f"bitwise_{name}"), _INTEGERS)
        for name in ("and", "or", "xor")
    },
    **{
        f"misc_tensor_{name}_tensor": Op(functools.partial(_operator, name), _ALL)
        for name in ("add", "subtract", "multiply", "divide")
    },
}

_DIFFERENCES = (
    Difference(
        "misc_normalize", "along most axes its float32 sums take term after term", convention={"sums": "running"}
    ),
)
