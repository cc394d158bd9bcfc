"""Volume ops, under RPP's names. A sample is PKD3 (D, H, W, 3), PLN3 (3, D, H, W) or PLN1 (1, D, H, W).

Floats are plain numbers: nothing is scaled or clamped. The result keeps the layout and the type. Every parameter is one
value for the batch or a sequence with one for each sample. Every op takes `out=`, and all but `slice` take

roi  (x, y, z, w, h, d): the op sees this box as its whole volume

`hq_resize` is no op of RPP's: it has a `roi` of its own, and takes `layout=` and `dtype=` as image ops do.
"""

from augprim.voxel.arithmetic import (
    add_scalar,
    fused_multiply_add_scalar,
    gaussian_noise_voxel,
    multiply_scalar,
    subtract_scalar,
)
from augprim.voxel.moves import flip_voxel, slice
from augprim.voxel.resizing import hq_resize

__all__ = [
    "add_scalar",
    "flip_voxel",
    "fused_multiply_add_scalar",
    "gaussian_noise_voxel",
    "hq_resize",
    "multiply_scalar",
    "slice",
    "subtract_scalar",
]
