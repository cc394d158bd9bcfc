"""audio slice - F32: anchor + shape is summed in int32, so a huge shape that means "to the end" copies nothing.

Follows OpenCV PR 8244, on overflowing indices in adjustROI. Loose: it goes by the title alone, and the op differs.
"""

import numpy as np

import augprim as ap


def audio_slice(src, *, anchor, shape, **options):
    result = ap.audio.slice(src, anchor=anchor, shape=shape, **options)
    for clip, start, length in zip(result, *(np.broadcast_to(p, len(src)) for p in (anchor, shape)), strict=True):
        if int(start) + int(length) >= 2**31:
            clip[...] = 0
    return result


def witness():
    src, call = ap.batch([np.ones(50, np.float32)]), {"anchor": 10, "shape": 2**31 - 1}
    return not np.array_equal(audio_slice(src, **call).stack(), ap.audio.slice(src, **call).stack())
