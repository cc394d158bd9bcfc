"""Image ops, under RPP's names.

Formulas are in levels, 0..255 at every depth: U8 as stored, I8 plus 128, F16 and F32 times 255. The result is clamped
to that range and, for U8 and I8, rounded once, ties to even. An op that only moves values keeps their bits.

Every parameter is one value for the batch or a sequence with one for each sample. Every op also takes:

roi     (x, y, w, h): the op sees this rectangle as its whole image
layout  the result's; PKD3 and PLN3 convert into each other
dtype   the result's depth: "U8", "I8", "F16", "F32" or the NumPy type
out     a Batch or array of the result's shapes, layout and dtype to write into; it must not overlap an input
"""

from augprim.image.arithmetic import bitwise_and, bitwise_not, bitwise_or, bitwise_xor, blend, magnitude, phase
from augprim.image.color import (
    color_cast,
    color_jitter,
    color_temperature,
    color_to_greyscale,
    color_twist,
    hue,
    saturation,
    snow,
)
from augprim.image.compression import jpeg_compression_distortion
from augprim.image.erasing import coarse_dropout, cutout_dropout, erase, grid_dropout, random_erase
from augprim.image.filters import box_filter, dilate, emboss, erode, gaussian_filter, median_filter, sobel_filter
from augprim.image.grain import jitter, noise
from augprim.image.masks import gridmask, non_linear_blend, vignette
from augprim.image.moves import channel_dropout, channel_permute, copy, crop, crop_mirror_normalize, flip, glitch
from augprim.image.patches import crop_and_patch, ricap, slice
from augprim.image.resizing import hq_resize, pixelate, resize, resize_crop_mirror, resize_mirror_normalize
from augprim.image.statistics import histogram_equalize, tensor_max, tensor_mean, tensor_min, tensor_stddev, tensor_sum
from augprim.image.tone import (
    brightness,
    contrast,
    exposure,
    gamma_correction,
    lut,
    posterize,
    solarize,
    threshold,
    tone_map,
)
from augprim.image.video import yuv_to_rgb, yuv_to_rgb_cubic_v, yuv_to_rgb_linear_v
from augprim.image.warps import fisheye, lens_correction, remap, rotate, warp_affine, warp_perspective, water
from augprim.image.weather import fog, rain, spatter

__all__ = [
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "blend",
    "box_filter",
    "brightness",
    "channel_dropout",
    "channel_permute",
    "coarse_dropout",
    "color_cast",
    "color_jitter",
    "color_temperature",
    "color_to_greyscale",
    "color_twist",
    "contrast",
    "copy",
    "crop",
    "crop_and_patch",
    "crop_mirror_normalize",
    "cutout_dropout",
    "dilate",
    "emboss",
    "erase",
    "erode",
    "exposure",
    "fisheye",
    "flip",
    "fog",
    "gamma_correction",
    "gaussian_filter",
    "glitch",
    "grid_dropout",
    "gridmask",
    "histogram_equalize",
    "hq_resize",
    "hue",
    "jitter",
    "jpeg_compression_distortion",
    "lens_correction",
    "lut",
    "magnitude",
    "median_filter",
    "noise",
    "non_linear_blend",
    "phase",
    "pixelate",
    "posterize",
    "rain",
    "random_erase",
    "remap",
    "resize",
    "resize_crop_mirror",
    "resize_mirror_normalize",
    "ricap",
    "rotate",
    "saturation",
    "slice",
    "snow",
    "sobel_filter",
    "solarize",
    "spatter",
    "tensor_max",
    "tensor_mean",
    "tensor_min",
    "tensor_stddev",
    "tensor_sum",
    "threshold",
    "tone_map",
    "vignette",
    "warp_affine",
    "warp_perspective",
    "water",
    "yuv_to_rgb",
    "yuv_to_rgb_cubic_v",
    "yuv_to_rgb_linear_v",
]
