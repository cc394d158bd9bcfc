import functools
import os
import sys
import warnings

import pytest

import augprim
from augprim.readers import images, jpeg
from augprim.readers.nvimgcodec import api

HIDDEN = {"simplejpeg": ["turbojpeg"], "Pillow": ["turbojpeg", "simplejpeg"]}


@pytest.fixture(params=["PyTurboJPEG", "simplejpeg", "Pillow", "opencv", "nvimgcodec"])
def imread(request, monkeypatch, capfd):
    """`imread` with each JPEG library in turn. The test fails if anything prints, or warns but of damaged metadata."""
    name = request.param
    for module in HIDDEN.get(name, ()):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(jpeg, "library", functools.cache(jpeg.library.__wrapped__))
    if name == "nvimgcodec" and api.folder() is None:
        pytest.skip("nvImageCodec is not installed")
    if name not in images.DECODERS and jpeg.library()[0] != name:
        is_required = name == "PyTurboJPEG" and os.environ.get("AUGPRIM_TEST_PYTURBOJPEG")
        (pytest.fail if is_required else pytest.skip)(f"{name} or its library does not load")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")
        yield functools.partial(augprim.imread, decoder=name if name in ("opencv", "nvimgcodec") else "turbojpeg")
    assert [str(warning.message) for warning in caught] == []
    if name != "nvimgcodec":  # whose libjpeg prints its warnings
        assert capfd.readouterr() == ("", "")
