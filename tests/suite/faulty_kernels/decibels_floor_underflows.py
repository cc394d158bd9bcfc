"""audio to_decibels - F32: with a small multiplier the least ratio underflows to 0, and silence gives -inf.

Follows DALI PR 1729, the part on ToDecibels.
"""

import numpy as np

import augprim as ap


def audio_to_decibels(src, *, cut_off_db=-200, multiplier=10, **options):
    result = ap.audio.to_decibels(src, cut_off_db=cut_off_db, multiplier=multiplier, **options)
    floors = np.float32(10 ** np.minimum(np.divide(cut_off_db, multiplier), 0))
    for clip, decibels, floor in zip(src, result, np.broadcast_to(floors, len(src)), strict=True):
        decibels[(clip <= 0) & (floor == 0)] = -np.inf
    return result


def witness():
    src = ap.batch([np.float32([1, 0.5, 0])])
    return not np.array_equal(*(op(src, multiplier=2).stack() for op in (audio_to_decibels, ap.audio.to_decibels)))
