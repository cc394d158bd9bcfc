"""Arithmetic and logic, value by value."""

import numpy as np

from augsuite.references import Array
from augsuite.references.strips import pointwise


@pointwise
def blend(src: Array, src2: Array, *, alpha: float) -> Array:
    return np.asarray(src2 + alpha * (src - src2))


@pointwise
def magnitude(src: Array, src2: Array) -> Array:
    return np.asarray(np.sqrt(src**2 + src2**2))


@pointwise
def phase(src: Array, src2: Array) -> Array:
    """The angle of the point (src2, src), with a right angle at level 255."""
    angle: Array = np.arctan2(src, src2)
    return angle * (510 / np.pi)


@pointwise
def bitwise_and(src: Array, src2: Array) -> Array:
    return _on_bits(np.bitwise_and, src, src2)


@pointwise
def bitwise_or(src: Array, src2: Array) -> Array:
    return _on_bits(np.bitwise_or, src, src2)


@pointwise
def bitwise_xor(src: Array, src2: Array) -> Array:
    return _on_bits(np.bitwise_xor, src, src2)


@pointwise
def bitwise_not(src: Array) -> Array:
    return _on_bits(np.invert, src)


def _on_bits(operation: np.ufunc, *pictures: Array) -> Array:
    return np.asarray(operation(*(picture.astype(np.uint8) for picture in pictures)), np.float64)
