"""nvImageCodec starts without nvJPEG, and then decodes nothing on a GPU. The host must not stand in unnoticed."""

import contextlib

import numpy as np
import pytest

import augprim as ap
from augprim.batches import devices
from augprim.readers import images, nvimgcodec, nvimgcodec_api


@pytest.fixture
def backends(monkeypatch, tmp_path):
    """The kinds of back end that decode, in a library that always starts on a GPU that is not there."""
    working, codec = set(), nvimgcodec_api.Library(object(), 0)
    monkeypatch.setattr(nvimgcodec_api, "load", lambda extension: codec)
    monkeypatch.setattr(nvimgcodec_api, "folder", lambda: tmp_path)
    monkeypatch.setattr(nvimgcodec, "decode", lambda codec, *_: np.array([codec.backend in working]))
    monkeypatch.setattr(devices, "selected", lambda device: contextlib.nullcontext())
    monkeypatch.setattr(devices, "array_module", lambda device: np)
    return working


def test_to_name_it_is_an_error(backends):
    with pytest.raises(RuntimeError, match=r"nvJPEG: pip install"):
        images._nvimgcodec("nvimgcodec", "gpu:0")


def test_as_the_default_it_gives_way_with_a_warning(backends):
    with pytest.warns(RuntimeWarning, match="so the host decodes"):
        assert images._nvimgcodec(None, "gpu:0") is None


def test_a_gpu_without_a_jpeg_engine_takes_the_next_backend(backends):
    backends.add(nvimgcodec_api.HYBRID_BACKEND)
    assert nvimgcodec.library("gpu:0").backend == nvimgcodec_api.HYBRID_BACKEND


@pytest.mark.skipif(nvimgcodec_api.folder() is None, reason="nvImageCodec is not installed")
def test_the_real_library_with_no_decoder_for_the_device(monkeypatch):
    codec = nvimgcodec_api.load("nvjpeg")
    monkeypatch.setattr(nvimgcodec_api, "load", lambda extension: codec)
    with pytest.raises(RuntimeError, match="needs nvImageCodec"):
        ap.imread([], decoder="nvimgcodec")
