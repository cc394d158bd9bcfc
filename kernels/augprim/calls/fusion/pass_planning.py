"""Decides which image ops can share a pass over memory, and plans the launches of such a pass."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches.placement import Ints, Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import regions
from augprim.calls.op import PackedParams
from augprim.calls.ops.image import ImageOp, UncompiledPlan, Variant
from augprim.compiler.expr import graph
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import Launch, Work
from augprim.compiler.passes import fuse_kernels
from augprim.compiler.passes.flatten import Flattening

_MOST_STEPS = 16  # a longer kernel takes long to compile, and spills its parameters from the registers


class FusionTraits(NamedTuple):
    """The properties of a call, or of a pass so far, that limit fusion. Each holds if it does for any sample."""

    steps: int = 1
    staged: bool = False
    in_blocks: bool = False
    gathers: frozenset[int] = frozenset()  # inputs
    loads: frozenset[int] = frozenset()
    mirrors: bool = False
    crops: bool = False

    def obstacle(self, step: FusionTraits, chained_input: int) -> str:
        """Say why `step` cannot join this pass through that input, or return "" if it can."""
        if step.staged or chained_input in step.gathers:
            return "it reads other pixels than its own"
        if step.crops and self.staged:
            return "it crops what was resampled or filtered"
        if self.in_blocks and (step.mirrors or step.gathers or step.loads - {chained_input}):
            return "a block transform takes no mirror, no table and no second image"
        if step.loads - {chained_input} and (self.mirrors or self.crops or step.crops):
            return "its other input is not mirrored or cropped alike"
        if self.steps == _MOST_STEPS:
            return f"a pass takes at most {_MOST_STEPS} ops"
        return ""

    def then(self, step: FusionTraits) -> FusionTraits:
        return self._replace(steps=self.steps + 1, mirrors=self.mirrors or step.mirrors, crops=self.crops or step.crops)


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    """One op's call, planned but not compiled. It is made once for its op, settings and shapes, so `is` compares it."""

    op: ImageOp
    sources: list[Placement]
    plan: UncompiledPlan
    channels: int
    traits: FusionTraits


class PassPlan(NamedTuple):
    launches: list[tuple[Launch, list[fuse_kernels.InputOrigin]]]
    params: PackedParams


def call_of(op: ImageOp, batches: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None) -> Call:
    sources, named, given = op.unpacked(batches, settings, out)
    with op.explain_limit_errors(settings):
        plan = op.plan_work(sources, named, given)
    kernels = [variant.flattening.original for variant, _ in plan.parts]
    each = [_traits(kernel) for kernel in kernels]
    traits = FusionTraits(
        staged=any(t.staged for t in each),
        in_blocks=any(t.in_blocks for t in each),
        gathers=frozenset().union(*(t.gathers for t in each)),
        loads=frozenset().union(*(t.loads for t in each)),
        mirrors=any(t.mirrors for t in each),
        crops=_crops(sources[0], plan),
    )
    return Call(op, sources, plan, regions.format_of(sources[0]).channels, traits)


def plan_of(calls: Sequence[Call], chained_inputs: Sequence[int]) -> PassPlan:
    """Plan a pass: one launch for each set of samples that made the same choices in every op."""
    count = len(calls[0].plan.output.offsets)
    slots = [call.op.slot_codes(call.channels) for call in calls]
    first_slots = np.cumsum([len(codes) for codes in slots]).tolist()
    # For each call and sample: the part that it is in, and its row there. Empty samples are in none.
    places = np.full((2, len(calls), count), -1)
    for step, call in enumerate(calls):
        for index, (_, work) in enumerate(call.plan.parts):
            places[0, step, work.sample], places[1, step, work.sample] = index, np.arange(len(work))
    pending, launches = (places[0] >= 0).all(axis=0), []
    while pending.any():
        chosen = places[0, :, pending.argmax()]
        members = np.flatnonzero((places[0] == chosen[:, None]).all(axis=0))
        pending[members] = False
        variants, works = zip(*(call.plan.parts[n] for call, n in zip(calls, chosen, strict=True)), strict=True)
        maps = tuple(
            fuse_kernels.FusedMap(variant.flattening.original, chained_input, first, call.traits.crops)
            for variant, chained_input, first, call in zip(
                variants[1:], chained_inputs, first_slots, calls[1:], strict=False
            )
        )
        variant, origins = _joined(variants[0], maps)
        work = _work(works, places[1][:, members], origins)
        launches += [(launch, origins) for launch in calls[0].op.launches(variant, work, calls[0].sources)]
    return PassPlan(launches, PackedParams([code for codes in slots for code in codes], count))


def _work(works: Sequence[Work], rows: Ints, origins: list[fuse_kernels.InputOrigin]) -> Work:
    head = works[0]
    sources = tuple(works[step].views[view][rows[step]] for step, view in origins)
    axes = None if head.axes is None else head.axes[rows[0]]
    return Work(head.sample[rows[0]], works[-1].target[rows[-1]], sources, axes)


@functools.cache
def _joined(head: Variant, maps: tuple[fuse_kernels.FusedMap, ...]) -> tuple[Variant, list[fuse_kernels.InputOrigin]]:
    kernel, origins = fuse_kernels.joined(head.flattening.original, maps)
    gathers = bool(graph.find(kernel.values, "gather"))
    return head._replace(flattening=Flattening(kernel), samples_input=head.samples_input or gathers), origins


@functools.cache
def _traits(kernel: Kernel) -> FusionTraits:
    gathers, loads = (
        frozenset(leaf.value.source for leaf in graph.find(kernel.values, op)) for op in ("gather", "load")
    )
    blocks = isinstance(kernel.stage, Blocks)
    return FusionTraits(1, kernel.stage is not None, blocks, gathers, loads, kernel.mirror is not None)


def _crops(source: Placement, plan: UncompiledPlan) -> bool:
    seen = sum(int((work.sources[0]["width"] * work.sources[0]["height"]).sum()) for _, work in plan.parts)
    return seen * regions.format_of(source).channels != int(source.shapes.prod(axis=1).sum())
