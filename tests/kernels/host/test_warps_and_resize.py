"""The paths of warps and resamplings that depend on the scale, the CPU or the size of a batch."""

import functools
import tracemalloc

import numpy as np
import pytest

import augprim as ap
import seeded_calls
from augprim import debug
from augprim.calls.ops import pixelate
from augprim.host.llvm import load_store
from host_cpus import assert_like_the_interpreter, check, on

CALLS = {call.name: call for call in seeded_calls.CALLS}
VARIANTS = [
    seeded_calls.Variant(CALLS[name], (layout, layout), depths)
    for name, layout, depths in [
        ("resize-bicubic", "PKD3", ("U8", "U8")),
        ("resize-bicubic", "PLN1", ("I8", "I8")),
        ("resize-bicubic", "PLN1", ("F16", "F16")),
        ("resize-bilinear", "PKD3", ("F16", "F32")),
        ("resize-bilinear", "PLN3", ("U8", "F32")),
        ("resize-bilinear", "PLN1", ("F32", "F32")),
        ("rotate-nearest", "PLN1", ("U8", "U8")),
        ("rotate-bilinear", "PKD3", ("U8", "U8")),
    ]
]


@pytest.mark.parametrize("cpu", ["v2", "v3", "v3-gathers", "v4", "v4-gathers", "portable-16-lanes"])
@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_each_way_to_read_taps(cpu, variant):
    check(variant, cpu, seed=2)


@pytest.mark.parametrize("cpu", ["v2", "v3", "v4-gathers"])
@pytest.mark.parametrize("layouts", [("PKD3", "PKD3"), ("PKD3", "PLN3"), ("PLN1", "PLN1")], ids="-".join)
def test_a_warp_that_writes_past_the_cache(monkeypatch, cpu, layouts):
    monkeypatch.setattr(load_store, "LEAST_STREAMED_BYTES", 0)
    check(seeded_calls.Variant(CALLS["rotate-nearest"], layouts, ("F32", "F32")), cpu, seed=2)


@pytest.mark.parametrize("layout", ["PKD3", "PLN3"])
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "lanczos"])
def test_a_resize_that_writes_past_the_cache(monkeypatch, layout, interpolation):
    rng, sizes = np.random.default_rng(5), [(9, 1), (3, 5), (20, 17), (33, 701)]
    source = seeded_calls.guarded([seeded_calls.picture(rng, (11, 13), layout, "F32") for _ in sizes], layout, 1)
    expected = ap.image.resize(source, size=sizes, interpolation=interpolation)
    out = seeded_calls.guarded([np.zeros_like(each) for each in expected], layout, 0)
    monkeypatch.setattr(load_store, "LEAST_STREAMED_BYTES", 0)
    with on("native"):
        ap.image.resize(source, size=sizes, interpolation=interpolation, out=out)
    for got, wanted in zip(out, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("width", [366, 367, 368])
def test_planes_of_bytes_around_the_scale_at_which_one_load_stops_serving_four_outputs(width):
    picture = seeded_calls.picture(np.random.default_rng(0), (5, width), "PLN1", "U8")
    source = seeded_calls.guarded([picture], "PLN1", 1)
    resize = functools.partial(
        ap.image.resize_crop_mirror, source, size=(4, 100), mirror=width % 2, interpolation="bicubic", dtype="F32"
    )
    assert_like_the_interpreter(resize, within=2e-6)


@pytest.mark.parametrize("cpu", ["native", "v2", "v3", "portable"])
@pytest.mark.parametrize(("depth", "within"), [("U8", 1), ("F32", 2e-6)])
def test_antialiased_rows_around_the_width_of_a_chunk(cpu, depth, within):
    rng = np.random.default_rng(4)
    shapes = [*((41, width) for width in (1, 15, 16, 17, 31, 32, 33, 63, 64, 65, 130)), (4000, 70)]
    source = seeded_calls.guarded([seeded_calls.picture(rng, shape, "PLN1", depth) for shape in shapes], "PLN1", 1)
    sizes = [(19 if height < 100 else 3, width // 2 + 1) for height, width in shapes]
    resize = functools.partial(ap.image.resize, source, size=sizes, interpolation="triangular")
    assert_like_the_interpreter(resize, cpu, within)


@pytest.mark.parametrize(("layout", "interpolation"), [("PKD3", "nearest"), ("PLN1", "bilinear")])
def test_a_map_after_a_warp_also_changes_what_lies_outside(layout, interpolation):
    source = seeded_calls.guarded([seeded_calls.picture(np.random.default_rng(1), (90, 400), layout, "U8")], layout, 1)

    def chain(images):
        return ap.image.brightness(ap.image.rotate(images, angle=70, interpolation=interpolation), alpha=0.5, beta=9)

    fused = ap.fuse(chain)(source).tensors[0]
    assert fused.flat[0] == 9
    np.testing.assert_array_equal(fused, chain(source).tensors[0])


@pytest.mark.parametrize(("layouts", "depth"), [(("PKD3", "PLN3"), "U8"), (("PLN3", "PLN3"), "F32")])
def test_pixelate_in_bands_is_two_resizes(monkeypatch, layouts, depth):
    monkeypatch.setattr(pixelate, "_HOST_BYTES", 3000)
    rng = np.random.default_rng(2)
    sizes, percentages = np.array([(97, 61), (3, 2), (40, 1500), (64, 33)]), np.array([10, 50, 0, 87.5])
    source = seeded_calls.guarded([seeded_calls.picture(rng, size, layouts[0], depth) for size in sizes], layouts[0], 1)
    small = ap.image.resize(source, size=np.maximum(sizes * (100 - percentages[:, None]) // 100, 1).astype(int))
    expected = ap.image.resize(small, size=sizes, interpolation="nearest", layout=layouts[1])
    out = seeded_calls.guarded([np.zeros_like(each) for each in expected], layouts[1], 0)
    ap.image.pixelate(source, pixelation_percentage=percentages, layout=layouts[1], out=out)
    for got, wanted in zip(out, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-6)


def test_pixelate_holds_no_second_image():
    source, out = np.zeros((2, 1, 6000, 8000), np.uint8)
    tracemalloc.start()
    try:
        ap.image.pixelate(source, pixelation_percentage=1, out=out)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 2**20 < peak < source.nbytes / 4


@pytest.mark.parametrize("layout", ["PKD3", "PLN1"])
@pytest.mark.parametrize(("name", "inner"), [("linear", 1), ("cubic", 3)])
def test_a_nan_near_an_edge_reaches_only_its_own_outputs(layout, name, inner):
    picture = seeded_calls.picture(np.random.default_rng(3), (1, 12), layout, "F32")
    picture.reshape(12, -1)[[inner, -1 - inner]] = np.nan
    resize = functools.partial(ap.image.hq_resize, ap.batch([picture], layout), size=(1, 61))
    with debug.interpreted():
        expected = resize(interpolation=name).tensors[0]
    assert np.isnan(expected).any()
    assert not np.isnan(expected.flat[0])
    np.testing.assert_allclose(resize(interpolation=name).tensors[0], expected, rtol=0, atol=2e-6)
