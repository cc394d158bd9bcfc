"""What can be put under test or timed as a baseline: augprim, a peer library, or a user's module."""

from __future__ import annotations

import importlib
from pathlib import Path

from augsuite.errors import UsageError
from augsuite.implementations import modules
from augsuite.implementations.contract import Implementation, PreparedCall, Request, UnsupportedFormat
from augsuite.implementations.exports import exports

__all__ = ["Implementation", "PreparedCall", "Request", "UnsupportedFormat", "is_peer", "is_python", "load", "names"]

# Each peer's back ends, and what to install for it.
_PEERS = {
    "numpy": (("host",), "numpy"),
    "cupy": (("gpu",), "cupy-cuda12x"),
    "librosa": (("host",), "librosa"),
    "npp": (("gpu",), "nvidia-npp-cu12, or nvidia-npp for CUDA 13"),
    "opencv": (("host",), "opencv-python-headless"),
    "pillow": (("host",), "Pillow"),
    "rpp": (("host",), ""),
    "torchaudio": (("host", "gpu"), "torchaudio"),
    "torchvision": (("host", "gpu"), "torchvision"),
}
_ONLY_SUITE = {"librosa": "audio", "torchaudio": "audio", "torchvision": "image"}  # these take seconds to import
_ADAPTERS = dict.fromkeys(("numpy", "cupy"), "numpy_and_cupy")  # the others have a module of their own name


def names(suite: str) -> list[str]:
    """List all peers, whether they can be loaded or not: ours, and those that other packages register."""
    ours = (name for name in _PEERS if _ONLY_SUITE.get(name, suite) == suite)
    return list(dict.fromkeys([*ours, *modules.registered()]))


def is_peer(name: str) -> bool:
    """Say whether the name is that of another library behind an adapter of ours."""
    return name in _PEERS or _is_build_of_rpp(name)


def _is_build_of_rpp(name: str) -> bool:
    return name not in _PEERS and exports(Path(name), "rppCreate")


def is_python(name: str) -> bool:
    """Say whether the name is that of a user's file, module or entry point."""
    return name.endswith(".py") or not (name == "augprim" or is_peer(name) or Path(name).is_file())


def load(name: str, backend: str, threads: int, rpp_lib: Path | None = None) -> Implementation:
    """Find what `--impl` or `--baseline` names. Raises UsageError if it cannot be used."""
    if _is_build_of_rpp(name):
        name, rpp_lib = "rpp", Path(name)
    if name not in _PEERS:
        return modules.load(name)
    backends, package = _PEERS[name]
    if backend not in backends:
        raise UsageError(f"{name} does not run on the {backend} back end")
    if name == "rpp":
        from augsuite.implementations.rpp import Rpp  # like the other adapters, only when it is asked for

        return Rpp(rpp_lib, threads)
    try:
        adapter = importlib.import_module(f"{__name__}.{_ADAPTERS.get(name, name)}")
        peer: Implementation = adapter.load(backend, threads)
    except (ImportError, OSError, RuntimeError) as error:
        raise UsageError(f"{name} cannot be imported ({error}): pip install {package}") from None
    return peer
