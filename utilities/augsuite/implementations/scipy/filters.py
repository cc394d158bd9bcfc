"""The Gaussian blur of volumes."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from augsuite.implementations.peers import Difference, Limit, Op
from augsuite.references import Array
from augsuite.timing.rounds import Call

_MODES = {"replicate": "nearest", "constant": "constant", "reflect": "reflect", "reflect101": "mirror"}


def _gaussian_filter(src: Array, dst: Array, *, std_dev: float | Sequence[float], border: str) -> Call:
    blur = functools.partial(ndimage.gaussian_filter, src, std_dev, mode=_MODES[border])
    if dst.dtype.kind == "f":
        return lambda: blur(output=dst)
    # Into integers, SciPy would cut off the fraction after each axis.
    return lambda: np.rint(blur(output=np.float32), out=dst, casting="unsafe")


OPS = {"gaussian_filter": Op(_gaussian_filter, ("float32", "uint8", "uint16", "int16"))}
DIFFERENCES: tuple[Difference, ...] = ()
LIMITS: tuple[Limit, ...] = ()
