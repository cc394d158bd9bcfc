# Written by `make derived`, from the ops' declarations. Do not edit.
# ruff: noqa: E501, I001, RUF100
# fmt: off
"""Image ops, under RPP's names. A sample is PKD<n> (H, W, n) or PLN<n> (n, H, W); a plain array may be (H, W).

Formulas are in levels, 0..255 at every depth: U8 as stored, I8 plus 128, U16 over 257, F16 and F32 times 255. An
integer result is rounded once, ties to even, and saturates. Colour and tone ops cut floats to 0..1; the others keep
their range.
"""

from typing import Any, Literal, overload
from numpy.typing import NDArray
from augprim.batches.ragged_batch import Batch
from augprim.calls.type_hints import Array, Depth, Each, Flag, Integer, Layout, Real, Table, Vector

__all__ = [
    "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "blend", "box_filter", "brightness", "channel_dropout",
    "channel_permute", "coarse_dropout", "color_cast", "color_jitter", "color_temperature", "color_to_greyscale",
    "color_twist", "contrast", "copy", "crop", "crop_and_patch", "crop_mirror_normalize", "cutout_dropout", "dilate",
    "emboss", "erase", "erode", "exposure", "fisheye", "flip", "fog", "gamma_correction", "gaussian_filter", "glitch",
    "grid_dropout", "gridmask", "histogram_equalize", "hq_resize", "hue", "jitter", "jpeg_compression_distortion",
    "lens_correction", "lut", "magnitude", "median_filter", "noise", "non_linear_blend", "phase", "pixelate",
    "posterize", "rain", "random_erase", "remap", "resize", "resize_crop_mirror", "resize_mirror_normalize", "ricap",
    "rotate", "saturation", "slice", "snow", "sobel_filter", "solarize", "spatter", "tensor_max", "tensor_mean",
    "tensor_min", "tensor_stddev", "tensor_sum", "threshold", "tone_map", "vignette", "warp_affine", "warp_perspective",
    "water", "yuv_to_rgb", "yuv_to_rgb_cubic_v", "yuv_to_rgb_linear_v",
]

@overload
def bitwise_and(
    src: Batch, src2: Batch, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """src & src2.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src   a Batch or an array; U8
        src2  likewise, with as many samples as `src`
    """
@overload
def bitwise_and(
    src: Array, src2: Array, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def bitwise_not(
    src: Batch, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """255 - src.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src  a Batch or an array; U8
    """
@overload
def bitwise_not(
    src: Array, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def bitwise_or(
    src: Batch, src2: Batch, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """src | src2.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src   a Batch or an array; U8
        src2  likewise, with as many samples as `src`
    """
@overload
def bitwise_or(
    src: Array, src2: Array, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def bitwise_xor(
    src: Batch, src2: Batch, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """src ^ src2.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src   a Batch or an array; U8
        src2  likewise, with as many samples as `src`
    """
@overload
def bitwise_xor(
    src: Array, src2: Array, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def blend(
    src: Batch, src2: Batch, *, alpha: Each[Real], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """alpha * src + (1 - alpha) * src2: `alpha` is the share of the first picture.

    Integers are rounded, ties to even. Floats keep their range, but `rpp_compat` cuts them to 0..1.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32 or U16
        src2        likewise, with as many samples as `src`
        alpha       a number in 0..1
        rpp_compat  a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def blend(
    src: Array, src2: Array, *, alpha: Each[Real], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def box_filter(
    src: Batch, *, kernel_size: Each[Integer],
    border: Each[Literal["replicate", "constant", "reflect", "reflect101"]] = "replicate",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The mean of the window around each value, `kernel_size` a side.

    `border` says what lies outside a row abcd, and likewise a column: "replicate" aa|abcd|dd, "constant" black,
    "reflect" ba|abcd|dc, or "reflect101" cb|abcd|cb, which is OpenCV's default. A wider window reflects again.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; U8, I8, F16, F32, U16 or I16
        kernel_size  1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29 or 31
        border       "replicate", "constant", "reflect" or "reflect101"
        rpp_compat   a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def box_filter(
    src: Array, *, kernel_size: Each[Integer],
    border: Each[Literal["replicate", "constant", "reflect", "reflect101"]] = "replicate",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def brightness(
    src: Batch, *, alpha: Each[Real] = 1, beta: Each[Real] = 0, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """alpha * src + beta: `alpha` is a gain, and `beta` an offset in levels, of 255, also for a float picture.

    The result is cut to black and white, which are 0 and 1 in a float. Integers are rounded, ties to even.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src    a Batch or an array; U8, I8, F16, F32 or U16
        alpha  a number in 0..20
        beta   a number in -255..255
    """
@overload
def brightness(
    src: Array, *, alpha: Each[Real] = 1, beta: Each[Real] = 0, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def channel_dropout(
    src: Batch, *, dropout: Each[Flag | Vector[Flag]], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Keep each channel whose entry in `dropout` is 1, and make those with 0 black. Nothing is random.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        dropout     a bool, or one for each channel
        rpp_compat  a bool, which changes nothing here
    """
@overload
def channel_dropout(
    src: Array, *, dropout: Each[Flag | Vector[Flag]], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def channel_permute(
    src: Batch, *, permutation: Each[Vector[Integer]], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Channel c of the result is channel `permutation[c]`.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; PKD3 or PLN3; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        permutation  3 integers in 0..2
        rpp_compat   a bool, which changes nothing here
    """
@overload
def channel_permute(
    src: Array, *, permutation: Each[Vector[Integer]], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def coarse_dropout(
    src: Batch, *, anchor_box_info: Each[Vector[Vector[Integer]]], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Black out boxes (left, top, right, bottom; ends included). Nothing is random: the caller draws them.

    Boxes are given as for `erase`. Black is 0 in a float. Floats keep their range, with `rpp_compat` too.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src              a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        anchor_box_info  any number of rows of 4 integers
        rpp_compat       a bool, which changes nothing here
    """
@overload
def coarse_dropout(
    src: Array, *, anchor_box_info: Each[Vector[Vector[Integer]]], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def color_cast(
    src: Batch, *, rgb: Each[Real | Vector[Real]], alpha: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Tint with `rgb`, in levels. `alpha` is the weight of the image, not of the tint: rgb + alpha * (src - rgb).

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src    a Batch or an array; PKD3 or PLN3; U8, I8, F16, F32 or U16
        rgb    a number in 0..255, or one for each channel
        alpha  a number from 0 up
    """
@overload
def color_cast(
    src: Array, *, rgb: Each[Real | Vector[Real]], alpha: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def color_jitter(
    src: Batch, *, brightness: Each[Real] = 0, contrast: Each[Real] = 0, hue: Each[Real] = 0,
    saturation: Each[Real] = 1, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Change YIQ colours: `brightness` is an offset in levels, 1 + `contrast` the gain, and `hue` in degrees.

    With Y = 0.299 R + 0.587 G + 0.114 B, the vector (U, V) = (0.492111 (B - Y), 0.877283 (R - Y)) is turned from U
    towards V by `hue`, which takes red towards green, and multiplied by `saturation`. So grey stays grey. Back in RGB,
    each channel x becomes x * (1 + `contrast`) + `brightness`. Nothing is random.

    `rpp_compat` gives RPP's result: the matrix to three digits and transposed, which tints grey, and no `brightness`.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src         a Batch or an array; PKD3 or PLN3; U8, I8, F16, F32 or U16
        brightness  a number in -255..255
        contrast    a number in -1..255
        hue         a number
        saturation  a number from 0 up
        rpp_compat  a bool: RPP's maths
    """
@overload
def color_jitter(
    src: Array, *, brightness: Each[Real] = 0, contrast: Each[Real] = 0, hue: Each[Real] = 0,
    saturation: Each[Real] = 1, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def color_temperature(
    src: Batch, *, adjustment_value: Each[Integer], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Add `adjustment_value` levels, not kelvins, to red, and take them from blue.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src               a Batch or an array; PKD3 or PLN3; U8, I8, F16, F32 or U16
        adjustment_value  an integer in -100..100
    """
@overload
def color_temperature(
    src: Array, *, adjustment_value: Each[Integer], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def color_to_greyscale(
    src: Batch, *, src_subpixel_layout: Each[Literal["RGB", "BGR"]] = "RGB", rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """0.299 R + 0.587 G + 0.114 B, as PLN1. With `src_subpixel_layout` "BGR", channel 0 is blue.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src                  a Batch or an array; PKD3 or PLN3; U8, I8, F16, F32 or U16
        src_subpixel_layout  "RGB" or "BGR"
        rpp_compat           a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def color_to_greyscale(
    src: Array, *, src_subpixel_layout: Each[Literal["RGB", "BGR"]] = "RGB", rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def color_twist(
    src: Batch, *, brightness: Each[Real] = 1, contrast: Each[Real] = 0, hue: Each[Real] = 0,
    saturation: Each[Real] = 1, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Change HSV colours: `brightness` is a gain, `contrast` an offset in levels, and `hue` in degrees.

    The hue turns from red towards green, and the saturation is multiplied by `saturation`, up to full. Then each
    channel x becomes x * `brightness` + `contrast`. The names are RPP's.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src         a Batch or an array; PKD3 or PLN3; U8, I8, F16, F32 or U16
        brightness  a number in 0..20
        contrast    a number in -255..255
        hue         a number
        saturation  a number from 0 up
    """
@overload
def color_twist(
    src: Array, *, brightness: Each[Real] = 1, contrast: Each[Real] = 0, hue: Each[Real] = 0,
    saturation: Each[Real] = 1, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def contrast(
    src: Batch, *, contrast_factor: Each[Real], contrast_center: Each[Real] = 128,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Multiply the distance from `contrast_center`, a level of 0..255 and not the picture's mean, by `contrast_factor`.

    The result is cut to black and white, which are 0 and 1 in a float. Integers are rounded, ties to even.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src              a Batch or an array; U8, I8, F16, F32 or U16
        contrast_factor  a number from 0 up
        contrast_center  a number in 0..255
    """
@overload
def contrast(
    src: Array, *, contrast_factor: Each[Real], contrast_center: Each[Real] = 128,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def copy(
    src: Batch, *, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The same picture, in another layout or depth if asked. A change of depth scales: level 255 is 1 in a float.

    Floats keep their range, with `rpp_compat` too, and within one depth their bits. On the way to an integer they are
    rounded, ties to even, and saturate.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        rpp_compat  a bool, which changes nothing here
    """
@overload
def copy(
    src: Array, *, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def crop(
    src: Batch, *, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]], layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The rectangle `roi` = (x, y, w, h), which must lie inside the picture; `slice` can pad.

    Floats keep their range, with `rpp_compat` too.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        rpp_compat  a bool, which changes nothing here
    """
@overload
def crop(
    src: Array, *, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]], layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def crop_and_patch(
    src: Batch, src2: Batch, *, crop_roi: Each[Vector[Integer]], patch_roi: Each[Vector[Integer]],
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """`src2`, with the rectangle `crop_roi` of `src` pasted at `patch_roi`. Both are (x, y, w, h), of one size.

    They must lie inside their pictures. Floats keep their range, with `rpp_compat` too.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        src2        likewise, with as many samples as `src`
        crop_roi    4 integers from 0 up
        patch_roi   4 integers from 0 up
        rpp_compat  a bool, which changes nothing here
    """
@overload
def crop_and_patch(
    src: Array, src2: Array, *, crop_roi: Each[Vector[Integer]], patch_roi: Each[Vector[Integer]],
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def crop_mirror_normalize(
    src: Batch, *, offset: Each[Real | Vector[Real]], multiplier: Each[Real | Vector[Real]], mirror: Each[Flag] = False,
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """value * multiplier + offset, where a value is 0..255 for U8 and I8, but as it is stored for other depths.

    It first crops to `roi`, and with `mirror` reverses the columns. For a mean m and a deviation s on the scale of the
    values, `multiplier` is 1 / s and `offset` is -m / s.

    Without `dtype`, the result has the depth of `out`, or else is F32 for an integer picture. A float result is that
    very number, not clamped. An integer one is rounded, ties to even, and saturates; I8 stores it less 128. If every
    sample has `rpp_compat`, the default depth is the input's.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32, U16 or I16
        offset      a number, or one for each channel
        multiplier  a number, or one for each channel
        mirror      a bool
        rpp_compat  a bool: RPP's maths
    """
@overload
def crop_mirror_normalize(
    src: Array, *, offset: Each[Real | Vector[Real]], multiplier: Each[Real | Vector[Real]], mirror: Each[Flag] = False,
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def cutout_dropout(
    src: Batch, *, anchor_box_info: Each[Vector[Vector[Integer]]], colors: Each[Vector[Vector[Real]]],
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The same as `erase`, with boxes (left, top, right, bottom; ends included) that the caller draws.

    `colors` are in the input's own numbers. Floats keep their range, with `rpp_compat` too.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src              a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        anchor_box_info  any number of rows of 4 integers
        colors           any number of rows of numbers, one for each channel
        rpp_compat       a bool, which changes nothing here
    """
@overload
def cutout_dropout(
    src: Array, *, anchor_box_info: Each[Vector[Vector[Integer]]], colors: Each[Vector[Vector[Real]]],
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def dilate(
    src: Batch, *, kernel_size: Each[Integer], rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Each channel's largest value in the window around the pixel, `kernel_size` a side. The outside is ignored.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; U8, I8, F16, F32, U16, I16 or bool
        kernel_size  1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29 or 31
        rpp_compat   a bool, which changes nothing here
    """
@overload
def dilate(
    src: Array, *, kernel_size: Each[Integer], rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def emboss(
    src: Batch, *, strength: Each[Real], kernel_size: Each[Integer], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """A relief lit from the top left. `strength` is a gain on the whole result: 0 is black, and above 2 counts as 2.

    The pixel i rows below and j columns to the right weighs -(i + j); where i = j, it weighs 1 - i up to the middle and
    -1 - i after it. For `kernel_size` 3 that is (2, 1, 0; 1, 1, -1; 0, -1, -2). The edge is repeated.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; U8, I8, F16, F32, U16 or I16
        strength     a number from 0 up
        kernel_size  3, 5, 7 or 9
        rpp_compat   a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def emboss(
    src: Array, *, strength: Each[Real], kernel_size: Each[Integer], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def erase(
    src: Batch, *, anchor_box_info: Each[Vector[Vector[Integer]]], colors: Each[Vector[Vector[Real]]],
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Fill K boxes (left, top, right, bottom; ends included) with K `colors`, which are in the input's own numbers.

    One K x 4 and one K x C table serve the batch; sequences of them give each sample its own, with any K. Boxes count
    from the corner of the whole image, also with `roi`. Where they overlap, the later one wins. A box is cut to the
    picture. Floats keep their range, with `rpp_compat` too, and their colours may be any numbers.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src              a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        anchor_box_info  any number of rows of 4 integers
        colors           any number of rows of numbers, one for each channel
        rpp_compat       a bool, which changes nothing here
    """
@overload
def erase(
    src: Array, *, anchor_box_info: Each[Vector[Vector[Integer]]], colors: Each[Vector[Vector[Real]]],
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def erode(
    src: Batch, *, kernel_size: Each[Integer], rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Each channel's smallest value in the window around the pixel, `kernel_size` a side. The outside is ignored.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; U8, I8, F16, F32, U16, I16 or bool
        kernel_size  1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29 or 31
        rpp_compat   a bool, which changes nothing here
    """
@overload
def erode(
    src: Array, *, kernel_size: Each[Integer], rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def exposure(
    src: Batch, *, exposure_factor: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Brighten by `exposure_factor` stops, not times: +1 doubles each value, 0 keeps it, and -1 halves it.

    The result is cut to black and white, which are 0 and 1 in a float. Integers are rounded, ties to even.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src              a Batch or an array; U8, I8, F16, F32 or U16
        exposure_factor  a number
    """
@overload
def exposure(
    src: Array, *, exposure_factor: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def fisheye(
    src: Batch, *, border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Swell the middle, as a fisheye lens does. All outside the inscribed ellipse is the border.

    Let r be a pixel's distance from ((W - 1) / 2, (H - 1) / 2), in units of W / 2 across and H / 2 down. It takes the
    pixel nearest to the distance (r + 1 - sqrt(1 - r^2)) / 2 in the same direction. From r = 1 on, a "constant"
    `border` is `fill_value`, "replicate" takes 1 for r, and "reflect" and "reflect101" take 2 - r.
    With `rpp_compat` it counts from (W / 2, H / 2), half a pixel off the middle.

    `fill_value` is in the result's own numbers, as for `slice`: white is 255 in U8, 127 in I8 and 1 in floats.
    None is black at every depth. Integer results are rounded to nearest, ties to even, and floats keep their range.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        border      "constant", "replicate", "reflect" or "reflect101"
        fill_value  a number, or one for each channel
        rpp_compat  a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def fisheye(
    src: Array, *, border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def flip(
    src: Batch, *, horizontal: Each[Flag] = False, vertical: Each[Flag] = False, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Reverse the columns with `horizontal`, and the rows with `vertical`. With neither, it only copies.

    Floats keep their range, with `rpp_compat` too.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        horizontal  a bool
        vertical    a bool
        rpp_compat  a bool, which changes nothing here
    """
@overload
def flip(
    src: Array, *, horizontal: Each[Flag] = False, vertical: Each[Flag] = False, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def fog(
    src: Batch, *, intensity_factor: Each[Real], gray_factor: Each[Real], seed: Each[Integer | None] | None = None,
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Cover the image with a random cloud. `intensity_factor` adds to its opacity, which is 0.5..0.85 even at 0.

    First each channel x moves towards the luma Y = 0.299 R + 0.587 G + 0.114 B, to x + `gray_factor` * (Y - x). Then it
    becomes x + min(opacity, 1) * (level - x). The opacity and the level, 190..255, are smooth random fields that the
    channels share, with about four features along the longer side.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src               a Batch or an array; PKD3, PLN3, PLN1 or PKD1; U8, I8, F16, F32 or U16
        intensity_factor  a number in 0..0.5
        gray_factor       a number in 0..1
        seed              an integer in 0..2^64 - 1 repeats its draws, and None draws anew in each call. Each sample gets its own
        rpp_compat        a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def fog(
    src: Array, *, intensity_factor: Each[Real], gray_factor: Each[Real], seed: Each[Integer | None] | None = None,
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def gamma_correction(
    src: Batch, *, gamma: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """255 * (src / 255) ^ gamma, so a `gamma` above 1 darkens.

    A float input is first cut to 0..1. Integers are rounded, ties to even.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src    a Batch or an array; U8, I8, F16, F32 or U16
        gamma  a number from 0 up
    """
@overload
def gamma_correction(
    src: Array, *, gamma: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def gaussian_filter(
    src: Batch, *, std_dev: Each[Real], kernel_size: Each[Integer],
    border: Each[Literal["replicate", "constant", "reflect", "reflect101"]] = "replicate",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Blur by a Gaussian of `std_dev` pixels, cut off at a window of `kernel_size` a side.

    On each axis, the pixel at a distance d weighs exp(-d^2 / (2 * `std_dev`^2)), with the weights scaled to sum 1.

    `border` says what lies outside a row abcd, and likewise a column: "replicate" aa|abcd|dd, "constant" black,
    "reflect" ba|abcd|dc, or "reflect101" cb|abcd|cb, which is OpenCV's default. A wider window reflects again.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; U8, I8, F16, F32, U16 or I16
        std_dev      a number above 0
        kernel_size  1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29 or 31
        border       "replicate", "constant", "reflect" or "reflect101"
        rpp_compat   a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def gaussian_filter(
    src: Array, *, std_dev: Each[Real], kernel_size: Each[Integer],
    border: Each[Literal["replicate", "constant", "reflect", "reflect101"]] = "replicate",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def glitch(
    src: Batch, *, rgb_offsets: Each[Vector[Vector[Integer]]], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Read channel c at (x + dx, y + dy), with (dx, dy) = `rgb_offsets[c]`; where that is outside, at (x, y).

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; PKD3 or PLN3; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        rgb_offsets  3 rows of 2 integers
        rpp_compat   a bool, which changes nothing here
    """
@overload
def glitch(
    src: Array, *, rgb_offsets: Each[Vector[Vector[Integer]]], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def grid_dropout(
    src: Batch, *, anchor_box_info: Each[Vector[Vector[Integer]]], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Black out boxes (left, top, right, bottom; ends included). The caller lays out the grid.

    Boxes are given as for `erase`. Black is 0 in a float. Floats keep their range, with `rpp_compat` too.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src              a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        anchor_box_info  any number of rows of 4 integers
        rpp_compat       a bool, which changes nothing here
    """
@overload
def grid_dropout(
    src: Array, *, anchor_box_info: Each[Vector[Vector[Integer]]], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def gridmask(
    src: Batch, *, tile_width: Each[Integer], grid_ratio: Each[Real], grid_angle: Each[Real],
    translate_vector: Each[Vector[Integer]] = (0, 0), rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Black out a square, `grid_ratio` of the side, in each tile of `tile_width` pixels. `grid_angle` is in radians.

    With c and s the angle's cosine and sine, and `translate_vector` = (tx, ty), the pixel (x, y) is black where both
    x c - y s - tx and x s + y c - ty, modulo `tile_width`, are below grid_ratio * tile_width. Black is 0 in a float.
    Floats keep their range, with `rpp_compat` too.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src               a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        tile_width        an integer from 1 up
        grid_ratio        a number in 0..1
        grid_angle        a number
        translate_vector  2 integers
        rpp_compat        a bool, which changes nothing here
    """
@overload
def gridmask(
    src: Array, *, tile_width: Each[Integer], grid_ratio: Each[Real], grid_angle: Each[Real],
    translate_vector: Each[Vector[Integer]] = (0, 0), rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def histogram_equalize(
    src: Batch, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Spread the levels so that their cumulative counts rise evenly; in colour, those of Y in YCbCr. Takes U8.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src  a Batch or an array
    """
@overload
def histogram_equalize(
    src: Array, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def hq_resize(
    src: Batch, size: Each[Real | Table] | None = None, *, resize_shorter: Each[Real | Table] | None = None,
    resize_longer: Each[Real | Table] | None = None,
    mode: Each[Literal["default", "stretch", "not_larger", "not_smaller"]] = "default",
    max_size: Each[Real | Table] | None = None, subpixel_scale: Each[Flag] = True,
    interpolation: Each[Literal["nearest", "linear", "cubic", "lanczos", "gaussian"]] = "linear",
    min_interpolation: Each[Literal["nearest", "linear", "cubic", "lanczos", "gaussian"]] | None = None,
    mag_interpolation: Each[Literal["nearest", "linear", "cubic", "lanczos", "gaussian"]] | None = None,
    antialias: Each[Flag] = True, roi: Each[Real | Table] | None = None, rpp_compat: Each[Flag] = False,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """A separable, antialiased resize with the results of NVIDIA DALI's. F16 and F32 results are not clamped.

    size               (h, w), or (d, h, w) for volumes; may be fractional; 0 or None leaves an extent to `mode`
    resize_shorter     instead of `size`: the shortest side, keeping the proportions
    resize_longer      likewise the longest
    mode               "default" scales the extents left out as the given ones, and "stretch" keeps them;
                       "not_larger" and "not_smaller" keep the proportions, and fit inside or cover `size`
    max_size           a limit on the extents: one number, or one for each axis
    subpixel_scale     keep the scale that was asked for when an extent is rounded, by adjusting the region read
    interpolation      "nearest", "linear", "cubic", "lanczos" or "gaussian"
    min_interpolation  instead, on the axes that shrink
    mag_interpolation  instead, on the others
    antialias          widen the filter on the axes that shrink
    roi                (x, y, w, h), or (x, y, z, w, h, d), in floats. It is no crop: taps beyond it read the real
                       neighbours, and beyond the sample its edge. A negative extent flips
    rpp_compat         changes nothing, as RPP has no such op

    `mode`, `max_size`, `subpixel_scale` and `antialias` hold for the whole batch.

    An extent is rounded half up, to at least 1. Pixel j covers [j, j + 1), and output i of m has its centre at
    c = x + (i + 0.5) * w / m. "nearest" reads pixel floor(c). The other filters have a radius r: the tent 1, Keys's
    cubic (a = -0.5) 2, Lanczos 3, and exp(-4 t^2) 1. They are interpolated in a table with steps of 1/32, which is 0
    beyond r. With s = |w| / m where the filter widens, and else 1, there are ceil(2 r s) taps, from pixel
    ceil(c - 0.5 - r s) on, at t = (j + 0.5 - c) / s. Their weights are divided by their sum. Integers are rounded once,
    ties to even, and saturate.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src                a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        size               numbers from 0 up, as described above
        resize_shorter     numbers from 0 up, as described above
        resize_longer      numbers from 0 up, as described above
        mode               "default", "stretch", "not_larger" or "not_smaller"
        max_size           numbers above 0, as described above
        subpixel_scale     a bool
        interpolation      "nearest", "linear", "cubic", "lanczos" or "gaussian"
        min_interpolation  "nearest", "linear", "cubic", "lanczos" or "gaussian"
        mag_interpolation  "nearest", "linear", "cubic", "lanczos" or "gaussian"
        antialias          a bool
        roi                numbers in -2147483647..2147483647, as described above
        rpp_compat         a bool: RPP's maths
    """
@overload
def hq_resize(
    src: Array, size: Each[Real | Table] | None = None, *, resize_shorter: Each[Real | Table] | None = None,
    resize_longer: Each[Real | Table] | None = None,
    mode: Each[Literal["default", "stretch", "not_larger", "not_smaller"]] = "default",
    max_size: Each[Real | Table] | None = None, subpixel_scale: Each[Flag] = True,
    interpolation: Each[Literal["nearest", "linear", "cubic", "lanczos", "gaussian"]] = "linear",
    min_interpolation: Each[Literal["nearest", "linear", "cubic", "lanczos", "gaussian"]] | None = None,
    mag_interpolation: Each[Literal["nearest", "linear", "cubic", "lanczos", "gaussian"]] | None = None,
    antialias: Each[Flag] = True, roi: Each[Real | Table] | None = None, rpp_compat: Each[Flag] = False,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def hue(
    src: Batch, *, hue: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Turn the HSV hue by `hue` degrees, not turns: 120 takes red to green. Saturation and value stay.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src  a Batch or an array; PKD3 or PLN3; U8, I8, F16, F32 or U16
        hue  a number
    """
@overload
def hue(
    src: Array, *, hue: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def jitter(
    src: Batch, *, kernel_size: Each[Integer], seed: Each[Integer | None] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Take each pixel from a random place in the window around it, `kernel_size` (odd) a side.

    All places are equally likely, and the channels move together. The edge is repeated.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        kernel_size  an integer from 1 up
        seed         an integer in 0..2^64 - 1 repeats its draws, and None draws anew in each call. Each sample gets its own
        rpp_compat   a bool, which changes nothing here
    """
@overload
def jitter(
    src: Array, *, kernel_size: Each[Integer], seed: Each[Integer | None] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def jpeg_compression_distortion(
    src: Batch, *, quality: Each[Integer], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """What JPEG at `quality` does to an image: colour at half the resolution, and quantised 8 x 8 blocks.

    The planes are JFIF's Y, Cb and Cr, less 128; the last two are means of 2 x 2 pixels, and repeated afterwards.
    Blocks start at the top left, and the last row and column are repeated to fill them. The steps are those of the
    standard's Annex K, times 50 / quality below 50 and 2 - quality / 50 from there, limited to 1..255. Coefficients of
    the orthonormal DCT round to a step with ties away from zero. Unlike a codec, it rounds neither planes nor steps.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src      a Batch or an array; PKD3, PLN3, PLN1 or PKD1; U8, I8, F16, F32 or U16
        quality  an integer in 1..100
    """
@overload
def jpeg_compression_distortion(
    src: Array, *, quality: Each[Integer], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def lens_correction(
    src: Batch, *, camera_matrix: Each[Vector[Real]], distortion_coeffs: Each[Vector[Real]],
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Undo a lens's distortion by OpenCV's model, sampling with "bilinear".

    `camera_matrix` is (fx, 0, u0, 0, fy, v0, 0, 0, 1), in pixels.
    `distortion_coeffs` is (k1, k2, p1, p2, k3, k4, k5, k6). Let a = (x - u0) / fx, b = (y - v0) / fy, r = a^2 + b^2
    and q = (1 + k1 r + k2 r^2 + k3 r^3) / (1 + k4 r + k5 r^2 + k6 r^3). The pixel (x, y) reads the source at
    (u0 + fx (a q + 2 p1 a b + p2 (r + 2 a^2)), v0 + fy (b q + 2 p2 a b + p1 (r + 2 b^2))).

    Of the four pixels around that, those outside read the border. With `rpp_compat`, a constant border is not blended:
    a position gives `fill_value` unless it lies in 0 <= x < W and 0 <= y < H, where the edge repeats.

    `border` is what lies outside abcd, as in OpenCV: "constant" is `fill_value`, "replicate" aa|abcd|dd,
    "reflect" ba|abcd|dc and "reflect101" cb|abcd|cb. A position that is NaN or infinite always gives `fill_value`.
    `fill_value` is in the result's own numbers, as for `slice`: white is 255 in U8, 127 in I8 and 1 in floats.
    None is black at every depth. Integer results are rounded to nearest, ties to even, and floats keep their range.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src                a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        camera_matrix      9 numbers
        distortion_coeffs  8 numbers
        border             "constant", "replicate", "reflect" or "reflect101"
        fill_value         a number, or one for each channel
        rpp_compat         a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def lens_correction(
    src: Array, *, camera_matrix: Each[Vector[Real]], distortion_coeffs: Each[Vector[Real]],
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def lut(
    src: Batch, *, lut: Each[Table], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Entry `level` of `lut`, an array of 256 for all channels, unchanged. The result has the table's depth.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src  a Batch or an array; U8 or I8
        lut  an array of shape [256]
    """
@overload
def lut(
    src: Array, *, lut: Each[Table], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def magnitude(
    src: Batch, src2: Batch, *, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """sqrt(src^2 + src2^2), in levels.

    Integers are rounded, ties to even, and saturate. Floats may pass 1, but `rpp_compat` cuts them there.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32 or U16
        src2        likewise, with as many samples as `src`
        rpp_compat  a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def magnitude(
    src: Array, src2: Array, *, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def median_filter(
    src: Batch, *, kernel_size: Each[Integer], rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Each channel's median in the window around the pixel, `kernel_size` a side, with the edge repeated.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; U8, I8, F16, F32, U16, I16 or bool
        kernel_size  3, 5, 7 or 9
        rpp_compat   a bool, which changes nothing here
    """
@overload
def median_filter(
    src: Array, *, kernel_size: Each[Integer], rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def noise(
    src: Batch, *, noise_type: Each[Literal["salt_and_pepper", "gaussian", "shot"]],
    noise_probability: Each[Real] = 0.1, salt_probability: Each[Real] = 0.5, salt_value: Each[Real] = 1,
    pepper_value: Each[Real] = 0, mean: Each[Real] = 0, std_dev: Each[Real] = 0.2, shot_noise_factor: Each[Real] = 80,
    seed: Each[Integer | None] | None = None, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Add noise. `mean`, `std_dev`, `salt_value` and `pepper_value` are on a scale of 0..1 at every depth, U8 too.

    Each `noise_type` reads its own keywords only:

    "salt_and_pepper"  With `noise_probability`, a pixel becomes `salt_value` or `pepper_value` in all channels;
                       `salt_probability` is salt's share of those.
    "gaussian"         On a scale of 0..1, a value t becomes t + mean + std_dev * z, with a standard normal z of its
                       own. With `rpp_compat`, it becomes t + sqrt(t) * (mean + std_dev * z), so black stays black.
    "shot"             A level x becomes f * Poisson(x / f), where f is `shot_noise_factor`; 0 copies.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src                a Batch or an array; U8, I8, F16, F32 or U16
        noise_type         "salt_and_pepper", "gaussian" or "shot"
        noise_probability  a number in 0..1
        salt_probability   a number in 0..1
        salt_value         a number in 0..1
        pepper_value       a number in 0..1
        mean               a number
        std_dev            a number from 0 up
        shot_noise_factor  a number from 0 up
        seed               an integer in 0..2^64 - 1 repeats its draws, and None draws anew in each call. Each sample gets its own
        rpp_compat         a bool: RPP's maths
    """
@overload
def noise(
    src: Array, *, noise_type: Each[Literal["salt_and_pepper", "gaussian", "shot"]],
    noise_probability: Each[Real] = 0.1, salt_probability: Each[Real] = 0.5, salt_value: Each[Real] = 1,
    pepper_value: Each[Real] = 0, mean: Each[Real] = 0, std_dev: Each[Real] = 0.2, shot_noise_factor: Each[Real] = 80,
    seed: Each[Integer | None] | None = None, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def non_linear_blend(
    src: Batch, src2: Batch, *, std_dev: Each[Real], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """`src` at the centre, fading into `src2` by a Gaussian of `std_dev` pixels.

    At the distance d from the pixel (W // 2, H // 2), `src` has the share exp(-d^2 / (2 std_dev^2)).
    Integers are rounded, ties to even. Floats keep their range, but `rpp_compat` cuts them to 0..1.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32 or U16
        src2        likewise, with as many samples as `src`
        std_dev     a number above 0
        rpp_compat  a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def non_linear_blend(
    src: Array, src2: Array, *, std_dev: Each[Real], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def phase(
    src: Batch, src2: Batch, *, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The angle atan2(src, src2), where `src` is y and `src2` is x. A right angle is level 255, or 1 in a float.

    It is 0 where both are 0. Integers are rounded, ties to even, and saturate. Negative floats give the other
    quadrants, so a float result lies in -2..2: multiply it by pi / 2 for radians. `rpp_compat` cuts it to 0..1.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32 or U16
        src2        likewise, with as many samples as `src`
        rpp_compat  a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def phase(
    src: Array, src2: Array, *, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def pixelate(
    src: Batch, *, pixelation_percentage: Each[Real], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Make blocks: `pixelation_percentage` is how much of each side is lost, so 87.5 gives blocks of 8 x 8.

    A side of n pixels shrinks to max(floor(n * (100 - pixelation_percentage) / 100), 1) by the "bilinear" of `resize`,
    and grows again by its "nearest". Integers are rounded, ties to even. Floats keep their range, but `rpp_compat` cuts
    them to 0..1.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src                    a Batch or an array; U8, I8, F16, F32, U16 or I16
        pixelation_percentage  a number in 0..100
        rpp_compat             a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def pixelate(
    src: Array, *, pixelation_percentage: Each[Real], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def posterize(
    src: Batch, *, posterize_level_bits: Each[Integer], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Keep the top `posterize_level_bits` bits of each level, and clear the others.

    A float is first cut to 0..1 and rounded to one of the 256 levels, ties to even.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src                   a Batch or an array; U8, I8, F16, F32 or U16
        posterize_level_bits  an integer in 1..8
    """
@overload
def posterize(
    src: Array, *, posterize_level_bits: Each[Integer], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def rain(
    src: Batch, *, rain_percentage: Each[Real], rain_width: Each[Integer], rain_height: Each[Integer],
    slant_angle: Each[Real], alpha: Each[Real], seed: Each[Integer | None] | None = None,
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Blend in a black layer with random drops of level 200. `alpha` is the layer's weight, so dry pixels darken too.

    A drop is `rain_width` x `rain_height` pixels, and moves sin(`slant_angle`, in degrees) to the right with each row.
    0.004 * `rain_percentage` drops start in each pixel, on average. Slanted ones also blow in from the side.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src              a Batch or an array; U8, I8, F16, F32 or U16
        rain_percentage  a number in 0..100
        rain_width       an integer from 1 up
        rain_height      an integer from 1 up
        slant_angle      a number in -90..90
        alpha            a number in 0..1
        seed             an integer in 0..2^64 - 1 repeats its draws, and None draws anew in each call. Each sample gets its own
        rpp_compat       a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def rain(
    src: Array, *, rain_percentage: Each[Real], rain_width: Each[Integer], rain_height: Each[Integer],
    slant_angle: Each[Real], alpha: Each[Real], seed: Each[Integer | None] | None = None,
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def random_erase(
    src: Batch, *, anchor_box_info: Each[Vector[Integer]], noise_buffer: Each[Table], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Fill one box (left, top, right, bottom; ends included) from `noise_buffer`, in the input's own numbers.

    That is (255, 255, C), and sample n gets its entry [(row + n) % 255, column % 255], by the place in the whole image.
    Nothing is random: the caller draws the box and the noise. Floats keep their range, with `rpp_compat` too.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src              a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        anchor_box_info  4 integers
        noise_buffer     an array of shape [255, 255, any]
        rpp_compat       a bool, which changes nothing here
    """
@overload
def random_erase(
    src: Array, *, anchor_box_info: Each[Vector[Integer]], noise_buffer: Each[Table], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def remap(
    src: Batch, *, row_remap_table: Each[Table], col_remap_table: Each[Table],
    interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Read the source at y = `row_remap_table` and x = `col_remap_table`, in pixels. The result has their 2-D shape.

    Pixels lie on whole positions, x to the right and y down. "nearest" rounds a position, ties to even.
    "bilinear" weights the four pixels around it. Those outside read the border, so the edge is blended.
    `border` is what lies outside abcd, as in OpenCV: "constant" is `fill_value`, "replicate" aa|abcd|dd,
    "reflect" ba|abcd|dc and "reflect101" cb|abcd|cb. A position that is NaN or infinite always gives `fill_value`.
    `fill_value` is in the result's own numbers, as for `slice`: white is 255 in U8, 127 in I8 and 1 in floats.
    None is black at every depth. Integer results are rounded to nearest, ties to even, and floats keep their range.
    With `rpp_compat`, a constant border is not blended: "bilinear" gives `fill_value` unless 0 <= x < W and
    0 <= y < H, and limits x to W - 2 and y to H - 2.
    It also makes "nearest" repeat the edge in place of a constant border, but for NaN.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src              a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        row_remap_table  an array of shape [any, any]
        col_remap_table  an array of shape [any, any]
        interpolation    "nearest" or "bilinear"
        border           "constant", "replicate", "reflect" or "reflect101"
        fill_value       a number, or one for each channel
        rpp_compat       a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def remap(
    src: Array, *, row_remap_table: Each[Table], col_remap_table: Each[Table],
    interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def resize(
    src: Batch, *, size: Each[Vector[Integer]],
    interpolation: Each[Literal["nearest", "bilinear", "bicubic", "lanczos", "triangular", "gaussian"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Resize to `size` = (height, width). The default, "bilinear", does not antialias; "triangular" does.

    On an axis that goes from n pixels to m, output i lies at p = (i + 0.5) * n / m - 0.5, and pixel j at t = |j - p|.

    "nearest"     pixel floor(p + 0.5), as OpenCV's INTER_NEAREST_EXACT
    "bilinear"    the weight 1 - t, up to t = 1
    "bicubic"     Keys's cubic with a = -0.5, up to t = 2
    "triangular"  1 - t, up to t = 1
    "lanczos"     sinc(t) * sinc(t / 3), up to t = 3
    "gaussian"    exp(-4 t^2), up to and including t = 1

    The last three antialias: on an axis that shrinks, t is divided by n / m. Weights are divided by their sum, and
    beyond the picture its edge repeats. Integers are rounded once, ties to even, and saturate. Floats keep their range,
    overshoot included.

    With `rpp_compat`, floats are cut to 0..1, except by "nearest"; "bilinear" reads the last but one row and column in
    place of the last; and "gaussian" takes ceil(2 r) taps from ceil(p - r) on, with r = max(n / m, 1).

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src            a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        size           2 integers from 1 up
        interpolation  "nearest", "bilinear", "bicubic", "lanczos", "triangular" or "gaussian"
        rpp_compat     a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def resize(
    src: Array, *, size: Each[Vector[Integer]],
    interpolation: Each[Literal["nearest", "bilinear", "bicubic", "lanczos", "triangular", "gaussian"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def resize_crop_mirror(
    src: Batch, *, size: Each[Vector[Integer]], mirror: Each[Flag] = False,
    interpolation: Each[Literal["nearest", "bilinear", "bicubic", "lanczos", "triangular", "gaussian"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Crop to `roi`, `resize` to `size` = (height, width), and then with `mirror` reverse the columns.

    The edge that repeats is that of the `roi`. Filters, rounding and `rpp_compat` are as in `resize`, and floats keep
    their range.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src            a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        size           2 integers from 1 up
        mirror         a bool
        interpolation  "nearest", "bilinear", "bicubic", "lanczos", "triangular" or "gaussian"
        rpp_compat     a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def resize_crop_mirror(
    src: Array, *, size: Each[Vector[Integer]], mirror: Each[Flag] = False,
    interpolation: Each[Literal["nearest", "bilinear", "bicubic", "lanczos", "triangular", "gaussian"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def resize_mirror_normalize(
    src: Batch, *, size: Each[Vector[Integer]], mean: Each[Real | Vector[Real]], std_dev: Each[Real | Vector[Real]],
    mirror: Each[Flag] = False,
    interpolation: Each[Literal["nearest", "bilinear", "bicubic", "lanczos", "triangular", "gaussian"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """(v - mean) / std_dev for each channel, with `mean` and `std_dev` in levels, 0..255, also for a float picture.

    v is the unrounded and unclamped `resize_crop_mirror`, in levels. So one picture gives the same numbers at every
    depth; multiply torchvision's statistics by 255. Without `dtype`, the result has the depth of `out`, or else is F32
    for an integer picture. A float result is not clamped. An integer one is rounded, ties to even, and saturates; I8
    stores it less 128.

    With `rpp_compat`, the filters are RPP's, as in `resize`, and a float result of a float picture is divided by 255.
    If every sample has it, the default depth is the input's.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src            a Batch or an array; U8, I8, F16, F32 or U16
        size           2 integers from 1 up
        mean           a number, or one for each channel
        std_dev        a number above 0, or one for each channel
        mirror         a bool
        interpolation  "nearest", "bilinear", "bicubic", "lanczos", "triangular" or "gaussian"
        rpp_compat     a bool: RPP's maths
    """
@overload
def resize_mirror_normalize(
    src: Array, *, size: Each[Vector[Integer]], mean: Each[Real | Vector[Real]], std_dev: Each[Real | Vector[Real]],
    mirror: Each[Flag] = False,
    interpolation: Each[Literal["nearest", "bilinear", "bicubic", "lanczos", "triangular", "gaussian"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def ricap(
    src: Batch, *, permuted_indices: Each[Vector[Integer]], input_crop_region: Each[Vector[Vector[Integer]]],
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """A 2 x 2 mosaic: tile k of result n is rectangle k of `input_crop_region` in sample `permuted_indices[n][k]`.

    The rectangles are (x, y, w, h): top left, top right, bottom left, bottom right. Neighbours must meet edge to edge.
    Floats keep their range, with `rpp_compat` too.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src                a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        permuted_indices   4 integers from 0 up
        input_crop_region  4 rows of 4 integers from 0 up
        rpp_compat         a bool, which changes nothing here
    """
@overload
def ricap(
    src: Array, *, permuted_indices: Each[Vector[Integer]], input_crop_region: Each[Vector[Vector[Integer]]],
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def rotate(
    src: Batch, *, angle: Each[Real], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    size: Each[Vector[Integer]] | None = None,
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Turn anticlockwise by `angle` degrees about the middle. The size stays, unless `size` is given.

    The result at (u, v) reads the source at (u cos - v sin, u sin + v cos). Quarter turns only move values.

    The result has `size` = (height, width), by default the source's. Each is counted from its own middle,
    ((W - 1) / 2, (H - 1) / 2), or with `rpp_compat` from its pixel (W // 2, H // 2).
    Pixels lie on whole positions, x to the right and y down. "nearest" rounds a position, ties to even.
    "bilinear" weights the four pixels around it. Those outside read the border, so the edge is blended.
    `border` is what lies outside abcd, as in OpenCV: "constant" is `fill_value`, "replicate" aa|abcd|dd,
    "reflect" ba|abcd|dc and "reflect101" cb|abcd|cb. A position that is NaN or infinite always gives `fill_value`.
    `fill_value` is in the result's own numbers, as for `slice`: white is 255 in U8, 127 in I8 and 1 in floats.
    None is black at every depth. Integer results are rounded to nearest, ties to even, and floats keep their range.
    With `rpp_compat`, a constant border is not blended: "bilinear" gives `fill_value` unless 0 <= x < W and
    0 <= y < H, and limits x to W - 2 and y to H - 2.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src            a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        angle          a number
        interpolation  "nearest" or "bilinear"
        size           2 integers from 1 up
        border         "constant", "replicate", "reflect" or "reflect101"
        fill_value     a number, or one for each channel
        rpp_compat     a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def rotate(
    src: Array, *, angle: Each[Real], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    size: Each[Vector[Integer]] | None = None,
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def saturation(
    src: Batch, *, saturation: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Multiply the HSV saturation by `saturation`, up to full. 0 gives the largest channel's grey, not the luma.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src         a Batch or an array; PKD3 or PLN3; U8, I8, F16, F32 or U16
        saturation  a number from 0 up
    """
@overload
def saturation(
    src: Array, *, saturation: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def slice(
    src: Batch, *, anchor: Each[Vector[Integer]], shape: Each[Vector[Integer]], fill_value: Each[Real] = 0,
    enable_padding: Each[Flag] = False, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The window of `shape` = (height, width) whose corner is at `anchor` = (y, x), which may be negative.

    Where it passes an edge, it is cut to what exists; or, with `enable_padding`, filled with `fill_value`, which is in
    the result's own numbers: black is -128 in I8, and a float may be any number.
    Floats keep their range, with `rpp_compat` too.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src             a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        anchor          2 integers
        shape           2 integers from 1 up
        fill_value      a number
        enable_padding  a bool
        rpp_compat      a bool, which changes nothing here
    """
@overload
def slice(
    src: Array, *, anchor: Each[Vector[Integer]], shape: Each[Vector[Integer]], fill_value: Each[Real] = 0,
    enable_padding: Each[Flag] = False, rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def snow(
    src: Batch, *, brightness_coefficient: Each[Real], snow_threshold: Each[Real], dark_mode: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Multiply the HLS lightness by `brightness_coefficient` where it is at most level 85 + 127.5 * `snow_threshold`.

    The lightness L stops at 255, and the hue and saturation stay. `dark_mode` first lifts an L up to 100 to
    L * (2.5 - 0.015 * L). Blue sky is not multiplied: a hue in 0.514..0.63 of a turn, with a saturation and an L / 255
    from 0.196 up. Nothing is random.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src                     a Batch or an array; PKD3, PLN3, PLN1 or PKD1; U8, I8, F16, F32 or U16
        brightness_coefficient  a number above 1 and at most 4
        snow_threshold          a number above 0 and at most 1
        dark_mode               a bool
    """
@overload
def snow(
    src: Array, *, brightness_coefficient: Each[Real], snow_threshold: Each[Real], dark_mode: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def sobel_filter(
    src: Batch, *, sobel_type: Each[Integer], kernel_size: Each[Integer], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """The gradient of the grey image, as PLN1: `sobel_type` 0 is d/dx, 1 is d/dy, and 2 the length of the two.

    Nothing is scaled. Of the integers only I16 holds a negative gradient; `dtype="F32"` keeps it, as levels / 255.

    The weights are OpenCV's, (-1, 0, 1), (-1, -2, 0, 2, 1) or (-1, -4, -5, 0, 5, 4, 1) to the right or downwards, times
    the binomial coefficients across. The edge is repeated. Grey is `color_to_greyscale`'s, in the input's depth.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; PKD3, PLN3, PLN1 or PKD1; U8, I8, F16, F32, U16 or I16
        sobel_type   0, 1 or 2
        kernel_size  3, 5 or 7
        rpp_compat   a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def sobel_filter(
    src: Array, *, sobel_type: Each[Integer], kernel_size: Each[Integer], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def solarize(
    src: Batch, *, threshold: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Invert the values at or above `threshold`, which is on a scale of 0..1 also for an integer picture.

    A level v becomes 255 - v. For U8 and I8 the threshold is rounded to a level, half up. Floats are cut to 0..1.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src        a Batch or an array; U8, I8, F16, F32 or U16
        threshold  a number in 0..1
    """
@overload
def solarize(
    src: Array, *, threshold: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def spatter(
    src: Batch, *, spatter_color: Each[Vector[Real]], seed: Each[Integer | None] | None = None,
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Cover a good third of the image with random blobs of `spatter_color`, which is RGB in levels at every depth.

    A blob is about 30 pixels across. In it a channel x becomes x + opacity * (colour - x), with an opacity that grows
    from 0.75 at its rim up to 1. A grey image takes the mean of the colour.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src            a Batch or an array; PKD3, PLN3, PLN1 or PKD1; U8, I8, F16, F32 or U16
        spatter_color  3 numbers in 0..255
        seed           an integer in 0..2^64 - 1 repeats its draws, and None draws anew in each call. Each sample gets its own
        rpp_compat     a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def spatter(
    src: Array, *, spatter_color: Each[Vector[Real]], seed: Each[Integer | None] | None = None,
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_max(
    src: Batch, *, roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """The greatest value of each channel and of all, NaN aside. An empty sample gives the type's least.

    Arguments:
        src  a Batch or an array
    """
@overload
def tensor_max(
    src: Array, *, roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_mean(
    src: Batch, *, roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """The mean of each channel and of all, as float32. An empty sample gives NaN.

    Arguments:
        src  a Batch or an array
    """
@overload
def tensor_mean(
    src: Array, *, roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_min(
    src: Batch, *, roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """The least value of each channel and of all, NaN aside. An empty sample gives the type's greatest.

    Arguments:
        src  a Batch or an array
    """
@overload
def tensor_min(
    src: Array, *, roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_stddev(
    src: Batch, *, mean: Each[Table] | None = None, roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """sqrt(sum((v - mean)^2) / count) of each channel and of all, as float32. An empty sample gives NaN.

    `mean` is shaped like the result of `tensor_mean`, and may be on the GPU. Without it the true mean is used.

    Arguments:
        src   a Batch or an array
        mean  an array of shape [any]
    """
@overload
def tensor_stddev(
    src: Array, *, mean: Each[Table] | None = None, roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tensor_sum(
    src: Batch, *, roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """The sum of each channel and of all: exact, as uint64, or int64 if signed; floats are summed in float64.

    Arguments:
        src  a Batch or an array
    """
@overload
def tensor_sum(
    src: Array, *, roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def threshold(
    src: Batch, *, min: Each[Real | Vector[Real]], max: Each[Real | Vector[Real]],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """White where every channel lies in min..max, else black. The bounds are in the input's own numbers, not levels.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src  a Batch or an array; U8, I8, F16, F32 or U16
        min  a number, or one for each channel
        max  a number, or one for each channel
    """
@overload
def threshold(
    src: Array, *, min: Each[Real | Vector[Real]], max: Each[Real | Vector[Real]],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def tone_map(
    src: Batch, *, gamma: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Reinhard's curve and then a display's gamma, so a `gamma` above 1 brightens.

    In levels, 255 * (src / (255 + Y)) ^ (1 / gamma). Y is 0.2126 R + 0.7152 G + 0.0722 B, or the grey value itself.
    The result is cut to black and white, which are 0 and 1 in a float. Integers are rounded, ties to even.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src    a Batch or an array; PKD3, PLN3, PLN1 or PKD1; U8, I8, F16, F32 or U16
        gamma  a number above 0
    """
@overload
def tone_map(
    src: Array, *, gamma: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def vignette(
    src: Batch, *, vignette_intensity: Each[Real], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Darken towards the corners: multiply by exp(-vignette_intensity * (d / s)^2), so 0 changes nothing.

    d is the distance from the pixel (W // 2, H // 2), and s = 2 * max(W // 2, H // 2, 1), about the longer side.
    Integers are rounded, ties to even. Floats keep their range, but `rpp_compat` cuts them to 0..1.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src                 a Batch or an array; U8, I8, F16, F32 or U16
        vignette_intensity  a number from 0 up
        rpp_compat          a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def vignette(
    src: Array, *, vignette_intensity: Each[Real], rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def warp_affine(
    src: Batch, *, affine: Each[Vector[Real]], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    size: Each[Vector[Integer]] | None = None,
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """`affine` is a flat 2 x 3 matrix from output to source, the inverse of OpenCV's, and counts from their middles.

    For (a, b, c, d, e, f), the result at (u, v) reads the source at (a u + b v + c, d u + e v + f).

    The result has `size` = (height, width), by default the source's. Each is counted from its own middle,
    ((W - 1) / 2, (H - 1) / 2), or with `rpp_compat` from its pixel (W // 2, H // 2).
    Pixels lie on whole positions, x to the right and y down. "nearest" rounds a position, ties to even.
    "bilinear" weights the four pixels around it. Those outside read the border, so the edge is blended.
    `border` is what lies outside abcd, as in OpenCV: "constant" is `fill_value`, "replicate" aa|abcd|dd,
    "reflect" ba|abcd|dc and "reflect101" cb|abcd|cb. A position that is NaN or infinite always gives `fill_value`.
    `fill_value` is in the result's own numbers, as for `slice`: white is 255 in U8, 127 in I8 and 1 in floats.
    None is black at every depth. Integer results are rounded to nearest, ties to even, and floats keep their range.
    With `rpp_compat`, a constant border is not blended: "bilinear" gives `fill_value` unless 0 <= x < W and
    0 <= y < H, and limits x to W - 2 and y to H - 2.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src            a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        affine         6 numbers
        interpolation  "nearest" or "bilinear"
        size           2 integers from 1 up
        border         "constant", "replicate", "reflect" or "reflect101"
        fill_value     a number, or one for each channel
        rpp_compat     a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def warp_affine(
    src: Array, *, affine: Each[Vector[Real]], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    size: Each[Vector[Integer]] | None = None,
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def warp_perspective(
    src: Batch, *, perspective: Each[Vector[Real]], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    size: Each[Vector[Integer]] | None = None,
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """`perspective` is a flat 3 x 3 matrix from output to source, the inverse of OpenCV's, counted from their middles.

    The result at (u, v) reads the source at (p / w, q / w), where (p, q, w) is the matrix times (u, v, 1).

    The result has `size` = (height, width), by default the source's. Each is counted from its own middle,
    ((W - 1) / 2, (H - 1) / 2), or with `rpp_compat` from its pixel (W // 2, H // 2).
    Pixels lie on whole positions, x to the right and y down. "nearest" rounds a position, ties to even.
    "bilinear" weights the four pixels around it. Those outside read the border, so the edge is blended.
    `border` is what lies outside abcd, as in OpenCV: "constant" is `fill_value`, "replicate" aa|abcd|dd,
    "reflect" ba|abcd|dc and "reflect101" cb|abcd|cb. A position that is NaN or infinite always gives `fill_value`.
    `fill_value` is in the result's own numbers, as for `slice`: white is 255 in U8, 127 in I8 and 1 in floats.
    None is black at every depth. Integer results are rounded to nearest, ties to even, and floats keep their range.
    With `rpp_compat`, a constant border is not blended: "bilinear" gives `fill_value` unless 0 <= x < W and
    0 <= y < H, and limits x to W - 2 and y to H - 2.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src            a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        perspective    9 numbers
        interpolation  "nearest" or "bilinear"
        size           2 integers from 1 up
        border         "constant", "replicate", "reflect" or "reflect101"
        fill_value     a number, or one for each channel
        rpp_compat     a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def warp_perspective(
    src: Array, *, perspective: Each[Vector[Real]], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    size: Each[Vector[Integer]] | None = None,
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def water(
    src: Batch, *, amplitude_x: Each[Real], amplitude_y: Each[Real], frequency_x: Each[Real], frequency_y: Each[Real],
    phase_x: Each[Real], phase_y: Each[Real],
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Ripple the image, by taking the nearest pixel to a position that waves.

    It is x + amplitude_x * sin(frequency_x * y + phase_x) and y + amplitude_y * cos(frequency_y * x + phase_y).
    Amplitudes are in pixels, frequencies in radians a pixel, phases in radians.

    Pixels lie on whole positions, x to the right and y down. "nearest" rounds a position, ties to even.
    `border` is what lies outside abcd, as in OpenCV: "constant" is `fill_value`, "replicate" aa|abcd|dd,
    "reflect" ba|abcd|dc and "reflect101" cb|abcd|cb. A position that is NaN or infinite always gives `fill_value`.
    `fill_value` is in the result's own numbers, as for `slice`: white is 255 in U8, 127 in I8 and 1 in floats.
    None is black at every depth. Integer results are rounded to nearest, ties to even, and floats keep their range.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result keeps its range: it is not cut to 0..1.

    Arguments:
        src          a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        amplitude_x  a number
        amplitude_y  a number
        frequency_x  a number
        frequency_y  a number
        phase_x      a number
        phase_y      a number
        border       "constant", "replicate", "reflect" or "reflect101"
        fill_value   a number, or one for each channel
        rpp_compat   a bool: RPP's maths, which cuts floats to 0..1
    """
@overload
def water(
    src: Array, *, amplitude_x: Each[Real], amplitude_y: Each[Real], frequency_x: Each[Real], frequency_y: Each[Real],
    phase_x: Each[Real], phase_y: Each[Real],
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant",
    fill_value: Each[Real | Vector[Real]] | None = None, rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def yuv_to_rgb(
    src: Batch, *, col_standard: Each[Literal["BT709", "FCC", "BT601", "SMPTE240M", "BT2020"]] = "BT709",
    color_range: Each[Literal["full", "studio"]] = "full", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """An NV12 frame, U8 PLN1 (1, 3H/2, W), as H x W RGB; PKD3 by default. Each 2 x 2 pixels share their chroma.

    H rows of Y come first, and then H/2 rows of U, V pairs, which count from 128. For `color_range` "studio", Y becomes
    (Y - 16) * 255 / 219, and U and V are multiplied by 255 / 224. Then R = Y + 2 (1 - r) V, B = Y + 2 (1 - b) U and
    G = (Y - r R - b B) / (1 - r - b). (r, b) is (0.2126, 0.0722) for "BT709", (0.30, 0.11) for "FCC", (0.299, 0.114)
    for "BT601", (0.212, 0.087) for "SMPTE240M" and (0.2627, 0.0593) for "BT2020". OpenCV's NV12 is "BT601", "studio".

    `roi` counts in pixels of the result, and must be even.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src           a Batch or an array; PLN1; U8
        col_standard  "BT709", "FCC", "BT601", "SMPTE240M" or "BT2020"
        color_range   "full" or "studio"
    """
@overload
def yuv_to_rgb(
    src: Array, *, col_standard: Each[Literal["BT709", "FCC", "BT601", "SMPTE240M", "BT2020"]] = "BT709",
    color_range: Each[Literal["full", "studio"]] = "full", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def yuv_to_rgb_cubic_v(
    src: Batch, *, col_standard: Each[Literal["BT709", "FCC", "BT601", "SMPTE240M", "BT2020"]] = "BT709",
    color_range: Each[Literal["full", "studio"]] = "full", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """As `yuv_to_rgb`, but with the chroma interpolated down the columns by a cubic of four taps.

    An even row weighs the rows of chroma from two above its own to one below by (-9, 77, 279, -27) / 320. An odd row
    takes the mirror image of that. The edge is repeated.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src           a Batch or an array; PLN1; U8
        col_standard  "BT709", "FCC", "BT601", "SMPTE240M" or "BT2020"
        color_range   "full" or "studio"
    """
@overload
def yuv_to_rgb_cubic_v(
    src: Array, *, col_standard: Each[Literal["BT709", "FCC", "BT601", "SMPTE240M", "BT2020"]] = "BT709",
    color_range: Each[Literal["full", "studio"]] = "full", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def yuv_to_rgb_linear_v(
    src: Batch, *, col_standard: Each[Literal["BT709", "FCC", "BT601", "SMPTE240M", "BT2020"]] = "BT709",
    color_range: Each[Literal["full", "studio"]] = "full", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """As `yuv_to_rgb`, but an even row takes the mean of its chroma and the one above, if there is one.

    A level is a value on the scale 0..255: U8 as stored, I8 plus 128, U16 over 257, a float times 255.
    An integer result is rounded to the nearest, ties to even, and saturates.
    A float result is cut to 0..1, but for values that are only copied.

    Arguments:
        src           a Batch or an array; PLN1; U8
        col_standard  "BT709", "FCC", "BT601", "SMPTE240M" or "BT2020"
        color_range   "full" or "studio"
    """
@overload
def yuv_to_rgb_linear_v(
    src: Array, *, col_standard: Each[Literal["BT709", "FCC", "BT601", "SMPTE240M", "BT2020"]] = "BT709",
    color_range: Each[Literal["full", "studio"]] = "full", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...
