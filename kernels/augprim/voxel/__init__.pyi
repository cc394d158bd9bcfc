# Written by `make derived`, from the ops' declarations. Do not edit.
# ruff: noqa: E501, I001, RUF100
# fmt: off
"""Volume ops, under RPP's names. A sample is PKD<n> (D, H, W, n) or PLN<n> (n, D, H, W), or a plain (D, H, W).

Floats are plain numbers: nothing is scaled or clamped. The result keeps the layout and the type, except that
`hq_resize`, which is no op of RPP's, takes `layout=` and `dtype=` as image ops do.
"""

from typing import Any, Literal, overload
from numpy.typing import NDArray
from augprim.batches.ragged_batch import Batch
from augprim.calls.type_hints import Array, Depth, Each, Flag, Integer, Layout, Real, Table, Vector

__all__ = [
    "add_scalar", "flip_voxel", "fused_multiply_add_scalar", "gamma_correction", "gaussian_filter",
    "gaussian_noise_voxel", "hq_resize", "multiply_scalar", "slice", "subtract_scalar", "warp_affine", "z_score",
]

@overload
def add_scalar(
    src: Batch, *, add: Each[Real], roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """src + add.

    Arguments:
        src  a Batch or an array; F32, U16 or I16
        add  a number
    """
@overload
def add_scalar(
    src: Array, *, add: Each[Real], roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def flip_voxel(
    src: Batch, *, horizontal: Each[Flag] = False, vertical: Each[Flag] = False, depth: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """Reverse W, H, D, or several of them.

    Arguments:
        src         a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        horizontal  a bool
        vertical    a bool
        depth       a bool
    """
@overload
def flip_voxel(
    src: Array, *, horizontal: Each[Flag] = False, vertical: Each[Flag] = False, depth: Each[Flag] = False,
    roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def fused_multiply_add_scalar(
    src: Batch, *, mul: Each[Real] = 1, add: Each[Real] = 0, roi: Each[Vector[Integer]] | None = None,
    out: Batch | None = None,
) -> Batch:
    """src * mul + add, rounded once.

    Arguments:
        src  a Batch or an array; F32, U16 or I16
        mul  a number
        add  a number
    """
@overload
def fused_multiply_add_scalar(
    src: Array, *, mul: Each[Real] = 1, add: Each[Real] = 0, roi: Each[Vector[Integer]] | None = None,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def gamma_correction(
    src: Batch, *, gamma: Each[Real], roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """low + (high - low) * ((src - low) / (high - low)) ^ gamma, so a `gamma` above 1 darkens.

    `low` and `high` are the least and greatest finite value of each channel, since modalities have unrelated scales.
    That is MONAI's AdjustContrast, channel by channel. A flat channel, NaN and infinities stay as they are.
    Integers are rounded, ties to even.

    Arguments:
        src    a Batch or an array; U8, I8, F16, F32, U16 or I16
        gamma  a number from 0 up
    """
@overload
def gamma_correction(
    src: Array, *, gamma: Each[Real], roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def gaussian_filter(
    src: Batch, *, std_dev: Each[Real | Table],
    border: Each[Literal["replicate", "constant", "reflect", "reflect101"]] = "replicate",
    roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """Blur each channel along all three axes, as `scipy.ndimage.gaussian_filter` does in float64.

    `std_dev` is in voxels, and the weights reach int(4 * std_dev + 0.5) voxels each way, so 0 leaves an axis alone.
    It is a number, or a tuple (z, y, x) with one for each axis. A list has one such entry for each sample.

    `border` says what lies outside a row abcd: "replicate" aa|abcd|dd, "constant" 0, "reflect" ba|abcd|dc, or
    "reflect101" cb|abcd|cb. SciPy calls them "nearest", "constant", "reflect" and "mirror".
    Sums are float32. Integers are rounded once, ties to even.

    Arguments:
        src      a Batch or an array; U8, I8, F16, F32, U16 or I16
        std_dev  numbers in 0..8, as described above
        border   "replicate", "constant", "reflect" or "reflect101"
    """
@overload
def gaussian_filter(
    src: Array, *, std_dev: Each[Real | Table],
    border: Each[Literal["replicate", "constant", "reflect", "reflect101"]] = "replicate",
    roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def gaussian_noise_voxel(
    src: Batch, *, mean: Each[Real] = 0, std_dev: Each[Real] = 1, seed: Each[Integer | None] | None = None,
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """Add normal noise. For U8 and U16, `mean` and `std_dev` are on a scale of 0..1; else in the volume's own numbers.

    Each value gets a standard normal z of its own. F32 becomes x + mean + std_dev * z, and is not clamped. U8 becomes
    x + 255 * (mean + std_dev * z), cut to 0..255 and rounded, ties to even. `rpp_compat` changes nothing.

    Arguments:
        src         a Batch or an array; F32, U8, U16 or I16
        mean        a number
        std_dev     a number from 0 up
        seed        an integer in 0..2^64 - 1 repeats its draws, and None draws anew in each call. Each sample gets its own
        rpp_compat  a bool
    """
@overload
def gaussian_noise_voxel(
    src: Array, *, mean: Each[Real] = 0, std_dev: Each[Real] = 1, seed: Each[Integer | None] | None = None,
    rpp_compat: Each[Flag] = False, roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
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
def multiply_scalar(
    src: Batch, *, mul: Each[Real], roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """src * mul.

    Arguments:
        src  a Batch or an array; F32, U16 or I16
        mul  a number
    """
@overload
def multiply_scalar(
    src: Array, *, mul: Each[Real], roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def slice(
    src: Batch, *, anchor: Each[Vector[Integer]], shape: Each[Vector[Integer]], fill_value: Each[Real] = 0,
    enable_padding: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """The window of `shape` = (d, h, w) whose corner is at `anchor` = (z, y, x), which may be negative.

    Where it passes an edge, it is cut to what exists, which must be something; or, with `enable_padding`, filled with
    `fill_value`.

    Arguments:
        src             a Batch or an array; U8, I8, F16, F32, U16, I16 or any other integer type or bool
        anchor          3 integers
        shape           3 integers from 1 up
        fill_value      a number
        enable_padding  a bool
    """
@overload
def slice(
    src: Array, *, anchor: Each[Vector[Integer]], shape: Each[Vector[Integer]], fill_value: Each[Real] = 0,
    enable_padding: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def subtract_scalar(
    src: Batch, *, subtract: Each[Real], roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """src - subtract.

    Arguments:
        src       a Batch or an array; F32, U16 or I16
        subtract  a number
    """
@overload
def subtract_scalar(
    src: Array, *, subtract: Each[Real], roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def warp_affine(
    src: Batch, *, affine: Each[Vector[Real]], size: Each[Vector[Integer]] | None = None,
    displacement: Each[Table] | None = None, interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant", fill_value: Each[Real] = 0,
    roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """An affine map, and in the same pass an elastic deformation.

    `affine` is a flat 3 x 4 matrix in (x, y, z), from output to source. Each is counted from its own middle,
    ((W - 1) / 2, (H - 1) / 2, (D - 1) / 2). The result has `size` = (d, h, w), by default the source's.

    `displacement` is a coarse (3, d, h, w) grid of shifts along x, y and z, in voxels of the source. Its corner nodes
    lie on the result's corner voxels, and it is linear between its nodes. Its shift at a voxel is added to the position
    that `affine` gives.

    "bilinear" weights the eight voxels around a position, as SciPy's order 1 does. Integer results are rounded to
    nearest, ties to even. "nearest" rounds a position, after any reflection and halves up, as SciPy's order 0 does.
    It keeps each value's bits, and also takes any integer type and bool. Both use the same positions, so a scan and
    its labels stay aligned.

    `border` is what lies outside abcd: "constant" is `fill_value`, in the volume's own numbers, "replicate" aa|abcd|dd,
    "reflect" ba|abcd|dc and "reflect101" cb|abcd|cb. SciPy calls them grid-constant, nearest, reflect and mirror.
    A position that is NaN or infinite always gives `fill_value`.

    Arguments:
        src            a Batch or an array; U8, I8, F16, F32, U16, I16, bool, U32, U64, I32 or I64
        affine         12 numbers
        size           3 integers from 1 up
        displacement   an array of shape [3, any, any, any]
        interpolation  "nearest" or "bilinear"
        border         "constant", "replicate", "reflect" or "reflect101"
        fill_value     a number
    """
@overload
def warp_affine(
    src: Array, *, affine: Each[Vector[Real]], size: Each[Vector[Integer]] | None = None,
    displacement: Each[Table] | None = None, interpolation: Each[Literal["nearest", "bilinear"]] = "bilinear",
    border: Each[Literal["constant", "replicate", "reflect", "reflect101"]] = "constant", fill_value: Each[Real] = 0,
    roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def z_score(
    src: Batch, *, roi: Each[Vector[Integer]] | None = None, out: Batch | None = None,
) -> Batch:
    """(src - mean) / deviation, by those of each channel's finite voxels that are not 0. Integers give F32.

    That is MONAI's NormalizeIntensity(nonzero=True, channel_wise=True). Zeros, NaN and infinities stay as they are.
    Where the other voxels are all equal, they become 0. The statistics are float64, and the deviation's divisor is
    the count.

    Arguments:
        src  a Batch or an array; U8, I8, F16, F32, U16 or I16
    """
@overload
def z_score(
    src: Array, *, roi: Each[Vector[Integer]] | None = None, out: Array | None = None,
) -> NDArray[Any]: ...
