"""Finds the input files in a folder."""

from __future__ import annotations

import collections
import os
import random
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from augsuite.domains.contract import Domain
from augsuite.errors import UsageError
from augsuite.plan.options import Options
from augsuite.reports import own_files
from augsuite.text import file_name

_T = TypeVar("_T")
_OURS = "written by augsuite"
_MOST_NAMED = 3
_HEADER, _VOXELS = (re.compile(rf"(?i)\.({kinds})(\.gz|\.bz2)?$") for kinds in ("hdr|head|par", "img|brik|rec"))


# The readers are imported in these functions, since --help should not wait for them.
def picture_suffixes() -> Sequence[str]:
    from augprim.readers import images

    return images.suffixes()


def volume_suffixes() -> Sequence[str]:
    from augprim.readers import volumes

    return volumes.suffixes()


def sound_suffixes() -> Sequence[str]:
    from augprim.readers import audio

    return audio.suffixes()


def array_suffixes() -> Sequence[str]:
    return (".npy",)


def scan(domain: Domain, folder: Path, passed_over: dict[Path, str] | None = None) -> list[Path]:
    """The folder's own files by name, then those of each sub-folder. The others go to `passed_over`, with the reason.

    Links are followed, but not back into a folder that they lie in. A link that leads nowhere is listed, and so is a
    sub-folder that is denied, so that the run names them. A pipe or a device is not: reading it might never end.
    What augsuite wrote is passed over, unless `folder` is itself a run's and has no other inputs.
    """
    found, reasons = _walk(domain, folder, own_files.written_in(folder))
    if not found and own_files.is_run_folder(folder):
        found, reasons = _walk(domain, folder, set())
    if not found:
        cause = f"passed over {describe(reasons)}" if reasons else "it holds no files"
        raise UsageError(f"the input folder {folder} has no {domain.noun}: {cause}")
    if passed_over is not None:
        passed_over |= reasons
    return found


def sampled(samples: Sequence[_T], options: Options) -> Sequence[_T]:
    """Return as many as --sample asks for, drawn by the seed, and in their order."""
    if options.sample is None or len(samples) <= options.sample:
        return samples
    rng = random.Random(options.seed)  # `random()` gives the same numbers in every release of Python
    order = sorted(range(len(samples)), key=lambda _: rng.random())
    return [samples[index] for index in sorted(order[: options.sample])]


def describe(passed_over: Mapping[Path, str]) -> str:
    """For each reason, how many files or folders were passed over, and the first few. Empty if none were."""
    names = collections.defaultdict(list)
    for path, reason in passed_over.items():
        names[reason].append(file_name(str(path)))
    return "; ".join(
        f"{len(each)} {reason} ({', '.join(each[:_MOST_NAMED])}{', ...' * (len(each) > _MOST_NAMED)})"
        for reason, each in names.items()
    )


def warn(description: str) -> None:
    if description:
        sys.stdout.flush()  # so that it comes last where both streams go to one log
        print(f"warning: passed over among the inputs: {description}", file=sys.stderr)


def _walk(domain: Domain, folder: Path, ours: set[Path]) -> tuple[list[Path], dict[Path, str]]:
    found: list[Path] = []
    reasons: dict[Path, str] = {}
    suffixes = tuple(domain.suffixes())
    waiting: list[tuple[Path, frozenset[tuple[int, int]]]] = [(folder, frozenset())]
    while waiting:
        parent, above = waiting.pop()
        try:
            status = parent.stat()
            if (identity := (status.st_dev, status.st_ino)) in above:
                continue
            with os.scandir(parent) as entries:
                kinds = {parent / entry.name: _kind(entry) for entry in sorted(entries, key=lambda each: each.name)}
        except OSError as error:
            if parent == folder:
                raise UsageError(f"cannot list the input folder {parent}: {error.strerror}") from None
            found.append(parent)
            continue
        if parent != folder:
            if parent / own_files.MARKER in kinds:
                reasons[parent] = _OURS
                continue
            ours |= own_files.written_in(parent)
        folders = []
        for path, kind in kinds.items():
            if path in ours or path.name.startswith(own_files.MARKER):
                reasons[path] = _OURS
            elif path.name.startswith("."):
                reasons[path] = "hidden"
            elif kind == "folder":
                folders.append(path)
            elif kind == "special":
                reasons[path] = "neither file nor folder"
            elif path.name.lower().endswith(suffixes):
                found.append(path)
            else:
                reasons[path] = f"ending in {file_name(path.suffix.lower())}" if path.suffix else "without an extension"
        waiting += [(path, above | {identity}) for path in reversed(folders)]
    # The voxels of a pair of files are read with their header.
    headers = {_HEADER.sub("", str(path)) for path in found if _HEADER.search(path.name)}
    return found, {path: reason for path, reason in reasons.items() if _VOXELS.sub("", str(path)) not in headers}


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
