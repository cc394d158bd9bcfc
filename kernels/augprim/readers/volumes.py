"""`read_volume`: from paths to an array or a Batch."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, overload

import numpy as np

from augprim.batches import devices
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch, allocate
from augprim.readers import nifti
from augprim.readers.errors import no_room
from augprim.readers.paths import File, listed

_LAYOUTS = {(): "PLN1", (1,): "PLN1", (3,): "PLN3"}  # by the channel counts that occur


# A str is also an iterable of str; the first overload takes it.
@overload
def read_volume(paths: File, *, device: str = ...) -> Any: ...
@overload
def read_volume(paths: Iterable[File], *, device: str = ...) -> Batch: ...
def read_volume(paths: File | Iterable[File], *, device: str = "cpu") -> Any:
    """Read NIfTI as float32 (C, D, H, W): one path gives an array, a sequence of paths a Batch.

    W is the file's first axis and D its third, whatever its affine says; C is 1 unless the file has a fourth axis.
    Values are scaled by `scl_slope` and `scl_inter`, and NaN stays. Versions 1 and 2, gzip and the byte order are told
    by the content. For a pair of files, give the `.hdr`. A Batch is PLN1 if every file has one channel and PLN3 if
    every file has three; otherwise it has no layout.

    Raises `ReadError` for the first file that is empty, truncated, damaged or of another format, or that claims more
    values than AUGPRIM_MAX_VOLUME_VALUES (by default 2^30), and `OSError` for one that cannot be opened.
    """
    device = devices.parse_device(device)
    if isinstance(paths, str | os.PathLike):
        volume = nifti.describe(os.fsdecode(paths))
        try:
            target = np.empty(volume.shape, np.float32)
        except MemoryError as error:
            raise no_room([volume.path], np.array([volume.shape])) from error
        nifti.decode_into(target, volume)
        return devices.moved(target, device)
    volumes = [nifti.describe(path) for path in listed(paths)]
    # The headers come first, so that the batch's buffer is the only copy of all its voxels.
    shapes = np.array([volume.shape for volume in volumes], np.int64).reshape(-1, 4)
    layout = _LAYOUTS.get(tuple({volume.shape[0] for volume in volumes}))
    try:
        made = allocate(Placement.in_one_buffer(shapes, np.dtype(np.float32), layout, devices.CPU))
    except MemoryError as error:
        raise no_room([volume.path for volume in volumes], shapes) from error
    for sample, volume in zip(made, volumes, strict=True):
        nifti.decode_into(sample, volume)
    return made if device == devices.CPU else made.gpu(devices.gpu_index(device))
