"""Ops that take each output pixel from a computed position. Outside the image is black, with a hard edge."""

from __future__ import annotations

import math

import numpy as np

from augprim.batches.formats import F32
from augprim.calls.array_parameters import lookup
from augprim.calls.ops.image import image_op
from augprim.calls.parameters import FLOAT_MAX, angle_in_degrees, choice, flag, real
from augprim.compiler.expr.expression import Expr, clamp, select, sqrt, to_float
from augprim.compiler.expr.leaves import X, Y
from augprim.compiler.expr.math_functions import sinpi
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.tracer import Image

_INTERPOLATION = choice("nearest", "bilinear", default="bilinear")
_POSITIONS = lookup(None, None, dtype=F32, sets_size=True)


def _linear(u: Expr, v: Expr, row: tuple[Expr, ...]) -> Expr:
    # The part that stays the same along a row of pixels comes first, and so is computed once for it.
    return (row[2] + row[1] * v) + row[0] * u


def _affine(src: Image, matrix: tuple[Expr, ...], interpolation: str, rpp_compat: Expr) -> Expr:
    u, v = src.from_centre()
    x = _linear(u, v, (*matrix[:2], matrix[2] + (src.width >> 1)))
    y = _linear(u, v, (*matrix[3:5], matrix[5] + (src.height >> 1)))
    return src.sample(x, y, interpolation, rpp_compat)


@image_op()
def rotate(
    src: Image,
    *,
    angle: tuple[Expr, Expr] = angle_in_degrees(),
    interpolation: str = _INTERPOLATION,
    rpp_compat: Expr = flag(),
) -> Expr:
    """Turn anticlockwise by `angle` degrees about the pixel (W // 2, H // 2). The size stays; the corners are black.

    With `rpp_compat`, "bilinear" stays off the last row and column.
    """
    (cosine, sine), zero = angle, to_float(0)
    return _affine(src, (cosine, -sine, zero, sine, cosine, zero), interpolation, rpp_compat)


@image_op()
def warp_affine(
    src: Image,
    *,
    affine: tuple[Expr, ...] = real(size=6),
    interpolation: str = _INTERPOLATION,
    rpp_compat: Expr = flag(),
) -> Expr:
    """`affine` is a flat 2 x 3 matrix from output to source, both counted from the pixel (W // 2, H // 2)."""
    return _affine(src, affine, interpolation, rpp_compat)


@image_op()
def warp_perspective(
    src: Image,
    *,
    perspective: tuple[Expr, ...] = real(size=9),
    interpolation: str = _INTERPOLATION,
    rpp_compat: Expr = flag(),
) -> Expr:
    """`perspective` is a flat 3 x 3 matrix from output to source, both counted from the pixel (W // 2, H // 2)."""
    u, v = src.from_centre()
    x, y, depth = (_linear(u, v, perspective[start : start + 3]) for start in (0, 3, 6))
    return src.sample(x / depth + (src.width >> 1), y / depth + (src.height >> 1), interpolation, rpp_compat)


@image_op()
def remap(
    src: Image,
    *,
    row_remap_table: Image = _POSITIONS,
    col_remap_table: Image = _POSITIONS,
    interpolation: str = _INTERPOLATION,
    rpp_compat: Expr = flag(),
) -> Expr:
    """Sample at the positions in two 2-D tables, whose shape the result has.

    With "nearest", a position outside the image takes the nearest edge, and only NaN gives black.
    """
    (x,), (y,) = col_remap_table.unscaled, row_remap_table.unscaled
    if interpolation == "bilinear":
        return src.sample(x, y, interpolation, rpp_compat)
    return select((x == x) & (y == y), src.at(clamp(x, 0, src.width), clamp(y, 0, src.height)), 0.0)


def _in_fixed_turns(radians: float) -> list[int]:
    """Scale a whole turn to 2^32, so that a product with a pixel's index wraps, and loses nothing in a large image."""
    return [(round(radians / math.tau % 1 * 2**32) + 2**31) % 2**32 - 2**31]


_RADIANS = real(derive=_in_fixed_turns, derived=(INT,))


@image_op()
def water(
    src: Image,
    *,
    amplitude_x: Expr = real(),
    amplitude_y: Expr = real(),
    frequency_x: Expr = _RADIANS,
    frequency_y: Expr = _RADIANS,
    phase_x: Expr = _RADIANS,
    phase_y: Expr = _RADIANS,
) -> Expr:
    """Ripple the image, by taking the nearest pixel to a position that waves.

    It is x + amplitude_x * sin(frequency_x * y + phase_x) and y + amplitude_y * cos(frequency_y * x + phase_y).
    Amplitudes are in pixels, frequencies in radians a pixel, phases in radians.
    """
    across, down = (
        sinpi(angle * 2.0**-31) for angle in (frequency_x * Y + phase_x, frequency_y * X + (phase_y + 2**30))
    )
    return src.sample(X + amplitude_x * across, Y + amplitude_y * down, "nearest")


@image_op()
def fisheye(src: Image) -> Expr:
    """Swell the middle, as a fisheye lens does. All outside the inscribed ellipse is black."""
    half_width, half_height = src.width / 2, src.height / 2
    dx, dy = X - half_width, Y - half_height
    u, v = dx / half_width, dy / half_height
    square = v * v + u * u
    # (r + 1 - sqrt(1 - r^2)) / 2r, without its cancellation near the middle. NaN outside the ellipse is black too.
    shrink = 0.5 + 0.5 * sqrt(square) / (1 + sqrt(1 - square))
    return src.sample(select(square < 1, half_width + shrink * dx, -1.0), half_height + shrink * dy, "nearest")


def _camera(matrix: list[float]) -> list[float]:
    """Return fx, u0, fy, v0, and the map from a pixel to where those alone would put its ray: usually the identity."""
    given = np.reshape(matrix, (3, 3)).astype(float)
    plain = np.array([(given[0, 0], 0, given[0, 2]), (0, given[1, 1], given[1, 2]), (0, 0, 1)])
    with np.errstate(all="ignore"):
        invertible = abs(np.linalg.det(given)) > 0 and abs(np.linalg.det(plain)) > 0
        if not invertible or not np.abs(rest := plain @ np.linalg.inv(given)).max() <= FLOAT_MAX:
            raise ValueError(f"camera_matrix must be invertible, with focal lengths other than 0, not {matrix}")
    return [*given[0, ::2], *given[1, 1:], *(np.eye(3) if (given == plain).all() else rest).flat]


@image_op()
def lens_correction(
    src: Image,
    *,
    camera_matrix: tuple[Expr, ...] = real(size=9, derive=_camera, derived=(FLOAT,) * 13),
    distortion_coeffs: tuple[Expr, ...] = real(size=8),
) -> Expr:
    """Undo a lens's distortion by OpenCV's model, sampling with "bilinear".

    `camera_matrix` is (fx, 0, u0, 0, fy, v0, 0, 0, 1), in pixels.
    `distortion_coeffs` is (k1, k2, p1, p2, k3, k4, k5, k6).
    """
    (fx, u0, fy, v0), (k1, k2, p1, p2, k3, k4, k5, k6) = camera_matrix[:4], distortion_coeffs
    x, y, depth = (_linear(to_float(X), to_float(Y), camera_matrix[start : start + 3]) for start in (4, 7, 10))
    x, y = x * (1 / depth), y * (1 / depth)
    a, b = (x - u0) * (1 / fx), (y - v0) * (1 / fy)
    r = a * a + b * b
    # As a displacement, so that a pixel which the lens leaves alone stays exactly where it is, also on the edge.
    swell = r * ((k1 - k4) + r * ((k2 - k5) + r * (k3 - k6))) / (1 + r * (k4 + r * (k5 + r * k6)))
    dx, dy = a * (swell + 2 * (p1 * b + p2 * a)) + p2 * r, b * (swell + 2 * (p1 * b + p2 * a)) + p1 * r
    return src.sample(x + fx * dx, y + fy * dy, "bilinear")
