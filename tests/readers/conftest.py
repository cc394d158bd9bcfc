import functools
import warnings

import pytest

import augprim
from augprim.readers import jpeg_decoders


@pytest.fixture(params=["simplejpeg", "pyturbojpeg", "opencv"])
def imread(request, monkeypatch, capfd):
    """`imread` with each JPEG library in turn. The test fails if anything warns or prints."""
    if request.param == "simplejpeg":
        monkeypatch.setattr(jpeg_decoders, "system_turbojpeg", lambda: None)
    elif request.param == "pyturbojpeg" and jpeg_decoders.system_turbojpeg() is None:
        pytest.skip("PyTurboJPEG finds no usable libturbojpeg")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield functools.partial(augprim.imread, decoder="opencv" if request.param == "opencv" else "turbojpeg")
    assert [str(warning.message) for warning in caught] == []
    assert capfd.readouterr() == ("", "")
