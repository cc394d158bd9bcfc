"""Cases that warp."""

import dataclasses
from typing import Any

import numpy as np

from augsuite.cases import Case, Draw, Edges, PerSample, RppGolden, SampleInfo, Storage, Units, each
from augsuite.cases.image.common import (
    FLOAT32,
    INTERPOLATED,
    MOVED,
    SHORT_OF_THE_EDGE,
    SIGNED_TOO,
    arithmetic,
    each_channel,
    interpolations,
)
from augsuite.cases.parameters import between, one_of, per_channel, several, shared, whole
from augsuite.references import Array, strips
from augsuite.references.image import warps

_SAMPLERS = interpolations("nearest", "bilinear")
_STRETCHED = arithmetic("a float32 position, from terms up to four times the picture's size", per_pixel=2.0**-20)

_RPP_AFFINE = (1.23, 0.5, 0, -0.8, 0.83, 0)
_RPP_CAMERA = (534.07088364, 0, 341.53407554, 0, 534.11914595, 232.94565259, 0, 0, 1)
_RPP_DISTORTION = (-0.29297164, 0.10770696, 0.00131038, -0.0000311, 0.0434798, 0, 0, 0)

# With lengths in the picture's longest side. In the last one the horizon crosses the frame.
_PERSPECTIVES = (
    (0.93, 0.5, 0.02, -0.5, 0.93, -0.03, 0.5, 0.4, 1),
    (-0.8, 0.12, -0.05, 0.21, 1.1, 0.04, -0.35, 0.6, 1.15),
    (0.62, -0.17, 0.03, 0.09, 0.71, 0.01, 2.3, -0.7, 1),
)
# Focal lengths in the picture's longest side, and the centre in its width and height.
_CAMERAS = ((0.83, 0.86, 0.53, 0.48), (0.95, 0.8, 0.44, 0.57), (0.8, 0.9, 0.51, 0.42))
_DISTORTIONS = (
    _RPP_DISTORTION,
    (0.37, 0.21, -0.031, 0.024, 0.15, -0.12, 0.3, 0.2),
    (0.1, 0.05, 0.02, -0.04, 0, -2.6, 0.1, -0.3),  # the divisor reaches 0 in the corners
)


def _any_fill(rng: np.random.Generator, sample: SampleInfo) -> Any:
    fills = one_of(None), one_of(None), whole(0, 255), per_channel(whole(0, 255))
    return fills[rng.integers(len(fills))].value(rng, sample)


def _any_size(rng: np.random.Generator, sample: SampleInfo) -> Any:
    side = whole(1, max(sample.region[:2]) + 3)
    return several(side, side).value(rng, sample) if rng.random() < 0.5 else None


_OUTSIDE = {"border": "constant", "fill_value": None}
_ANY_OUTSIDE = {
    "border": shared(one_of(*["constant"] * 3, "replicate", "reflect", "reflect101")),
    "fill_value": shared(Draw(_any_fill, edges=(255, each_channel((10, 200, 90))))),
    "rpp_compat": shared(one_of(False, False, True)),
}
_FRAME = {**_OUTSIDE, "size": None}
_ANY_FRAME = {**_ANY_OUTSIDE, "size": shared(Draw(_any_size, edges=((1, 1), (36, 24), (31, 67))))}
_STORAGE = Storage(units={"fill_value": Units.OUTPUT}, keeps_range=True)


_EDGE_ANGLES = (0.0, 90.0, 180.0, 270.0, -90.0, -180.0, 360.0, 450.0, 45.0, 2.0**-7)
_HALF_TURN = (-1, 0, 0.25, 0, -1, 0.25)  # it keeps a thin picture in its frame
# Far outside, but still exact in float32; no change; whole and half shifts; scales; a mirror; quarter turns; a shear.
_EDGE_AFFINES = (
    (1, 0, 2**22, 0, 1, 0),
    (1, 0, 0, 0, 1, -(2**22)),
    *((1, 0, shift, 0, 1, -shift) for shift in (0, 3, 0.5)),
    *((scale, 0, 0, 0, scale, 0) for scale in (2, 0.5)),
    (-1, 0, 0, 0, 1, 0),
    *((0, way, 0, -way, 0, 0) for way in (1, -1)),
    (1, 0.25, 0, 0, 1, 0),
    *((1, 0, far, 0, 1, 0) for far in (65536, -(2**33))),  # as 16 or 32 bits would wrap them
)
_EDGE_PERSPECTIVES = (
    (1, 0, 0, 0, 1, 0, 0, 0, 2),
    *((*affine, 0, 0, 1) for affine in (*_EDGE_AFFINES[2:], *_EDGE_AFFINES[:2])),
)


def _any_angle(rng: np.random.Generator, sample: SampleInfo) -> float:
    angles = one_of(90, 180, 270, -90, 45, 0) if rng.random() < 0.25 else between(-360, 360)
    return float(angles.value(rng, sample))


def _any_affine(rng: np.random.Generator, sample: SampleInfo) -> tuple[float, ...]:
    side = max(sample.region[:2])
    row = several(between(-2, 2), between(-2, 2), between(-side / 2, side / 2))
    return (*row.value(rng, sample), *row.value(rng, sample))


def _perspective(sample: SampleInfo, matrix: tuple[float, ...]) -> tuple[float, ...]:
    side = max(sample.region[:2])
    return tuple(np.multiply(matrix, (1, 1, side, 1, 1, side, 1 / side, 1 / side, 1)).tolist())


def _any_perspective(rng: np.random.Generator, sample: SampleInfo) -> tuple[float, ...]:
    """Far from singular, since no tolerance holds at a point that maps to 0 / 0. The horizon is often in the frame."""
    scale, shear, shift, tilt = between(0.8, 1.5), between(-0.3, 0.3), between(-0.04, 0.04), between(-3, 3)
    matrix = several(scale, shear, shift, shear, scale, shift, tilt, tilt, one_of(1, -1, 1.7))
    return _perspective(sample, matrix.value(rng, sample))


def _camera(sample: SampleInfo, camera: tuple[float, ...]) -> tuple[float, ...]:
    (height, width, _), (fx, fy, u0, v0) = sample.region, camera
    return fx * max(height, width), 0, u0 * width, 0, fy * max(height, width), v0 * height, 0, 0, 1


def _any_camera(rng: np.random.Generator, sample: SampleInfo) -> tuple[float, ...]:
    focus, centre = between(0.8, 2), between(0.3, 0.7)
    return _camera(sample, several(focus, focus, centre, centre).value(rng, sample))


# The divisor can reach 0, but not where the numerator does.
_ANY_DISTORTION = several(
    *(between(-0.4, 0.4), between(0, 0.3), between(-0.05, 0.05), between(-0.05, 0.05)),
    *(between(0, 0.2), between(-3, 1), between(-0.3, 0.3), between(-0.2, 0.2)),
)


def _bent_table(axis: int) -> PerSample:
    """A smooth map of another shape than the picture. It leaves the picture at every side, and has holes.

    Its steps of 1/16 put many positions exactly on a tie or an edge, where this op has only one right result.
    """

    def table(sample: SampleInfo) -> Array:
        height, width, _ = sample.region
        down, across = np.linspace(-1, 1, height * 7 // 8 + 1)[:, None], np.linspace(-1, 1, width * 9 // 8 + 1)
        bend = (0.15, -0.25, 0.3)[(sample.number + axis) % 3]
        values = np.empty((down.size, across.size), np.float32)
        for rows in strips.split(len(values), values.size):
            along, other = (down[rows], across) if axis == 0 else (across, down[rows])
            positions = (1 + along * (1.08 - abs(bend) * other * other) + bend / 4 * other) * sample.region[axis] / 2
            values[rows] = np.rint(positions * 16) / 16
        for start, hole in enumerate((np.nan, np.inf, -np.inf, 3e9)):
            values.flat[37 * start + 19 * axis + 5 :: 1009] = hole
        return values

    return PerSample(table)


def _any_table(axis: int) -> Draw:
    def table(rng: np.random.Generator, sample: SampleInfo) -> Array:
        sides = (whole(1, n + 3).value(rng, sample) for n in sample.region[:2])
        shape = sample.params["row_remap_table"].shape if axis else tuple(sides)
        positions = rng.uniform(-2, sample.region[axis] + 2, shape)
        halves, holes = np.rint(positions * 2) / 2, rng.choice([np.nan, np.inf, -np.inf, 3e9, -3e9], shape)
        return np.asarray(np.choose(rng.choice(3, shape, p=(0.6, 0.38, 0.02)), [positions, halves, holes]), np.float32)

    return Draw(table)


def _rpp_table(axis: int) -> PerSample:
    """The left half is mirrored."""

    def table(sample: SampleInfo) -> Array:
        rows, columns = np.indices(sample.region[:2], np.float32)
        half = sample.region[1] // 2
        return np.asarray(np.where(columns < half, half - columns, columns) if axis else rows)

    return PerSample(table)


_WHOLE_TABLES = {"row_remap_table": _rpp_table(0), "col_remap_table": _rpp_table(1)}

_CASES = (
    Case(
        23,
        "rotate",
        group="geometric_augmentations",
        reference=warps.rotate,
        footprint=warps.rotate_footprint,
        params={"angle": each(50, -17.5, 203)},
        fuzz={"angle": Draw(_any_angle, edges=_EDGE_ANGLES), **_ANY_FRAME},
        edges=Edges(long=[{"angle": 180.0}]),
        optional=_FRAME,
        storage=_STORAGE,
        rpp=RppGolden({"angle": 50, "rpp_compat": True}, fault=SHORT_OF_THE_EDGE),
        subvariants=_SAMPLERS,
        tolerance=INTERPOLATED,
    ),
    Case(
        24,
        "warp_affine",
        group="geometric_augmentations",
        reference=warps.warp_affine,
        footprint=warps.affine_footprint,
        params={
            "affine": each(_RPP_AFFINE, (0.71, -0.13, 3.4, 0.22, 0.87, -5.7), (-1.09, 0.31, -6.2, 0.17, 1.21, 2.6))
        },
        fuzz={"affine": Draw(_any_affine, edges=_EDGE_AFFINES), **_ANY_FRAME},
        edges=Edges(long=[{"affine": _HALF_TURN}]),
        optional=_FRAME,
        storage=_STORAGE,
        rpp=RppGolden({"affine": _RPP_AFFINE}),
        subvariants=_SAMPLERS,
        tolerance=_STRETCHED,
    ),
    Case(
        25,
        "fisheye",
        group="geometric_augmentations",
        reference=warps.fisheye,
        fuzz=_ANY_OUTSIDE,
        optional=_OUTSIDE,
        storage=_STORAGE,
        tolerance=MOVED,
    ),
    Case(
        26,
        "lens_correction",
        group="geometric_augmentations",
        reference=warps.lens_correction,
        footprint=warps.lens_footprint,
        params={
            "camera_matrix": PerSample(lambda sample: _camera(sample, each(*_CAMERAS).value(sample))),
            "distortion_coeffs": each(*_DISTORTIONS),
        },
        fuzz={"camera_matrix": Draw(_any_camera), "distortion_coeffs": _ANY_DISTORTION, **_ANY_OUTSIDE},
        edges=Edges([{"distortion_coeffs": (0,) * 8}]),
        optional=_OUTSIDE,
        storage=_STORAGE,
        rpp=RppGolden(
            {"camera_matrix": _RPP_CAMERA, "distortion_coeffs": _RPP_DISTORTION, "rpp_compat": True},
            inputs="lens_distortion",
            slot=(480, 648),
        ),
        tolerance=_STRETCHED,
    ),
    Case(
        28,
        "warp_perspective",
        group="geometric_augmentations",
        reference=warps.warp_perspective,
        footprint=warps.perspective_footprint,
        params={"perspective": PerSample(lambda sample: _perspective(sample, each(*_PERSPECTIVES).value(sample)))},
        fuzz={"perspective": Draw(_any_perspective, edges=_EDGE_PERSPECTIVES), **_ANY_FRAME},
        edges=Edges(long=[{"perspective": (*_HALF_TURN, 0, 0, 1)}]),
        optional=_FRAME,
        storage=_STORAGE,
        rpp=RppGolden({"perspective": (0.93, 0.5, 0, -0.5, 0.93, 0, 0.005, 0.005, 1)}),
        subvariants=_SAMPLERS,
        tolerance=_STRETCHED,
    ),
    Case(
        29,
        "water",
        group="effects_augmentations",
        reference=warps.water,
        params={
            "amplitude_x": each(2, 4.3, -3.1),
            "amplitude_y": each(5, 1.7, 2.6),
            "frequency_x": each(5.8, 0.21, 0.47),
            "frequency_y": each(1.2, -0.33, 0.13),
            "phase_x": each(10, 0.6, -2.2),
            "phase_y": each(15, 1.9, 4.1),
        },
        fuzz={
            f"{name}_{axis}": between(-limit, limit)
            for name, limit in (("amplitude", 12), ("frequency", 7), ("phase", 20))
            for axis in "xy"
        }
        | _ANY_OUTSIDE,
        optional=_OUTSIDE,
        storage=_STORAGE,
        rpp=RppGolden(
            {
                "amplitude_x": 2,
                "amplitude_y": 5,
                "frequency_x": 5.8,
                "frequency_y": 1.2,
                "phase_x": 10,
                "phase_y": 15,
            }
        ),
        tolerance=MOVED,
    ),
    Case(
        79,
        "remap",
        group="geometric_augmentations",
        reference=warps.remap,
        storage=dataclasses.replace(_STORAGE, tables=("row_remap_table", "col_remap_table")),
        params={"row_remap_table": _bent_table(0), "col_remap_table": _bent_table(1)},
        fuzz={"row_remap_table": _any_table(0), "col_remap_table": _any_table(1), **_ANY_OUTSIDE},
        edges=Edges([_WHOLE_TABLES], long=[_WHOLE_TABLES]),
        optional=_OUTSIDE,
        rpp=RppGolden(
            {**_WHOLE_TABLES, "rpp_compat": True},
            fault=SHORT_OF_THE_EDGE,
        ),
        subvariants=_SAMPLERS,
        tolerance=FLOAT32,
    ),
)

CASES = tuple(dataclasses.replace(case, formats=SIGNED_TOO) for case in _CASES)
