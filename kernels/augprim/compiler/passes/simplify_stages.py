"""Rewrites of a traced kernel that leave its stage less to do, or the map after it nothing."""

from __future__ import annotations

import dataclasses

from augprim.batches.formats import F32
from augprim.compiler.expr import depth_conversion, graph, leaves
from augprim.compiler.expr.expression import Expr, to_float
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Stencil


def with_map_folded(kernel: Kernel) -> Kernel:
    return _scaled_in_stage(_rounded_in_stage(kernel))


def without_unused(columns: tuple[Expr, ...], value: Expr) -> tuple[tuple[Expr, ...], Expr]:
    """A stencil's column results and its value, less the results that the value does not read."""
    used = sorted({leaf.value.column for leaf in graph.find([value], "neighbour")})
    if len(used) == len(columns):
        return columns, value

    def renumbered(leaf: Expr) -> Expr:
        return (
            leaves.neighbour(used.index(leaf.value.column), leaf.value.index, leaf) if leaf.op == "neighbour" else leaf
        )

    return tuple(columns[n] for n in used), graph.substitute([value], renumbered)[0]


def _rounded_in_stage(kernel: Kernel) -> Kernel:
    """Where levels go from a stage straight to the output, the stage rounds them, and may work in integers."""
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
    """Where the map only scales and clamps what a stencil gives, the stencil does so, which saves a pass over a row."""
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
