"""The names of RPP's folders, logs and runs, which users' scripts look for, and the goldens in a checkout of RPP.

A reader returns RPP's result for its input file `number`, as stored but with the plain axes, or None if it keeps none.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from augprim.batches.formats import LAYOUTS
from augsuite.cases import Case, Shape
from augsuite.errors import GoldenError, RppGoldenSize
from augsuite.plan.jobs import Mode, Variant
from augsuite.references import Array

_INPUTS = 3  # a golden has a slot for the result of each
_IMAGE_SLOT = (150, 152)
_IMAGE_DTYPES = {"u8": "u1", "f32": "<f4"}
_VOXEL_BATCH = (_INPUTS, 4, 150, 152)
_AUDIO_SLOT = (35848,)
_LAST_MISC_CASE = 4  # the layout of later cases' files is not known
_MISC_SUBVARIANTS = re.compile(r"\dd(_permOrder\d|_axisMask\d+(_givenMeanStddev)?)?")


class RppNames(NamedTuple):
    """One suite's names. In the strings, {} stands for the back end."""

    unit_folder: str
    qa_folder: str
    timing_folder: str
    program_name: str
    qa_name: Callable[[Case, Variant], str]
    has_layouts: bool = False

    def folder_prefix(self, mode: Mode, backend: str) -> str:
        folders = {Mode.UNIT: self.unit_folder, Mode.QA: self.qa_folder}
        return folders.get(mode, self.timing_folder).format(backend.upper())

    def program(self, backend: str) -> str:
        """Return RPP's name for the test program, which starts the names of the logs."""
        return self.program_name.format(backend)

    def run_name(self, case: Case, variant: Variant, backend: str) -> str:
        if not self.has_layouts:
            return self.qa_name(case, variant)
        layouts = f"{variant.input_layout}_to{variant.output_layout}"
        return f"{case.name}_{_depth_tag(case, variant)}_Tensor_{backend.upper()}_{layouts}{variant.suffix}"


def preview_folder(output: Path, case: Case, variant: Variant, backend: str) -> Path:
    return output / variant.input_layout / f"rpp_{backend}_{variant.input_layout.lower()}_{case.group}"


def voxel_name(case: Case, variant: Variant) -> str:
    """RPP's names have no depth, as it checks only F32."""
    return case.name if variant.input_depth == "F32" else f"{case.name}_{variant.depth_tag}"


def misc_depth(case: Case) -> str:
    """Return the input depth of RPP's QA of a misc case."""
    return "I16" if case.name == "log1p" else "F32"


def _depth_tag(case: Case, variant: Variant) -> str:
    return variant.input_depth.lower() if case.formats.reduces else variant.depth_tag


def _image_qa_name(case: Case, variant: Variant) -> str:
    layouts = variant.input_layout + ("" if case.formats.reduces else f"_to_{variant.output_layout}")
    return f"{case.name}_{_depth_tag(case, variant)}_Tensor_{layouts}{variant.suffix}"


def _voxel_qa_name(case: Case, variant: Variant) -> str:
    return f"{voxel_name(case, variant)}_Tensor_{variant.input_layout}{variant.suffix}"


def _audio_qa_name(case: Case, variant: Variant) -> str:
    return case.name + variant.suffix


def _misc_qa_name(case: Case, variant: Variant) -> str:
    """RPP's names lack the depth, and for log and log1p the rank. Those of its default run stay so."""
    suffix = "" if variant.subvariant == "2d" and case.sources.count == 1 else variant.suffix
    return case.name + suffix + ("" if variant.input_depth == misc_depth(case) else f"_{variant.depth_tag}")


IMAGE = RppNames(
    "OUTPUT_IMAGES_{}", "QA_RESULTS_{}", "OUTPUT_PERFORMANCE_LOGS_{}", "Tensor_{}", _image_qa_name, has_layouts=True
)
VOXEL = RppNames(
    "OUTPUT_VOXEL_{}",
    "QA_RESULTS_{}_VOXEL",
    "OUTPUT_PERFORMANCE_LOGS_{}_VOXEL",
    "Tensor_voxel_{}",
    _voxel_qa_name,
    has_layouts=True,
)
AUDIO = RppNames(
    "OUTPUT_AUDIO_{}", "QA_RESULTS_AUDIO_{}", "OUTPUT_PERFORMANCE_AUDIO_LOGS_{}", "Tensor_audio_{}", _audio_qa_name
)
MISC = RppNames(
    "QA_RESULTS_MISC_{}", "QA_RESULTS_MISC_{}", "OUTPUT_PERFORMANCE_MISC_LOGS_{}", "Tensor_misc_{}", _misc_qa_name
)


def read_image(root: Path, case: Case, variant: Variant, number: int, shape: Shape) -> Array | None:
    """A file has three slots in RGB and then, if the op takes PLN1, three in grey."""
    rpp, is_grey = case.rpp, LAYOUTS[variant.input_layout].channels == 1
    if rpp.constants is not None:
        results = rpp.constants["grey" if is_grey else "rgb"]
        return _constant(case, results, number).reshape(shape) if variant.input_depth == "U8" else None
    suffix = variant.suffix if rpp.suffixes is None else rpp.suffixes.get(variant.subvariant)
    path = root / "REFERENCE_OUTPUT" / case.name / f"{case.name}_{variant.depth_tag}_Tensor{suffix}.bin"
    if suffix is None or variant.depth_tag not in _IMAGE_DTYPES or not path.is_file():
        return None
    dtype, (height, width, channels) = np.dtype(_IMAGE_DTYPES[variant.depth_tag]), shape
    rows, columns = rpp.slot or _IMAGE_SLOT
    slot, size = rows * columns * dtype.itemsize, path.stat().st_size
    start = 3 * _INPUTS * slot if is_grey else 0
    # Some ops that take no PLN1 have the grey slots all the same.
    layouts = case.formats.layouts
    held = {LAYOUTS[source].channels: LAYOUTS[to].channels for source, to in layouts} if layouts else {3: 3, 1: 1}
    needed = sum(held.values()) * _INPUTS * slot
    if size != needed and not (held == {3: 3} and size == 4 * _INPUTS * slot):
        raise RppGoldenSize(path, size, needed)
    if number >= _INPUTS or height > rows or width > columns:
        raise GoldenError(f"{path} was made from other inputs: it has three results of up to {columns}x{rows}")
    values = np.fromfile(path, dtype, rows * columns * channels, offset=start + number * channels * slot)
    return values.reshape(rows, columns, channels)[:height, :width]


def read_voxel(root: Path, case: Case, variant: Variant, number: int, shape: Shape) -> Array | None:
    """A file has the batch with three packed channels, and then with one."""
    path = root / "REFERENCE_OUTPUT_VOXEL" / case.name / f"{case.name}_nifti_output.bin"
    if variant.subvariant or variant.input_depth != "F32" or not path.is_file():
        return None
    count, (channels, depth, height, width) = math.prod(_VOXEL_BATCH), shape
    if (size := path.stat().st_size) != (needed := 4 * count * 4):
        raise RppGoldenSize(path, size, needed)
    if any(ours > room for ours, room in zip((number + 1, depth, height, width), _VOXEL_BATCH, strict=True)):
        raise GoldenError(f"{path} was made from other inputs: it has three results of up to 152x150x4")
    block = np.fromfile(path, "<f4", count * channels, offset=0 if channels == 3 else 3 * count * 4)
    return np.moveaxis(block.reshape(*_VOXEL_BATCH, channels)[number, :depth, :height, :width], -1, 0)


def read_audio(root: Path, case: Case, variant: Variant, number: int, shape: Shape) -> Array | None:
    if case.rpp.constants is not None:
        results = case.rpp.constants.get(variant.subvariant)
        return _constant(case, results, number) if results else None
    path = root / "REFERENCE_OUTPUTS_AUDIO" / case.name / f"{case.name}.bin"
    if variant.subvariant or not path.is_file():
        return None
    slot = case.rpp.slot or _AUDIO_SLOT
    count = math.prod(slot)
    if (size := path.stat().st_size) != (needed := 4 * _INPUTS * count):
        raise RppGoldenSize(path, size, needed)
    if number >= _INPUTS or np.greater(shape, slot).any():
        raise GoldenError(f"{path} was made from other inputs: it has three results of up to {slot}")
    return np.fromfile(path, "<f4", count, offset=4 * number * count).reshape(slot)[tuple(map(slice, shape))]


def read_misc(root: Path, case: Case, variant: Variant, number: int, shape: Shape) -> Array | None:
    """A file has a block of three results for each of RPP's sub-variants, in our order."""
    read_mode = case.subvariant(variant.subvariant).read_mode
    path = root / "REFERENCE_OUTPUTS_MISC" / case.name / f"{read_mode}_output.bin"
    blocks = [s.name for s in case.subvariants if s.read_mode == read_mode and _MISC_SUBVARIANTS.fullmatch(s.name)]
    if case.number > _LAST_MISC_CASE or variant.subvariant not in blocks:
        return None
    if variant.input_depth != misc_depth(case) or not path.is_file():
        return None
    count = math.prod(shape)
    size, needed = path.stat().st_size, 4 * len(blocks) * _INPUTS * count
    # Those of log1p are twice as long as their values, and one has a value more. Of rank 4 only the least is known.
    sizes = (2 * needed, 2 * needed + 4) if case.name == "log1p" else (needed,)
    if size < needed if len(shape) == 4 else size not in sizes:
        raise RppGoldenSize(path, size, sizes[0])
    start = (blocks.index(variant.subvariant) * _INPUTS + number) * count
    return np.fromfile(path, "<f4", count, offset=4 * start).reshape(shape)


def _constant(case: Case, results: Sequence[Sequence[float]], number: int) -> Array:
    if number >= len(results):
        raise GoldenError(f"RPP's results for {case.name} were made from other inputs: it has {len(results)}")
    return np.array(results[number])
