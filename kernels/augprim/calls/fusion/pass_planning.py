"""Decides which image ops can share a pass over memory, and plans the launches of such a pass."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim import backends
from augprim.batches.placement import Ints, Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import regions
from augprim.calls.op import PackedParams, packer
from augprim.calls.ops.image import ImageOp, UncompiledPlan
from augprim.calls.routes import Variant
from augprim.compiler.expr import graph
from augprim.compiler.expr.leaves import TARGET
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW, Launch, Work, piece_record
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
        steps, *reads, mirrors, crops = self  # `_replace` takes three times as long, in every call
        return FusionTraits._make((steps + 1, *reads, mirrors or step.mirrors, crops or step.crops))


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    """One op's call, planned but not compiled. It is made once for its op, settings and shapes, so `is` compares it."""

    op: ImageOp
    sources: list[Placement]
    output: Placement
    parts: Sequence[tuple[Variant, Work | bytes]]  # generated code gives the records of the pieces
    channels: int
    traits: FusionTraits


class PassPlan(NamedTuple):
    launches: list[tuple[Launch, list[fuse_kernels.InputOrigin]]]
    params: PackedParams


def call_of(op: ImageOp, batches: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None) -> Call:
    if (found := op.routed(batches, settings, out)) is not None:
        route, (output, records, crops) = found
        traits = _call_traits(tuple([variant for variant, _ in records]), crops)
        return Call(op, [batch._placement for batch in batches], output, records, route.channels, traits)
    sources, named, given = op.unpacked(batches, settings, out)
    with op.explain_limit_errors(settings):
        plan = op.plan_work(sources, named, given)
    traits = _call_traits(tuple(variant for variant, _ in plan.parts), _crops(sources[0], plan))
    return Call(op, sources, plan.output, plan.parts, regions.format_of(sources[0]).channels, traits)


@functools.cache
def _call_traits(variants: tuple[Variant, ...], crops: bool) -> FusionTraits:
    each = [_traits(variant.flattening.original) for variant in variants]
    return FusionTraits(
        staged=any(t.staged for t in each),
        in_blocks=any(t.in_blocks for t in each),
        gathers=frozenset().union(*(t.gathers for t in each)),
        loads=frozenset().union(*(t.loads for t in each)),
        mirrors=any(t.mirrors for t in each),
        crops=crops,
    )


def plan_of(calls: Sequence[Call], chained_inputs: tuple[int, ...]) -> PassPlan:
    """Plan a pass: one launch for each set of samples that made the same choices in every op."""
    if (plan := _plan_of_records(calls, chained_inputs)) is not None:
        return plan
    count, parts = len(calls[0].output.offsets), [_works(call) for call in calls]
    slots = [call.op.slot_codes(call.channels) for call in calls]
    # For each call and sample: the part that it is in, and its row there. Empty samples are in none.
    places = np.full((2, len(calls), count), -1)
    for step, own in enumerate(parts):
        for index, (_, work) in enumerate(own):
            places[0, step, work.sample], places[1, step, work.sample] = index, np.arange(len(work))
    pending, launches = (places[0] >= 0).all(axis=0), []
    while pending.any():
        chosen = places[0, :, pending.argmax()]
        members = np.flatnonzero((places[0] == chosen[:, None]).all(axis=0))
        pending[members] = False
        variants, works = zip(*(own[n] for own, n in zip(parts, chosen, strict=True)), strict=True)
        variant, origins = _joined(variants[0], _maps(variants, slots, [c.traits.crops for c in calls], chained_inputs))
        work = _work(works, places[1][:, members], origins)
        launches += [(launch, origins) for launch in calls[0].op.launches(variant, work, calls[0].sources)]
    return PassPlan(launches, PackedParams([code for codes in slots for code in codes], count))


def _plan_of_records(calls: Sequence[Call], chained_inputs: tuple[int, ...]) -> PassPlan | None:
    """Plan a pass whose later ops each have one kernel, by picking columns from the records of their pieces."""
    head, steps, tables, launches = calls[0], [], [], []
    if backends.override.get() is not None or not head.parts:
        return None
    count = len(head.output.offsets)
    for call in calls[1:]:
        if len(call.parts) != 1 or not isinstance(records := call.parts[0][1], bytes):
            return None
        steps.append((call.op, call.parts[0][0], call.traits.crops))
        tables.append(np.ndarray((count, len(records) // (8 * count)), np.int64, records))
    for first, records in head.parts:
        if not isinstance(records, bytes):
            return None
        variant, origins, columns, codes = _pass_of(((head.op, first, head.traits.crops), *steps), chained_inputs)
        own = np.frombuffer(records, np.int64).reshape(-1, piece_record(len(head.sources)).itemsize // 8)
        rows = tables if len(own) == count else [table.take(own[:, 0], axis=0) for table in tables]
        pieces = np.concatenate([own, *rows], axis=1).take(columns, axis=1).tobytes()
        launcher = backends.launcher(variant.flattening, head.output.device)
        if launcher is None or (launch := launcher.prepare(pieces)) is None:
            return None
        launches.append((launch, origins))
    return PassPlan(launches, packer(codes, count))


@functools.cache
def _pass_of(
    steps: tuple[tuple[ImageOp, Variant, bool], ...], chained_inputs: tuple[int, ...]
) -> tuple[Variant, list[fuse_kernels.InputOrigin], Ints, tuple[str, ...]]:
    """Join the steps. Also say which words of their records, side by side, make a record of the pass."""
    ops, variants, crops = zip(*steps, strict=True)
    inputs = [variant.flattening.original.inputs for variant in variants]
    slots = [op.slot_codes(own[0].channels) for op, own in zip(ops, inputs, strict=True)]
    variant, origins = _joined(variants[0], _maps(variants, slots, crops, chained_inputs))
    starts = [0, *itertools.accumulate(piece_record(len(own)).itemsize for own in inputs)]
    columns = list(range(0, PIECE_HEAD, 8))
    for step, view in (*origins, (len(steps) - 1, TARGET)):
        start = starts[step] + PIECE_HEAD + (len(inputs[step]) if view == TARGET else view) * VIEW.itemsize
        columns += range(start, start + VIEW.itemsize, 8)
    return variant, origins, np.array(columns) // 8, tuple(code for codes in slots for code in codes)


def _maps(
    variants: Sequence[Variant], slots: Sequence[Sequence[str]], crops: Sequence[bool], chained_inputs: Sequence[int]
) -> tuple[fuse_kernels.FusedMap, ...]:
    kernels, first_slots = (each.flattening.original for each in variants[1:]), itertools.accumulate(map(len, slots))
    return tuple(map(fuse_kernels.FusedMap, kernels, chained_inputs, first_slots, crops[1:]))


def _works(call: Call) -> list[tuple[Variant, Work]]:
    def work_of(kernel: Kernel, part: Work | bytes) -> Work:
        if isinstance(part, Work):
            return part
        return Work.of_records(part, len(kernel.inputs), isinstance(kernel.stage, Resample))

    return [(variant, work_of(variant.flattening.original, part)) for variant, part in call.parts]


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
