"""Bytes are resized on tensor cores, with a code path for each alignment and size of window."""

import dataclasses

import numpy as np
import pytest

import augprim as ap
import seeded_calls
from augprim import debug
from augprim.batches.formats import Format
from augprim.compiler.kernel.resize_filters import Filter, cubic
from augprim.cuda.launch.launches import tables_of
from augprim.cuda.source.launchable import Grid
from augprim.cuda.tiles import shared_memory
from cuda_runners import pictures

# Rows of whole words and of odd length. The windows take from one product to nine, and the last two suit none.
SHAPES = [
    ((40, 72), (90, 130)),
    ((70, 136), (35, 68)),
    ((71, 139), (35, 69)),
    ((130, 200), (40, 21)),
    ((131, 203), (27, 30)),
    ((160, 96), (33, 12)),
    ((200, 264), (19, 17)),
    ((9, 700), (9, 5)),
    ((600, 8), (3, 8)),
]
SIZES = [size for _, size in SHAPES]


def resized(runner, images, sizes, layout, interpolation):
    shapes = Format(layout, images.dtype).shapes(np.array(sizes))
    out = seeded_calls.guarded([np.full(shape, 77, images.dtype) for shape in shapes], layout, 1)
    keywords = {"size": sizes, "interpolation": interpolation, "layout": layout}
    runner(lambda sources, out: ap.image.resize(*sources, **keywords, out=out), [images], out)
    return [np.array(sample) for sample in out]


@pytest.mark.parametrize(
    ("layout", "depth", "interpolation"),
    [("PKD3", "U8", "lanczos"), ("PLN1", "I8", "triangular"), ("PLN3", "U8", "bicubic")],
)
def test_all_but_near_ties_round_as_in_floats(runner, layout, depth, interpolation):
    images = pictures([shape for shape, _ in SHAPES], layout, depth)
    with debug.interpreted():
        expected = ap.image.resize(images, size=SIZES, interpolation=interpolation)
    results = resized(runner, images, SIZES, layout, interpolation)
    errors = np.concatenate([(got.astype(int) - wanted).ravel() for got, wanted in zip(results, expected, strict=True)])
    assert np.abs(errors).max() <= 1
    assert np.count_nonzero(errors) < errors.size / 64  # the sums down are rounded to a 64th of a level


def test_the_bits_depend_neither_on_the_layout_nor_on_the_batch(runner):
    images = pictures([shape for shape, _ in SHAPES], seed=1)
    packed = resized(runner, images, SIZES, "PKD3", "lanczos")
    for picture, size, wanted in zip(images, SIZES, packed, strict=True):
        planes = seeded_calls.guarded([np.ascontiguousarray(picture.transpose(2, 0, 1))], "PLN3", 1)
        np.testing.assert_array_equal(resized(runner, planes, [size], "PKD3", "lanczos")[0], wanted)


@pytest.mark.parametrize("layout", ["PKD3", "PLN1"])
def test_tiles_fit_shared_memory_at_any_scale(layout):
    inputs, outputs = np.exp(np.random.default_rng(2).uniform(0, 9, (2, 5000, 2))).astype(int)

    def prepare(kernel, work, device):
        work = dataclasses.replace(
            work.pick(np.zeros(len(inputs), int)), axes=Filter(2, cubic).axes(inputs, outputs, inputs - 1)
        )
        work.target["width"], work.target["height"] = outputs.T
        sizes.extend(Grid(*each.passes["run"]).shared_bytes for _, each in tables_of(kernel, work, 1))
        return lambda *arguments: None

    sizes, images = [], pictures([(8, 8)], layout)
    with debug.backend(prepare):
        ap.image.resize(images, size=(4, 4), interpolation="bicubic")
    assert len(sizes) == (3 if layout == "PKD3" else 2) and max(sizes) <= shared_memory.SHARED_LIMIT


def test_flat_pictures_stay_flat(runner):
    levels = [0, 255, 1, 254, 128, 255, 127, 255, 255]
    flat = [np.full((*shape, 3), level, np.uint8) for (shape, _), level in zip(SHAPES, levels, strict=True)]
    results = resized(runner, seeded_calls.guarded(flat, "PKD3", 0), SIZES, "PKD3", "lanczos")
    assert [np.unique(result).tolist() for result in results] == [[level] for level in levels]
