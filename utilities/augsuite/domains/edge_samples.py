"""Each domain's shapes and values for the edge inputs. `engine/inputs/edge_inputs.py` makes calls of them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from augsuite.cases import Floats, Shape
from augsuite.cases.misc import rank_of
from augsuite.cases.voxel import channels_of
from augsuite.domains.layouts_and_depths import PictureMode, dtype_of
from augsuite.references import Array
from augsuite.samples import arrays

Rng: TypeAlias = np.random.Generator
Named: TypeAlias = tuple[str, Array] | tuple[str, Array, Array]  # with the second input, where that matters

# Around vectors of 4 to 128 values, and of 16 and 21 packed pixels. There are more than 32, as a batch should have.
_WIDTHS = (
    1,
    1,
    2,
    *range(2, 13),
    14,
    15,
    16,
    17,
    21,
    22,
    23,
    24,
    *(n + d for n in (32, 48, 64, 128) for d in (-1, 0, 1)),
)
_HEIGHTS = (1, 9, 1, 2, 17, 4, 33, 6, 16, 8, 3, 10, 5, 12, 7, 18, 32, 15, 19)
_SIZES = tuple(zip(itertools.cycle(_HEIGHTS), _WIDTHS))
_LONG = (259, 2051, 32771, 65539)  # past a byte, the threads of a block or a strip, and 16 bits with and without sign
_THICKNESS = (5, 3, 1, 1)
_STEP = 12  # levels between neighbours in a long picture, where a float32 position may be a hundredth of a pixel off
_TINY = (-0.0, 0.0, 2.0**-149, -(2.0**-140), 1e-40, 2.0**-126, 1e-30, 2.0**-24, -(2.0**-20), 1e-7)
_ENDS_OF_16_BITS = (0, 1, 255, 256, 32767, 32768, 65279, 65280, 65534, 65535)
_PAYLOAD = np.array([0x7FFD_4000_0000_0000, 0xFFF8_0000_0000_0000], np.uint64).view(np.float64)
_NOT_FINITE = (np.nan, np.inf, -np.inf, *_PAYLOAD)


class Shapes(NamedTuple):
    """The shapes of the edge inputs, in plain form."""

    small: Sequence[Shape]
    long: Sequence[Shape]
    usual: Sequence[Shape]  # for all that is not about sizes. The second is square
    large: Shape
    huge: Shape  # past 2^24 values
    empty: Sequence[Shape]


class EdgeSamples(NamedTuple):
    shapes: Callable[[str], Shapes]  # given the read mode
    noise: Callable[[Rng, Shape], Array]
    gentle: Callable[[Rng, Shape], Array]  # for long samples
    # Noise with the extremes among it, for the parameters to meet. It is told whether it may lie between the levels.
    varied: Callable[[Rng, Shape, bool], Array]
    # Given the read mode, the input's depth, the floats that the op is defined for, and the number of inputs.
    values: Callable[[Rng, str, str, Floats, int], Iterator[Named]]


def _sprinkled(rng: Rng, values: Array, special: Sequence[float]) -> Array:
    """Put each special value in several places, among them the first and the last."""
    places = [0, values.size - 1, *rng.permutation(values.size)[: max(values.size // 12, len(special))]]
    values.flat[places] = np.resize(special, len(places))
    return values


def _special_floats(rng: Rng, usual: Array, floats: Floats, unit: float = 1) -> Iterator[Named]:
    if floats >= Floats.FINITE:
        yield "with denormals and -0", _sprinkled(rng, usual.copy(), np.multiply(_TINY, unit).tolist())
    if floats >= Floats.NAN:
        yield "with NaN", _sprinkled(rng, usual.copy(), [np.nan])
    if floats >= Floats.ANY:
        yield "with NaN and infinities", _sprinkled(rng, usual.copy(), _NOT_FINITE)


def _image_shapes(read_mode: str) -> Shapes:
    channels = PictureMode.called(read_mode).channels

    def shaped(*sizes: tuple[int, int]) -> list[Shape]:
        return [(*size, channels) for size in sizes]

    # Only from a second row on does the step between rows count.
    long = [size for side, n in zip(_THICKNESS, _LONG, strict=True) for size in ((side + (n > 2**16), n), (n, side))]
    huge = {1: 4160, 3: 2400}.get(channels) or math.isqrt(2**24 // channels) + 32
    return Shapes(
        shaped(*_SIZES),
        shaped(*long),
        shaped((24, 36), (17, 17)),
        (480 * 3 // max(channels, 3), 640, channels),
        (huge, huge, channels),
        shaped((0, 4), (3, 0)),
    )


def _image_noise(rng: Rng, shape: Shape) -> Array:
    return rng.integers(0, 256, shape, np.uint8)


def _image_gentle(rng: Rng, shape: Shape) -> Array:
    """Walk at random along the long side, and turn round at black and white."""
    walk = rng.integers(-_STEP, _STEP + 1, shape).cumsum(axis=int(np.argmax(shape))) + rng.integers(0, 510, shape[-1])
    return np.asarray(np.abs(walk % 510 - 255), np.uint8)


def _image_varied(rng: Rng, shape: Shape, is_fine: bool) -> Array:
    picture, side = _image_noise(rng, shape), min(shape[:2]) // 3
    if not side:
        return picture
    picture[1 : 1 + side, 1 : 1 + side], picture[-1 - side : -1, 1 : 1 + side] = 255, 0
    picture[side + 1] = picture[side + 1, :, :1]  # greys
    # Pure colours, and others with equal channels, lie where a hue changes its sector.
    picture[side + 2] = rng.choice([0, 64, 255], shape[1:])
    picture[side + 3] = rng.choice([64, 200], shape[1:])
    if not is_fine:
        return picture
    stored = np.float32(1 / 255) * picture
    stored[side + 3] = np.nextafter(stored[side + 3], rng.integers(0, 2, shape[1:]).astype(np.float32))
    stored[side + 4] = rng.random(shape[1:])
    return np.where(
        np.isin(np.arange(shape[0]), (side + 3, side + 4))[:, None, None], stored * np.float64(255), picture
    )


def _image_values(rng: Rng, read_mode: str, depth: str, floats: Floats, inputs: int) -> Iterator[Named]:
    mode = PictureMode.called(read_mode)
    channels = mode.channels
    shape, levels = (14, 37, channels), np.arange(256, dtype=np.uint8)
    for _ in range(3):  # a row has three sets of parameters
        yield "every level", np.resize(np.stack([rng.permutation(levels) for _ in range(channels)], axis=1), shape)
    ends = np.array(list(itertools.product((0, 1, 127, 128, 254, 255), repeat=min(channels, 3))), np.uint8)
    ends = np.stack([np.roll(ends[:, n % 3], n // 3 * 43) for n in range(channels)], axis=1)
    yield "greys and pure colours", np.resize(np.vstack([ends, levels[:, None].repeat(channels, 1)]), shape)
    for name, level in (*[("white", 255)] * 3, *[("black", 0)] * 3, ("flat", 77)):
        yield name, np.full(shape, level, np.uint8)
    yield "nearly flat", _image_noise(rng, shape) % 3 + 200
    if inputs == 2:
        rows, columns, channel = np.indices((256, 256, channels), np.uint8)
        yield "every pair of levels", rows + 85 * channel, columns
    if mode.depth:
        yield "every byte, high and low", mode.refined(np.resize(rng.permutation(levels), shape))
        yield "at the ends of a byte and of the sign", mode.levels(rng.choice(_ENDS_OF_16_BITS, shape))
        yield "varying in the low byte alone", mode.levels(rng.integers(0, 256, shape))
    if dtype_of(depth).kind != "f" or floats is Floats.LEVELS:
        return

    def stored(low: float, high: float) -> Array:
        return rng.uniform(low, high, shape).astype(np.float32).astype(np.float64) * 255

    yield "between the levels", stored(0, 1)
    if floats >= Floats.FINITE:
        yield "beyond 0..1", stored(-1, 2)
        yield "below 0", stored(-1, -0.25)
    if floats >= Floats.POSITIVE:
        yield "above 1", stored(1.25, 2)
    yield from _special_floats(rng, stored(0, 1), floats, unit=255)


def _voxel_shapes(read_mode: str) -> Shapes:
    channels = channels_of(read_mode)
    small = [(channels, 1 + n * 2 % 7, min(height, 9), width) for n, (height, width) in enumerate(_SIZES)]
    long = [
        (channels, *np.roll((length, min(side, 2), side), axis).tolist())
        for length, side in zip(_LONG, _THICKNESS, strict=True)
        for axis in range(3)
    ]
    usual = [(channels, 4, 6, 36), (channels, 9, 9, 9)]
    huge = (channels, max(264 // channels, 1), 256, 256)
    return Shapes(small, long, usual, (channels, 66, 72, 80), huge, [(channels, 0, 2, 4), (channels, 2, 3, 0)])


def _voxel_noise(rng: Rng, shape: Shape) -> Array:
    return np.asarray(rng.random(shape, np.float32) * np.float32(255))


def _voxel_varied(rng: Rng, shape: Shape, is_fine: bool) -> Array:
    return _sprinkled(rng, _voxel_noise(rng, shape), (0, 255, -1024, 3071))


def _voxel_gentle(rng: Rng, shape: Shape) -> Array:
    return np.moveaxis(_image_gentle(rng, (*shape[1:], shape[0])), -1, 0).astype(np.float32, order="C")


def _voxel_values(rng: Rng, read_mode: str, depth: str, floats: Floats, inputs: int) -> Iterator[Named]:
    shape = (channels_of(read_mode), 3, 5, 37)
    yield "every level", np.resize(rng.permutation(256), shape).astype(np.float32)
    yield "white", np.full(shape, 255, np.float32)
    yield "black", np.zeros(shape, np.float32)
    if dtype_of(depth).kind != "f" and dtype_of(depth).itemsize == 2:
        limits = np.iinfo(dtype_of(depth))
        wide = rng.integers(limits.min, limits.max, shape, endpoint=True).astype(np.float32)
        yield "over all 16 bits", _sprinkled(rng, wide, (limits.min, limits.max))
        yield "at the top of 16 bits", np.full(shape, limits.max, np.float32)
    if dtype_of(depth).kind == "f":
        yield "like a CT scan", rng.uniform(-1024, 3071, shape).astype(np.float32)
        yield "normalized", rng.normal(0, 1, shape).astype(np.float32)
        yield from _special_floats(rng, _voxel_noise(rng, shape), floats)


def _audio_shapes(read_mode: str) -> Shapes:
    frames = (*dict.fromkeys(_WIDTHS), 159, 160, 161, 255, 256, 257, 319, 320, 321, 511, 512, 513, 2047, 2048, 2049)
    channels = itertools.cycle(((), (2,), (3,), (1,), (4,), (8,), (), (9,), (17,), (33,), (6,)))
    small = [*((count, *next(channels)) for count in frames), (70, 65)]
    long = [(8193,), (32771, 2), (65539,), (131075, 3)]
    return Shapes(small, long, [(3001, 2), (640,)], (160000,), (2**24 + 1001,), [(0,)])


def _audio_noise(rng: Rng, shape: Shape) -> Array:
    return np.asarray(rng.random(shape, np.float32) * 2 - 1)


def _audio_varied(rng: Rng, shape: Shape, is_fine: bool) -> Array:
    clip, part = _audio_noise(rng, shape), shape[0] // 8
    clip[:part] *= np.float32(1e-4)
    clip[part : 2 * part] = np.resize(_TINY, (part, *shape[1:]))
    clip[len(clip) - part :] = 0
    return clip


def _audio_values(rng: Rng, read_mode: str, depth: str, floats: Floats, inputs: int) -> Iterator[Named]:
    shape = (3001,)
    yield "silence", np.zeros(shape, np.float32)
    yield "at full scale", np.ones(shape, np.float32)
    yield "at the highest frequency", np.resize(np.array([1, -1], np.float32), shape)
    yield "on the scale of 16 bits", np.rint(_audio_noise(rng, shape) * 32767)
    yield "very quiet", _audio_noise(rng, shape) * np.float32(1e-6)
    for name, place in (("a click at the start", 0), ("a click at the end", -1)):
        click = np.zeros(shape, np.float32)
        click[place] = 1
        yield name, click
    for _ in range(12):  # a running sum drifts up or down, and only one of the two shows
        yield "loud and then silent", np.append(_audio_noise(rng, (16000,)), np.zeros(4000, np.float32))
    yield from _special_floats(rng, _audio_noise(rng, shape), floats)


def _misc_shapes(read_mode: str) -> Shapes:
    rank = rank_of(read_mode)

    def with_sides(sides: dict[int, int], others: Sequence[int]) -> Shape:
        """Axes count from the last, and round again."""
        shape = np.resize(others, rank)
        for axis, side in sides.items():
            shape[(-1 - axis) % rank] = side
        return tuple(shape.tolist())

    small = [
        with_sides({n // 2 + 1: height, n % 2 * (n // 2): width}, np.roll((2, 1, 3), n).tolist())
        for n, (height, width) in enumerate(_SIZES)
    ]
    long = [
        with_sides({axis + 1: side, axis: length}, (1,))
        for length, side in ((259, 5), (2051, 3), (65539, 1))
        for axis in range(rank)
    ]

    def about(values: int) -> Shape:
        return tuple(int(values ** (1 / rank)) + 1 + axis for axis in range(rank))

    usual = [with_sides({1: 5, 0: 36}, (2, 3)), with_sides({1: 8, 0: 8}, (2,))]
    return Shapes([(1,) * rank, *small], long, usual, about(300_000), about(2**24), [with_sides({0: 0}, (2,))])


def _misc_varied(rng: Rng, shape: Shape, is_fine: bool) -> Array:
    return _sprinkled(rng, arrays.moderate(rng, shape), (0, 1, -1))


def _misc_values(rng: Rng, read_mode: str, depth: str, floats: Floats, inputs: int) -> Iterator[Named]:
    rank, dtype = rank_of(read_mode), dtype_of(depth)
    shape = _misc_shapes(read_mode).usual[0]
    for name, make in arrays.KINDS.items():
        yield name, make(rng, shape)
    if dtype.itemsize == 1:
        levels = np.arange(256.0) + np.iinfo(dtype).min
        # A second input is the first from its second value on.
        values = np.stack(np.meshgrid(levels, levels), axis=-1) if inputs == 2 else levels
        rows = values.reshape(-1) if rank == 1 else values.reshape(*[1] * (rank - 2), -1, 256)
        yield "every pair of values" if inputs == 2 else "every value", rows
    if dtype.kind == "f":
        yield (
            "near 0 and 1",
            rng.choice([0, 1, -1], shape) + np.ldexp(rng.uniform(-1, 1, shape), rng.integers(-40, 0, shape)),
        )
        yield from _special_floats(rng, arrays.moderate(rng, shape), floats)


IMAGE = EdgeSamples(_image_shapes, _image_noise, _image_gentle, _image_varied, _image_values)
VOXEL = EdgeSamples(_voxel_shapes, _voxel_noise, _voxel_gentle, _voxel_varied, _voxel_values)
AUDIO = EdgeSamples(_audio_shapes, _audio_noise, _audio_noise, _audio_varied, _audio_values)
MISC = EdgeSamples(_misc_shapes, arrays.moderate, arrays.moderate, _misc_varied, _misc_values)
