"""What holds for every public op: empty samples, per-sample Batches, and defaults that cost nothing.

The calls run on the interpreter. No back end can tell them apart, since none is given an empty piece.
"""

import contextlib

import numpy as np
import pytest

import augprim as ap
from augprim import debug
from augprim.compiler import interpreter
from every_op import OPS, inputs, keywords, required

# These give a summary of a sample, or mix several.
NO_MAPS = [name for name in OPS if name.startswith("image.tensor_") or name.endswith(("region_detection", "ricap"))]
_ONE_FOR_THE_BATCH = ("subpixel_scale", "antialias")


@contextlib.contextmanager
def watched():
    """Gives the work of each launch that is prepared."""
    prepared = []

    def prepare(kernel, work, device):
        prepared.append(work)
        return interpreter.prepare(kernel, work, device)

    with debug.backend(prepare):
        yield prepared


def contents(batch):
    return [(sample.shape, sample.tobytes()) for sample in batch]


@pytest.mark.parametrize("name", [name for name in OPS if name not in NO_MAPS])
def test_an_empty_sample_keeps_its_place_and_adds_no_launch(name):
    op, values = OPS[name], required(name)
    with watched() as without:
        wanted = op(*inputs(name, [1, 2]), **values)
    with watched() as prepared:
        got = op(*inputs(name, [1, 0, 2, 0]), **values)
    assert [sample.size for sample in got.tensors[1::2]] == [0, 0]
    assert len(prepared) == len(without)
    assert all((work.target["width"] * work.target["height"]).all() for work in prepared)
    # A random op gives each place in the batch draws of its own.
    alike = 1 if "seed" in keywords(name) else 2
    assert contents(got.tensors[::2])[:alike] == contents(wanted)[:alike]


@pytest.mark.parametrize("name", OPS)
def test_no_samples_give_none(name):
    with watched() as prepared:
        assert len(OPS[name](*inputs(name, []), **required(name))) == 0
    assert not prepared


@pytest.mark.parametrize("name", OPS)
def test_a_batch_serves_as_any_parameter(name):
    op, sources, values = OPS[name], inputs(name, [1, 2, 1]), required(name)
    with watched():
        wanted = contents(op(*sources, **values))
        for key, value in (keywords(name) | values).items():
            if not (value is None or isinstance(value, str) or key in _ONE_FOR_THE_BATCH):
                assert contents(op(*sources, **values | {key: ap.batch([value] * 3)})) == wanted, key


def test_a_batch_of_numbers_is_never_one_vector():
    images = ap.batch(np.zeros((3, 2, 4, 3), np.uint8), "PKD3")
    with watched():
        result = ap.image.crop_mirror_normalize(images, offset=ap.batch([1, 2, 3]), multiplier=1)
    assert [np.unique(sample).tolist() for sample in result] == [[1], [2], [3]]
    with pytest.raises(ValueError, match="size must have samples of rank 1"):
        ap.image.resize(images.tensors[:2], size=ap.batch([5, 6]))


@pytest.mark.parametrize("name", OPS)
def test_a_default_that_is_spelled_out_takes_the_same_plan(name):
    op, sources, values = OPS[name], inputs(name, [1, 2]), required(name)
    # By way of their text, so that they are equal to the defaults without being the same objects.
    spelled = {key: eval(repr(default)) for key, default in keywords(name).items() if key not in values} | values
    with watched() as prepared:
        op(*sources, **values)
        prepared.clear()
        op(*sources, **spelled)
    assert not prepared
