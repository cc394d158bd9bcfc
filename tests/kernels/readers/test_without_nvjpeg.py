"""nvImageCodec starts without nvJPEG, and then decodes nothing on a GPU. The host must not stand in unnoticed."""

import contextlib

import numpy as np
import pytest

import augprim as ap
from augprim.batches import devices
from augprim.readers import nvimgcodec
from augprim.readers.nvimgcodec import api


@pytest.fixture
def backends(monkeypatch, tmp_path):
    """The kinds of back end that decode, in a library that always starts on a GPU that is not there."""
    working, codec = set(), api.Library(object(), 0)
    monkeypatch.setattr(api, "load", lambda extension: codec)
    monkeypatch.setattr(api, "folder", lambda: tmp_path)
    monkeypatch.setattr(nvimgcodec, "decode", lambda codec, *_: np.array([codec.backend in working]))
    monkeypatch.setattr(devices, "selected", lambda device: contextlib.nullcontext())
    monkeypatch.setattr(devices, "array_module", lambda device: np)
    return working


def test_to_name_it_is_an_error(backends):
    with pytest.raises(RuntimeError, match=r"nvJPEG: pip install"):
        nvimgcodec.choose("gpu:0", is_required=True)


def test_as_the_default_it_gives_way_with_a_warning(backends):
    with pytest.warns(RuntimeWarning, match="so the host decodes"):
        assert nvimgcodec.choose("gpu:0", is_required=False) is None


def test_a_gpu_without_a_jpeg_engine_takes_the_next_backend(backends):
    backends.add(api.HYBRID_BACKEND)
    assert nvimgcodec.library("gpu:0").backend == api.HYBRID_BACKEND


@pytest.mark.skipif(api.folder() is None, reason="nvImageCodec is not installed")
def test_the_real_library_with_no_decoder_for_the_device(monkeypatch):
    codec = api.load("nvjpeg")
    monkeypatch.setattr(api, "load", lambda extension: codec)
    with pytest.raises(RuntimeError, match="needs nvImageCodec"):
        ap.imread([], decoder="nvimgcodec")
