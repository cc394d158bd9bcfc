"""Judges of noise, jitter, rain and fog. Any generator passes, if its distribution is right.

Probes are inputs that make a random op show its draws. Those depend on the seed, sample and position, never on values.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np

from augsuite.references import Array, Evidence
from augsuite.references.image.color import color_to_greyscale
from augsuite.references.judging import (
    Deviation,
    Objection,
    expect,
    expect_between,
    expect_distribution,
    in_parts,
    independence,
    judge,
    normal_tails,
    precision,
    repeats,
    share,
)
from augsuite.references.strips import split, strips_of

_RAIN_LEVEL = 200
_RAIN_SIDE = 192
_BLOB = 30  # pixels
_STRIP = (1, 16384)  # of all shapes with so few pixels, it crosses the most blobs
_MANY_DRAWS = 1 << 18
SAMPLES = 3


def on_flat(evidence: Evidence, level: float, **changes: Any) -> list[Array]:
    """The op's outputs for flat images of the inputs' shapes."""
    return evidence.run([np.broadcast_to(float(level), source.shape) for source in evidence.sources], **changes)


def cards(evidence: Evidence, size: tuple[int, int], levels: Array | float) -> list[Array]:
    """A batch that is large enough for statistics, whatever the inputs are."""
    return [np.full((*size, evidence.sources[0].shape[-1]), levels, np.float64)] * SAMPLES


def large_card(evidence: Evidence, level: float) -> list[Array]:
    """A batch of one sample that is large enough for tails and long lags."""
    channels = evidence.sources[0].shape[-1]
    return [np.broadcast_to(float(level), (_MANY_DRAWS // 512 // (1 if channels == 1 else 2), 512, channels))]


def card_params(evidence: Evidence, name: str) -> list[Any]:
    """A parameter's value for each test card."""
    return [evidence.params[n % len(evidence.params)][name] for n in range(SAMPLES)]


def expect_own_draws(evidence: Evidence, **changes: Any) -> None:
    """Two equal samples with equal parameters come out unlike. `changes` must leave much to chance."""
    first, second = evidence.run(cards(evidence, (32, 32), 100)[:2], **{**evidence.params[0], **changes})
    if np.array_equal(first, second):
        raise Objection("samples 0 and 1 get the same draws")


_SIDE = 128
_CARD = (_SIDE, _SIDE)
_GREY = 128
_SPREAD = 24  # levels: so much Gaussian noise on grey is hardly ever clamped, and little disturbed by rounding


@judge
def jitter(evidence: Evidence) -> None:
    """Images that hold their own coordinates show each pixel's offset, which then predicts the result."""
    down, across = (_offsets(evidence, list(evidence.sources), axis) for axis in range(2))
    for part, params, _, output in in_parts(evidence):
        source, dy, dx = evidence.sources[part.sample], down[part.sample][part.rows], across[part.sample][part.rows]
        for offsets in (dy, dx):
            expect(part, offsets.astype(np.int64), 0, params["kernel_size"] // 2, "an offset stays in the window")
        rows, columns = np.arange(len(source))[part.rows, None], np.arange(source.shape[1])
        taken = np.clip(rows + dy, 0, len(source) - 1), np.clip(columns + dx, 0, source.shape[1] - 1)
        expect(part, output, source[taken], precision(evidence), "the pixel at the offset that this seed draws")

    def measure(seed: int) -> Iterator[Deviation]:
        reaches = [size // 2 for size in card_params(evidence, "kernel_size")]
        inner = slice(max(reaches), _SIDE - max(reaches))
        down, across = (_offsets(evidence, cards(evidence, _CARD, 0), axis, seed=seed) for axis in range(2))
        for n, reach in enumerate(reaches):
            for name, offsets in (("dy", down[n].T), ("dx", across[n])):
                for offset in range(-reach, reach + 1):
                    what = f"sample {n}'s share of {name} = {offset}"
                    yield share(what, offsets[:, inner] == offset, 1 / (2 * reach + 1))
                stays = offsets[:, [0, -1]] == 0
                yield share(f"sample {n}'s share of {name} = 0 on an edge", stays, (reach + 1) / (2 * reach + 1))
        signs = [np.stack(pair, axis=-1)[inner, inner] > 0 for pair in zip(down, across, strict=True)]
        yield from independence("the signs of (dy, dx)", signs)
        if evidence.wants_many_draws:
            (offsets,) = _offsets(evidence, large_card(evidence, 0), 1, seed=seed, kernel_size=3)
            yield repeats("the sign of dx", offsets[..., None] > 0)

    expect_distribution(evidence, measure)


def _offsets(evidence: Evidence, like: list[Array], axis: int, **changes: int) -> list[Array]:
    """How far along `axis` each pixel was fetched from, if that is under 128."""
    places = [np.indices(sample.shape, sparse=True)[axis] % 256.0 for sample in like]
    rulers = [np.broadcast_to(place, sample.shape) for sample, place in zip(like, places, strict=True)]

    def moved(output: Array, ruler: Array) -> Array:
        parts = (output[rows, :, 0] - ruler[rows, :, 0] for rows in split(len(ruler), ruler.size))
        return np.vstack([np.rint(offsets).astype(np.int64).astype(np.int8) for offsets in parts])  # modulo 256

    return list(map(moved, evidence.run(rulers, **changes), rulers))


def noise(evidence: Evidence, *, noise_scale: str = "flat") -> str:
    kind = evidence.params[0]["noise_type"]
    if kind == "gaussian":
        return _gaussian(evidence, noise_scale)
    return {"salt_and_pepper": _salt_and_pepper, "shot": _shot}[kind](evidence)


@judge
def _salt_and_pepper(evidence: Evidence) -> None:
    for part, params, source, output in in_parts(evidence):
        nearest = source
        for level in (255 * params["salt_value"], 255 * params["pepper_value"]):
            nearer = np.einsum("...c->...", np.square(output - level) - np.square(output - nearest)) < 0
            nearest = np.where(nearer[..., None], level, nearest)
        expect(part, output, nearest, precision(evidence), "a pixel is untouched, salt or pepper")

    def measure(seed: int) -> Iterator[Deviation]:
        outputs = evidence.run(cards(evidence, _CARD, _GREY), salt_value=1, pepper_value=0, seed=seed)
        salt, pepper = [output[..., :1] > 192 for output in outputs], [output[..., :1] < 64 for output in outputs]
        chances = zip(
            card_params(evidence, "noise_probability"), card_params(evidence, "salt_probability"), strict=True
        )
        for n, (hit, salty) in enumerate(chances):
            yield share(f"sample {n}'s share of salt", salt[n], hit * salty)
            yield share(f"sample {n}'s share of pepper", pepper[n], hit * (1 - salty))
        yield from independence("salt", salt)
        yield from independence("pepper", pepper)
        if evidence.wants_many_draws:
            even = {"noise_probability": 1, "salt_probability": 0.5, "salt_value": 1, "pepper_value": 0}
            (output,) = evidence.run(large_card(evidence, _GREY), **even, seed=seed)
            yield repeats("salt", output[..., :1] > _GREY)

    expect_distribution(evidence, measure)


@judge
def _gaussian(evidence: Evidence, noise_scale: str) -> None:
    """A grey image shows each value's draw, which then predicts the result."""

    def scale(levels: Array | int) -> Array | int:
        """The levels by which a noise of 1 moves these."""
        return np.sqrt(255 * np.maximum(levels, 0)) if noise_scale == "root" else 255

    error, unit_noise = precision(evidence), {"mean": 0, "std_dev": float(_SPREAD / scale(_GREY))}
    greys = on_flat(evidence, _GREY, **unit_noise)
    for part, params, source, output in in_parts(evidence):
        grey = greys[part.sample][part.rows]
        reach = scale(source)
        gain = reach * (params["std_dev"] / _SPREAD)
        expected = np.clip(source + reach * params["mean"] + gain * (grey - _GREY), 0, 255)
        limit = np.where((grey > 0) & (grey < 255), error + gain * error, 255)
        expect(part, output, expected, limit, "from the draw that this seed makes")

    def measure(seed: int) -> Iterator[Deviation]:
        outputs = np.stack(evidence.run(cards(evidence, _CARD, _GREY), **unit_noise, seed=seed))
        law, doubt = NormalDist(_GREY, _SPREAD), _doubt(evidence)
        for cut in _GREY + 0.5 + _SPREAD * np.arange(-3, 4):
            yield share(f"the share of grey that ends below {cut}", outputs < cut, *map(law.cdf, cut + doubt))
        yield from independence("the noise's sign", list(outputs > _GREY))
        if evidence.wants_many_draws:
            (output,) = evidence.run(large_card(evidence, _GREY), **unit_noise, seed=seed)
            yield from normal_tails("the noise", (output - _GREY) / _SPREAD, error / _SPREAD)
            yield repeats("the noise's sign", output > _GREY)

    expect_distribution(evidence, measure)


@judge
def _shot(evidence: Evidence) -> None:
    """How many draws a Poisson sampler takes may depend on the rate, so no other image predicts the result."""
    error = precision(evidence)
    again = evidence.run(
        [np.vstack([np.rint(strip).astype(np.uint8) for strip in strips_of(source)]) for source in evidence.sources]
    )
    for part, params, source, output in in_parts(evidence):
        factor = params["shot_noise_factor"]
        # By Bernstein's inequality, a value strays further once in e^40 times.
        reach = (np.sqrt(80 * factor * np.maximum(source, 0)) + 27 * factor) * (source > 0)
        expect(part, output, source, reach + error, "the furthest that chance takes it")
        if factor:
            whole = np.where(output < 255, np.rint(output / factor) * factor, 255)
            expect(part, output, whole, error, "a whole number of photons")
        expect(part, output, again[part.sample][part.rows], 0, "what this seed gives for the region by itself")
    expect_own_draws(evidence, shot_noise_factor=20)

    def measure(seed: int) -> Iterator[Deviation]:
        levels = [np.resize(np.roll([100, 20, 230], n), evidence.sources[0].shape[-1]) for n in range(3)]
        outputs = evidence.run([cards(evidence, _CARD, row)[0] for row in levels], seed=seed)
        for n, factor in enumerate(card_params(evidence, "shot_noise_factor")):
            for channel, level in enumerate(levels[n] if factor else ()):
                values, (possible, below) = outputs[n][..., channel].ravel(), _photons(level, factor)
                cuts = np.floor(level + math.sqrt(level * factor) * np.arange(-2, 3)) + 0.5
                for cut in np.unique(np.clip(cuts, 0.5, 254.5)):
                    chances = below[np.searchsorted(possible, cut + _doubt(evidence))]
                    yield share(f"sample {n}'s share of level {level} that ends below {cut}", values < cut, *chances)
        yield from independence("the noise's sign", [out > row + 0.5 for out, row in zip(outputs, levels, strict=True)])
        if evidence.wants_many_draws:
            (output,) = evidence.run(large_card(evidence, 100), shot_noise_factor=4, seed=seed)
            possible, below = _photons(100, 4)
            for cut in (42, 54, 154, 170):  # between the counts, from 2.3 to 3.5 standard deviations out
                chance = below[np.searchsorted(possible, cut)]
                yield share(f"the share of level 100 that ends below {cut}", output < cut, chance)
            yield repeats("the noise's sign", output > 102)

    expect_distribution(evidence, measure)


def _photons(level: float, factor: float) -> tuple[Array, Array]:
    """The values that factor * Poisson(level / factor) takes; and the chance of being below each, and then 1."""
    rate = level / factor
    reach = 10 * math.sqrt(rate) + 10
    counts = np.arange(max(int(rate - reach), 0), int(rate + reach))
    logarithms = np.concatenate([[0], np.cumsum(np.log(rate / counts[1:]))])
    below = np.concatenate([[0], np.cumsum(np.exp(logarithms - logarithms.max()))])
    return counts * factor, below / below[-1]


def _doubt(evidence: Evidence) -> Array:
    """How far below and above a half level a value may have crossed it. Rounding to a level never does."""
    doubt = precision(evidence) % 0.5
    return np.array([-doubt, doubt])


@judge
def fog(evidence: Evidence) -> None:
    error = precision(evidence)
    blacks, whites, thin = on_flat(evidence, 0), on_flat(evidence, 255), on_flat(evidence, 0, intensity_factor=0)
    for part, params, source, output in in_parts(evidence):
        extra, black = params["intensity_factor"], blacks[part.sample][part.rows, :, :1]
        opacity, doubt = 1 - (whites[part.sample][part.rows, :, :1] - black) / 255, 2 * error / 255
        expect_between(part, opacity, min(0.5 + extra, 1), min(0.85 + extra, 1), doubt, "the opacity's range")
        expect_between(part, black, 190 * opacity, 255 * opacity, 3 * error, "black takes on a fog of 190..255")
        limit = np.where(opacity < 1 - doubt, 4 * error, 255)
        expect(
            part,
            thin[part.sample][part.rows, :, :1],
            black * (1 - extra / opacity),
            limit,
            "intensity_factor adds to the opacity",
        )
        if source.shape[-1] == 3:
            source = source + params["gray_factor"] * (color_to_greyscale(source) - source)
        expect(part, output, (1 - opacity) * source + black, 2 * error, "from the masks that this seed makes")

    clouds = [output[..., 0] for output in evidence.run(cards(evidence, (64, 64), 0), intensity_factor=0)]
    for n, cloud in enumerate(clouds):
        span, step = np.ptp(cloud), max(np.abs(np.diff(cloud, axis=axis)).mean() for axis in range(2))
        if not span > max(4, 10 * step):
            raise Objection(f"sample {n}'s fog is no smooth cloud: it spans {span:.3g} levels in steps of {step:.3g}")
    expect_own_draws(evidence, intensity_factor=0)


@judge
def spatter(evidence: Evidence) -> None:
    error = precision(evidence)
    whites = on_flat(evidence, 255, spatter_color=(0, 0, 0))
    for part, params, source, output in in_parts(evidence):
        opacity = 1 - whites[part.sample][part.rows, :, :1] / 255
        covered = opacity > 0.375
        expect_between(part, opacity, 0.75 * covered, 1.0 * covered, error / 255, "the opacity is 0, or in 0.75..1")
        colour = np.array(params["spatter_color"], np.float64)
        change = ((colour if source.shape[-1] == 3 else colour.mean()) - source) * covered
        limit = error + np.abs(change) * (error / 255)
        expect(part, output, source + opacity * change, limit, "from the mask that this seed makes")

    def measure(seed: int) -> Iterator[Deviation]:
        strips = evidence.run(cards(evidence, _STRIP, 255), spatter_color=(0, 0, 0), seed=seed)
        covered = np.stack([strip[0, :, 0] < 128 for strip in strips])
        yield share("the covered share", covered, 0.30, 0.45, clump=2 * _BLOB)
        # A blob and a gap, together, are some 1 to 6 features long.
        yield share("the share of pixels where a blob starts or ends", np.diff(covered), 1 / (3 * _BLOB), 2 / _BLOB)
        yield from independence("the cover", list(covered[:, None, :: 4 * _BLOB, None]))

    expect_distribution(evidence, measure)


@judge
def rain(evidence: Evidence) -> None:
    layers = on_flat(evidence, 0, alpha=1)
    for part, params, source, output in in_parts(evidence):
        layer = (layers[part.sample][part.rows, :, :1] > _RAIN_LEVEL / 2) * _RAIN_LEVEL
        expected = source + params["alpha"] * (layer - source)
        expect(part, output, expected, precision(evidence), "from the drops that this seed makes")
    expect_own_draws(evidence, rain_percentage=7, rain_width=1, rain_height=6, alpha=1)

    def measure(seed: int) -> Iterator[Deviation]:
        outputs = evidence.run(cards(evidence, (_RAIN_SIDE, _RAIN_SIDE), 0), alpha=1, seed=seed)
        layers = [output[..., 0] > _RAIN_LEVEL / 2 for output in outputs]
        widths, heights = card_params(evidence, "rain_width"), card_params(evidence, "rain_height")
        margin = max(widths) + max(heights)
        inner = slice(margin, _RAIN_SIDE - margin)
        for n, (wet, width, height) in enumerate(zip(layers, widths, heights, strict=True)):
            _expect_whole_drops(n, wet, inner, width, height, card_params(evidence, "slant_angle")[n])
            chance = 1 - math.exp(-0.004 * card_params(evidence, "rain_percentage")[n] * width * height)
            yield share(f"sample {n}'s wet share", wet[inner, inner], chance, clump=width * height)
        apart = [wet[inner, inner][:: max(heights), :: max(widths), None] for wet in layers]
        yield from independence("pixels a drop apart", apart)

    expect_distribution(evidence, measure)


def _expect_whole_drops(sample: int, wet: Array, inner: slice, width: int, height: int, degrees: float) -> None:
    """From any pixel of a drop, the drop goes on for half its size one way or the other."""
    drift = height // 2 * math.sin(math.radians(degrees))
    along = [(height // 2, dx) for dx in range(math.floor(drift - 1e-3), math.ceil(drift + 1e-3) + 1)]
    for steps, why in (([(0, width // 2)], "is too narrow"), (along, "is too short, or has the wrong slant")):
        near = [np.roll(wet, (way * dy, way * dx), (0, 1)) for dy, dx in steps for way in (-1, 1)]
        if len(lone := np.argwhere((wet & ~np.any(near, axis=0))[inner, inner]) + inner.start):
            raise Objection(f"on a test input, sample {sample}'s drop at {tuple(map(int, lone[0]))} {why}")
