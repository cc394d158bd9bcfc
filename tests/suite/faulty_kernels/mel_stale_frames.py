"""audio mel_filter_bank - F32: frame counts are planned only when the settings change, so longer clips end in zeros.

Follows DALI PR 2001, where the blocks of work were not set up again for new shapes.
"""

import numpy as np

import augprim as ap

plan = {}


def audio_mel_filter_bank(src, *, out=None, **options):
    if plan.get("settings") != (settings := (repr(options), [bins for bins, _ in src.shape])):
        plan.update(settings=settings, frames=[frames for _, frames in src.shape])
    result = ap.audio.mel_filter_bank(src, out=out, **options)
    for mel, frames in zip(result, plan["frames"], strict=True):
        mel[:, frames:] = 0
    return result


def witness():
    clips = [ap.batch([np.ones((257, frames), np.float32)]) for frames in (4, 9)]
    return [(audio_mel_filter_bank(c).stack() == ap.audio.mel_filter_bank(c).stack()).all() for c in clips] == [1, 0]
