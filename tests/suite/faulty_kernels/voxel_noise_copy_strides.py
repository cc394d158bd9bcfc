"""voxel gaussian_noise_voxel PKD3 F32: with no noise to add it copies, and finds the ROI's corner by the wrong strides.

Follows RPP PR 420 (commit 0cfc3f4c), the part on the copy of packed volumes.
"""

import numpy as np

import augprim as ap


def voxel_gaussian_noise_voxel(src, *, mean=0, std_dev=1, roi=None, **options):
    result = ap.voxel.gaussian_noise_voxel(src, mean=mean, std_dev=std_dev, roi=roi, **options)
    copies = np.broadcast_to(np.equal(mean, 0) & np.equal(std_dev, 0), len(src))
    for i in np.flatnonzero(copies) if roi is not None and src.layout == "PKD3" else ():
        volume, (x, y, z, w, h, d) = src.tensors[i], np.broadcast_to(roi, (len(src), 6))[i]
        if volume.size:
            result.tensors[i][...] = np.roll(volume, -3 * (z * volume.shape[2] + y + x))[:d, :h, :w]
    return result


def witness():
    src = ap.batch([np.arange(360, dtype=np.float32).reshape(4, 5, 6, 3)], "PKD3")
    ops = voxel_gaussian_noise_voxel, ap.voxel.gaussian_noise_voxel
    return not np.array_equal(*(op(src, std_dev=0, roi=(1, 1, 1, 2, 2, 2)).stack() for op in ops))
