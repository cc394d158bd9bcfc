"""audio spectrogram - F32: centred frames start nfft // 2 early, not half a window, which shows if nfft is longer.

Follows DALI PR 3180, on where a short window lies in a longer transform. Loose: its framing is not quite ours.
"""

import numpy as np

import augprim as ap


def audio_spectrogram(src, *, nfft=None, window_length=512, window_function=None, center_windows=True, **options):
    if any(isinstance(value, list) for value in (nfft, window_length, window_function, center_windows)):
        raise NotImplementedError("one window for the batch")
    call = {"nfft": nfft, "window_length": window_length, "window_function": window_function}
    if center_windows and nfft and nfft > window_length:
        hann = np.sin(np.pi * (np.arange(window_length) + 0.5) / window_length) ** 2
        window = hann if window_function is None else window_function
        call.update(window_length=nfft, window_function=np.pad(window, (0, nfft - window_length)))
    return ap.audio.spectrogram(src, center_windows=center_windows, **call, **options)


def witness():
    src, call = ap.batch([np.linspace(0, 1, 2000, dtype=np.float32)]), {"nfft": 512, "window_length": 400}
    return not np.allclose(audio_spectrogram(src, **call).stack(), ap.audio.spectrogram(src, **call).stack(), 0.01, 1)
