"""Draws volumes, which are (channels, depth, height, width): three planes through one voxel, for each channel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from augsuite.cases import Case, Shape
from augsuite.domains.drawing import pixels
from augsuite.domains.drawing.scene import AFTER, BEFORE, DIFFERENCE, EXPECTED, Scene
from augsuite.references import Array, Where
from augsuite.results import Drawing, Panel

_TILE = 144
_GAP = 2
_MOST_CHANNELS = 6  # a series in time has hundreds
_PERCENTILES = (0.5, 99.5)
_SAMPLED = 1 << 15  # voxels are enough for a percentile, or to find the labels
_TINT = 0.22
_COLOURS = ((255, 70, 70), (70, 220, 90), (255, 215, 40), (70, 160, 255), (255, 140, 30), (40, 225, 215))
_AXES = ("z", "y", "x")


def draw(
    scene: Scene, names: Sequence[str] = (), labels: Array | None = None, moved_labels: Array | None = None
) -> Drawing:
    """`names` are the channels'. The labels are (depth, height, width): the source's, and the result's."""
    source, result, fault = scene.sources[0], scene.result, scene.fault
    is_volume = result.ndim == 4 and not scene.case.formats.reduces
    channels = list(range(min(max(len(source), len(result) if is_volume else 0), _MOST_CHANNELS)))
    if fault and is_volume and fault.at[0] not in channels:
        channels[-1] = fault.at[0]
    start = _centre(source.shape[1:], labels)
    if fault and is_volume:
        start = _like(fault.at[1:], result.shape[1:], scene)
    columns = {_heading(BEFORE, source, start): _column(source, channels, start, labels)}
    if not (is_volume and result.size):
        columns[AFTER] = [pixels.empty_panel(result) if is_volume else pixels.numbers_panel(result)]
    elif fault:
        columns |= _wrong(scene, channels, moved_labels)
    else:
        end = _centre(result.shape[1:], moved_labels)
        columns[_heading(AFTER, result, end)] = _column(result, channels, end, moved_labels)

    if len(names) != len(source):
        names = [f"channel {channel}" for channel in range(len(source))] if len(channels) > 1 else [""]
    lines = {
        names[channel] if channel < len(names) else f"channel {channel}": tuple(
            column[line] if line < len(column) else Panel(b"", "") for column in columns.values()
        )
        for line, channel in enumerate(channels)
    }
    notes = [f"{len(channels)} of {len(source)} channels are shown."] * (len(channels) < len(source))
    if labels is not None and moved_labels is None and is_volume:
        notes.append("The labels are drawn on the input alone, since nothing says how this op moves them.")
    present = () if labels is None else np.unique(np.concatenate([x.ravel() for x in _planes(labels, start)]))
    legend = {f"label {int(label)}": "#{:02x}{:02x}{:02x}".format(*_colour(label)) for label in present if label}
    return Drawing(tuple(columns), lines, " ".join(notes), dict(list(legend.items())[: 2 * len(_COLOURS)]))


def _column(volume: Array, channels: Sequence[int], at: Shape, labels: Array | None) -> list[Panel]:
    panels = []
    for channel in (each for each in channels if each < len(volume)):
        window = _window(_sampled(volume[channel])[0])
        panels.append(_scan(_planes(volume[channel], at), window, None if labels is None else _planes(labels, at)))
    return panels


def _wrong(scene: Scene, channels: Sequence[int], labels: Array | None) -> dict[str, list[Panel]]:
    """The result has the window of the expected one, and all differences have one scale."""
    assert scene.fault
    result, at = scene.result, scene.fault.at[1:]
    channels = [channel for channel in channels if channel < len(result)]
    cuts = [(slice(channel, channel + 1), *cut) for channel in channels for cut in _cuts(at)]
    seen = [[part[0].squeeze(n % 3) for part in pair] for n, pair in enumerate(scene.fault.look(cuts))]
    largest = max(pixels.finite_range(errors)[1] for _, errors in seen)
    marks = None if labels is None else _planes(labels, at)
    got, due, differences = [], [], []
    for line, channel in enumerate(channels):
        expected, errors = zip(*seen[3 * line : 3 * line + 3], strict=True)
        window = _window(np.concatenate([plane.ravel() for plane in expected]))
        got.append(_scan(_planes(result[channel], at), window, marks))
        due.append(_scan(expected, window, marks))
        tiles = [
            pixels.error_heat(pixels.greatest(*pair), largest) for pair in zip(errors, _sizes(errors), strict=True)
        ]
        for axis, tile in enumerate(tiles if channel == scene.fault.at[0] else ()):
            pixels.ring(tile, at[:axis] + at[axis + 1 :], errors[axis].shape)
        differences.append(pixels.panel(_strip(tiles), pixels.error_words(errors)))
    return {
        _heading(AFTER, result, at): got,
        EXPECTED: due,
        f"{DIFFERENCE}\nthe ring is at the worst voxel": differences,
    }


def _heading(name: str, volume: Array, at: Shape) -> str:
    planes = ", ".join(f"{axis} {index}" for axis, index in zip(_AXES, at, strict=True))
    return f"{name}\n{pixels.sides(volume.shape[:0:-1])}, at {planes}"


def _cuts(at: Shape) -> list[Where]:
    return [tuple(slice(at[n], at[n] + 1) if n == axis else slice(None) for n in range(3)) for axis in range(3)]


def _planes(volume: Array, at: Shape) -> list[Array]:
    return [volume[cut].squeeze(axis) for axis, cut in enumerate(_cuts(at))]


def _sampled(volume: Array) -> tuple[Array, int]:
    step = math.ceil((volume.size / _SAMPLED) ** (1 / max(sum(side > 1 for side in volume.shape), 1)))
    return volume[::step, ::step, ::step], step


def _centre(shape: Shape, labels: Array | None) -> Shape:
    """Return the labelled voxel that is nearest to the middle of all such, or else the volume's middle."""
    if labels is not None:
        some, step = _sampled(labels)
        if len(found := np.argwhere(some) * step) or len(found := np.argwhere(labels)):
            return tuple(found[np.square(found - found.mean(axis=0)).sum(axis=1).argmin()].tolist())
    return tuple(side // 2 for side in shape)


def _like(at: Shape, shape: Shape, scene: Scene) -> Shape:
    """Return the voxel that lies in the source, or in its ROI, as `at` does in the result."""
    whole, roi = scene.sources[0].shape[1:], scene.params.get("roi") if scene.case.sources.crops else None
    origin, sides = (roi[2::-1], roi[:2:-1]) if roi else ((0, 0, 0), whole)
    return tuple(min(int(origin[n] + (at[n] + 0.5) * sides[n] / shape[n]), whole[n] - 1) for n in range(3))


def _window(values: Array) -> tuple[float, float]:
    """Most of a skull-stripped scan is zero, and a few voxels are far brighter than the rest."""
    finite = values[np.isfinite(values)].astype(np.float64)
    if not (inside := finite[finite != 0]).size:
        return 0.0, 1.0
    low, high = map(float, np.percentile(inside, _PERCENTILES))
    if low < high:
        return low, high
    low, high = float(finite.min(initial=0)), float(finite.max(initial=0))  # as for a mask
    return low, high


def _sizes(planes: Sequence[Array]) -> list[tuple[int, int]]:
    zoom = _TILE / max(max(plane.shape) for plane in planes)
    return [pixels.fitted(plane.shape, zoom) for plane in planes]


def _scan(planes: Sequence[Array], window: tuple[float, float], labels: Sequence[Array] | None) -> Panel:
    tiles = []
    for axis, (plane, size) in enumerate(zip(planes, _sizes(planes), strict=True)):
        is_nan = pixels.greatest(np.isnan(plane), size)
        tile = pixels.in_colour(pixels.scaled(pixels.levels(plane, *window), size), is_nan)
        if labels:
            _overlay(tile, np.where(is_nan, 0, pixels.nearest(labels[axis], size)))
        tiles.append(tile)
    return pixels.panel(_strip(tiles), " to ".join(map(pixels.number, window)))


def _overlay(tile: Array, labels: Array) -> None:
    """Outline each label, and tint it so lightly that the scan shows through."""
    around, inner = np.pad(labels, 1, "edge"), slice(1, -1)
    is_edge = (labels != around[2:, inner]) | (labels != around[:-2, inner])
    is_edge |= (labels != around[inner, 2:]) | (labels != around[inner, :-2])
    inside = labels != 0
    weight = np.where(is_edge[inside], 0.85, _TINT)[:, None]
    tile[inside] = (1 - weight) * tile[inside] + weight * _colour(labels[inside])


def _colour(labels: Array) -> Array:
    return np.asarray(np.array(_COLOURS)[(labels.astype(np.int64) - 1) % len(_COLOURS)])


def _strip(tiles: Sequence[Array]) -> Array:
    """Rows run upwards, so that in RAS the nose and the crown are at the top."""
    strip = np.full((_TILE, 3 * _TILE + 2 * _GAP, 3), 40, np.uint8)
    for place, tile in enumerate(tiles):
        top, left = (_TILE - tile.shape[0]) // 2, place * (_TILE + _GAP) + (_TILE - tile.shape[1]) // 2
        strip[top : top + tile.shape[0], left : left + tile.shape[1]] = tile[::-1]
    return strip


def plane_levels(plane: Array, low: float, high: float) -> Array:
    if high == low:
        return np.zeros(plane.shape, np.uint8)
    return np.asarray(np.nan_to_num((255 * (plane.astype(np.float64) - low) / (high - low)).clip(0, 255)), np.uint8)


def save_difference(path: Path, case: Case, expected: Array, got: Array) -> None:
    """Draw the plane that differs most: expected, got, and white where the difference is largest."""

    def difference(plane: tuple[int, ...]) -> Array:
        ours, theirs = expected[plane], got[plane]
        with np.errstate(invalid="ignore"):
            error = np.abs(np.subtract(theirs, ours, dtype=np.float64))
        agree = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        return np.where(agree, 0, np.where(np.isnan(error), np.inf, error))

    worst = max(np.ndindex(got.shape[:2]), key=lambda plane: difference(plane).max())
    error, window = difference(worst), _window(expected[worst])
    panels = [plane_levels(volume[worst], *window) for volume in (expected, got)]
    panels.append(plane_levels(error, 0, pixels.finite_range(error)[1] or 1))
    pixels.save_side_by_side(path, panels)
