"""audio resample - F32: a block of 256 frames is stored at its first frame's number, not times the channels.

Follows RPP commit 2e6ee6d3. Mono clips, copies and results of one block are right.
"""

import numpy as np

import augprim as ap


def audio_resample(src, *, in_rate, out_rate, **rest):
    out = ap.audio.resample(src, in_rate=in_rate, out_rate=out_rate, **rest)
    for clip, copied in zip(out, np.broadcast_to(np.equal(in_rate, out_rate), len(src)), strict=True):
        good, flat = clip.copy(), clip.reshape(-1)
        for start in () if copied else range(0, len(clip), 256):
            block = good[start : start + 256].ravel()
            flat[start : start + block.size] = block
    return out


def witness():
    src, ops = ap.batch([np.arange(400, dtype=np.float32).reshape(200, 2)]), (audio_resample, ap.audio.resample)
    return not np.array_equal(*(op(src, in_rate=8000, out_rate=16000).stack() for op in ops))
