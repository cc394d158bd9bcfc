"""Volumes. The plain form is (channels, depth, height, width), in the file's own numbers.

A sample is a BraTS subject or a file, with all its channels. A read mode says how many of them a row gets: "one",
"three" or a number; then the depth, if they are stretched over its range. The mode "labels" gives the label map.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from augprim.batches.formats import DEPTHS, LAYOUTS, layout_name
from augsuite import bundled
from augsuite.cases import Case, Params, Shape, Subvariant, Unsuitable
from augsuite.cases.voxel import CASES, LABELS, channels_of, middle
from augsuite.domains import edge_samples, previews, random_samples, rpp_files, scanning, subjects, voxel_places
from augsuite.domains.contract import Annotation, Domain, Inputs, Previews
from augsuite.domains.drawing import volumes as drawn
from augsuite.domains.layouts_and_depths import Axes, VolumeValues
from augsuite.domains.scanning import scan
from augsuite.domains.subjects import Subject
from augsuite.errors import Unreadable, UsageError, reading_file
from augsuite.plan.jobs import Item, Mode, Variant
from augsuite.plan.options import Options
from augsuite.references import Array

# What stands in `Inputs.decoder`. RPP's goldens need copies of a file's one channel, where ours are distinct.
_DISTINCT, _COPIES, _ABRIDGED = "distinct", "copies", "abridged"
_STRETCHED = ("U8", "I8", "U16")
_MOST_UNABRIDGED = 1 << 22  # values
# The first sub-variant of a case gets two more rows, and each of the others one, in turn.
_FIRST_EXTRAS = (("PLN4", "F32"), ("PKD4", "U16"))
_OTHER_EXTRAS = (("PKD4", "F32"), ("PLN4", "U16"), ("PKD4", "U8"), ("PLN1", "U16"), ("PLN4", "U8"))

_RPP_INPUTS = "TEST_QA_IMAGES_VOXEL"
_UNREADABLE = (1, 0, 0, 0)  # such a file stays one sample, so that the run meets it and names it


def _save_result(
    output: Path, case: Case, variant: Variant, backend: str, item: Item, params: Params, values: Array
) -> None:
    folder, subject = rpp_files.preview_folder(output, case, variant, backend), subjects.describe(item.path)
    name, i = rpp_files.voxel_name(case, variant) + variant.suffix, item.number
    to_source = voxel_places.to_source(case, params, subject.shape[1:], values.shape[1:])
    for c, volume in enumerate(values):
        previews.save_nifti(folder / f"{i}_{name}_chn_{c}_nifti_output.nii", volume, subject.first.header, to_source)
        planes, gif = folder / f"{name}_nifti_{i}_zPlane_chn_{c}", folder / f"{name}_niftiOutput_{i}_chn_{c}.gif"
        previews.save_planes(planes, gif, volume)


class _Volumes(Domain):
    name = "voxel"
    noun = "volumes"
    cases = CASES
    layouts = (("PKD3", "PKD3"), ("PLN3", "PLN3"), ("PLN1", "PLN1"))
    depths = (("F32", "F32"), ("U8", "U8"))
    has_any_channels = True
    more_depths = (("U16", "U16"), ("I16", "I16"))
    suffixes = staticmethod(scanning.volume_suffixes)

    axes = Axes(("channel", "plane", "row", "column"), "the volume, which is {}x{}x{}")
    values = VolumeValues()
    names = rpp_files.VOXEL
    read_rpp_golden = staticmethod(rpp_files.read_voxel)
    random_samples = random_samples.VOXEL
    edge_samples = edge_samples.VOXEL
    previews = Previews(drawn.save_difference, _save_result, drawn.draw, lambda path, shape: _shape(path) == shape)

    def add_flags(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument_group("inputs").add_argument
        add(
            "--data_path",
            type=Path,
            metavar="PATH",
            help="a volume, or a tree of them such as BraTS (default: three phantoms; a large one for timing)",
        )
        add("--header_path", type=Path, metavar="PATH", help="the same; either flag is enough")
        add("--roi", type=int, nargs=6, metavar=tuple("XYZWHD"), help="work on this box of every volume")

    def inputs(self, options: Options, root: Path, large: bool) -> Inputs:
        if options.roi and (min(options.roi[:3]) < 0 or min(options.roi[3:]) < 1):
            raise UsageError("--roi needs X, Y and Z of at least 0, and W, H and D of at least 1")
        is_rpp = root != bundled.ROOT
        default = root / _RPP_INPUTS if is_rpp else _phantoms("one_volume_240x240x155" if large else "three_volumes")
        place = options.data_path or options.header_path or default
        passed_over: dict[Path, str] = {}
        files = self._find(place, passed_over)
        if options.header_path not in (None, place):
            _check_pairing(
                *({path: _shape(path) for path in own} for own in (self._find(options.header_path, {}), files))
            )
        samples = scanning.sampled(files if is_rpp else subjects.samples_of(files), options)
        found = [subject for path in samples if (subject := _describe(path, by_name=not is_rpp))]
        has_labels = any(subject.labels for subject in found)
        counts = {subject.shape[0] for subject in found} | {4 for subject in found if subject.missing}
        named = max((LAYOUTS[layout].channels for layout in options.layouts), default=0)
        most = named or max({4, *counts})

        def keeps(case: Case, subvariant: Subvariant) -> bool:
            if subvariant.read_mode == LABELS:
                return has_labels and not options.mode.timed
            return options.mode is Mode.QA or bool(case.declared_at or subvariant.featured) or not subvariant.name

        return Inputs(
            place,
            None,
            have_goldens=place.resolve() == _phantoms("three_volumes"),
            decoder=_COPIES if is_rpp else _DISTINCT,
            overrides={"roi": options.roi} if options.roi else {},
            files=samples,
            keeps=keeps,
            sample_bytes=max((4 * math.prod(each.shape[1:]) * most for each in found), default=0),
            passed_over=passed_over,
            formats=[(layout_name(n), "F32") for n in sorted(counts) if n and not (large and place == default)],
            qa_decoder="" if options.roi else _ABRIDGED,
        )

    def extra_formats(self, case: Case, turn: int) -> Sequence[tuple[str, str]]:
        return [_OTHER_EXTRAS[(turn - 1) % len(_OTHER_EXTRAS)]] if turn else _FIRST_EXTRAS

    def read_mode(self, layout: str, depth: str = "") -> str:
        channels = LAYOUTS[layout].channels
        return {1: "one", 3: "three"}.get(channels, str(channels)) + f" {depth}" * (depth in _STRETCHED)

    def least_values(self, path: Path, read_mode: str, decoder: str) -> int:
        return math.prod(_shape(path)[1:]) * channels_of(read_mode)

    def read(self, path: Path, read_mode: str, decoder: str) -> Array:
        subject = subjects.describe(path, by_name=decoder != _COPIES)
        if read_mode == LABELS:
            return _labels_for_a_row(subject)
        count, own, depth = channels_of(read_mode), subject.shape[0], read_mode.partition(" ")[2]
        if count > own and subject.missing:
            raise Unsuitable(f"it has no {' or '.join(subject.missing)} file" if own else "it has only a label map")
        scans = _scans(_Version.of(subject))[:count]
        # In QA a large sample is whole in two F32 rows. The others differ from those in nothing that grows with it.
        is_whole = (own == 1 and count in (1, 3)) or (count in (1, own) and not depth)
        is_large = count * scans[0].size > _MOST_UNABRIDGED
        part = middle(scans) if decoder == _ABRIDGED and is_large and not is_whole else scans
        if depth:
            part = np.stack([_stretched(*pair, depth) for pair in zip(part, scans, strict=True)])
        if count > own:
            return _filled_up(part, count, decoder)
        return np.ascontiguousarray(part)

    def refined(self, sample: Array, read_mode: str) -> Array:
        """Values are drawn like bytes, which would leave the upper half of 16 bits at 0."""
        is_narrow = read_mode.endswith(" U16") and sample.max(initial=0) < 1 << 12
        return sample * np.float32(257) if is_narrow else sample

    def annotation(self, path: Path, sides: Shape = ()) -> Annotation:
        subject = subjects.describe(path)
        labels = subject.read_labels()
        if labels is not None and sides and labels.shape[1:] != tuple(sides):
            labels = middle(labels) if middle(labels).shape[1:] == tuple(sides) else None
        return Annotation(subject.name, None if labels is None else labels[0], subject.modalities)

    def reads_otherwise(self, names: Collection[str]) -> bool:
        """The first release made a sample of each file of a subject, and of each channel of a file."""
        return any(subjects.is_part(name) or name.rpartition("#")[2].isdecimal() for name in names)

    def _find(self, place: Path, passed_over: dict[Path, str]) -> list[Path]:
        if not place.is_file():
            return scan(self, place, passed_over)
        header = {".img": ".hdr", ".IMG": ".HDR"}.get(place.suffix)
        return [place.with_suffix(header) if header else place]


def _phantoms(name: str) -> Path:
    return (bundled.ROOT / "TEST_IMAGES" / name).resolve()


def _labels_for_a_row(subject: Subject) -> Array:
    if (labels := subject.read_labels()) is None:
        raise Unsuitable("it has no label map")
    if labels.dtype != np.uint8:
        raise Unsuitable(f"its labels run from {labels.min()} to {labels.max()}, which U8 cannot hold")
    return labels


def _stretched(part: Array, channel: Array, depth: str) -> Array:
    """Give a part of a channel the numbers that it has when the channel's finite range is that of `depth`."""
    low, high = float(channel.min()), float(channel.max())
    if not math.isfinite(high - low):
        finite = np.isfinite(channel)
        low, high = float(channel.min(initial=np.inf, where=finite)), float(channel.max(initial=-np.inf, where=finite))
    dtype, black, white = DEPTHS[depth]
    gain, offset = ((white - black) / (high - low), low) if high > low else (1, black)
    stretched = np.empty(part.shape, dtype)
    for target, plane in zip(stretched, part, strict=True):
        target[...] = VolumeValues().to_depth((plane.astype(np.float64) - offset) * gain + black, depth)
    return stretched


def _filled_up(real: Array, count: int, decoder: str) -> Array:
    """Add channels that differ, so that a mix-up shows. From one, v, come v/2 + 16, v/4 + 40, v/6 + 64 and so on."""
    sample = np.empty((count, *real.shape[1:]), np.float32)
    for number, target in enumerate(sample):
        turn, channel = divmod(number, len(real))
        gain, offset = (0.5 / turn, 24 * turn - 8) if turn and decoder != _COPIES else (1, 0)
        np.multiply(real[channel], np.float32(gain), out=target)
        target += offset
    return sample


def _check_pairing(headers: Mapping[Path, Shape], volumes: Mapping[Path, Shape]) -> None:
    advice = "every volume has a header of its own, so one of the two flags is enough"
    if len(headers) != len(volumes):
        raise UsageError(f"--header_path has {len(headers)} files and --data_path has {len(volumes)}; {advice}")
    for (header, theirs), (volume, ours) in zip(headers.items(), volumes.items(), strict=True):
        if theirs != ours and _UNREADABLE not in (theirs, ours):
            raise UsageError(f"{header} is {theirs}, but {volume} is {ours}; {advice}")


def _describe(path: Path, by_name: bool = False) -> Subject | None:
    with contextlib.suppress(Unreadable):
        return subjects.describe(path, by_name)
    return None


def _shape(path: Path) -> Shape:
    return subject.shape if (subject := _describe(path)) else _UNREADABLE


@dataclass(frozen=True)
class _Version:
    """A subject that compares by its files and when they were written."""

    stamps: tuple[tuple[str, int], ...]
    is_turned: bool
    subject: Subject = field(compare=False)

    @classmethod
    def of(cls, subject: Subject) -> _Version:
        with reading_file(subject.first.path):
            stamps = tuple((scan.path, os.stat(scan.path).st_mtime_ns) for scan in subject.scans)
        return cls(stamps, bool(subject.modalities), subject)


@functools.lru_cache(maxsize=1)
def _scans(version: _Version) -> Array:
    """Kept for the sample's other read modes."""
    return version.subject.read_scans()


DOMAIN: Domain = _Volumes()
