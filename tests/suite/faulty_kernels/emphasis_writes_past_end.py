"""audio pre_emphasis_filter - F32: vectors of 8 start at frame 1, so a multiple of 8 frames is overrun by one.

Follows RPP PR 354 (commit 2fa47180). The next clip mends a spill into it; the last one's stays.
"""

import numpy as np

import augprim as ap


def audio_pre_emphasis_filter(src, *, out, **rest):
    for good, clip in zip(ap.audio.pre_emphasis_filter(src, **rest), out, strict=True):
        clip[:] = good
        if clip.size and clip.size % 8 == 0:
            np.lib.stride_tricks.as_strided(clip, (clip.size + 1,), (4,))[-1] = good[-1]
    return out


def witness():
    src, rooms = ap.batch([np.ones(16, np.float32)]), np.full((2, 17), 7, np.float32)
    for op, room in zip((audio_pre_emphasis_filter, ap.audio.pre_emphasis_filter), rooms, strict=True):
        op(src, out=ap.as_batch([room[:16]]))
    return bool(rooms[0, 16] != rooms[1, 16] == 7)
