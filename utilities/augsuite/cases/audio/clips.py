"""An op's input from a file's clip, which may have any length and any number of channels."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from augsuite.references import Answer, Array, audio
from augsuite.references.strips import lazily


def mono(clip: Array) -> Array:
    return clip if clip.ndim == 1 else clip.mean(axis=1, dtype=np.float64).astype(np.float32)


def spread(clip: Array, channels: int) -> Array:
    """Channels that all differ, so that a mix-up shows."""
    x = mono(clip)
    return np.stack([np.roll(x, c * len(x) // channels) * np.float32(1 - c / 8) for c in range(channels)], axis=1)


def several_channels(clip: Array) -> Array:
    return clip if clip.ndim == 2 else spread(clip, 2)


def at_least(frames: int, source: Callable[[Array], Array] = mono) -> Callable[[Array], Array]:
    def lengthened(clip: Array) -> Array:
        x = source(clip)
        return np.concatenate([x, np.zeros((max(frames - len(x), 0), *x.shape[1:]), x.dtype)])

    return lengthened


def power_spectrogram(clip: Array, nfft: int = 512) -> Array:
    """Rounded to 24 bits of each frame's peak. FFTs differ in their last bits, and a golden's input must not."""

    def rounded(magnitudes: Array) -> Array:
        step = np.ldexp(1.0, np.frexp(magnitudes.max(axis=0))[1] - 24)
        return np.ascontiguousarray((np.rint(magnitudes / step) * step) ** 2, np.float32)

    frames = lazily(mono(clip), np.asarray)
    strips = audio.spectrogram(frames, nfft=nfft, power=1, window_length=min(nfft, 320), window_step=160)
    return Answer.of(strips).map(rounded).values
