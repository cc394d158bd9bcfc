"""The cases whose effect on a pixel depends on where it lies.

RPP draws the dropouts' boxes at random; these are fixed, so that goldens can be.
"""

import functools
import hashlib
import math
from collections.abc import Sequence

import numpy as np

from augsuite.cases import Case, Draw, Edges, Params, PerSample, RppGolden, SampleInfo, Sources, Storage, Units, each
from augsuite.cases.image.common import FLOAT32, KEEPS_RANGE, MOVED, SIGNED_TOO, for_channels
from augsuite.cases.parameters import between, several, whole, with_edges
from augsuite.references import Array
from augsuite.references.image import erasing_and_masks

# Boxes are in shares of the width and height here.
_RPP_BOXES = ((1 / 8, 1 / 8, 3 / 8, 3 / 8), (1 / 8, 5 / 8, 7 / 8, 7 / 8), (3 / 4, 1 / 8, 7 / 8, 1 / 2))
_OVERLAPPING = ((0.1, 0.2, 0.6, 0.55), (0.45, 0.4, 0.8, 0.9))
_STICKING_OUT = ((-0.1, 0.6, 0.3, 1.2), (0.7, -0.2, 1.1, 0.25), (0.4, 0.3, 0.4, 0.8), (0.5, 0.5, 0.9, 0.7))
_COLORS = ((230, 20, 90), (15, 200, 140), (120, 70, 255), (60, 250, 0), (180, 130, 40))
_GRID_CELLS = 10


def _in_pixels(shares: Sequence[Sequence[float]], sample: SampleInfo) -> Array:
    height, width, _ = sample.shape
    return np.asarray(np.floor(np.reshape(shares, (-1, 4)) * (width, height, width, height)), int)


def _boxes(sample: SampleInfo) -> Array:
    return _in_pixels((_RPP_BOXES, _OVERLAPPING, _STICKING_OUT)[sample.number % 3], sample)


def _colors(sample: SampleInfo) -> Array:
    turns = sample.number + np.arange(len(sample.params["anchor_box_info"]))
    channels = sample.shape[-1]
    return np.array([for_channels(_COLORS, turn, channels) for turn in turns], int).reshape(-1, channels)


def _rpp_colors(sample: SampleInfo) -> Array:
    return np.array([[240], [120], [60]] if sample.shape[-1] == 1 else [[0, 0, 240], [0, 240, 0], [240, 0, 0]])


def _scattered(turn: int) -> tuple[float, float]:
    """Points that cover the unit square evenly, whichever run of turns is taken."""
    return (0.5 + 0.7549 * turn) % 1, (0.5 + 0.5698 * turn) % 1


def _placed(sample: SampleInfo, turn: int, box_width: float, box_height: float) -> tuple[int, int, int, int]:
    """A box of about that many pixels, which starts at 0.1 to 0.9 of the room that it leaves."""
    height, width, _ = sample.shape
    across, down = _scattered(turn)
    left, top = int((width - box_width) * (0.1 + 0.8 * across)), int((height - box_height) * (0.1 + 0.8 * down))
    return left, top, left + math.ceil(box_width) - 1, top + math.ceil(box_height) - 1


def _sized(sample: SampleInfo, turn: int, least: float, most: float) -> tuple[int, int, int, int]:
    """A box whose sides lie between those shares of the picture's."""
    down, across = (least + (most - least) * share for share in _scattered(turn))
    return _placed(sample, turn + 1, across * sample.shape[1], down * sample.shape[0])


def _square(sample: SampleInfo) -> Array:
    side = (0.4 + 0.2 * _scattered(sample.number)[0]) * min(sample.shape[:2])
    return np.array([_placed(sample, sample.number + 1, side, side)])


def _small_boxes(sample: SampleInfo) -> Array:
    return np.array([_sized(sample, 8 * sample.number + turn, 0.05, 0.1) for turn in range(5 + sample.number % 4)])


def _grid_holes(sample: SampleInfo) -> Array:
    cell = np.maximum(np.array(sample.shape[1::-1]) // _GRID_CELLS, 1)
    hole = np.maximum(cell * 2 // 5, 1)
    # RPP's holes sit in the top left corner of their cells, as the first file's do.
    corners = np.indices((_GRID_CELLS, _GRID_CELLS)).reshape(2, -1).T * cell + (cell - hole) * (sample.number % 3) // 2
    return np.hstack([corners, corners + hole - 1])


@functools.cache
def _noise(channels: int) -> Array:
    """From a hash: NumPy does not promise that a seeded generator will go on giving the same numbers."""
    return np.frombuffer(hashlib.shake_128().digest(255 * 255 * channels), np.uint8).reshape(255, 255, channels)


def _any_box(rng: np.random.Generator, sample: SampleInfo) -> tuple[int, int, int, int]:
    """It may stick out of the picture, or miss it."""
    (top, bottom), (left, right) = (sorted(map(int, rng.integers(-2, side + 2, 2))) for side in sample.shape[:2])
    return left, top, right, bottom


def _any_boxes(rng: np.random.Generator, sample: SampleInfo) -> Array:
    return np.array([_any_box(rng, sample) for _ in range(whole(0, 8).value(rng, sample))], int).reshape(-1, 4)


def _any_colors(rng: np.random.Generator, sample: SampleInfo) -> Array:
    return rng.integers(0, 256, (len(sample.params["anchor_box_info"]), sample.shape[-1]))


def _edge_boxes(*shares: Sequence[float]) -> Params:
    return {"anchor_box_info": PerSample(lambda sample: _in_pixels(shares, sample))}


# None, the whole picture, its first and its last pixel, and many.
_EDGE_BOXES = (
    _edge_boxes(),
    _edge_boxes((0, 0, 0.999, 0.999)),
    _edge_boxes((0, 0, 0, 0), (0.999,) * 4),
    _edge_boxes(*((*_scattered(turn), *np.add(_scattered(turn), 0.05)) for turn in range(70))),
)
_ANY_BOXES = {"anchor_box_info": Draw(_any_boxes)}
_ANY_COLORED_BOXES = {**_ANY_BOXES, "colors": Draw(_any_colors)}
_painting = functools.partial(
    Case,
    group="effects_augmentations",
    needs=("origin",),
    formats=SIGNED_TOO,
    edges=Edges(_EDGE_BOXES),
    tolerance=MOVED,
)


CASES = (
    _painting(
        32,
        "erase",
        reference=erasing_and_masks.erase,
        params={"anchor_box_info": PerSample(_boxes), "colors": PerSample(_colors)},
        storage=Storage(units={"colors": Units.INPUT_ARRAY}),
        fuzz=_ANY_COLORED_BOXES,
        rpp=RppGolden(
            {
                "anchor_box_info": PerSample(functools.partial(_in_pixels, _RPP_BOXES)),
                "colors": PerSample(_rpp_colors),
            }
        ),
    ),
    _painting(
        97,
        "cutout_dropout",
        reference=erasing_and_masks.erase,
        params={"anchor_box_info": PerSample(_square), "colors": PerSample(_colors)},
        storage=Storage(units={"colors": Units.INPUT_ARRAY}),
        fuzz=_ANY_COLORED_BOXES,
    ),
    _painting(
        98,
        "grid_dropout",
        reference=erasing_and_masks.black_out,
        params={"anchor_box_info": PerSample(_grid_holes)},
        fuzz=_ANY_BOXES,
    ),
    _painting(
        99,
        "random_erase",
        reference=erasing_and_masks.random_erase,
        needs=("origin", "place"),
        params={
            "anchor_box_info": PerSample(lambda sample: _sized(sample, sample.number, 0.1, 0.5)),
            "noise_buffer": PerSample(lambda sample: _noise(sample.shape[-1])),
        },
        storage=Storage(units={"noise_buffer": Units.INPUT_ARRAY}, tables=("noise_buffer",)),
        fuzz={"anchor_box_info": Draw(_any_box)},
        edges=Edges(),
    ),
    _painting(
        100,
        "coarse_dropout",
        reference=erasing_and_masks.black_out,
        params={"anchor_box_info": PerSample(_small_boxes)},
        fuzz=_ANY_BOXES,
    ),
    Case(
        30,
        "non_linear_blend",
        group="effects_augmentations",
        reference=erasing_and_masks.non_linear_blend,
        sources=Sources(2),
        # A fifth to a half of the longest side, so that both pictures show at any size.
        params={"std_dev": PerSample(lambda sample: max(sample.region[:2]) * each(0.2, 0.5, 0.3).value(sample))},
        fuzz={"std_dev": between(0.25, 100)},
        rpp=RppGolden({"std_dev": 50}, fault="at the ends of rows, RPP cuts off instead of rounding"),
        storage=KEEPS_RANGE,
        tolerance=FLOAT32,
    ),
    Case(
        46,
        "vignette",
        group="effects_augmentations",
        reference=erasing_and_masks.vignette,
        params={"vignette_intensity": each(6, 1.5, 14)},
        fuzz={"vignette_intensity": between(0, 50)},
        rpp=RppGolden({"vignette_intensity": 6}),
        storage=KEEPS_RANGE,
        tolerance=FLOAT32,
    ),
    Case(
        83,
        "gridmask",
        group="effects_augmentations",
        reference=erasing_and_masks.gridmask,
        formats=SIGNED_TOO,
        params={
            "tile_width": each(17, 40, 9),
            "grid_ratio": each(0.6, 0.45, 0.7),
            "grid_angle": each(0.5, -1.1, 2.4),
            "translate_vector": each((0, 3), (11, 25), (-4, 2)),
        },
        fuzz={
            "tile_width": whole(1, 64),
            "grid_ratio": between(0, 1),
            "grid_angle": with_edges(between(0, 2 * math.pi), math.pi / 2, math.pi),
            "translate_vector": several(whole(-100, 100), whole(-100, 100)),
        },
        rpp=RppGolden({"tile_width": 40, "grid_ratio": 0.6, "grid_angle": 0.5, "translate_vector": (0, 0)}),
        tolerance=MOVED,
    ),
)
