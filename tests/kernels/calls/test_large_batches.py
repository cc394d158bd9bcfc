"""A large batch goes through an op's rule in columns. That changes no bit and no error, and takes no call a sample."""

import contextlib
import math
import sys

import numpy as np
import pytest

import augprim as ap
import shim
from augprim import debug
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.columns import Column, Each
from augprim.host.llvm import load_store

audio, nd, voxel, image = ap.audio, ap.nd, ap.voxel, ap.image
COUNT = 70
TURN = (0.9, 0.1, 0, 1, -0.1, 0.9, 0, 0, 0, 0.1, 1, 0)
CLIP, STEREO, FEATURES = (None,), (None, 2), (9, None)
VOLUME, PICTURE = (2, None, 5, None), (None, None, 3)


def drawn(low, high, *shape):
    return lambda rng, count: rng.integers(low, high, (count, *shape))


def picked(*values):
    return lambda rng, count: [values[index] for index in rng.integers(len(values), size=count)]


def row(op, *shapes, **parameters):
    """`None` in a shape differs between samples. A parameter may be a function that draws each sample's."""
    return pytest.param(op, shapes, parameters, id="-".join([op.__module__.split(".")[1], op.__name__, *parameters]))


ROWS = [
    row(audio.resample, STEREO, in_rate=picked(8, 9.5, 11), out_rate=9.5),
    row(audio.pre_emphasis_filter, CLIP, border_type=picked("zero", "reflect")),
    row(audio.down_mixing, STEREO),
    row(audio.slice, STEREO, anchor=drawn(-20, 30), shape=12, enable_padding=True, fill_value=3),
    row(audio.non_silent_region_detection, CLIP, window_length=8, reset_interval=8, cut_off_db=-3),
    row(audio.spectrogram, CLIP, nfft=8, window_length=8, window_step=picked(2, 3)),
    row(audio.mel_filter_bank, FEATURES, num_filter=3),
    row(audio.to_decibels, FEATURES),
    row(nd.tensor_add_tensor, FEATURES, CLIP),
    row(nd.concat, FEATURES, FEATURES, axis=picked(0, 1)),
    row(nd.transpose, FEATURES, perm=picked((0, 1), (1, 0))),
    row(nd.normalize, FEATURES, axis_mask=picked(1, 2)),
    row(voxel.flip_voxel, VOLUME, depth=drawn(0, 2), roi=picked((0, 1, 0, 3, 3, 4), (1, 0, 2, 3, 5, 2))),
    row(voxel.slice, VOLUME, anchor=drawn(-3, 9, 3), shape=(4, 3, 4), enable_padding=True, fill_value=drawn(0, 9)),
    row(voxel.z_score, VOLUME),
    row(voxel.gaussian_filter, VOLUME, std_dev=picked(0.5, 1)),
    row(voxel.warp_affine, VOLUME, affine=TURN),
    row(voxel.hq_resize, VOLUME, size=drawn(3, 9, 3)),
    row(image.tensor_mean, PICTURE, roi=picked((0, 0, 4, 4), (1, 2, 3, 2))),
    row(image.slice, PICTURE, anchor=drawn(-3, 3, 2), shape=(9, 9), enable_padding=True, fill_value=picked(0.0, -0.0)),
    row(image.erase, PICTURE, anchor_box_info=drawn(0, 9, 2, 4), colors=drawn(0, 9, 2, 3)),
    row(image.crop_and_patch, PICTURE, PICTURE, crop_roi=picked((0, 0, 2, 2), (1, 2, 2, 2)), patch_roi=(1, 1, 2, 2)),
    row(image.ricap, PICTURE, permuted_indices=drawn(0, COUNT, 4), input_crop_region=[(1, 1, 2, 3)] * 4),
]


def call_of(op, shapes, parameters, count=COUNT, sides=(5, 25)):
    rng, layout = np.random.default_rng(count), {VOLUME: "PLN2", PICTURE: "PKD3"}.get(shapes[0])
    lengths = rng.integers(*sides, count).tolist()
    batches = [
        ap.batch([rng.random([n if side is None else side for side in shape], np.float32) for n in lengths], layout)
        for shape in shapes
    ]
    given = {name: value(rng, count) if callable(value) else value for name, value in parameters.items()}

    def call():
        op._op._plans.clear()
        return op(*batches, **given)

    return call


def outcome(call):
    try:
        return [(each.shape, each.tobytes()) for each in call()]
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("sides", [(5, 25), (0, 4)], ids=["ragged", "tiny or empty"])
@pytest.mark.parametrize("back_end", [contextlib.nullcontext, debug.interpreted], ids=["host", "tables"])
@pytest.mark.parametrize(("op", "shapes", "parameters"), ROWS)
def test_columns_give_the_bits_and_errors_of_a_loop(op, shapes, parameters, back_end, sides, monkeypatch):
    call = call_of(op, shapes, parameters, sides=sides)
    with back_end():
        found = outcome(call)
        monkeypatch.setattr(columns, "MANY", COUNT + 1)
        assert found == outcome(call)
    assert isinstance(found, list) or not sides[0]


@pytest.mark.parametrize(("op", "shapes", "parameters"), ROWS)
def test_the_rule_is_not_called_for_each_sample(op, shapes, parameters):
    call, entered = call_of(op, shapes, parameters, count=1000), []
    call()
    sys.setprofile(lambda frame, event, _: event == "call" and entered.append(frame.f_code.co_name))
    try:
        call()
    finally:
        sys.setprofile(None)
    assert 0 < entered.count("rule") < 400


def test_rows_of_every_width_share_a_large_batch(monkeypatch):
    monkeypatch.setattr(load_store, "LEAST_STREAMED_BYTES", 0)
    rng = np.random.default_rng(0)
    arrays = [rng.random((2, 3, n), np.float32) for n in [*range(2, 90), *range(2040, 2060)]]
    rows = [array[:, :1] for array in arrays]
    for op, wanted in [
        (nd.tensor_add_tensor, np.add),
        (lambda a, b: nd.concat(a, b, axis=1), lambda a, b: np.concatenate((a, b), 1)),
    ]:
        for found, array, row in zip(op(ap.batch(arrays), ap.batch(rows)), arrays, rows, strict=True):
            np.testing.assert_array_equal(found, wanted(array, row))


@pytest.mark.skipif(not shim.AVAILABLE, reason="needs g++")
@pytest.mark.parametrize(("op", "shapes", "parameters"), ROWS)
def test_columns_give_the_bits_of_a_loop_on_the_shim(op, shapes, parameters, monkeypatch):
    call = call_of(op, shapes, parameters, sides=(5, 8))
    with debug.backend(shim.prepare):
        found = outcome(call)
        monkeypatch.setattr(columns, "MANY", COUNT + 1)
        assert isinstance(found, list) and found == outcome(call)


@pytest.mark.gpu
@pytest.mark.parametrize(("op", "shapes", "parameters"), ROWS)
def test_columns_give_the_bits_of_a_loop_on_a_gpu(op, shapes, parameters, monkeypatch):
    def on_gpu(*batches, **given):
        return op(*[batch.gpu() for batch in batches], **given).cpu()

    on_gpu._op = op._op
    found = outcome(call := call_of(on_gpu, shapes, parameters))
    monkeypatch.setattr(columns, "MANY", COUNT + 1)
    assert isinstance(found, list) and found == outcome(call)


@pytest.mark.parametrize(
    "rule",
    [
        lambda n, a: (7 - a) * 3 // 2 % 5 + -a,
        lambda n, a: math.ceil(a / 3) + math.floor(100 / (a + 99)) if a > 3 or not a else min(a, -5),
        lambda n, a: columns.clamped(a, -3, n),
        lambda n, a: {0: 5, 1: 6}[a % 2],
        lambda n, a: a * 2**40 * 2**40,  # which int64 cannot hold
    ],
)
def test_a_column_computes_as_python_does(rule):
    values = list(range(-40, 40))
    found = columns.one_by_one(columns.apply(rule, len(values), [Each(values)]))
    assert sorted(found) == [(n, rule(n, value)) for n, value in enumerate(values)]


def test_an_error_is_that_of_the_first_sample():
    def rule(sample, value):
        if value < 10 or value > 40:
            raise ValueError(f"sample {sample}")
        return value

    with pytest.raises(ValueError, match=r"^sample 21$"):
        columns.apply(rule, 99, [Each([*range(20, 70), *range(49)])])
    assert type(columns.apply(rule, 40, [Each([20, 30] * 20)])[0][1]) is Column
