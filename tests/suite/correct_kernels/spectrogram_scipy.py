"""audio spectrogram - F32: nothing; it frames the clip by indices, and takes SciPy's real transform in float32."""

import numpy as np
import scipy.fft


def audio_spectrogram(src, *, out, nfft=None, power=2, window_length=512, window_step=256, layout="FT", **others):
    settings = (nfft, power, window_length, window_step, layout, *others.values())
    if any(isinstance(value, list) for value in settings) or others.get("rpp_compat"):
        raise NotImplementedError("one setting for the batch, by the manual's maths")
    taps, window, centred = np.arange(window_length), others.get("window_function"), others.get("center_windows", True)
    window = np.asarray(np.sin(np.pi * (taps + 0.5) / window_length) ** 2 if window is None else window, np.float32)
    for clip, target in zip(src, out, strict=True):
        spectra, period = target.T if layout == "FT" else target, max(2 * len(clip) - 2, 1)
        at = np.arange(len(spectra))[:, None] * window_step + taps - (window_length // 2 if centred else 0)
        frames = clip[np.minimum(at % period, -at % period)]
        if not others.get("reflect_padding", True):
            frames[(at < 0) | (at >= len(clip))] = 0
        spectra[...] = np.abs(scipy.fft.rfft(frames * window, nfft or window_length)) ** power
    return out
