"""Finds the file behind `--impl` or `--baseline`, and the commit that it comes from. It imports none of that code."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import importlib.metadata
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib.machinery import PathFinder
from pathlib import Path

import augprim
from augsuite import git, implementations
from augsuite.errors import IsolationError
from augsuite.implementations import modules
from augsuite.plan.options import Options
from augsuite.reports import own_files
from augsuite.source import Source
from augsuite.text import one_line

_LONGEST_SUBJECT = 200
_INSTALLED = ("site-packages", "dist-packages")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_SHARED_OBJECT = re.compile(r"\.so(?:\.([\d.]+))?$")
_RPP = "librpp.so"
_PEER_MODULES = {"opencv": "cv2", "pillow": "PIL", "cykooz": "cykooz_resizer", "dali": "", "npp": ""}


def of_run(options: Options, output: Path) -> tuple[Source, tuple[Source, ...]]:
    """Describe what is tested, and each baseline. `output` is the folder that the run writes to."""
    by_hand = dict(zip(options.baseline, options.baseline_commit, strict=False))
    bases = (describe(name, options.rpp_lib, output, by_hand.get(name, "")) for name in dict.fromkeys(options.baseline))
    return describe(options.impl, options.rpp_lib, output, options.commit), tuple(bases)


def describe(name: str, rpp_lib: Path | None = None, output: Path | None = None, by_hand: str = "") -> Source:
    path = locate(name, rpp_lib)
    found = Source(name, path=str(path or ""))
    if path and (library := _SHARED_OBJECT.search(path.name)):
        with contextlib.suppress(OSError), path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            found = dataclasses.replace(found, version=library[1] or "", sha256=digest)
    top = path and _repository(path, is_built=bool(found.sha256))
    if not (implementations.is_file(name) or name == "rpp"):
        version, commit = _installed(name, in_repository=top is not None)
        found = dataclasses.replace(found, version=version, commit=commit)
    if path and top and (head := git.commit_of(top, "HEAD")):
        commit, subject = (git.commit_of(top, by_hand) or (one_line(by_hand), "")) if by_hand else head
        # A commit that is given by hand says where a build came from, which the state of the tree does not.
        dirty = commit == head[0] and _has_changes(top, path, output, is_built=bool(found.sha256))
        subject = one_line(subject[:_LONGEST_SUBJECT])
        return dataclasses.replace(found, commit=commit, subject=subject, dirty=dirty, repository=str(top))
    return dataclasses.replace(found, commit=one_line(by_hand) or found.commit)


def locate(name: str, rpp_lib: Path | None = None) -> Path | None:
    """Return the file or the library, or the folder of the top package."""
    if name == "augprim":
        return Path(augprim.__file__).resolve().parent
    if name == "rpp" or implementations.is_file(name):
        path = (rpp_lib or _rpp_library()) if name == "rpp" else Path(name)
        return path.resolve() if path and os.path.isfile(path) else None
    if not (module := _top_module(name)).isidentifier():
        return None
    with contextlib.suppress(ImportError, ValueError, IsolationError):
        if spec := PathFinder.find_spec(module, [*sys.path, os.getcwd()]) or importlib.util.find_spec(module):
            place = next(iter(spec.submodule_search_locations or ()), spec.has_location and spec.origin)
            return Path(place).resolve() if place else None
    return None


def _top_module(name: str) -> str:
    if implementations.is_peer(name):
        return _PEER_MODULES.get(name, name)
    return modules.module_of(name).partition(".")[0]


def _rpp_library() -> Path | None:
    """Look where the loader does."""
    if os.sep in (name := os.environ.get("RPP_LIB") or _RPP):
        return Path(name)
    places = [Path(folder, name) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep) if folder]
    if ldconfig := shutil.which("ldconfig") or shutil.which("/sbin/ldconfig"):
        listed = os.fsdecode(subprocess.run([ldconfig, "-p"], capture_output=True, check=False).stdout)
        places += map(Path, re.findall(rf"^\s*{re.escape(name)} .*=> (.+)$", listed, re.MULTILINE))
    return next(filter(os.path.isfile, places), None)


def _repository(path: Path, is_built: bool) -> Path | None:
    """An environment within a repository is no part of it, and nor is source that it ignores. A build is."""
    if (top := git.top_of(path if path.is_dir() else path.parent)) is None or not path.is_relative_to(top):
        return None
    if git.is_tracked(top, path):
        return top
    for folder in path.parents[: len(path.parents) - len(top.parents) - 1]:
        if folder.name in _INSTALLED or any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS):
            return None
    return top if is_built or not git.is_ignored(top, path) else None


def _installed(name: str, in_repository: bool) -> tuple[str, str]:
    """Return a package's version, and the commit that an installer keeps of a git URL (PEP 610)."""
    module = _top_module(name)
    # The search of all packages is slow, so it is kept for one that is installed under another name.
    names = ["augsuite"] if name == "augprim" else [module]
    if not in_repository and name != "augprim":
        names = _distributions(tuple(sys.path)).get(module, [])
    version, commit = augprim.__version__ if name == "augprim" else "", ""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError, LookupError, TypeError, ValueError):
        distribution = importlib.metadata.distribution(names[0])
        version = version or distribution.version
        commit = str(json.loads(distribution.read_text("direct_url.json") or "{}")["vcs_info"]["commit_id"])
    return version, "" if in_repository else commit


@functools.cache
def _distributions(search_path: tuple[str, ...]) -> Mapping[str, list[str]]:
    return importlib.metadata.packages_distributions()


def _has_changes(top: Path, tested: Path, output: Path | None, is_built: bool) -> bool:
    if (changes := git.changes(top)) is None:
        return True
    written = functools.cache(own_files.written_in)
    output = output and output.resolve()

    @functools.cache
    def is_output(folder: Path) -> bool:
        is_history = any(folder.glob(own_files.NIGHTS))
        return folder == output or is_history or (folder / own_files.MARKER).exists() or own_files.is_run_folder(folder)

    def is_ours(path: Path, untracked: bool) -> bool:
        if untracked and ("__pycache__" in path.relative_to(top).parts or (is_built and path.resolve() == tested)):
            return True
        for folder in filter(is_output, path.parents[: len(path.parents) - len(top.parents)]):
            if untracked and not tested.is_relative_to(folder):
                return True
            # Among the user's own files, only what runs write is passed over.
            if not written(folder).isdisjoint([path, *path.parents]) or (untracked and path.match(".*.lock")):
                return True
        return False

    return not all(is_ours(*change) for change in changes)
