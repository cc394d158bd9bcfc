"""What one voxel sample is read from: a file, or the files of a BraTS subject.

A subject's files lie in one folder, and differ only in how their names end. It goes by the path of that folder if it
has the subject's name, and otherwise by a path in it that need not exist.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from augsuite.cases import Shape
from augsuite.errors import Unreadable, reading_file
from augsuite.references import Array

if TYPE_CHECKING:
    from augprim.readers.volumes import Volume

MODALITIES = ("t1", "t1ce", "t2", "flair")  # in the order of the channels
ORIENTATION = "LPS"  # BraTS's own, so that its files are read as they are

_LABELS = "seg"
_OF_2023 = {"t1n": "t1", "t1c": "t1ce", "t2w": "t2", "t2f": "flair"}
_PART = re.compile(rf"(?is)(.+)[_-]({'|'.join((*MODALITIES, *_OF_2023, _LABELS))})\.nii(\.gz)?")
_ODD_LABELS = re.compile(r"(?is).+_segm\.nii(\.gz)?")  # subject 355 of 2020 has "W39_1998.09.19_Segm.nii"
_SAME_PLACE_MM = 0.01


class Subject(NamedTuple):
    """The files of one sample, which agree in shape and in place."""

    name: str
    scans: Sequence[Volume]
    labels: Volume | None = None
    modalities: Sequence[str] = ()  # of `scans`; none for a file that is no part of a subject

    @property
    def first(self) -> Volume:
        """The file whose header stands for all."""
        return next(filter(None, (*self.scans, self.labels)))

    @property
    def shape(self) -> Shape:
        return sum(scan.shape[0] for scan in self.scans), *self.first.shape[1:]

    @property
    def missing(self) -> list[str]:
        is_subject = self.modalities or self.labels
        return [modality for modality in MODALITIES if is_subject and modality not in self.modalities]

    def read_scans(self) -> Array:
        """Return float32 (C, D, H, W)."""
        channels, start = np.empty(self.shape, np.float32), 0
        for scan in self.scans:
            with reading_file(scan.path):
                scan.read_into(channels[start : (start := start + scan.shape[0])])
        return channels

    def read_labels(self) -> Array | None:
        """Return (1, D, H, W), as U8 if that holds them. Raises Unreadable unless they are whole numbers."""
        if self.labels is None:
            return None
        labels = np.empty(self.labels.shape, np.int32)
        with reading_file(self.labels.path):
            self.labels.read_into(labels)
        return labels.astype(np.uint8) if 0 <= labels.min() <= labels.max() <= 255 else labels


def samples_of(files: Iterable[Path]) -> list[Path]:
    """Put the path of each subject in place of its files. One that stands alone stays as it is."""
    groups: dict[Path, list[Path]] = {}
    for file in files:
        groups.setdefault(_subject_of(file) or file, []).append(file)
    return [own[0] if len(own) == 1 else path for path, own in groups.items()]


def is_part(name: str) -> bool:
    """Say whether a file is named like one of a subject's."""
    return bool(_role(Path(name)))


def describe(path: Path, by_name: bool = True) -> Subject:
    """Read the headers of a sample. Raises Unreadable. Without `by_name`, a lone label map is a scan like any other."""
    if by_name and _role(path) == _LABELS:
        return Subject(path.name, [], _header(path, None))
    parts: dict[str, Path] = {}
    for file in () if path.is_file() else _files_of(path):
        if (other := parts.setdefault(_role(file), file)) != file:
            raise Unreadable(path, f"it has two {_role(file)} files, {other.name} and {file.name}")
    if not parts:
        return Subject(path.name, [_header(path, None)])
    volumes = {role: _header(parts[role], ORIENTATION) for role in (*MODALITIES, _LABELS) if role in parts}
    for volume in volumes.values():
        if cause := _disagreement(next(iter(volumes.values())), volume):
            raise Unreadable(path, cause)
    labels = volumes.pop(_LABELS, None)
    return Subject(path.name, list(volumes.values()), labels, list(volumes))


def _role(file: Path) -> str:
    if match := _PART.fullmatch(file.name):
        return _OF_2023.get(match[2].lower(), match[2].lower())
    return _LABELS if _ODD_LABELS.fullmatch(file.name) else ""


def _subject_of(file: Path) -> Path | None:
    if not _role(file):
        return None
    folder = Path(os.path.abspath(file.parent))
    name = match[1] if (match := _PART.fullmatch(file.name)) else folder.name
    if name != folder.name:
        return file.parent / name
    return file.parent if file.parent.name == name else folder  # it may have been given as "."


def _files_of(subject: Path) -> list[Path]:
    found: list[Path] = []
    for folder in (subject, subject.parent):
        try:
            names = sorted(os.listdir(folder))
        except OSError:
            continue
        near = (name for name in names if folder == subject or name.startswith(subject.name))
        found += [file for name in near if _subject_of(file := folder / name) == subject and not file.is_dir()]
    return found


def _header(file: Path, orientation: str | None) -> Volume:
    from augprim.readers import volumes  # not at the top: --help should not wait for a compiler

    with reading_file(file):
        return volumes.describe(str(file), orientation)


def _disagreement(first: Volume, other: Volume) -> str:
    names = [os.path.basename(each.path) for each in (first, other)]
    if other.shape[0] > 1:
        return f"{names[1]} has {other.shape[0]} channels, but each file of a subject must have one"
    if first.shape != other.shape:
        sides = ["x".join(map(str, each.shape[:0:-1])) for each in (first, other)]
        return f"its files differ in shape: {names[0]} is {sides[0]}, and {names[1]} is {sides[1]}"
    corners = np.array([[*np.multiply(corner, first.shape[:0:-1]), 1] for corner in np.ndindex(2, 2, 2)])
    if (apart := np.linalg.norm((first.affine - other.affine) @ corners.T, axis=0).max()) > _SAME_PLACE_MM:
        return f"its files differ in their affines: those of {names[0]} and {names[1]} are up to {apart:.3g} mm apart"
    return ""
