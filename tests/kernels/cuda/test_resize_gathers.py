"""Resizes whose gathers are tuned to their steps: which pieces take them, and that the results stay right."""

import itertools

import numpy as np
import pytest

import augprim as ap
import nvrtc
import seeded_calls
from augprim import cuda, debug
from augprim.cuda.launch.launches import tables_of
from augprim.cuda.tiles.schedule import schedule_of
from cuda_runners import pictures

# Pairs of an input's shape and an output's: several tiles each way, inputs smaller than a footprint, and long ones.
SPARSE = [((64, 852), (19, 270)), ((40, 37), (13, 11)), ((3, 3), (1, 1)), ((3, 2500), (1, 9)), ((900, 4), (290, 1))]
HALVING = [((38, 601), (19, 300)), ((21, 23), (13, 10)), ((2, 2), (1, 1)), ((2, 2500), (1, 1250)), ((300, 2), (151, 1))]
OTHERS = [((9, 11), (21, 35)), ((1, 9), (3, 2)), ((9, 700), (9, 5))]
TUNED = [
    pytest.param(interpolation, depth, cases, id=f"{interpolation}-{depth}-{'sparse' if cases is SPARSE else 'half'}")
    for interpolation, depth, cases in [
        *itertools.product(("nearest", "bilinear"), ("U8", "F32"), (SPARSE, HALVING)),
        ("bicubic", "U8", SPARSE),
        ("bicubic", "F32", SPARSE),
        ("bicubic", "F32", [HALVING[0], *HALVING[2:4]]),
    ]
]


def resizing(cases, interpolation, depth):
    """Make pictures whose regions have the cases' shapes, and a call. Every other region is a whole picture."""
    margins = [(n % 2 * 3, n % 2 * 2) for n in range(len(cases))]
    shapes = [(h + 2 * y, w + 2 * x) for ((h, w), _), (x, y) in zip(cases, margins, strict=True)]
    keywords = {
        "size": [size for _, size in cases],
        "roi": [(x, y, w, h) for ((h, w), _), (x, y) in zip(cases, margins, strict=True)],
        "mirror": [n % 3 == 1 for n in range(len(cases))],
        "interpolation": interpolation,
    }
    return pictures(shapes, "PKD3", depth), lambda src, out=None: ap.image.resize_crop_mirror(src, **keywords, out=out)


def launched(call, images):
    kernels = []

    def prepare(kernel, work, device):
        kernels.extend(each for each, _ in tables_of(kernel, work, 1))
        return lambda *arguments: None

    with debug.backend(prepare):
        call(images)
    return kernels


def results(runner, call, images):
    """Return the runner's samples, and the interpreter's."""
    with debug.interpreted():
        expected = call(images)
    out = seeded_calls.guarded([np.full_like(sample, 77) for sample in expected], expected.layout, 1)
    runner(lambda sources, out: call(*sources, out=out), [images], out)
    return [np.array(sample) for sample in out], list(expected)


@pytest.mark.parametrize(("interpolation", "depth", "cases"), TUNED)
def test_a_tuned_kernel_gives_the_interpreters_result(runner, interpolation, depth, cases):
    images, call = resizing(cases * 2, interpolation, depth)
    if depth == "F32":
        images.tensors[0][5::7, 3::11, 1] = images.tensors[1][::5, ::6] = np.nan
    assert [schedule_of(kernel).tuning is not None for kernel in launched(call, images)] == [True]
    got, wanted = (np.concatenate([s.ravel() for s in each]).astype(float) for each in results(runner, call, images))
    if depth == "U8":
        assert np.abs(got - wanted).max() <= 1
        assert np.count_nonzero(got - wanted) < got.size / 64
    else:
        assert np.isnan(wanted).any()
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6)


@pytest.mark.parametrize(("interpolation", "depth", "cases"), TUNED)
def test_the_bits_do_not_depend_on_the_batch(runner, interpolation, depth, cases):
    images, call = resizing(cases, interpolation, depth)
    mixed, mixed_call = resizing(cases + OTHERS, interpolation, depth)
    tuned = [schedule_of(kernel).tuning is not None for kernel in launched(mixed_call, mixed)]
    assert tuned == ([False] if interpolation != "bicubic" else [False, True, False][: 2 + (depth == "U8")])
    got, wanted = results(runner, mixed_call, mixed)
    for among_others, alone in zip(got, results(runner, call, images)[0], strict=False):
        np.testing.assert_array_equal(among_others, alone)
    for sample, right in zip(got, wanted, strict=True):
        np.testing.assert_allclose(sample.astype(float), right, rtol=0, atol=1 if depth == "U8" else 1e-6)


def test_a_nan_without_weight_does_not_spread(runner):
    images = pictures([(12, 120)], "PKD3", "F32")
    centres = images.tensors[0][1::3, 1::3].copy()
    images.tensors[0][::3] = images.tensors[0][:, 2::3] = np.nan

    def call(src, out=None):
        return ap.image.resize(src, size=(4, 40), interpolation="bicubic", out=out)

    np.testing.assert_array_equal(results(runner, call, images)[0][0], centres)


def chain(images, out=None):
    resized = ap.image.resize(images, size=[size for _, size in SPARSE], interpolation="bicubic")
    flipped = ap.image.flip(resized, horizontal=True, vertical=[True, False, True, True, False])
    return ap.image.color_twist(flipped, hue=40, saturation=1.3, layout="PLN3", out=out)


@pytest.mark.parametrize("depth", ["U8", "F32"])
def test_a_fused_sparse_bicubic_gives_the_bits_of_its_steps(runner, depth):
    images, fused = pictures([shape for shape, _ in SPARSE], "PKD3", depth), ap.fuse(chain)
    assert [schedule_of(kernel).tuning is not None for kernel in launched(fused, images)] == [True]
    for at_once, in_steps in zip(results(runner, fused, images)[0], results(runner, chain, images)[0], strict=True):
        np.testing.assert_array_equal(at_once, in_steps)


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs the nvidia-cuda-nvrtc-cu12 wheel")
@pytest.mark.parametrize(("interpolation", "depth", "cases"), TUNED)
def test_a_tuned_kernel_fits_its_registers(interpolation, depth, cases):
    images, call = resizing(cases, interpolation, depth)
    kernels = launched(call, images)
    if interpolation == "bicubic":
        kernels += launched(ap.fuse(chain), pictures([shape for shape, _ in SPARSE], "PKD3", depth))
    for kernel in kernels:
        assert nvrtc.compiled(cuda.source_code(kernel), 90, "--ptxas-options=--warn-on-local-memory-usage")[1] == ""
