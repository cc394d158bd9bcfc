"""Judges of the ops that lay a random mask over the image. Flat images show the mask, which predicts the result."""

import math
from collections.abc import Iterator

import numpy as np

from augsuite.references import Array, Evidence
from augsuite.references.image.color import color_to_greyscale
from augsuite.references.image.noise_judges import card_params, cards, expect_own_draws, on_flat
from augsuite.references.judging import (
    Deviation,
    Objection,
    expect,
    expect_between,
    expect_distribution,
    in_parts,
    independence,
    judge,
    precision,
    share,
)

_RAIN_LEVEL = 200
_RAIN_SIDE = 192
_BLOB = 30  # pixels
_STRIP = (1, 16384)  # of all shapes with so few pixels, it crosses the most blobs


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
