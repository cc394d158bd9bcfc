"""The Gaussian blur of volumes, and the ops that go by each channel's own range or moments."""

from __future__ import annotations

import math
from typing import Any

from augprim.calls.op import planned_by
from augprim.calls.ops.whole_volumes import ScalingOp, SeparableOp, by_axis
from augprim.calls.parameters import choice, real
from augprim.compiler.expr.expression import Expr, clamp, select
from augprim.compiler.expr.math_functions import power
from augprim.compiler.kernel.window_filters import BORDERS
from augprim.compiler.kinds.channel_scaling import Scaled
from augprim.compiler.kinds.separable import MAX_RADIUS

_REACH = 4  # standard deviations


@planned_by(SeparableOp)
def gaussian_filter(
    src: None, *, std_dev: Any = by_axis(0, MAX_RADIUS / _REACH), border: str = choice(*BORDERS, default="replicate")
) -> list[float]:
    """Blur each channel along all three axes, as `scipy.ndimage.gaussian_filter` does in float64.

    `std_dev` is in voxels, and the weights reach int(4 * std_dev + 0.5) voxels each way, so 0 leaves an axis alone.
    It is a number, or a tuple (z, y, x) with one for each axis. A list has one such entry for each sample.

    `border` says what lies outside a row abcd: "replicate" aa|abcd|dd, "constant" 0, "reflect" ba|abcd|dc, or
    "reflect101" cb|abcd|cb. SciPy calls them "nearest", "constant", "reflect" and "mirror".
    Sums are float32. Integers are rounded once, ties to even.
    """
    radius = int(_REACH * std_dev + 0.5)
    weights = [math.exp(-0.5 * (tap / std_dev) ** 2) if tap else 1.0 for tap in range(-radius, radius + 1)]
    total = sum(weights)
    return [weight / total for weight in weights]


@planned_by(ScalingOp, scale="range")
def gamma_correction(src: Scaled, *, gamma: Expr = real(0)) -> Expr:
    """low + (high - low) * ((src - low) / (high - low)) ^ gamma, so a `gamma` above 1 darkens.

    `low` and `high` are the least and greatest finite value of each channel, since modalities have unrelated scales.
    That is MONAI's AdjustContrast, channel by channel. A flat channel, NaN and infinities stay as they are.
    Integers are rounded, ties to even.
    """
    share = power(clamp(src.position, 0.0, 1.0), gamma)
    # Unlike the formula above, this keeps both ends exactly, and no difference can overflow.
    curved = clamp(src.high * share + src.low * (1 - share), src.low, src.high)
    return select((src.high > src.low) & _is_finite(src.stored), curved, src.stored)


@planned_by(ScalingOp, scale="nonzero_moments", gives_floats=True)
def z_score(src: Scaled) -> Expr:
    """(src - mean) / deviation, by those of each channel's finite voxels that are not 0. Integers give F32.

    That is MONAI's NormalizeIntensity(nonzero=True, channel_wise=True). Zeros, NaN and infinities stay as they are.
    Where the other voxels are all equal, they become 0. The statistics are float64, and the deviation's divisor is
    the count.
    """
    return select((abs(src.stored) > 0) & _is_finite(src.stored), src.position, src.stored)


def _is_finite(value: Expr) -> Expr:
    return abs(value) < math.inf
