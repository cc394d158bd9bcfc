"""Turns a volume so that its axes run as a code such as "RAS" says. nibabel works the turn out."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.readers.errors import ContentError

_AXES = ("LR", "PA", "IS")


def check(orientation: str | None) -> None:
    if orientation is None:
        return
    letters = orientation if isinstance(orientation, str) else ""
    if len(letters) != 3 or not all(set(pair) & set(letters) for pair in _AXES):
        raise ValueError(
            f"orientation must have one of L and R, of P and A, and of I and S, such as 'RAS', not {orientation!r}"
        )


def turn_to(orientation: str, affine: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return, for each axis of the file, the axis that it becomes, and -1 if it is reversed or else 1."""
    import nibabel

    tools: Any = nibabel.orientations
    if not np.isfinite(affine).all() or np.isnan(own := tools.io_orientation(affine)).any():
        raise ContentError("it has no orientation: its affine is singular or not finite")
    return np.asarray(tools.ornt_transform(own, tools.axcodes2ornt(orientation)), np.int64)


def as_in_file(turned: NDArray[Any], turn: NDArray[np.int64]) -> NDArray[Any]:
    """View a (C, D, H, W) array that has the new order of axes in the file's order."""
    view = turned.transpose(0, *(3 - turn[::-1, 0]))
    return np.flip(view, tuple(3 - axis for axis in range(3) if turn[axis, 1] < 0))


def turned_header(header: Any, turn: NDArray[np.int64], sides: tuple[int, ...]) -> Any:
    """Return a NIfTI header with the transforms that fit the turned voxels. `sides` are the file's, as (W, H, D)."""
    import nibabel

    tools: Any = nibabel.orientations
    back, turned = tools.inv_ornt_aff(turn, sides), header.copy()
    try:
        qform, code = header.get_qform(coded=True)
        turned.set_qform(qform @ back if code else None, code)
    except (ValueError, np.linalg.LinAlgError, nibabel.spatialimages.HeaderDataError):  # the sform may be sound
        turned.set_qform(None, 0)
    turned.set_sform(header.get_best_affine() @ back, int(header["sform_code"] or header["qform_code"]) or "aligned")
    return turned
