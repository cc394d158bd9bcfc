"""Samples on both sides of 2 GiB, where a 32-bit offset wraps. Only their last rows are written, so they cost little.

With the argument "all", calls that read or write a whole one are made too.
"""

import math
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "support"))

import numpy as np
import pytest

import augprim as ap
import seeded_calls

RNG = np.random.default_rng(0)


def sparse(shape, dtype="u1"):
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return seeded_calls.between_guard_pages(size)[-size:].view(dtype).reshape(shape)


def with_a_corner(height, width, layout):
    """An image, the `roi` of its last pixels, and a copy of those."""
    image = sparse((height, width, 3) if layout == "PKD3" else (int(layout[-1]), height, width))
    h, w = min(height, 40), min(width, 70)
    corner = image[-h:, -w:] if layout == "PKD3" else image[:, -h:, -w:]
    corner[...] = RNG.integers(1, 256, corner.shape)
    return ap.as_batch([image], layout), (width - w, height - h, w, h), ap.batch([corner], layout)


def same(got, wanted):
    np.testing.assert_array_equal(got.tensors[0], wanted.tensors[0])


MAPS = [("brightness", {"alpha": 1.5}), ("flip", {"horizontal": True, "vertical": True}), ("tensor_sum", {})]
GATHERS = [
    ("rotate", {"angle": 30}),
    ("resize", {"size": (9, 100)}),
    ("resize", {"size": (9, 100), "interpolation": "bicubic"}),
    ("resize", {"size": (9, 100), "interpolation": "lanczos"}),
    ("box_filter", {"kernel_size": 3}),
    ("median_filter", {"kernel_size": 3}),
]


def corners():
    for height, width, layout in [(46340, 15447, "PKD3"), (1, 2**31 - 1, "PLN1"), (2**31 - 1, 1, "PLN1")]:
        print("just under 2 GiB:", height, width, layout, flush=True)
        image, roi, corner = with_a_corner(height, width, layout)
        for name, values in MAPS + GATHERS:
            same(getattr(ap.image, name)(image, roi=roi, **values), getattr(ap.image, name)(corner, **values))
        x, y, w, h = roi
        if max(x, y) < 2**24:  # a coordinate is a float32
            rows, columns = np.mgrid[y : y + h, x : x + w]
            same(ap.image.remap(image, row_remap_table=rows, col_remap_table=columns), corner)
        far = np.array([[2.0**31, 2.0**31 - 128, 2.0**32, np.nan] * 8], np.float32)
        for rows, columns in [(far, 0 * far), (0 * far, far)]:
            assert not ap.image.remap(image, row_remap_table=rows, col_remap_table=columns).tensors[0][..., -1].any()
        for interpolation in ("nearest", "bilinear", "bicubic") * (max(x, y) < 2**24):
            assert ap.image.resize(image, size=(3, 70), interpolation=interpolation).tensors[0].size in (210, 630)
    for layout in ("PKD3", "PLN3"):
        print("over 4 GiB:", layout, flush=True)
        image, roi, corner = with_a_corner(40000, 40001, layout)
        for name, values in MAPS:
            same(getattr(ap.image, name)(image, roi=roi, **values), getattr(ap.image, name)(corner, **values))
        for name, values in GATHERS:
            with pytest.raises(ValueError, match=r"src is too large.*2 GiB"):
                getattr(ap.image, name)(image, roi=roi, **values)


def arrays():
    print("a volume, a clip and an array over 4 GiB", flush=True)
    volume = sparse((1, 1100, 1000, 1000), "f4")
    volume[0, -2:, -3:, -40:] = last = RNG.random((2, 3, 40), np.float32)
    np.testing.assert_array_equal(ap.voxel.add_scalar(volume, add=1, roi=(960, 997, 1098, 40, 3, 2))[0], last + 1)
    np.testing.assert_array_equal(ap.voxel.slice(volume, anchor=(1098, 997, 960), shape=(2, 3, 40))[0], last)
    clip = volume.reshape(-1)
    np.testing.assert_array_equal(ap.audio.slice(clip, anchor=clip.size - 40, shape=40), last[-1, -1])
    first, second = ap.audio.spectrogram(clip, window_step=clip.size - 5).T
    assert not first.any() and second.any()


def too_wide():
    print("a side of 2^31", flush=True)
    with pytest.raises(ValueError, match="src is too large"):
        ap.image.brightness(sparse((1, 1, 2**31)))
    table = sparse((1, 2**31), "f4")
    with pytest.raises(ValueError, match=r"row_remap_table.*a side"):
        ap.image.remap(np.ones((1, 4, 4), np.uint8), row_remap_table=table, col_remap_table=table)


def whole():
    image, (x, y, _, _), corner = with_a_corner(27000, 27001, "PKD3")
    print("whole samples over 2 GiB", flush=True)
    same(ap.image.tensor_sum(image), ap.image.tensor_sum(corner))
    out = ap.as_batch([sparse((27000, 27001, 3))], "PKD3")
    same(ap.image.brightness(image, alpha=2, out=out).slice[y:, x:], ap.image.brightness(corner, alpha=2))
    same(ap.image.flip(image, vertical=True, out=out).slice[39::-1, x:], corner)
    for interpolation in ("nearest", "bicubic", "lanczos"):
        print("a result over 2 GiB:", interpolation, flush=True)
        flat = ap.batch([np.full((5, 5, 3), level := len(interpolation) + ord(interpolation[0]), np.uint8)], "PKD3")
        made = ap.image.resize(flat, size=(27000, 27001), interpolation=interpolation, out=out).tensors[0]
        assert made.min() == made.max() == level
    print("transposing over 2 GiB", flush=True)
    turned = ap.nd.transpose(image.tensors[0], perm=(1, 0, 2), out=out.tensors[0].reshape(27001, 27000, 3))
    np.testing.assert_array_equal(turned[x:, y:], corner.tensors[0].transpose(1, 0, 2))


if __name__ == "__main__":
    for check in [corners, arrays, too_wide] + [whole] * (sys.argv[1:] == ["all"]):
        check()
