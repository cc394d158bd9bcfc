"""Draws volumes, which are (channels, depth, height, width): three planes through one voxel, for each channel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from augsuite.cases import Case, Shape
from augsuite.domains.drawing import labels, pixels
from augsuite.domains.drawing.labels import LabelMap, Overlay
from augsuite.domains.drawing.scene import AFTER, BEFORE, DIFFERENCE, EXPECTED, Fault, Scene
from augsuite.references import Array
from augsuite.results import Drawing, Panel

_TILE, _GAP, _GAP_GREY = 144, 2, 40
_MOST_CHANNELS = 6  # a series in time has hundreds
_PERCENTILES = (0.5, 99.5)
_SAMPLED = 1 << 15  # voxels are enough for a percentile, or to find the labels


class _View:
    """The three planes through one voxel of a volume, at one scale."""

    def __init__(self, shape: Shape, at: Shape, label_map: LabelMap | None) -> None:
        self.at = at
        self.cuts = [
            tuple(slice(at[n], at[n] + 1) if n == axis else slice(None) for n in range(3)) for axis in range(3)
        ]
        self.words = f"{pixels.sides(shape[::-1])}, at z {at[0]}, y {at[1]}, x {at[2]}"
        self._sizes = [pixels.fitted(shape[:axis] + shape[axis + 1 :], _TILE / max(shape)) for axis in range(3)]
        self.overlays = [Overlay(label_map.plane(n, at[n], self._sizes[n])) for n in range(3) if label_map]

    def planes(self, volume: Array) -> list[Array]:
        return [volume[cut].squeeze(axis) for axis, cut in enumerate(self.cuts)]

    def scan(self, planes: Sequence[Array], window: tuple[float, float]) -> Panel:
        tiles = []
        for axis, (plane, size) in enumerate(zip(planes, self._sizes, strict=True)):
            tile = np.repeat(pixels.scaled(pixels.levels(plane, *window), size)[..., None], 3, axis=2)
            if self.overlays:
                self.overlays[axis].draw(tile)
            tiles.append(pixels.with_nans(tile, plane))
        return pixels.panel(_strip(tiles), " to ".join(map(pixels.number, window)))

    def scans(self, volumes: Array, channels: Sequence[int]) -> list[Panel]:
        own = (volumes[channel] for channel in channels if channel < len(volumes))
        return [self.scan(self.planes(volume), _window(_sampled(volume)[0])) for volume in own]

    def errors(self, planes: Sequence[Array], largest: float, has_worst: bool) -> Panel:
        tiles = [pixels.error_heat(pixels.greatest(*pair), largest) for pair in zip(planes, self._sizes, strict=True)]
        for axis, tile in enumerate(tiles if has_worst else ()):
            pixels.ring(tile, self.at[:axis] + self.at[axis + 1 :], planes[axis].shape)
        return pixels.panel(_strip(tiles), pixels.error_words(planes))


def draw(scene: Scene) -> Drawing:
    """Before and after show the same anatomy, where it is known how the op moves it."""
    source, result = scene.sources[0], scene.result
    is_volume = result.ndim == 4 and not scene.case.formats.reduces
    channels = list(range(min(max(len(source), len(result) if is_volume else 0), _MOST_CHANNELS)))
    whole, notes = source.shape[1:], []
    start, columns = _centre(whole, scene.labels), {}
    if is_volume and result.size:
        shape, places = result.shape[1:], labels.places(scene.case, scene.params, whole, result.shape[1:])
        label_map = None
        if scene.labels is not None and places is not None:
            label_map = LabelMap(scene.labels, shape, places, scene.params.get("displacement"))
        elif scene.labels is not None:
            notes.append("The labels are on the input alone, since the page cannot tell where this op moves them.")
        if places is None:
            places = np.diag([*np.divide(whole, shape), 1])
        end = scene.fault.at[1:] if scene.fault else _moved(np.linalg.pinv(places), start, shape)
        if scene.fault or not all(0 < index < side - 1 for index, side in zip(end, shape, strict=True)):
            start = _moved(places, end, whole)
        view = _View(shape, end, label_map)
        if scene.fault:
            channels[-1] = max(channels[-1], scene.fault.at[0])
            columns = _wrong(result, scene.fault, view, channels)
        else:
            columns = {f"{AFTER}\n{view.words}": view.scans(result, channels)}
    else:
        columns = {AFTER: [pixels.empty_panel(result) if is_volume else pixels.numbers_panel(result)]}
    memo = {} if scene.memo is None else scene.memo
    if (key := (start, *channels)) not in memo:
        view = _View(whole, start, None if scene.labels is None else LabelMap(scene.labels, whole, np.eye(4)))
        memo[key] = view, view.scans(source, channels)
    view, before = memo[key]
    columns = {f"{BEFORE}\n{view.words}": before, **columns}

    names = dict(enumerate(scene.channels if len(source) <= len(scene.channels) else [""] * (len(channels) == 1)))
    lines = {
        names.get(channel, f"channel {channel}"): [[*own, *[Panel(b"", "")] * line][line] for own in columns.values()]
        for line, channel in enumerate(channels)
    }
    notes += [f"{len(channels)} of {len(source)} channels are shown."] * (len(channels) < len(source))
    legend = labels.legend({label for overlay in view.overlays for label in overlay.labels})
    return Drawing(tuple(columns), lines, " ".join(notes), legend)


def _wrong(result: Array, fault: Fault, view: _View, channels: Sequence[int]) -> dict[str, list[Panel]]:
    """The result has the window of the expected one, and all differences have one scale."""
    channels = [channel for channel in channels if channel < len(result)]
    cuts = [(slice(channel, channel + 1), *cut) for channel in channels for cut in view.cuts]
    seen = [[part[0].squeeze(n % 3) for part in pair] for n, pair in enumerate(fault.look(cuts))]
    largest = pixels.error_scale([errors for _, errors in seen])
    got, due, differences = [], [], []
    for line, channel in enumerate(channels):
        expected, errors = zip(*seen[3 * line : 3 * line + 3], strict=True)
        window = _window(np.concatenate([plane.ravel() for plane in expected]))
        got.append(view.scan(view.planes(result[channel]), window))
        due.append(view.scan(expected, window))
        differences.append(view.errors(errors, largest, channel == fault.at[0]))
    return {f"{AFTER}\n{view.words}": got, EXPECTED: due, f"{DIFFERENCE}\nthe worst voxel has a ring": differences}


def _moved(matrix: Array, at: Shape, shape: Shape) -> Shape:
    """Return the voxel that `at` leads to, or the nearest inside `shape`."""
    return tuple(np.floor((matrix @ (*at, 1))[:3] + 0.5).clip(0, np.subtract(shape, 1)).astype(int).tolist())


def _sampled(volume: Array) -> tuple[Array, int]:
    step = math.ceil((volume.size / _SAMPLED) ** (1 / max(sum(side > 1 for side in volume.shape), 1)))
    return volume[::step, ::step, ::step], step


def _centre(shape: Shape, label_map: Array | None) -> Shape:
    """Return the labelled voxel that is nearest to the middle of all such, or else the volume's middle."""
    if label_map is not None:
        some, step = _sampled(label_map)
        if len(found := np.argwhere(some) * step) or len(found := np.argwhere(label_map)):
            return tuple(found[np.square(found - found.mean(axis=0)).sum(axis=1).argmin()].tolist())
    return tuple(side // 2 for side in shape)


def _window(values: Array) -> tuple[float, float]:
    """Most of a skull-stripped scan is zero, and a few voxels are far brighter than the rest."""
    if not (inside := values[np.isfinite(values) & (values != 0)].astype(np.float64)).size:
        return 0.0, 1.0
    low, high = map(float, np.percentile(inside, _PERCENTILES))
    return (low, high) if low < high else (float(inside.min(initial=0)), float(inside.max(initial=0)))  # as for a mask


def _strip(tiles: Sequence[Array]) -> Array:
    """z runs upwards, and y downwards where z is not seen. A BraTS head then has its crown and its nose at the top."""
    strip = np.zeros((_TILE, 3 * _TILE + 2 * _GAP, 3), np.uint8)
    for place, tile in enumerate(tiles):
        first = place * (_TILE + _GAP)
        top, left = (_TILE - tile.shape[0]) // 2, first + (_TILE - tile.shape[1]) // 2
        strip[top : top + tile.shape[0], left : left + tile.shape[1]] = tile[::-1] if place else tile
        strip[:, first + _TILE : first + _TILE + _GAP] = _GAP_GREY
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
