"""The call itself: what it takes, what it gives, and its argument errors."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import augprim as ap
from augprim import threads
from picture_files import encode, noise, one_of_each_kind, raw_rgb


@pytest.mark.parametrize("given", [str, lambda path: path, lambda path: path.read_bytes()])
def test_one_source_gives_an_array_whatever_its_name(tmp_path, given):
    path = tmp_path / "straße 写真.JPG"
    path.write_bytes(encode(noise(), "PNG"))
    assert_array_equal(ap.imread(given(path)), noise(), strict=True)


@pytest.mark.parametrize("buffer", [bytes, bytearray, memoryview])
def test_the_array_is_the_callers_to_write(buffer):
    pixels = ap.imread(buffer(raw_rgb(noise())))
    assert pixels.flags.writeable and pixels.flags.c_contiguous and pixels.flags.owndata


def test_planar_layouts():
    data = encode(noise(), "PNG")
    assert_array_equal(ap.imread(data, layout="PLN3"), noise().transpose(2, 0, 1))
    assert_array_equal(ap.imread(data, layout="PLN1"), np.asarray(Image.fromarray(noise()).convert("L"))[None])


@pytest.mark.parametrize("layout", ["PKD3", "PLN3", "PLN1"])
@pytest.mark.parametrize("workers", [1, 4])
def test_a_batch_holds_the_same_pixels_in_order(imread, monkeypatch, layout, workers):
    monkeypatch.setattr(threads, "get_num_threads", lambda: workers)
    files = list(one_of_each_kind().values())
    batch = imread(iter(files), layout=layout)
    assert (batch.layout, batch.dtype, batch.device) == (layout, np.uint8, "cpu")
    for sample, data in zip(batch, files, strict=True):
        assert_array_equal(sample, imread(data, layout=layout), strict=True)


def test_no_paths_give_an_empty_batch():
    batch = ap.imread([], layout="PLN1")
    assert (len(batch), batch.dtype, batch.ndim, batch.layout) == (0, np.uint8, 3, "PLN1")


@pytest.mark.parametrize("keyword", ["layout", "device", "decoder"])
def test_a_bad_option_is_named(keyword):
    with pytest.raises(ValueError, match=keyword):
        ap.imread([], **{keyword: "other"})


@pytest.mark.parametrize("paths", [None, 0, [0], [["a.jpg"]], noise()])
def test_paths_of_the_wrong_type(paths):
    with pytest.raises(TypeError, match="paths"):
        ap.imread(paths)


def test_a_missing_file_is_not_a_read_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.jpg"):
        ap.imread([raw_rgb(noise()), tmp_path / "absent.jpg"])


def test_a_read_error_names_file_and_cause_and_survives_pickling(tmp_path):
    path = tmp_path / "nothing.jpg"
    path.touch()
    with pytest.raises(ValueError, match=r"nothing\.jpg.*empty") as raised:
        ap.imread([raw_rgb(noise()), path])
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.path, copy.cause) == (ap.ReadError, str(path), "the file is empty")


def test_bytes_are_named_by_their_place():
    with pytest.raises(ap.ReadError, match="sample 1"):
        ap.imread([raw_rgb(noise()), b"text"])


def test_importing_loads_no_decoder():
    script = "import sys; from augprim import *\n"
    script += "print(sorted({'cv2', 'PIL', 'augprim.readers.libjpeg'} & set(sys.modules)))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], text=True, env=environment).strip() == "[]"
