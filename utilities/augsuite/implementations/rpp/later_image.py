"""The image functions that RPP gained after 2.0."""

from __future__ import annotations

import functools

import numpy as np

from augsuite.cases import Params
from augsuite.implementations.contract import UnsupportedFormat, is_packed
from augsuite.implementations.rpp.definitions import RpptColorRange, RpptColorStandard
from augsuite.implementations.rpp.image import (
    described,
    image_op,
    per_channel,
    region,
    target_tensor,
    visible_boxes,
)
from augsuite.implementations.rpp.table import BORDER, Layouts, Once, Op, Part, Sample, choice, each, floats, kept
from augsuite.references import Array

_KERNEL_SIZE = Once("kernel_size", int)


def _with_visible_boxes(sample: Sample, layouts: Layouts) -> list[Sample]:
    picture = sample.sources[0]
    boxes, inside = visible_boxes(
        sample.params, picture.shape[1::-1] if is_packed(layouts[0]) else picture.shape[:0:-1]
    )
    params: Params = {**sample.params, "boxes": boxes, "box_count": len(boxes)}
    if "colors" in params:
        params = {**params, "colors": params["colors"][inside]}
    return [sample._replace(params=params)]


def _in_slots(name: str, part: Part) -> Array:
    """Each sample's rows, in a slot with room for the most that any has."""
    most = max(part.values("box_count"))
    return np.stack([np.pad(rows, ((0, most - len(rows)), (0, 0))) for rows in part.values(name)])


_BOXES, _COLORS = (functools.partial(_in_slots, name) for name in ("boxes", "colors"))
_COUNTS = each("box_count", int)


def _largest_hole(part: Part) -> tuple[int, ...]:
    """Its width and its height."""
    boxes = np.vstack(part.values("boxes"))
    return tuple(map(int, (boxes[:, 2:] - boxes[:, :2] + 1).max(axis=0, initial=0)))


def _one_box(part: Part) -> Array:
    if not all(part.values("box_count")):
        raise NotImplementedError("RPP's random_erase needs a box in the picture")
    return _BOXES(part)


def _noise(part: Part) -> Array:
    """It starts a row further down for each sample of the call, and the case does for each of the batch."""
    if (np.diff(part.places) != 1).any():
        raise NotImplementedError("RPP's random_erase takes one buffer of noise for the batch")
    return np.ascontiguousarray(np.roll(part.params[0]["noise_buffer"], -part.places[0], axis=0))


def _region_of_colors(sample: Sample, layouts: Layouts) -> list[Sample]:
    """It makes all of a picture grey by the result's descriptor, so the two must have one size."""
    return [sample] if layouts[0] == layouts[1] else region(sample, layouts)


def _planes(part: Part) -> tuple[object, ...]:
    """Of one NV12 frame. It takes no ROI, but pitches, so the planes start at the ROI's corner."""
    if not is_packed(part.layouts[1]):
        raise UnsupportedFormat("RPP converts NV12 to packed RGB only")
    frame, rows = part.source.array[0, 0], part.source.samples[0].shape[1] * 2 // 3
    x, y, *_ = part.rois[0] or part.params[0].get("roi") or (0, 0)
    return frame[y:, x:], frame[rows + y // 2 :, x:], described(part.source.array, part.layouts[0])


def _pitches_and_sides(part: Part) -> tuple[int, ...]:
    pitch, (height, width, _) = part.source.array.strides[2], part.target.samples[0].shape
    return pitch, pitch, part.target.array.strides[1], width, height


_FROM_NV12 = Op(
    (
        *(_planes, target_tensor, _pitches_and_sides),
        choice("col_standard", RpptColorStandard, ("BT709", "FCC", "BT470BG", "BT601", "SMPTE240M", "BT2020")),
        choice("color_range", RpptColorRange, ("full", "studio")),
    ),
    kept("uint8"),
    known_with_host=False,
    alike=lambda source, _: id(source),  # a call takes one frame
)

_since_3 = functools.partial(image_op, known_with_host=False)
_with_boxes = functools.partial(_since_3, pieces=_with_visible_boxes)

OPS = {
    "channel_dropout": _since_3(per_channel("dropout", np.uint8)),
    "coarse_dropout": _with_boxes(_BOXES, _COUNTS, lambda part: max(part.values("box_count"))),
    "cutout_dropout": _with_boxes(_BOXES, _COLORS, _COUNTS),
    "dilate": image_op(_KERNEL_SIZE),
    "emboss": _since_3(each("strength"), _KERNEL_SIZE, BORDER),
    "erode": image_op(_KERNEL_SIZE),
    "fisheye": _since_3(),
    "grid_dropout": _with_boxes(_BOXES, Once("box_count", int), _largest_hole),
    "histogram_equalize": _since_3(depths=kept("uint8")),
    "hue": image_op(each("hue")),
    "median_filter": image_op(_KERNEL_SIZE, BORDER),
    "posterize": image_op(each("posterize_level_bits", np.uint8)),
    "random_erase": _with_boxes(_one_box, _noise, shared=["noise_buffer"]),
    "saturation": image_op(each("saturation")),
    "snow": _since_3(*floats("brightness_coefficient", "snow_threshold"), each("dark_mode", int)),
    "sobel_filter": _since_3(Once("sobel_type", int), _KERNEL_SIZE, pieces=_region_of_colors),
    "solarize": image_op(each("threshold")),
    "tone_map": _since_3(each("gamma")),
    "yuv_to_rgb": _FROM_NV12,
    "yuv_to_rgb_cubic_v": _FROM_NV12,
    "yuv_to_rgb_linear_v": _FROM_NV12,
}
