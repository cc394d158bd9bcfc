"""The voxel cases of the blur, gamma correction and z-score. RPP has none of them."""

import dataclasses
from collections.abc import Callable

import numpy as np

from augsuite.cases.case import Case, Edges, Floats, Formats, Subvariant, Tolerance
from augsuite.cases.parameters import Params, PerSample, between, each, one_of, roi_slices, several, with_edges
from augsuite.references import Array
from augsuite.references import voxel_blur_and_intensity as references

_BORDERS = ("replicate", "constant", "reflect", "reflect101")
_STD_DEV = with_edges(between(0, 3), 0.124, 0.125)  # the radius becomes 1 between those two
_LIMITS = {"U8": 1, "U16": 1, "I16": 1, "F32": 2.0**-126}
_LARGE_MEAN = 30_000


def _region(params: Params) -> Array:
    source: Array = params["source"]
    return source[(slice(None), *roi_slices(params["roi"]))] if params.get("roi") else source


def _of_largest(share: float) -> Callable[[Params], float]:
    return lambda params: share * float(np.abs(references.ranges(_region(params))).max(initial=0))


def _rounded_mean(params: Params) -> float:
    """Two units in the last place of the mean, in deviations."""
    means, deviations = references.moments(_region(params))
    return 2.0**-22 * float((np.abs(means[deviations > 0]) / deviations[deviations > 0]).max(initial=0))


_BLURRED = Tolerance(
    _LIMITS, "float32 sums, whose error follows the values summed: 2^-19 of the largest", extra=_of_largest(2.0**-19)
)
_CURVED = Tolerance(
    _LIMITS, "a float32 power, whose error follows the range: 2^-19 of the largest value", extra=_of_largest(2.0**-19)
)
_STANDARDIZED = Tolerance(
    {"F32": 1e-4},
    "a float32 deviation, and a float32 mean, which may lie many deviations from 0",
    extra=_rounded_mean,
    relative={"F32": 2.0**-17},
)


def cases(further: Callable[..., Subvariant], box: PerSample) -> tuple[Case, ...]:
    """`further` makes a sub-variant on the middle of a volume, and `box` is a ROI."""
    by_axis = each((0.5, 1.2, 2.1), (0, 2.4, 0.7), (1.6, 0.3, 0))
    axes = further("axes", roi=box, std_dev=by_axis, border=each(*_BORDERS[1:]))
    middle = further("large_mean")

    def lifted(volume: Array) -> tuple[Array, ...]:
        """A variance from float32 sums of squares is far off here."""
        assert middle.operands is not None
        return tuple(np.where(part == 0, part, part + np.float32(_LARGE_MEAN)) for part in middle.operands(volume))

    return (
        Case(
            202,
            "gaussian_filter",
            "filter_augmentations",
            _BLURRED,
            references.gaussian_filter,
            params={"std_dev": each(1.0, 0.6, 1.7), "border": "replicate"},
            subvariants=(
                Subvariant(),
                dataclasses.replace(axes, fuzz={"std_dev": several(_STD_DEV, _STD_DEV, _STD_DEV)}),
            ),
            fuzz={"std_dev": _STD_DEV, "border": one_of(*_BORDERS)},
            edges=Edges([{"std_dev": 8.0, "border": border} for border in _BORDERS], floats=Floats.ANY),
        ),
        Case(
            203,
            "gamma_correction",
            "color_augmentations",
            _CURVED,
            references.gamma_correction,
            params={"gamma": each(0.7, 1.5, 3.2)},
            subvariants=(Subvariant(), further("roi", roi=box)),
            fuzz={"gamma": between(0.25, 4.5)},
            edges=Edges(floats=Floats.ANY),
        ),
        Case(
            204,
            "z_score",
            "statistical_operations",
            _STANDARDIZED,
            references.z_score,
            subvariants=(Subvariant(), further("roi", roi=box), dataclasses.replace(middle, operands=lifted)),
            formats=Formats(depths=[(depth, "F32") for depth in ("F32", "U8", "U16")], implied=("dtype",)),
            edges=Edges(floats=Floats.ANY),
        ),
    )
