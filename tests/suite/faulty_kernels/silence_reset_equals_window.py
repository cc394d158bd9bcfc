"""audio non_silent_region_detection - F32: a reset interval equal to the window leaves no work, and all is silent.

Follows DALI PR 3944, which mended a block size of 0 in the moving mean square. What comes of it here is our choice.
"""

import numpy as np

import augprim as ap


def audio_non_silent_region_detection(src, *, window_length=2048, reset_interval=8192, **options):
    options.update(window_length=window_length, reset_interval=reset_interval)
    result = ap.audio.non_silent_region_detection(src, **options)
    for region, block in zip(
        result, np.broadcast_to(np.subtract(reset_interval, window_length), len(src)), strict=True
    ):
        if block == 0:
            region[...] = 0
    return result


def witness():
    src, call = ap.batch([np.ones(4000, np.float32)]), {"window_length": 512, "reset_interval": 512}
    right = ap.audio.non_silent_region_detection(src, **call)
    return not np.array_equal(audio_non_silent_region_detection(src, **call).stack(), right.stack())
