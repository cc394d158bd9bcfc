"""voxel gaussian_noise_voxel PLN1 F32: nothing; it draws float32 normals from NumPy's Philox generator."""

import numpy as np

import augsuite


@augsuite.per_sample
def voxel_gaussian_noise_voxel(volume, *, mean=0, std_dev=1, seed=None):
    if volume.dtype != np.float32:
        raise NotImplementedError("F32 only")
    normals = np.random.Generator(np.random.Philox(seed)).standard_normal(volume.shape, np.float32)
    return volume + (np.float32(mean) + np.float32(std_dev) * normals)
