import functools
import warnings

import pytest

import augprim
from augprim.readers import jpeg_decoders, nvimgcodec_api


@pytest.fixture(params=["simplejpeg", "pyturbojpeg", "opencv", "nvimgcodec"])
def imread(request, monkeypatch, capfd):
    """`imread` with each JPEG library in turn. The test fails if anything warns or prints."""
    if request.param == "simplejpeg":
        monkeypatch.setattr(jpeg_decoders, "system_turbojpeg", lambda: None)
    elif request.param == "pyturbojpeg" and jpeg_decoders.system_turbojpeg() is None:
        pytest.skip("PyTurboJPEG finds no usable libturbojpeg")
    elif request.param == "nvimgcodec" and nvimgcodec_api.folder() is None:
        pytest.skip("nvImageCodec is not installed")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield functools.partial(
            augprim.imread, decoder="turbojpeg" if request.param.endswith("jpeg") else request.param
        )
    assert [str(warning.message) for warning in caught] == []
    if request.param != "nvimgcodec":  # whose libjpeg prints its warnings
        assert capfd.readouterr() == ("", "")
