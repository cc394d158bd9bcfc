"""`augsuite doctor` prints each check and what mends it. Probes run in another process, as a library may crash."""

from __future__ import annotations

import argparse
import contextlib
import importlib.metadata
import importlib.util
import multiprocessing
import os
import platform
import shlex
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import NamedTuple, TypeAlias

import augprim
from augsuite.cli.dependencies import PACKAGES
from augsuite.cli.doctor import installation, probes
from augsuite.engine.workers import process_group
from augsuite.errors import UsageError
from augsuite.text import legible, one_line

Probe: TypeAlias = Callable[[], str]  # says what it found, or raises
_TO_DECODE = ("numpy", "llvmlite", "Pillow")
_PEER_MODULES = {"opencv": "cv2", "pillow": "PIL"} | {name: name for name in ("torchvision", "torchaudio", "librosa")}
_FOR_LIBJPEG_TURBO = "pip install --force-reinstall --only-binary Pillow Pillow"


class ProbeResult(NamedTuple):
    works: bool
    text: str


class Prober:
    """One process serves until it is lost, because most probes need the same slow imports."""

    def __init__(self, limit_s: float = 120.0) -> None:
        self._limit_s = limit_s
        self._child: tuple[BaseProcess, Connection] | None = None

    def ask(self, probe: Probe) -> ProbeResult:
        process, pipe = self._child = self._child or _start()
        try:
            pipe.send(probe)
            if pipe.poll(self._limit_s):
                result: ProbeResult = pipe.recv()
                return result
            text = f"no answer in {self._limit_s:g} s"
        except (EOFError, OSError):
            process.join(self._limit_s)
            status = process.exitcode or 0
            text = f"it crashed Python ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})"
        self.close()
        return ProbeResult(False, text)

    def close(self) -> None:
        if self._child:
            (process, pipe), self._child = self._child, None
            process_group.kill(process)
            pipe.close()


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _serve(pipe: Connection) -> None:
    process_group.end_with_parent()
    # Libraries print warnings as they load, and a NumPy of the wrong version prints a traceback.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    while True:
        probe = pipe.recv()
        try:
            pipe.send(ProbeResult(True, probe()))
        except (Exception, SystemExit) as error:
            pipe.send(ProbeResult(False, _cause(error)))


def _cause(error: BaseException) -> str:
    if isinstance(error, UsageError) and error.__context__:  # ours add general advice, and a check has exact advice
        error = error.__context__
    lines = [line for line in map(str.strip, str(error).splitlines()) if line]
    # NumPy and CuPy write pages of advice, and name the cause somewhere in it.
    return next((line for line in lines if "Error: " in line or "error was: " in line), [*lines, repr(error)][0])


class Check(NamedTuple):
    name: str
    probe: Probe
    remedy: str = ""
    after: Sequence[str] = ()  # the checks without which it would fail for their reason, not its own
    required: bool = False  # for a run on the host


def run(arguments: Sequence[str], program: str) -> int:
    argparse.ArgumentParser(
        prog=program,
        description="Try the packages, CPU, decoders, GPU, peers, cache and data, and say what mends each gap.",
        epilog="exit status: 0 all that a run on the host needs is ok; 1 some of it is BROKEN. Gaps do not count",
    ).parse_args(arguments)
    print(one_line(f"augsuite {augprim.__version__}, Python {platform.python_version()} ({sys.executable})"))
    gaps: set[str] = set()
    broken: list[str] = []
    with contextlib.closing(Prober()) as prober:
        for title, section in sections().items():
            print(f"\n{title}")
            for check in section:
                lacking = [name for name in check.after if name in gaps]
                found = ProbeResult(False, f"needs {', '.join(lacking)}") if lacking else prober.ask(check.probe)
                state = "ok" if found.works else "untried" if lacking else "BROKEN" if check.required else "gap"
                print(f"  {state:<9}{one_line(check.name):<23} {one_line(found.text)}", flush=True)
                if found.works:
                    continue
                gaps.add(check.name)
                if state == "BROKEN":
                    broken.append(check.name)
                # Such advice is for the GPU at hand, which the table does not know.
                is_advised = "compute capability" in found.text
                if check.remedy and not is_advised and not (lacking and broken):  # first things first
                    print(f"{'':<35}-> {check.remedy}")
    print(f"\nTo add an extra, such as gpu: {legible(installation.with_extra('gpu'))}")
    print(f"\nNot ready: mend {', '.join(broken)}." if broken else "\nReady to run on the host.")
    return 1 if broken else 0


def sections() -> dict[str, list[Check]]:
    # CUDA 12's packages also work under later drivers, so 13's are named only to match a CuPy that is there.
    cuda = 13 if any(importlib.metadata.distributions(name="cupy-cuda13x")) else 12
    for_kernels = "unset AUGPRIM_CPU" if os.environ.get("AUGPRIM_CPU") else _install("llvmlite")
    return {
        "Packages": [
            *(
                Check(package, partial(probes.package, module), _install(module), required=True)
                for module, package in PACKAGES.items()
            ),
            Check("one cv2", probes.one_opencv, installation.one_opencv()),
        ],
        "CPU": [
            Check("model", probes.processor),
            Check("features", probes.cpu_features, _install("llvmlite"), ["llvmlite"]),
            Check("kernels", probes.host_code, for_kernels, ["numpy", "llvmlite"], required=True),
        ],
        "JPEG decoders": [
            Check("turbojpeg", probes.turbojpeg, _install("PIL"), _TO_DECODE, required=True),
            Check("libjpeg-turbo", probes.libjpeg_turbo, _FOR_LIBJPEG_TURBO, _TO_DECODE),
            Check("OpenCV", probes.opencv_jpeg, _install("cv2"), [*_TO_DECODE, PACKAGES["cv2"]]),
        ],
        "GPU": _gpu(cuda),
        "Peers": _peers(cuda),
        "Clusters": [Check("Dask", partial(probes.package, "distributed"), _install("distributed"))],
        "Files": [
            Check("kernel cache", probes.cache, "set AUGPRIM_CACHE to a folder of your own", ["numpy"]),
            Check("bundled data", probes.data, installation.restore(), list(PACKAGES.values()), required=True),
        ],
    }


def _install(module: str, package: str | None = None) -> str:
    """A package that is there and fails must be forced, or pip would leave it as it is."""
    force = "--force-reinstall " if importlib.util.find_spec(module) else ""
    return f"pip install {force}{shlex.quote(package or PACKAGES.get(module, module))}"


def _gpu(cuda: int) -> list[Check]:
    # These repeat the extras, as a checkout that is not installed has no metadata. A test holds the two together.
    cupy = f"cupy-cuda{cuda}x[ctk]>=14"
    nvimgcodec = f"pip install 'nvidia-nvimgcodec-cu{cuda}[nvjpeg]==0.9.*'"
    return [
        Check("driver", probes.driver, "install NVIDIA's driver; start a container with --gpus all", ["numpy"]),
        Check("CuPy", partial(probes.package, "cupy"), _install("cupy", cupy), ["numpy"]),
        Check("device", probes.gpu, f"install a driver for CUDA {cuda} or later", ["driver", "CuPy"]),
        Check("NVRTC", probes.nvrtc, f"pip install '{cupy}'", ["device"]),
        Check("nvImageCodec", probes.nvimgcodec, nvimgcodec, ["Pillow", "device"]),
    ]


def _peers(cuda: int) -> list[Check]:
    npp = "pip install nvidia-npp-cu12" if cuda == 12 else "pip install nvidia-npp"
    cvcuda, cykooz = f"pip install 'cvcuda-cu{cuda}>=0.19'", "pip install 'cykooz.resizer>=4'"
    if sys.version_info >= (3, 15):  # as in the extras
        cvcuda = cykooz = "use a Python before 3.15, since later ones have no wheel of it"
    return [
        *(
            Check(name, partial(probes.peer, name, module), _install(module), ["numpy"])
            for name, module in _PEER_MODULES.items()
        ),
        Check("cykooz", partial(probes.peer, "cykooz"), cykooz, ["numpy"]),
        Check("albucore", partial(probes.peer, "albucore"), "pip install 'albucore>=0.3.17' torch", ["numpy"]),
        Check("dali", partial(probes.peer, "dali"), f"pip install 'nvidia-dali-cuda{cuda}0>=2'", ["numpy"]),
        Check("cvcuda", partial(probes.peer, "cvcuda", backend="gpu"), cvcuda, ["device"]),
        Check("npp", partial(probes.peer, "npp", backend="gpu"), npp, ["device"]),
        Check("rpp", partial(probes.peer, "rpp"), "build AMD's RPP, and set RPP_LIB to its librpp.so", ["numpy"]),
        Check("entry points", probes.entry_points, "mend or uninstall the package that registers it", ["numpy"]),
    ]
