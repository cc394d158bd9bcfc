"""Volumes. The plain form is (channels, depth, height, width), in the file's own numbers.

Each channel of a 4-D file is a sample, which goes by the file's name and its number: `scan.nii#2`.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from augprim.batches.formats import LAYOUTS
from augsuite import bundled
from augsuite.cases import Case, Params, Shape
from augsuite.cases.voxel import CASES
from augsuite.domains import edge_samples, previews, random_samples, rpp_files, scanning
from augsuite.domains.contract import Domain, Inputs, Previews
from augsuite.domains.drawing import volumes as drawn
from augsuite.domains.layouts_and_depths import Axes, VolumeValues
from augsuite.domains.scanning import scan
from augsuite.errors import Unreadable, UsageError, reading_file
from augsuite.plan.jobs import Item, Mode, Variant
from augsuite.plan.options import Options
from augsuite.references import Array

if TYPE_CHECKING:
    from augprim.readers.volumes import Volume

# The gain and offset that make each of three channels from a file's one. RPP's goldens need three copies.
_CHANNELS = {"distinct": ((1, 0), (0.5, 16), (0.25, 40)), "copies": ((1, 0),) * 3}

_RPP_INPUTS = "TEST_QA_IMAGES_VOXEL"
_UNREADABLE = (1, 0, 0, 0)  # such a file stays one sample, so that the run meets it and names it


def _save_result(
    output: Path, case: Case, variant: Variant, backend: str, item: Item, params: Params, values: Array
) -> None:
    folder = rpp_files.preview_folder(output, case, variant, backend)
    header, name, i = (
        _describe(_split(item.path)[0]).header,
        rpp_files.voxel_name(case, variant),
        item.number,
    )
    corner = params.get("roi", (0, 0, 0))[:3]
    if "anchor" in params:
        corner = [start if params["enable_padding"] else max(start, 0) for start in params["anchor"][::-1]]
    for c, volume in enumerate(values):
        previews.save_nifti(folder / f"{i}_{name}_chn_{c}_nifti_output.nii", volume, header, corner)
        planes, gif = folder / f"{name}_nifti_{i}_zPlane_chn_{c}", folder / f"{name}_niftiOutput_{i}_chn_{c}.gif"
        previews.save_planes(planes, gif, volume)


class _Volumes(Domain):
    name = "voxel"
    noun = "volumes"
    cases = CASES
    layouts = (("PKD3", "PKD3"), ("PLN3", "PLN3"), ("PLN1", "PLN1"))
    depths = (("F32", "F32"), ("U8", "U8"))
    suffixes = staticmethod(scanning.volume_suffixes)

    axes = Axes(("channel", "plane", "row", "column"), "the volume, which is {}x{}x{}")
    values = VolumeValues()
    names = rpp_files.VOXEL
    read_rpp_golden = staticmethod(rpp_files.read_voxel)
    random_samples = random_samples.VOXEL
    edge_samples = edge_samples.VOXEL
    previews = Previews(drawn.save_difference, _save_result, drawn.draw)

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
        volumes = self._find(place, passed_over)
        if options.header_path not in (None, place):
            _check_pairing(self._find(options.header_path, {}), volumes)
        three = not options.layouts or any(LAYOUTS[layout].channels > 1 for layout in options.layouts)
        return Inputs(
            place,
            None,
            have_goldens=place.resolve() == _phantoms("three_volumes"),
            decoder="copies" if is_rpp else "distinct",
            overrides={"roi": options.roi} if options.roi else {},
            files=[
                Path(f"{path}#{channel}") if shape[0] > 1 else path
                for path, shape in volumes.items()
                for channel in range(shape[0])
            ],
            keeps=lambda case, subvariant: options.mode is Mode.QA or bool(case.declared_at) or not subvariant.name,
            sample_bytes=max(math.prod(shape[1:]) for shape in volumes.values()) * 4 * (3 if three else 1),
            passed_over=passed_over,
        )

    def read_mode(self, layout: str, depth: str = "") -> str:
        return "one" if LAYOUTS[layout].channels == 1 else "three"

    def least_values(self, path: Path, read_mode: str, decoder: str) -> int:
        file, _ = _split(path)
        return math.prod(_shape(file)[1:]) * (1 if read_mode == "one" else 3)

    def read(self, path: Path, read_mode: str, decoder: str) -> Array:
        file, channel = _split(path)
        with reading_file(file):
            channels = _decoded(file, file.stat().st_mtime_ns)
        if channel >= len(channels):
            raise Unreadable(file, "it has changed since the run began")
        volume: Array = channels[channel]
        if read_mode == "one":
            return volume[None]
        sample = np.empty((3, *volume.shape), np.float32)
        for target, (gain, offset) in zip(sample, _CHANNELS[decoder], strict=True):
            np.multiply(volume, gain, out=target)
            target += offset
        return sample

    def _find(self, place: Path, passed_over: dict[Path, str]) -> dict[Path, Shape]:
        """Each file's shape."""
        if not place.is_file():
            return {path: _shape(path) for path in scan(self, place, passed_over)}
        header = {".img": ".hdr", ".IMG": ".HDR"}.get(place.suffix)
        path = place.with_suffix(header) if header else place
        return {path: _shape(path)}


def _phantoms(name: str) -> Path:
    return (bundled.ROOT / "TEST_IMAGES" / name).resolve()


def _split(sample: Path) -> tuple[Path, int]:
    """The file and the channel."""
    match = None if os.path.lexists(sample) else re.fullmatch(r"(.*)#(\d+)", str(sample), re.DOTALL)
    return (Path(match[1]), int(match[2])) if match else (sample, 0)


def _check_pairing(headers: Mapping[Path, Shape], volumes: Mapping[Path, Shape]) -> None:
    advice = "every volume has a header of its own, so one of the two flags is enough"
    if len(headers) != len(volumes):
        raise UsageError(f"--header_path has {len(headers)} files and --data_path has {len(volumes)}; {advice}")
    for (header, theirs), (volume, ours) in zip(headers.items(), volumes.items(), strict=True):
        if theirs != ours and _UNREADABLE not in (theirs, ours):
            raise UsageError(f"{header} is {theirs}, but {volume} is {ours}; {advice}")


def _shape(file: Path) -> Shape:
    with contextlib.suppress(Unreadable):
        return tuple(_describe(file).shape)
    return _UNREADABLE


def _describe(file: Path) -> Volume:
    from augprim.readers import volumes  # not at the top: --help should not wait for a compiler

    with reading_file(file):
        return volumes.describe(str(file))


@functools.lru_cache(maxsize=1)
def _decoded(file: Path, modified: int) -> Array:
    """Kept for the file's other read modes and channels."""
    import augprim as ap

    return np.asarray(ap.read_volume(file))


DOMAIN: Domain = _Volumes()
