"""Puts image ops off while a fused function runs, so that a chain of them can become one pass.

An op that is put off checks its arguments at once, and returns a batch that has shapes but no memory yet. Whatever asks
for that memory runs the pass, so code that knows nothing of this sees the values that the steps would give.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from augprim.batches import ragged_batch
from augprim.batches.ragged_batch import Batch
from augprim.calls import operands, regions
from augprim.calls.fusion import passes
from augprim.calls.fusion.passes import Call, PassPlan
from augprim.calls.op import Op, remembered
from augprim.calls.ops.image import ImageOp
from augprim.compiler.expr.leaves import TARGET

_MEMORY = ("_base", "_buffer", "_views")

_calls: dict[tuple[Any, ...], Call] = {}
_plans: dict[tuple[Any, ...], PassPlan] = {}


class Pass(NamedTuple):
    """Ops that ran as one pass over memory, and why the first did not join the pass that made its input."""

    ops: tuple[str, ...]
    reason: str = ""

    def __str__(self) -> str:
        return " + ".join(self.ops) + (f"  ({self.ops[0]} starts a pass: {self.reason})" if self.reason else "")


class _Deferred(Batch):
    """It becomes a plain Batch when its step has run."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name not in _MEMORY:
            raise AttributeError(f"'Batch' object has no attribute {name!r}")
        return getattr(self._step.run(), name)


class _Step:
    def __init__(self, call: Call, sources: tuple[Batch, ...], slots: list[Any], log: list[Pass]) -> None:
        self.call, self._log = call, log
        self.slots = [list(slot) if type(slot) is list else slot for slot in slots]  # the caller may reuse a list
        self.traits = call.traits._replace(crops=False)  # the first op of a pass simply sees less of its input
        self.sources: list[Batch | None] = list(sources)  # None in place of the parent's result
        self.parent: _Step | None = None
        self.through = 0
        self.is_followed = False
        self.reason = ""
        self.result: Batch | None = None
        self.holder: Callable[[], Batch | None] = lambda: None  # a weak reference to its deferred batch

    def follow(self) -> None:
        """Join the pass of the first input that is still to be made, if nothing is in the way, and make the others."""
        for index, source in enumerate(self.sources):
            if type(source) is not _Deferred:
                continue
            earlier: _Step = source._step
            if self.parent is None and sum(other is source for other in self.sources) == 1:
                self.reason = earlier.traits.obstacle(self.call.traits, index)
                if earlier.is_followed:
                    self.reason = "its input feeds another op too"
                if not self.reason:
                    self.parent, self.through, self.sources[index] = earlier, index, None
                    self.traits, earlier.is_followed = earlier.traits.then(self.call.traits), True
                    continue
            earlier.run()

    def reads(self) -> list[Batch]:
        made = [] if self.parent is None or self.parent.result is None else [self.parent.result]
        return made + [source for source in self.sources if source is not None]

    def run(self, out: Batch | None = None) -> Batch:
        if self.result is not None:
            return self.result
        chain = [self]
        while (parent := chain[0].parent) is not None and parent.result is None:
            chain.insert(0, parent)
        if parent is not None:
            chain[0].sources[chain[0].through], chain[0].reason = parent.result, "its input is used by itself too"
        calls, throughs = tuple(step.call for step in chain), tuple(step.through for step in chain[1:])
        plan = _plans.get((calls, throughs)) or remembered(_plans, (calls, throughs), passes.plan_of(calls, throughs))
        result = ragged_batch.allocate(self.call.draft.output) if out is None else out
        words, count = plan.words.packed([slot for step in chain for slot in step.slots])
        for launch, origins in plan.launches:
            inputs = [None if view == TARGET else chain[step].sources[view] for step, view in origins]
            launch((*[0 if batch is None else batch._base for batch in inputs], result._base), words, count)
        self._log.append(Pass(tuple(call.op.name.lstrip("_") for call in calls), chain[0].reason))
        self._settle(result)
        return result

    def deferred(self) -> Batch:
        handle = object.__new__(_Deferred)
        handle._placement, handle._step, self.holder = self.call.draft.output, self, weakref.ref(handle)
        return handle

    def _settle(self, result: Batch) -> None:
        self.result, self.parent, self.sources = result, None, []
        if (handle := self.holder()) is not None:
            handle._base, handle._buffer, handle._views = result._base, result._buffer, None
            handle.__class__ = Batch
            del handle._step


class Recorder:
    """Stands in for `Op.run` during one call of a fused function."""

    def __init__(self) -> None:
        self.passes: list[Pass] = []
        self._steps: list[weakref.ref[_Step]] = []  # a step lives as long as its batch, or a step that follows it

    def __call__(
        self, op: Op, sources: tuple[Batch, ...], numbers: tuple[Any, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> Batch:
        if out is not None:
            self._make_way_for(out)
        if not (isinstance(op, ImageOp) and op.fuses):
            result = op.run(sources, numbers, settings, out)
            self.passes.append(Pass((op.name,), "ops of its kind do not fuse"))
            return result
        key = (op, *op.key(sources, settings, out))
        call = _calls.get(key) or remembered(_calls, key, _laid_out(op, sources, settings, out))
        step = _Step(call, sources, op.slots(numbers, len(sources[0]), call.channels), self.passes)
        step.follow()
        if out is not None:
            operands.check_apart(out, step.reads())
            return step.run(out)
        self._steps.append(weakref.ref(step))
        return step.deferred()

    def finish(self) -> None:
        """Make every batch that someone still holds."""
        for step in self._open():
            if step.holder() is not None:
                step.run()

    def _make_way_for(self, out: Batch) -> None:
        """Run the steps that have yet to read what `out` holds now."""
        if type(out) is _Deferred:
            out._step.run()
        for step in self._open():
            if any(source.device == out.device and operands.shares_memory(out, source) for source in step.reads()):
                step.run()

    def _open(self) -> list[_Step]:
        return [step for ref in self._steps if (step := ref()) is not None and step.result is None]


def _laid_out(op: ImageOp, sources: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None) -> Call:
    placements, named, given = op.unpacked(sources, settings, out)
    with op.naming_causes(settings):
        draft = op.draft(placements, named, given)
    return passes.call_of(op, placements, draft, regions.format_of(placements[0]).channels)
