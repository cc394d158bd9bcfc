"""`read_volume`: from paths to an array or a Batch, by nibabel."""

from __future__ import annotations

import bz2
import contextlib
import functools
import glob
import gzip
import io
import math
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from augprim.batches import devices
from augprim.batches.formats import F32, LAYOUTS, ONE_CHANNEL, layout_name, parse_dtype
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch, allocate
from augprim.readers import limits
from augprim.readers import orientation as orientations
from augprim.readers.errors import ContentError, empty, explaining, naming, no_room, truncated, unsupported
from augprim.readers.files import File, listed

_LONGEST_HEADER = 540  # NIfTI-2's
_MGH_VERSION, _MGH_HEADER = b"\0\0\0\1", 90  # nibabel has no test for this format's content
_BLOCK_VALUES = 1 << 18


class Volume(NamedTuple):
    """What a header says."""

    path: str
    shape: tuple[int, int, int, int]  # (C, D, H, W)
    header: Any  # nibabel's, of NIfTI; for another format it holds only the affine
    dtype: np.dtype[Any]  # as stored
    decode_into: Callable[[NDArray[Any], bool], None]  # told whether to scale

    @property
    def affine(self) -> NDArray[np.float64]:
        with naming(self.path), explaining("volume"):
            return np.array(self.header.get_best_affine(), np.float64)

    def read_into(self, target: NDArray[Any], scaled: bool = True) -> None:
        """Fill a dense array. Raises ReadError if that is of integers, and cannot hold a value."""
        with naming(self.path), explaining("volume"), np.errstate(over="ignore", invalid="ignore"):
            self.decode_into(target, scaled)


# A str is also an iterable of str; the first overload takes it.
@overload
def read_volume(paths: File, *, device: str = ..., dtype: Any = ..., orientation: str | None = ...) -> Any: ...
@overload
def read_volume(
    paths: Iterable[File], *, device: str = ..., dtype: Any = ..., orientation: str | None = ...
) -> Batch: ...
def read_volume(
    paths: File | Iterable[File], *, device: str = "cpu", dtype: Any = "float32", orientation: str | None = None
) -> Any:
    """Read volumes as (C, D, H, W): one path gives an array, a sequence of paths a Batch.

    W is the file's first axis and D its third; C is 1 unless the file has a fourth axis. With an `orientation` such as
    "RAS", the axes are exchanged and reversed so that W runs to the right, H to the front (anterior) and D upwards
    (superior). Nothing is resampled, and `read_affine` gives the affine that fits.

    It reads NIfTI, Analyze, MGH and the other volumes that nibabel does. For a pair of files, give the header. Values
    are scaled as the header says, and NaN stays. An integer `dtype` must hold each value exactly. `dtype="stored"`
    gives the file's own numbers, unscaled, in its own type; in a Batch, in a type that holds those of all files.
    A Batch is PLN<n> if every file has n channels; otherwise it has no layout.

    Raises `ReadError` for the first file that is empty, truncated, damaged or of another format, or that claims more
    values than AUGPRIM_MAX_VOLUME_VALUES (by default 2^30), and `OSError` for one that cannot be opened.
    """
    device = devices.parse_device(device)
    is_stored = isinstance(dtype, str) and dtype == "stored"
    dtype = None if is_stored else parse_dtype(dtype)
    orientations.check(orientation)
    # The headers come first, so that the batch's buffer is the only copy of all its voxels.
    volumes = [describe(os.fsdecode(path), orientation) for path in listed(paths)]
    if is_stored:
        dtype = np.result_type(*{volume.dtype.newbyteorder("=") for volume in volumes} or [F32])
    shapes = np.array([volume.shape for volume in volumes], np.int64).reshape(-1, 4)
    names = {layout_name(volume.shape[0]) for volume in volumes} or {ONE_CHANNEL}
    layout = names.pop() if len(names) == 1 and all(name in LAYOUTS for name in names) else None
    is_single = isinstance(paths, str | os.PathLike)
    try:
        made: Any = (
            [np.empty(shapes[0], dtype)]
            if is_single
            else allocate(Placement.in_one_buffer(shapes, dtype, layout, devices.CPU))
        )
    except MemoryError as error:
        raise no_room([volume.path for volume in volumes], shapes) from error
    for sample, volume in zip(made, volumes, strict=True):
        volume.read_into(sample, scaled=not is_stored)
    if is_single:
        return devices.moved(made[0], device)
    return made if device == devices.CPU else made.gpu(devices.gpu_index(device))


def read_affine(paths: File | Iterable[File], *, orientation: str | None = None) -> NDArray[np.float64]:
    """Return the 4 x 4 affine of the array that `read_volume` gives for this `orientation`; (N, 4, 4) for a sequence.

    It takes (x, y, z, 1), the place of `volume[c, z, y, x]`, to the scanner's RAS coordinates, as nibabel's does.
    Only the header is read. Raises as `read_volume` does.
    """
    orientations.check(orientation)
    affines = np.reshape([describe(os.fsdecode(path), orientation).affine for path in listed(paths)], (-1, 4, 4))
    return np.asarray(affines[0] if isinstance(paths, str | os.PathLike) else affines, np.float64)


def suffixes() -> list[str]:
    """Return the endings of the files that `read_volume` takes: of a format with two files, the header's."""
    import nibabel

    kinds: list[Any] = [
        kind for kind in nibabel.all_image_classes if issubclass(kind, nibabel.spatialimages.SpatialImage)
    ]
    plain = {dict(kind.files_types).get("header", kind.valid_exts[0]) for kind in kinds}
    return [".mgz", *(suffix + packing for suffix in sorted(plain) for packing in ("", ".gz", ".bz2"))]


def describe(path: str, orientation: str | None = None) -> Volume:
    """Read a header, and give it as it would be if the file had this orientation."""
    stored = _describe(path)
    if orientation is None:
        return stored
    with naming(path), explaining("volume"):
        turn = orientations.turn_to(orientation, stored.affine)
        if turn.tolist() == [[0, 1], [1, 1], [2, 1]]:
            return stored
        header = orientations.turned_header(stored.header, turn, sides := stored.shape[:0:-1])
    width, height, depth = (sides[axis] for axis in turn[:, 0].argsort())

    def decode_into(target: NDArray[Any], scaled: bool) -> None:
        stored.decode_into(unturned := np.empty(stored.shape, target.dtype), scaled)
        orientations.as_in_file(target, turn)[...] = unturned

    return Volume(path, (stored.shape[0], depth, height, width), header, stored.dtype, decode_into)


def _describe(path: str) -> Volume:
    """`nibabel.load` goes by the name, so it gets only the formats that cannot be told by content."""
    import nibabel

    with naming(path), explaining("volume"):
        if stat.S_ISFIFO(os.stat(path).st_mode):
            raise ContentError("it is a pipe, and a volume is opened twice: for its header, then for its voxels")
        with _opened(path) as file:
            header = _header(file.read(_LONGEST_HEADER))
        if header is None:
            image: Any = nibabel.load(path)
            shape, decode = _shape(image.shape, image.get_data_dtype()), functools.partial(_copy_into, image.dataobj)
            return Volume(path, shape, _with_affine(image.affine), image.get_data_dtype(), decode)
        shape = _shape(header.get_data_shape(), header.get_data_dtype())
        is_nifti, offset = isinstance(header, nibabel.Nifti1Header), header.get_data_offset()
        if is_nifti and header["magic"] == header.single_magic:
            # Some writers leave the offset at 0, and mean the first place that it can be.
            voxel_path, offset = path, max(offset, header.single_vox_offset)
        else:
            voxel_path = _partner(path) if isinstance(header, nibabel.AnalyzeHeader) else path
        _check_room(voxel_path, offset, math.prod(shape) * header.get_data_dtype().itemsize)
        decode = functools.partial(_read_into, voxel_path, header, offset)
        placed = header if is_nifti else _with_affine(header.get_best_affine())
        return Volume(path, shape, placed, header.get_data_dtype(), decode)


def _header(start: bytes) -> Any:
    import nibabel

    if not start:
        raise empty()
    kinds: tuple[Any, ...] = (nibabel.Nifti1Header, nibabel.Nifti2Header, nibabel.Spm2AnalyzeHeader)
    kind = next((kind for kind in kinds if kind.may_contain_header(start.ljust(_LONGEST_HEADER, b"\0"))), None)
    if kind is None and start.startswith(_MGH_VERSION):
        kind, start = nibabel.MGHImage.header_class, start[:_MGH_HEADER]
    elif kind is not None and len(start := start[: kind.sizeof_hdr]) < kind.sizeof_hdr:
        raise truncated("header")
    header = kind and kind(start, check=False)  # its checks print, and refuse what does not bear on the voxels
    if isinstance(header, nibabel.Nifti1Header) and not math.isfinite(header["scl_inter"]):
        header["scl_inter"] = 0
    return header


def _shape(sides: Sequence[int], dtype: np.dtype[Any]) -> tuple[int, int, int, int]:
    sides = [int(side) for side in sides]
    if dtype.kind not in "iuf":
        raise unsupported("volume", f"its values are {dtype}, not integers or real numbers")
    if min(sides, default=0) < 1:
        raise unsupported("volume", f"the header's sizes are {sides}")
    further = [side for side in sides[3:] if side > 1]
    if len(further) > 1:
        raise unsupported("volume", f"of the axes {sides}, more than one after the third is longer than 1")
    limits.VOLUME_VALUES.current().check(sides)
    width, height, depth = [*sides, 1, 1][:3]
    return math.prod(further), depth, height, width


def _with_affine(affine: Any) -> Any:
    import nibabel

    header: Any = nibabel.Nifti1Header()  # type: ignore[no-untyped-call]
    header.set_sform(affine, "aligned")
    return header


def _partner(path: str) -> str:
    """Find the file that has a header's voxels, in any case of letters, and gzipped or not."""
    stem = os.path.splitext(re.sub(r"(?i)\.(gz|bz2)$", "", path))[0]
    for pattern in (".[iI][mM][gG]", ".[iI][mM][gG].[gG][zZ]", ".img.bz2"):
        if found := glob.glob(glob.escape(stem) + pattern):
            return min(found)
    raise ContentError(f"its voxels are missing: there is no {os.path.basename(stem)}.img beside it")


def _check_room(path: str, offset: int, size: int) -> None:
    """Raise if the file is too small for its voxels, before any memory is set aside for them."""
    if offset < 0:
        raise unsupported("volume", f"the voxels are said to start at byte {offset}")
    with _opened(path) as file:
        room: float = os.path.getsize(path)
        if not isinstance(file, io.BufferedReader):
            room *= limits.DEFLATE_RATIO if isinstance(file, gzip.GzipFile) else math.inf
            limit = limits.VOLUME_VALUES.current()  # what comes before the voxels must be inflated to be passed over
            most = max(limit.most // 8, limits.METADATA_BYTES)
            limit._replace(most=most, unit="bytes before the voxels").check([offset])
    if room < offset + size:
        raise truncated("volume")


def _read_into(path: str, header: Any, offset: int, target: NDArray[Any], scaled: bool) -> None:
    """Read in blocks, since nibabel scales in float64."""
    from nibabel.arrayproxy import ArrayProxy

    flat, (slope, intercept) = target.reshape(-1), header.get_slope_inter() if scaled else (None, None)
    with _opened(path) as file:
        stored = (flat.shape, header.get_data_dtype(), offset, slope or 1.0, intercept or 0.0)
        voxels = ArrayProxy(file, stored, mmap=False)  # type: ignore[no-untyped-call]
        for start in range(0, flat.size, _BLOCK_VALUES):
            _store(flat[start : start + _BLOCK_VALUES], voxels[start : start + _BLOCK_VALUES])
        file.read(_BLOCK_VALUES)  # gzip looks at its checksum only when it is asked to go past the end


def _copy_into(voxels: Any, target: NDArray[Any], scaled: bool) -> None:
    if not scaled and not hasattr(voxels, "get_unscaled"):
        raise ContentError("nibabel gives only the scaled values of this format, so dtype cannot be 'stored'")
    _store(target, np.asarray(voxels if scaled else voxels.get_unscaled()).T.reshape(target.shape))


def _store(target: NDArray[Any], values: NDArray[Any]) -> None:
    target[...] = values
    if target.dtype.kind != "f" and (lost := target != values).any():
        raise ContentError(f"it has the value {values[lost][0]}, which {target.dtype} cannot hold")


@contextlib.contextmanager
def _opened(path: str) -> Iterator[io.BufferedIOBase]:
    with open(path, "rb") as file:
        # More than two bytes, or bare voxels could pass for compressed ones by their first value alone.
        if (start := file.peek(10)).startswith(b"\x1f\x8b\x08"):
            yield gzip.GzipFile(fileobj=file)
        else:
            yield bz2.BZ2File(file) if start.startswith(b"BZh") and start[4:10] == b"1AY&SY" else file
