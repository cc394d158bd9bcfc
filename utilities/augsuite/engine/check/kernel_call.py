"""One variant on one batch, laid out in memory and ready for any implementation to try."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import augprim as ap
from augprim import debug
from augsuite.backends import Backend
from augsuite.cases import Case
from augsuite.domains import Domain, dtype_of
from augsuite.engine.inputs import depth_conversion
from augsuite.engine.inputs.guarded_buffers import INPUT_GUARD, OUTPUT_GUARD, Fenced
from augsuite.engine.inputs.sample_inputs import Question, without_region
from augsuite.engine.outcomes import Outcome
from augsuite.engine.workers.crash_attribution import Witness
from augsuite.errors import IsolationError
from augsuite.implementations import Bound, Implementation, Request, UnsupportedFormat
from augsuite.plan.jobs import Variant
from augsuite.references import Array
from augsuite.results import Status
from augsuite.timing.rounds import Call


class Refused(Exception):
    """There is no output to look at: the code under test raised, trespassed, or lacks the variant."""

    def __init__(self, status: Status, reason: str, **details: Any) -> None:
        """`details` are other fields of the outcome."""
        self.outcome = Outcome(status, reason, **details)


class Attempt(NamedTuple):
    outputs: list[Array]  # on the host, with the axes of the plain form; they last until the next reset or attempt
    wall_ms: float
    cpu_ms: float


class Trial:
    def __init__(
        self,
        domain: Domain,
        backend: Backend,
        case: Case,
        variant: Variant,
        questions: Sequence[Question],
        blank: Callable[[int], Array],
    ) -> None:
        """`blank` gives what a sample's output holds before the call, with the axes of the plain form."""
        self.domain, self.backend, self.case, self.variant, self.questions = domain, backend, case, variant, questions

        first_of: dict[str, int] = {}  # a file that is repeated in the batch is converted once
        self._firsts = [first_of.setdefault(question.fingerprint, index) for index, question in enumerate(questions)]
        self._inputs_are_intact = True
        self._layout = None if case.reduces else variant.output_layout
        self.inputs = self.staged_inputs(questions)
        self.output = self._fenced(blank, variant.output_depth, self._layout, OUTPUT_GUARD)
        self.request = Request(
            f"{domain.name}_{case.name}",
            [source.batch for source in self.inputs],
            self._each(
                lambda index: depth_conversion.stored_params(domain, case, questions[index].params, variant.depths)
            ),
            self.output.batch,
            ("layout", "dtype") if case.reduces else case.implied,
            case.tables,
        )
        self._axes = case.subvariant(variant.subvariant).output_axes
        self._outputs = [self.output]
        if self._axes:  # the op's own output is only a step on the way
            self._first = self.request
            self.output = self._fenced(
                lambda i: blank(i).transpose(self._axes), variant.output_depth, None, OUTPUT_GUARD
            )
            self._outputs.append(self.output)
            self.request = dataclasses.replace(self.request, out=self.output.batch)

    def staged_inputs(self, questions: Sequence[Question]) -> list[Fenced]:
        """New buffers with the inputs of these questions, which have the shapes and repeats of the trial's own."""
        depth, layout = self.variant.input_depth, self.variant.input_layout

        def sample(operand: int, index: int) -> Array:
            return depth_conversion.typed_lazily(self.domain, questions[index].specimen.sources[operand], depth)

        operands = (functools.partial(sample, operand) for operand in range(self.case.inputs))
        return [self._fenced(make, depth, layout, INPUT_GUARD) for make in operands]

    def _each(self, make: Callable[[int], Any]) -> list[Any]:
        made = {first: make(first) for first in dict.fromkeys(self._firsts)}
        return [made[first] for first in self._firsts]

    def _fenced(self, make: Callable[[int], Array], depth: str, layout: str | None, guard: int) -> Fenced:
        samples = self._each(lambda index: self.domain.to_layout(make(index), layout) if layout else make(index))
        return Fenced(self.backend, samples, dtype_of(depth), layout or None, guard, self.case.judge is not None)

    def name(self, index: int) -> str:
        return f"sample {index} ({self.questions[index].specimen.name})"

    def reset(self) -> None:
        """Undo all that earlier calls did, so that the next one is judged on its own work."""
        with self.backend.turn():
            inputs = () if self._inputs_are_intact else self.inputs
            for fenced in (*inputs, *self._outputs):
                fenced.reset()

    def bind(self, implementation: Implementation) -> Bound:
        with self.backend.turn(), self.foreign_code():
            return self._bind_with_transpose(implementation) if self._axes else implementation.bind(self.request)

    def _bind_with_transpose(self, implementation: Implementation) -> Bound:
        if not implementation.has(op := f"{self.domain.name}_transpose"):
            raise UnsupportedFormat(f"{implementation.name} has no {op}")
        first, step = implementation.bind(self._first), self._first.out
        second = implementation.bind(Request(op, [step], [{"perm": self._axes}] * len(step), self.request.out))

        def both() -> object:
            if first.collect(first.ways[-1]()) is not step:
                raise NotImplementedError("a result can be transposed only if it is written to `out`")
            return second.ways[-1]()

        return dataclasses.replace(first, ways=[both], collect=second.collect)

    def first_attempt(self, implementation: Implementation, as_baseline: bool = False) -> tuple[Bound, Attempt]:
        """Bind it and make one call. The times include compiling, for which augprim does not hold up the device."""
        wall, cpu = time.perf_counter(), time.process_time()
        if self.backend.is_shared and implementation.name == "augprim":
            # Whatever goes wrong without the launches either is their lack, or goes wrong again with them.
            with contextlib.suppress(Exception), debug.intercepted(lambda name, launch: None):
                implementation.bind(self._first if self._axes else self.request).ways[0]()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        with self.backend.turn():
            if as_baseline:
                self.reset()
            bound = self.bind(implementation)
            if as_baseline and bound.unfit:
                raise Refused(Status.FAILED, bound.unfit)
            attempt = self.attempt(bound)
        return bound, Attempt(attempt.outputs, attempt.wall_ms + wall * 1e3, attempt.cpu_ms + cpu * 1e3)

    def attempt(self, bound: Bound, call: Call | None = None) -> Attempt:
        """One call, by default the first way. Raises Refused unless it touches nothing but a well-formed result."""
        with self.backend.turn():
            return self._attempt(bound, call or bound.ways[0])

    def _attempt(self, bound: Bound, call: Call) -> Attempt:
        with self.foreign_code():
            wall, cpu = time.perf_counter(), time.process_time()
            returned = call()
            self.backend.wait()
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            result = bound.collect(returned)
            self.backend.wait()
        self.refuse_stray_writes()
        self._refuse_changed_inputs()
        self._inputs_are_intact = True
        if changed := bound.changed():
            raise Refused(Status.FAILED, f"it changed its parameter {changed}")
        if result is self.request.out:
            # A launch that CUDA turns down leaves the context sound, so one that went unchecked shows in no other way.
            if self.backend.launches and self.output.is_untouched():
                raise Refused(Status.CRASHED, "it wrote nothing at all, as when a launch fails")
        else:
            self.store(result)
        return Attempt(self.outputs(), wall * 1e3, cpu * 1e3)

    def outputs(self) -> list[Array]:
        """What the output holds now, as in `Attempt`."""
        outputs = self.output.samples(self.output.download())
        plain = {id(output): self._with_plain_axes(output) for output in outputs}
        return [plain[id(output)] for output in outputs]

    def store(self, result: Any) -> None:
        """Copy a result that is not `out` there. Raises Refused unless it has the right form."""
        try:
            batch = self._well_formed(result)
        except (TypeError, ValueError) as error:
            raise Refused(Status.FAILED, f"it returned the wrong thing: {error}") from None
        for target, source in zip(self.request.out, batch, strict=True):
            target[...] = source
        self.backend.wait()

    def unwritten(self, bound: Bound) -> str:
        """Which values a call leaves as they were, or "". The last call's result is lost."""
        with self.backend.turn():
            kept: list[Any] = [True] * len(self.questions)
            for flip in (0, 1):  # a value may be right to equal one fill, but not two
                self.reset()
                for sample in self.request.out:
                    bits = sample.view(f"u{sample.itemsize}")
                    bits ^= flip
                fills = [output.copy() for output in self.outputs()]
                outputs = self.attempt(bound).outputs
                kept = [so_far & (fill == output) for so_far, fill, output in zip(kept, fills, outputs, strict=True)]
        for index, mask in enumerate(kept):
            if count := np.count_nonzero(mask):
                return f"{count} values of {self.name(index)} are never written"
        return ""

    def _with_plain_axes(self, output: Array) -> Array:
        if self._layout:
            output = self.domain.from_layout(output, self._layout)
        return output.transpose(np.argsort(self._axes)) if self._axes else output

    @contextlib.contextmanager
    def foreign_code(self) -> Iterator[None]:
        """Keeps the errors of the code under test apart from our own."""
        self._inputs_are_intact = False
        try:
            with Witness.in_kernel():
                yield
        except (Refused, IsolationError):  # the first from such a block within this one
            raise
        except NotImplementedError as error:
            reason, always = str(error) or "not implemented", isinstance(error, UnsupportedFormat)
            raise Refused(Status.SKIPPED, reason, is_declined=True, closes_row=always) from None
        except (Exception, SystemExit) as error:  # without workers, sys.exit(0) would end the run as a success
            frame = traceback.extract_tb(error.__traceback__)[-1]
            reason = f"it raised {type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
            raise Refused(Status.CRASHED, reason, tainted=not self._device_works()) from None

    def _device_works(self) -> bool:
        """After a kernel has faulted, a CUDA context fails every later call."""
        try:
            self.backend.wait()
        except RuntimeError:
            return False
        return True

    def refuse_stray_writes(self, how: str = "it wrote") -> None:
        """Raises Refused if a guard has changed since the last reset."""
        for what, batches in (("output", self._outputs), ("input", self.inputs)):
            for index, where in filter(None, (fenced.breach() for fenced in batches)):
                raise Refused(Status.FAILED, f"{how} outside the {what} of {self.name(index)}, {where}", tainted=True)

    def _refuse_changed_inputs(self) -> None:
        for fenced in self.inputs:
            if not fenced.is_untouched():
                changed = fenced.first_changed(fenced.download())
                assert changed is not None
                raise Refused(Status.FAILED, f"it changed the input of {self.name(changed)}")

    def _well_formed(self, result: Any) -> ap.Batch:
        out = self.request.out
        batch = ap.as_batch(result)
        for what, got, expected in (
            ("device", batch.device, out.device),
            ("dtype", batch.dtype, out.dtype),
            ("layout", batch.layout or out.layout, out.layout),
            ("number of samples", len(batch), len(out)),
            *((f"shape of {self.name(i)}", *pair) for i, pair in enumerate(zip(batch.shape, out.shape, strict=False))),
        ):
            if got != expected:
                raise ValueError(f"the {what} is {got}, not {expected}")
        return batch


def bytes_moved(domain: Domain, case: Case, questions: Sequence[Question], source: ap.Batch, out: ap.Batch) -> int:
    """What must be read plus what must be written, each byte once."""
    values_read: dict[str, float] = {}
    for question in questions:
        if question.fingerprint not in values_read:
            region, _ = domain.region(question.specimen.sources[0], question.params if case.crops else {})
            params = without_region(domain, question.params) if case.crops else question.params
            share = case.footprint(region.shape, **params) if case.footprint else 1
            first, *others = (each.size for each in question.specimen.sources)
            values_read[question.fingerprint] = region.size * share * (1 + sum(others) / max(first, 1))
    read = sum(values_read[question.fingerprint] for question in questions)
    return round(read * source.dtype.itemsize) + sum(int(sample.nbytes) for sample in out)
