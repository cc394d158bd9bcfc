"""Replaces reads at a fixed distance from the pixel: by a `Neighbourhood` stage where it can, else by gathers."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from augprim.batches.formats import is_label
from augprim.compiler.expr import graph, leaves, sampling
from augprim.compiler.expr.expression import Expr, const, node, select, to_float, to_int
from augprim.compiler.expr.leaves import Near, X, Y
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.window_filters import Neighbourhood

_FARTHEST = 15  # pixels; a GPU's tile must hold its border


def lowered(kernel: Kernel) -> Kernel:
    reads = graph.find(kernel.values, "near")
    if not reads:
        return kernel
    if kernel.stage is None and not is_label(kernel.output.dtype) and fits_a_stage(kernel.values):
        return _staged(kernel, reads)
    given = {read: _gathered(read.value, kernel.inputs[read.value.source].dtype) for read in reads}
    return dataclasses.replace(kernel, values=tuple(graph.replaced(kernel.values, given)))


def fits_a_stage(values: tuple[Expr, ...]) -> bool:
    """A stage reads only the first input, with one border."""
    reads = graph.find(values, "near")
    if len({read.value.border for read in reads}) != 1 or graph.find(values, "gather"):
        return False
    return _reach(reads) <= _FARTHEST and not any(leaf.value[0] for leaf in graph.find(values, "near", "load", "field"))


def _reach(reads: list[Expr]) -> int:
    return int(max(max(abs(read.value.dx), abs(read.value.dy)) for read in reads))


def _staged(kernel: Kernel, reads: list[Expr]) -> Kernel:
    radius, channels, output = _reach(reads), kernel.inputs[0].channels, kernel.output
    size, given = 2 * radius + 1, dict[Expr, Expr]()
    for read in graph.find(kernel.values, "near", "load"):
        dx, dy = (read.value.dx, read.value.dy) if read.op == "near" else (0, 0)
        point = leaves.point(((dy + radius) * size + dx + radius) * channels + read.value.channel, read.bounds)
        given |= {read: to_int(point), to_float(read): point}  # a float read is its own `to_float`
    values = tuple(graph.replaced(kernel.values, given))
    stage = Neighbourhood(size, reads[0].value.border, values, output.layout, output.dtype)
    loads = tuple(leaves.load(0, channel, output.dtype) for channel in range(output.channels))
    return dataclasses.replace(kernel, stage=stage, values=loads)


def _gathered(where: Near, dtype: np.dtype[Any]) -> Expr:
    # Even a shift of 0 is spelled out, which is how `map_patterns.run_of` knows that lanes read side by side.
    x, y = node("add", INT, (X, const(where.dx))), Y + where.dy
    if where.border.startswith("reflect"):
        extents = (leaves.field(where.source, name) for name in ("width", "height"))
        pairs = zip((x, y), extents, strict=True)
        x, y = (to_int(sampling.reflected(to_float(at), extent, where.border == "reflect")) for at, extent in pairs)
    corner = leaves.inside(where.source, x, y, 1)
    value = leaves.gather(leaves.Gather(where.source, where.channel, 1, 0, 0), corner, dtype)
    if where.border != "constant":
        return value
    return select((corner[0] == x) & (corner[1] == y), value, 0.0 if value.type == FLOAT else 0)
