"""Each domain's samples for the trials of a sweep, and the large one that a random op is probed with."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from augsuite.cases import Roi, Shape
from augsuite.cases.misc import rank_of
from augsuite.cases.voxel import channels_of
from augsuite.domains.layouts_and_depths import PictureMode
from augsuite.references import Array
from augsuite.samples import arrays

Rng: TypeAlias = np.random.Generator
Fit: TypeAlias = Callable[[Shape], Shape]

# Ranges, with their probabilities. Most widths lie next to the length of a vector.
_HEIGHTS = {(1, 3): 0.25, (4, 19): 0.6, (20, 70): 0.15}
_WIDTHS = {(1, 3): 0.1, (1, 100): 0.3} | {(n - 1, n + 1): 0.1 for n in (4, 8, 16, 32, 64, 128)}
_VOLUME_WIDTHS = (1, 2, 3, 5, 7, 8, 9, 11, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129)
# Shorter than a vector, than a window, and long enough for several blocks.
_FRAMES = {(1, 4): 0.1, (5, 70): 0.25, (71, 600): 0.25, (601, 5000): 0.3, (5001, 20000): 0.1}


class RandomSamples(NamedTuple):
    shape: Callable[[Rng, int, str, Fit, bool], tuple[Shape, Roi]]  # given the trial, read mode and whether with a ROI
    values: Callable[[Rng, Shape], Array]
    # A varied sample for the same layouts as one of this shape, and large enough to be split among threads.
    probe: Callable[[Shape], Array] | None = None  # only a domain with random ops needs it


def _a_range(rng: Rng, ranges: Mapping[tuple[int, int], float]) -> tuple[int, int]:
    return list(ranges)[rng.choice(len(ranges), p=list(ranges.values()))]


def _image_shape(rng: Rng, trial: int, read_mode: str, fit: Fit, with_roi: bool) -> tuple[Shape, Roi]:
    height, width = (int(rng.integers(*_a_range(rng, ranges), endpoint=True)) for ranges in (_HEIGHTS, _WIDTHS))
    height, width, channels = fit((*((height, width) if trial else (1, 1)), PictureMode.called(read_mode).channels))
    if not with_roi:
        return (height, width, channels), ()
    top, left, bottom, right = (rng.integers(0, 10, 4) * (rng.random(4) < 0.7)).tolist()
    shape = fit((top + height + bottom, left + width + right, channels))
    height, width = min(height, shape[0]), min(width, shape[1])
    return shape, (min(left, shape[1] - width), min(top, shape[0] - height), width, height)


def _image_values(rng: Rng, shape: Shape) -> Array:
    noise = rng.integers(0, 256, shape, np.uint8)
    kinds = [
        noise,
        np.full(shape, rng.choice([0, 128, 255]), np.uint8),
        np.repeat(noise[..., :1], shape[2], axis=2),  # greys
        np.array([0, 1, 127, 128, 254, 255], np.uint8)[noise % 6],
    ]
    return kinds[rng.choice(len(kinds), p=[0.55, 0.2, 0.1, 0.15])]


def _voxel_shape(rng: Rng, trial: int, read_mode: str, fit: Fit, with_roi: bool) -> tuple[Shape, Roi]:
    width = rng.choice(_VOLUME_WIDTHS) if rng.random() < 0.7 else rng.integers(1, 100)
    size = np.array([rng.integers(1, 7), rng.integers(1, 12), width] if trial else [1, 1, 1])
    before, after = rng.integers(0, 5, (2, 3)) * (rng.random((2, 3)) < 0.7) * with_roi
    shape = (channels_of(read_mode), *(before + size + after).tolist())
    return shape, (*before[::-1].tolist(), *size[::-1].tolist()) if with_roi else ()


def _voxel_values(rng: Rng, shape: Shape) -> Array:
    """Draw values like bytes, like a CT scan, or like a scan that has been normalized."""
    low, high = ((0, 255), (-1024, 3071), (-4, 4))[rng.choice(3, p=[0.5, 0.3, 0.2])]
    return rng.uniform(low, high, shape).astype(np.float32)


def _voxel_probe(like: Shape) -> Array:
    return np.resize(np.arange(251, dtype=np.float32), (like[0], 12, 64, 80))


def _audio_shape(rng: Rng, trial: int, read_mode: str, fit: Fit, with_roi: bool) -> tuple[Shape, Roi]:
    low, high = _a_range(rng, _FRAMES)
    frames = int(rng.integers(low, high + 1)) if trial else 1
    return (frames,) if rng.random() < 0.5 else (frames, int(rng.integers(1, 9))), ()


def _audio_values(rng: Rng, shape: Shape) -> Array:
    noise = rng.uniform(-1, 1, shape)
    time = np.arange(shape[0]).reshape(-1, *(1,) * (len(shape) - 1))
    start, stop = np.sort(rng.integers(0, shape[0] + 1, 2))
    kinds = [
        noise,
        noise * np.where((start <= time) & (time < stop), 1, rng.choice([0, 1e-4])),  # loud between silences
        np.sin(time * rng.uniform(0, np.pi, shape[1:]) + noise[0]),  # a tone in each channel
        np.full(shape, rng.choice([0, -1, 0.25])),
    ]
    return np.asarray(kinds[rng.choice(len(kinds), p=[0.35, 0.35, 0.2, 0.1])], np.float32)


def _misc_shape(rng: Rng, trial: int, read_mode: str, fit: Fit, with_roi: bool) -> tuple[Shape, Roi]:
    return arrays.draw_shape(rng, rank_of(read_mode)) if trial else (1,) * rank_of(read_mode), ()


@functools.cache
def _noise(channels: int) -> Array:
    return np.random.default_rng(0).integers(0, 256, (192, 256, channels), np.uint8)


IMAGE = RandomSamples(_image_shape, _image_values, lambda like: _noise(like[2]))
VOXEL = RandomSamples(_voxel_shape, _voxel_values, _voxel_probe)
AUDIO = RandomSamples(_audio_shape, _audio_values)
MISC = RandomSamples(_misc_shape, arrays.draw_values)
