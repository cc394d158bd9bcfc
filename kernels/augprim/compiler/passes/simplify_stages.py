"""Simplifies a traced stage: drops its unused results, and folds a trivial map into it."""

from __future__ import annotations

import dataclasses

from augprim.batches.formats import F32
from augprim.compiler.expr import depth_conversion, graph, leaves
from augprim.compiler.expr.expression import Expr, to_float
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Stencil


def fold_map_into_stage(kernel: Kernel) -> Kernel:
    return _scaled_in_stage(_rounded_in_stage(kernel))


def without_unused(columns: tuple[Expr, ...], value: Expr) -> tuple[tuple[Expr, ...], Expr]:
    """Drop the column results of a stencil that its value does not read."""
    used = sorted({leaf.value.column for leaf in graph.find([value], "neighbour")})
    if len(used) == len(columns):
        return columns, value

    def renumbered(leaf: Expr) -> Expr:
        at = leaf.value
        return leaves.neighbour(used.index(at.column), at.index, leaf) if leaf.op == "neighbour" else leaf

    return tuple(columns[n] for n in used), graph.substitute([value], renumbered)[0]


def _rounded_in_stage(kernel: Kernel) -> Kernel:
    """Let the stage round levels that go straight to the output, so that it may work in integers."""
    stage, dtype = kernel.stage, kernel.output.dtype
    if not isinstance(stage, Resample | Stencil) or kernel.inputs[0].is_float or kernel.output.is_float:
        return kernel
    if any(value is not leaves.load(0, channel, F32) for channel, value in enumerate(kernel.values)):
        return kernel
    if isinstance(stage, Stencil):
        stage = dataclasses.replace(stage, value=depth_conversion.rounded_in_integers(stage.value))
    values = tuple(leaves.load(0, channel, dtype) for channel in range(len(kernel.values)))
    return dataclasses.replace(kernel, stage=dataclasses.replace(stage, result=dtype), values=values)


def _scaled_in_stage(kernel: Kernel) -> Kernel:
    """Let a stencil scale and clamp its result if that is all the map does, which saves a pass over a row."""
    stage, dtype = kernel.stage, kernel.output.dtype
    if not isinstance(stage, Stencil) or stage.result != F32:
        return kernel
    value = to_float(stage.value)
    first, *others = (
        graph.replaced([root], {leaves.load(0, channel, F32): value})[0] for channel, root in enumerate(kernel.values)
    )
    if any(other is not first for other in others) or graph.find([first], "load", "gather", "x", "y"):
        return kernel
    values = tuple(leaves.load(0, channel, dtype) for channel in range(len(kernel.values)))
    return dataclasses.replace(kernel, stage=dataclasses.replace(stage, value=first, result=dtype), values=values)
