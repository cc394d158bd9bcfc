"""Filter cases."""

import dataclasses

import numpy as np

from augsuite.cases import Case, Formats, RppGolden, Shape, Sources, Storage, Subvariant, Tolerance, each
from augsuite.cases.image.common import ANY_KERNEL_SIZES, CHOSEN, FLOAT32, KERNEL_SIZES, SIGNED_TOO
from augsuite.cases.parameters import between, one_of, shared
from augsuite.references import Array
from augsuite.references.image import filters

_BORDERS = shared(one_of("replicate", "constant", "reflect", "reflect101"))
_RPP_COMPAT = {"rpp_compat": shared(one_of(False, True))}
_F16_ROUNDING = 2.0**-11  # relative


# Each addition of a window's taps, one after another, may round the sum so far.
_AVERAGED = dataclasses.replace(
    FLOAT32, why="a float32 sum of the window's taps", extra=lambda params: 2.0**-26 * params["kernel_size"] ** 2
)


def _magnifying(name: str, gain: float, **params: int) -> Subvariant:
    """A filter whose weights' sizes add up to `gain`. Its results pass 1, where the steps of float16 grow."""
    why = "the weights magnify the float32 rounding of each input and partial sum"
    error = gain * 2.0**-22 * max(params["kernel_size"] / 6, 1)  # it grows with the root of the number of taps
    limits = {"U8": 1, "I8": 1, "F16": error, "F32": error}
    return Subvariant(name, params, Tolerance(limits, why, relative={"F16": _F16_ROUNDING}))


def _partly_faded(picture: Array) -> Array:
    """A thumbnail has no smooth parts, so a gradient of size 7 would be white all over it and show no fault."""
    if min(picture.shape[:2]) >= 128:
        return picture
    faded, third = picture.copy(), picture.shape[1] // 3
    faded[:, :third] = picture[:, :third] // 64 + 126
    return faded


def _first_rows_and_columns(shape: Shape, *, kernel_size: int, **_: object) -> Array:
    rows, columns, _channels = np.indices(shape, sparse=True)
    return np.asarray(np.minimum(rows, columns) < kernel_size // 2)


_CASES = (
    Case(
        40, "erode", "morphological_operations", CHOSEN, filters.erode, formats=SIGNED_TOO, subvariants=ANY_KERNEL_SIZES
    ),
    Case(
        41,
        "dilate",
        "morphological_operations",
        CHOSEN,
        filters.dilate,
        formats=SIGNED_TOO,
        subvariants=ANY_KERNEL_SIZES,
    ),
    Case(
        49,
        "box_filter",
        group="filter_augmentations",
        reference=filters.box_filter,
        params={"border": "replicate"},
        fuzz={"border": _BORDERS},
        rpp=RppGolden({"border": "constant"}, fault="RPP truncates instead of rounding"),
        formats=SIGNED_TOO,
        subvariants=ANY_KERNEL_SIZES,
        tolerance=_AVERAGED,
    ),
    Case(
        50,
        "sobel_filter",
        group="filter_augmentations",
        reference=filters.sobel_filter,
        sources=Sources(make=_partly_faded),
        needs=("depths",),
        fuzz=_RPP_COMPAT,
        rpp=RppGolden({"rpp_compat": True}),
        subvariants=[
            _magnifying(f"kernelSize{size}_gradient{name}", filters.sobel_gain(size), kernel_size=size, sobel_type=kind)
            for size in (3, 5, 7)
            for kind, name in enumerate(("X", "Y", "XY"))
        ],
        formats=Formats((("PKD3", "PLN1"), ("PLN3", "PLN1"), ("PLN1", "PLN1")), more_depths=SIGNED_TOO.more_depths),
        tolerance=FLOAT32,
    ),
    Case(
        51,
        "median_filter",
        "filter_augmentations",
        CHOSEN,
        filters.median_filter,
        formats=SIGNED_TOO,
        subvariants=KERNEL_SIZES,
    ),
    Case(
        54,
        "gaussian_filter",
        group="filter_augmentations",
        reference=filters.gaussian_filter,
        params={"std_dev": each(5, 0.8, 1.7), "border": "replicate"},
        fuzz={"std_dev": between(0.05, 20), "border": _BORDERS},
        rpp=RppGolden(
            {"std_dev": 5, "border": "constant"},
            fault="RPP misplaces the weights at the top and left edges",
            faulty=_first_rows_and_columns,
        ),
        formats=SIGNED_TOO,
        subvariants=ANY_KERNEL_SIZES,
        tolerance=_AVERAGED,
    ),
    Case(
        101,
        "emboss",
        group="filter_augmentations",
        reference=filters.emboss,
        formats=SIGNED_TOO,
        params={"strength": each(2.6, 1, 0.35)},  # the op stops at 2
        fuzz={"strength": between(0, 3), **_RPP_COMPAT},
        rpp=RppGolden({"strength": 1, "rpp_compat": True}),
        subvariants=[
            _magnifying(f"kernelSize{size}", 2 * float(np.abs(filters.emboss_weights(size)).sum()), kernel_size=size)
            for size in (3, 5, 7, 9)
        ],
        tolerance=FLOAT32,
    ),
)

CASES = tuple(dataclasses.replace(case, storage=Storage(keeps_range=True)) for case in _CASES)
