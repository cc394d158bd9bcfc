"""Reads the goldens in a checkout of RPP. Each suite has a layout of its own for them.

A reader returns RPP's result for its input file `number`, as stored but with the plain axes, or None if it keeps none.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from augprim.batches.formats import LAYOUTS
from augsuite.cases import Case, Shape
from augsuite.domains.rpp_names import misc_depth
from augsuite.errors import GoldenError, RppGoldenSize
from augsuite.plan.jobs import Variant
from augsuite.references import Array

_INPUTS = 3  # a golden has a slot for the result of each
_IMAGE_SLOT = (150, 152)
_IMAGE_DTYPES = {"u8": "u1", "f32": "<f4"}
_VOXEL_BATCH = (_INPUTS, 4, 150, 152)
_AUDIO_SLOT = (35848,)
_LAST_MISC_CASE = 4  # the layout of later cases' files is not known
_MISC_SUBVARIANTS = re.compile(r"\dd(_permOrder\d|_axisMask\d+(_givenMeanStddev)?)?")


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
