"""The fast paths of the host's maps give the interpreter's bits, inside their rows, on every kind of CPU."""

import functools
import itertools
import re
import weakref

import numpy as np
import pytest

import augprim as ap
import seeded_calls
from augprim import debug, host
from augprim.compiler.passes import map_patterns
from augprim.host.launch.pixel_launch import Launcher
from augprim.host.llvm import cpu_target, jit, load_store
from host_cpus import assert_like_the_interpreter, can_run, check
from seeded_calls import Call, Variant

CPUS = list(filter(can_run, ["native", "portable", "v2", "v3", "v4"]))
FLIP, GAMMA = seeded_calls.BY_LEVEL
BRIGHTNESS = seeded_calls.CALLS[0]
FOG = Call("fog", {"seed": 3}, lambda rng: {"intensity_factor": rng.uniform(0, 0.5), "gray_factor": rng.random()})
SPATTER = Call("spatter", {"seed": 4}, lambda rng: {"spatter_color": tuple(rng.integers(0, 256, 3))})
VIGNETTE = Call("vignette", {}, lambda rng: {"vignette_intensity": rng.uniform(0, 9)})
GLITCH = Call("glitch", {}, lambda rng: {"rgb_offsets": rng.choice([0, 1, -1, 7, -20, 600, -(2**31) + 1], (3, 2))})
EQUALIZE = Call("histogram_equalize", {}, lambda rng: {})
XOR = Call("bitwise_xor", {}, lambda rng: {}, inputs=2)
EMBOSS = Call("emboss", {"kernel_size": 3}, lambda rng: {"strength": rng.uniform(0, 2)})
PERMUTE = Call("channel_permute", {}, lambda rng: {"permutation": tuple(rng.integers(0, 3, 3))})
DROPOUT = Call("channel_dropout", {}, lambda rng: {"dropout": tuple(rng.integers(0, 2, 3))})
POSTERIZE = Call("posterize", {}, lambda rng: {"posterize_level_bits": int(rng.integers(1, 9))})


def on_each_cpu(*rows):
    """Every row runs on this CPU, and on one other in turn."""
    variants = [Variant(call, tuple(layouts.split()), tuple(depths.split())) for call, layouts, depths in rows]
    pairs = [(v, cpu) for v, other in zip(variants, itertools.cycle(CPUS[1:])) for cpu in (CPUS[0], other)]
    return pytest.mark.parametrize(("variant", "cpu"), pairs, ids=lambda value: getattr(value, "name", value))


@on_each_cpu(
    # Values that are cached for each column.
    *((FOG, "PKD3 PLN3", "U8 U8"), (SPATTER, "PLN1 PLN1", "I8 I8"), (VIGNETTE, "PLN3 PKD3", "F32 F32")),
    # Curves that are looked up.
    *((GAMMA, "PKD3 PLN3", "I8 F32"), (EQUALIZE, "PKD3 PKD3", "U8 U8"), (EQUALIZE, "PLN1 PLN1", "U8 F16")),
    # Shifted rows.
    *((GLITCH, "PKD3 PKD3", "U8 U8"), (GLITCH, "PLN3 PKD3", "F16 F16"), (GLITCH, "PKD3 PLN3", "F32 F32")),
    # Logic on bytes.
    *((XOR, "PKD3 PLN3", "U8 I8"), (PERMUTE, "PKD3 PKD3", "I8 U8")),
    *((DROPOUT, "PLN3 PKD3", "I8 I8"), (POSTERIZE, "PLN1 PLN1", "U8 U8")),
)
def test_each_fast_path(variant, cpu):
    check(variant, cpu)


@pytest.fixture
def streamed(monkeypatch):
    """Count results of any size as large, and record whether each launch was streamed."""
    chosen, choose = [], Launcher.function
    monkeypatch.setattr(load_store, "LEAST_STREAMED_BYTES", 0)
    monkeypatch.setattr(Launcher, "function", lambda self, form: chosen.append(bool(form & 1)) or choose(self, form))
    return chosen


@on_each_cpu(
    (FLIP, "PKD3 PLN3", "U8 U8"),
    (FLIP, "PLN3 PKD3", "F32 F32"),
    (BRIGHTNESS, "PLN1 PLN1", "U8 F16"),
    (VIGNETTE, "PKD3 PKD3", "F32 U8"),
    (EMBOSS, "PKD3 PKD3", "F32 F32"),
    (EMBOSS, "PLN3 PLN3", "F32 F32"),
)
def test_results_written_past_the_cache(variant, cpu, streamed):
    check(variant, cpu)
    assert any(streamed)


@pytest.mark.parametrize("least_streamed", [0, 900_000, 10**9], ids=["past the cache", "nearly", "in the cache"])
@pytest.mark.parametrize(("layout", "depth"), [("PKD3", "U8"), ("PLN3", "F32")])
def test_long_rows_that_some_parameters_only_copy(monkeypatch, layout, depth, least_streamed):
    orders = [(0, 1, 2), (0, 1, 1), (1, 1, 2), (0, 2, 2), (2, 1, 0), (0, 1, 2)]
    rng, height = np.random.default_rng(0), 8 if depth == "U8" else 2
    source = seeded_calls.guarded([seeded_calls.picture(rng, (height, 7001), layout, depth) for _ in orders], layout, 0)
    monkeypatch.setattr(load_store, "LEAST_STREAMED_BYTES", least_streamed)
    for roi in (None, (3, 1, 6990, height - 1)):
        assert_like_the_interpreter(functools.partial(ap.image.channel_permute, source, permutation=orders, roi=roi))
        assert_like_the_interpreter(functools.partial(ap.image.copy, source, roi=roi))


def test_which_maps_are_copies():
    picture = np.zeros((2, 5, 3), np.uint8)
    with debug.recorded() as kernels:
        ap.image.copy(picture)
        ap.image.channel_permute(picture, permutation=(2, 1, 0))
        ap.image.copy(picture, dtype="I8")
        ap.image.copy(picture, layout="PLN3")
        ap.image.flip(picture, vertical=True)
        ap.image.bitwise_not(picture)
    assert [map_patterns.when_copied(kernel).value for kernel in kernels] == [True, None, *[False] * 4]


def test_a_picture_wider_than_the_column_cache(streamed):
    picture = ap.batch([seeded_calls.picture(np.random.default_rng(0), (70, 700), "PKD3", "U8")], "PKD3")
    fog = functools.partial(ap.image.fog, picture, intensity_factor=0.1, gray_factor=0.3, seed=1)
    assert_like_the_interpreter(fog)


@pytest.mark.parametrize(("cpu", "op"), list(zip(CPUS, itertools.cycle(["yuv_to_rgb_cubic_v", "yuv_to_rgb"]))))
def test_halved_chroma(cpu, op):
    rng = np.random.default_rng(1)
    frames = [
        seeded_calls.picture(rng, (3 * int(rng.integers(1, 5)), 2 * w), "PLN1", "U8") for w in seeded_calls.WIDTHS
    ]
    for parity in (0, 1):
        convert = functools.partial(getattr(ap.image, op), seeded_calls.guarded(frames, "PLN1", parity))
        assert_like_the_interpreter(convert, cpu)


@pytest.mark.parametrize("depth", ["U8", "F16", "F32"])
@pytest.mark.parametrize("layout", ["PKD3", "PLN3"])
def test_an_op_that_treats_channels_alike_runs_as_one_channel(layout, depth):
    picture = ap.batch([seeded_calls.picture(np.random.default_rng(0), (2, 5), layout, depth)], layout)
    with debug.recorded() as kernels:
        ap.image.brightness(picture, alpha=2)
    assert kernels[0].output.layout == "PLN1"


@pytest.mark.parametrize(("call", "layout", "width"), [(FLIP, "PLN1", 40), (FLIP, "PKD3", 20), (VIGNETTE, "PKD3", 18)])
def test_many_rows_shorter_than_a_step(call, layout, width):
    rng = np.random.default_rng(width)
    pictures = [seeded_calls.picture(rng, size, layout, "U8") for size in ((2000, width), (3, 7), (5, 90))]
    op = functools.partial(getattr(ap.image, call.op), seeded_calls.guarded(pictures, layout, 0), **call.draw(rng))
    assert_like_the_interpreter(op)


def test_a_large_result_is_reused_only_after_its_last_view_is_gone():
    picture = np.zeros((1, 4096, 2100), np.uint8)
    brightened = functools.partial(ap.image.brightness, picture, dtype="F32")
    view = brightened(beta=255)[0, 5:].view(np.int32)
    block = weakref.ref(view.base.base.obj)
    second = brightened(beta=0)
    assert not np.shares_memory(second, view)
    assert (view.view(np.float32) == 1).all()
    del view
    assert np.shares_memory(brightened(beta=0), block())


@pytest.mark.parametrize("call", [VIGNETTE, GAMMA, GLITCH], ids=lambda call: call.op)
@pytest.mark.parametrize("cpu", [cpu_target.AARCH64, cpu_target.x86_level("x86-64-v4")], ids=lambda cpu: cpu.cpu)
def test_the_streamed_form_compiles_for_cpus_that_may_not_be_here(call, cpu):
    picture = ap.batch([np.zeros((2, 5, 3), np.uint8)], "PKD3")
    with debug.recorded() as kernels:
        getattr(ap.image, call.op)(picture, **call.draw(np.random.default_rng(0)), dtype="F32")
    assert re.search(r"\b(stnp|vmovnt)", jit.assembly(host.source_code(kernels[0], cpu, streamed=True), cpu))


@pytest.mark.parametrize(
    ("listed", "megabytes"),
    [(["48K", "32768K", "1024K"], 32), (["32K", "307200K"], 64), ([], 16), (["0K"], 16), (["32K", "large"], 16)],
)
def test_the_size_of_the_last_cache(tmp_path, listed, megabytes):
    for index, size in enumerate(listed):
        (tmp_path / f"index{index}").mkdir()
        (tmp_path / f"index{index}" / "size").write_text(f"{size}\n")
    assert cpu_target.last_cache_bytes(tmp_path) == megabytes << 20
