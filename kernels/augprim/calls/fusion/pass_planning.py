"""Which image ops can share a pass over memory, and the plan of such a pass."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from augprim.batches.placement import Ints, Placement
from augprim.calls import regions
from augprim.calls.op import Words
from augprim.calls.ops.image import Draft, ImageOp, Variant
from augprim.compiler.expr import graph
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import Launch, Work
from augprim.compiler.passes import fuse_kernels
from augprim.compiler.passes.flatten import Flattening

_MOST_STEPS = 16  # a longer kernel takes long to compile, and spills its parameters from the registers


class Traits(NamedTuple):
    """What bears on fusion, of one call or of a pass so far. It holds if it does for any sample."""

    steps: int = 1
    staged: bool = False
    in_blocks: bool = False
    gathers: frozenset[int] = frozenset()  # inputs
    loads: frozenset[int] = frozenset()
    mirrors: bool = False
    crops: bool = False

    def obstacle(self, step: Traits, through: int) -> str:
        """Why `step` cannot join this pass by its input `through`, or "" if it can."""
        if step.staged or through in step.gathers:
            return "it reads other pixels than its own"
        if step.crops and self.staged:
            return "it crops what was resampled or filtered"
        if self.in_blocks and (step.mirrors or step.gathers or step.loads - {through}):
            return "a block transform takes no mirror, no table and no second image"
        if step.loads - {through} and (self.mirrors or self.crops or step.crops):
            return "its other input is not mirrored or cropped alike"
        if self.steps == _MOST_STEPS:
            return f"a pass takes at most {_MOST_STEPS} ops"
        return ""

    def then(self, step: Traits) -> Traits:
        return self._replace(steps=self.steps + 1, mirrors=self.mirrors or step.mirrors, crops=self.crops or step.crops)


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    """One op's call, laid out. Each is made once for its op, settings and shapes, so its identity is its key."""

    op: ImageOp
    sources: list[Placement]
    draft: Draft
    channels: int
    traits: Traits


class PassPlan(NamedTuple):
    launches: list[tuple[Launch, list[fuse_kernels.Origin]]]
    words: Words


def call_of(op: ImageOp, sources: list[Placement], draft: Draft, channels: int) -> Call:
    kernels = [variant.flattening.original for variant, _ in draft.parts]
    each = [_traits(kernel) for kernel in kernels]
    traits = Traits(
        staged=any(t.staged for t in each),
        in_blocks=any(t.in_blocks for t in each),
        gathers=frozenset().union(*(t.gathers for t in each)),
        loads=frozenset().union(*(t.loads for t in each)),
        mirrors=any(t.mirrors for t in each),
        crops=_crops(sources[0], draft),
    )
    return Call(op, sources, draft, channels, traits)


def plan_of(calls: Sequence[Call], throughs: Sequence[int]) -> PassPlan:
    """One launch for each set of samples that made the same choices in every op."""
    count = len(calls[0].draft.output.offsets)
    slots = [call.op.slot_codes(call.channels) for call in calls]
    first_slots = np.cumsum([len(codes) for codes in slots]).tolist()
    # For each call and sample: the part that it is in, and its row there. Empty samples are in none.
    places = np.full((2, len(calls), count), -1)
    for step, call in enumerate(calls):
        for index, (_, work) in enumerate(call.draft.parts):
            places[0, step, work.sample], places[1, step, work.sample] = index, np.arange(len(work))
    open_, launches = (places[0] >= 0).all(axis=0), []
    while open_.any():
        chosen = places[0, :, open_.argmax()]
        members = np.flatnonzero((places[0] == chosen[:, None]).all(axis=0))
        open_[members] = False
        variants, works = zip(*(call.draft.parts[n] for call, n in zip(calls, chosen, strict=True)), strict=True)
        links = tuple(
            fuse_kernels.Link(variant.flattening.original, through, first, call.traits.crops)
            for variant, through, first, call in zip(variants[1:], throughs, first_slots, calls[1:], strict=False)
        )
        variant, origins = _joined(variants[0], links)
        work = _work(works, places[1][:, members], origins)
        launches += [(launch, origins) for launch in calls[0].op.launches(variant, work, calls[0].sources)]
    return PassPlan(launches, Words([code for codes in slots for code in codes], count))


def _work(works: Sequence[Work], rows: Ints, origins: list[fuse_kernels.Origin]) -> Work:
    head = works[0]
    sources = tuple(works[step].views[view][rows[step]] for step, view in origins)
    axes = None if head.axes is None else head.axes[rows[0]]
    return Work(head.sample[rows[0]], works[-1].target[rows[-1]], sources, axes)


@functools.cache
def _joined(head: Variant, links: tuple[fuse_kernels.Link, ...]) -> tuple[Variant, list[fuse_kernels.Origin]]:
    kernel, origins = fuse_kernels.joined(head.flattening.original, links)
    gathers = bool(graph.find(kernel.values, "gather"))
    return head._replace(flattening=Flattening(kernel), samples_input=head.samples_input or gathers), origins


@functools.cache
def _traits(kernel: Kernel) -> Traits:
    gathers, loads = (
        frozenset(leaf.value.source for leaf in graph.find(kernel.values, op)) for op in ("gather", "load")
    )
    blocks = isinstance(kernel.stage, Blocks)
    return Traits(1, kernel.stage is not None, blocks, gathers, loads, kernel.mirror is not None)


def _crops(source: Placement, draft: Draft) -> bool:
    seen = sum(int((work.sources[0]["width"] * work.sources[0]["height"]).sum()) for _, work in draft.parts)
    return seen * regions.format_of(source).channels != int(source.shapes.prod(axis=1).sum())
