"""Ops that take each voxel from a computed position."""

from __future__ import annotations

from augprim.calls.ops.volume_warps import any_type, grid, volume_warp_op
from augprim.calls.parameters import choice, integer, real
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.sampling import BORDERS
from augprim.compiler.tracer import Planned
from augprim.compiler.volume_tracer import AnyType, Sampled, Volume, from_middle


@volume_warp_op
def warp_affine(
    src: Volume,
    *,
    affine: tuple[Expr, ...] = real(size=12),
    size: Planned = integer(1, size=3, planned=True, default=None),
    displacement: Volume | None = grid(3),
    interpolation: str = choice("nearest", "bilinear", default="bilinear"),
    border: str = choice(*BORDERS, default="constant"),
    fill_value: AnyType = any_type(default=0),
) -> Sampled:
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
    """
    u, v, w = from_middle()
    rows = zip(src.middle, (affine[:4], affine[4:8], affine[8:]), strict=True)
    position = [middle + shift + c * w + b * v + a * u for middle, (a, b, c, shift) in rows]
    if displacement is not None:
        position = [p + shift for p, shift in zip(position, displacement.spread(), strict=True)]
    return src.sample(position, interpolation, border, fill_value)
