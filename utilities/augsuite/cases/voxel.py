"""The voxel cases. The first file gets RPP's scalars, and the others their own, so that a mix-up of samples shows.

The unnamed sub-variant is RPP's row, on the whole volume. The others add boxes, flips and windows. They run in QA
alone, and on the middle of a volume: what they check does not grow with it, and a scan would take minutes.
The sub-variant "labels" takes a subject's whole label map, and must give it back exactly.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augsuite.cases import hq_resize, voxel_blur_and_intensity, voxel_warps
from augsuite.cases.case import Case, Edges, Floats, Formats, RppGolden, Sources, Subvariant, Tolerance
from augsuite.cases.parameters import (
    INT32_MAX,
    SEEDS,
    Draw,
    Params,
    PerSample,
    SampleInfo,
    Shape,
    between,
    each,
    one_of,
    whole,
)
from augsuite.references import Array, voxel
from augsuite.references.hq_resize import footprint as hq_footprint
from augsuite.references.hq_resize import volume as hq_reference

LABELS = "labels"  # a sub-variant, and its read mode
_MIDDLE = (16, 48, 157)  # the most of a volume that the further sub-variants see; a sweep draws nothing larger
_FLOAT_ONLY = (("F32", "F32"),)
_FLAGS = ("horizontal", "vertical", "depth")
_SCALAR = between(-1000, 1000)

_FLOAT32_ERROR = 2.0**-21
_MOVED = Tolerance({"U8": 0, "U16": 0, "I16": 0, "F32": 0}, "values are only moved", moves=True)
_FLOAT32 = Tolerance(
    {"F32": 2.0**-126},
    "a few float32 roundings, of the result and of the term that is added",
    relative={"F32": _FLOAT32_ERROR},
    extra=lambda params: _FLOAT32_ERROR * abs(params.get("add", params.get("subtract", 0))),
)
_NOISE = Tolerance(
    {"U8": 1, "F32": 1e-5},
    "the logarithm and cosine behind a draw differ in their last bits, and the sum is rounded",
    relative={"F32": _FLOAT32_ERROR},
    extra=lambda params: 1e-5 * params["std_dev"],
)
_RESAMPLED = Tolerance(
    {"U8": 1, "U16": 1, "I16": 1, "F32": 2.0**-8},
    "float32 sums, whose error follows the values summed rather than the result: 2^-20 of a scan's 4096",
    by_value=lambda expected, _: 2.0**-20 * np.abs(expected[np.isfinite(expected)]).max(initial=0),
)


def middle(volume: Array) -> Array:
    depth, height, width = _MIDDLE
    z, y, x = (max(side - most, 0) // 2 for side, most in zip(volume.shape[1:], _MIDDLE, strict=True))
    return volume[:, z : z + depth, y : y + height, x : x + width]


def _further(name: str, **params: Any) -> Subvariant:
    return Subvariant(name, params, title=name, operands=lambda volume: (middle(volume),))


def channels_of(read_mode: str) -> int:
    word = read_mode.partition(" ")[0]
    return {"one": 1, LABELS: 1, "three": 3}.get(word) or int(word)


def _labels(**params: Any) -> Subvariant:
    """The row of a subject's label map, for an op that only moves values or takes the nearest."""
    return Subvariant(LABELS, params, _MOVED, title=LABELS, read_mode=LABELS, formats=[("PLN1", "U8")])


def _sides(sample: SampleInfo) -> Shape:
    return sample.shape[1:]


def _by_side(value: Callable[[int], int]) -> PerSample:
    """As (z, y, x)."""
    return PerSample(lambda sample: tuple(map(value, sample.shape[1:])))


def _box(sample: SampleInfo) -> Shape:
    """Off centre, so that a flip about the volume's middle is not one about the box's."""
    sides = sample.shape[:0:-1]
    return *(side // 3 for side in sides), *((side + 1) // 2 for side in sides)


def _whole_from(axis: int, sample: SampleInfo) -> Shape:
    return tuple(side if n >= axis else (side + 1) // 2 for n, side in enumerate(sample.shape[1:]))


def _overhanging(sample: SampleInfo) -> Shape:
    return -1, sample.shape[2] // 2, -3


def _anchor(rng: np.random.Generator, sample: SampleInfo) -> Shape:
    beyond = 3 * sample.params["enable_padding"]
    return tuple(whole(-5, side - 1 + beyond).value(rng, sample) for side in sample.shape[1:])


def _window(rng: np.random.Generator, sample: SampleInfo) -> Shape:
    """Only with padding may it miss the volume."""
    padded, sides = sample.params["enable_padding"], zip(sample.params["anchor"], sample.shape[1:], strict=True)
    return tuple(whole(1 if padded else max(1 - start, 1), side + 7).value(rng, sample) for start, side in sides)


def _share_read(region: Shape, anchor: Sequence[int], shape: Sequence[int], **_: Any) -> float:
    sides = zip(anchor, shape, region[1:], strict=True)
    return math.prod(max(min(start + size, side) - max(start, 0), 0) / side for start, size, side in sides)


def _arithmetic(number: int, reference: Callable[..., Array], group: str, **values: Sequence[float]) -> Case:
    return Case(
        number,
        reference.__name__,
        group,
        _FLOAT32,
        reference,
        params={name: each(*own) for name, own in values.items()},
        rpp=RppGolden({name: own[0] for name, own in values.items()}),
        subvariants=_WHOLE_AND_BOX,
        formats=Formats(depths=_FLOAT_ONLY),
        fuzz=dict.fromkeys(values, _SCALAR),
        edges=Edges(floats=Floats.ANY),
    )


_WHOLE_AND_BOX = (Subvariant(), _further("roi", roi=PerSample(_box)))
_HALF: Params = {"enable_padding": False, "anchor": (0, 0, 0), "shape": _by_side(lambda side: max(side // 2, 1))}
_ACROSS: Params = {"anchor": (-1, -2, -3), "shape": _by_side(lambda side: side + 4), "fill_value": each(7, 0, 255)}
# All of it, whole rows, whole planes, and from the middle to the end.
_EDGE_WINDOWS = (
    *({"anchor": (0, 0, 0), "shape": PerSample(functools.partial(_whole_from, axis))} for axis in range(3)),
    {"anchor": _by_side(lambda side: side // 2), "shape": (INT32_MAX,) * 3},
)

_CASES = (
    _arithmetic(0, voxel.fused_multiply_add_scalar, "arithmetic_operations", mul=(80, -0.75, 2), add=(5, 100, -33.5)),
    Case(
        1,
        "slice",
        "geometric_augmentations",
        _MOVED,
        voxel.slice_voxel,
        params={**_HALF, "anchor": _by_side(lambda side: side // 4), "fill_value": 0},
        rpp=RppGolden({**_HALF, "fill_value": 0}),
        subvariants=(
            Subvariant(),
            _further("padded", enable_padding=True, **_ACROSS),
            _further("clipped", enable_padding=False, **{**_ACROSS, "anchor": PerSample(_overhanging)}),
            _labels(enable_padding=True, **{**_ACROSS, "fill_value": 0}),
        ),
        fuzz={
            "enable_padding": Draw(one_of(False, True).value, shared=True),
            "anchor": Draw(_anchor),
            "shape": Draw(_window),
            "fill_value": whole(0, 255),
        },
        edges=Edges(
            _EDGE_WINDOWS, long=[{"anchor": _by_side(lambda side: side // 64), "shape": _by_side(lambda side: side)}]
        ),
        sources=Sources(takes_roi=False),
        footprint=_share_read,
    ),
    _arithmetic(2, voxel.add_scalar, "miscellaneous", add=(40, -7.25, 1000)),
    _arithmetic(3, voxel.subtract_scalar, "miscellaneous", subtract=(40, -7.25, 1000)),
    Case(
        4,
        "flip_voxel",
        "miscellaneous",
        _MOVED,
        voxel.flip_voxel,
        params={"horizontal": each(1, 0, 1), "vertical": each(0, 1, 1), "depth": each(0, 0, 1)},
        rpp=RppGolden({"horizontal": 1, "vertical": 0, "depth": 0}),
        subvariants=(
            Subvariant(),
            *(
                _further("roi_flip{}{}{}".format(*flags), roi=PerSample(_box), **dict(zip(_FLAGS, flags, strict=True)))
                for flags in itertools.product((0, 1), repeat=3)
            ),
            _labels(),
        ),
        fuzz=dict.fromkeys(_FLAGS, one_of(0, 1)),
        edges=Edges(long=[dict.fromkeys(_FLAGS, 1)]),
    ),
    _arithmetic(5, voxel.multiply_scalar, "miscellaneous", mul=(80, -0.75, 3)),
    Case(
        6,
        "gaussian_noise_voxel",
        "miscellaneous",
        _NOISE,
        judge=voxel.gaussian_noise_voxel,
        params={"mean": each(1.4, 0, -0.1), "std_dev": each(0.6, 0.05, 0.2), "seed": 1255459},
        subvariants=_WHOLE_AND_BOX,
        formats=Formats(more_depths=()),
        fuzz={"mean": between(-1, 1), "std_dev": between(0, 1), "seed": SEEDS},
        edges=Edges(floats=Floats.ANY),
    ),
    Case(
        hq_resize.NUMBER,
        "hq_resize",
        "geometric_augmentations",
        _RESAMPLED,
        hq_reference,
        footprint=lambda shape, **params: hq_footprint(shape[1:], **params),
        params={"size": hq_resize.scaled(_sides, (0.6, 0.45, 0.35), (1.3, 0.3, 0.4), (0.4, 1.1, 0.25))},
        subvariants=(
            Subvariant(),
            *(_further(kind, interpolation=kind) for kind in hq_resize.FILTERS[1:]),
            dataclasses.replace(_further("two_filters", **hq_resize.TWO_FILTERS), edges=hq_resize.filter_pairs(_sides)),
            _further("enlarged", roi=PerSample(_box), size=hq_resize.scaled(_sides, (0.7, 0.6, 0.55))),
            dataclasses.replace(
                _further("flipped", roi=hq_resize.flipped(_sides), interpolation="cubic"),
                fuzz=hq_resize.any_roi(_sides),
            ),
            _labels(interpolation="nearest", antialias=False),
        ),
        fuzz=hq_resize.fuzz(_sides, 40, (9, 12.5, 140)),
        edges=Edges(long=[{}, {"size": (2, 2, 2)}]),
        sources=Sources(crops=False),
    ),
    voxel_warps.case(_further, _labels, _MOVED),
    *voxel_blur_and_intensity.cases(_further, PerSample(_box)),
)

CASES = tuple(dataclasses.replace(case, storage=dataclasses.replace(case.storage, narrow=True)) for case in _CASES)
