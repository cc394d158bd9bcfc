"""What a map takes out of its pixel loop changes no bit: curves, values of a row or a column, and strips."""

import numpy as np
import pytest

import augprim as ap
import seeded_calls
import toy_ops
from augprim import debug
from augprim.batches.formats import DEPTHS
from augprim.cuda.tiles.schedule import schedule_of
from seeded_calls import Call, Variant

FLIP, GAMMA = seeded_calls.BY_LEVEL
GLITCH = Call("glitch", {}, lambda rng: {"rgb_offsets": rng.choice([0, 1, -3, 6, -20, 2**31 - 1], (3, 2)).tolist()})
FOG = Call("fog", {"seed": 5}, lambda rng: {"intensity_factor": rng.uniform(0, 0.5), "gray_factor": rng.uniform()})
SHOT = Call("noise", {"noise_type": "shot", "seed": 5}, lambda rng: {"shot_noise_factor": rng.uniform(0, 90)})
EQUALIZE = Call("histogram_equalize", {}, lambda rng: {})
VARIANTS = [
    Variant(FLIP, ("PKD3", "PLN3"), ("U8", "I8")),
    Variant(FLIP, ("PLN3", "PKD3"), ("I8", "U8")),
    Variant(FLIP, ("PKD3", "PKD3"), ("F16", "F16")),
    Variant(FLIP, ("PKD3", "PKD3"), ("U8", "F32")),
    Variant(FLIP, ("PLN1", "PLN1"), ("F16", "F16")),
    Variant(FLIP, ("PKD3", "PKD3"), ("F32", "F32")),
    Variant(GAMMA, ("PKD3", "PLN3"), ("I8", "I8")),
    Variant(GAMMA, ("PLN1", "PLN1"), ("U8", "F16")),
    Variant(GLITCH, ("PKD3", "PKD3"), ("U8", "U8")),
    Variant(GLITCH, ("PLN3", "PLN3"), ("F16", "F16")),
    Variant(GLITCH, ("PKD3", "PLN3"), ("F32", "F32")),
    Variant(FOG, ("PLN3", "PKD3"), ("U8", "U8")),
    Variant(SHOT, ("PKD3", "PKD3"), ("U8", "F32")),
    Variant(EQUALIZE, ("PKD3", "PKD3"), ("U8", "U8")),
]


def assert_same_bits(runner, op, *sources, **parameters):
    with debug.interpreted():
        expected = op(*sources, **parameters)
    out = seeded_calls.guarded([np.full_like(sample, 77) for sample in expected], expected.layout, 1)
    runner(lambda sources, out: op(*sources, **parameters, out=out), sources, out)
    for got, wanted in zip(out, expected, strict=True):
        np.testing.assert_array_equal(got.view(np.uint8), wanted.view(np.uint8))


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_the_bits_of_the_interpreter(variant, runner):
    def run(op, sources, parameters, out):
        runner(lambda sources, out: op(*sources, **parameters, out=out), sources, out)

    seeded_calls.check(variant, run)


@pytest.mark.parametrize("depth", ["I8", "F16"])
def test_a_lookup_table_keeps_its_bits(runner, depth):
    rng, dtype = np.random.default_rng(0), DEPTHS[depth].dtype
    table = rng.integers(0, 256, 256 * dtype.itemsize, np.uint8).view(dtype)  # as F16, with NaNs of several kinds
    source = seeded_calls.guarded(
        [seeded_calls.picture(rng, size, "PKD3", "U8") for size in [(1, 1), (40, 131)]], "PKD3", 0
    )
    assert_same_bits(runner, ap.image.lut, source, lut=table)


@pytest.mark.parametrize("op", [ap.image.yuv_to_rgb, ap.image.yuv_to_rgb_cubic_v])
@pytest.mark.parametrize("roi", [None, [(0, 0, 2, 2), (2, 2, 14, 2), (6, 4, 300, 30), (16, 2, 32, 4)]])
def test_strips_of_chroma(runner, op, roi):
    rng = np.random.default_rng(0)
    frames = [seeded_calls.picture(rng, size, "PLN1", "U8") for size in [(3, 2), (6, 18), (60, 310), (12, 64)]]
    assert_same_bits(runner, op, seeded_calls.guarded(frames, "PLN1", 0), roi=roi)


def test_the_root_of_every_sum_of_two_squared_levels(runner):
    planes = np.indices((256, 256), np.uint8)[:, None]
    assert_same_bits(runner, ap.image.magnitude, *(ap.batch([plane], "PLN1") for plane in planes), dtype="F32")


def test_tables_of_a_chain_follow_its_mirror_and_its_crop(runner):
    @ap.fuse
    def chain(images, out=None):
        images = ap.image.fog(ap.image.gamma_correction(images, gamma=2), intensity_factor=0, gray_factor=0.3, seed=1)
        return ap.image.crop(
            ap.image.flip(images, horizontal=True, vertical=[True, False]), roi=(3, 5, 150, 30), out=out
        )

    rng = np.random.default_rng(0)
    pictures = [seeded_calls.picture(rng, size, "PKD3", "U8") for size in [(40, 161), (70, 300)]]
    assert_same_bits(runner, chain, seeded_calls.guarded(pictures, "PKD3", 0))


def test_the_ops_above_take_these_ways():
    def mapping(op, layout="PKD3", **parameters):
        with debug.recorded() as kernels:
            op(ap.batch([seeded_calls.picture(np.random.default_rng(0), (6, 4), layout, "U8")], layout), **parameters)
        return schedule_of(kernels[-1]).mapping

    assert len(mapping(ap.image.gamma_correction, gamma=2, layout="PLN3").curves) == 1
    assert mapping(ap.image.histogram_equalize).curves
    assert mapping(ap.image.noise, noise_type="shot").curves
    assert not mapping(ap.image.brightness).curves
    assert len(mapping(ap.image.glitch, rgb_offsets=[(0, 0)] * 3).strips) == 3
    assert len(mapping(ap.image.yuv_to_rgb_cubic_v, "PLN1").strips) == 4
    fog = mapping(ap.image.fog, intensity_factor=0, gray_factor=0)
    assert fog.rows and fog.columns and fog.held


@pytest.mark.parametrize("depths", [("U8", "U8"), ("F32", "I8")], ids="-".join)
def test_a_maximum_with_zero_can_be_stored_as_bytes(depths, runner):
    picture = seeded_calls.picture(np.random.default_rng(0), (33, 70), "PLN1", depths[0])
    assert_same_bits(runner, toy_ops.floored, seeded_calls.guarded([picture], "PLN1", 0), share=0.7, dtype=depths[1])
