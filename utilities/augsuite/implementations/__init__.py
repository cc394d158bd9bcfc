"""What can be put under test or timed as a baseline: augprim, a peer library, or a user's module or library."""

from __future__ import annotations

import difflib
import importlib
import re
from collections.abc import Sequence
from pathlib import Path

from augsuite.errors import UsageError
from augsuite.implementations import elf, modules
from augsuite.implementations.c_library import Library
from augsuite.implementations.c_library.signature import PREFIXES, in_ascii
from augsuite.implementations.contract import Implementation, PreparedCall, Request, UnsupportedFormat

__all__ = [
    "Implementation",
    "PreparedCall",
    "Request",
    "UnsupportedFormat",
    "is_file",
    "is_library",
    "is_peer",
    "is_python",
    "load",
    "names",
    "warnings",
]

# Each peer's back ends, and what to install for it.
_PEERS = {
    "numpy": (("host",), "numpy"),
    "cupy": (("gpu",), "cupy-cuda12x"),
    "albucore": (("host",), "albucore torch"),
    "cvcuda": (("gpu",), "cvcuda-cu12, or cvcuda-cu13 for CUDA 13"),
    "dali": (("host", "gpu"), "nvidia-dali-cuda120, or nvidia-dali-cuda130 for CUDA 13"),
    "cykooz": (("host",), "cykooz.resizer"),
    "librosa": (("host",), "librosa"),
    "npp": (("gpu",), "nvidia-npp-cu12, or nvidia-npp for CUDA 13"),
    "opencv": (("host",), "opencv-python-headless"),
    "pillow": (("host",), "Pillow"),
    "rpp": (("host",), ""),
    "scipy": (("host",), "scipy"),
    "torch": (("host", "gpu"), "torch"),
    "torchaudio": (("host", "gpu"), "torchaudio"),
    "torchvision": (("host", "gpu"), "torchvision"),
}
# These take seconds to import.
_ONLY_SUITE = {
    **dict.fromkeys(("albucore", "cvcuda", "cykooz", "dali", "torchvision"), "image"),
    **dict.fromkeys(("librosa", "torchaudio"), "audio"),
    **dict.fromkeys(("scipy", "torch"), "voxel"),
}
_ADAPTERS = dict.fromkeys(("numpy", "cupy"), "numpy_and_cupy")  # the others have a module of their own name
_SHARED_OBJECT = re.compile(r"\.so(\.\d+)*$")
_NOT_YET_LIBRARIES = (".c", ".cc", ".cpp", ".cu", ".o", ".a")


def names(suite: str) -> list[str]:
    """List all peers, whether they can be loaded or not: ours, and those that other packages register."""
    ours = (name for name in _PEERS if _ONLY_SUITE.get(name, suite) == suite)
    return list(dict.fromkeys([*ours, *modules.registered()]))


def is_peer(name: str) -> bool:
    """Say whether the name is that of another library behind an adapter of ours."""
    return name in _PEERS or _is_build_of_rpp(name)


def _is_build_of_rpp(name: str) -> bool:
    return name not in _PEERS and elf.defines(Path(name), "rppCreate")


def is_library(name: str) -> bool:
    """Say whether the name is that of a shared library with functions as in augsuite.h. Only those take strides."""
    return bool(_SHARED_OBJECT.search(name)) and not _is_build_of_rpp(name)


def is_file(name: str) -> bool:
    """Say whether the name is a path, whose meaning depends on the working folder."""
    return name.endswith(".py") or bool(_SHARED_OBJECT.search(name))


def absolute(name: str) -> str:
    """Make the name of a file hold in any folder. Other names stay."""
    return str(Path(name).absolute()) if is_file(name) else name


def is_python(name: str) -> bool:
    """Say whether the name is that of a user's file, module or entry point."""
    return name.endswith(".py") or not (name == "augprim" or is_peer(name) or is_library(name) or Path(name).is_file())


def load(name: str, backend: str, threads: int, rpp_lib: Path | None = None) -> Implementation:
    """Find what `--impl` or `--baseline` names. Raises UsageError if it cannot be used."""
    if _is_build_of_rpp(name):
        name, rpp_lib = "rpp", Path(name)
    # For a source file or an archive, it says what to build.
    if is_library(name) or (name.endswith(_NOT_YET_LIBRARIES) and Path(name).is_file()):
        return Library(name, backend)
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


def warnings(implementation: Implementation, suite: str, cases: Sequence[str]) -> list[str]:
    """Return a sentence for each function that has the suite's prefix but is never called, and the like."""
    sentences = []
    if isinstance(implementation, Library):
        sentences, cases = [*implementation.warnings], list(map(in_ascii, cases))
    for function in getattr(implementation, "function_names", ()):
        prefix, _, name = function.partition("_")
        if prefix in (suite, PREFIXES[suite]) and name not in cases:
            (nearest,) = difflib.get_close_matches(name, cases, n=1, cutoff=0)
            sentences.append(
                f"{function} in {implementation.name} matches no case; the nearest is {prefix}_{nearest}. "
                "For a case of your own, give --cases"
            )
    return sentences
