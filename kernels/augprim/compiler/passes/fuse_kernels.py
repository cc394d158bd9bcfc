"""Joins a kernel and the maps that follow it into one kernel that gives the same bits, and simplifies a stage.

What a step would store and the next one load is spelled out as arithmetic: its rounding and its clamp. Each step keeps
the expressions that it has alone, so no product of one step fuses with a sum of the next.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from augprim.batches.formats import F16, F32, is_label
from augprim.compiler.expr import depth_conversion, graph, leaves
from augprim.compiler.expr.expression import Expr, clamp, const, lies_within, maximum, node, select, to_float, to_int
from augprim.compiler.expr.leaves import TARGET, X, Y
from augprim.compiler.expr.primitives import FLOAT, INT, ROUNDER
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Stencil

_AXES = ((X, "width", "left"), (Y, "height", "top"))


class FusedMap(NamedTuple):
    """A map that reads the step before it only at its own pixel, or at that pixel's mirror image."""

    kernel: Kernel
    chained_input: int  # the input that is the result of the step before
    first_slot: int  # of its parameters, among those of all steps
    crops: bool  # whether its view of that input is less than the whole


class InputOrigin(NamedTuple):
    """The step and view behind an input of the joined kernel. Of a result never stored, only fields are read."""

    step: int
    view: int  # an input's number, or TARGET


def joined(head: Kernel, maps: Sequence[FusedMap]) -> tuple[Kernel, list[InputOrigin]]:
    """Append the `maps` to `head`. A map may load other inputs only if nothing before it mirrors or shifts."""
    kernel, origins = head, [InputOrigin(0, view) for view in range(len(head.inputs))]
    for step, fused in enumerate(maps, 1):
        before, first = len(origins), len(origins) + 1
        origins += [
            InputOrigin(step - 1, TARGET),
            *(InputOrigin(step, view) for view in range(len(fused.kernel.inputs))),
        ]
        kernel = dataclasses.replace(kernel, inputs=(*kernel.inputs, kernel.output, *fused.kernel.inputs))
        own = _renumbering(first.__add__, fused.first_slot)
        if fused.crops:
            kernel = _cropped(kernel, before, first + fused.chained_input)
        if fused.kernel.mirror is not None:
            kernel = _mirrored(kernel, graph.substitute(fused.kernel.mirror, own))
        values = graph.substitute(fused.kernel.values, own, _store_and_load(kernel, fused.chained_input))
        kernel = dataclasses.replace(kernel, output=fused.kernel.output, values=tuple(values))
    return _without_unused(kernel, origins)


def _store_and_load(kernel: Kernel, source: int) -> dict[Expr, Expr]:
    """Express what each load of input `source` would give, had `kernel` stored that input."""
    depth, given = kernel.output.depth, {}
    dtype, least, span = depth.dtype, depth.least, depth.span
    for channel, value in enumerate(kernel.values):
        load = leaves.load(source, channel, dtype)
        if dtype == F16 and not _is_half(kernel, value):
            given[load] = node("round_half", FLOAT, (to_float(value),))
        elif dtype.kind == "f":
            given[load] = to_float(value)
        elif value.type == INT:
            given[load] = clamp(value, least, span)
            if value.op == "to_int" and lies_within(
                value, least, span
            ):  # rounded by an earlier step, and only moved since
                given[to_float(load)] = _rounded(value.args[0])
        else:
            clamped = clamp(value, least, span)
            given |= {load: to_int(clamped), to_float(load): _rounded(clamped)}
    return given


def _rounded(value: Expr) -> Expr:
    return node("sub", FLOAT, (node("add", FLOAT, (value, const(ROUNDER))), const(ROUNDER)))


def _is_half(kernel: Kernel, value: Expr) -> bool:
    if value.op in ("load", "gather"):
        return bool((kernel.loaded if value.op == "load" else kernel.inputs)[value.value.source].dtype == F16)
    return value.op == "round_half"


def _cropped(kernel: Kernel, whole: int, part: int) -> Kernel:
    """Restrict `kernel`, whose output was the view `whole`, to the view `part` of it."""
    given = {leaves.field(TARGET, size): leaves.field(whole, size) for _, size, _ in _AXES}
    given |= {axis: axis + leaves.field(part, corner) for axis, _, corner in _AXES}
    shift = []
    for (_, size, corner), mirrors, old in zip(
        _AXES, kernel.mirror or [const(False)] * 2, kernel.shift or [const(0)] * 2, strict=True
    ):
        near = leaves.field(part, corner)
        shift.append(select(mirrors, leaves.field(whole, size) - leaves.field(part, size) - near, near) + old)
    return dataclasses.replace(kernel, values=tuple(graph.replaced(kernel.values, given)), shift=(shift[0], shift[1]))


def _mirrored(kernel: Kernel, flags: Sequence[Expr]) -> Kernel:
    # Schedules run past the end of a tile, and gathers rely on a position never being negative.
    given = {
        axis: select(flag, maximum(leaves.field(TARGET, size) - 1 - axis, 0), axis)
        for (axis, size, _), flag in zip(_AXES, flags, strict=True)
    }
    across, down = flags if kernel.mirror is None else (a ^ b for a, b in zip(kernel.mirror, flags, strict=True))
    return dataclasses.replace(kernel, values=tuple(graph.replaced(kernel.values, given)), mirror=(across, down))


def _renumbering(view_of: Callable[[int], int], first_slot: int) -> Callable[[Expr], Expr]:
    def renumbered(leaf: Expr) -> Expr:
        where = leaf.value
        if leaf.op == "parameter":
            where += first_slot
        elif leaf.op == "field" and where.view != TARGET:
            where = where._replace(view=view_of(where.view))
        elif leaf.op in ("load", "gather"):
            where = where._replace(source=view_of(where.source))
        else:
            return leaf
        return node(leaf.op, leaf.type, leaf.args, where, leaf.bounds)

    return renumbered


def _without_unused(kernel: Kernel, origins: list[InputOrigin]) -> tuple[Kernel, list[InputOrigin]]:
    """Drop the inputs, mirror and shift that nothing reads, so that the launch can be flattened further."""
    if not graph.find(kernel.values, "load"):
        kernel = dataclasses.replace(kernel, mirror=None, shift=None)
    roots = (*kernel.values, *kernel.moves)
    read = {leaf.value[0] for leaf in graph.find(roots, "load", "gather", "field")}
    used = sorted(read - {TARGET} | {0})
    renumbered = _renumbering(used.index, 0)

    def pair(exprs: tuple[Expr, Expr] | None) -> tuple[Expr, Expr] | None:
        if exprs is None:
            return None
        across, down = graph.substitute(exprs, renumbered)
        return across, down

    inputs, values = tuple(kernel.inputs[n] for n in used), tuple(graph.substitute(kernel.values, renumbered))
    kernel = Kernel(inputs, kernel.output, values, kernel.stage, pair(kernel.mirror), pair(kernel.shift))
    return kernel, [origins[n] for n in used]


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
    if is_label(dtype) or kernel.inputs[0].depth.span != kernel.output.depth.span:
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
