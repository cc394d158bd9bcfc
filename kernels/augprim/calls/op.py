"""The base class of ops. It generates the public function, caches plans, packs parameters and runs the launches."""

from __future__ import annotations

import abc
import contextlib
import contextvars
import dataclasses
import functools
import inspect
import pickle
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from numpy.typing import NDArray

from augprim import backends
from augprim.batches import ragged_batch, size_limits
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch
from augprim.calls import operands
from augprim.calls.array_parameters import Lookup, Rows
from augprim.calls.parameters import REQUIRED, RPP_COMPAT, Choice, Number, shared_packer
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel.work import Launch

T = TypeVar("T")

_PLANS_KEPT = 64
GENERATED = "<augprim>"  # the file name of the public functions


class Plan(NamedTuple):
    """All of a call that depends neither on addresses nor on run-time parameters."""

    output: Placement
    launches: Sequence[Launch]
    channels: int


class PackedParams:
    """Packs the run-time parameters of a call, slot after slot, as a `Launch` takes them."""

    def __init__(self, codes: Sequence[str], samples: int) -> None:
        self._shared, self._each = (struct.Struct("".join(f"{n}{code}" for code in codes)) for n in (1, samples))
        self._samples = samples

    def pack(self, slots: list[Any]) -> tuple[bytes, int]:
        if list not in map(type, slots):
            return self._shared.pack(*slots), 1
        spread: list[Any] = []
        for slot in slots:
            spread += slot if type(slot) is list else [slot] * self._samples
        return self._each.pack(*spread), self._samples


packer = functools.lru_cache(256)(PackedParams)


class Recording(Protocol):
    """Stands in for `Op.run` while a fused function runs, and may defer the work."""

    def __call__(
        self, op: Op, sources: tuple[Batch, ...], numbers: tuple[Any, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> Batch: ...

    def note(self, op: Op) -> None:
        """Note that an op has run by itself."""


recorder: contextvars.ContextVar[Recording | None] = contextvars.ContextVar("recorder", default=None)


class Op(abc.ABC):
    """Reads a function's parameters from its signature. A subclass plans the launches of one domain."""

    rank: int | None  # of a sample that has a layout
    common: tuple[str, ...]  # the keywords that every op of the domain takes, `out` aside
    fuses = False
    positional = 0  # how many of the first parameters may also be given by position

    def __init__(self, function: Callable[..., Any], required: tuple[str, ...] = (), rpp_compat: bool = False) -> None:
        """With `rpp_compat`, the op takes that keyword even if its function has no use for it."""
        self._required = required  # those of `common` that have no default
        self.function = function
        self.name = function.__name__
        self.inputs: list[str] = []
        self.parameters: list[Number | Choice | Lookup | Rows] = []
        for name, declared in inspect.signature(function).parameters.items():
            if declared.kind is declared.KEYWORD_ONLY:
                self.parameters.append(dataclasses.replace(declared.default, name=name))
            else:
                self.inputs.append(name)
        if rpp_compat and all(p.name != RPP_COMPAT.name for p in self.parameters):
            self.parameters.append(RPP_COMPAT)
        self.numbers = [p for p in self.parameters if isinstance(p, Number) and not p.planned]
        self._planned = [p for p in self.parameters if isinstance(p, Number) and p.planned]
        self.lookups = [p for p in self.parameters if isinstance(p, Lookup)]
        self.settings = [*(p.name for p in self.parameters if p not in (*self.numbers, *self.lookups)), *self.common]
        self._plans: dict[tuple[Any, ...], tuple[Plan, PackedParams]] = {}
        self._shared_packers: dict[int, Callable[[tuple[Any, ...]], Any]] = {}

    @abc.abstractmethod
    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        """Check the inputs, the settings and `out`, and prepare the launches. Lookup tables follow the inputs."""

    @abc.abstractmethod
    def output_layout(self, source: str | None, wanted: Any) -> str | None:
        """Derive the result's layout from that of the first input and the `layout` keyword."""

    def routed_plan(
        self, sources: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> tuple[Plan, PackedParams] | None:
        """Plan a call by generated code, if the op has such a way and the call is sound. Else `plan` is asked."""
        return None

    def planned(self, settings: dict[str, Any], count: int) -> dict[str, NDArray[Any]]:
        """Check the numbers that shape the work. Return a table for each, with a row for each sample."""
        return {number.name: number.table(settings[number.name], count) for number in self._planned}

    def traced_numbers(self, channels: int) -> dict[str, Expr | tuple[Expr, ...]]:
        """Return the run-time parameters as traced values, each reading the slots into which `run` packs it."""
        traced, slot = {}, 0
        for number in self.numbers:
            traced[number.name] = number.traced(slot, channels)
            slot += len(number.slot_types(channels))
        return traced

    def public(self) -> Callable[..., Any]:
        """Generate the function that users call, as dataclasses do methods, so that Python binds the arguments."""
        keywords = [p.name if p.default is REQUIRED else f"{p.name}=_defaults[{p.name!r}]" for p in self.parameters]
        keywords += [name if name in self._required else f"{name}=None" for name in (*self.common, "out")]
        sources = [*self.inputs, *(lookup.name for lookup in self.lookups)]
        groups = (sources, [number.name for number in self.numbers], self.settings)
        arguments = ", ".join(f"({''.join(f'{name}, ' for name in group)})" for group in groups)
        scope: dict[str, Any] = {
            "_call": self.entry(),
            "_defaults": {p.name: p.default for p in self.parameters},
            "__name__": self.function.__module__,
        }
        keywords.insert(self.positional, "*")
        source = f"def op({', '.join([*self.inputs, *keywords])}): return _call({arguments}, out)"
        exec(compile(source, GENERATED, "exec"), scope)
        function: Callable[..., Any] = scope["op"]
        function.__name__ = function.__qualname__ = self.name  # which need not be an identifier
        function.__code__ = function.__code__.replace(co_name=self.name, co_qualname=self.name)
        function.__doc__ = self.function.__doc__
        function.__dict__["_op"] = self
        return function

    def entry(self) -> Callable[..., Any]:
        """Return what the public function hands its arguments to, grouped as for `call`."""
        return self._call_on_arrays if self.lookups else self.call

    def call(self, sources: tuple[Any, ...], numbers: tuple[Any, ...], settings: tuple[Any, ...], out: Any) -> Any:
        if isinstance(sources[0], Batch) and isinstance(sources[-1], Batch) and (out is None or isinstance(out, Batch)):
            return (recorder.get() or Op.run)(self, sources, numbers, settings, out)
        return self._call_on_arrays(sources, numbers, settings, out)

    def run(
        self, sources: tuple[Batch, ...], numbers: tuple[Any, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> Batch:
        key = self.key(sources, settings, out)
        plan, params = self._plans.get(key) or self._new_plan(key, sources, settings, out)
        packed, count = self.shared_packer(plan.channels)(numbers), 1
        if type(packed) is int:
            packed, count = params.pack(self.slots(numbers, plan.output.count, plan.channels))
        if out is None:
            out = ragged_batch.allocate(plan.output)
        else:
            operands.check_apart(out, sources)
        bases = (*[source._base for source in sources], out._base)
        for launch in plan.launches:
            launch(bases, packed, count)
        return out

    def key(self, sources: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None) -> tuple[Any, ...]:
        """Make the key of the plan cache, from all that a plan depends on."""
        try:
            # Unlike a tuple, a pickle tells 1 from 1.0 and True, and holds lists and arrays by value.
            frozen: object = pickle.dumps(settings)
        except (pickle.PicklingError, TypeError, AttributeError):
            frozen = object()  # matches no plan; planning will name the argument
        given = None if out is None else out._placement.key
        return (frozen, given, backends.override.get(), *[source._placement.key for source in sources])

    def unpacked(
        self, sources: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> tuple[list[Placement], dict[str, Any], Placement | None]:
        """Turn the arguments of `run` into those of `plan`."""
        named = dict(zip(self.settings, settings, strict=True))
        return [source._placement for source in sources], named, None if out is None else out._placement

    @contextlib.contextmanager
    def explain_limit_errors(self, settings: tuple[Any, ...]) -> Iterator[None]:
        """Add the arguments that shape the work to a `LimitError`, which is raised where they are not known."""
        try:
            yield
        except size_limits.LimitError as error:
            given = [n for n, v in zip(self.settings, settings, strict=True) if not isinstance(v, str | bool | None)]
            names = ", ".join([*self.inputs, *(lookup.name for lookup in self.lookups), *given])
            raise ValueError(f"{self.name} cannot take this {names}: {error}") from None

    def slots(self, numbers: tuple[Any, ...], count: int, channels: int) -> list[Any]:
        """Check the run-time parameters. Return for each slot a number, or a list with one for each sample."""
        slots: list[Any] = []
        for number, value in zip(self.numbers, numbers, strict=True):
            slots += number.slots(value, count, channels)
        return slots

    def shared_packer(self, channels: int) -> Callable[[tuple[Any, ...]], Any]:
        if channels not in self._shared_packers:
            self._shared_packers[channels] = shared_packer(self.numbers, channels)
        return self._shared_packers[channels]

    def slot_codes(self, channels: int) -> list[str]:
        return ["f" if t == FLOAT else "i" for number in self.numbers for t in number.slot_types(channels)]

    def _new_plan(
        self, key: tuple[Any, ...], sources: tuple[Batch, ...], settings: tuple[Any, ...], out: Batch | None
    ) -> tuple[Plan, PackedParams]:
        found = self.routed_plan(sources, settings, out)
        if found is None:
            with self.explain_limit_errors(settings):
                plan = self.plan(*self.unpacked(sources, settings, out))
            found = plan, packer(tuple(self.slot_codes(plan.channels)), plan.output.count)
        return cache_plan(self._plans, key, found)

    def _call_on_arrays(
        self, sources: tuple[Any, ...], numbers: tuple[Any, ...], settings: tuple[Any, ...], out: Any
    ) -> Any:
        wrapped = tuple(operands.input_batch(n, s, self.rank) for n, s in zip(self.inputs, sources, strict=False))
        named = zip(self.lookups, sources[len(self.inputs) :], strict=True)
        # A table whose default is None is the op's last, and is then left out.
        tables = ((lookup, table) for lookup, table in named if table is not None or lookup.default is not None)
        wrapped += tuple(lookup.batch(table, wrapped[0]) for lookup, table in tables)
        given = out
        if out is not None:
            wanted = dict(zip(self.settings, settings, strict=True)).get("layout")
            given = operands.output_batch(out, self.output_layout(wrapped[0].layout, wanted), self.rank)
        return operands.returned(self.call(wrapped, numbers, settings, given), sources[0], out)


def planned_by(cls: type[Op], derived: int = 0, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a decorator that turns a function into a public op, planned by `cls` with these options.

    The function's last `derived` inputs are supplied by `cls`, not by the caller.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        op = cls(function, **options)
        del op.inputs[len(op.inputs) - derived :]
        return op.public()

    return decorate


def cache_plan(plans: dict[Any, T], key: Any, plan: T, most: int = _PLANS_KEPT) -> T:
    """Store and return `plan`. A full cache is emptied, so that ever new shapes do not make it grow."""
    if len(plans) >= most:
        plans.clear()
    plans[key] = plan
    return plan


def through_buffer(pairs: Sequence[tuple[Launch, Launch]], between: Placement) -> Launch:
    """Chain launches: the first of each pair writes a temporary batch, and the second reads it. All share that one."""

    def launch(bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
        buffer = ragged_batch.allocate(between)
        for first, second in pairs:
            first((bases[0], buffer._base), packed_params, count)
            second((buffer._base, bases[1]), packed_params, count)

    return launch
