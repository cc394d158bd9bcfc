"""audio slice - F32: padding is planned by the clips' lengths in the first call with these settings, and never again.

Follows DALI PR 1713, where Pad's kernel arguments did not follow new shapes. Longer clips here end in padding.
"""

import numpy as np

import augprim as ap

PLANS = {}


def audio_slice(src, *, out=None, **rest):
    if np.all(rest.get("enable_padding", False)) and len(src):
        lengths = PLANS.setdefault(repr((len(src), src.ndim, rest)), [len(clip) for clip in src])
        src = ap.batch([clip[: n or None] for clip, n in zip(src, lengths, strict=True)])
    return ap.audio.slice(src, out=out, **rest)


def witness():
    call = {"anchor": 1, "shape": 37, "enable_padding": True}
    audio_slice(ap.batch([np.ones(10, np.float32)]), **call)
    src = ap.batch([np.ones(30, np.float32)])
    return not np.array_equal(audio_slice(src, **call).stack(), ap.audio.slice(src, **call).stack())
