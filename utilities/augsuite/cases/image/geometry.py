"""Resizing and warping cases."""

from augsuite.cases import Case, PerSample, Sample, each
from augsuite.cases.image.common import INTERPOLATED, interpolations
from augsuite.references.image import resampling, warps

# Enlarged, reduced, and one axis of each.
_THUMBNAIL_SCALES = ((1.45, 1.3), (0.42, 0.6), (1.2, 0.37))


def _target_size(sample: Sample) -> tuple[int, int]:
    """A network's input size for a photograph; for a thumbnail, scales that keep its golden small."""
    height, width, _ = sample.shape
    if min(height, width) >= 128:
        return 224, 224
    down, across = _THUMBNAIL_SCALES[sample.number % len(_THUMBNAIL_SCALES)]
    return max(1, round(height * down)), max(1, round(width * across))


def _half_size(sample: Sample) -> tuple[int, int]:
    return sample.shape[0] // 2, sample.shape[1] // 2


def _top_left_quarter(sample: Sample) -> tuple[int, int, int, int]:
    return 0, 0, sample.shape[1] // 2, sample.shape[0] // 2


CASES = (
    Case(
        21,
        "resize",
        group="geometric_augmentations",
        reference=resampling.resize,
        footprint=resampling.resize_footprint,
        params={"size": PerSample(_target_size)},
        # RPP's own case scales by 1.
        rpp_params={"size": PerSample(_half_size), "roi": PerSample(_top_left_quarter), "rpp_compat": True},
        subvariants=interpolations("nearest", "bilinear", "bicubic", "lanczos", "triangular", "gaussian"),
        tolerance=INTERPOLATED,
    ),
    Case(
        23,
        "rotate",
        group="geometric_augmentations",
        reference=warps.rotate,
        footprint=warps.rotate_footprint,
        params={"angle": each(50, -17.5, 203)},
        rpp_params={"angle": 50, "rpp_compat": True},
        subvariants=interpolations("nearest", "bilinear"),
        tolerance=INTERPOLATED,
    ),
)
