"""Clips that sound like speech without words: a gliding voice through moving formants, with hiss between syllables."""

from __future__ import annotations

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from augsuite import saving
from augsuite.references import Array

RATE = 16000

_VOWELS = np.array([(730, 1090, 2440), (270, 2290, 3010), (300, 870, 2240), (530, 1840, 2480), (570, 840, 2410)])
_SYLLABLE_FRAMES = 3200
_FORMANT_WIDTH_HZ = 110


class Clip(NamedTuple):
    path: str
    frames: int
    silence: tuple[int, int]  # frames before and after the voice
    pitch: float
    room_noise: float  # in steps of 16-bit PCM; 0 is digital silence


# Those for QA are short, because every case stores its result for them. Those for timing are of one length, which is
# the best case for a library that takes a batch as one tensor.
CLIPS = (
    Clip("three_samples_single_channel_src1/sample1.wav", 5920, (2310, 700), 120, 2),
    Clip("three_samples_single_channel_src1/sample2.wav", 4099, (450, 1200), 210, 0),
    Clip("three_samples_single_channel_src1/sample3.wav", 4801, (300, 2290), 165, 30),
    *(
        Clip(f"eight_samples_single_channel_src1/sample{n}.flac", 4 * RATE, (1500 * n, 9000 - 700 * n), 85 + 18 * n, 1)
        for n in range(1, 9)
    ),
)


def write_speech(folder: Path) -> None:
    import soundfile

    for clip in CLIPS:
        path, content = folder / clip.path, io.BytesIO()
        soundfile.write(content, render(clip), RATE, "PCM_16", format=path.suffix[1:])
        saving.save(path, content.getvalue())


def render(clip: Clip) -> Array:
    rng = np.random.default_rng(CLIPS.index(clip))
    voice = np.pad(_voice(rng, clip.frames - sum(clip.silence), clip.pitch), clip.silence)
    levels = voice * (rng.uniform(0.3, 0.9) * 2**15 / np.abs(voice).max())
    return np.asarray(np.rint(levels + rng.normal(0, clip.room_noise, clip.frames)), np.int16)


def _voice(rng: np.random.Generator, frames: int, pitch: float) -> Array:
    syllables = max(round(frames / _SYLLABLE_FRAMES), 1)
    time = np.linspace(0, syllables, frames)

    def gliding(targets: Array) -> Array:
        return np.asarray(np.interp(time, np.arange(syllables + 1), targets))

    fundamental = pitch * gliding(rng.uniform(0.8, 1.25, syllables + 1))
    formants = [gliding(track) for track in rng.choice(_VOWELS, syllables + 1).T]
    phase = 2 * np.pi * np.cumsum(fundamental) / RATE
    vowels = np.zeros(frames)
    for harmonic in range(1, int(RATE / 2 / fundamental.max())):
        gain = sum(1 / (1 + ((harmonic * fundamental - formant) / _FORMANT_WIDTH_HZ) ** 2) for formant in formants)
        vowels += gain * np.sin(harmonic * phase) / harmonic

    within = time % 1
    opening = np.sin(np.pi * np.clip((within - 0.15) / 0.85, 0, 1)) ** 2
    hissing = np.sin(np.pi * np.clip(within / 0.2, 0, 1)) ** 2
    hiss = 0.02 * np.diff(rng.normal(size=frames + 1))
    return np.asarray((vowels * opening + hiss * hissing) * gliding(rng.uniform(0.3, 1, syllables + 1)))
