"""The reduction and histogram schedules of every back end give what NumPy does, and touch only their own bytes."""

import dataclasses
import functools
import itertools
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import numpy as np
import pytest

import augprim as ap
import nvrtc
import seeded_calls
from augprim import cuda, debug, host
from augprim.batches.formats import DEPTHS, F32, USUAL_DEPTHS, USUAL_LAYOUTS
from augprim.calls.array_parameters import lookup
from augprim.calls.op import planned_by
from augprim.calls.ops.statistics import SummarisedOp
from augprim.compiler import interpreter
from augprim.compiler.kinds.histogram import Counts
from augprim.compiler.kinds.reduction import Reduction
from augprim.host.llvm import cpu_target

OPS = ("sum", "min", "max", "mean", "stddev")
VARIANTS = list(itertools.product(OPS, USUAL_LAYOUTS, USUAL_DEPTHS))
# Each step of the CUDA code in each layout, with the depths taking turns.
FEW = [
    (op, layout, ("U8", "I8")[(m + n) % 2])
    for m, op in enumerate(("max", "stddev"))
    for n, layout in enumerate(USUAL_LAYOUTS)
]
FEW += [("sum", "PKD3", "I8"), ("min", "PKD3", "U8"), ("min", "PLN1", "F16"), ("mean", "PLN3", "F16")]
FEW += [("max", "PLN3", "F32"), ("stddev", "PKD3", "F32")]
SIZES = [(1, 1), (0, 5), (3, 0), (2, 5), (1, 16), (3, 32), (5, 47), (2, 96), (7, 129), (3, 200), seeded_calls.LARGE]
CPUS = {
    "x86-64-v2": ("sse4.2", cpu_target.x86_level("x86-64-v2")),
    "x86-64-v4": ("avx512vl", cpu_target.x86_level("x86-64-v4")),
    "portable-16-lanes": (None, dataclasses.replace(cpu_target.current(), lanes=16, x86_intrinsics=False)),
}


def run_on(prepare):
    def run(function, sources, out):
        with debug.backend(prepare):
            function(sources, out)

    return run


def planes_of(image, layout, roi=None):
    planes = image.transpose(2, 0, 1) if layout == "PKD3" else image
    return planes if roi is None or not planes.size else planes[:, roi[1] : roi[1] + roi[3], roi[0] : roi[0] + roi[2]]


def statistic(op, planes, mean=None):
    groups = [*planes, planes] if len(planes) == 3 else [planes]
    ends = (np.inf, -np.inf) if planes.dtype.kind == "f" else (np.iinfo(planes.dtype).max, np.iinfo(planes.dtype).min)
    if op in ("min", "max"):
        return np.array([getattr(group, op)(initial=ends[op == "max"]) for group in groups])
    if op == "sum":
        return np.array([g.sum(dtype=np.float64).astype(F32) if g.dtype.kind == "f" else g.sum() for g in groups])
    if not planes.size:
        return np.full(len(groups), np.nan, F32)
    means = [group.mean(dtype=np.float64) for group in groups] if mean is None else mean
    if op == "mean":
        return np.array(means, F32)
    return np.array([np.sqrt(np.mean((g.astype(float) - m) ** 2)) for g, m in zip(groups, means, strict=True)], F32)


def equalized(planes):
    def spread(levels):
        up_to = np.bincount(levels.ravel(), minlength=256).cumsum()
        lowest = up_to[np.argmax(up_to > 0)]
        return levels if lowest == levels.size else np.rint(255 * (up_to[levels] - lowest) / (levels.size - lowest))

    if len(planes) == 1:
        return spread(planes)
    red, green, blue = planes.astype(int)
    fine = 299 * red + 587 * green + 114 * blue
    cr, cb = (np.clip(np.rint((1000 * c - fine) / span), -128, 127) for c, span in ((red, 1402), (blue, 1772)))
    luma = spread(np.rint(fine / 1000).astype(int))
    red, blue = luma + 1.402 * cr, luma + 1.772 * cb
    return np.clip([red, (luma - 0.299 * red - 0.114 * blue) / 0.587, blue], 0, 255)


def trial_inputs(layout, depth):
    """Samples whose ranges differ, with extremes that occur once; whole and then cut."""
    rng = np.random.default_rng(5)
    for cut in (False, True):
        images = []
        for size in SIZES:
            levels = np.clip(rng.normal(rng.uniform(90, 160, 3), 18, (*size, 3)), 0, 255).round()
            stored = {"U8": levels, "I8": levels - 128}.get(depth, levels / 100 - 1).astype(DEPTHS[depth].dtype)
            images.append(stored if layout == "PKD3" else stored.transpose(2, 0, 1)[: int(layout[-1])])
        rois = [(w // 5, h // 3, w - w // 5 - w // 7, h - h // 3) if cut else None for h, w in SIZES]
        regions = [planes_of(image, layout, roi) for image, roi in zip(images, rois, strict=True)]
        yield seeded_calls.guarded(images, layout, cut), rois if cut else None, regions


def check_reduction(run, op, layout, depth):
    for source, roi, regions in trial_inputs(layout, depth):
        given = {"mean": [3.0, -1.0, 0.5, 100.0][: 1 if layout == "PLN1" else 4]} if op == "stddev" and roi else {}
        expected = [statistic(op, region, **given) for region in regions]
        out = seeded_calls.guarded([np.full_like(row, 77) for row in expected], None, 0)
        function = functools.partial(getattr(ap.image, f"tensor_{op}"), roi=roi, **given)
        run(lambda sources, out, function=function: function(*sources, out=out), [source], out)
        # Sums in float64 differ by their order, which can move the rounding to float32 by one place.
        np.testing.assert_allclose(
            list(out), expected, rtol=1.2e-7 if out.dtype == F32 and op not in ("min", "max") else 0
        )


def check_equalization(run, layout, out_layout):
    for source, roi, regions in trial_inputs(layout, "U8"):
        shapes = [(*r.shape[1:], 3) if out_layout == "PKD3" else r.shape for r in regions]
        out = seeded_calls.guarded([np.full(shape, 77, np.uint8) for shape in shapes], out_layout, 0)
        function = functools.partial(ap.image.histogram_equalize, roi=roi, layout=out_layout)
        run(lambda sources, out, function=function: function(*sources, out=out), [source], out)
        for got, region in zip(out, regions, strict=True):
            # The reference is not rounded, and float32 is within 1e-4 of it.
            np.testing.assert_allclose(planes_of(got, out_layout), equalized(region), rtol=0, atol=0.5001)


def kernels_of(op, layout, depth):
    with debug.recorded() as kernels:
        op(ap.batch([seeded_calls.picture(np.random.default_rng(0), (4, 5), layout, depth)], layout))
    return kernels


@pytest.mark.parametrize("prepare", [host.prepare, interpreter.prepare], ids=["host", "interpreter"])
@pytest.mark.parametrize(("op", "layout", "depth"), VARIANTS)
def test_reductions(prepare, op, layout, depth):
    check_reduction(run_on(prepare), op, layout, depth)


@pytest.mark.parametrize("prepare", [host.prepare, interpreter.prepare], ids=["host", "interpreter"])
@pytest.mark.parametrize("layouts", seeded_calls.LAYOUT_PAIRS, ids="-".join)
def test_equalization(prepare, layouts):
    check_equalization(run_on(prepare), *layouts)


@pytest.mark.parametrize("name", CPUS)
def test_other_cpus(name):
    needs, cpu = CPUS[name]
    if needs and not llvm.get_host_cpu_features().get(needs):
        pytest.skip(f"this CPU has no {needs}")
    run = run_on(functools.partial(host.prepare, target=cpu))
    for variant in FEW[::3] + FEW[-4::3]:
        check_reduction(run, *variant)
    check_equalization(run, "PKD3", "PLN3")


@pytest.mark.parametrize("cpu", [cpu_target.AARCH64, cpu_target.x86_level("x86-64-v4")], ids=lambda cpu: cpu.cpu)
def test_other_targets_compile(cpu):
    for op in (ap.image.tensor_stddev, ap.image.histogram_equalize):
        assert "finish:" in host.assembly(kernels_of(op, "PKD3", "U8")[0], cpu)


@pytest.mark.parametrize(("op", "layout", "depth"), FEW)
def test_cuda_reductions(runner, op, layout, depth):
    check_reduction(runner, op, layout, depth)


@pytest.mark.parametrize("layout", USUAL_LAYOUTS)
def test_cuda_equalization(runner, layout):
    check_equalization(runner, layout, layout)


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs the nvidia-cuda-nvrtc-cu12 wheel")
@pytest.mark.parametrize(
    ("op", "layout", "depth", "architecture"),
    [
        ("tensor_stddev", "PKD3", "U8", 90),
        ("tensor_min", "PLN3", "I8", 75),
        ("tensor_stddev", "PLN3", "F32", 90),
        ("histogram_equalize", "PKD3", "U8", 90),
    ],
)
def test_nvrtc_has_no_warning_and_no_array_in_local_memory(op, layout, depth, architecture):
    source = cuda.source_code(kernels_of(getattr(ap.image, op), layout, depth)[0])
    cubin, log = nvrtc.compiled(source, architecture, "--ptxas-options=--warn-on-local-memory-usage")
    assert cubin.startswith(b"\x7fELF")
    assert log == ""


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("roi", [None, (1, 0, 4199, 4200)])
def test_a_large_white_image_overflows_nothing(device, roi):
    white = ap.as_batch([np.full((1, 4200, 4200), 255, np.uint8)], "PLN1", device=device)
    assert ap.image.tensor_sum(white, roi=roi).cpu().tensors[0] == 255 * 4200 * (4199 if roi else 4200) > 2**32
    assert ap.image.tensor_stddev(white, roi=roi).cpu().tensors[0] == 0
    about_mean = ap.image.tensor_stddev(white, mean=ap.image.tensor_mean(white), roi=roi)
    assert about_mean.cpu().tensors[0] == 0
    assert (ap.image.histogram_equalize(white, roi=roi).cpu().tensors[0] == 255).all()


def test_a_tall_column_beside_a_large_image_overflows_nothing():
    large, tall = np.zeros((1, 4000, 4000), np.uint8), np.full((1, 200_000, 2), 255, np.uint8)
    roi = [(0, 0, 4000, 4000), (0, 0, 1, 200_000)]
    assert ap.image.tensor_stddev(ap.as_batch([large, tall], "PLN1"), roi=roi).tensors[1] == 0


def test_the_table_is_rounded_exactly_at_and_beside_ties_for_any_count():
    rng = np.random.default_rng(7)
    unit = np.exp(rng.uniform(0, np.log(2**31 // 510), 20_000)).astype(int)
    above = unit * (2 * rng.integers(0, 255, len(unit)) + 1) + rng.integers(-1, 2, len(unit))
    counts = Counts(level=0, up_to=above + 1, lowest=1, pixels=510 * unit + 1)
    kernel = kernels_of(ap.image.histogram_equalize, "PLN1", "U8")[0]
    (entries,) = interpreter.evaluate([kernel.entry], lambda leaf: getattr(counts, leaf.value))
    np.testing.assert_array_equal(entries, np.rint(above / (2 * unit)))


def test_flat_floats_have_no_deviation_and_extremes_pass_nan_over():
    image = np.tile(np.array([0.1, 1e4 / 3, -0.7], F32), (300, 301, 1))
    assert not ap.image.tensor_stddev(image)[:3].any()
    image[0, 0] = image[-1, -1] = np.nan
    np.testing.assert_array_equal(ap.image.tensor_max(image), image[1, 1, [0, 1, 2, 1]])
    assert np.isnan(ap.image.tensor_mean(image)).all()


def test_neither_the_thread_count_nor_other_callers_change_a_result():
    rng = np.random.default_rng(6)
    images = [(rng.standard_normal((500, 400, 3)) * 1e18).astype(F32) for _ in range(4)]
    # What is left when the large values cancel is the rounding, which shows the order of the sums.
    images = [np.concatenate((image, -image[::-1])) for image in images]
    before = ap.get_num_threads()
    try:
        ap.set_num_threads(1)
        alone = list(map(ap.image.tensor_sum, images))
        ap.set_num_threads(3)
        with ThreadPoolExecutor(4) as callers:
            np.testing.assert_array_equal(list(callers.map(ap.image.tensor_sum, images * 5)), alone * 5)
    finally:
        ap.set_num_threads(before)


def test_a_reduced_expression_feeds_a_map(runner):
    def peak(src):
        return Reduction.of("max", abs(src.unscaled.args[0]), (src.format,), F32)

    @planned_by(SummarisedOp, summary=peak)
    def normalised(src, *, table=lookup(1)):  # noqa: B008
        return abs(src) / table.unscaled_at(0, 0)

    source, _, regions = next(trial_inputs("PLN1", "F32"))
    on_host, out = normalised(source), ap.batch(source)
    runner(lambda sources, out: normalised(*sources, out=out), [source], out)
    for first, second, region in zip(on_host, out, regions, strict=True):
        np.testing.assert_allclose(first, np.abs(region) / np.abs(region).max(initial=0), rtol=4e-7)
        np.testing.assert_array_equal(first, second)


def test_batches_without_pixels():
    assert ap.image.tensor_sum(ap.batch([], "PKD3", "U8")).shape == []
    assert ap.image.tensor_sum(np.zeros((1, 0, 4), np.uint8)).tolist() == [0]
    assert ap.image.histogram_equalize(np.zeros((1, 0, 4), np.uint8)).shape == (1, 0, 4)


@pytest.mark.parametrize(
    ("op", "dtype", "arguments", "message"),
    [
        ("tensor_stddev", "u1", {"mean": [1, 2, 3]}, r"mean must have the shape \(4,\)"),
        ("tensor_stddev", "u1", {"mean": ap.batch(np.zeros((2, 4), F32))}, "mean has 2 entries"),
        ("tensor_sum", "u1", {"out": np.zeros(4, F32)}, "out has dtype float32"),
        ("tensor_min", "u1", {"roi": (0, 0, 9, 1)}, "roi"),
        ("tensor_max", "i4", {}, "src has dtype int32"),
        ("histogram_equalize", "f4", {}, "takes U8"),
    ],
)
def test_bad_arguments(op, dtype, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(ap.image, op)(np.zeros((4, 5, 3), dtype), **arguments)
