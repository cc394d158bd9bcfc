"""What `help()` says of an image op's floats is true, and its first line warns of arguments that mislead."""

import numpy as np
import pytest

import augprim as ap
from augprim import debug
from augprim.calls.op_registry import op_of
from every_op import OPS, inputs, keywords, required

PICTURE_OPS = [name for name in OPS if name.startswith("image.") and "dtype" in keywords(name)]


@pytest.mark.parametrize("name", PICTURE_OPS)
def test_help_says_how_results_are_stored(name):
    text = OPS[name].__doc__
    assert "ties to even" in text
    keeps = "A float result keeps its range" in text
    assert keeps != ("A float result is cut to 0..1" in text)
    if "F32" not in getattr(op_of(OPS[name]), "depths", ()):
        return
    rng = np.random.default_rng(0)
    shapes = [given.shape[0] for given in inputs(name, [2])]
    sources = [ap.batch([rng.uniform(-900, 900, shape)] * 2, "PKD3", "F32") for shape in shapes]
    gentle = {"intensity_factor": 0} if name == "image.fog" else {}
    with debug.interpreted():
        result = OPS[name](*sources, **required(name) | gentle).stack()
    beyond = result[(result < 0) | (result > 1)]
    assert beyond.size if keeps else np.isin(beyond, [source.stack() for source in sources]).all()


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (ap.image.color_jitter, "`brightness` is an offset in levels"),
        (ap.image.color_twist, "`brightness` is a gain, `contrast` an offset in levels"),
        (ap.image.color_cast, "`alpha` is the weight of the image"),
        (ap.image.noise, "on a scale of 0..1"),
    ],
)
def test_the_first_line_explains_an_argument_that_misleads(op, words):
    assert words in op.__doc__.splitlines()[0]
