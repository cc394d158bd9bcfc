"""The header of a .npy file, which NumPy believes: it sets aside all that is claimed before it reads a value."""

from __future__ import annotations

import io
import math
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

_LONGEST_HEADER = 1 << 14  # above the 10,000 characters that NumPy will parse


def check(file: IO[bytes], size: int) -> None:
    """Raises ValueError unless the `size` bytes of `file` can hold their array, and that is within the limit."""
    from augprim.readers import errors, limits  # not at the top: --help should not wait for a compiler

    if not size:
        raise ValueError("the file is empty")
    start = io.BytesIO(file.read(_LONGEST_HEADER))
    is_first_version = np.lib.format.read_magic(start) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    try:
        shape, _, dtype = read_header(start)
        limits.VOLUME_VALUES.current().check(shape)
    except (errors.ContentError, SyntaxError, TokenError, TypeError) as error:
        raise ValueError(str(error)) from None
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds {dtype}, but a sample must be real numbers")
    if start.tell() + math.prod(shape) * dtype.itemsize > size:
        raise ValueError(f"it is truncated: the data ends before the {shape} values that the header claims")


def check_archive(path: Path) -> None:
    """The same for each array of a .npz file."""
    from augprim.readers import limits

    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as file:
                check(file, min(member.file_size, member.compress_size * limits.DEFLATE_RATIO))
