"""Rewrites a launch into the plainest one that does the same: fewer variants to compile, and longer rows to run."""

from __future__ import annotations

import dataclasses

import numpy as np

from augprim.batches.formats import Format
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr, node
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import Work


class Flattening:
    """A kernel that treats all channels alike runs as PLN1; one that ignores its position runs rows end to end."""

    def __init__(self, kernel: Kernel) -> None:
        self.original, layout = kernel, kernel.output.layout
        anywhere = not graph.find(kernel.values, "x", "y", "field", "gather")
        pointwise = anywhere and kernel.stage is None and not kernel.moves
        alike = anywhere and all(source.layout == layout for source in kernel.inputs) and _channels_alike(kernel)
        self._split_planes = alike and layout == "PLN3"
        self._unpack = alike and layout == "PKD3" and pointwise
        self._merge_rows = pointwise
        self.kernel = _one_channel(kernel) if self._split_planes or self._unpack else kernel

    def work(self, work: Work) -> Work:
        if not (self._split_planes or self._merge_rows):
            return work
        work = work.pick(np.repeat(np.arange(len(work)), 3 if self._split_planes else 1))
        for view in work.views:
            if self._split_planes:
                view["offset"] += np.arange(len(work)) % 3 * view["plane"]
            if self._unpack:
                view["width"] *= 3
        if self._merge_rows:
            formats = (*self.kernel.inputs, self.kernel.output)
            dense = np.logical_and.reduce(
                [view["pitch"] == view["width"] * f.pixel_bytes for view, f in zip(work.views, formats, strict=True)]
            )
            rows = np.where(dense, work.target["height"], 1)
            for view in work.views:
                view["width"] *= rows
                view["pitch"] *= rows
                view["height"] //= rows
        return work


def _channels_alike(kernel: Kernel) -> bool:
    first = kernel.values[0]
    if isinstance(kernel.stage, Blocks) or any(load.value.channel for load in graph.find([first], "load")):
        return False
    return all(_on_channel(first, channel) is value for channel, value in enumerate(kernel.values))


def _on_channel(value: Expr, channel: int) -> Expr:
    def moved(leaf: Expr) -> Expr:
        if leaf.op != "load":
            return leaf
        return node("load", leaf.type, (), leaves.Load(leaf.value.source, channel), leaf.bounds)

    return graph.substitute([value], moved)[0]


def _one_channel(kernel: Kernel) -> Kernel:
    inputs = tuple(Format("PLN1", source.dtype) for source in kernel.inputs)
    output = Format("PLN1", kernel.output.dtype)
    return dataclasses.replace(kernel, inputs=inputs, output=output, values=kernel.values[:1])
