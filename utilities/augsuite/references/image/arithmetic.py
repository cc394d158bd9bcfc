"""Ops that combine two pictures value by value."""

import numpy as np

from augsuite.references import Array


def phase(src: Array, src2: Array) -> Array:
    """The angle of the point (src2, src), with a right angle at level 255."""
    angle: Array = np.arctan2(src, src2)
    return angle * (510 / np.pi)
