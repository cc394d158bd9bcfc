"""A fused function gives the bits of its steps, in the passes that it says."""

import os
import pickle

import numpy as np
import pytest

import augprim as ap
import chains
import every_op
from augprim import debug

image = ap.image


@pytest.fixture
def images():
    return chains.pictures(0, "PKD3", "U8")


def same(a, b):
    return a.shape == b.shape and all(x.tobytes() == y.tobytes() for x, y in zip(a, b, strict=True))


def passes(function, *args):
    assert same(ap.fuse(function)(*args), function(*args))
    return [step.ops for step in ap.fuse(function).passes(*args)]


@pytest.mark.parametrize("names", chains.CHOSEN, ids="-".join)
def test_a_chain_is_one_pass_with_the_bits_of_its_steps(names, images):
    chains.check(names, 1, images, converting=False)
    assert len(chains.fused.passes(names, 1, images, converting=False)) == 1


@pytest.mark.parametrize("seed", range(400 if os.environ.get("AUGPRIM_TEST_ALL") else 24))
def test_random_chains(seed):
    chains.check(chains.drawn(seed), seed, chains.pictures(seed))


@pytest.mark.parametrize("seed", range(40))
def test_random_chains_on_the_interpreter(seed):
    with debug.interpreted():
        chains.check(chains.drawn(1000 + seed), seed, chains.pictures(seed))


@pytest.mark.parametrize("between", ["U8", "I8", "F16", "F32"])
def test_values_that_are_not_finite_pass_between_steps_alike(between):
    odd = np.array([np.nan, np.inf, -np.inf, -0.0, 1e-8, 7e4, 0.5, 2.5, 254.5, -3], np.float32).reshape(1, 1, -1)

    def chain(b):
        b = image.crop_mirror_normalize(b, offset=0, multiplier=1, dtype=between)
        return image.crop_mirror_normalize(b, offset=-0.0, multiplier=-1, dtype="F32")

    assert len(passes(chain, ap.batch([odd], "PLN1"))) == 1


def test_new_parameters_compile_nothing(images):
    @ap.fuse
    def chain(b, alpha, mirror, roi):
        return image.crop(image.brightness(image.flip(b, horizontal=mirror), alpha=alpha), roi=roi)

    large = images.tensors[[2, 4]]
    with debug.recorded() as kernels:
        chain(large, 1.5, True, (0, 0, 5, 5))
        chain(large, [0.5, 2], [False, True], [(1, 2, 9, 4), (7, 7, 3, 30)])
    assert len(kernels) == 2 and kernels[0] is kernels[1]


def test_what_cannot_be_fused_runs_in_steps_and_says_why(images):
    def chain(b):
        b = image.resize(image.brightness(b, alpha=2), size=(20, 20))
        b = image.crop(image.contrast(b, contrast_factor=2), roi=(1, 1, 9, 9))
        return image.flip(image.histogram_equalize(image.exposure(b, exposure_factor=-1)), vertical=True)

    expected = [("brightness",), ("resize", "contrast"), ("crop", "exposure"), ("histogram_equalize",), ("flip",)]
    assert passes(chain, images) == expected
    text = [str(step) for step in ap.fuse(chain).passes(images)]
    assert text[1] == "resize + contrast  (resize starts a pass: it reads other pixels than its own)"
    assert "crops" in text[2] and "do not fuse" in text[3]


def test_a_long_chain_is_cut(images):
    def chain(b):
        for _ in range(20):
            b = image.brightness(b, beta=1)
        return b

    assert list(map(len, passes(chain, images))) == [16, 4]


def test_a_result_that_is_looked_at_has_its_values(images):
    def chain(b):
        b = image.brightness(b, alpha=0.5)
        return image.brightness(b, beta=int(b.tensors[2].max()) - 128)

    assert passes(chain, images) == [("brightness",), ("brightness",)]


def test_shapes_are_known_without_running(images):
    def chain(b):
        b = image.resize(b, size=(5, 6))
        return image.brightness(b, beta=b.shape[0][0] + len(b))

    assert passes(chain, images) == [("resize", "brightness")]


def test_an_input_that_feeds_two_ops_is_made_once(images):
    def chain(b):
        b = image.rotate(b, angle=10)
        return image.blend(image.brightness(b, alpha=2), image.contrast(b, contrast_factor=2), alpha=0.5)

    assert sorted(passes(chain, images)) == [("brightness", "blend"), ("contrast",), ("rotate",)]
    assert passes(lambda b: image.blend(*[image.flip(b, vertical=True)] * 2, alpha=0.5), images) == [
        ("flip",),
        ("blend",),
    ]


def test_every_batch_that_is_kept_is_made_before_the_return(images):
    kept = []

    def chain(b):
        kept.append(image.flip(b, horizontal=True))
        return {"result": image.brightness(kept[-1], alpha=2)}

    source = ap.batch(images)
    expected, got = chain(source)["result"], ap.fuse(chain)(source)["result"]
    for sample in source:
        sample[...] = 0
    assert type(got) is type(kept[1]) is ap.Batch
    assert same(got, expected) and same(kept[1], kept[0])


def test_out_may_be_what_an_earlier_step_reads(images):
    def chain(b):
        b = ap.batch(b)
        before = image.contrast(b, contrast_factor=2)
        image.brightness(image.flip(b, horizontal=True), alpha=0.5, out=b)
        return image.blend(before, b, alpha=0.5)

    assert passes(chain, images) == [("contrast",), ("flip",), ("brightness",), ("blend",)]


def test_out_is_filled_by_the_pass(images):
    out = ap.batch(images)
    chain = ap.fuse(lambda b: image.brightness(image.flip(b, vertical=True), alpha=0.5, out=out))
    assert chain(images) is out and len(chain.passes(images)) == 1
    assert same(out, image.brightness(image.flip(images, vertical=True), alpha=0.5))
    with pytest.raises(ValueError, match="in place"):
        ap.fuse(lambda b: image.brightness((y := image.flip(b)), out=y))(images)


def test_a_list_of_parameters_may_be_reused(images):
    def chain(b):
        gains = [0.5] * len(b)
        b = image.brightness(b, alpha=gains)
        gains[:] = [1.7] * len(b)
        return image.brightness(b, alpha=gains)

    assert len(passes(chain, images)) == 1


def test_a_bad_argument_is_raised_at_its_own_call(images):
    @ap.fuse
    def chain(b):
        b = image.flip(b, horizontal=True)
        with pytest.raises(ValueError, match="alpha"):
            image.brightness(b, alpha=-1)
        raise KeyError

    with pytest.raises(KeyError):
        chain(images)
    assert type(image.flip(images)) is ap.Batch


def test_plain_arrays_and_empty_batches(images):
    def chain(b):
        return image.brightness(image.flip(b, vertical=True), alpha=2)

    np.testing.assert_array_equal(ap.fuse(chain)(images.tensors[4]), chain(images.tensors[4]))
    assert ap.fuse(chain)(images.tensors[0:0]).shape == []


@ap.fuse
def darker(b):
    return image.exposure(b, exposure_factor=-1)


class Transform:
    @ap.fuse
    def __call__(self, b):
        return darker(image.flip(b, vertical=True))


def test_methods_nesting_and_pickling(images):
    assert [step.ops for step in Transform().__call__.passes(images)] == [("flip", "exposure")]
    assert same(Transform()(images), darker(image.flip(images, vertical=True)))
    assert pickle.loads(pickle.dumps(darker)) is darker and darker.__name__ == "darker"
    assert same(pickle.loads(pickle.dumps(chains.fused))(["flip"], 0, images), chains.apply(["flip"], 0, images))


@pytest.mark.parametrize("name", [name for name in every_op.OPS if name.startswith("nd.")])
def test_an_op_on_arrays_takes_a_result_that_is_deferred(name):
    images, keywords = every_op.inputs("image.flip", (1, 2))[0], every_op.required(name)
    keywords |= {"perm": (2, 0, 1)} if "perm" in keywords else {}
    depth = "U8" if name.endswith(("and_tensor", "or_tensor")) else "F32"

    def chain():
        flipped = ap.image.flip(images, horizontal=True, dtype=depth)
        return every_op.OPS[name](*[flipped] * len(every_op.inputs(name, (1,))), **keywords)

    with debug.interpreted():
        for fused, stepped in zip(ap.fuse(chain)(), chain(), strict=True):
            np.testing.assert_array_equal(fused, stepped)
