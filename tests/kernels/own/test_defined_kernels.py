"""The code of users' ops: windows and samples on every back end, fusion, and the same code as our own ops get."""

import numpy as np
import pytest

import augprim as ap
import cuda_runners
import nvrtc
import seeded_calls
from augprim import cuda, debug, expr, host
from augprim.batches.formats import depth_of
from augprim.compiler.kernel.window_filters import BORDERS, Neighbourhood
from cuda_runners import pictures
from own_ops import bilateral, dim

RUNNERS = [pytest.param(lambda function, *args: function(*args), id="host"), *cuda_runners.RUNNERS]
SIZES = [(1, 1), (2, 5), (7, 3), (19, 37), (5, 700)]
everywhere = pytest.mark.parametrize("runner", RUNNERS)


def levels(sample, layout):
    depth = depth_of(sample.dtype)
    return (np.moveaxis(sample, 0, -1 if "PLN" in layout else 0).astype(float) - depth.black) * (255 / depth.span)


def shifted(src, dx, dy, border="replicate"):
    reach = max(abs(dx), abs(dy))
    padded = np.pad(src, ((reach, reach), (reach, reach), (0, 0)), BORDERS[border])
    return padded[reach + dy :, reach + dx :][: src.shape[0], : src.shape[1]]


def results(runner, op, *sources, **parameters):
    with debug.recorded():
        like = op(*sources, **parameters)
    out = seeded_calls.guarded([np.ones_like(sample) for sample in like], like.layout, 1)
    runner(lambda sources, out: op(*sources, **parameters, out=out), sources, out)
    return [levels(sample, out.layout) for sample in out]


@everywhere
@pytest.mark.parametrize(
    ("layout", "depth", "within"), [("PKD3", "U8", 0.501), ("PLN3", "F32", 1e-3), ("PLN1", "I8", 0.501)]
)
def test_a_bilateral_filter_agrees_with_float64(runner, layout, depth, within):
    source, sigmas = pictures(SIZES, layout, depth), [10, 30, 60, 120, 200]
    found = results(runner, bilateral, source, sigma_space=1.5, sigma_color=sigmas)
    for got, sample, sigma in zip(found, source, sigmas, strict=True):
        src, total, weights = levels(sample, layout), 0, 0
        for dx, dy in np.mgrid[-2:3, -2:3].reshape(2, -1).T:
            other = shifted(src, dx, dy)
            distance = np.abs(other - src).sum(axis=2, keepdims=True)
            weight = np.exp(-(distance**2) / (2 * sigma**2) - (dx**2 + dy**2) / (2 * 1.5**2))
            total, weights = total + weight * other, weights + weight
        np.testing.assert_allclose(got, total / weights, rtol=0, atol=within)


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs NVRTC")
def test_a_window_is_a_stage_that_nvrtc_compiles():
    with debug.recorded() as kernels:
        bilateral(pictures([(9, 9)]))
    assert isinstance(kernels[0].stage, Neighbourhood) and kernels[0].stage_is_output
    assert nvrtc.compiled(cuda.source_code(kernels[0]))[1] == ""


@everywhere
@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("reach", [15, 16], ids=["stage", "gathers"])
def test_neighbours_follow_the_border(runner, border, reach):
    @ap.define
    def far(src):
        return (src.near(reach, -1, border) + 2 * src.near(0, 3, border) + src.near(-2, -reach, border)) / 4

    source = pictures(SIZES)
    for got, sample in zip(results(runner, far, source), source, strict=True):
        parts = (shifted(sample.astype(float), *at, border) for at in ((reach, -1), (0, 3), (0, 3), (-2, -reach)))
        np.testing.assert_array_equal(got, np.rint(sum(parts) / 4))


@ap.define(gives="PLN1")
def noisy_edges(src, *, gain=0.7, seed=None):
    edge = expr.maximum(*abs(src.near(1, 0) - src.near(-1, 1))) * gain
    return expr.where((src.x + src.y) % 3 == 0, edge + 9 * expr.normal(seed, "pixel"), src.width - src.x)


@ap.define(gives="PKD3")
def coloured(src):
    return src.near(1, 1), 255 - src, src.y


@ap.define
def guided(src, guide):
    return sum(other * (sum(guide.near(dx, dy)) > 380) for dx, dy, other in src.window(1)) / 9


@ap.define
def double_vision(src):
    one = src.sample(src.x * 0.9 + src.y * 0.2 - 3, src.y + 0.3, border="constant")
    return (one + src.sample(src.x + 2.5, src.y * 0.8 - src.x * 0.1, border="constant")) / 2


@ap.define
def displaced(src, *, amount=0.02):
    corner = src.sample(0, 0, "nearest")
    return src.sample(src.x + src.near(1, 0)[0] * amount, src.y, border="reflect101") - corner / 4


@ap.define
def median_by_choices(src):
    values = [other for _, _, other in src.window(2)]
    for turn in range(len(values)):
        for n in range(turn % 2, len(values) - 1, 2):
            a, b = values[n : n + 2]
            values[n : n + 2] = expr.where(a < b, a, b), expr.where(a < b, b, a)
    return values[12]


@ap.define
def left_kept(src):
    return expr.where(src.x > 3, src.sample(src.y, src.x, "nearest") / 2, src)


@ap.define
def plain(src, *, level=7.0):
    return level


@everywhere
@pytest.mark.parametrize(
    ("op", "layout", "depth", "keywords"),
    [
        (noisy_edges, "PKD3", "F16", {"seed": 3, "dtype": "U8"}),
        (
            coloured,
            "PLN1",
            "U8",
            {"dtype": "F16", "roi": [(0, 0, 1, 1), (1, 0, 3, 2), (0, 1, 3, 5), *[(2, 1, 30, 4)] * 2]},
        ),
        (guided, "PLN3", "U8", {"layout": "PKD3"}),
        (double_vision, "PKD3", "U8", {}),
        (double_vision, "PLN3", "U8", {}),
        (displaced, "PKD3", "F32", {}),
        (median_by_choices, "PLN1", "U8", {}),
        (left_kept, "PKD3", "U8", {}),
        (plain, "PKD3", "U8", {"level": [1, 2, 3, 4, 5]}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_back_ends_give_the_interpreters_bits(runner, op, layout, depth, keywords):
    sources = [pictures(SIZES, layout, depth, seed) for seed in range(2 if op is guided else 1)]
    cuda_runners.assert_same_bits(runner, op, *sources, **keywords)


@everywhere
@pytest.mark.parametrize("head", [bilateral, noisy_edges, ap.image.gaussian_filter], ids=lambda op: op.__name__)
def test_defined_ops_fuse_with_ours(runner, head):
    keywords = {bilateral: {"radius": 1}, noisy_edges: {"seed": 1}}.get(head, {"kernel_size": 3, "std_dev": 1})

    def chain(images, out=None):
        flipped = ap.image.flip(head(images, **keywords), horizontal=[True, False, True], vertical=[False, True, True])
        return ap.image.brightness(dim(flipped, share=[0.1, 0.2, 0.3]), alpha=1.2, beta=7, out=out)

    source = pictures([(1, 1), (45, 600), (70, 19)])
    with debug.interpreted():
        expected = chain(source)
    with debug.recorded():
        assert [each.ops for each in ap.fuse(chain).passes(source)] == [(head.__name__, "flip", "dim", "brightness")]
    for got, wanted in zip(results(runner, ap.fuse(chain), source), expected, strict=True):
        np.testing.assert_array_equal(got, levels(wanted, expected.layout))


@pytest.mark.parametrize("depth", ["U8", "I8", "F16", "F32"])
@pytest.mark.parametrize(("layout", "out_layout"), seeded_calls.LAYOUT_PAIRS)
def test_a_defined_brightness_is_the_same_code_as_ours(layout, out_layout, depth):
    gain, offset = expr.number(1, low=0, high=20), expr.number(0, low=-255, high=255)

    @ap.define
    def brightness(src, *, alpha=gain, beta=offset):
        return alpha * src + beta

    with debug.recorded() as kernels:
        for op in (brightness, ap.image.brightness):
            op(pictures([(4, 5)], layout, depth), layout=out_layout)
    theirs, ours = kernels
    assert theirs is not ours and theirs.text == ours.text
    assert host.source_code(theirs) == host.source_code(ours) and cuda.source_code(theirs) == cuda.source_code(ours)
