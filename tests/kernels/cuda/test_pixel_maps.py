"""What a map takes out of its pixel loop changes no bit: lookup tables, values of a row or a column, and segments."""

import numpy as np
import pytest

import augprim as ap
import seeded_calls
import toy_ops
from augprim import debug
from augprim.batches.formats import DEPTHS
from augprim.cuda.tiles.schedule import schedule_of
from cuda_runners import assert_same_bits, check_variant, pictures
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


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_the_bits_of_the_interpreter(variant, runner):
    check_variant(runner, variant)


@pytest.mark.parametrize("depth", ["I8", "F16"])
def test_a_lookup_table_keeps_its_bits(runner, depth):
    rng, dtype = np.random.default_rng(0), DEPTHS[depth].dtype
    table = rng.integers(0, 256, 256 * dtype.itemsize, np.uint8).view(dtype)  # as F16, with NaNs of several kinds
    assert_same_bits(runner, ap.image.lut, pictures([(1, 1), (40, 131)]), lut=table)


@pytest.mark.parametrize("op", [ap.image.yuv_to_rgb, ap.image.yuv_to_rgb_cubic_v])
@pytest.mark.parametrize("roi", [None, [(0, 0, 2, 2), (2, 2, 14, 2), (6, 4, 300, 30), (16, 2, 32, 4)]])
def test_segments_of_chroma(runner, op, roi):
    assert_same_bits(runner, op, pictures([(3, 2), (6, 18), (60, 310), (12, 64)], "PLN1"), roi=roi)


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

    assert_same_bits(runner, chain, pictures([(40, 161), (70, 300)]))


def test_the_ops_above_reach_each_of_these_paths():
    def mapping(op, layout="PKD3", **parameters):
        with debug.recorded() as kernels:
            op(pictures([(6, 4)], layout), **parameters)
        return schedule_of(kernels[-1]).mapping

    assert mapping(ap.image.gamma_correction, gamma=2, layout="PLN3").lookups
    assert mapping(ap.image.histogram_equalize).lookups
    assert mapping(ap.image.noise, noise_type="shot").lookups
    assert mapping(ap.image.glitch, rgb_offsets=[(0, 0)] * 3).segments
    assert mapping(ap.image.yuv_to_rgb_cubic_v, "PLN1").segments
    fog = mapping(ap.image.fog, intensity_factor=0, gray_factor=0)
    assert fog.rows and fog.columns and fog.cached


@pytest.mark.parametrize("depths", [("U8", "U8"), ("F32", "I8")], ids="-".join)
def test_a_maximum_with_zero_can_be_stored_as_bytes(depths, runner):
    assert_same_bits(runner, toy_ops.floored, pictures([(33, 70)], "PLN1", depths[0]), share=0.7, dtype=depths[1])
