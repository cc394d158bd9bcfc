import functools
import warnings

import pytest

import augprim
from augprim.readers import jpeg
from augprim.readers.nvimgcodec import api


@pytest.fixture(params=["turbojpeg", "Pillow", "opencv", "nvimgcodec"])
def imread(request, monkeypatch, capfd):
    """`imread` with each JPEG library in turn. The test fails if anything prints, or warns but of damaged metadata."""
    name = request.param
    if name == "Pillow":
        monkeypatch.setattr(jpeg, "library", lambda: None)
    if name == "nvimgcodec" and api.folder() is None:
        pytest.skip("nvImageCodec is not installed")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")
        yield functools.partial(augprim.imread, decoder=name if name in ("opencv", "nvimgcodec") else "turbojpeg")
    assert [str(warning.message) for warning in caught] == []
    if name != "nvimgcodec":  # whose libjpeg prints its warnings
        assert capfd.readouterr() == ("", "")
