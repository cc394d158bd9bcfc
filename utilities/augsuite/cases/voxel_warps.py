"""The case of the affine and elastic warp of volumes. Its result is a patch for training, of at most 128^3."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from augsuite.cases.case import Case, Edges, Storage, Subvariant, Tolerance
from augsuite.cases.parameters import Draw, Params, PerSample, SampleInfo, Shape, between, each, one_of, shared, whole
from augsuite.references import Array, voxel_warps

_PATCH = 128
_SUBJECT = [("PLN4", "F32")]
_SUMS = 2.0**-21  # seven products and sums in float32, relative to the largest value
# Turns of 10 to 25 degrees about every axis, with a zoom; the last has a mirror and a shear too.
_AFFINES = (
    (0.982, -0.448, -0.212, 2.3, 0.377, 0.981, -0.326, 3.1, 0.322, 0.219, 1.029, -1.4),
    (0.78, 0.29, 0.17, -1.7, -0.25, 0.79, -0.22, 0.6, -0.23, 0.15, 0.81, 1.2),
    (-1.13, 0.21, -0.3, 0.4, 0.33, 1.24, 0.19, -2.6, -0.16, -0.27, 0.92, -0.8),
)
_HALF_TURN = (-1, 0, 0, 0.25, 0, -1, 0, 0.25, 0, 0, -1, 0.25)  # it keeps a thin volume in its frame


def _matrix(scale: float = 1, shift: tuple[float, ...] = (0, 0, 0), order: Shape = (0, 1, 2)) -> tuple[float, ...]:
    return tuple(np.column_stack((scale * np.eye(3)[list(order)], shift)).ravel().tolist())


# Scales; whole and half shifts; swaps of axes; one point; and far outside, also as 16 or 32 bits would wrap it.
_EDGE_AFFINES = (
    *(_matrix(scale) for scale in (2, 0.5, 1, -1)),
    *(_matrix(shift=(step, -step, step)) for step in (1, 0.5)),
    *(_matrix(order=order) for order in ((1, 0, 2), (1, 2, 0))),
    _matrix(0, (0.25, 0.25, 0.25)),
    *(_matrix(shift=shift) for shift in ((65536, 0, 0), (0, -(2**22), 0), (0, 0, 2**33))),
)


def _patch(sample: SampleInfo) -> Shape:
    scales = ((1, 1, 1), (0.8, 1.1, 0.7), (1.2, 0.75, 0.9))[sample.number % 3]
    return tuple(min(max(round(n * scale), 1), _PATCH) for n, scale in zip(sample.region[1:], scales, strict=True))


def _any_affine(rng: np.random.Generator, sample: SampleInfo) -> tuple[float, ...]:
    rows = ([*[between(-1.5, 1.5)] * 3, between(-side / 2, side / 2)] for side in sample.region[:0:-1])
    return tuple(draw.value(rng, sample) for row in rows for draw in row)


def _any_size(rng: np.random.Generator, sample: SampleInfo) -> Shape:
    return tuple(whole(1, side + 3).value(rng, sample) for side in sample.region[1:])


def _grid(rng: np.random.Generator, nodes: Shape, sample: SampleInfo) -> Array:
    """Shifts of up to a twentieth of each side, or of one voxel."""
    reach = np.maximum(np.array(sample.region[:0:-1]) / 20, 1)
    return np.asarray(rng.uniform(-1, 1, (3, *nodes)) * reach[:, None, None, None], np.float32)


def _seeded_grid(choices: tuple[Shape, ...], sample: SampleInfo) -> Array:
    return _grid(np.random.default_rng(sample.number), choices[sample.number % len(choices)], sample)


def _grids(*choices: Shape) -> PerSample:
    return PerSample(functools.partial(_seeded_grid, choices))


def _any_grid(rng: np.random.Generator, sample: SampleInfo) -> Array:
    return _grid(rng, tuple(whole(1, most).value(rng, sample) for most in (5, 9, 40)), sample)


def _position_error(params: Params) -> float:
    """The doubt of a position along each axis, times the largest step between neighbours along it."""
    source, border, fill = params["source"], params.get("border", "constant"), params.get("fill_value", 0)
    if not source.size:
        return 0.0
    steps, largest, has_faces = np.zeros(3), abs(fill), border == "constant"
    for channel in range(len(source)):
        values = source[channel]
        values = np.nan_to_num(values.astype(np.promote_types(values.dtype, np.float32)), copy=False) / 2  # no overflow
        largest = max(largest, 2 * float(values.max()), -2 * float(values.min()))
        for axis in range(3):
            inner, faces = np.diff(values, axis=axis), values.take([0, -1], axis) - fill / 2
            # A region's faces lie anywhere.
            outer = largest if "roi" in params else float(abs(faces).max())
            step = max(float(inner.max(initial=0)), -float(inner.min(initial=0)), outer * has_faces)
            steps[2 - axis] = max(steps[2 - axis], 2 * step)
    doubt = voxel_warps.doubt(source.shape[1:], params["affine"], params["size"], params.get("displacement"), border)
    return float(doubt @ steps + _SUMS * largest)


_INTERPOLATED = Tolerance(
    {"U8": 1, "U16": 1, "I16": 1, "F32": 2.0**-126},
    "a float32 position is off by a few of its last places, times the steepest step between two voxels",
    extra=_position_error,
)
_ELASTIC: Params = {"displacement": _grids((7, 7, 7), (3, 5, 4), (4, 2, 9))}
# One node, one cell, and more nodes than voxels.
_ANY_GRID = {"displacement": Draw(_any_grid, edges=[_grids(nodes) for nodes in ((1, 1, 1), (2, 2, 2), (11, 1, 45))])}
_OWN_SIZE = PerSample(lambda sample: tuple(max(side, 1) for side in sample.region[1:]))


def case(further: Callable[..., Subvariant], labels: Callable[..., Subvariant], moved: Tolerance) -> Case:
    """The arguments make a sub-variant on a volume's middle and one on its label map, and judge moved values."""
    return Case(
        201,
        "warp_affine",
        "geometric_augmentations",
        _INTERPOLATED,
        voxel_warps.warp_affine,
        footprint=voxel_warps.footprint,
        params={"affine": each(*_AFFINES), "size": PerSample(_patch)},
        subvariants=(
            Subvariant(featured=_SUBJECT),
            replace(further("nearest", interpolation="nearest"), tolerance=moved),
            Subvariant("elastic", _ELASTIC, fuzz=_ANY_GRID, title="elastic", featured=_SUBJECT),
            labels(interpolation="nearest", **_ELASTIC),
        ),
        optional={"displacement": None, "border": "constant", "fill_value": 0},
        fuzz={
            "affine": Draw(_any_affine, edges=_EDGE_AFFINES),
            "size": Draw(_any_size, edges=(_OWN_SIZE, (1, 1, 1), (3, 18, 35))),
            "border": shared(one_of("constant", *voxel_warps.BORDERS)),
            "fill_value": shared(one_of(0, 0, 7, 255)),
        },
        edges=Edges(long=[{"affine": _HALF_TURN, "size": _OWN_SIZE}]),
        storage=Storage(tables=("displacement",)),
    )
