"""Decorators for a user's kernels and references. They load nothing until such a function is called."""

from __future__ import annotations

import functools
import hashlib
import inspect
import struct
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar

from augsuite.conventions import Choices, Mark

P = ParamSpec("P")
R = TypeVar("R")

DIFFERENCES = "_augsuite_differences"  # the attribute in which a function keeps what `differs` was told
DECLARATIONS = "_augsuite_cases"  # the list in which a module keeps its cases, whose names it may bind anew
_SUITES = {"image": "image", "voxel": "voxel", "audio": "audio", "misc": "misc", "nd": "misc"}


class Declaration(NamedTuple):
    """What `case` was told, and where."""

    function: Callable[..., Any]
    suite: str
    name: str
    file: str
    line: int
    number: int | None
    params: Mapping[str, Any]
    fuzz: Mapping[str, Any]
    variants: Mapping[str, Sequence[Any]]
    within: float | Mapping[str, float] | None
    layouts: Sequence[str] | None
    depths: Sequence[str] | None
    floats: str
    keeps_range: bool
    pointwise: bool

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


def case(
    suite: Literal["image", "voxel", "audio", "misc", "nd"],
    /,
    *,
    params: Mapping[str, Any] | None = None,
    fuzz: Mapping[str, Any] | None = None,
    within: float | Mapping[str, float] | None = None,
    variants: Mapping[str, Sequence[Any]] | None = None,
    layouts: Sequence[str] | None = None,
    depths: Sequence[str] | None = None,
    floats: Literal["levels", "usual", "finite", "any"] = "usual",
    keeps_range: bool = False,
    pointwise: bool = False,
    name: str | None = None,
    number: int | None = None,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a case of a reference: a function of one float64 sample, or two, and of parameters. It is returned as it is.

    A picture is (H, W, C) in levels from 0 to 255, a volume (D, H, W, C), and a sound (frames,). The reference neither
    rounds nor clamps, and raises NotImplementedError where the op is not defined. `<suite>_<name>` implements the case.

    `params` has each parameter's value, or a list of values that the samples take in turn; the function's defaults do
    for the rest. `fuzz` has for each a pair (lowest, highest) or a list of choices, for the edge inputs and sweeps.
    `within` is the largest error, in levels or outside pictures in the result's numbers; or a dict of that by depth.
    `variants` has lists of values that each get rows of their own. `layouts` and `depths` narrow the formats, and
    "PKD3>PLN1" is a change of one. `floats` are those that the op is defined for. With `keeps_range`, a picture's float
    result is not cut to 0..1. With `pointwise`, a pixel's result depends on that pixel alone.
    """
    if not isinstance(suite, str) or suite not in _SUITES:
        raise TypeError(f'case needs its suite first, one of {", ".join(_SUITES)}, as in @augsuite.case("image")')
    caller = sys._getframe(1)
    declared = caller.f_globals.setdefault(DECLARATIONS, [])
    told: dict[str, Any] = {
        "file": caller.f_code.co_filename,
        "line": caller.f_lineno,
        "params": dict(params or {}),
        "fuzz": dict(fuzz or {}),
        "variants": dict(variants or {}),
        "layouts": [layouts] if isinstance(layouts, str) else layouts,
        "depths": [depths] if isinstance(depths, str) else depths,
    }
    told |= {"number": number, "within": within, "floats": floats, "keeps_range": keeps_range, "pointwise": pointwise}

    def declare(function: Callable[P, R]) -> Callable[P, R]:
        declared.append(Declaration(function, _SUITES[suite], name or getattr(function, "__name__", ""), **told))
        return function

    return declare


def differs(
    why: str, /, *, convention: str | Choices | None = None, within: float | None = None, **when: Any
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declare that a function does the op's work by other maths, such as another border or rounding.

    With `convention`, a dict such as {"border": "reflect101"} or a preset ("rpp", "opencv"), it is checked as strictly
    as ever, by that maths. With `within`, each value may be off by so many levels, or outside pictures by that number.
    The row is then PASSED with this reason, or FAILED. With neither, a row that would fail is SKIPPED, provided that
    the result is still much like the right one.

    `when` narrows the mark to values of parameters, or to an input's `dtype` ("uint8", "float32") or `channels`.
    """
    if not isinstance(why, str) or not why.strip():
        raise TypeError('differs needs its reason in words, as in @augsuite.differs("it truncates")')
    mark = Mark.of(why, convention, within, when)

    def declare(function: Callable[P, R]) -> Callable[P, R]:
        # A new function, as the given one may be a built-in, or serve other ops too.
        declared = functools.wraps(function)(functools.partial(function))
        setattr(declared, DIFFERENCES, (mark, *getattr(function, DIFFERENCES, ())))
        return declared

    return declare


def per_sample(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `function(image, **parameters) -> image` into a function that `--impl` can test.

    It is called for each sample, with that sample's parameters. A picture comes as (H, W, C) in any layout, and a
    volume as (D, H, W, C), cut to the `roi` and in its own type. The result has the same axes; if it is float and an
    integer is due, it is rounded and saturated. A change of depth is skipped unless `function` takes `dtype=`.
    One that takes `roi=` gets that and the whole sample, as `hq_resize` needs, whose `roi` is no crop.
    Each sample gets another `seed`, below 2**32, which follows from the batch's. The result may be any DLPack array.
    It is not called where the result is empty.
    """
    takes_dtype, takes_roi = (name in inspect.signature(function).parameters for name in ("dtype", "roi"))

    @functools.wraps(function)
    def for_a_batch(*sources: Any, out: Any, dtype: Any = None, **parameters: Any) -> list[Any]:
        if out.layout is not None:  # otherwise it is the op's own, as a spectrogram's is
            parameters.pop("layout", None)
        if takes_dtype:
            parameters["dtype"] = out.dtype
        elif dtype is not None:
            raise NotImplementedError(f"{function.__name__} takes no dtype=, so it cannot change the depth")
        results = []
        for index, (target, *samples) in enumerate(zip(out, *sources, strict=True)):
            if not target.size:  # few libraries take an empty array
                results.append(target)
                continue
            # The suite gives a vector as a tuple or an array, so a list always has an entry for each sample.
            own = {name: value[index] if isinstance(value, list) else value for name, value in parameters.items()}
            if "seed" in own:
                own["seed"] = _sample_seed(own["seed"], index)
            roi = None if takes_roi else own.pop("roi", None)
            if roi is not None and any(number < 0 or number % 1 for number in roi):
                raise NotImplementedError(f"{function.__name__} takes no roi=, and this one cannot be cut out for it")
            result = function(*(_seen(sample, sources[0].layout, roi) for sample in samples), **own)
            results.append(_stored(result, out, samples))
        return results

    return for_a_batch


def _sample_seed(seed: int, index: int) -> int:
    """32 bits, the most that np.random.seed takes. With `seed + index`, neighbouring batches would share draws."""
    start, step = struct.unpack("<II", hashlib.shake_128(str(seed).encode()).digest(8))
    return int(start + index * (step | 1)) % 2**32  # an odd step gives no two samples of a batch the same


def _is_planar(layout: str | None) -> bool:
    from augprim.batches.formats import LAYOUTS

    return layout is not None and not LAYOUTS[layout].is_packed


def _seen(sample: Any, layout: str | None, roi: Any) -> Any:
    if _is_planar(layout):
        sample = sample.transpose(*range(1, sample.ndim), 0)
    if roi is not None:
        corner, extents = roi[: len(roi) // 2], roi[len(roi) // 2 :]
        sample = sample[tuple(slice(start, start + size) for start, size in zip(corner, extents, strict=True))[::-1]]
    return sample if sample.flags.c_contiguous else sample.copy()


def _stored(result: Any, out: Any, sources: Any) -> Any:
    import numpy as np

    from augprim.batches.devices import import_array

    if hasattr(result, "detach"):  # PyTorch exports no tensor that requires grad, and NumPy has no bfloat16
        result = result.detach().float() if "bfloat16" in str(result.dtype) else result.detach()
    result = import_array(result)
    if result.ndim == out.ndim - 1 and (out.layout or not result.ndim):  # one channel, as OpenCV gives it; or a number
        result = result[..., None]
    if _is_planar(out.layout) and result.ndim:
        result = result.transpose(-1, *range(result.ndim - 1))
    if result.dtype != out.dtype and out.dtype.kind in "iu":
        limits = np.iinfo(out.dtype)
        result = np.rint(result.astype(float)).clip(limits.min, limits.max)
    # A view would put off its work until the clock has stopped.
    return result.astype(out.dtype, order="C", copy=any(np.may_share_memory(result, source) for source in sources))
