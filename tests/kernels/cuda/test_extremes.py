"""Work that is far from the usual: in its sizes, its values, or in what no image op asks for."""

import dataclasses

import numpy as np
import pytest

import augprim as ap
import toy_ops
from augprim import backends, debug
from augprim.batches.formats import F16, F32, U8, Format
from augprim.calls import regions
from augprim.compiler import tracer
from augprim.compiler.kernel.resize_filters import Filter
from augprim.compiler.kernel.work import Work
from cuda_runners import pictures


def assert_as_interpreted(runner, function, sources, out, limit=0):
    expected = ap.batch(out)
    with debug.interpreted():
        function(sources, expected)
    runner(function, sources, out)
    for got, wanted in zip(out, expected, strict=True):
        np.testing.assert_allclose(got.astype(np.float64), wanted, rtol=0, atol=limit)


def launching(kernel, change=lambda work: work):
    def function(sources, out):
        *views, target = (regions.whole(batch._placement) for batch in (*sources, out))
        work = change(Work(np.arange(len(out)), target, tuple(views)))
        backends.prepare(kernel, work, out.device)(tuple(batch._base for batch in (*sources, out)), b"", 1)

    return function


def test_many_small_samples_with_more_parameters_than_fit_the_arguments(runner):
    rng = np.random.default_rng(0)
    sizes = [(150, 531), *rng.integers(1, 6, (400, 2))]
    alpha = rng.uniform(0, 2, len(sizes))

    def function(sources, out):
        ap.image.brightness(*sources, alpha=alpha, beta=alpha * 9, out=out)

    assert_as_interpreted(runner, function, [pictures(sizes)], pictures(sizes, seed=1))


@pytest.mark.parametrize(("layout", "depth", "limit"), [("PKD3", "U8", 1), ("PLN3", "F32", 2e-6)])
def test_windows_wider_than_shared_memory(runner, layout, depth, limit):
    sizes = [(1, 1), (9, 7), (2, 40), (2, 3), (300, 700)]
    source = pictures([(20, 5000), (11, 3001), (5, 4000), (3000, 5), (2, 2)], layout, depth)

    def function(sources, out):
        ap.image.resize(*sources, size=sizes, interpolation="lanczos", layout="PKD3", out=out)

    assert_as_interpreted(runner, function, [source], pictures(sizes, "PKD3", depth), limit)


@pytest.mark.parametrize("filter_", [Filter(0.5), Filter(1), Filter(2, lambda t: 2.5 - abs(t), antialias=True)])
def test_a_negative_step_mirrors(runner, filter_):
    inputs, outputs = np.array([(40, 900), (33, 21), (5, 5)]), np.array([(17, 301), (70, 90), (5, 5)])
    format_ = Format("PKD3", U8)
    kernel, _ = tracer.trace(lambda src: src.resized(filter_, "size"), {"src": format_}, format_, {})
    axes = filter_.axes(inputs[:, ::-1], outputs[:, ::-1], inputs[:, ::-1] - 1)
    for name in ("first", "centre"):
        axes[name] += axes["step"] * (outputs[:, ::-1] - 1)
    axes["step"] *= -1
    function = launching(kernel, lambda work: dataclasses.replace(work, axes=axes))
    assert_as_interpreted(runner, function, [pictures(inputs)], pictures(outputs), filter_.taps != 1)


def test_inputs_of_different_formats_and_sizes_to_one_channel(runner):
    def grey(src, mask, stamp):
        red, green, blue = src
        return (red + green * 2 + blue) * next(iter(mask)) / 1020 + list(stamp.at(red, blue * 0.1))[2] * 0.1

    formats = {"src": Format("PKD3", U8), "mask": Format("PLN1", F32), "stamp": Format("PLN3", F16)}
    kernel, _ = tracer.trace(grey, formats, Format("PLN1", U8), {})
    sizes = [(37, 203), (1, 1)]
    sources = [pictures(sizes), pictures(sizes, "PLN1", "F32", seed=1), pictures([(9, 99)] * 2, "PLN3", "F16")]
    assert_as_interpreted(runner, launching(kernel), sources, pictures(sizes, "PLN1"))


def test_moved_halves_keep_their_bits(runner):
    every = np.arange(2**16, dtype=np.uint16).reshape(1, 256, 256)
    source, out = (ap.batch([bits.view(F16)], "PLN1") for bits in (every, ~every))
    runner(lambda sources, out: toy_ops.flipped(*sources, across=True, out=out), [source, source], out)
    np.testing.assert_array_equal(out.tensors[0].view(np.uint16), every[..., ::-1])


def test_a_nan_spreads_no_further_than_its_taps(runner):
    source = pictures([(40, 40)], "PLN1", "F32")
    source.tensors[0][0, 20, 20] = np.nan

    def function(sources, out):
        ap.image.resize(*sources, size=(31, 31), interpolation="bicubic", out=out)

    assert_as_interpreted(runner, function, [source], pictures([(31, 31)], "PLN1", "F32"), 2e-6)


def test_levels_saturate_and_round_ties_to_even(runner):
    values = np.array([np.nan, np.inf, -np.inf, 1e30, -1e30, *(np.arange(-4, 516) / 510)], F32).reshape(1, 1, -1)
    out = ap.batch([np.full(values.shape, 77, U8)], "PLN1")

    def function(sources, out):
        ap.image.brightness(*sources, dtype="U8", out=out)

    assert_as_interpreted(runner, function, [ap.batch([values], "PLN1")], out)
