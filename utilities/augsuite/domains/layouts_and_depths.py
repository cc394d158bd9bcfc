"""Converts each domain's plain samples to a layout, a depth and a golden, and cuts out their ROI."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches.formats import DEPTHS, LAYOUTS, depth_name
from augsuite.cases import Roi, Shape
from augsuite.cases.parameters import roi_slices
from augsuite.references import Array


@functools.cache
def dtype_of(depth: str) -> np.dtype[Any]:
    """Return the type that a depth's name, such as "U8", stands for."""
    return np.dtype(f"{depth[0].lower()}{int(depth[1:]) // 8}")


def to_bytes(levels: Array) -> Array:
    return levels if levels.dtype == np.uint8 else np.asarray(np.rint(np.clip(levels, 0, 255)), np.uint8)


class Values:
    """Values that have no unit and are stored as they are, such as a sound's."""

    golden_depths: Sequence[str] = ("F32",)  # the output depths that `to_golden` keeps enough precision for

    def to_depth(self, values: Array, depth: str) -> Array:
        """Convert plain values to the numbers of `depth`. For a float depth they are not yet rounded."""
        return values

    def to_input(self, values: Array, depth: str) -> Array:
        """Like `to_depth`, but floats keep their range."""
        return self.to_depth(values, depth)

    def spread(self, sample: Array) -> float:
        """Say how many times the range that limits are stated for a plain sample covers."""
        return 1.0

    def to_numbers(self, values: Array, depth: str) -> Array:
        """Change the unit as `to_depth` does, with nothing rounded or clamped."""
        return values

    def unit(self, depth: str) -> float:
        """Return the step in the numbers of `depth` that a step of 1 in plain values makes."""
        return 1.0

    def from_depth(self, values: Array) -> Array:
        """Convert stored values to plain float64."""
        return values.astype(np.float64)

    def rounds_input(self, depth: str) -> bool:
        """Say whether storing a sample at `depth` changes it enough to need a reference of its own."""
        return dtype_of(depth).kind != "f"

    def rounding(self, depth: str) -> float:
        """Return how far storing at `depth` can move a plain value. In a float the judge works it out by the value."""
        return 0.0 if dtype_of(depth).kind == "f" else 0.5

    def to_golden(self, values: Array) -> Array:
        """Convert plain values to the smallest type that serves `golden_depths`."""
        return values.astype(np.float32, order="C")


class PictureValues(Values):
    """Levels from 0 to 255, which a depth stores from its `black` to its `white`."""

    golden_depths = ("U8", "I8")

    def to_depth(self, values: Array, depth: str) -> Array:
        dtype, black, _ = DEPTHS[depth]
        if dtype.itemsize == 1:  # spares a picture of bytes the way through floats
            return (to_bytes(values) ^ 0x80).view(dtype) if black else to_bytes(values)
        if dtype.kind == "f":
            return self.to_numbers(np.clip(values, 0, 255), depth)
        limits = np.iinfo(dtype)
        return np.asarray(np.rint(self.to_numbers(values, depth)).clip(limits.min, limits.max), dtype)

    def to_input(self, values: Array, depth: str) -> Array:
        return self.to_numbers(values, depth) if dtype_of(depth).kind == "f" else self.to_depth(values, depth)

    def spread(self, sample: Array) -> float:
        if sample.dtype.kind != "f":
            return 1.0
        finite = np.isfinite(sample)
        return float(sample.max(initial=255, where=finite) - sample.min(initial=0, where=finite)) / 255

    def to_numbers(self, values: Array, depth: str) -> Array:
        black, step = DEPTHS[depth].black, _levels_per_number(depth)
        scaled = values if step == 1 else np.asarray(values / step)
        return np.asarray(scaled + np.int64(black)) if black else scaled

    def unit(self, depth: str) -> float:
        return 1 / _levels_per_number(depth)

    def from_depth(self, values: Array) -> Array:
        depth = "F32" if values.dtype.kind == "f" else depth_name(values.dtype)  # an expected result is float64
        levels = values.astype(np.float64)
        levels -= DEPTHS[depth].black
        levels *= _levels_per_number(depth)
        return levels

    def rounds_input(self, depth: str) -> bool:
        return depth in ("F16", "I16")  # neither has a number for each level

    def rounding(self, depth: str) -> float:
        dtype = dtype_of(depth)
        return _levels_per_number(depth) * (float(np.finfo(dtype).epsneg) if dtype.kind == "f" else 1) / 2

    def to_golden(self, values: Array) -> Array:
        return to_bytes(values)


class PictureMode(NamedTuple):
    """What a picture's read mode says."""

    channels: int
    depth: str = ""  # U16 or I16, if its values are numbers of that depth. Otherwise they are whole levels

    @property
    def name(self) -> str:
        kind = {1: "grey", 3: "rgb"}.get(self.channels, f"{self.channels} channels")
        return f"{kind} in {self.depth}" if self.depth else kind

    @classmethod
    def called(cls, name: str) -> PictureMode:
        word = name.split()[0]
        return cls({"grey": 1, "rgb": 3}.get(word) or int(word), name.partition(" in ")[2])

    def levels(self, counts: Array) -> Array:
        """Convert numbers that count from the depth's lowest. Half of I16's lie below black."""
        return np.asarray((counts + float(np.iinfo(dtype_of(self.depth)).min)) * 255 / DEPTHS[self.depth].span)

    def refined(self, picture: Array) -> Array:
        """Spread a picture of bytes over all numbers of the depth, with noise in the low byte.

        The two ends stay ends, and a flat picture stays flat.
        """
        if not self.depth or picture.dtype != np.uint8 or not picture.size or not np.ptp(picture):
            return picture
        steps = np.random.default_rng(picture.shape).integers(-128, 129, picture.shape, np.int16)
        steps[(picture == 0) | (picture == 255)] = 0
        return self.levels(picture * np.int32(257) + steps)


def with_channels(rgb: Array, count: int) -> Array:
    """Cut or extend a picture of bytes. A further channel is one of the three turned round, in other levels."""
    if count <= rgb.shape[-1]:
        return np.ascontiguousarray(rgb[..., :count])
    further = np.arange(count - 3)
    return np.concatenate([rgb, ~rgb[::-1, ::-1, (further + 1) % 3] + (further // 3 * 37).astype(np.uint8)], axis=-1)


def _levels_per_number(depth: str) -> float:
    return 255 / (DEPTHS[depth].white - DEPTHS[depth].black)


class VolumeValues(Values):
    """A scan's own numbers, which an integer depth rounds and saturates."""

    def to_depth(self, values: Array, depth: str) -> Array:
        dtype, black, white = DEPTHS[depth]
        if dtype.kind == "f" or values.dtype == dtype:
            return values
        stored = np.empty(values.shape, dtype)
        for plane in np.ndindex(values.shape[:-2]):  # so that the temporaries stay in the cache
            numbers = np.rint(values[plane].clip(black, white))
            numbers[np.isnan(numbers)] = 0
            stored[plane] = numbers
        return stored

    def to_golden(self, values: Array) -> Array:
        return values.astype(np.float32)


class TensorValues(Values):
    """Numbers of any size, which every depth rounds and saturates."""

    golden_depths = ()  # all cases are raw

    def to_depth(self, values: Array, depth: str) -> Array:
        """An infinity or a NaN stays one where it can."""
        dtype = dtype_of(depth)
        if values.dtype == dtype:
            return values
        wide = values.astype(np.float64, copy=False)
        if dtype.kind == "f":
            largest = float(np.finfo(dtype).max)
            return np.where(np.isinf(wide), wide, np.clip(wide, -largest, largest))
        limits = np.iinfo(dtype)
        return np.asarray(np.rint(np.clip(np.where(np.isnan(wide), 0, wide), limits.min, limits.max)), dtype)

    def rounds_input(self, depth: str) -> bool:
        return True


class Axes(NamedTuple):
    """The axes of a sample's plain form. Samples without a "channel" axis have no layout and take no ROI."""

    names: Sequence[str]  # to say where a failure is
    whole: str = ""  # describes a sample in a message, given its width, height and depth

    def to_layout(self, sample: Array, layout: str | None) -> Array:
        return _moved(sample, self.names.index("channel"), LAYOUTS[layout].channel_axis) if layout else sample

    def from_layout(self, sample: Array, layout: str | None) -> Array:
        return _moved(sample, LAYOUTS[layout].channel_axis, self.names.index("channel")) if layout else sample

    def region(self, sample: Array, roi: Roi) -> tuple[Array, Shape]:
        """Return the part of a plain sample that `roi` selects, and its origin. Raises ValueError if it sticks out."""
        if not roi:
            return sample, (0,) * sample.ndim
        box, channel = list(roi_slices(roi)), self.names.index("channel")
        box.insert(channel, slice(0, sample.shape[channel]))
        if any(part.stop > side for part, side in zip(box, sample.shape, strict=True)):
            sides = [side for axis, side in enumerate(sample.shape) if axis != channel][::-1]
            raise ValueError(f"the ROI {' '.join(map(str, roi))} leaves {self.whole.format(*sides)}")
        return sample[tuple(box)], tuple(part.start for part in box)


def _moved(sample: Array, source: int, target: int) -> Array:
    """Move an axis as np.moveaxis does, which a lazy array does not support."""
    order = list(range(sample.ndim))
    order.insert(target % sample.ndim, order.pop(source))
    return sample if order == sorted(order) else sample.transpose(*order)
