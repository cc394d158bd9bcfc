"""Arrays that come by DLPack, and GPUs that the installed NVRTC cannot compile for."""

import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import augprim as ap
from augprim.batches import devices

PICTURE = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)


class OldExporter:
    """Knows only the protocol before DLPack 1.0, which cannot say whether an array may be written."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return 1, 0


class LikeOldTorch(OldExporter):
    def __array__(self, dtype=None, copy=None):
        return self.array


class LikeJax(OldExporter):
    def __array__(self, dtype=None, copy=None):
        return np.broadcast_to(self.array, self.array.shape)  # a read-only view


class LikeTensorFlow(OldExporter):
    def __array__(self, dtype=None, copy=None):
        return self.array.copy()


class NewExporter(OldExporter):
    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)


@pytest.mark.parametrize("exporter", [OldExporter, LikeOldTorch, NewExporter])
def test_out_is_written_by_either_protocol(exporter):
    out = np.zeros_like(PICTURE)
    ap.image.bitwise_not(PICTURE, out=exporter(out))
    np.testing.assert_array_equal(out, ~PICTURE)


@pytest.mark.parametrize("exporter", [LikeJax, LikeTensorFlow, NewExporter])
def test_what_is_read_only_is_refused(exporter):
    out = np.zeros_like(PICTURE)
    out.flags.writeable = exporter is not NewExporter
    with pytest.raises((ValueError, BufferError), match=r"read-?only"):  # NumPy 2.0 itself refuses to export it
        ap.image.bitwise_not(PICTURE, out=exporter(out))
    assert not out.any()


def test_an_imported_array_keeps_its_strides_and_its_memory():
    owner = PICTURE.copy()
    is_alive, imported = weakref.ref(owner), devices.import_array(OldExporter(owner[::2, ::2]))
    del owner
    gc.collect()
    assert is_alive() is not None
    np.testing.assert_array_equal(imported, PICTURE[::2, ::2])


@pytest.fixture
def gpu_with(monkeypatch):
    def pretend(capability, version):
        archs = {(12, 4): (50, 61, 70, 75, 90), (13, 0): (75, 90, 100, 120)}[version]
        cuda = SimpleNamespace(
            Device=lambda index: SimpleNamespace(compute_capability=str(capability)),
            nvrtc=SimpleNamespace(getVersion=lambda: version, getSupportedArchs=lambda: archs),
            runtime=SimpleNamespace(getDevice=lambda: 0, getDeviceCount=lambda: 1),
        )
        monkeypatch.setattr(devices, "cupy", lambda: SimpleNamespace(cuda=cuda))

    return pretend


@pytest.mark.parametrize(
    ("capability", "version", "advice"),
    [
        (70, (13, 0), r"7\.0\. The extra gpu serves it: pip uninstall cupy-cuda13x; .* 'cupy-cuda12x\[ctk\]'"),
        (120, (12, 4), r"The extra gpu serves it: pip install -U .* 'cupy-cuda12x\[ctk\]'"),
        (110, (12, 4), r"The extra gpu-cuda13 serves it: pip uninstall cupy-cuda12x; .* 'cupy-cuda13x\[ctk\]'"),
        (130, (13, 0), r"The extra gpu-cuda13 serves it: pip install -U .* 'cupy-cuda13x\[ctk\]'"),
        (52, (13, 0), r"no extra serves a GPU below 6\.1"),
    ],
)
def test_a_gpu_that_nvrtc_does_not_know_is_told_its_extra(gpu_with, capability, version, advice):
    gpu_with(capability, version)
    with pytest.raises(RuntimeError, match=advice):
        devices.parse_device("gpu")
