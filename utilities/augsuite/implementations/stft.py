"""Our spectrogram's parameters, for the libraries that frame a clip as librosa does."""

from __future__ import annotations

import numpy as np

from augsuite.cases import Params
from augsuite.references import Array, audio


def full_window(frames: int, params: Params) -> Array:
    """The window, padded to the FFT's length. Raises NotImplementedError where such a library cuts other frames."""
    length, given, centred = params["window_length"], params["window_function"], params["center_windows"]
    nfft = params["nfft"] or length
    if nfft % 2 if centred else nfft != length:
        raise NotImplementedError("it counts frames by the FFT's length, and we by the window's")
    if frames < nfft:
        raise NotImplementedError("it needs a clip at least as long as the FFT")
    before = nfft // 2 - length // 2
    window = audio.default_window(length) if given is None else given
    return np.pad(window, (before, nfft - length - before)).astype(np.float32)


def pad_mode(params: Params) -> str:
    return "reflect" if params["reflect_padding"] else "constant"
