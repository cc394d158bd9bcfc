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
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from augprim.batches.formats import LAYOUTS
from augsuite import bundled
from augsuite.cases import Case, Params, Shape
from augsuite.cases.voxel import CASES
from augsuite.domains import names, scanning
from augsuite.domains.contract import Domain, Inputs
from augsuite.domains.scanning import scan
from augsuite.errors import GoldenError, RppGoldenSize, Unreadable, UsageError, reading_file
from augsuite.plan.jobs import Item, Mode, Variant
from augsuite.plan.options import Options
from augsuite.references import Array

if TYPE_CHECKING:
    from augprim.readers.volumes import Volume

# The gain and offset that make each of three channels from a file's one. RPP's goldens need three copies.
_CHANNELS = {"distinct": ((1, 0), (0.5, 16), (0.25, 40)), "copies": ((1, 0),) * 3}

_RPP_INPUTS = "TEST_QA_IMAGES_VOXEL"
_RPP_BATCH = (3, 4, 150, 152)  # its golden is this with three packed channels, and then with one
_SWEEP_WIDTHS = (1, 2, 3, 5, 7, 8, 9, 11, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129)  # most are near a vector's length
_UNREADABLE = (1, 0, 0, 0)  # such a file stays one sample, so that the run meets it and names it
_PROBE_SIZE = (12, 64, 80)


class _Volumes:
    name = "voxel"
    noun = "volumes"
    cases: Sequence[Case] = CASES
    last_case = CASES[-1].number
    layouts: Sequence[tuple[str, str]] = (("PKD3", "PKD3"), ("PLN3", "PLN3"), ("PLN1", "PLN1"))
    depths: Sequence[tuple[str, str]] = (("F32", "F32"), ("U8", "U8"))
    axes: Sequence[str] = ("channel", "plane", "row", "column")
    suffixes = staticmethod(scanning.volume_suffixes)
    golden_depths: Sequence[str] = ("F32",)
    region_parameter = "roi"
    has_unit_mode = True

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
            keeps=lambda case, subvariant: options.mode is Mode.QA or not subvariant.name,
            sample_bytes=max(math.prod(shape[1:]) for shape in volumes.values()) * 4 * (3 if three else 1),
            passed_over=passed_over,
        )

    def folder_prefix(self, mode: Mode, backend: str) -> str:
        if mode is Mode.UNIT:
            return f"OUTPUT_VOXEL_{backend.upper()}"
        return f"{'OUTPUT_PERFORMANCE_LOGS' if mode.timed else 'QA_RESULTS'}_{backend.upper()}_VOXEL"

    def program(self, backend: str) -> str:
        return f"Tensor_voxel_{backend}"

    def run_name(self, case: Case, variant: Variant, backend: str) -> str:
        return names.run_name(case, variant, backend)

    def qa_name(self, case: Case, variant: Variant) -> str:
        return f"{_with_depth(case, variant)}_Tensor_{variant.input_layout}{variant.suffix}"

    def reading(self, layout: str) -> str:
        return "one" if layout == "PLN1" else "three"

    def least_values(self, path: Path, reading: str, decoder: str) -> int:
        file, _ = _split(path)
        return math.prod(_shape(file)[1:]) * (1 if reading == "one" else 3)

    def read(self, path: Path, reading: str, decoder: str) -> Array:
        file, channel = _split(path)
        with reading_file(file):
            channels = _decoded(file, file.stat().st_mtime_ns)
        if channel >= len(channels):
            raise Unreadable(file, "it has changed since the run began")
        volume: Array = channels[channel]
        if reading == "one":
            return volume[None]
        sample = np.empty((3, *volume.shape), np.float32)
        for target, (gain, offset) in zip(sample, _CHANNELS[decoder], strict=True):
            np.multiply(volume, gain, out=target)
            target += offset
        return sample

    def adaptation(self, read: Shape, taken: Shape) -> str:
        return ""

    def region(self, sample: Array, params: Params) -> tuple[Array, Shape]:
        _, depth, height, width = sample.shape
        x, y, z, w, h, d = params.get("roi", (0, 0, 0, width, height, depth))
        if x + w > width or y + h > height or z + d > depth:
            raise ValueError(f"the ROI {x} {y} {z} {w} {h} {d} leaves the volume, which is {width}x{height}x{depth}")
        return sample[:, z : z + d, y : y + h, x : x + w], (0, z, y, x)

    def to_layout(self, sample: Array, layout: str) -> Array:
        return sample.transpose(1, 2, 3, 0) if layout == "PKD3" else sample

    def from_layout(self, sample: Array, layout: str) -> Array:
        return sample.transpose(3, 0, 1, 2) if layout == "PKD3" else sample

    def to_depth(self, values: Array, depth: str) -> Array:
        if depth == "F32" or values.dtype == np.uint8:
            return values
        stored = np.empty(values.shape, np.uint8)
        for plane in np.ndindex(values.shape[:-2]):  # so that the temporaries stay in the cache
            levels = np.rint(values[plane].clip(0, 255))
            levels[np.isnan(levels)] = 0
            stored[plane] = levels
        return stored

    def to_numbers(self, values: Array, depth: str) -> Array:
        return values

    def from_depth(self, values: Array) -> Array:
        return values.astype(np.float64)

    def rounds_input(self, depth: str) -> bool:
        return depth == "U8"

    def rounding(self, depth: str) -> float:
        """In F32 it depends on the value, so the judge works it out."""
        return 0.5 if depth == "U8" else 0.0

    def draw_shape(
        self, rng: np.random.Generator, trial: int, reading: str, fit: Callable[[Shape], Shape], with_region: bool
    ) -> tuple[Shape, Params]:
        width = rng.choice(_SWEEP_WIDTHS) if rng.random() < 0.7 else rng.integers(1, 100)
        size = np.array([rng.integers(1, 7), rng.integers(1, 12), width] if trial else [1, 1, 1])
        before, after = rng.integers(0, 5, (2, 3)) * (rng.random((2, 3)) < 0.7) * with_region
        shape = (1 if reading == "one" else 3, *(before + size + after).tolist())
        return shape, {"roi": (*before[::-1].tolist(), *size[::-1].tolist())} if with_region else {}

    def draw_sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        """Like bytes, like a CT scan, or like a scan that has been normalized."""
        low, high = ((0, 255), (-1024, 3071), (-4, 4))[rng.choice(3, p=[0.5, 0.3, 0.2])]
        return rng.uniform(low, high, shape).astype(np.float32)

    def probe(self, like: Shape) -> Array:
        return np.resize(np.arange(251, dtype=np.float32), (like[0], *_PROBE_SIZE))

    def to_golden(self, values: Array) -> Array:
        return values.astype(np.float32)

    def rpp_golden(self, root: Path, case: Case, variant: Variant, number: int, shape: tuple[int, ...]) -> Array | None:
        path = root / "REFERENCE_OUTPUT_VOXEL" / case.name / f"{case.name}_nifti_output.bin"
        if variant.subvariant or variant.input_depth != "F32" or not path.is_file():
            return None
        count, (channels, depth, height, width) = math.prod(_RPP_BATCH), shape
        if (size := path.stat().st_size) != (needed := 4 * count * 4):
            raise RppGoldenSize(path, size, needed)
        if any(ours > room for ours, room in zip((number + 1, depth, height, width), _RPP_BATCH, strict=True)):
            raise GoldenError(f"{path} was made from other inputs: it has three results of up to 152x150x4")
        block = np.fromfile(path, "<f4", count * channels, offset=0 if channels == 3 else 3 * count * 4)
        return self.from_layout(block.reshape(*_RPP_BATCH, channels)[number, :depth, :height, :width], "PKD3")

    def save_preview(
        self, output: Path, case: Case, variant: Variant, backend: str, item: Item, params: Params, values: Array
    ) -> None:
        from augsuite.domains import voxel_previews  # nibabel is slow to load

        folder = names.group_folder(output, case, variant, backend)
        header, name, i = _describe(_split(item.path)[0]).header, _with_depth(case, variant), item.number
        corner = params.get("roi", (0, 0, 0))[:3]
        if "anchor" in params:
            corner = [start if params["enable_padding"] else max(start, 0) for start in params["anchor"][::-1]]
        for c, volume in enumerate(values):
            voxel_previews.save_nifti(folder / f"{i}_{name}_chn_{c}_nifti_output.nii", volume, header, corner)
            planes, gif = folder / f"{name}_nifti_{i}_zPlane_chn_{c}", folder / f"{name}_niftiOutput_{i}_chn_{c}.gif"
            voxel_previews.save_pictures(planes, gif, volume)

    def save_failure(self, stem: Path, case: Case, expected: Array, got: Array) -> Path:
        from augsuite.domains import voxel_previews

        voxel_previews.save_difference(path := stem.with_name(f"{stem.name}.png"), expected, got)
        return path

    def _find(self, place: Path, passed_over: dict[Path, str]) -> dict[Path, Shape]:
        """Each file's shape."""
        if not place.is_file():
            return {path: _shape(path) for path in scan(self, place, passed_over)}
        header = {".img": ".hdr", ".IMG": ".HDR"}.get(place.suffix)
        path = place.with_suffix(header) if header else place
        return {path: _shape(path)}


def _phantoms(name: str) -> Path:
    return (bundled.ROOT / "TEST_IMAGES" / name).resolve()


def _with_depth(case: Case, variant: Variant) -> str:
    """RPP's names have no depth, as it checks only F32."""
    return case.name if variant.input_depth == "F32" else f"{case.name}_{variant.depth_tag}"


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
    """Kept for the file's other readings and channels."""
    import augprim as ap

    return np.asarray(ap.read_volume(file))


DOMAIN: Domain = _Volumes()
