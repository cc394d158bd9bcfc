"""`augsuite doctor`, on this machine and on broken ones."""

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

import augprim
import augsuite
from augsuite import bundled, implementations
from augsuite.cli.doctor import checks, installation, probes
from augsuite.cli.doctor.checks import Prober
from augsuite.errors import GoldenError

LINE = re.compile(r"^  (ok|gap|untried|BROKEN) +(.{23}) (.*)(?:\n +-> (.*))?", re.MULTILINE)


def lines_of(out):
    return {name.strip(): (state, text, remedy) for state, name, text, remedy in LINE.findall(out)}


@pytest.fixture
def doctor(monkeypatch, capfd):
    """Makes the named checks, or all."""

    def run(*names):
        table = {
            title: [check for check in section if not names or check.name in names]
            for title, section in checks.sections().items()
        }
        monkeypatch.setattr(checks, "sections", lambda: table)
        status = augsuite.main(["doctor"])
        out, err = capfd.readouterr()
        assert not err and "Traceback" not in out
        return status, lines_of(out)

    return run


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder whose packages hide the real ones."""
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def install(site, name, entry_points=""):
    (record := site / f"{name.replace('-', '_')}-1.0.dist-info").mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(entry_points)


def test_a_working_machine_is_ready_and_each_gap_has_a_remedy(doctor, tmp_path, monkeypatch):
    monkeypatch.setenv("AUGPRIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("AUGPRIM_CPU", "portable")
    monkeypatch.setenv("RPP_LIB", str(tmp_path / "librpp.so"))
    status, lines = doctor()
    assert status == 0
    for name in ("numpy", "features", "kernels", "turbojpeg", "OpenCV", "opencv", "pillow", "bundled data"):
        assert lines[name][0] == "ok", lines[name]
    assert re.fullmatch(r"128-bit vectors for \S+, in portable form \(AUGPRIM_CPU=portable\)", lines["kernels"][1])
    assert re.match(rf"{re.escape(str(tmp_path))}/cache: writable, .* [1-9]\d* compiled", lines["kernel cache"][1])
    assert lines["rpp"][0] == "gap" and "RPP_LIB" in lines["rpp"][2]
    assert all(bool(remedy) == (state != "ok") for state, _, remedy in lines.values())


def test_every_peer_is_checked():
    checked = {check.name for check in checks.sections()["Peers"]} | {"numpy", "cupy"}  # those have other sections
    peers = {*implementations.names("image"), *implementations.names("audio")}
    assert peers - set(implementations.modules.registered()) <= checked


def test_with_no_package_at_all_it_names_each():
    paths = os.pathsep.join(str(Path(package.__file__).parents[1]) for package in (augprim, augsuite))
    command = [sys.executable, "-S", "-m", "augsuite", "doctor"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths})
    lines = lines_of(done.stdout)
    assert (done.returncode, done.stderr) == (1, "")
    assert lines["opencv-python-headless"] == ("BROKEN", "not installed", "pip install opencv-python-headless")
    assert lines["kernels"] == ("untried", "needs numpy, llvmlite", "")


def test_a_package_that_raises_or_crashes_is_one_finding(doctor, site):
    (site / "openpyxl.py").write_text("print('noise')\nraise ImportError('\\nREAD THIS\\nOriginal error was: no libz')")
    (site / "rich.py").write_text("import os, signal\nos.kill(os.getpid(), signal.SIGKILL)")
    status, lines = doctor("openpyxl", "rich", "filelock")
    assert status == 1 and lines["filelock"][0] == "ok"
    assert lines["openpyxl"] == ("BROKEN", "Original error was: no libz", "pip install --force-reinstall openpyxl")
    assert lines["rich"][:2] == ("BROKEN", "it crashed Python (Killed)")


def test_a_probe_that_hangs_is_given_up():
    with contextlib.closing(Prober(limit_s=0.1)) as prober:
        assert prober.ask(functools.partial(time.sleep, 600)) == (False, "no answer in 0.1 s")


@pytest.mark.parametrize(("cuda", "suffix"), [(12, ""), (13, "-cuda13")])
def test_it_advises_the_versions_that_the_extras_ask_for(cuda, suffix):
    extras = tomllib.loads((bundled.ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    advice = {check.name: check.remedy.split()[-1].strip("'") for check in checks._gpu(cuda)}
    assert [advice["CuPy"]] == [advice["NVRTC"]] == extras[f"gpu{suffix}"]
    assert [advice["nvImageCodec"]] == extras[f"nvimgcodec{suffix}"]


def test_gaps_in_what_is_optional_leave_the_status_alone(doctor, site, monkeypatch):
    install(site, "cupy-cuda13x")
    install(site, "mine", "[augsuite.implementations]\nmine = no_such_module\n")
    (site / "cupy.py").write_text("raise ImportError('no libcudart')")
    (site / "file").touch()
    monkeypatch.setenv("AUGPRIM_CACHE", str(site / "file" / "cache"))
    status, lines = doctor("CuPy", "device", "nvImageCodec", "entry points", "kernel cache")
    assert status == 0
    assert lines["CuPy"] == ("gap", "no libcudart", "pip install --force-reinstall 'cupy-cuda13x[ctk]>=14'")
    assert lines["nvImageCodec"] == ("untried", "needs device", "pip install 'nvidia-nvimgcodec-cu13[nvjpeg]==0.9.*'")
    assert lines["entry points"][0] == "gap" and "implementation mine" in lines["entry points"][1]
    assert lines["kernel cache"][0] == "gap" and "cannot be written" in lines["kernel cache"][1]


def test_two_opencv_packages_are_noticed_and_the_users_is_kept(doctor, site):
    install(site, "opencv-python-headless")
    install(site, "opencv-contrib-python")
    status, lines = doctor("one cv2")
    state, text, remedy = lines["one cv2"]
    assert (status, state) == (0, "gap") and "opencv-contrib-python overwrite" in text
    removed, put_back = (command.split() for command in remedy.split(" && "))
    assert {"uninstall", "opencv-python-headless", "opencv-contrib-python"} <= set(removed)
    assert put_back == ["pip", "install", "opencv-contrib-python"]


def test_it_says_how_to_get_libjpeg_turbo_where_pillow_stands_in(doctor, site, monkeypatch):
    (site / "sitecustomize.py").write_text("from PIL import _imaging\ndel _imaging.libjpeg_turbo_version")
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    status, lines = doctor("turbojpeg", "libjpeg-turbo")
    assert (status, lines["turbojpeg"][0], lines["libjpeg-turbo"][0]) == (0, "ok", "gap")
    assert "--only-binary" in lines["libjpeg-turbo"][2]


@pytest.mark.parametrize(
    ("noted", "requirement"),
    [
        ({"url": "SITE", "vcs_info": {"vcs": "git", "commit_id": "abc"}}, "augsuite[gpu] @ git+SITE@abc"),
        ({"url": "SITE/it%27s%20a.whl", "archive_info": {}}, "augsuite[gpu] @ SITE/it%27s%20a.whl"),
        ({"url": "SITE/gone.whl", "archive_info": {}}, "PATH_OF_THE_WHEEL[gpu]"),
        ({}, "PATH_OF_THE_WHEEL[gpu]"),
    ],
)
def test_an_extra_is_asked_of_where_augsuite_came_from(site, monkeypatch, noted, requirement):
    assert shlex.split(installation.with_extra("gpu")) == ["pip", "install", "-e", f"{bundled.ROOT}[gpu]"]
    monkeypatch.setattr(bundled, "IS_INSTALLED", True)
    install(site, "augsuite")
    (site / "it's a.whl").touch()
    (site / "augsuite-1.0.dist-info/direct_url.json").write_text(json.dumps(noted).replace("SITE", site.as_uri()))
    assert shlex.split(installation.with_extra("gpu")) == ["pip", "install", requirement.replace("SITE", site.as_uri())]


def test_a_target_that_cannot_be_had_is_broken(doctor, monkeypatch):
    monkeypatch.setenv("AUGPRIM_CPU", "z80")
    status, lines = doctor("kernels")
    assert status == 1 and "z80" in lines["kernels"][1] and lines["kernels"][2] == "unset AUGPRIM_CPU"


def test_a_damaged_golden_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(bundled, "GOLDENS", shutil.copytree(bundled.GOLDENS, tmp_path / "goldens"))
    (tmp_path / "goldens" / "image" / "brightness.json").write_text("{")
    with pytest.raises(GoldenError, match=r"brightness\.json"):
        probes.data()


@pytest.mark.gpu
def test_a_gpu_is_found_and_runs_a_kernel(doctor):
    from augprim.readers import nvimgcodec

    status, lines = doctor("driver", "CuPy", "device", "NVRTC", "nvImageCodec")
    assert status == 0
    assert [lines[name][0] for name in ("driver", "CuPy", "device", "NVRTC")] == ["ok"] * 4, lines
    assert lines["nvImageCodec"][0] == ("ok" if nvimgcodec.library("gpu:0") else "gap"), lines


@pytest.mark.parametrize("minor", range(11, 18))
def test_it_advises_no_peer_that_the_extras_leave_out_for_want_of_a_wheel(monkeypatch, minor):
    extras = tomllib.loads((bundled.ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    monkeypatch.setattr(checks, "sys", SimpleNamespace(version_info=(3, minor, 0)))
    advice = " ".join(check.remedy for check in checks._peers(12))
    for peer in map(Requirement, extras["peers"]):
        is_taken = not peer.marker or peer.marker.evaluate({"python_version": f"3.{minor}", "sys_platform": "linux"})
        assert (peer.name in advice) == is_taken, peer
