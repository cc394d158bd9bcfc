"""Draws sounds: a clip as its waveform, and a spectrogram as a heat map with the low frequencies at the bottom."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from augsuite.cases import Case
from augsuite.domains.drawing import pixels
from augsuite.domains.drawing.scene import AFTER, BEFORE, DIFFERENCE, EXPECTED, SECOND, Scene
from augsuite.references import Array, Where
from augsuite.results import Drawing, Panel

DECIBELS_SHOWN = 80
_FILE_PANEL, _PAGE_PANEL = (200, 1200), (96, 320)
_MOST_CHANNELS = 8  # a result with more columns is drawn as a spectrogram
_MOST_VALUES = 1 << 21  # of one panel, which are two minutes at 16 kHz
_INKS = np.array([(16, 20, 28), (122, 170, 245), (250, 150, 20)], np.uint8)  # of the ground, a clip and its errors


def draw(scene: Scene) -> Drawing:
    result, fault, frames_first = scene.result, scene.fault, scene.params.get("layout") == "TF"
    panels = {}
    for heading, source in zip((BEFORE, SECOND), scene.sources, strict=False):
        part = source[_window(source, None, False)]
        panels[heading] = _panel(part, part, source, False)
    if scene.case.formats.reduces or not result.ndim:
        panels[AFTER] = pixels.numbers_panel(result)
        if fault:
            panels[EXPECTED] = pixels.numbers_panel(fault.look([(slice(None),) * result.ndim])[0][0])
    elif fault:
        cut = _window(result, fault.at, frames_first)
        ((expected, errors),) = fault.look([cut])
        panels[AFTER] = _panel(result[cut], expected, result, frames_first)
        panels[EXPECTED] = _panel(expected, expected, result, frames_first)
        shown = _errors(_by_time(errors, result, frames_first), _is_clip(result, frames_first))
        worst = f"{pixels.error_words([errors])}; the worst is at [{', '.join(map(str, fault.at))}]"
        panels[DIFFERENCE] = pixels.panel(shown, worst, exact=True)
    else:
        part = result[_window(result, None, frames_first)]
        panels[AFTER] = _panel(part, part, result, frames_first)
    return Drawing(tuple(panels), {"": tuple(panels.values())})


def _is_clip(values: Array, frames_first: bool) -> bool:
    return values.ndim == 1 or (values.ndim == 2 and values.shape[1] <= _MOST_CHANNELS and not frames_first)


def _time_axis(values: Array, frames_first: bool) -> int:
    return 0 if frames_first or _is_clip(values, frames_first) else values.ndim - 1


def _window(values: Array, at: tuple[int, ...] | None, frames_first: bool) -> Where:
    """Cut a long sound to its start, or to the part that holds `at`."""
    axis = _time_axis(values, frames_first)
    length = max(_MOST_VALUES * values.shape[axis] // max(values.size, 1), 1)
    start = max(min(at[axis] - length // 2, values.shape[axis] - length), 0) if at else 0
    return tuple(slice(start, start + length) if n == axis else slice(None) for n in range(values.ndim))


def _by_time(part: Array, whole: Array, frames_first: bool) -> Array:
    """Return (channels or bins, frames)."""
    moved = np.moveaxis(part, _time_axis(whole, frames_first), -1)
    return moved.reshape(math.prod(moved.shape[:-1]), -1)


def _panel(part: Array, like: Array, whole: Array, frames_first: bool) -> Panel:
    if not whole.size:
        return pixels.empty_panel(whole)
    low, high = pixels.finite_range(part)
    words = [pixels.sides(whole.shape) + " values", f"{pixels.number(low)} to {pixels.number(high)}"]
    if part.size < whole.size:
        words.append(f"{part.size / whole.size:.2%} of them are shown")
    rows, like = _by_time(part, whole, frames_first), _by_time(like, whole, frames_first)
    if is_clip := _is_clip(whole, frames_first):
        lane = _PAGE_PANEL[0] // len(rows), _PAGE_PANEL[1]
        shown = _INKS[np.vstack([_outline(row[None], like, lane) for row in rows]).astype(np.uint8)]
    else:
        shown = pixels.heat(pixels.greatest(_loudness(rows, like), _PAGE_PANEL)[::-1])
    return pixels.panel(pixels.with_nans(shown, rows if is_clip else rows[::-1]), ", ".join(words), exact=is_clip)


def _errors(errors: Array, is_clip: bool) -> Array:
    largest = pixels.error_scale([errors])
    if not is_clip:
        return pixels.error_heat(pixels.greatest(errors, _PAGE_PANEL), largest)[::-1]
    heights = np.ceil(pixels.greatest(errors, (1, _PAGE_PANEL[1])).clip(0, largest) / largest * _PAGE_PANEL[0])
    return np.asarray(_INKS[2 * (np.arange(_PAGE_PANEL[0])[::-1, None] < heights)])


def _outline(rows: Array, like: Array, shape: tuple[int, int]) -> Array:
    """Mark from the lowest to the highest value under each column, so that a single wrong one still shows."""
    least, most = pixels.finite_range(like)
    starts = np.arange(shape[1]) * rows.shape[1] // shape[1]
    extremes = (np.fmin.reduceat(rows, starts, axis=1), np.fmax.reduceat(rows, starts, axis=1))
    low, high = (pixels.levels(x, min(least, 0), max(most, 0)).astype(int) * (shape[0] - 1) // 255 for x in extremes)
    heights = np.arange(shape[0])[::-1, None]
    return np.asarray((low.min(axis=0) <= heights) & (heights <= high.max(axis=0)))


def _loudness(values: Array, like: Array) -> Array:
    low, high = pixels.finite_range(like)
    if low >= 0:  # not yet in decibels
        values, high = to_decibels(values, 2), float(to_decibels(np.array(high), 2))
        low = -math.inf
    return pixels.levels(values, max(low, high - DECIBELS_SHOWN), high)


def to_decibels(magnitudes: Array, power: int) -> Array:
    return np.asarray(20 / power * np.log10(np.fmax(magnitudes, 1e-30)))


def plot(values: Array, like: Array) -> Array:
    """Draw all channels in one outline, over the range of `like`."""
    return _outline(values.reshape(len(values), -1).T, like, _FILE_PANEL) * np.uint8(255)


def _heat_map(values: Array, like: Array) -> Array:
    shape = len(values) * max(_FILE_PANEL[0] // len(values), 1), _FILE_PANEL[1]
    return pixels.greatest(_loudness(values, like), shape)[::-1]


def save_difference(path: Path, case: Case, expected: Array, got: Array) -> None:
    """Draw one above the other, and below them their difference at a scale of its own."""
    with np.errstate(invalid="ignore", over="ignore"):
        difference = np.abs(np.subtract(got, expected, dtype=np.float64))
    finite = np.isfinite(difference)
    difference[~finite] = difference[finite].max(initial=0) or 1
    show = _heat_map if got.ndim == 2 and got.shape[1] > _MOST_CHANNELS else plot
    panels = show(expected, expected), show(got, expected), show(difference, difference)
    pixels.save(path, np.vstack([np.pad(panel, 4, constant_values=128) for panel in panels]))
