"""NIfTI-1 and NIfTI-2. nibabel parses the header; the voxels are read here, as it goes by a file's name."""

from __future__ import annotations

import contextlib
import gzip
import itertools
import math
import os
import stat
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augprim.readers import limits
from augprim.readers.errors import ContentError, blaming, damaged, truncated

_KIND = "NIfTI"
_VERSIONS = {348: 1, 540: 2}  # by the size of the header, which is its first field
_EXTENSION_FLAG_BYTES = 4
_BLOCK_VALUES = 1 << 18


class Volume(NamedTuple):
    """What a header says."""

    path: str
    shape: tuple[int, int, int, int]  # (C, D, H, W)
    header: Any  # nibabel's
    voxel_path: str
    offset: int


def describe(path: str) -> Volume:
    with _blaming(path):
        if stat.S_ISFIFO(os.stat(path).st_mode):
            raise ContentError("it is a pipe, and a volume is opened twice: for its header, then for its voxels")
        with _opened(path) as file:
            header = _parse(file.read(max(_VERSIONS)))
        shape, offset = _shape(header["dim"].tolist()), header["vox_offset"].item()
        if not 0 <= offset < 2**40:
            raise damaged(_KIND, f"the voxels are said to start at byte {offset}")
        limits.check_volume_size(shape[::-1])
        if header["magic"].item().startswith(b"ni"):
            volume = Volume(path, shape, header, _partner(path), int(offset))
        else:  # some writers leave the offset at 0, and mean the first place that it can be
            volume = Volume(path, shape, header, path, max(int(offset), header.sizeof_hdr + _EXTENSION_FLAG_BYTES))
        _check_room(volume)
        return volume


def _check_room(volume: Volume) -> None:
    """Raises if the file is too small for its voxels, before any memory is set aside for them."""
    with _opened(volume.voxel_path) as file:
        room = os.fstat(file.fileno()).st_size
        if isinstance(file, gzip.GzipFile):
            limits.check_skipped_bytes(volume.offset)
            room *= limits.DEFLATE_RATIO
    if room < volume.offset + math.prod(volume.shape) * volume.header.get_data_dtype().itemsize:
        raise truncated(_KIND)


def decode_into(target: NDArray[np.float32], volume: Volume) -> None:
    dtype, flat = volume.header.get_data_dtype(), target.reshape(-1)
    slope, intercept = (float(volume.header[name]) for name in ("scl_slope", "scl_inter"))
    intercept = intercept if math.isfinite(intercept) else 0.0
    scaled = math.isfinite(slope) and slope != 0 and (slope, intercept) != (1, 0)
    with _blaming(volume.path), _opened(volume.voxel_path) as file, np.errstate(over="ignore", invalid="ignore"):
        file.seek(volume.offset)
        for start in range(0, flat.size, _BLOCK_VALUES):
            block = flat[start : start + _BLOCK_VALUES]
            data = file.read(size := block.size * dtype.itemsize)
            if len(data) < size:
                raise truncated(_KIND)
            stored = np.frombuffer(data, dtype)
            block[...] = stored.astype(np.float64) * slope + intercept if scaled else stored
        file.read(1)  # gzip looks at its checksum only when it is asked to go past the end


def _parse(start: bytes) -> Any:
    import nibabel

    if not start:
        raise ContentError("the file is empty")
    sizes = {int.from_bytes(start[:4], "little"): "<", int.from_bytes(start[:4], "big"): ">"}
    size = next((size for size in sizes if size in _VERSIONS), None)
    if size is None:
        raise ContentError(f"unknown format: not NIfTI-1 or NIfTI-2; it starts with {start[:12]!r}")
    if len(start) < size:
        raise truncated(_KIND)
    kind: Any = nibabel.Nifti1Header if _VERSIONS[size] == 1 else nibabel.Nifti2Header
    header = kind(start[:size], sizes[size], check=False)
    if header["magic"].item() not in (kind.single_magic, kind.pair_magic):
        raise ContentError("unknown format: the header lacks NIfTI's mark, as those of Analyze 7.5 do")
    with contextlib.suppress(KeyError):
        if header.get_data_dtype().kind in "iuf":
            return header
    raise damaged(_KIND, f"datatype {header['datatype']} is not one of integers or real numbers that NumPy has")


def _shape(dim: list[int]) -> tuple[int, int, int, int]:
    sides = dim[1 : 1 + dim[0]]
    if not 1 <= dim[0] <= 7 or min(sides) < 1:
        raise damaged(_KIND, f"the header's sizes are {dim}")
    width, height, depth = [*sides, 1, 1][:3]
    further = [side for side in sides[3:] if side > 1]
    if len(further) > 1:
        raise damaged(_KIND, f"of the axes {sides}, more than one after the third is longer than 1")
    return math.prod(further), depth, height, width


def _partner(path: str) -> str:
    """The file that has a header's voxels."""
    stem = os.path.splitext(path[:-3] if path.lower().endswith(".gz") else path)[0]
    for suffix in (".img", ".img.gz"):
        for letters in itertools.product(*(dict.fromkeys((letter, letter.upper())) for letter in suffix)):
            if os.path.isfile(partner := stem + "".join(letters)):
                return partner
    raise ContentError(f"its voxels are missing: there is no {os.path.basename(stem)}.img beside it")


@contextlib.contextmanager
def _opened(path: str) -> Iterator[BufferedIOBase]:
    with open(path, "rb") as file:
        # The third byte, for deflate, keeps bare voxels from passing for gzip by their first value alone.
        yield gzip.GzipFile(fileobj=file) if file.peek(3).startswith(b"\x1f\x8b\x08") else file


@contextlib.contextmanager
def _blaming(path: str) -> Iterator[None]:
    with blaming(path):
        try:
            yield
        except EOFError as error:
            raise truncated("gzip stream") from error
        except (gzip.BadGzipFile, zlib.error) as error:
            raise damaged("gzip", error) from error
