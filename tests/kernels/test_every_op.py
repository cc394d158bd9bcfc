"""What holds for every public op: empty samples, per-sample Batches, and defaults that cost nothing.

The calls run on the interpreter. No back end can tell them apart, since none is given an empty piece.
"""

import contextlib
import inspect
import sys

import numpy as np
import pytest

import augprim as ap
from augprim import debug
from augprim.compiler import interpreter

OPS = {
    f"{domain}.{name}": getattr(package, name)
    for domain, package in {"image": ap.image, "voxel": ap.voxel, "audio": ap.audio, "nd": ap.nd}.items()
    for name in package.__all__
}
# These give a summary of a sample, or mix several.
NO_MAPS = [name for name in OPS if name.startswith("image.tensor_") or name.endswith(("region_detection", "ricap"))]

# One sample's value for each parameter that has no default: by its name, or for one op by both names.
_BOXES, _MAP = [[1, 1, 3, 4]], np.ones((6, 8), np.float32)
VALUES = {
    **dict.fromkeys(["kernel_size", "tile_width", "rain_width", "rain_height", "posterize_level_bits"], 3),
    **dict.fromkeys(["adjustment_value", "quality", "pixelation_percentage", "rain_percentage"], 50),
    **dict.fromkeys(["sobel_type", "axis_mask"], 1),
    **dict.fromkeys(["rgb", "spatter_color", "permutation"], (2, 0, 1)),
    **dict.fromkeys(["roi", "crop_roi", "patch_roi"], (0, 0, 2, 2)),
    **dict.fromkeys(["row_remap_table", "col_remap_table"], _MAP),
    "affine": (1, 0, 1, 0, 1, 0),
    "anchor_box_info": _BOXES,
    "axis": 1,
    "brightness_coefficient": 2,
    "camera_matrix": np.eye(3).ravel(),
    "colors": [[1, 2, 3]],
    "distortion_coeffs": (0.1,) * 8,
    "dropout": (1, 0, 1),
    "in_rate": 8000,
    "input_crop_region": [(0, 0, 2, 2)] * 4,
    "permuted_indices": (0, 1, 1, 0),
    "lut": np.arange(256, dtype=np.uint8)[::-1],
    "noise_buffer": np.ones((255, 255, 3), np.uint8),
    "noise_type": "gaussian",
    "out_rate": 11025,
    "perm": (1, 0),
    "perspective": np.eye(3).ravel(),
    "rgb_offsets": [[1, 0], [0, 1], [1, 1]],
    "size": (5, 7),
    "image.random_erase.anchor_box_info": _BOXES[0],
    "voxel.hq_resize.size": (2, 5, 7),
    "image.slice.anchor": (0, 0),
    "image.slice.shape": (2, 2),
    "voxel.slice.anchor": (0, 0, 0),
    "voxel.slice.shape": (2, 2, 2),
    "audio.slice.anchor": 0,
    "audio.slice.shape": 2,
}
_ANY_OTHER = 0.5
_ONE_FOR_THE_BATCH = ("subpixel_scale", "antialias")


def inputs(name, sizes):
    """Samples of a shape and type that the op takes. A size of 0 gives an empty one."""
    domain, rng = name.partition(".")[0], np.random.default_rng(0)
    layout, dtype, shape = {
        "image": ("PKD3", "U8", lambda size: (6 * size, 8, 3)),
        "voxel": ("PLN1", "F32", lambda size: (1, 3 * size, 4, 5)),
        "audio": (None, "F32", lambda size: (600 * size,)),
        "nd": (None, "F32", lambda size: (3 * size, 4)),
    }[domain]
    if "yuv" in name:
        layout, shape = "PLN1", lambda size: (1, 6 * size, 8)
    elif name.endswith("down_mixing"):
        shape = lambda size: (9 * size, 2)  # noqa: E731
    elif name.endswith("mel_filter_bank"):
        shape = lambda size: (257, 2 * size)  # noqa: E731
    elif name.endswith(("and_tensor", "or_tensor", "log1p")):
        dtype = "i2"
    samples = {size: rng.integers(1, 200, shape(size)) for size in (1, 2, 0)}
    whole = ap.batch(list(samples.values()), layout, dtype)
    picked = ap.batch(whole.tensors[[list(samples).index(size) for size in sizes]])
    return [
        picked
        for p in inspect.signature(OPS[name]).parameters.values()
        if p.name in ("src", "src2") and p.kind is not p.KEYWORD_ONLY
    ]


def keywords(name):
    return {
        p.name: p.default
        for p in inspect.signature(OPS[name]).parameters.values()
        if p.kind is p.KEYWORD_ONLY or p.default is not p.empty
    }


def required(name):
    missing = [key for key, default in keywords(name).items() if default is inspect.Parameter.empty]
    missing += ["size"] * name.endswith("hq_resize")
    return {key: VALUES.get(f"{name}.{key}", VALUES.get(key, _ANY_OTHER)) for key in missing}


@contextlib.contextmanager
def watched():
    """Gives the work of each launch that is prepared."""
    prepared = []

    def prepare(kernel, work, device):
        prepared.append(work)
        return interpreter.prepare(kernel, work, device)

    with debug.backend(prepare):
        yield prepared


def contents(batch):
    return [(sample.shape, sample.tobytes()) for sample in batch]


@pytest.mark.parametrize("name", [name for name in OPS if name not in NO_MAPS])
def test_an_empty_sample_keeps_its_place_and_adds_no_launch(name):
    op, values = OPS[name], required(name)
    with watched() as without:
        wanted = op(*inputs(name, [1, 2]), **values)
    with watched() as prepared:
        got = op(*inputs(name, [1, 0, 2, 0]), **values)
    assert [sample.size for sample in got.tensors[1::2]] == [0, 0]
    assert len(prepared) == len(without)
    assert all((work.target["width"] * work.target["height"]).all() for work in prepared)
    # A random op gives each place in the batch draws of its own.
    alike = 1 if "seed" in keywords(name) else 2
    assert contents(got.tensors[::2])[:alike] == contents(wanted)[:alike]


@pytest.mark.parametrize("name", OPS)
def test_no_samples_give_none(name):
    with watched() as prepared:
        assert len(OPS[name](*inputs(name, []), **required(name))) == 0
    assert not prepared


@pytest.mark.parametrize("name", OPS)
def test_a_batch_serves_as_any_parameter(name):
    op, sources, values = OPS[name], inputs(name, [1, 2, 1]), required(name)
    with watched():
        wanted = contents(op(*sources, **values))
        for key, value in (keywords(name) | values).items():
            if not (value is None or isinstance(value, str) or key in _ONE_FOR_THE_BATCH):
                assert contents(op(*sources, **values | {key: ap.batch([value] * 3)})) == wanted, key


def test_a_batch_of_numbers_is_never_one_vector():
    images = ap.batch(np.zeros((3, 2, 4, 3), np.uint8), "PKD3")
    with watched():
        result = ap.image.crop_mirror_normalize(images, offset=ap.batch([1, 2, 3]), multiplier=1)
    assert [np.unique(sample).tolist() for sample in result] == [[1], [2], [3]]
    with pytest.raises(ValueError, match="size must have samples of rank 1"):
        ap.image.resize(images.tensors[:2], size=ap.batch([5, 6]))


def calls_made(function):
    events, before = [], sys.getprofile()
    sys.setprofile(lambda frame, event, argument: events.append(frame.f_code.co_name))
    try:
        function()
    finally:
        sys.setprofile(before)
    return events


@pytest.mark.parametrize("name", OPS)
def test_a_default_that_is_spelled_out_takes_the_same_plan_and_the_same_steps(name):
    op, sources, values = OPS[name], inputs(name, [1, 2]), required(name)
    # By way of their text, so that they are equal to the defaults without being the same objects.
    spelled = {key: eval(repr(default)) for key, default in keywords(name).items() if key not in values} | values
    with debug.recorded():
        op(*sources, **values)
        assert calls_made(lambda: op(*sources, **spelled)) == calls_made(lambda: op(*sources, **values))
