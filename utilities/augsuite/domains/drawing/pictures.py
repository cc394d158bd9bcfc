"""Draws pictures, which are (height, width, channels), and tensors."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from augsuite.cases import Case
from augsuite.domains.drawing import pixels
from augsuite.domains.drawing.scene import AFTER, BEFORE, DIFFERENCE, EXPECTED, SECOND, Fault, Scene
from augsuite.domains.layouts_and_depths import PictureValues, to_bytes
from augsuite.references import Array
from augsuite.results import Drawing, Panel

_THUMBNAIL, _FAILED_THUMBNAIL = 160, 300
_LEAST_SHARE = 0.25  # of a thumbnail, which even the smallest picture fills


def draw(scene: Scene) -> Drawing:
    """Draw inputs and result at one scale, so that a change of size shows."""
    case, result, fault = scene.case, scene.result, scene.fault
    side = _FAILED_THUMBNAIL if fault else _THUMBNAIL
    is_picture = not case.formats.reduces and result.ndim == 3
    longest = max(max(each.shape[:2]) for each in (*scene.sources, *[result] * is_picture))

    def size(values: Array) -> int:
        return round(side * max(max(values.shape[:2]) / longest, _LEAST_SHARE))

    panels = {}
    for heading, source in zip((BEFORE, SECOND), scene.sources, strict=False):
        part = _thinned(source, 2 * size(source))
        panels[heading] = _panel(to_bytes(np.nan_to_num(part)), part, size(source), _words(source))
    if not is_picture:
        panels[AFTER] = pixels.numbers_panel(result)
        if fault:
            panels[EXPECTED] = pixels.numbers_panel(fault.look([(slice(None),) * result.ndim])[0][0])
    elif not result.size:
        panels[AFTER] = pixels.empty_panel(result)
    elif fault:
        panels |= _wrong(case, result, fault, size(result))
    else:
        part = _thinned(result, 2 * size(result))
        panels[AFTER] = _panel(visible(case, part, part), part, size(result), _words(result))
    return Drawing(tuple(panels), {"": tuple(panels.values())})


def _wrong(case: Case, result: Array, fault: Fault, side: int) -> dict[str, Panel]:
    """A large picture is thinned so that its worst pixel stays."""
    step = math.ceil(max(result.shape[:2]) / (2 * side))
    cut = (*(slice(index % step, None, step) for index in fault.at[:2]), slice(None))
    ((expected, errors),), got = fault.look([cut]), result[cut]
    expected, errors = _as_stored(expected, got), errors.max(axis=2)
    shape = pixels.fitted(errors.shape, side / max(errors.shape))
    difference = pixels.error_heat(pixels.greatest(errors, shape), pixels.error_scale([errors]))
    pixels.ring(difference, [index // step for index in fault.at], errors.shape)
    where = f"the ring is at row {fault.at[0]}, column {fault.at[1]}"
    return {
        AFTER: _panel(visible(case, got, expected), got, side, _words(result)),
        EXPECTED: _panel(visible(case, expected, expected), expected, side, _words(result)),
        DIFFERENCE: pixels.panel(difference, f"{pixels.error_words([errors])}; {where}"),
    }


def _thinned(picture: Array, side: int) -> Array:
    step = max(max(picture.shape[:2]) // side, 1)
    return picture[::step, ::step]


def _panel(shown: Array, values: Array, side: int, caption: str) -> Panel:
    sheet = laid_out(shown)
    small = np.atleast_3d(pixels.scaled(sheet, pixels.fitted(sheet.shape, side / max(sheet.shape[:2]))))
    return pixels.panel(pixels.with_nans(small.repeat(3 // small.shape[2], axis=2), laid_out(values)), caption)


def _words(picture: Array) -> str:
    height, width, channels = picture.shape
    return pixels.sides((width, height)) + (f", {channels} channels" if channels not in (1, 3) else "")


def laid_out(picture: Array) -> Array:
    """Return one channel or three. Of more, the first three are a colour picture, and each other is grey beside it."""
    height, width, channels = picture.shape
    if channels in (1, 3):
        return picture
    first = 3 if channels > 3 else 1
    tiles = [picture[..., :first], *(picture[..., channel, None] for channel in range(first, channels))]
    across = math.ceil(math.sqrt(len(tiles)))
    sheet = np.zeros((math.ceil(len(tiles) / across) * height, across * width, first), picture.dtype)
    for place, tile in enumerate(tiles):
        row, column = divmod(place, across)
        sheet[row * height : (row + 1) * height, column * width : (column + 1) * width] = tile
    return sheet


def visible(case: Case, stored: Array, like: Array) -> Array:
    """Return bytes. Numbers that have no black and white of their own are stretched over the range of `like`."""
    is_float = stored.dtype.kind == "f"
    if (is_float and not case.storage.raw) or stored.dtype in (np.uint8, np.int8, np.uint16):
        return to_bytes(np.nan_to_num(PictureValues().from_depth(stored)))
    low, high = pixels.finite_range(like)
    return pixels.levels(stored, min(low, 0), max(high, 1))


def _as_stored(expected: Array, got: Array) -> Array:
    if got.dtype.kind == "f":
        return expected
    limits = np.iinfo(got.dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.clip(expected, limits.min, limits.max), got.dtype)


def save_difference(path: Path, case: Case, expected: Array, got: Array) -> None:
    """Draw both side by side, and white where the difference is largest. Small pictures are enlarged."""
    with np.errstate(invalid="ignore", over="ignore"):
        difference = np.abs(np.subtract(got, expected, dtype=np.float64))
    expected, finite = _as_stored(expected, got), np.isfinite(difference)
    difference = np.where(finite, difference * (255 / (difference[finite].max(initial=0) or 1)), 255)
    panels = visible(case, expected, expected), visible(case, got, expected), to_bytes(difference)
    pixels.save_side_by_side(path, [laid_out(panel) for panel in panels])


def save_tensor_difference(path: Path, case: Case, expected: Array, got: Array) -> None:
    """Draw tensors as grey pictures, with the axes folded into the two that come nearest to a square."""
    rows = min((math.prod(got.shape[:axis]) for axis in range(got.ndim)), key=lambda n: max(n, got.size // n))
    save_difference(path, case, *(x.astype(np.float64).reshape(rows, -1, 1) for x in (expected, got)))
