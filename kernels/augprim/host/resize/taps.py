"""Computes where the taps of a resampling fall, and their weights. Indices and positions are float64."""

from __future__ import annotations

from augprim.compiler.expr import leaves
from augprim.compiler.kernel.pixel_kernel import Resample
from augprim.host.launch.tile_function import Record, Tile
from augprim.host.llvm.ir import Value

UNIT = 2**14  # a weight of 1, where bytes are summed in integers


def outputs(tile: Tile, start: Value, stop: Value) -> Value:
    """Return a register of output indices from `start` on. Lanes past `stop` repeat the last one."""
    ramp = tile.function.vector(range(tile.simd.lanes), "double")
    return (ramp + start.to("double")).min((stop - 1).to("double"))


def first(axis: Record, output: Value) -> Value:
    return (output * axis["step"] + axis["first"]).intrinsic("floor")


def weight(tile: Tile, stage: Resample, axis: Record, output: Value, at: Value) -> Value:
    """Return the weight of the tap `at` an input, before it is divided by the output's sum."""
    distance = ((at - (output * axis["step"] + axis["centre"])) * axis["sharpness"]).to("float")
    if stage.weight is None:
        return (1 - distance.intrinsic("fabs")).max(0)
    scope = tile.scope.inner()
    scope.define(leaves.DISTANCE, distance)
    scope.define(leaves.FILTER, axis["filter"].to("i32").splat(tile.simd.lanes))
    scope.hoist([stage.weight])
    return scope[stage.weight]
