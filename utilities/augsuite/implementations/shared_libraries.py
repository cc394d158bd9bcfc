"""Refuse a shared library for which the dynamic linker would take code of another implementation.

Two libraries that are opened by their full paths stay apart. But a library that is asked for by name, as a dependency
is, exists once in a process, and the symbols of one opened with RTLD_GLOBAL replace those of later ones.
"""

from __future__ import annotations

import filecmp
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from augsuite.errors import IsolationError


class _Library(NamedTuple):
    file: Path  # the one that was meant
    is_global: bool


class SharedLibraries:
    """The libraries that one implementation has opened, and those that they depend on."""

    def __init__(self, implementation: Path) -> None:
        self._implementation = implementation
        self._opened: set[str] = set()
        self._by_name: dict[str, _Library] = {}

    def add(self, opened: str, mode: int, others: Iterable[SharedLibraries]) -> None:
        """Note what `dlopen(opened, mode)` is about to load. Raises IsolationError if another's would be used."""
        if opened in self._opened:
            return
        meant = next(filter(Path.is_file, (self._implementation.parent / opened, Path(opened).absolute())), None)
        if meant is None:  # one of the system's
            return
        files = {meant.name: meant} | _dependencies(meant)
        for other in (each for each in others if each is not self):
            for name in files.keys() & other._by_name.keys():
                ours, theirs = files[name], other._by_name[name]
                if ours == meant and os.path.isabs(opened):
                    remedy = "open both without RTLD_GLOBAL" if theirs.is_global else ""
                else:
                    remedy = "open it by its full path, link it statically, or give each build another soname"
                if remedy and theirs.file.exists() and not filecmp.cmp(ours, theirs.file, shallow=False):
                    raise IsolationError(
                        f"{self._implementation} needs {ours}, but would run the code of {theirs.file}, which "
                        f"{other._implementation} has loaded: {remedy}"
                    )
        self._opened.add(opened)
        self._by_name |= {name: _Library(file, bool(mode & os.RTLD_GLOBAL)) for name, file in files.items()}


def _dependencies(library: Path) -> dict[str, Path]:
    """By the names that it asks for, the files that a process with nothing else loaded would get."""
    if shutil.which("ldd") is None:
        return {}
    listing = os.fsdecode(subprocess.run(["ldd", library], capture_output=True, check=False).stdout)
    return {name: Path(file) for name, file in re.findall(r"^\s*(\S+) => (/.*) \(0x", listing, re.MULTILINE)}
