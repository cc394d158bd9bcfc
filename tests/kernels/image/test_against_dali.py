"""`hq_resize` against DALI's CPU resize on random calls. With `-s` it prints the largest differences."""

import numpy as np
import pytest

import augprim as ap

dali = pytest.importorskip("nvidia.dali", reason="needs nvidia-dali-cuda120, which runs without a GPU")

TYPES = {"nearest": "NN", "linear": "LINEAR", "cubic": "CUBIC", "lanczos": "LANCZOS3", "gaussian": "GAUSSIAN"}
FILTERS = [*((name, name) for name in TYPES), ("lanczos", "linear"), ("gaussian", "cubic")]
MODES = ["default", "stretch", "not_larger", "not_smaller"]
CALLS = 60
FLOAT_LIMIT = 2e-4 * 255


def draw(rng, rank, filters):
    """Sizes and regions are fractional, which keeps clear of the ties that DALI leaves to its float32 positions."""
    nearest, longest = "nearest" in filters, 89 if rank == 2 else 23
    extents = rng.integers(1, longest + 1, rank)
    size = rng.uniform(1, longest, rank).astype(np.float32)
    keywords = {"mode": str(rng.choice(MODES)), "antialias": bool(rng.random() < 0.7)}
    keywords["max_size"] = (rng.uniform(0.7, 1.5, rank) * longest).astype(np.float32).tolist()
    ends = None
    # The middle of a whole sample is a tie, which shows where a filter ends above zero.
    if nearest or "gaussian" in filters or rng.random() < 0.5:
        # DALI's nearest reads outside the row where the region overhangs, as rounding the size up can make it.
        margin = -0.2 if nearest else 0.15
        ends = (rng.uniform([[-margin], [0.6]], [[0.4], [1 + margin]], (2, rank)) * extents).astype(np.float32)
    # Stretching leaves an axis at the scale 1: a tie between two filters.
    if rng.random() < 0.3 and (keywords["mode"] != "stretch" or filters[0] == filters[1]):
        size[rng.integers(rank)] = 0
    keywords["subpixel_scale"] = not nearest and (ends is None or bool(rng.random() < 0.7))
    if ends is not None:
        # DALI drops the flip of an axis whose size is derived.
        ends = np.where((rng.random(rank) < 0.3) & (size > 0), ends[::-1], ends)
    return rng.integers(0, 256, (*extents, 3), np.uint8), {"size": size.tolist(), **keywords}, ends


def from_dali(sample, keywords, ends, filters):
    shrinking, other = (getattr(dali.types, f"INTERP_{TYPES[name]}") for name in filters)
    keywords = keywords | {"min_filter": shrinking, "mag_filter": other}
    if ends is not None:
        keywords |= {"roi_start": ends[0].tolist(), "roi_end": ends[1].tolist()}
    with (pipeline := dali.Pipeline(1, 1, None, prefetch_queue_depth=1)):
        source = dali.fn.external_source(lambda: [sample], layout="DHWC"[-sample.ndim :])
        pipeline.set_outputs(
            *(dali.fn.resize(source, dtype=t, **keywords) for t in (dali.types.UINT8, dali.types.FLOAT))
        )
    return [np.array(result[0]) for result in pipeline.run()]


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("filters", FILTERS, ids="-".join)
def test_hq_resize_agrees_with_dali(rank, filters):
    rng, op = np.random.default_rng([rank, FILTERS.index(filters)]), (ap.image if rank == 2 else ap.voxel).hq_resize
    largest, differing, values = np.zeros(2), 0, 0
    for _ in range(CALLS):
        sample, keywords, ends = draw(rng, rank, filters)
        theirs = from_dali(sample, keywords, ends, filters)
        if ends is not None:
            low, high = ends[:, ::-1].astype(np.float64)
            keywords["roi"] = (*low, *(high - low))
        keywords |= {"min_interpolation": filters[0], "mag_interpolation": filters[1]}
        levels, floats = (op(ap.batch([sample], "PKD3"), dtype=depth, **keywords).tensors[0] for depth in ("U8", "F32"))
        assert levels.shape == theirs[0].shape, keywords
        errors = np.abs(levels.astype(int) - theirs[0]).max(), np.abs(floats * 255.0 - theirs[1]).max()
        assert errors[0] <= 1 and errors[1] <= FLOAT_LIMIT, (sample.shape, keywords)
        largest = np.maximum(largest, errors)
        differing, values = differing + np.count_nonzero(levels != theirs[0]), values + levels.size
    print(f"{rank}-D {filters}: U8 {largest[0]:.0f} in {differing / values:.2%} of the values, F32 {largest[1]:.4f}")
