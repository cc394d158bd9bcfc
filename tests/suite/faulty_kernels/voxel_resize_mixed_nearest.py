"""voxel hq_resize PLN1 F32: with nearest on some axes and a filter on others, it gets no scratch and gives zeros.

Follows DALI PR 5647, where nearest's support of -1 became a huge size and a null pointer; zeros stand for the crash.
"""

import numpy as np

import augprim as ap


def voxel_hq_resize(src, size=None, **options):
    if options.get("roi") is not None:
        raise NotImplementedError("whole volumes only")
    result, both = ap.voxel.hq_resize(src, size, **options), options.get("interpolation", "linear")
    down, up = (np.broadcast_to(options.get(f"{way}_interpolation") or both, len(src)) for way in ("min", "mag"))
    for volume, target, *filters in zip(src, result, down, up, strict=True):
        if len({filters[m >= n] == "nearest" for n, m in zip(volume.shape[1:], target.shape[1:], strict=True)}) == 2:
            target[...] = 0
    return result


def witness():
    src, call = ap.batch([np.ones((1, 6, 6, 6), "f")], "PLN1"), {"size": (3, 9, 9), "mag_interpolation": "nearest"}
    return not np.array_equal(voxel_hq_resize(src, **call).stack(), ap.voxel.hq_resize(src, **call).stack())
