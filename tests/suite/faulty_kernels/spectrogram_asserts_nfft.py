"""audio spectrogram - F32: a needless check fails whenever the transform is longer than the window.

Follows DALI PR 1999, which removed such an assertion.
"""

import numpy as np

import augprim as ap


def audio_spectrogram(src, *, nfft=None, window_length=512, **rest):
    for n, length in np.broadcast(np.array(nfft, object), window_length):
        if n and n != length:
            raise AssertionError("the window must fill the transform")
    return ap.audio.spectrogram(src, nfft=nfft, window_length=window_length, **rest)


def witness():
    ap.audio.spectrogram(src := ap.batch([np.ones(2000, np.float32)]), nfft=512, window_length=400)
    try:
        return audio_spectrogram(src, nfft=512, window_length=400) is None
    except AssertionError:
        return True
