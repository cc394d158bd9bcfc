"""Every public op, with inputs and parameters that it takes."""

import inspect

import numpy as np

import augprim as ap
from augprim.calls.op_registry import op_of
from augprim.calls.parameters import PER_CHANNEL, Choice
from augprim.compiler.expr.primitives import FLOAT

OPS = {
    f"{domain}.{name}": getattr(package, name)
    for domain, package in {"image": ap.image, "voxel": ap.voxel, "audio": ap.audio, "nd": ap.nd}.items()
    for name in package.__all__
}

# One sample's value where a parameter's declaration does not tell a good one: by its name, or by the op's too.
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
    "seed": 0,
    "size": (5, 7),
    "image.random_erase.anchor_box_info": _BOXES[0],
    "voxel.warp_affine.affine": np.eye(3, 4).ravel(),
    "voxel.hq_resize.size": (2, 5, 7),
    "image.slice.anchor": (0, 0),
    "image.slice.shape": (2, 2),
    "voxel.slice.anchor": (0, 0, 0),
    "voxel.slice.shape": (2, 2, 2),
    "audio.slice.anchor": 0,
    "audio.slice.shape": 2,
}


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


def declared(name):
    return {p.name: p for p in op_of(OPS[name]).parameters}


def keywords(name):
    return {
        p.name: p.default
        for p in inspect.signature(OPS[name]).parameters.values()
        if p.kind is p.KEYWORD_ONLY or p.default is not p.empty
    }


def required(name):
    missing = [key for key, default in keywords(name).items() if default is inspect.Parameter.empty]
    missing += ["size"] * name.endswith("hq_resize") + ["seed"] * ("seed" in keywords(name))
    own = {key: VALUES.get(f"{name}.{key}", VALUES.get(key)) for key in missing}
    return {key: _any_value(declared(name)[key]) if value is None else value for key, value in own.items()}


def _any_value(parameter):
    if isinstance(parameter, Choice):
        return parameter.options[0]
    value = min(max(0.5 if parameter.type == FLOAT else 1, parameter.low), parameter.high)
    if parameter.size in (None, PER_CHANNEL):
        return value
    return np.full(parameter.size, value).reshape((parameter.rows, -1) if parameter.rows else -1).tolist()
