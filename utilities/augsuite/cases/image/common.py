"""The layouts, tolerances, sub-variants and rectangles that the tables of image cases share."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from augsuite.cases import Formats, Params, PerSample, SampleInfo, Shape, Storage, Subvariant, Tolerance
from augsuite.cases.parameters import one_of, shared, whole

RGB_LAYOUTS = (("PKD3", "PKD3"), ("PKD3", "PLN3"), ("PLN3", "PLN3"), ("PLN3", "PKD3"))
ALL_LAYOUTS = (*RGB_LAYOUTS, ("PLN1", "PLN1"))
UNSIGNED_16_BITS = (("U16", "U16"), ("U16", "F32"))
# I16 holds measurements, such as CT. It is for ops that move, resample or filter values, whatever those mean.
SIGNED_TOO = Formats(more_depths=(*UNSIGNED_16_BITS, ("I16", "I16")))
GREY_OR_RGB = Formats(ALL_LAYOUTS)  # for ops about colour

_F16_ROUNDING = 2.0**-12  # half the spacing of float16 just below 1


def _limits(levels: int, float32: float) -> dict[str, float]:
    return {"U8": levels, "I8": levels, "F16": _F16_ROUNDING + float32, "F32": float32}


def arithmetic(why: str, *, float32: float = 2e-6, per_pixel: float = 0.0) -> Tolerance:
    """An error of `float32` before the store, which in integers can round a near-tie the other way."""
    return Tolerance(_limits(1, float32), why, per_pixel)


FLOAT32 = arithmetic("a few float32 roundings")
MOVED = Tolerance(_limits(0, 2.0**-23), "values are only moved; a change of depth rounds once", moves=True)
CHOSEN = Tolerance(MOVED.limits, "the result is one of some given values; a change of depth rounds once")
INTERPOLATED = arithmetic("a float32 position loses precision as the picture grows", per_pixel=2.0**-22)

KEEPS_RANGE = Storage(keeps_range=True)
RPP_COMPAT = shared(one_of(False, True))


def of_any_size(tolerance: Tolerance) -> Tolerance:
    """For results that may leave 0..1: F16 rounds in proportion to the value, in place of as it does just below 1."""
    limits = {**tolerance.limits, "F16": tolerance.limits["F16"] - _F16_ROUNDING}
    return dataclasses.replace(tolerance, limits=limits, relative={"F16": 2 * _F16_ROUNDING})


_INTERPOLATION_NAMES = {"nearest": "NearestNeighbor"}


def interpolations(*kinds: str) -> tuple[Subvariant, ...]:
    return tuple(
        Subvariant(
            f"interpolationType{_INTERPOLATION_NAMES.get(kind, kind.title())}",
            {"interpolation": kind},
            MOVED if kind == "nearest" else None,
        )
        for kind in kinds
    )


KERNEL_SIZES = tuple(Subvariant(f"kernelSize{size}", {"kernel_size": size}) for size in (3, 5, 7, 9))
# The first and the last of those also try the other sizes that are legal.
ANY_KERNEL_SIZES = (
    dataclasses.replace(KERNEL_SIZES[0], edges=[{"kernel_size": 1}]),
    *KERNEL_SIZES[1:-1],
    dataclasses.replace(KERNEL_SIZES[-1], edges=[{"kernel_size": size} for size in range(11, 32, 2)]),
)

SHORT_OF_THE_EDGE = "RPP's bilinear sampling never reads the last row and column, which rpp_compat imitates"


FROM_U8 = (("U8", "U8"), ("U8", "F16"), ("U8", "F32"), ("U8", "I8"))

WHOLE_LEVELS = Tolerance({**FLOAT32.limits, "U8": 0, "I8": 0}, "whole levels give whole levels; floats round twice")


def each_channel(*values: Sequence[float]) -> PerSample:
    """The triples in turn, file by file."""
    return PerSample(lambda sample: for_channels(values, sample.number, sample.shape[-1]))


def for_channels(triples: Sequence[Sequence[float]], turn: int, channels: int) -> tuple[float, ...]:
    """The triple of this turn. Fewer channels get its first values, and more get others from the next triples."""
    return tuple(triples[(turn + n // 3) % len(triples)][(n + n // 3) % 3] for n in range(channels))


def magnified(gain: Callable[[Params], float], tolerance: Tolerance = FLOAT32) -> Tolerance:
    """For an op that multiplies a value, and so the step of float32 that it may already be off by."""
    return dataclasses.replace(
        tolerance, why=f"{tolerance.why}, times the gain", extra=lambda params: 2.0**-23 * gain(params)
    )


Rectangle: TypeAlias = tuple[int, int, int, int]  # (x, y, width, height)

# Of each side: the share that is kept, and how much of the rest lies before it.
_CROPS = (((0.8, 0.3), (0.7, 0.9)), ((0.55, 1.0), (0.85, 0.4)), ((0.65, 0.6), (0.6, 0.25)))


def off_centre(shape: Shape, number: int) -> Rectangle:
    """A large part of a picture, away from its top left corner. It differs with `number`."""
    (across, left), (down, top) = _CROPS[number % len(_CROPS)]
    width, height = max(1, round(shape[1] * across)), max(1, round(shape[0] * down))
    return round((shape[1] - width) * left), round((shape[0] - height) * top), width, height


def offset_crop(sample: SampleInfo) -> Rectangle:
    return off_centre(sample.shape, sample.number)


def anywhere(rng: np.random.Generator, sample: SampleInfo, shape: Shape, size: Shape | None = None) -> Rectangle:
    """A random rectangle in a picture of this shape. Its `size`, as (height, width), is random too unless given."""
    height, width = size or (whole(1, n).value(rng, sample) for n in shape[:2])
    return whole(0, shape[1] - width).value(rng, sample), whole(0, shape[0] - height).value(rng, sample), width, height
