"""`augsuite doctor` names the extra that serves the GPU at hand."""

import ctypes
from types import SimpleNamespace

import pytest

from augsuite.cli.doctor import checks, probes
from augsuite.cli.doctor.checks import Prober, ProbeResult


@pytest.mark.parametrize(
    ("capability", "driver", "words"),
    [
        ((7, 0), 13000, "capability 7.0: the extra gpu serves it"),
        ((9, 0), 13000, "the extra gpu or gpu-cuda13 serves it"),
        ((9, 0), 12040, "the extra gpu serves it"),
        ((13, 0), 13020, "the extra gpu-cuda13 serves it"),
        ((5, 2), 12040, "no extra serves it"),
    ],
)
def test_the_drivers_line(monkeypatch, capability, driver, words):
    def give(*values):
        def function(*pointers):
            for pointer, value in zip(pointers, values, strict=False):
                pointer._obj.value = value

        return function

    library = SimpleNamespace(
        cuInit=give(), cuDriverGetVersion=give(driver), cuDeviceComputeCapability=give(*capability)
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda name: library)
    assert words in probes.driver()


def test_advice_for_the_gpu_is_not_followed_by_the_general_one(monkeypatch, command):
    cause = "NVRTC 13.0 cannot compile for GPU 0, of compute capability 7.0. The extra gpu serves it"
    monkeypatch.setattr(checks, "sections", lambda: {"GPU": [each for each in checks._gpu(13) if each.name == "NVRTC"]})
    monkeypatch.setattr(Prober, "ask", lambda self, probe: ProbeResult(False, cause))
    text = command("doctor").text
    assert cause in text
    assert "cupy-cuda13x" not in text
