"""Finds the input files in a folder."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from augsuite.domains.contract import Domain
from augsuite.errors import UsageError


def scan(domain: Domain, folder: Path) -> list[Path]:
    """The folder's own files by name, then those of each sub-folder. Hidden ones are left out.

    Links are followed, but not back into a folder that they lie in. A link that leads nowhere is listed, and so is a
    sub-folder that is denied, so that the run names them. A pipe or a device is not: reading it might never end.
    """
    found: list[Path] = []
    suffixes = tuple(domain.suffixes)
    waiting: list[tuple[Path, frozenset[tuple[int, int]]]] = [(folder, frozenset())]
    while waiting:
        parent, above = waiting.pop()
        try:
            status = parent.stat()
            if (identity := (status.st_dev, status.st_ino)) in above:
                continue
            with os.scandir(parent) as entries:
                kinds = sorted((entry.name, _kind(entry)) for entry in entries if entry.name[0] != ".")
        except OSError as error:
            if parent == folder:
                raise UsageError(f"cannot list the input folder {parent}: {error.strerror}") from None
            found.append(parent)
            continue
        found += [parent / name for name, kind in kinds if kind == "file" and name.lower().endswith(suffixes)]
        waiting += [(parent / name, above | {identity}) for name, kind in reversed(kinds) if kind == "folder"]
    if not found:
        raise UsageError(f"the input folder {folder} has no {domain.noun}: no file ends in {', '.join(suffixes)}")
    return found


def _kind(entry: os.DirEntry[str]) -> Literal["file", "folder", "special"]:
    try:
        if entry.is_dir():
            return "folder"
        if not entry.is_file():
            entry.stat()  # raises for a link that leads nowhere
            return "special"
    except OSError:
        pass
    return "file"
