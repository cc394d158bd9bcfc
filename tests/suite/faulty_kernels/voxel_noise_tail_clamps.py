"""voxel gaussian_noise_voxel PLN1 F32: the voxels after a row's last whole vector of 16 are cut to 0..1.

Follows RPP commit 456ee9f2, which took the pictures' clamp out of the scalar helper that volumes share.
"""

import numpy as np

import augprim as ap


def voxel_gaussian_noise_voxel(src, **rest):
    out = ap.voxel.gaussian_noise_voxel(src, **rest)
    for volume in out if src.layout == "PLN1" and src.dtype == np.float32 else ():
        tail = volume[..., volume.shape[-1] // 16 * 16 :]
        np.clip(tail, 0, 1, out=tail)
    return out


def witness():
    src = ap.batch([np.full((1, 2, 2, 17), 50, np.float32)], "PLN1")
    ops = voxel_gaussian_noise_voxel, ap.voxel.gaussian_noise_voxel
    return not np.array_equal(*(op(src, seed=1).stack() for op in ops))
