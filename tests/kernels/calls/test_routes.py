"""Generated code lays calls out as the NumPy planners do, and refuses whatever they refuse."""

import functools
import itertools
import sys

import numpy as np
import pytest

import augprim as ap
from augprim import backends, debug
from augprim.batches import storage
from augprim.batches.formats import U8, Format
from augprim.calls import regions
from augprim.calls.ops.image import ImageOp
from augprim.calls.ops.image_rectangles import RectanglesOp
from augprim.compiler.kernel.work import VIEW, Work, even_part, rectangles
from augprim.host.launch import tiling
from augprim.host.launch.tile_function import RAW_BYTES

FILTERS = ("nearest", "bilinear", "bicubic", "lanczos", "triangular", "gaussian")
HQ_FILTERS = ("nearest", "linear", "cubic", "lanczos", "gaussian")


def pick(rng, *options):
    return options[rng.integers(len(options))]


def pictures(rng, count, layout="PKD3", dtype="uint8"):
    sizes = rng.integers(4, 60, (pick(rng, 1, count, count), 2))
    shapes = Format(layout, U8).shapes(np.broadcast_to(sizes, (count, 2)))
    return ap.batch([rng.integers(0, 200, shape).astype(dtype) for shape in shapes], layout)


def spelled(rng, rows):
    """Give the first row for all samples or one row for each, in one of the ways that callers do."""
    table = rows[0] if rng.random() < 0.4 else rows
    if not table.ndim:
        return pick(rng, table, table.item())
    return pick(rng, table.tolist(), table, tuple(table.tolist()), list(table) if table.ndim == 1 else table)


def drawn_call(rng):
    count = int(rng.integers(1, 5))
    batch = pictures(rng, count, pick(rng, "PKD3", "PLN3", "PLN1"), pick(rng, "uint8", "float32"))
    roi = pick(rng, None, np.hstack([rng.integers(0, 3, (count, 2)), rng.integers(0, 22, (count, 2))]))
    size = spelled(rng, rng.integers(0, 90, (count, 2)))
    given = {"roi": None if roi is None else spelled(rng, roi)}
    if batch.layout != "PLN1":
        given["layout"] = pick(rng, None, "PKD3", "PLN3")
    name = pick(rng, "copy", "rotate", "resize_crop_mirror", "hq_resize", "hq_resize")
    if name == "rotate":
        given |= {"angle": 10, "size": pick(rng, None, size)}
    elif name == "resize_crop_mirror":
        given |= {"size": size, "mirror": spelled(rng, rng.random(count) < 0.5)}
        given |= {"interpolation": pick(rng, *FILTERS), "rpp_compat": pick(rng, False, True)}
    elif name == "hq_resize":
        extents = rng.uniform(0, 90, (count, 2)).round(pick(rng, 0, 3)) * (rng.random((count, 2)) < 0.8)
        if rng.random() < 0.3:
            given[pick(rng, "resize_shorter", "resize_longer")] = spelled(rng, extents[:, 0])
        else:
            given["size"] = pick(rng, spelled(rng, extents), spelled(rng, extents), (None, 31))
            given["mode"] = pick(rng, "default", "stretch", "not_larger", "not_smaller")
        given |= {"roi": pick(rng, None, spelled(rng, rng.uniform(-70, 70, (count, 4))))}
        given |= {"max_size": pick(rng, None, 40.5), "interpolation": pick(rng, *HQ_FILTERS)}
        given |= {"mag_interpolation": pick(rng, None, "cubic")}
        given |= {"antialias": pick(rng, True, False), "subpixel_scale": pick(rng, True, False)}
    op = getattr(ap.image, name)._op
    op = getattr(op, "_on_black", op)
    defaults = {parameter.name: parameter.default for parameter in op.parameters}
    return op, batch, tuple(given.get(name, defaults.get(name)) for name in op.settings)


def test_generated_geometry_is_the_planners_to_the_bit():
    rng, taken, refused = np.random.default_rng(0), 0, 0
    for trial in range(600):
        op, batch, settings = drawn_call(rng)
        found = op.routed((batch,), settings, None)
        try:
            output, parts = op.plan_work(*op.unpacked((batch,), settings, None))
        except ValueError:
            assert found is None, trial
            refused += 1
            continue
        assert found is not None, (trial, settings)
        geometry, taken = found[1], taken + 1
        assert (geometry.output.key, geometry.output.high) == (output.key, output.high), trial
        assert dict(geometry.parts) == {variant: work.records().tobytes() for variant, work in parts if len(work)}, (
            trial
        )
        for variant, work in (part for part in parts if len(part[1])):
            flattened, *_ = tiling.cutter()(
                backends.host_launcher(variant.flattening)._recipe, work.records().tobytes(), None
            )
            assert flattened == variant.flattening.work(work).records().tobytes(), trial
    assert taken > 300 and refused > 30


def test_tiles_are_even_rectangles_of_each_piece():
    rng = np.random.default_rng(1)
    for _ in range(50):
        views = np.zeros(rng.integers(1, 5), VIEW)
        width, height = views["width"], views["height"] = rng.integers(1, 3000, (2, len(views)))
        costs, hints = rng.uniform(2, 200, len(views)), tiling.TileHints(0, pick(rng, None, 256), pick(rng, 1, 16))
        pieces = Work(np.arange(len(views)), views, ()).records().tobytes()
        _, tiles, threads, _ = tiling.cutter()(tiling.recipe(hints, [RAW_BYTES]), pieces, costs.tobytes())
        tiles = np.frombuffer(tiles, np.int64).reshape(-1, 5)
        firsts = tiles[(tiles[:, 1] == 0) & (tiles[:, 3] == 0)]
        assert np.array_equal(tiles, rectangles(width, height, firsts[:, 2], firsts[:, 4]))
        assert ((firsts[:, 4] % hints.row_step == 0) | (firsts[:, 4] == height)).all()
        assert hints.widest is None or (firsts[:, 2] <= even_part(width, hints.widest, 64)).all()
        assert threads == tiling.threads_for(len(tiles), (costs * width * height).sum())


@ap.define
def halved(src, *, share=0.5):
    return src * share


@ap.define
def scaled(src, *, size: str = "half", mirror: bool = False):
    return src * (0.5 if size == "half" else 0.25) + (9 if mirror else 0)


@ap.fuse
def chain(batch, roi):
    return ap.image.flip(ap.image.crop(ap.image.blend(batch, batch, alpha=0.3), roi=roi), horizontal=True)


class Tensor:
    """Another library's array on the host."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def pair(picture):
    return ap.as_batch([picture, picture[1:].copy()], "PKD3")


TABLE = np.arange(256, dtype=np.uint8)[::-1]
NOISE = np.random.default_rng(0).integers(0, 256, (255, 255, 3), np.uint8)
CALLS = {
    "pixels": lambda a, roi: ap.image.brightness(a, alpha=1.2, beta=3, roi=roi),
    "two inputs": lambda a, roi: ap.image.blend(a, a[::-1], alpha=0.3, roi=roi),
    "one channel": lambda a, roi: ap.image.flip(a[..., 0], vertical=True, roi=roi),
    "labels": lambda a, roi: ap.image.crop(a[..., 0].astype(np.int64), roi=roi),
    "out": lambda a, roi: ap.image.resize(a, size=(9, 7), roi=roi, out=np.empty((9, 7, 3), np.uint8)),
    "warp": lambda a, roi: ap.image.rotate(a, angle=9, roi=roi, fill_value=(1, 2, 3), interpolation="nearest"),
    "tensors": lambda a, roi: ap.image.blend(Tensor(a), Tensor(~a), alpha=0.3, roi=roi),
    "defined": lambda a, roi: halved(a, roi=roi),
    "options of those names": lambda a, roi: scaled(a, size="quarter", mirror=True, roi=roi),
    "table": lambda a, roi: ap.image.lut(pair(a), lut=TABLE, roi=roi).stack(),
    "maps": lambda a, roi: ap.image.remap(
        a, row_remap_table=a[2:, :, 0] / 20, col_remap_table=a[2:, :, 1] / 20, roi=roi
    ),
    "plain table": lambda a, roi: ap.image.lut(a, lut=TABLE.copy(), roi=roi),
    "plain maps": lambda a, roi: ap.image.remap(
        a, row_remap_table=np.float32(a[2:, :, 0] / 20), col_remap_table=np.float32(a[2:, :, 1] / 20), roi=roi
    ),
    "frame": lambda a, roi: ap.image.yuv_to_rgb_cubic_v(a[:18, :34, 0], roi=(roi[0] * 2, 2 + roi[0] // 2 * 2, 12, 4)),
    "pixelate": lambda a, roi: ap.image.pixelate(np.float32(a), pixelation_percentage=roi[0] * 17.3, roi=roi),
    "pixelate a batch": lambda a, roi: ap.image.pixelate(pair(a), pixelation_percentage=[30, 71], roi=roi).stack(),
    "patch": lambda a, roi: ap.image.crop_and_patch(a, ~a, crop_roi=(0, 1, 5, 6), patch_roi=(4, 3, 5, 6), roi=roi),
    "mosaic": lambda a, roi: ap.image.ricap(
        pair(a), permuted_indices=[(1, 0, 0, 1), (0, 1, 1, 1)], input_crop_region=[(roi[0], 1, 4, 5)] * 4, roi=roi
    ).stack(),
    "noise": lambda a, roi: ap.image.random_erase(a, anchor_box_info=(3, 1, 9, 8), noise_buffer=NOISE, roi=roi),
    "sum": lambda a, roi: ap.image.tensor_sum(np.float32(a / 7), roi=np.array(roi), out=np.empty(4, np.float32)),
    "deviation": lambda a, roi: ap.image.tensor_stddev(a[::-1], mean=np.float32([9, 8, 7, 6]), roi=roi),
    "least of a batch": lambda a, roi: ap.image.tensor_min(pair(a), roi=roi).stack(),
    "histogram": lambda a, roi: ap.image.histogram_equalize(a, roi=roi, layout="PLN3"),
    "hq_resize": lambda a, roi: ap.image.hq_resize(a, (5, 6), roi=roi),
    "fused on one": lambda a, roi: chain(ap.as_batch([a], "PKD3"), roi).stack(),
    "fused": lambda a, roi: chain(pair(a), roi).stack(),
}


@pytest.mark.parametrize("name", CALLS)
def test_new_shapes_need_no_planner_and_give_its_results(name, monkeypatch):
    rng = np.random.default_rng(2)
    given = [(rng.integers(0, 256, (20 + n, 40 - n, 3), np.uint8), (n, 2, 12 + n, 13)) for n in range(5)]
    with debug.backend(backends.native):
        expected = [CALLS[name](*each) for each in given]
    CALLS[name](*given[0])
    for planner in (ImageOp, type(ap.image.hq_resize._op)):
        monkeypatch.setattr(planner, "plan_work", None)
    monkeypatch.setattr(regions, "regions", None)
    for each, wanted in zip(given, expected, strict=True):
        np.testing.assert_array_equal(CALLS[name](*each), wanted, strict=True)


def test_boxes_on_a_plain_array_are_the_planners(monkeypatch):
    rng, calls = np.random.default_rng(3), []
    for _ in range(120):
        layout, dtype = pick(rng, ("PKD3", "uint8"), ("PLN3", "float32"), ("PLN1", "int8"), ("PKD3", "int32"))
        (picture,), count = pictures(rng, 1, layout, dtype), rng.integers(0, 4)
        picture = picture[0] if layout == "PLN1" else picture
        given = {"anchor_box_info": pick(rng, list, np.array)(rng.integers(-9, 60, (count, 4)).tolist())}
        if rng.random() < 0.7:
            given["colors"] = (
                rng.uniform(0, 120, (count, 1 if layout == "PLN1" else 3)).round(dtype != "int32").tolist()
            )
        given |= {"roi": pick(rng, None, (1, 2, 3, 2), [(2, 0, 2, 4)])}
        given |= {"layout": "PLN3", "dtype": "F32"} if dtype == "uint8" and rng.random() < 0.5 else {}
        calls.append(
            functools.partial(ap.image.erase if "colors" in given else ap.image.grid_dropout, picture, **given)
        )
    with debug.backend(backends.native):
        expected = [call() for call in calls]
    monkeypatch.setattr(RectanglesOp, "plan", None)
    for call, wanted in zip(calls, expected, strict=True):
        np.testing.assert_array_equal(call(), wanted, strict=True)


@pytest.mark.parametrize(
    ("boxes", "colors"),
    [
        ([(0, 0, 1.0, 1)], [(1, 2, 3)]),
        ([(0, 0, 2**31, 1)], [(1, 2, 3)]),
        ([(9, 9, 9, 9)], [(1, 2, 256)]),
        ([], [(1, 2, 3)]),
    ],
)
def test_wrong_boxes_and_colors_are_refused(boxes, colors):
    with pytest.raises((ValueError, TypeError), match=r"anchor_box_info|colors"):
        ap.image.erase(PICTURE, anchor_box_info=boxes, colors=colors)


def outcome(call):
    try:
        result = call()
    except (ValueError, TypeError) as error:
        return repr(error)
    return result.shape, result.dtype, result.tobytes()


def check_against_the_planner(call):
    with debug.backend(backends.native):
        expected = outcome(call)
    # The first call of a kind, and of a form of its kernel, takes another way than the next.
    assert [outcome(call), outcome(call)] == [expected] * 2, call
    return isinstance(expected, tuple)


def test_windows_of_a_plain_array_are_the_planners():
    rng, taken = np.random.default_rng(4), 0
    for _ in range(400):
        layout, dtype = pick(rng, ("PKD3", "uint8"), ("PLN3", "float32"), ("PLN1", "int32"))
        (picture,) = pictures(rng, 1, layout, dtype)
        anchor = pick(rng, *[rng.integers(-29, 30, 2).tolist()] * 6, (-(2**31) + 1, 2**31 - 1), (2**31, 0), (1.0, 1))
        given = {"anchor": anchor, "shape": pick(rng, tuple, tuple, np.array)(rng.integers(0, 90, 2).tolist())}
        given |= {"enable_padding": pick(rng, False, True, True, True), "roi": pick(rng, None, (1, 2, 3, 2))}
        given |= {"fill_value": pick(rng, 0, 0.0, -0.0, 7.5, np.float32(9), 256, np.nan, [3])}
        given |= {"layout": "PLN3", "dtype": "F32"} if dtype == "uint8" and rng.random() < 0.3 else {}
        picture = picture[0] if layout == "PLN1" else pick(rng, picture, picture, picture[:, ::-1])
        taken += check_against_the_planner(functools.partial(ap.image.slice, picture, **given))
    assert 150 < taken < 350


def test_patches_of_a_plain_array_are_the_planners():
    rng, taken = np.random.default_rng(7), 0
    for _ in range(300):
        layout, dtype = pick(rng, ("PKD3", "uint8"), ("PLN3", "float32"), ("PLN1", "int32"))
        (picture,), extents = pictures(rng, 1, layout, dtype), rng.integers(0, 15, 2).tolist()
        given = {"crop_roi": [*rng.integers(0, 15, 2).tolist(), *extents], "roi": pick(rng, None, None, (1, 0, 20, 19))}
        given["patch_roi"] = (*rng.integers(-1, 15, 2), *pick(rng, *[extents] * 8, extents[::-1]))
        given |= {"layout": "PLN3", "dtype": "F32"} if dtype == "uint8" and rng.random() < 0.3 else {}
        other = pick(rng, picture + 1, (picture + 1)[:, ::-1])
        taken += check_against_the_planner(functools.partial(ap.image.crop_and_patch, picture, other, **given))
    assert 60 < taken < 240


NUMBERS = [0, 1, 2, 3, -1, 0.5, 1.0, -0.0, True, 2**24 + 1, 2**53 + 1, 10**400, 1e39, np.nan, np.inf, None, "1"]
NUMBERS += [np.float32(0.3), np.float64(0.7), np.int64(1), np.uint8(2), np.bool_(True), np.array(1)]


@pytest.mark.parametrize("number", NUMBERS, ids=lambda number: repr(number)[:20])
def test_generated_code_takes_the_numbers_that_python_takes(number, monkeypatch):
    picture = np.random.default_rng(5).random((4, 5, 3), np.float32)
    calls = [
        functools.partial(op, picture, **{name: value}, **others)
        for op, name, others in [
            (ap.image.blend, "alpha", {"src2": picture * 2}),
            (ap.image.flip, "vertical", {}),
            (ap.image.channel_permute, "permutation", {}),
            (ap.image.crop_mirror_normalize, "multiplier", {"offset": 0}),
        ]
        for value in (number, [number], (1, number, 0), [number, 1], [(number, 1, 0)], ())
    ]
    routed = [(outcome(call), outcome(call)) for call in calls]
    monkeypatch.setattr(ImageOp, "shared_packer", lambda *_: lambda values: 0)
    with debug.backend(backends.native):
        assert routed == [(outcome(call),) * 2 for call in calls]


def test_a_known_kind_of_call_is_not_taken_for_another():
    rng = np.random.default_rng(6)
    shapes = [(h, 5, c) for h in (1, 2, 3, 5, 32, 33, 40) for c in (1, 3, 4, 40)] + [
        (5, 3),
        (0, 5, 3),
        (2, 5, 5, 3),
        (3,),
    ]
    for shape in shapes * 2:
        for dtype in ("u1", "<u2", ">u2"):
            picture = rng.integers(0, 99, shape).astype(dtype)
            check_against_the_planner(functools.partial(ap.image.flip, picture, horizontal=True))
    for size in (3, 3.0, np.int64(5), 5, True, [3], 3):
        check_against_the_planner(functools.partial(ap.image.box_filter, NOISE[:9], kernel_size=size))
    for other in (NOISE[:9], NOISE[:8], NOISE[:9].view(np.int8), NOISE[:9, :, 0], None):
        check_against_the_planner(functools.partial(ap.image.blend, NOISE[:9], other, alpha=0.5))
    for table in (TABLE, TABLE[1:], np.tile(TABLE, 2), TABLE[None], TABLE.view(np.int8), np.int32(TABLE), None):
        check_against_the_planner(functools.partial(ap.image.lut, NOISE[:9], lut=table))
    for fill_value in ((1, 2, 3), None, 4, (1, 2, 300)):
        check_against_the_planner(functools.partial(ap.image.rotate, NOISE[:9], angle=9, fill_value=fill_value))
    for mean in (None, np.ones(4, np.float32), np.ones(3, np.float32), np.ones(4), None):
        check_against_the_planner(functools.partial(ap.image.tensor_stddev, NOISE[:9], mean=mean))
    for rows, columns, roi in itertools.product((6, 7), (4, 5), (None, (2, 2, 2, 2), (1, 0, 2, 2), (0, 2, 2, 4))):
        check_against_the_planner(functools.partial(ap.image.yuv_to_rgb, NOISE[:rows, :columns, 0], roi=roi))


def test_a_large_plain_result_is_aligned():
    picture = np.zeros((storage.LEAST_ALIGNED // 1024, 1024), np.uint8)
    assert all(ap.image.bitwise_not(picture).ctypes.data % 64 == 0 for _ in range(3))


def read_only(array):
    array.flags.writeable = False
    return array


MEMORY = np.zeros(400, np.uint8)
PICTURE = MEMORY[:192].reshape(8, 8, 3)
WRONG = [
    *({"roi": roi} for roi in [(0, 0, 9, 8), (1, 0, 8, 8), (0, 1, 8, 8), (-1, 0, 4, 4), (0, 0, 0, 4), (0, 0, 4)]),
    *({"roi": roi} for roi in [(0, 0, 4.0, 4), (0, 0, True, 4), (0, 0, 4, 10**400), [(0, 0, 4, 4)] * 2, (), 4, "abcd"]),
    *({"size": size} for size in [None, (0, 4), (4.0, 4), (4, 2**24 + 1), (2**24, 2**24), (4, None), np.ones(2)]),
    *({"mirror": mirror} for mirror in [2, 1.0, None, [True, False], [[True]]]),
    *({"rpp_compat": 0.0}, {"interpolation": ("bilinear",) * 2}, {"dtype": "int32"}, {"layout": "PLN1"}),
    *({"out": np.zeros(*kind)} for kind in [((4, 5, 3), "u1"), ((4, 4, 3), "f4"), ((3, 4, 4), "u1"), ((4, 4), "u1")]),
    {"out": read_only(np.zeros((4, 4, 3), np.uint8))},
    {"out": np.zeros((4, 8, 3), np.uint8)[:, ::2]},
    {"out": MEMORY[191:239].reshape(4, 4, 3)},
    {"out": np.zeros(200, np.uint8)[1:193].view(np.float32).reshape(4, 4, 3), "dtype": "F32"},
]


@pytest.mark.parametrize("as_batch", [False, True])
@pytest.mark.parametrize("wrong", WRONG, ids=lambda wrong: " ".join(wrong))
def test_a_warm_route_refuses_in_the_planners_words(wrong, as_batch):
    picture, sound = ap.as_batch([PICTURE], "PKD3") if as_batch else PICTURE, {"size": (4, 4), "rpp_compat": False}
    ap.image.resize_crop_mirror(picture, **sound)
    with debug.recorded(), pytest.raises((ValueError, TypeError)) as planned:
        ap.image.resize_crop_mirror(picture, **sound | wrong)
    with pytest.raises(planned.type) as routed:
        ap.image.resize_crop_mirror(picture, **sound | wrong)
    assert str(routed.value) == str(planned.value)


@pytest.mark.parametrize(("limit", "message"), [("191", "over the limit"), ("+999", "whole"), ("1e9", "whole")])
def test_a_warm_route_keeps_the_limit_on_results(limit, message, monkeypatch):
    ap.image.copy(PICTURE)
    monkeypatch.setenv("AUGPRIM_MAX_RESULT_BYTES", limit)
    with pytest.raises(ValueError, match=message):
        ap.image.copy(PICTURE)


@pytest.mark.parametrize(
    "call",
    [
        lambda a, roi, out: ap.image.crop(a, roi=roi, out=out),
        lambda a, roi, out: ap.image.brightness(a, alpha=roi[0][2], roi=roi),
        lambda a, roi, out: ap.image.brightness(a, alpha=[2], roi=roi),  # which generated code hands back
        lambda a, roi, out: ap.image.slice(a, anchor=(-1, 1), shape=(5, 5), enable_padding=True, roi=roi),
        lambda a, roi, out: outcome(
            lambda: ap.image.slice(a, anchor=(0, 0), shape=(5, 5), enable_padding=True, fill_value=300)
        ),
        lambda a, roi, out: ap.image.coarse_dropout(a, anchor_box_info=[(2, 2, 3, 3)], roi=roi),
        lambda a, roi, out: ap.image.tensor_sum(a, roi=roi),
    ],
)
def test_generated_code_keeps_no_reference_and_drops_none(call):
    picture, roi, out = PICTURE.copy(), [[1, 1, np.int64(4), 4]], np.empty((4, 4, 3), np.uint8)
    objects = picture, roi, roi[0], roi[0][2], out, picture.dtype, np.empty
    call(picture, roi, out)
    counts, blocks = list(map(sys.getrefcount, objects)), sys.getallocatedblocks()
    for _ in range(2000):
        call(picture, roi, out)
    assert list(map(sys.getrefcount, objects)) == counts and sys.getallocatedblocks() < blocks + 500
