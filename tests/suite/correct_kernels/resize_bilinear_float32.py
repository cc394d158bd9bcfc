"""image resize PLN1 F32: nothing; bilinear in two float32 passes, with positions worked out in integers."""

import numpy as np

import augsuite


@augsuite.per_sample
def image_resize(image, *, size, interpolation="bilinear"):
    if interpolation != "bilinear" or image.dtype != np.float32 or not image.size:
        raise NotImplementedError("bilinear, of an F32 picture with pixels")
    for axis in (1, 0):
        n, m = image.shape[axis], int(size[axis])
        first, rest = np.divmod(np.clip((2 * np.arange(m) + 1) * n - m, 0, 2 * m * (n - 1)), 2 * m)
        shape = (m, 1) if axis else (m, 1, 1)
        near, far = (np.float32(part / (2 * m)).reshape(shape) for part in (2 * m - rest, rest))
        image = image.take(first, axis) * near + image.take(first + (rest > 0), axis) * far
    return image
