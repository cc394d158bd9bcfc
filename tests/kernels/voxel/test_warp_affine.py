"""The warp of volumes against SciPy, and each back end against the interpreter, between guard pages."""

import numpy as np
import pytest
from scipy import ndimage

import augprim as ap
import cuda_runners
import host_cpus
import nvrtc
import seeded_calls
from augprim import cuda, debug
from augprim.voxel import warp_affine

MODES = {"constant": "grid-constant", "replicate": "nearest", "reflect": "reflect", "reflect101": "mirror"}
IDENTITY = np.eye(3, 4).ravel()
TURN = (0.9, -0.4, -0.2, 1.3, 0.35, 1.1, -0.3, -0.6, 0.3, 0.2, 0.8, 0.4)
EXTENTS = [(5, 7, 33), (0, 4, 4), (1, 1, 1), (9, 18, 1), (1, 2, 19), (3, 1, 2)]
SIZES = [(18, 17, 50), (2, 2, 2), (2, 3, 4), (3, 9, 3), (1, 1, 16), (4, 2, 1)]


def noise(shape, dtype="f4", seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return rng.uniform(-100, 100, shape).astype(dtype)
    return rng.integers(0, 2 if dtype.kind == "b" else 256, (*shape, dtype.itemsize), np.uint8).view(dtype)[..., 0]


def one(volume, **parameters):
    return warp_affine(ap.batch([volume], layout=f"PLN{len(volume)}"), **parameters).tensors[0]


def by_scipy(volume, affine, size, displacement, order, border, fill):
    rows = np.reshape(affine, (3, 4))[::-1]
    from_middle = np.indices(size).reshape(3, -1) - (np.array(size)[:, None] - 1) / 2
    where = rows[:, 2::-1] @ from_middle + rows[:, 3:] + (np.array(volume.shape[1:])[:, None] - 1) / 2
    where = where.reshape(3, *size)
    if displacement is not None:
        where += [ndimage.zoom(d, np.divide(size, d.shape), float, order=1, mode="nearest") for d in displacement[::-1]]
    if border == "reflect101" and not order:  # within a voxel of the far face, SciPy rounds before it mirrors
        for along, side in zip(where, volume.shape[1:], strict=True):
            along[along % (2 * side - 2) == side - 0.5] -= 1
    return np.stack([ndimage.map_coordinates(v, where, float, order, MODES[border], fill) for v in volume])


@pytest.mark.parametrize("border", MODES)
def test_it_agrees_with_scipy(border):
    volume, size, shifts = noise((4, 9, 14, 21)), (17, 20, 45), noise((3, 3, 4, 5), seed=1) / 30
    got = one(volume, affine=TURN, size=size, displacement=shifts, border=border, fill_value=-7.5)
    np.testing.assert_allclose(got, by_scipy(volume, TURN, size, shifts, 1, border, -7.5), rtol=0, atol=3e-3)


@pytest.mark.parametrize("border", MODES)
def test_nearest_rounds_halves_as_scipy_does(border):
    """Float32 holds these positions exactly, and many are halves."""
    labels, size, affine = noise((1, 5, 6, 7), "u1"), (17, 17, 33), (1, 0.5, 0, 0.5, -0.25, 1.5, 0, 0, 0, 0.5, 1, -1)
    shifts = np.rint(noise((3, 2, 3, 5)) / 25)
    for grid in (None, shifts):
        got = one(labels, affine=affine, size=size, displacement=grid, interpolation="nearest", border=border)
        np.testing.assert_array_equal(got, by_scipy(labels, affine, size, grid, 0, border, 0))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "f2"])
def test_other_depths_round_what_scipy_gives(dtype):
    volume, size = noise((1, 6, 7, 20), dtype), (7, 8, 25)
    got = one(volume, affine=TURN, size=size, fill_value=9)
    wanted = by_scipy(volume.astype(float), TURN, size, None, 1, "constant", 9)
    rounding = 2.0**-5 if dtype == "f2" else 0.5
    assert got.dtype == dtype
    np.testing.assert_allclose(got, wanted, rtol=0, atol=rounding + 4e-6 * np.ptp(wanted))


def test_the_grids_corner_nodes_shift_the_corner_voxels_along_x_y_and_z():
    ramps, shifts = np.indices((9, 9, 9), np.float32)[::-1], np.zeros((3, 2, 2, 2))
    shifts[:, 1, 0, 1] = -1, 2, -3
    moved = one(ramps, affine=IDENTITY, displacement=shifts) - ramps
    assert moved[:, 8, 0, 8].tolist() == [-1, 2, -3] and not moved[:, 0].any()
    assert moved[:, 4, 4, 4].tolist() == [-1 / 8, 2 / 8, -3 / 8]


def test_a_scan_and_its_labels_stay_aligned():
    """A scan that holds its own positions says which label each voxel must get."""
    labels = noise((1, 12, 13, 14), "i8") % 3 * 2**40
    same = {"affine": TURN, "size": (11, 15, 19), "displacement": noise((3, 4, 4, 4)) / 50, "border": "replicate"}
    where = one(np.indices(labels.shape[1:], np.float32), **same)
    clear = (abs(where % 1 - 0.5) > 1e-4).all(axis=0)
    got = one(labels, **same, interpolation="nearest")[0]
    np.testing.assert_array_equal(got[clear], labels[0][tuple(np.rint(where).astype(int))][clear])
    assert clear.mean() > 0.99 and set(np.unique(got)) == set(np.unique(labels))


@pytest.mark.parametrize(
    ("dtype", "fill"), [("?", 1), ("i2", -9), ("f2", 0.1), ("f4", 0.1), ("i8", -(2**62) - 1), ("u8", 2**64 - 1)]
)
def test_nearest_keeps_every_bit(dtype, fill):
    size = np.dtype(dtype).itemsize
    volume = noise((1, 3, 4, 20), "?" if dtype == "?" else f"u{size}").view(dtype)  # with NaNs of any payload
    wanted = np.concatenate((volume[..., 1:], np.full((1, 3, 4, 1), fill, dtype)), axis=-1)
    got = one(volume, affine=(1, 0, 0, 1, *IDENTITY[4:]), interpolation="nearest", fill_value=fill)
    assert got.dtype == dtype and got.tobytes() == wanted.tobytes()


def test_a_nan_voxel_reaches_only_what_it_has_weight_in():
    volume = noise((1, 4, 4, 20))
    volume[0, 1, 2, 3], volume[0, 3, 3, 19] = np.nan, np.inf
    np.testing.assert_array_equal(one(volume, affine=IDENTITY), volume)


@pytest.mark.parametrize("border", MODES)
def test_a_position_that_is_not_finite_gives_the_fill(border):
    for shift in (np.nan, np.inf):
        shifts = np.full((3, 1, 1, 1), shift)
        assert (one(noise((4, 3, 4, 5)), affine=TURN, displacement=shifts, border=border, fill_value=3) == 3).all()


def test_a_roi_is_a_crop_and_each_sample_has_its_own_parameters():
    volumes, grids = [noise((1, 6, 7, 30), seed=n) for n in range(2)], [noise((3, n, 3, 2)) / 50 for n in (2, 4)]
    own = {"affine": [TURN, IDENTITY], "displacement": grids, "interpolation": ["bilinear", "nearest"]}
    got = warp_affine(ap.batch(volumes, layout="PLN1"), **own, fill_value=[1, 2], roi=(3, 2, 1, 20, 4, 3))
    for n, volume in enumerate(volumes):
        wanted = one(volume[:, 1:4, 2:6, 3:23], **{name: each[n] for name, each in own.items()}, fill_value=n + 1)
        np.testing.assert_array_equal(got.tensors[n], wanted)


@pytest.mark.parametrize(
    ("dtype", "changes", "message"),
    [
        ("i4", {}, 'takes interpolation="nearest"'),
        ("f8", {"interpolation": "nearest"}, "has dtype float64"),
        ("u1", {"fill_value": 256}, r"fill_value must be in 0\.\.255"),
        ("f4", {"affine": [np.nan] * 12}, "affine must be finite"),
        ("f4", {"displacement": np.zeros((2, 2, 2, 3))}, r"must have the shape \(3, any, any, any\)"),
        ("f4", {"displacement": np.zeros((3, 2, 0, 3))}, "at least one node"),
        ("u1", {"size": (1, 1, 2**24 + 1)}, "the most for this op"),
    ],
)
def test_refusals(dtype, changes, message):
    with pytest.raises(ValueError, match=message):
        one(np.zeros((1, 2, 2, 2), dtype), **{"affine": IDENTITY, **changes})


VARIANTS = [
    ("PLN4", "f4", "bilinear", "constant"),
    ("PKD3", "u1", "bilinear", "reflect"),
    ("PKD5", "f4", "bilinear", "replicate"),
    ("PKD2", "f2", "bilinear", "constant"),
    ("PLN5", "i2", "bilinear", "reflect101"),
    ("PLN1", "u1", "nearest", "constant"),
    ("PKD3", "i8", "nearest", "reflect"),
]


def check_bits(runner, layout, dtype, interpolation, border):
    """The grids are coarse, finer than the result, and wild; so is one matrix."""
    channels, is_packed = int(layout[3:]), layout.startswith("PKD")
    volumes = [noise((*sides, channels) if is_packed else (channels, *sides), dtype) for sides in EXTENTS]
    grids = [noise((3, *nodes)) / 60 for nodes in ((3, 4, 5), (1, 1, 1), (2, 1, 1), (2, 2, 2), (1, 2, 70), (3, 3, 3))]
    grids[3].flat[::5] = np.nan, np.inf, -np.inf, 3e38, -3e9
    affines = [TURN, TURN, IDENTITY / 4, IDENTITY, IDENTITY, np.multiply(TURN, 2.6e38)]
    how = {"affine": affines, "size": SIZES, "interpolation": interpolation, "border": border, "fill_value": 5}
    sources = seeded_calls.guarded(volumes, layout, 0), seeded_calls.guarded(grids, "PLN3", 0)
    cuda_runners.assert_same_bits(
        runner, lambda src, grid, **rest: warp_affine(src, displacement=grid, **rest), *sources, **how
    )


def on(cpu):
    def runner(function, sources, out):
        with host_cpus.on(cpu):
            function(sources, out)

    return runner


@pytest.mark.parametrize(
    ("cpu", "variant"),
    [
        *(("native", variant) for variant in VARIANTS),
        *zip(("v3", "v3-gathers", "v2", "portable", "portable-16-lanes", "v3", "v4-gathers"), VARIANTS, strict=True),
        ("v4-gathers", VARIANTS[0]),
    ],
    ids=str,
)
def test_the_host_gives_the_interpreters_bits(cpu, variant):
    check_bits(on(cpu), *variant)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_cuda_gives_the_interpreters_bits(runner, variant):
    check_bits(runner, *variant)


def test_cuda_takes_more_parameters_than_its_arguments_hold(runner):
    volumes = seeded_calls.guarded([noise((1, 2, 3, 4), seed=n) for n in range(40)], "PLN1", 0)
    cuda_runners.assert_same_bits(runner, warp_affine, volumes, affine=[np.multiply(TURN, n / 20) for n in range(40)])


@pytest.mark.gpu
def test_a_subject_is_the_same_on_the_gpu():
    subject = ap.batch([noise((4, 155, 240, 240))], layout="PLN4")
    for grid in (None, noise((3, 7, 7, 7)) / 20):
        how = {"affine": TURN, "size": (128, 128, 128), "displacement": grid}
        np.testing.assert_array_equal(
            warp_affine(subject.gpu(), **how).cpu().tensors[0], warp_affine(subject, **how).tensors[0]
        )


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs NVRTC")
@pytest.mark.parametrize("grid", [None, np.zeros((3, 2, 2, 2))], ids=["affine", "elastic"])
def test_a_subjects_kernel_stays_in_registers(grid):
    with debug.recorded() as kernels:
        one(noise((4, 2, 2, 2)), affine=TURN, displacement=grid)
    _, log = nvrtc.compiled(cuda.source_code(kernels[0]), 90, "--ptxas-options=-v")
    assert " 0 bytes stack frame" in log
