"""The N-dimensional ops in plain NumPy or CuPy: into `out`, and in float32 wherever the result is a float."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from augsuite.implementations.peers import Difference, Op
from augsuite.references.nd import reduced_axes, statistics_shape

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
    if mean is None:
        centre = x.mean(axes, dtype=xp.float32, keepdims=True)
    else:
        centre = given(mean) - 128 if x.dtype == xp.int8 else given(mean)
    work = xp.subtract(x, centre, out=_float32(xp, out))
    sigma = xp.sqrt(xp.square(work).mean(axes, keepdims=True)) if std_dev is None else given(std_dev)
    work *= xp.where(sigma == 0, xp.float32(std_dev is not None), scale / sigma)
    if shift:
        work += xp.float32(shift)
    if work is not out:
        xp.copyto(out, work)


@np.errstate(all="ignore")
def _log(xp: Any, x: Any, out: Any) -> None:
    work = _float32(xp, out)
    if x.dtype == xp.int8:
        xp.add(x, xp.float32(128), out=work, dtype=xp.float32)
    else:
        xp.absolute(x, out=work)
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


OPS = {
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

DIFFERENCES = (
    Difference("misc_normalize", "its float32 sums lose digits along long axes, and where values are close"),
)
