"""Ops that take each output pixel from a computed position."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from augprim.batches.formats import F32
from augprim.calls.array_parameters import lookup
from augprim.calls.ops.warps import warp_op
from augprim.calls.parameters import FLOAT_MAX, PER_CHANNEL, RPP_COMPAT, angle_in_degrees, choice, integer, real
from augprim.compiler.expr.expression import Expr, clamp, minimum, quotient, rint, select, sqrt, to_float
from augprim.compiler.expr.leaves import TARGET, X, Y, field
from augprim.compiler.expr.math_functions import sinpi
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.expr.sampling import BORDERS
from augprim.compiler.tracer import Image, Planned

_INTERPOLATION = choice("nearest", "bilinear", default="bilinear")
_BORDER = choice(*BORDERS, default="constant")
_FILL = real(size=PER_CHANNEL, default=None)
_SIZE = integer(1, size=2, planned=True, default=None)
_POSITIONS = lookup(None, None, dtype=F32, sets_size=True)

_MIDDLES = """The result has `size` = (height, width), by default the source's. Each is counted from its own middle,
((W - 1) / 2, (H - 1) / 2), or with `rpp_compat` from its pixel (W // 2, H // 2)."""
_NEAREST = """Pixels lie on whole positions, x to the right and y down. "nearest" rounds a position, ties to even."""
_BILINEAR = """"bilinear" weights the four pixels around it. Those outside read the border, so the edge is blended."""
_OUTSIDE = """`border` is what lies outside abcd, as in OpenCV: "constant" is `fill_value`, "replicate" aa|abcd|dd,
"reflect" ba|abcd|dc and "reflect101" cb|abcd|cb. A position that is NaN or infinite always gives `fill_value`."""
_VALUES = """`fill_value` is in the result's own numbers, as for `slice`: white is 255 in U8, 127 in I8 and 1 in floats.
None is black at every depth. Integer results are rounded to nearest, ties to even, and floats keep their range."""
_HARD_EDGE = """With `rpp_compat`, a constant border is not blended: "bilinear" gives `fill_value` unless 0 <= x < W and
0 <= y < H, and limits x to W - 2 and y to H - 2."""
_SAMPLING = (_NEAREST, _BILINEAR, _OUTSIDE, _VALUES, _HARD_EDGE)


def _help_goes_on(*rules: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def extend(function: Callable[..., Any]) -> Callable[..., Any]:
        function.__doc__ = inspect.cleandoc(function.__doc__ or "") + "\n\n" + "\n".join(rules)
        return function

    return extend


def _linear(u: Expr, v: Expr, row: tuple[Expr, ...]) -> Expr:
    # The part that stays the same along a row of pixels comes first, and so is computed once for it.
    return (row[2] + row[1] * v) + row[0] * u


def _middle(extent: Expr, rpp_compat: bool) -> Expr:
    return to_float(extent >> 1) if rpp_compat else (extent - 1) / 2


def _about_the_middle(row: tuple[Expr, ...], rpp_compat: bool) -> Expr:
    """Apply a row of a matrix to the output pixel's position, counted from the output's middle."""
    # Twice the position is whole, and integers are cheaper to step through.
    sides = (X, field(TARGET, "width")), (Y, field(TARGET, "height"))
    u, v = (to_float(2 * axis + (-(extent & -2) if rpp_compat else 1 - extent)) for axis, extent in sides)
    return _linear(u, v, (row[0] / 2, row[1] / 2, row[2]))


def _affine(src: Image, matrix: tuple[Expr, ...], rpp_compat: bool) -> tuple[Expr, Expr]:
    x = _about_the_middle((*matrix[:2], matrix[2] + _middle(src.width, rpp_compat)), rpp_compat)
    return x, _about_the_middle((*matrix[3:5], matrix[5] + _middle(src.height, rpp_compat)), rpp_compat)


def _sample(src: Image, x: Expr, y: Expr, interpolation: str, border: str, fill: Expr | None, rpp_compat: bool) -> Expr:
    if rpp_compat and (interpolation, border) == ("bilinear", "constant"):
        return src.sample_with_hard_edge(x, y, fill, spare_edge=True)
    return src.sample(x, y, interpolation, border, fill)


@warp_op
@_help_goes_on(_MIDDLES, *_SAMPLING)
def rotate(
    src: Image,
    *,
    angle: tuple[Expr, Expr] = angle_in_degrees(),
    interpolation: str = _INTERPOLATION,
    size: Planned = _SIZE,
    border: str = _BORDER,
    fill_value: Expr | None = _FILL,
    rpp_compat: bool = RPP_COMPAT,
) -> Expr:
    """Turn anticlockwise by `angle` degrees about the middle. The size stays, unless `size` is given.

    The result at (u, v) reads the source at (u cos - v sin, u sin + v cos). Quarter turns only move values.
    """
    (cosine, sine), zero = angle, to_float(0)
    x, y = _affine(src, (cosine, -sine, zero, sine, cosine, zero), rpp_compat)
    return _sample(src, x, y, interpolation, border, fill_value, rpp_compat)


@warp_op
@_help_goes_on(_MIDDLES, *_SAMPLING)
def warp_affine(
    src: Image,
    *,
    affine: tuple[Expr, ...] = real(size=6),
    interpolation: str = _INTERPOLATION,
    size: Planned = _SIZE,
    border: str = _BORDER,
    fill_value: Expr | None = _FILL,
    rpp_compat: bool = RPP_COMPAT,
) -> Expr:
    """`affine` is a flat 2 x 3 matrix from output to source, the inverse of OpenCV's, and counts from their middles.

    For (a, b, c, d, e, f), the result at (u, v) reads the source at (a u + b v + c, d u + e v + f).
    """
    return _sample(src, *_affine(src, affine, rpp_compat), interpolation, border, fill_value, rpp_compat)


@warp_op
@_help_goes_on(_MIDDLES, *_SAMPLING)
def warp_perspective(
    src: Image,
    *,
    perspective: tuple[Expr, ...] = real(size=9),
    interpolation: str = _INTERPOLATION,
    size: Planned = _SIZE,
    border: str = _BORDER,
    fill_value: Expr | None = _FILL,
    rpp_compat: bool = RPP_COMPAT,
) -> Expr:
    """`perspective` is a flat 3 x 3 matrix from output to source, the inverse of OpenCV's, counted from their middles.

    The result at (u, v) reads the source at (p / w, q / w), where (p, q, w) is the matrix times (u, v, 1).
    """
    x, y, depth = (_about_the_middle(perspective[start : start + 3], rpp_compat) for start in (0, 3, 6))
    x, y = x / depth + _middle(src.width, rpp_compat), y / depth + _middle(src.height, rpp_compat)
    return _sample(src, x, y, interpolation, border, fill_value, rpp_compat)


@warp_op
@_help_goes_on(*_SAMPLING, """It also makes "nearest" repeat the edge in place of a constant border, but for NaN.""")
def remap(
    src: Image,
    *,
    row_remap_table: Image = _POSITIONS,
    col_remap_table: Image = _POSITIONS,
    interpolation: str = _INTERPOLATION,
    border: str = _BORDER,
    fill_value: Expr | None = _FILL,
    rpp_compat: bool = RPP_COMPAT,
) -> Expr:
    """Read the source at y = `row_remap_table` and x = `col_remap_table`, in pixels. The result has their 2-D shape."""
    (x,), (y,) = col_remap_table.unscaled, row_remap_table.unscaled
    if rpp_compat and (interpolation, border) == ("nearest", "constant"):
        return src.filled((x == x) & (y == y), src.at(clamp(x, 0, src.width), clamp(y, 0, src.height)), fill_value)
    return _sample(src, x, y, interpolation, border, fill_value, rpp_compat)


def _in_fixed_turns(radians: float) -> list[int]:
    """Scale a whole turn to 2^32, so that a product with a pixel's index wraps, and loses nothing in a large image."""
    return [(round(radians / math.tau % 1 * 2**32) + 2**31) % 2**32 - 2**31]


_RADIANS = real(derive=_in_fixed_turns, derived=(INT,))


@warp_op
@_help_goes_on(_NEAREST, _OUTSIDE, _VALUES)
def water(
    src: Image,
    *,
    amplitude_x: Expr = real(),
    amplitude_y: Expr = real(),
    frequency_x: Expr = _RADIANS,
    frequency_y: Expr = _RADIANS,
    phase_x: Expr = _RADIANS,
    phase_y: Expr = _RADIANS,
    border: str = _BORDER,
    fill_value: Expr | None = _FILL,
) -> Expr:
    """Ripple the image, by taking the nearest pixel to a position that waves.

    It is x + amplitude_x * sin(frequency_x * y + phase_x) and y + amplitude_y * cos(frequency_y * x + phase_y).
    Amplitudes are in pixels, frequencies in radians a pixel, phases in radians.
    """
    across, down = (
        sinpi(angle * 2.0**-31) for angle in (frequency_x * Y + phase_x, frequency_y * X + (phase_y + 2**30))
    )
    return src.sample(X + amplitude_x * across, Y + amplitude_y * down, "nearest", border, fill_value)


def _swelling(radius: Expr, square: Expr) -> Expr:
    """Compute (r + 1 - sqrt(1 - r^2)) / 2r, without its cancellation near the middle."""
    return 0.5 + 0.5 * radius / (1 + sqrt(1 - square))


def _rounded_symmetrically(middle: Expr, offset: Expr, scale: Expr) -> Expr:
    """Round middle + scale * offset so that mirror images give mirror images, also on a tie."""
    side, half = select(offset < 0, -1.0, 1.0), abs(middle - rint(middle))
    return (middle - side * half) + side * rint(half + scale * abs(offset))


@warp_op
@_help_goes_on(_VALUES)
def fisheye(
    src: Image, *, border: str = _BORDER, fill_value: Expr | None = _FILL, rpp_compat: bool = RPP_COMPAT
) -> Expr:
    """Swell the middle, as a fisheye lens does. All outside the inscribed ellipse is the border.

    Let r be a pixel's distance from ((W - 1) / 2, (H - 1) / 2), in units of W / 2 across and H / 2 down. It takes the
    pixel nearest to the distance (r + 1 - sqrt(1 - r^2)) / 2 in the same direction. From r = 1 on, a "constant"
    `border` is `fill_value`, "replicate" takes 1 for r, and "reflect" and "reflect101" take 2 - r.
    With `rpp_compat` it counts from (W / 2, H / 2), half a pixel off the middle.
    """
    half_width, half_height = src.width / 2, src.height / 2
    if rpp_compat:
        middle_x, middle_y = half_width, half_height
    else:
        middle_x, middle_y = _middle(src.width, False), _middle(src.height, False)
    dx, dy = X - middle_x, Y - middle_y
    u, v = (dx / half_width, dy / half_height) if rpp_compat else (dx * (1 / half_width), dy * (1 / half_height))
    square = v * v + u * u
    radius = sqrt(square)
    if border == "constant":
        scale = _swelling(radius, square)
    else:
        within = minimum(radius, 1 if border == "replicate" else 2 - radius)
        scale = _swelling(within, within * within) * minimum(within / radius, 1)
    if rpp_compat:
        x, y = middle_x + scale * dx, middle_y + scale * dy
    else:
        x, y = _rounded_symmetrically(middle_x, dx, scale), _rounded_symmetrically(middle_y, dy, scale)
    if border != "constant":
        return src.at(x, y)
    if rpp_compat:
        return src.sample(select(square < 1, x, -1.0), y, "nearest", border, fill_value)
    return src.filled(square < 1, src.at(x, y), fill_value)


def _camera(matrix: list[float]) -> list[float]:
    """Return fx, u0, fy, v0, and the map from a pixel to where those alone would put its ray: usually the identity."""
    given = np.reshape(matrix, (3, 3)).astype(float)
    plain = np.array([(given[0, 0], 0, given[0, 2]), (0, given[1, 1], given[1, 2]), (0, 0, 1)])
    with np.errstate(all="ignore"):
        invertible = abs(np.linalg.det(given)) > 0 and abs(np.linalg.det(plain)) > 0
        if not invertible or not np.abs(rest := plain @ np.linalg.inv(given)).max() <= FLOAT_MAX:
            raise ValueError(f"camera_matrix must be invertible, with focal lengths other than 0, not {matrix}")
    return [*given[0, ::2], *given[1, 1:], *(np.eye(3) if (given == plain).all() else rest).flat]


@warp_op
@_help_goes_on(_OUTSIDE, _VALUES)
def lens_correction(
    src: Image,
    *,
    camera_matrix: tuple[Expr, ...] = real(size=9, derive=_camera, derived=(FLOAT,) * 13),
    distortion_coeffs: tuple[Expr, ...] = real(size=8),
    border: str = _BORDER,
    fill_value: Expr | None = _FILL,
    rpp_compat: bool = RPP_COMPAT,
) -> Expr:
    """Undo a lens's distortion by OpenCV's model, sampling with "bilinear".

    `camera_matrix` is (fx, 0, u0, 0, fy, v0, 0, 0, 1), in pixels.
    `distortion_coeffs` is (k1, k2, p1, p2, k3, k4, k5, k6). Let a = (x - u0) / fx, b = (y - v0) / fy, r = a^2 + b^2
    and q = (1 + k1 r + k2 r^2 + k3 r^3) / (1 + k4 r + k5 r^2 + k6 r^3). The pixel (x, y) reads the source at
    (u0 + fx (a q + 2 p1 a b + p2 (r + 2 a^2)), v0 + fy (b q + 2 p2 a b + p1 (r + 2 b^2))).

    Of the four pixels around that, those outside read the border. With `rpp_compat`, a constant border is not blended:
    a position gives `fill_value` unless it lies in 0 <= x < W and 0 <= y < H, where the edge repeats.
    """
    (fx, u0, fy, v0), (k1, k2, p1, p2, k3, k4, k5, k6) = camera_matrix[:4], distortion_coeffs
    x, y, depth = (_linear(to_float(X), to_float(Y), camera_matrix[start : start + 3]) for start in (4, 7, 10))
    x, y = x * quotient(1, depth), y * quotient(1, depth)  # exact for the usual depth of 1
    a, b = (x - u0) * (1 / fx), (y - v0) * (1 / fy)
    r = a * a + b * b
    # As a displacement, so that a pixel which the lens leaves alone stays exactly where it is, also on the edge.
    swell = r * ((k1 - k4) + r * ((k2 - k5) + r * (k3 - k6))) / (1 + r * (k4 + r * (k5 + r * k6)))
    dx, dy = a * (swell + 2 * (p1 * b + p2 * a)) + p2 * r, b * (swell + 2 * (p1 * b + p2 * a)) + p1 * r
    x, y = x + fx * dx, y + fy * dy
    if rpp_compat and border == "constant":
        return src.sample_with_hard_edge(x, y, fill_value, spare_edge=False)
    return src.sample(x, y, "bilinear", border, fill_value)
