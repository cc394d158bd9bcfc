"""The image functions of RPP 2.0. Parameters reach it as the case has them, in the places that its headers name."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from augprim.batches.formats import LAYOUTS
from augsuite.cases import Params
from augsuite.cases.parameters import roi_slices
from augsuite.implementations.contract import is_packed
from augsuite.implementations.peers import tame_tables, unit_floats
from augsuite.implementations.rpp.definitions import (
    RpptInterpolationType,
    RpptRGB,
    RpptRoiType,
    RpptSubpixelLayout,
    RpptUintVector2D,
)
from augsuite.implementations.rpp.library import Layout, Tensor, describe
from augsuite.implementations.rpp.table import (
    BORDER,
    FOUR_DEPTHS,
    OWN_STREAM,
    SEED,
    Argument,
    Condition,
    Difference,
    Layouts,
    Once,
    Op,
    Part,
    Remark,
    Sample,
    Suite,
    choice,
    constant,
    each,
    floats,
    integers,
    kept,
    same_shapes,
    slice_op,
    width_axis,
)
from augsuite.references import Array

_XYWH = RpptRoiType.XYWH
_LUT_ENTRIES = 1 << 16
_U8_TO_FLOAT = (("uint8", "float16"), ("uint8", "float32"))
_INTERPOLATION = choice(
    "interpolation",
    RpptInterpolationType,
    ("nearest", "bilinear", "bicubic", "lanczos", "gaussian", "triangular"),
    default="bilinear",
)


def _nchw(array: Array, layout: str | None) -> Array:
    return np.moveaxis(array, -1, 1) if is_packed(layout) else array


def tensor_layout(layout: str | None) -> Layout:
    return Layout.NHWC if is_packed(layout) else Layout.NCHW


def described(array: Array, layout: str | None) -> object:
    return describe(_nchw(array, layout), tensor_layout(layout))


def _sides(tensor: Tensor, layout: str | None) -> Array:
    """Each sample's width and height."""
    return integers([sample.shape[1::-1] if is_packed(layout) else sample.shape[:0:-1] for sample in tensor.samples])


def _channels(part: Part) -> int:
    return LAYOUTS[str(part.layouts[0])].channels


def source_tensors(part: Part) -> tuple[object, ...]:
    return *(source.array for source in part.sources), described(part.source.array, part.layouts[0])


def target_tensor(part: Part) -> tuple[object, ...]:
    return part.target.array, described(part.target.array, part.layouts[1])


def rois(part: Part) -> Array:
    sides = _sides(part.source, part.layouts[0])
    return integers([roi or (0, 0, *own) for roi, own in zip(part.rois, sides, strict=True)])


def target_sides(part: Part) -> Array:
    return _sides(part.target, part.layouts[1])


def per_channel(name: str, dtype: type = np.float32) -> Argument:
    return lambda part: np.array([np.broadcast_to(own, _channels(part)) for own in part.values(name)], dtype)


def crop_rois(part: Part) -> Array:
    """RPP counts these from the picture's corner, and the patch from the region's."""
    return integers(part.values("crop_roi") + rois(part) * (1, 1, 0, 0))


def visible_boxes(params: Params, sides: Sequence[int] | Array) -> tuple[Array, Array]:
    """Return the boxes cut to the picture, as RPP requires, and which of them are left."""
    starts, ends = np.hsplit(np.reshape(params["anchor_box_info"], (-1, 4)), 2)
    starts, ends = np.maximum(starts, 0), np.minimum(ends, np.subtract(sides, 1))
    inside = np.asarray((starts <= ends).all(axis=1))
    return integers(np.hstack([starts, ends])[inside]), inside


def erased_boxes(part: Part) -> tuple[Array, ...]:
    """One sample's after another's."""
    boxes, colors = [], []
    for params, sides in zip(part.params, _sides(part.source, part.layouts[0]), strict=True):
        visible, inside = visible_boxes(params, sides)
        boxes.append(visible)
        colors.append(params["colors"][inside])
    counts = integers([len(own) for own in boxes])
    room = (0, len(boxes) * int(counts.max()) - int(counts.sum())), (0, 0)  # it reads as if all had as many
    return integers(np.pad(np.vstack(boxes), room)), np.pad(np.vstack(colors), room), counts


def permuted_indices(part: Part) -> Array:
    if len(part.params) == 1:
        raise NotImplementedError("RPP's ricap needs more than one sample")
    return integers(part.values("permuted_indices"))


def grid_shift(part: Part) -> RpptUintVector2D:
    """It is unsigned, and the grid repeats with each tile."""
    params = part.params[0]
    return RpptUintVector2D(*(pixels % params["tile_width"] for pixels in params["translate_vector"]))


def position_tables(part: Part, *pair: Sequence[Array]) -> tuple[object, ...]:
    """Those of the rows and of the columns, with room for every pixel. Without `pair` RPP is to fill them."""
    blanks = [np.zeros(sides[::-1], np.float32) for sides in _sides(part.source, part.layouts[0])]
    rows, columns = (Tensor(tables, -1, room_for=blanks).array for tables in pair or (blanks, blanks))
    return rows, columns, described(rows[..., None], "PKD3")


def given_tables(part: Part) -> tuple[object, ...]:
    return position_tables(part, part.values("row_remap_table"), part.values("col_remap_table"))


def _window(picture: Array, layout: str | None, rows: slice, columns: slice) -> Array:
    return picture[rows, columns] if is_packed(layout) else picture[:, rows, columns]


def region(sample: Sample, layouts: Layouts) -> list[Sample]:
    """For a function that takes no ROI."""
    box = roi_slices(sample.roi) or (slice(None),) * 2
    return [Sample([_window(source, layouts[0], *box) for source in sample.sources], sample.target, sample.params)]


def tiles(sample: Sample, layouts: Layouts) -> Iterator[Sample]:
    """remap's result has the size of its input, so tables of another size are done in tiles of that one."""
    params, source = sample.params, sample.sources[0]
    height, width = sample.roi[:1:-1] if sample.roi else _nchw(source[None], layouts[0]).shape[2:]
    x, y = tame_tables(params["col_remap_table"], params["row_remap_table"], (height, width), params["interpolation"])
    for top, left in itertools.product(range(0, x.shape[0], height), range(0, x.shape[1], width)):
        tile = slice(top, top + height), slice(left, left + width)
        tables = {"row_remap_table": y[tile], "col_remap_table": x[tile]}
        yield Sample(sample.sources, _window(sample.target, layouts[1], *tile), {**params, **tables}, sample.roi)


def intermediate(part: Part) -> Array:
    return Tensor([np.zeros(slot.shape, np.float32) for slot in part.source.array]).array


def image_op(*arguments: Argument, **fields: Any) -> Op:
    return Op((source_tensors, target_tensor, *arguments, rois, constant(_XYWH)), **fields)


def _whole(*arguments: Argument, **fields: Any) -> Op:
    """It works on its slots, padding and all, so pictures of different sizes go into separate calls."""
    return Op((source_tensors, target_tensor, *arguments), pieces=region, alike=same_shapes, **fields)


def _reduction(*arguments: Argument, **fields: Any) -> Op:
    def results(part: Part) -> tuple[object, ...]:
        return part.target.array, part.target.array.size

    return Op((source_tensors, results, *arguments, rois, constant(_XYWH)), **fields)


_ONLY_MOVE = (
    *("channel_permute", "copy", "crop", "crop_and_patch", "erase", "flip", "glitch", "gridmask", "jitter", "lut"),
    *("ricap", "tensor_max", "tensor_min", "threshold", "water"),
    *("channel_dropout", "coarse_dropout", "cutout_dropout", "dilate", "erode", "fisheye", "grid_dropout"),
    *("median_filter", "random_erase"),
)


def _is_f16(facts: Params) -> bool:
    return bool(facts["out_dtype"] == "float16")


def _computes_f16(facts: Params) -> bool:
    return _is_f16(facts) and facts["op"] not in _ONLY_MOVE and facts.get("interpolation") != "nearest"


def _cut_to_f16(ends: Callable[[Params], Array | float], when: Condition = _is_f16) -> Difference:
    """A result may be a whole step of F16 off: the step at the largest of the `ends` of its range."""

    def step(facts: Params) -> float:
        return 255 * float(np.spacing(np.abs(ends(facts)).max().astype(np.float16)))

    return Difference("it rounds to F16 towards 0", when, within=step)


def _crop_ends(facts: Params) -> Array:
    white = 255 if facts["dtype"] == "uint8" else 1
    return np.asarray(np.array([[0], [white]]) * facts["multiplier"] + facts["offset"])


def _resize_ends(facts: Params) -> Array:
    levels = (np.array([[0], [255]]) - facts["mean"]) / facts["std_dev"]
    return np.asarray(levels if facts["dtype"] == "uint8" else levels / 255)


_TO_FLOAT32 = tuple((source, "float32") for source, _ in FOUR_DEPTHS)
_SUMS = (("uint8", "uint64"), ("int8", "int64"), ("float16", "float32"), ("float32", "float32"))

_BLACK_BORDER = Difference(
    "it has black beyond the edge",
    lambda facts: facts["is_2_0"] and facts["border"] == "replicate",
    {"border": "constant"},
)
_NO_MIRROR = Remark("RPP's filters do not reflect at the edge", lambda facts: facts["border"].startswith("reflect"))
_COMPAT = Remark(
    "rpp_compat imitates what RPP's resize does in U8 only",
    lambda facts: (
        facts.get("rpp_compat")
        and facts.get("interpolation", "bilinear") == "bilinear"
        and facts["out_dtype"] != "uint8"
    ),
)

_TRUNCATES = "it truncates, at least at the ends of rows"
_NO_SEED = "it takes no seed, and draws anew in each call"
_UNCLAMPED = "it leaves most floats unclamped"
_SHORT = "bilinear sampling never reads the last row and column"
_WARPED = f"{_SHORT}; the outside is grey in I8"
_bitwise = functools.partial(image_op, depths=kept("uint8"))
_filter = functools.partial(image_op, limits=[_NO_MIRROR], differences=[_BLACK_BORDER])

_NOISES = {
    "salt_and_pepper": image_op(
        *floats("noise_probability", "salt_probability", "salt_value", "pepper_value"),
        SEED,
        function="salt_and_pepper_noise",
        differences=[OWN_STREAM],
        fault=_TRUNCATES,
    ),
    "gaussian": image_op(
        *floats("mean", "std_dev"), SEED, function="gaussian_noise", differences=[OWN_STREAM], fault=_UNCLAMPED
    ),
    "shot": image_op(
        each("shot_noise_factor"),
        SEED,
        function="shot_noise",
        differences=[OWN_STREAM],
        fault=_UNCLAMPED,
        unfit=[Remark("for small factors it gives black or never returns", lambda f: 0 < f["shot_noise_factor"] < 4)],
    ),
}


def _noise(params: Params) -> Op:
    return _NOISES[params["noise_type"]]


_MEAN = _reduction(function="tensor_mean", depths=_TO_FLOAT32, fault="the fourth value of planar I8 is garbage")


def _tensor_stddev(params: Params) -> Op:
    """RPP must be given the means. Where the case has none, they are its own, left where the results will be."""
    given = params.get("mean") is not None
    return _reduction(
        each("mean") if given else lambda part: part.target.array,
        before=None if given else _MEAN,
        depths=_TO_FLOAT32,
        fault="it multiplies the result for floats by 255",
    )


_OPS: dict[str, Op | Callable[[Params], Op]] = {
    "bitwise_and": _bitwise(),
    "bitwise_not": _bitwise(),
    "bitwise_or": _bitwise(),
    "bitwise_xor": _bitwise(),
    "blend": image_op(each("alpha")),
    "box_filter": _filter(Once("kernel_size", int), BORDER, fault=_TRUNCATES),
    "brightness": image_op(*floats("alpha", "beta")),
    "channel_permute": _whole(each("permutation", int)),
    "color_cast": image_op(each("rgb", np.uint8), each("alpha"), fault="it swaps the tint's red and blue"),
    "color_jitter": image_op(
        *floats("brightness", "contrast", "hue", "saturation"), fault="it transposes its matrix and loses the offset"
    ),
    "color_temperature": image_op(each("adjustment_value", int), fault=_UNCLAMPED),
    "color_to_greyscale": _whole(choice("src_subpixel_layout", RpptSubpixelLayout, ("RGB", "BGR")), fault=_TRUNCATES),
    "color_twist": image_op(
        *floats("brightness", "contrast", "hue", "saturation"), fault="it cuts the hue to whole degrees"
    ),
    "contrast": image_op(*floats("contrast_factor", "contrast_center")),
    "copy": _whole(),
    "crop": image_op(),
    "crop_and_patch": Op(
        (source_tensors, target_tensor, rois, crop_rois, each("patch_roi", int), constant(_XYWH)),
        fault="in F16 it misplaces pixels left of the patch",
    ),
    "crop_mirror_normalize": image_op(
        *map(per_channel, ("offset", "multiplier")),
        each("mirror", int),
        depths=FOUR_DEPTHS + _U8_TO_FLOAT,
        differences=[_cut_to_f16(_crop_ends)],
        fault="in I8 the ends of rows are not multiplied",
    ),
    "erase": image_op(erased_boxes, fault="it reads the wrong boxes if samples differ in their number"),
    "exposure": image_op(each("exposure_factor"), fault="in I8 the ends of rows are clamped as U8"),
    "flip": image_op(each("horizontal", int), each("vertical", int), fault="the ends of mirrored rows are wrong"),
    "fog": image_op(*floats("intensity_factor", "gray_factor"), fault=f"{_NO_SEED}; it greys by the wrong pixel"),
    "gamma_correction": image_op(each("gamma"), fault="it truncates, and cuts floats to 256 levels"),
    "gaussian_filter": _filter(
        each("std_dev"),
        Once("kernel_size", int),
        BORDER,
        fault="it misplaces the weights at the top and left edges",
    ),
    # Its header promises one set of offsets for the batch, but it reads one for each sample.
    "glitch": image_op(each("rgb_offsets", int), fault="it tests the bounds once for a whole vector"),
    "gridmask": image_op(
        Once("tile_width", int),
        Once("grid_ratio"),
        Once("grid_angle"),
        grid_shift,
        shared=["translate_vector"],
        fault="in I8 the ends of rows are masked with grey",
    ),
    "jitter": image_op(each("kernel_size", int), SEED, differences=[OWN_STREAM], fault="it never reads the last rows"),
    "jpeg_compression_distortion": image_op(
        each("quality", int),
        limits=[Remark("RPP's quality ends at 99", lambda facts: facts["quality"] > 99)],
        fault="it truncates, and the ends of rows lack its limits",
    ),
    "lens_correction": image_op(
        position_tables,
        *floats("camera_matrix", "distortion_coeffs"),
        fault=f"{_WARPED}; the last columns take the first ones' positions",
    ),
    "lut": image_op(
        Once("lut", lambda table: np.resize(table, _LUT_ENTRIES)), depths=kept("uint8", "int8") + _U8_TO_FLOAT
    ),
    "magnitude": image_op(),
    "noise": _noise,
    "non_linear_blend": image_op(each("std_dev"), fault=_TRUNCATES),
    "phase": image_op(fault="it truncates, and 0 over 0 is white at the ends of rows"),
    "pixelate": image_op(intermediate, Once("pixelation_percentage"), fault=_SHORT),
    "rain": image_op(
        Once("rain_percentage"),
        Once("rain_width", int),
        Once("rain_height", int),
        Once("slant_angle"),
        each("alpha"),
        fault=f"{_NO_SEED}; it takes the slant as radians, and a drop's row from the width",
    ),
    "remap": image_op(
        given_tables,
        _INTERPOLATION,
        pieces=tiles,
        equal_slots=("PKD3", "PLN3", "PLN1"),
        more_work=[Remark("its tables have the picture's size, so it does more work", lambda f: f["size_changes"])],
        fault=f"{_WARPED}; nearest rounds the address",
    ),
    "resize": image_op(
        target_sides,
        _INTERPOLATION,
        limits=[_COMPAT],
        fault="values are wrong at edges and ties",
    ),
    "resize_crop_mirror": image_op(target_sides, _INTERPOLATION, each("mirror", int), limits=[_COMPAT], fault=_SHORT),
    "resize_mirror_normalize": image_op(
        target_sides,
        _INTERPOLATION,
        *map(per_channel, ("mean", "std_dev")),
        each("mirror", int),
        depths=FOUR_DEPTHS + _U8_TO_FLOAT,
        limits=[_COMPAT],
        differences=[_cut_to_f16(_resize_ends)],
        fault=f"{_SHORT}; the ends of rows are clamped, or take another channel's deviation",
    ),
    "ricap": Op(
        (
            source_tensors,
            target_tensor,
            permuted_indices,
            Once("input_crop_region", integers),
            constant(_XYWH),
        ),
        pieces=region,
    ),
    "rotate": image_op(each("angle"), _INTERPOLATION, fault=_WARPED),
    "slice": slice_op(tensor_layout, pieces=region),
    "spatter": image_op(
        Once("spatter_color", lambda color: RpptRGB(*map(round, color))),
        fault=f"{_NO_SEED}; it swaps the colour's red and blue",
    ),
    "tensor_max": _reduction(fault="in F32 it starts from 0, and packed U8 is compared as signed"),
    "tensor_mean": _MEAN,
    "tensor_min": _reduction(),
    "tensor_stddev": _tensor_stddev,
    "tensor_sum": _reduction(depths=_SUMS),
    "threshold": image_op(*map(per_channel, ("min", "max")), fault="it ignores the ROI's corner"),
    "vignette": image_op(each("vignette_intensity")),
    "warp_affine": image_op(each("affine"), _INTERPOLATION, fault=_WARPED),
    "warp_perspective": image_op(each("perspective"), _INTERPOLATION, fault=_WARPED),
    "water": image_op(
        *floats("amplitude_x", "amplitude_y", "frequency_x", "frequency_y", "phase_x", "phase_y"),
        fault="the outside is grey in I8",
    ),
}

SUITE = Suite(_OPS, width_axis, [_cut_to_f16(lambda _: 1, _computes_f16)], [unit_floats()])
