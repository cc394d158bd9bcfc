"""What type checkers and `help()` are told of the ops."""

import inspect
import pickle
import pydoc
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import augprim as ap
import stubs
from augprim import debug
from augprim.calls.op_registry import op_of
from augprim.compiler import interpreter
from every_op import OPS
from locations import ROOT

PROGRAM = Path(__file__).with_name("user_program.py")


@pytest.mark.parametrize("package", stubs.PACKAGES, ids=lambda package: package.__name__)
def test_the_stubs_are_current(package):
    assert stubs.path_of(package).read_text() == stubs.text_of(package), "run: make derived"


def test_no_stub_hides_an_op_from_mypy():
    assert set(Path(ap.__file__).parent.rglob("*.pyi")) == set(map(stubs.path_of, stubs.PACKAGES))
    assert all(not op_of(op).function.__code__.co_filename.endswith("__init__.py") for op in OPS.values())


def test_mypy_passes_right_calls_and_refuses_wrong_ones():
    pytest.importorskip("mypy")
    # From the root it shares the settings of `make lint`, and so its cache.
    done = subprocess.run([sys.executable, "-m", "mypy", PROGRAM], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_ops_agree_with_mypy():
    program = runpy.run_path(str(PROGRAM))
    with debug.backend(interpreter.prepare):
        program["right"]()
        for call in program["WRONG"]:
            with pytest.raises((TypeError, ValueError)):
                call()


@pytest.mark.parametrize("name", OPS)
def test_help_tells_of_the_op_and_of_each_argument(name):
    assert op_of(OPS[name]).function.__doc__, "it has no docstring"
    table = OPS[name].__doc__.partition("\nArguments:\n")[2]
    assert re.findall(r"^    (\w+)  +\S", table, re.MULTILINE) == list(inspect.signature(OPS[name]).parameters)


@pytest.mark.parametrize(
    ("op", "line"),
    [
        (ap.image.brightness, "brightness(src, *, alpha=1, beta=0, roi=None, layout=None, dtype=None, out=None)"),
        (ap.image.brightness, "beta a number in -255..255"),
        (ap.image.hue, "src a Batch or an array; PKD3 or PLN3; U8, I8, F16, F32 or U16"),
        (ap.image.snow, "brightness_coefficient a number above 1 and at most 4"),
        (ap.image.color_cast, "rgb a number in 0..255, or one for each channel"),
        (ap.image.glitch, "rgb_offsets 3 rows of 2 integers"),
        (ap.image.rotate, 'interpolation "nearest" or "bilinear"'),
        (ap.voxel.slice, "shape 3 integers from 1 up"),
        (ap.voxel.add_scalar, "roi (x, y, z, w, h, d): the op sees this box as its whole volume"),
        (ap.audio.resample, "src a Batch or an array; F32; rank 1 or 2"),
    ],
)
def test_help_gives_what_is_declared(op, line):
    assert line in [" ".join(each.split()) for each in pydoc.plaintext.document(op).splitlines()]


def test_a_pickle_holds_the_public_name():
    assert all(pickle.loads(pickle.dumps(op)) is op for op in OPS.values())
    assert pickle.dumps(ap.image.brightness, protocol=0).startswith(b"caugprim.image\nbrightness\n")
