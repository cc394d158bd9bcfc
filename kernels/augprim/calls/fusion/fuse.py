"""`fuse`: defers image ops while the decorated function runs, so that a chain of them can become one pass.

A deferred op checks its arguments at once, and returns a batch that has shapes but no memory yet. Whatever asks for
that memory runs the pass, so code that knows nothing of this sees the values that the steps would give.
"""

from __future__ import annotations

import functools
import struct
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeAlias, TypeVar, cast, overload

from augprim.batches import ragged_batch
from augprim.batches.ragged_batch import Batch
from augprim.calls import operands
from augprim.calls.fusion import pass_planning
from augprim.calls.fusion.pass_planning import Call, PassPlan
from augprim.calls.op import Op, cache_plan, recorder
from augprim.calls.ops.image import ImageOp
from augprim.compiler.expr.leaves import TARGET

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
Log: TypeAlias = list[tuple[list[Op], str]]  # the ops of each pass, and its reason
_MEMORY = ("_base", "_buffer", "_views")

_calls: dict[tuple[Any, ...], Call] = {}
_plans: dict[tuple[Any, ...], PassPlan] = {}


class Pass(NamedTuple):
    """Ops that ran as one pass over memory, and why the first did not join the pass that made its input."""

    ops: tuple[str, ...]
    reason: str = ""

    def __str__(self) -> str:
        return " + ".join(self.ops) + (f"  ({self.ops[0]} starts a pass: {self.reason})" if self.reason else "")


class Fused(Generic[P, R]):
    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if recorder.get() is not None:  # the caller is fused too, and its chains go on through here
            return self._function(*args, **kwargs)
        return self._recorded(Recorder(), args, kwargs)

    def passes(self, *args: P.args, **kwargs: P.kwargs) -> list[Pass]:
        """Make the call, and give the passes that it took: each has `ops`, their names, and a `reason` for starting."""
        record = Recorder()
        self._recorded(record, args, kwargs)
        return [Pass(tuple(op.name.lstrip("_") for op in ops), reason) for ops, reason in record.log]

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Fused[P, R]: ...
    @overload
    def __get__(self: Fused[Concatenate[Any, Q], R], instance: object, owner: type | None = None) -> Fused[Q, R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else Fused(types.MethodType(self._function, instance))

    def __reduce__(self) -> str | tuple[Any, ...]:
        # As a decorator it has taken the function's own name, so the function can be found only through it.
        if isinstance(self._function, types.FunctionType) and named_as(self._function) is self:
            return self._function.__qualname__
        return Fused, (self._function,)

    def _recorded(self, record: Recorder, args: Any, kwargs: Any) -> R:
        token = recorder.set(record)
        try:
            result = self._function(*args, **kwargs)
        finally:
            recorder.reset(token)
        record.finish()
        return result


def fuse(function: Callable[P, R]) -> Fused[P, R]:
    """Decorate a function that chains image ops on Batches, so that they take as few passes over memory as they can.

    A pass is any op, followed by pixel ops, flips and crops. Its result has the very bits of the steps, with the
    rounding and clamping between them. The function is plain Python and runs in every call, so parameters may change
    freely, and what cannot be fused runs in steps. `function.passes(...)` makes a call and tells where they divide.

    An op reads its inputs when its pass runs, which may be as late as the function's end. So do not write to them
    within the function, except through `out=`.
    """
    if not callable(function):
        raise TypeError(f"fuse decorates a function, not {type(function).__name__}")
    return Fused(function)


def named_as(function: types.FunctionType) -> object:
    """Return what the name of the function stands for in its module."""
    first, *rest = function.__qualname__.split(".")
    return functools.reduce(lambda owner, name: getattr(owner, name, None), rest, function.__globals__.get(first))


class _Deferred(Batch):
    """A batch that has no memory yet. It becomes a plain Batch when its step has run."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name not in _MEMORY:
            raise AttributeError(f"'Batch' object has no attribute {name!r}")
        return getattr(self._step.run(), name)


class _Step:
    def __init__(self, call: Call, sources: tuple[Batch, ...], numbers: tuple[Any, ...], log: Log) -> None:
        self.call, self._log, self.traits = call, log, pass_planning.as_first(call.traits)
        self.slots = call.op.shared_packer(call.channels)(numbers)  # packed, or else as `Op.slots` gives them
        if type(self.slots) is int:
            slots = call.op.slots(numbers, call.output.count, call.channels)
            self.slots = [list(slot) if type(slot) is list else slot for slot in slots]  # the caller may reuse a list
        self.sources: list[Batch | None] = list(sources)  # None in place of the parent's result
        self.parent: _Step | None = None
        self.chained_input = 0
        self.is_joined = False
        self.reason = ""
        self.result: Batch | None = None
        self.batch_ref: Callable[[], Batch | None] = lambda: None  # a weak reference to its deferred batch

    def join_pass(self) -> None:
        """Join the pass of the first deferred input, if nothing is in the way, and compute the other inputs."""
        for index, source in enumerate(self.sources):
            if type(source) is not _Deferred:
                continue
            earlier: _Step = source._step
            if self.parent is None and self.sources.count(source) == 1:
                joined = pass_planning.joined_traits(earlier.traits, self.call.traits, index)
                if earlier.is_joined:
                    self.reason = "its input feeds another op too"
                elif isinstance(joined, str):
                    self.reason = joined
                else:
                    self.parent, self.chained_input, self.sources[index] = earlier, index, None
                    self.traits, self.reason, earlier.is_joined = joined, "", True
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
            chain[0].sources[chain[0].chained_input], chain[0].reason = parent.result, "its input is used by itself too"
        calls, chained_inputs = tuple([step.call for step in chain]), tuple([step.chained_input for step in chain[1:]])
        plan = _plans.get((calls, chained_inputs)) or cache_plan(
            _plans, (calls, chained_inputs), pass_planning.plan_of(calls, chained_inputs)
        )
        result = ragged_batch.allocate(self.call.output) if out is None else out
        if list in map(type, packed := [step.slots for step in chain]):
            packed_params, count = plan.params.pack([slot for step in chain for slot in step.unpacked_slots()])
        else:
            packed_params, count = b"".join(packed), 1
        for launch, origins in plan.launches:
            inputs = [None if view == TARGET else chain[step].sources[view] for step, view in origins]
            launch((*[0 if batch is None else batch._base for batch in inputs], result._base), packed_params, count)
        self._log.append(([call.op for call in calls], chain[0].reason))
        self._set_result(result)
        return result

    def unpacked_slots(self) -> Sequence[Any]:
        if type(self.slots) is list:
            return self.slots
        return struct.unpack("".join(self.call.op.slot_codes(self.call.channels)), self.slots)

    def deferred(self) -> Batch:
        handle = object.__new__(_Deferred)
        handle._placement, handle._step, self.batch_ref = self.call.output, self, weakref.ref(handle)
        return handle

    def _set_result(self, result: Batch) -> None:
        self.result, self.parent, self.sources = result, None, []
        if (handle := self.batch_ref()) is not None:
            handle._base, handle._buffer, handle._views = result._base, result._buffer, None
            handle.__class__ = Batch
            del handle._step


class Recorder:
    """Stands in for `Op.run` during one call of a fused function."""

    def __init__(self) -> None:
        self.log: Log = []
        self._steps: list[weakref.ref[_Step]] = []  # a step lives as long as its batch, or a step that follows it

    def __call__(
        self, op: Op, sources: tuple[Batch, ...], numbers: tuple[Any, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> Batch:
        if out is not None:
            self._run_readers_of(out)
        if not op.fuses:
            result = op.run(sources, numbers, settings, out)
            self.note(op)
            return result
        key = op, op.key(sources, settings, out)
        call = _calls.get(key) or cache_plan(
            _calls, key, pass_planning.call_of(cast(ImageOp, op), sources, settings, out)
        )
        step = _Step(call, sources, numbers, self.log)
        step.join_pass()
        if out is not None:
            operands.check_apart(out, step.reads())
            return step.run(out)
        self._steps.append(weakref.ref(step))
        return step.deferred()

    def note(self, op: Op) -> None:
        self.log.append(([op], "" if op.fuses else "ops of its kind do not fuse"))

    def finish(self) -> None:
        """Compute every deferred batch that someone still holds."""
        for step in self._pending():
            if step.batch_ref() is not None:
                step.run()

    def _run_readers_of(self, out: Batch) -> None:
        """Run the steps that have yet to read what `out` holds now."""
        if type(out) is _Deferred:
            out._step.run()
        for step in self._pending():
            if any(source.device == out.device and operands.shares_memory(out, source) for source in step.reads()):
                step.run()

    def _pending(self) -> list[_Step]:
        return [step for ref in self._steps if (step := ref()) is not None and step.result is None]
