"""Rewrites a launch into the simplest equivalent one, which has fewer variants to compile and longer rows to run."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from augprim.batches.formats import ONE_CHANNEL, Format
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr, node
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.window_filters import Neighbourhood
from augprim.compiler.kernel.work import Work


class Folds(NamedTuple):
    """What flattening does to a kernel's pieces."""

    planes: int = 1  # each becomes a piece
    interleave: int = 1  # each value becomes a pixel
    merges_rows: bool = False  # where they lie end to end in every view


class Flattening:
    """Runs a kernel that treats its channels alike on one channel, and merges rows if it ignores its position."""

    def __init__(self, kernel: Kernel) -> None:
        self.original, output = kernel, kernel.output
        anywhere = not graph.find(kernel.values, "x", "y", "field", "gather")
        pointwise = anywhere and kernel.stage is None and not kernel.moves
        alike = anywhere and all(each.layout == output.layout for each in kernel.inputs) and _channels_alike(kernel)
        planes, interleave = output.planes if alike else 1, output.interleave if alike and pointwise else 1
        self.folds = Folds(planes, interleave, pointwise)
        self.kernel = _one_channel(kernel) if planes * interleave > 1 else kernel

    def work(self, work: Work) -> Work:
        planes, interleave, merges_rows = self.folds
        if planes == 1 and not merges_rows:
            return work
        work = work.pick(np.repeat(np.arange(len(work)), planes))
        for view in work.views:
            if planes > 1:
                view["offset"] += np.arange(len(work)) % planes * view["plane"]
            if interleave > 1:
                view["width"] *= interleave
        if merges_rows:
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
    if isinstance(kernel.stage, Blocks | Neighbourhood):
        return False
    if any(load.value.channel for load in graph.find([first], "load")):
        return False
    return all(_on_channel(first, channel) is value for channel, value in enumerate(kernel.values))


def _on_channel(value: Expr, channel: int) -> Expr:
    def moved(leaf: Expr) -> Expr:
        if leaf.op != "load":
            return leaf
        return node("load", leaf.type, (), leaves.Load(leaf.value.source, channel), leaf.bounds)

    return graph.substitute([value], moved)[0]


def _one_channel(kernel: Kernel) -> Kernel:
    inputs = tuple(Format(ONE_CHANNEL, source.dtype) for source in kernel.inputs)
    output = Format(ONE_CHANNEL, kernel.output.dtype)
    return dataclasses.replace(kernel, inputs=inputs, output=output, values=kernel.values[:1])
