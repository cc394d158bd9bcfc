# Written by `make derived`, from the ops' declarations. Do not edit.
# ruff: noqa: E501, I001, RUF100
# fmt: off
"""Image ops, under RPP's names. A sample is PKD3 (H, W, 3), PLN3 (3, H, W) or PLN1 (1, H, W).

Formulas are in levels, 0..255 at every depth: U8 as stored, I8 plus 128, F16 and F32 times 255. The result is clamped
to that range and, for U8 and I8, rounded once, ties to even. An op that only moves values keeps their bits.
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

    Arguments:
        src   a Batch or an array; PKD3, PLN3 or PLN1; U8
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

    Arguments:
        src  a Batch or an array; PKD3, PLN3 or PLN1; U8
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

    Arguments:
        src   a Batch or an array; PKD3, PLN3 or PLN1; U8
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

    Arguments:
        src   a Batch or an array; PKD3, PLN3 or PLN1; U8
        src2  likewise, with as many samples as `src`
    """
@overload
def bitwise_xor(
    src: Array, src2: Array, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def blend(
    src: Batch, src2: Batch, *, alpha: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """alpha * src + (1 - alpha) * src2.

    Arguments:
        src    a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        src2   likewise, with as many samples as `src`
        alpha  a number in 0..1
    """
@overload
def blend(
    src: Array, src2: Array, *, alpha: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def box_filter(
    src: Batch, *, kernel_size: Each[Integer], border: Each[Literal["replicate", "constant"]] = "replicate",
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """The mean of the window, `kernel_size` a side.

    Outside the image, `border` "replicate" repeats the edge and "constant" is black.

    Arguments:
        src          a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        kernel_size  1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29 or 31
        border       "replicate" or "constant"
    """
@overload
def box_filter(
    src: Array, *, kernel_size: Each[Integer], border: Each[Literal["replicate", "constant"]] = "replicate",
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def brightness(
    src: Batch, *, alpha: Each[Real] = 1, beta: Each[Real] = 0, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """alpha * src + beta, with `beta` in levels.

    Arguments:
        src    a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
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
    src: Batch, *, dropout: Each[Flag | Vector[Flag]], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Keep each channel whose entry in `dropout` is 1, and make the others black.

    Arguments:
        src      a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        dropout  a bool, or one for each channel
    """
@overload
def channel_dropout(
    src: Array, *, dropout: Each[Flag | Vector[Flag]], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def channel_permute(
    src: Batch, *, permutation: Each[Vector[Integer]], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Channel c of the result is channel `permutation[c]`.

    Arguments:
        src          a Batch or an array; PKD3 or PLN3; U8, I8, F16 or F32
        permutation  3 integers in 0..2
    """
@overload
def channel_permute(
    src: Array, *, permutation: Each[Vector[Integer]], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def coarse_dropout(
    src: Batch, *, anchor_box_info: Each[Vector[Vector[Integer]]], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Black out boxes, given as for `erase`. Nothing is random: the caller draws them.

    Arguments:
        src              a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        anchor_box_info  any number of rows of 4 integers
    """
@overload
def coarse_dropout(
    src: Array, *, anchor_box_info: Each[Vector[Vector[Integer]]], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def color_cast(
    src: Batch, *, rgb: Each[Real | Vector[Real]], alpha: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Blend with the colour `rgb`, in levels. `alpha` is the weight of the image.

    Arguments:
        src    a Batch or an array; PKD3 or PLN3; U8, I8, F16 or F32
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
    """Turn the YIQ hue by `hue` degrees and scale the saturation; then multiply by 1 + `contrast` and add `brightness`.

    Nothing is random. `rpp_compat` gives RPP's result: the matrix transposed, which tints grey, and no `brightness`.

    Arguments:
        src         a Batch or an array; PKD3 or PLN3; U8, I8, F16 or F32
        brightness  a number in -255..255
        contrast    a number in -1..255
        hue         a number
        saturation  a number from 0 up
        rpp_compat  a bool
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
    """Add `adjustment_value` levels to red, and take them from blue.

    Arguments:
        src               a Batch or an array; PKD3 or PLN3; U8, I8, F16 or F32
        adjustment_value  an integer in -100..100
    """
@overload
def color_temperature(
    src: Array, *, adjustment_value: Each[Integer], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def color_to_greyscale(
    src: Batch, *, src_subpixel_layout: Each[Literal["RGB", "BGR"]] = "RGB", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """0.299 R + 0.587 G + 0.114 B, as PLN1. With `src_subpixel_layout` "BGR", channel 0 is blue.

    Arguments:
        src                  a Batch or an array; PKD3 or PLN3; U8, I8, F16 or F32
        src_subpixel_layout  "RGB" or "BGR"
    """
@overload
def color_to_greyscale(
    src: Array, *, src_subpixel_layout: Each[Literal["RGB", "BGR"]] = "RGB", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def color_twist(
    src: Batch, *, brightness: Each[Real] = 1, contrast: Each[Real] = 0, hue: Each[Real] = 0,
    saturation: Each[Real] = 1, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Turn the HSV hue by `hue` degrees and scale the saturation; then multiply by `brightness` and add `contrast`.

    The names are RPP's: `brightness` is a gain, and `contrast` an offset in levels.

    Arguments:
        src         a Batch or an array; PKD3 or PLN3; U8, I8, F16 or F32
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
    """Multiply the distance from `contrast_center`, a level, by `contrast_factor`.

    Arguments:
        src              a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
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
    src: Batch, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """The same values, in another layout or depth if asked.

    Arguments:
        src  a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
    """
@overload
def copy(
    src: Array, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def crop(
    src: Batch, *, roi: Each[Vector[Integer]], layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """The rectangle `roi`.

    Arguments:
        src  a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
    """
@overload
def crop(
    src: Array, *, roi: Each[Vector[Integer]], layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def crop_and_patch(
    src: Batch, src2: Batch, *, crop_roi: Each[Vector[Integer]], patch_roi: Each[Vector[Integer]],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """`src2`, with the rectangle `crop_roi` of `src` pasted at `patch_roi`. Both are (x, y, w, h), of one size.

    Arguments:
        src        a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        src2       likewise, with as many samples as `src`
        crop_roi   4 integers from 0 up
        patch_roi  4 integers from 0 up
    """
@overload
def crop_and_patch(
    src: Array, src2: Array, *, crop_roi: Each[Vector[Integer]], patch_roi: Each[Vector[Integer]],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def crop_mirror_normalize(
    src: Batch, *, offset: Each[Real | Vector[Real]], multiplier: Each[Real | Vector[Real]], mirror: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Crop to `roi`, with `mirror` reverse the columns, and give value * multiplier + offset for each channel.

    Nothing is scaled by 255: a float input counts as it is stored, and a float result is that number, not clamped.
    For a mean m and a deviation s, `multiplier` is 1 / s and `offset` is -m / s.

    Arguments:
        src         a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        offset      a number, or one for each channel
        multiplier  a number, or one for each channel
        mirror      a bool
    """
@overload
def crop_mirror_normalize(
    src: Array, *, offset: Each[Real | Vector[Real]], multiplier: Each[Real | Vector[Real]], mirror: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def cutout_dropout(
    src: Batch, *, anchor_box_info: Each[Vector[Vector[Integer]]], colors: Each[Vector[Vector[Real]]],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """The same as `erase`. Nothing is random: the caller draws the boxes.

    Arguments:
        src              a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        anchor_box_info  any number of rows of 4 integers
        colors           any number of rows of numbers, one for each channel
    """
@overload
def cutout_dropout(
    src: Array, *, anchor_box_info: Each[Vector[Vector[Integer]]], colors: Each[Vector[Vector[Real]]],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def dilate(
    src: Batch, *, kernel_size: Each[Integer], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The largest value of the window, `kernel_size` a side. What lies outside the image is ignored.

    Arguments:
        src          a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        kernel_size  1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29 or 31
    """
@overload
def dilate(
    src: Array, *, kernel_size: Each[Integer], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def emboss(
    src: Batch, *, strength: Each[Real], kernel_size: Each[Integer], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """A relief lit from the top left, times `strength` (at most 2 counts), with the edge repeated.

    For `kernel_size` 3 the weights are (2, 1, 0; 1, 1, -1; 0, -1, -2); 5, 7 and 9 go on alike.

    Arguments:
        src          a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        strength     a number from 0 up
        kernel_size  3, 5, 7 or 9
    """
@overload
def emboss(
    src: Array, *, strength: Each[Real], kernel_size: Each[Integer], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def erase(
    src: Batch, *, anchor_box_info: Each[Vector[Vector[Integer]]], colors: Each[Vector[Vector[Real]]],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Fill K boxes (left, top, right, bottom; ends included) with K `colors`, which are in the input's own numbers.

    One K x 4 and one K x C table serve the batch; sequences of them give each sample its own, with any K. Boxes count
    from the corner of the whole image, also with `roi`. Where they overlap, the later one wins.

    Arguments:
        src              a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        anchor_box_info  any number of rows of 4 integers
        colors           any number of rows of numbers, one for each channel
    """
@overload
def erase(
    src: Array, *, anchor_box_info: Each[Vector[Vector[Integer]]], colors: Each[Vector[Vector[Real]]],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def erode(
    src: Batch, *, kernel_size: Each[Integer], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The smallest value of the window, `kernel_size` a side. What lies outside the image is ignored.

    Arguments:
        src          a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        kernel_size  1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29 or 31
    """
@overload
def erode(
    src: Array, *, kernel_size: Each[Integer], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def exposure(
    src: Batch, *, exposure_factor: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Brighten by `exposure_factor` stops: +1 doubles each value, -1 halves it.

    Arguments:
        src              a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        exposure_factor  a number
    """
@overload
def exposure(
    src: Array, *, exposure_factor: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def fisheye(
    src: Batch, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Swell the middle, as a fisheye lens does. All outside the inscribed ellipse is black.

    Arguments:
        src  a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
    """
@overload
def fisheye(
    src: Array, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def flip(
    src: Batch, *, horizontal: Each[Flag] = False, vertical: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Reverse the columns, the rows, or both.

    Arguments:
        src         a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        horizontal  a bool
        vertical    a bool
    """
@overload
def flip(
    src: Array, *, horizontal: Each[Flag] = False, vertical: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def fog(
    src: Batch, *, intensity_factor: Each[Real], gray_factor: Each[Real], seed: Each[Integer] = 0,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Move the colours towards their grey by `gray_factor`, then cover them with a cloud of levels 190..255.

    Its opacity varies in 0.5..0.85, plus `intensity_factor`, up to 1.

    Arguments:
        src               a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        intensity_factor  a number in 0..0.5
        gray_factor       a number in 0..1
        seed              an integer in 0..18446744073709551615
    """
@overload
def fog(
    src: Array, *, intensity_factor: Each[Real], gray_factor: Each[Real], seed: Each[Integer] = 0,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def gamma_correction(
    src: Batch, *, gamma: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """255 * (src / 255) ^ gamma.

    Arguments:
        src    a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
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
    border: Each[Literal["replicate", "constant"]] = "replicate", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Blur by a Gaussian of `std_dev` pixels, cut off at `kernel_size` and scaled to sum 1.

    Outside the image, `border` "replicate" repeats the edge and "constant" is black.

    Arguments:
        src          a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        std_dev      a number above 0
        kernel_size  1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29 or 31
        border       "replicate" or "constant"
    """
@overload
def gaussian_filter(
    src: Array, *, std_dev: Each[Real], kernel_size: Each[Integer],
    border: Each[Literal["replicate", "constant"]] = "replicate", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def glitch(
    src: Batch, *, rgb_offsets: Each[Vector[Vector[Integer]]], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Take each channel from its (dx, dy) of `rgb_offsets` further on; where that is outside, leave it as it is.

    Arguments:
        src          a Batch or an array; PKD3 or PLN3; U8, I8, F16 or F32
        rgb_offsets  3 rows of 2 integers
    """
@overload
def glitch(
    src: Array, *, rgb_offsets: Each[Vector[Vector[Integer]]], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def grid_dropout(
    src: Batch, *, anchor_box_info: Each[Vector[Vector[Integer]]], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Black out boxes, given as for `erase`. The caller lays out the grid.

    Arguments:
        src              a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        anchor_box_info  any number of rows of 4 integers
    """
@overload
def grid_dropout(
    src: Array, *, anchor_box_info: Each[Vector[Vector[Integer]]], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def gridmask(
    src: Batch, *, tile_width: Each[Integer], grid_ratio: Each[Real], grid_angle: Each[Real],
    translate_vector: Each[Vector[Integer]] = (0, 0), roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Black out a square, `grid_ratio` of the side, in each tile of `tile_width` pixels.

    The grid is turned by `grid_angle` radians about the top left corner, then moved by `translate_vector` (x, y).

    Arguments:
        src               a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        tile_width        an integer from 1 up
        grid_ratio        a number in 0..1
        grid_angle        a number
        translate_vector  2 integers
    """
@overload
def gridmask(
    src: Array, *, tile_width: Each[Integer], grid_ratio: Each[Real], grid_angle: Each[Real],
    translate_vector: Each[Vector[Integer]] = (0, 0), roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def histogram_equalize(
    src: Batch, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Spread the levels so that their cumulative counts rise evenly; in colour, those of Y in YCbCr. Takes U8.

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
    antialias: Each[Flag] = True, roi: Each[Real | Table] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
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

    `mode`, `max_size`, `subpixel_scale` and `antialias` hold for the whole batch.

    Arguments:
        src                a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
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
    antialias: Each[Flag] = True, roi: Each[Real | Table] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def hue(
    src: Batch, *, hue: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Turn the HSV hue by `hue` degrees.

    Arguments:
        src  a Batch or an array; PKD3 or PLN3; U8, I8, F16 or F32
        hue  a number
    """
@overload
def hue(
    src: Array, *, hue: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def jitter(
    src: Batch, *, kernel_size: Each[Integer], seed: Each[Integer] = 0, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Take each pixel from anywhere in the window of `kernel_size` (odd) around it; beyond an edge, from the edge.

    Arguments:
        src          a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        kernel_size  an integer from 1 up
        seed         an integer in 0..18446744073709551615
    """
@overload
def jitter(
    src: Array, *, kernel_size: Each[Integer], seed: Each[Integer] = 0, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def jpeg_compression_distortion(
    src: Batch, *, quality: Each[Integer], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """What JPEG at `quality` does to an image: colour at half the resolution, and quantised 8 x 8 blocks.

    Blocks start at the top left, and the last row and column are repeated to fill them. The steps are the standard's,
    times 50 / quality below 50 and 2 - quality / 50 from there, limited to 1..255. Coefficients round to a step with
    ties away from zero. Unlike a codec, it rounds neither planes nor steps, and does not smooth the colour.

    Arguments:
        src      a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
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
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Undo a lens's distortion by OpenCV's model, sampling with "bilinear".

    `camera_matrix` is (fx, 0, u0, 0, fy, v0, 0, 0, 1), in pixels.
    `distortion_coeffs` is (k1, k2, p1, p2, k3, k4, k5, k6).

    Arguments:
        src                a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        camera_matrix      9 numbers
        distortion_coeffs  8 numbers
    """
@overload
def lens_correction(
    src: Array, *, camera_matrix: Each[Vector[Real]], distortion_coeffs: Each[Vector[Real]],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def lut(
    src: Batch, *, lut: Each[Table], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Entry `level` of `lut`, an array of 256 for all channels, unchanged. The result has the table's depth.

    Arguments:
        src  a Batch or an array; PKD3, PLN3 or PLN1; U8 or I8
        lut  an array of shape [256]
    """
@overload
def lut(
    src: Array, *, lut: Each[Table], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def magnitude(
    src: Batch, src2: Batch, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """sqrt(src^2 + src2^2).

    Arguments:
        src   a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        src2  likewise, with as many samples as `src`
    """
@overload
def magnitude(
    src: Array, src2: Array, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def median_filter(
    src: Batch, *, kernel_size: Each[Integer], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The median of the window, `kernel_size` a side, with the edge repeated.

    Arguments:
        src          a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        kernel_size  3, 5, 7 or 9
    """
@overload
def median_filter(
    src: Array, *, kernel_size: Each[Integer], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def noise(
    src: Batch, *, noise_type: Each[Literal["salt_and_pepper", "gaussian", "shot"]],
    noise_probability: Each[Real] = 0.1, salt_probability: Each[Real] = 0.5, salt_value: Each[Real] = 1,
    pepper_value: Each[Real] = 0, mean: Each[Real] = 0, std_dev: Each[Real] = 0.2, shot_noise_factor: Each[Real] = 80,
    seed: Each[Integer] = 0, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Add noise of one of three kinds. Each reads its own keywords only.

    "salt_and_pepper"  With `noise_probability`, a pixel becomes `salt_value` or `pepper_value`, on a scale of 0..1;
                       `salt_probability` is salt's share of those.
    "gaussian"         On a scale of 0..1, a value t becomes t + sqrt(t) * (mean + std_dev * z), z being normal.
    "shot"             A level x becomes f * Poisson(x / f), where f is `shot_noise_factor`; 0 copies.

    Arguments:
        src                a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        noise_type         "salt_and_pepper", "gaussian" or "shot"
        noise_probability  a number in 0..1
        salt_probability   a number in 0..1
        salt_value         a number in 0..1
        pepper_value       a number in 0..1
        mean               a number
        std_dev            a number from 0 up
        shot_noise_factor  a number from 0 up
        seed               an integer in 0..18446744073709551615
    """
@overload
def noise(
    src: Array, *, noise_type: Each[Literal["salt_and_pepper", "gaussian", "shot"]],
    noise_probability: Each[Real] = 0.1, salt_probability: Each[Real] = 0.5, salt_value: Each[Real] = 1,
    pepper_value: Each[Real] = 0, mean: Each[Real] = 0, std_dev: Each[Real] = 0.2, shot_noise_factor: Each[Real] = 80,
    seed: Each[Integer] = 0, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def non_linear_blend(
    src: Batch, src2: Batch, *, std_dev: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """`src` at the centre, fading into `src2` by a Gaussian of `std_dev` pixels.

    Arguments:
        src      a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        src2     likewise, with as many samples as `src`
        std_dev  a number above 0
    """
@overload
def non_linear_blend(
    src: Array, src2: Array, *, std_dev: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def phase(
    src: Batch, src2: Batch, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The angle atan2(src, src2), with a right angle at level 255; 0 where both are 0.

    Arguments:
        src   a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        src2  likewise, with as many samples as `src`
    """
@overload
def phase(
    src: Array, src2: Array, *, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def pixelate(
    src: Batch, *, pixelation_percentage: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Shrink each side by `pixelation_percentage` with "bilinear", and enlarge it again with "nearest".

    Arguments:
        src                    a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        pixelation_percentage  a number in 0..100
    """
@overload
def pixelate(
    src: Array, *, pixelation_percentage: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def posterize(
    src: Batch, *, posterize_level_bits: Each[Integer], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Keep the top `posterize_level_bits` bits of each value, rounded to a level.

    Arguments:
        src                   a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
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
    slant_angle: Each[Real], alpha: Each[Real], seed: Each[Integer] = 0, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Blend in, by `alpha`, a black layer with drops of level 200. So dry pixels darken too.

    A drop is `rain_width` x `rain_height` pixels, and moves sin(`slant_angle`, in degrees) to the right with each row.
    0.004 * `rain_percentage` drops start in each pixel, on average. Slanted ones also blow in from the side.

    Arguments:
        src              a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        rain_percentage  a number in 0..100
        rain_width       an integer from 1 up
        rain_height      an integer from 1 up
        slant_angle      a number in -90..90
        alpha            a number in 0..1
        seed             an integer in 0..18446744073709551615
    """
@overload
def rain(
    src: Array, *, rain_percentage: Each[Real], rain_width: Each[Integer], rain_height: Each[Integer],
    slant_angle: Each[Real], alpha: Each[Real], seed: Each[Integer] = 0, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def random_erase(
    src: Batch, *, anchor_box_info: Each[Vector[Integer]], noise_buffer: Each[Table],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Fill one box, given as for `erase`, from `noise_buffer`: (255, 255, C) in the input's own numbers.

    Sample n gets the entry [(row + n) % 255, column % 255], by its place in the whole image.

    Arguments:
        src              a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        anchor_box_info  4 integers
        noise_buffer     an array of shape [255, 255, any]
    """
@overload
def random_erase(
    src: Array, *, anchor_box_info: Each[Vector[Integer]], noise_buffer: Each[Table],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def remap(
    src: Batch, *, row_remap_table: Each[Table], col_remap_table: Each[Table],
    interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear", rpp_compat: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Sample at the positions in two 2-D tables, whose shape the result has.

    With "nearest", a position outside the image takes the nearest edge, and only NaN gives black.

    Arguments:
        src              a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        row_remap_table  an array of shape [any, any]
        col_remap_table  an array of shape [any, any]
        interpolation    "nearest" or "bilinear"
        rpp_compat       a bool
    """
@overload
def remap(
    src: Array, *, row_remap_table: Each[Table], col_remap_table: Each[Table],
    interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear", rpp_compat: Each[Flag] = False,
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
    """Resize to `size` = (height, width), with pixel centres aligned and the edge repeated.

    `interpolation` is "nearest", "bilinear" or "bicubic" (a = -0.5), which do not antialias, or "lanczos" (3 lobes),
    "triangular" or "gaussian", which do. With `rpp_compat`, "bilinear" stays off the last row and column, like RPP.

    Arguments:
        src            a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        size           2 integers from 1 up
        interpolation  "nearest", "bilinear", "bicubic", "lanczos", "triangular" or "gaussian"
        rpp_compat     a bool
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
    """Crop to `roi`, `resize`, and then with `mirror` reverse the columns.

    Arguments:
        src            a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        size           2 integers from 1 up
        mirror         a bool
        interpolation  "nearest", "bilinear", "bicubic", "lanczos", "triangular" or "gaussian"
        rpp_compat     a bool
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
    """(v - mean) / std_dev for each channel, where v is the unrounded `resize_crop_mirror` and `mean` is in levels.

    A float result is not clamped. From U8 or I8 it is that number itself; from floats, that number over 255.

    Arguments:
        src            a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        size           2 integers from 1 up
        mean           a number, or one for each channel
        std_dev        a number above 0, or one for each channel
        mirror         a bool
        interpolation  "nearest", "bilinear", "bicubic", "lanczos", "triangular" or "gaussian"
        rpp_compat     a bool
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
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """A 2 x 2 mosaic: tile k of result n is rectangle k of `input_crop_region` in sample `permuted_indices[n][k]`.

    The rectangles are (x, y, w, h): top left, top right, bottom left, bottom right. Neighbours must meet edge to edge.

    Arguments:
        src                a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        permuted_indices   4 integers from 0 up
        input_crop_region  4 rows of 4 integers from 0 up
    """
@overload
def ricap(
    src: Array, *, permuted_indices: Each[Vector[Integer]], input_crop_region: Each[Vector[Vector[Integer]]],
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def rotate(
    src: Batch, *, angle: Each[Real], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Turn anticlockwise by `angle` degrees about the pixel (W // 2, H // 2). The size stays; the corners are black.

    With `rpp_compat`, "bilinear" stays off the last row and column.

    Arguments:
        src            a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        angle          a number
        interpolation  "nearest" or "bilinear"
        rpp_compat     a bool
    """
@overload
def rotate(
    src: Array, *, angle: Each[Real], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def saturation(
    src: Batch, *, saturation: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Multiply the HSV saturation by `saturation`, up to full.

    Arguments:
        src         a Batch or an array; PKD3 or PLN3; U8, I8, F16 or F32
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
    enable_padding: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The window of `shape` = (height, width) whose corner is at `anchor` = (y, x), which may be negative.

    Where it passes an edge, it is cut to what exists; or, with `enable_padding`, filled with `fill_value`, which is in
    the result's own numbers.

    Arguments:
        src             a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        anchor          2 integers
        shape           2 integers from 1 up
        fill_value      a number
        enable_padding  a bool
    """
@overload
def slice(
    src: Array, *, anchor: Each[Vector[Integer]], shape: Each[Vector[Integer]], fill_value: Each[Real] = 0,
    enable_padding: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def snow(
    src: Batch, *, brightness_coefficient: Each[Real], snow_threshold: Each[Real], dark_mode: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None, dtype: Depth | None = None,
    out: Batch | None = None,
) -> Batch:
    """Multiply the HLS lightness by `brightness_coefficient` where it is at most 85 + 127.5 * `snow_threshold`.

    Blue sky is spared. `dark_mode` first lifts what is darker than level 100. Nothing is random.

    Arguments:
        src                     a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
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
    src: Batch, *, sobel_type: Each[Integer], kernel_size: Each[Integer], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """The gradient of the grey image, as PLN1: `sobel_type` 0 along the rows, 1 along the columns, 2 its length.

    The edge is repeated. Nothing is scaled, and a negative gradient is black.

    Arguments:
        src          a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        sobel_type   0, 1 or 2
        kernel_size  3, 5 or 7
    """
@overload
def sobel_filter(
    src: Array, *, sobel_type: Each[Integer], kernel_size: Each[Integer], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def solarize(
    src: Batch, *, threshold: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Invert the values at or above `threshold`, which is on a scale of 0..1 and, for U8 and I8, rounded to a level.

    Arguments:
        src        a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        threshold  a number in 0..1
    """
@overload
def solarize(
    src: Array, *, threshold: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def spatter(
    src: Batch, *, spatter_color: Each[Vector[Real]], seed: Each[Integer] = 0, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Cover a good third of the image with blobs about 30 pixels across, of an opacity in 0.75..1.

    `spatter_color` is three levels, RGB; a grey image takes their mean.

    Arguments:
        src            a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        spatter_color  3 numbers in 0..255
        seed           an integer in 0..18446744073709551615
    """
@overload
def spatter(
    src: Array, *, spatter_color: Each[Vector[Real]], seed: Each[Integer] = 0, roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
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
    """The sum of each channel and of all: exact, as uint64 for U8 and int64 for I8; floats are summed in float64.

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

    Arguments:
        src  a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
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
    """Reinhard's curve and then a gamma: 255 * (src / (255 + Y)) ^ (1 / gamma), where Y is the BT.709 luma.

    Arguments:
        src    a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        gamma  a number above 0
    """
@overload
def tone_map(
    src: Array, *, gamma: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def vignette(
    src: Batch, *, vignette_intensity: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Multiply by exp(-vignette_intensity * (d / s)^2) at the distance d from the centre; s is the longer side.

    Arguments:
        src                 a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        vignette_intensity  a number from 0 up
    """
@overload
def vignette(
    src: Array, *, vignette_intensity: Each[Real], roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def warp_affine(
    src: Batch, *, affine: Each[Vector[Real]], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """`affine` is a flat 2 x 3 matrix from output to source, both counted from the pixel (W // 2, H // 2).

    Arguments:
        src            a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        affine         6 numbers
        interpolation  "nearest" or "bilinear"
        rpp_compat     a bool
    """
@overload
def warp_affine(
    src: Array, *, affine: Each[Vector[Real]], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def warp_perspective(
    src: Batch, *, perspective: Each[Vector[Real]], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """`perspective` is a flat 3 x 3 matrix from output to source, both counted from the pixel (W // 2, H // 2).

    Arguments:
        src            a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        perspective    9 numbers
        interpolation  "nearest" or "bilinear"
        rpp_compat     a bool
    """
@overload
def warp_perspective(
    src: Array, *, perspective: Each[Vector[Real]], interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def water(
    src: Batch, *, amplitude_x: Each[Real], amplitude_y: Each[Real], frequency_x: Each[Real], frequency_y: Each[Real],
    phase_x: Each[Real], phase_y: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """Ripple the image, by taking the nearest pixel to a position that waves.

    It is x + amplitude_x * sin(frequency_x * y + phase_x) and y + amplitude_y * cos(frequency_y * x + phase_y).
    Amplitudes are in pixels, frequencies in radians a pixel, phases in radians.

    Arguments:
        src          a Batch or an array; PKD3, PLN3 or PLN1; U8, I8, F16 or F32
        amplitude_x  a number
        amplitude_y  a number
        frequency_x  a number
        frequency_y  a number
        phase_x      a number
        phase_y      a number
    """
@overload
def water(
    src: Array, *, amplitude_x: Each[Real], amplitude_y: Each[Real], frequency_x: Each[Real], frequency_y: Each[Real],
    phase_x: Each[Real], phase_y: Each[Real], roi: Each[Vector[Integer]] | None = None, layout: Layout | None = None,
    dtype: Depth | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def yuv_to_rgb(
    src: Batch, *, col_standard: Each[Literal["BT709", "FCC", "BT601", "SMPTE240M", "BT2020"]] = "BT709",
    color_range: Each[Literal["full", "studio"]] = "full", roi: Each[Vector[Integer]] | None = None,
    layout: Layout | None = None, dtype: Depth | None = None, out: Batch | None = None,
) -> Batch:
    """An NV12 frame, U8 PLN1 (1, 3H/2, W), as H x W RGB; PKD3 by default. Each 2 x 2 pixels share their chroma.

    `roi` counts in pixels of the result, and must be even.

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
    """As `yuv_to_rgb`, but an even row takes the mean of its chroma and the one above.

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
