"""Where the voxels of a result lay in the scan, so that a saved result can be laid over it."""

from __future__ import annotations

import numpy as np

from augsuite.cases import Case, Params, Shape
from augsuite.references import Array, hq_resize

_SIZING = ("size", "roi", "mode", "max_size", "subpixel_scale")


def to_source(case: Case, params: Params, source: Shape, result: Shape) -> Array:
    """Return the 4 x 4 matrix from a result's (x, y, z) to the scan's. Both shapes are (D, H, W).

    A flip and an elastic displacement are left out: they move the anatomy.
    """
    matrix = np.eye(4)
    roi = params.get("roi") or (0, 0, 0, *source[::-1])
    matrix[:3, 3] = roi[:3]
    name = "" if case.declared_at else case.name
    if name == "slice":
        matrix[:3, 3] = [start if params["enable_padding"] else max(start, 0) for start in params["anchor"][::-1]]
    elif name == "hq_resize":
        spans = hq_resize.spans(source, **{key: params[key] for key in _SIZING if key in params})
        for axis, span in enumerate(spans[::-1]):
            step = (span.high - span.low) / max(span.outputs, 1)
            matrix[axis, axis], matrix[axis, 3] = step, span.low + (step - 1) / 2
    elif name == "warp_affine":
        warp = np.reshape(params["affine"], (3, 4))
        middles = (np.array(roi[3:]) - 1) / 2, (np.array(result[::-1]) - 1) / 2
        matrix[:3, :3] = warp[:, :3]
        matrix[:3, 3] += warp[:, 3] + middles[0] - warp[:, :3] @ middles[1]
    return matrix
