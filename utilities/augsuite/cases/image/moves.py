"""Cases that only move pixels."""

import numpy as np

from augsuite.cases import (
    Case,
    Draw,
    Edges,
    Formats,
    PerSample,
    RppGolden,
    SampleInfo,
    Shape,
    Sources,
    Storage,
    Units,
    each,
)
from augsuite.cases.image.common import (
    MOVED,
    RGB_LAYOUTS,
    SIGNED_TOO,
    Rectangle,
    anywhere,
    of_any_size,
    off_centre,
    offset_crop,
)
from augsuite.cases.parameters import INT32_MAX, one_of, several, shared, whole
from augsuite.references.image import color, moves

# Of the height and of the width. The windows pass the top left, the bottom right, and two opposite sides.
_ANCHORS = ((-0.15, -0.1), (0.35, 0.45), (0.2, -0.05))
_WINDOWS = ((0.9, 0.8), (0.8, 0.7), (0.6, 1.15))

_ANY_OFFSET = several(
    whole(lambda sample: -sample.region[1], lambda sample: sample.region[1]),
    whole(lambda sample: -sample.region[0], lambda sample: sample.region[0]),
)
_MIDDLE = PerSample(lambda sample: (sample.region[0] // 2, sample.region[1] // 2))
_ANY_INDEX = whole(0, lambda sample: len(sample.batch) - 1)


def _rpp_crop(sample: SampleInfo) -> Rectangle:
    return 10, 10, sample.shape[1] // 2, sample.shape[0] // 2


def _patch(sample: SampleInfo) -> Rectangle:
    """As large as the crop, and elsewhere."""
    x, y, width, height = sample.params["crop_roi"]
    return (sample.region[1] - width - x) // 2, sample.region[0] - height - y, width, height


def _any_patch(rng: np.random.Generator, sample: SampleInfo) -> Rectangle:
    _, _, width, height = sample.params["crop_roi"]
    return anywhere(rng, sample, sample.region, (height, width))


def _smallest(sample: SampleInfo) -> Shape:
    """What fits in every sample of the batch."""
    return min(shape[0] for shape in sample.batch), min(shape[1] for shape in sample.batch)


def _tiles(sample: SampleInfo) -> tuple[Rectangle, ...]:
    height, width = _smallest(sample)
    sizes = [(max(1, height * down // 8), max(1, width * across // 8)) for down in (3, 5) for across in (5, 3)]
    return tuple(
        ((width - w) * left // 4, (height - h) * top // 4, w, h)
        for (h, w), left, top in zip(sizes, (3, 1, 4, 2), (2, 4, 1, 3), strict=True)
    )


def _any_tiles(rng: np.random.Generator, sample: SampleInfo) -> tuple[Rectangle, ...]:
    room = _smallest(sample)
    heights, widths = (several(whole(1, n), whole(1, n)).value(rng, sample) for n in room)
    return tuple(anywhere(rng, sample, room, (height, width)) for height in heights for width in widths)


def _rpp_tiles(sample: SampleInfo) -> tuple[Rectangle, ...]:
    height, width = _smallest(sample)
    rest, lower = width - 40, height - 72
    return (rest, 0, 40, 72), (40, 0, rest, 72), (0, 72, 40, lower), (0, 72, rest, lower)


def _shares(table: tuple[tuple[float, float], ...], sample: SampleInfo) -> tuple[int, ...]:
    return tuple(round(share * n) for share, n in zip(each(*table).value(sample), sample.region, strict=False))


def _any_anchor(rng: np.random.Generator, sample: SampleInfo) -> tuple[int, ...]:
    """Only a padded window may miss the picture."""
    beyond = 3 if sample.params["enable_padding"] else 0
    sides = zip(sample.params["shape"], sample.region, strict=False)
    return tuple(whole(1 - length - beyond, n - 1 + beyond).value(rng, sample) for length, n in sides)


CASES = (
    Case(
        20,
        "flip",
        group="geometric_augmentations",
        reference=moves.flip,
        params={"horizontal": each(1, 0, 1, 0), "vertical": each(0, 1, 1, 0)},
        fuzz={"horizontal": one_of(0, 1), "vertical": one_of(0, 1)},
        edges=Edges(long=[{"horizontal": 1, "vertical": 1}]),
        rpp=RppGolden({"horizontal": 1, "vertical": 0}),
        formats=SIGNED_TOO,
        tolerance=MOVED,
    ),
    Case(
        33,
        "crop_and_patch",
        group="geometric_augmentations",
        reference=moves.crop_and_patch,
        footprint=lambda *_, **__: 0.5,  # each output pixel comes from one of the two inputs
        sources=Sources(2),
        params={
            "crop_roi": PerSample(lambda sample: off_centre(sample.region, sample.number)),
            "patch_roi": PerSample(_patch),
        },
        fuzz={
            "crop_roi": Draw(lambda rng, sample: anywhere(rng, sample, sample.region)),
            "patch_roi": Draw(_any_patch),
        },
        rpp=RppGolden({"crop_roi": PerSample(_rpp_crop), "patch_roi": PerSample(_rpp_crop)}),
        formats=SIGNED_TOO,
        tolerance=MOVED,
    ),
    Case(
        35,
        "glitch",
        group="effects_augmentations",
        reference=moves.glitch,
        params={
            "rgb_offsets": each(((10, 7), (0, 0), (-5, 3)), ((-3, -8), (6, -1), (0, 4)), ((1, 0), (-17, 5), (9, -6)))
        },
        fuzz={"rgb_offsets": several(_ANY_OFFSET, _ANY_OFFSET, _ANY_OFFSET)},
        rpp=RppGolden({"rgb_offsets": ((10, 10), (0, 0), (5, 5))}),
        formats=Formats(RGB_LAYOUTS, more_depths=SIGNED_TOO.more_depths),
        tolerance=MOVED,
    ),
    Case(
        37,
        "crop",
        group="geometric_augmentations",
        reference=color.copy,
        params={"roi": PerSample(offset_crop)},
        fuzz={"roi": Draw(lambda rng, sample: anywhere(rng, sample, sample.shape))},
        rpp=RppGolden({"roi": PerSample(_rpp_crop)}),
        formats=SIGNED_TOO,
        tolerance=MOVED,
    ),
    Case(
        82,
        "ricap",
        group="effects_augmentations",
        reference=moves.ricap,
        footprint=moves.ricap_footprint,
        needs=("place", "batch"),
        params={
            "permuted_indices": PerSample(lambda s: tuple((s.place + step) % len(s.batch) for step in (1, 0, 2, 4))),
            "input_crop_region": PerSample(_tiles),
        },
        fuzz={"permuted_indices": several(*[_ANY_INDEX] * 4), "input_crop_region": shared(Draw(_any_tiles))},
        rpp=RppGolden(
            {
                "permuted_indices": PerSample(lambda sample: (sample.place,) * 4),
                "input_crop_region": PerSample(_rpp_tiles),
            },
            inputs="three_images_150x150_src1",
        ),
        formats=SIGNED_TOO,
        tolerance=MOVED,
    ),
    Case(
        92,
        "slice",
        group="geometric_augmentations",
        reference=moves.window,
        footprint=moves.window_footprint,
        params={
            "enable_padding": True,
            "shape": PerSample(lambda sample: tuple(max(side, 1) for side in _shares(_WINDOWS, sample))),
            "anchor": PerSample(lambda sample: _shares(_ANCHORS, sample)),
            "fill_value": each(77, 255, 140),
        },
        storage=Storage(units={"fill_value": Units.OUTPUT}, keeps_range=True),
        fuzz={
            "enable_padding": shared(one_of(False, True)),
            "shape": several(whole(1, lambda s: s.region[0] + 4), whole(1, lambda s: s.region[1] + 4)),
            "anchor": Draw(_any_anchor),
            "fill_value": whole(0, 255),
        },
        edges=Edges(
            [
                {"anchor": (0, 0), "shape": PerSample(lambda sample: sample.region[:2])},
                {"enable_padding": False, "anchor": _MIDDLE, "shape": (INT32_MAX,) * 2},
            ],
            long=[{"anchor": PerSample(lambda sample: tuple(max(side - 2, 0) for side in sample.region[:2]))}],
        ),
        rpp=RppGolden(
            {"anchor": (0, 0), "shape": PerSample(lambda sample: (sample.shape[0] // 2, sample.shape[1] // 2))}
        ),
        formats=SIGNED_TOO,
        tolerance=of_any_size(MOVED),
    ),
)
