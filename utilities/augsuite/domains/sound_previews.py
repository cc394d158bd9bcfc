"""Audio results for people: sound files, and pictures of spectra and of failures."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np

from augsuite import saving
from augsuite.references import Array

_DECIBELS_SHOWN = 80
_PANEL = (1200, 200)
_MOST_CHANNELS = 8  # a result with more columns is drawn as a spectrogram


def save_sound(path: Path, clip: Array, rate: int) -> None:
    """As floats, so that values beyond 1 are kept."""
    import soundfile

    content = io.BytesIO()  # libsndfile's callbacks cannot pass on a failed write
    soundfile.write(content, clip, rate, "FLOAT", format="WAV")
    saving.save(path, content.getvalue(), durable=False)


def save_spectrum(path: Path, decibels: Array) -> None:
    """A pixel for each value of (bins, frames), with the low frequencies at the bottom."""
    from PIL import Image

    if decibels.size:
        saving.save_picture(
            path, Image.fromarray(_levels(decibels, decibels.max() - _DECIBELS_SHOWN, decibels.max())[::-1])
        )


def save_plot(path: Path, values: Array) -> None:
    from PIL import Image

    if values.size:
        saving.save_picture(path, Image.fromarray(_plot(values, values)))


def save_comparison(path: Path, expected: Array, got: Array) -> None:
    """One above the other, and below them their difference at a scale of its own."""
    from PIL import Image

    with np.errstate(invalid="ignore", over="ignore"):
        difference = np.abs(np.subtract(got, expected, dtype=np.float64))
    finite = np.isfinite(difference)
    difference[~finite] = difference[finite].max(initial=0) or 1
    draw = _heat_map if got.ndim == 2 and got.shape[1] > _MOST_CHANNELS else _plot
    panels = draw(expected, expected), draw(got, expected), draw(difference, difference)
    saving.save_picture(path, Image.fromarray(np.vstack([np.pad(panel, 4, constant_values=128) for panel in panels])))


def to_decibels(magnitudes: Array, power: int) -> Array:
    return np.asarray(20 / power * np.log10(np.fmax(magnitudes, 1e-30)))


def _levels(values: Array, low: float, high: float) -> Array:
    scaled = (values.astype(np.float64) - low) * (255 / (float(high - low) or 1))
    return np.asarray(np.rint(np.clip(np.nan_to_num(scaled), 0, 255)), np.uint8)


def _extremes(values: Array) -> tuple[Array, Array]:
    """The lowest and highest value under each column of a panel, so that a single wrong one still shows."""
    starts = np.arange(_PANEL[0]) * values.shape[1] // _PANEL[0]
    return np.minimum.reduceat(values, starts, axis=1), np.maximum.reduceat(values, starts, axis=1)


def _plot(values: Array, like: Array) -> Array:
    """All channels in one outline, over the range of `like`."""
    levels = _levels(values, min(like.min(), 0), max(like.max(), 0)).reshape(len(values), -1).T
    low, high = (extreme.astype(int) * (_PANEL[1] - 1) // 255 for extreme in _extremes(levels))
    heights = np.arange(_PANEL[1])[::-1, None]
    return np.where((low.min(axis=0) <= heights) & (heights <= high.max(axis=0)), np.uint8(255), np.uint8(0))


def _heat_map(values: Array, like: Array) -> Array:
    if like.min() >= 0:  # not yet in decibels
        values, like = to_decibels(values, 2), to_decibels(like, 2)
    levels = _levels(values, like.max() - _DECIBELS_SHOWN, like.max())
    return _extremes(levels)[1][::-1].repeat(max(_PANEL[1] // len(levels), 1), axis=0)
