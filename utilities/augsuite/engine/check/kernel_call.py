"""Calls the code under test, and rejects a call that raises, strays outside its output or changes its inputs."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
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
from augsuite.engine.inputs.guarded_buffers import INPUT_GUARD, OUTPUT_GUARD, GuardedBuffer, Placement
from augsuite.engine.inputs.sample_inputs import SampleInputs
from augsuite.engine.outcomes import Outcome
from augsuite.engine.workers.crash_attribution import CrashRecord
from augsuite.errors import IsolationError
from augsuite.implementations import Implementation, PreparedCall, Request, UnsupportedFormat
from augsuite.implementations.contract import CallFailed, WrongInterface
from augsuite.plan.jobs import Variant
from augsuite.references import Array
from augsuite.results import Status
from augsuite.timing.rounds import Call


class CallRejected(Exception):
    """There is no output to look at: the code under test raised, wrote out of bounds, or lacks the variant."""

    def __init__(self, status: Status, reason: str, **details: Any) -> None:
        """`details` are other fields of the outcome."""
        self.outcome = Outcome(status, reason, **details)


class Attempt(NamedTuple):
    outputs: list[Array]  # on the host, with the axes of the plain form; they last until the next reset or attempt
    wall_ms: float
    cpu_ms: float


class StagedBatch:
    """One variant on one batch, laid out in guarded buffers for any implementation to be called on."""

    def __init__(
        self,
        domain: Domain,
        backend: Backend,
        case: Case,
        variant: Variant,
        batch_inputs: Sequence[SampleInputs],
        blank: Callable[[int], Array],
        placement: Placement = Placement.ALIGNED,
        reused: StagedBatch | None = None,
    ) -> None:
        """`blank` gives what a sample's output holds before the call, with the axes of the plain form.

        It lies in the memory of `reused`, where the sizes allow.
        """
        self.placement = placement
        self._spares: list[GuardedBuffer] = [*reused.input_buffers, *reused._outputs] if reused else []
        self.domain, self.backend, self.case, self.variant = domain, backend, case, variant
        self.batch_inputs = batch_inputs

        first_of: dict[str, int] = {}  # a file that is repeated in the batch is converted once
        self._firsts = [first_of.setdefault(each.fingerprint, index) for index, each in enumerate(batch_inputs)]
        self._inputs_are_intact = True
        self._layout = None if case.formats.reduces else variant.output_layout
        self.input_buffers: list[GuardedBuffer] = self.guarded_inputs(batch_inputs)
        self.output = self._guarded(blank, variant.output_depth, self._layout, OUTPUT_GUARD, case.sources.count)
        sources = [buffer.batch for buffer in self.input_buffers]
        self.request = request_for(domain, case, variant, batch_inputs, sources, self.output.batch)
        if placement is Placement.PADDED and variant.input_layout:
            padded = [buffer.strided() for buffer in (*self.input_buffers, self.output)]
            self.request = dataclasses.replace(self.request, padded=padded)
        self._axes = axes = case.subvariant(variant.subvariant).output_axes
        self._outputs: list[GuardedBuffer] = [self.output]
        if self._axes:  # the op's own output is only a step on the way
            self._first = self.request
            self.output = self._guarded(lambda i: blank(i).transpose(axes), variant.output_depth, None, OUTPUT_GUARD)
            self._outputs.append(self.output)
            self.request = dataclasses.replace(self.request, out=self.output.batch)

    def guarded_inputs(self, batch_inputs: Sequence[SampleInputs]) -> list[GuardedBuffer]:
        """Make new buffers for inputs that have the shapes and repeats of the batch's own."""
        depth, layout = self.variant.input_depth, self.variant.input_layout

        def sample(operand: int, index: int) -> Array:
            return depth_conversion.typed_lazily(self.domain, batch_inputs[index].sample.sources[operand], depth)

        operands = (functools.partial(sample, operand) for operand in range(self.case.sources.count))
        return [self._guarded(make, depth, layout, INPUT_GUARD, operand) for operand, make in enumerate(operands)]

    def _guarded(
        self, make: Callable[[int], Array], depth: str, layout: str | None, guard: int, operand: int = 0
    ) -> GuardedBuffer:
        made = {first: self.domain.axes.to_layout(make(first), layout) for first in dict.fromkeys(self._firsts)}
        samples = [made[first] for first in self._firsts]
        diverges, spare = self.case.judge is not None, self._spares.pop(0) if self._spares else None
        dtype = dtype_of(depth)
        return GuardedBuffer(
            self.backend, samples, dtype, layout or None, guard, diverges, self.placement, spare, operand
        )

    def name(self, index: int) -> str:
        return f"sample {index} ({self.batch_inputs[index].sample.name})"

    def reset(self) -> None:
        """Undo all that earlier calls did, so that the next one is checked on its own work."""
        with self.backend.turn():
            inputs = () if self._inputs_are_intact else self.input_buffers
            for buffer in (*inputs, *self._outputs):
                buffer.reset()

    def bind(self, implementation: Implementation) -> PreparedCall:
        with self.backend.turn(), self.foreign_code():
            return self._bind_with_transpose(implementation) if self._axes else implementation.bind(self.request)

    def _bind_with_transpose(self, implementation: Implementation) -> PreparedCall:
        if not implementation.has(op := f"{self.domain.name}_transpose"):
            raise UnsupportedFormat(f"{implementation.name} has no {op}")
        first, step = implementation.bind(self._first), self._first.out
        params, rois = [{"perm": self._axes}] * len(step), [()] * len(step)
        case = next(each for each in self.domain.cases if each.name == "transpose")
        second = implementation.bind(Request(op, [step], params, rois, self.request.out, case=case))

        def both() -> object:
            if first.collect(first.ways[-1]()) is not step:
                raise NotImplementedError("a result can be transposed only if it is written to `out`")
            return second.ways[-1]()

        return dataclasses.replace(first, ways=[both], collect=second.collect)

    def first_attempt(self, implementation: Implementation, as_baseline: bool = False) -> tuple[PreparedCall, Attempt]:
        """Bind and call once. The times include compiling, for which augprim does not hold up the device."""
        wall, cpu = time.perf_counter(), time.process_time()
        if self.backend.is_shared and implementation.name == "augprim":
            # Whatever goes wrong without the launches either is their lack, or goes wrong again with them.
            with contextlib.suppress(Exception), debug.intercepted(lambda name, launch: None):
                implementation.bind(self._first if self._axes else self.request).ways[0]()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        with self.backend.turn():
            if as_baseline:
                self.reset()
            prepared = self.bind(implementation)
            if as_baseline and prepared.unfit:
                raise CallRejected(Status.FAILED, prepared.unfit)
            attempt = self.attempt(prepared)
        return prepared, Attempt(attempt.outputs, attempt.wall_ms + wall * 1e3, attempt.cpu_ms + cpu * 1e3)

    def attempt(self, prepared: PreparedCall, call: Call | None = None) -> Attempt:
        """Call it once, by default the first way. Raises CallRejected if it touches more than a well-formed result."""
        call = call or prepared.ways[0]
        with self.backend.turn():
            with self.foreign_code():
                wall, cpu = time.perf_counter(), time.process_time()
                returned = call()
                self.backend.wait()
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
                result = prepared.collect(returned)
                self.backend.wait()
            self.reject_stray_writes()
            self._reject_changed_inputs()
            self._inputs_are_intact = True
            if changed := prepared.changed():
                raise CallRejected(Status.FAILED, f"it changed its parameter {changed}")
            if result is self.request.out:
                # A launch that CUDA turns down leaves the context sound, so if unchecked it shows in no other way.
                if self.backend.launches and any(map(math.prod, result.shape)) and self.output.is_untouched():
                    raise CallRejected(Status.CRASHED, "it wrote nothing at all, as when a launch fails")
            else:
                self.store(result)
            return Attempt(self.outputs(), wall * 1e3, cpu * 1e3)

    def outputs(self) -> list[Array]:
        """Return what the output holds now, as in `Attempt`."""
        outputs = self.output.samples(self.output.download())
        plain = {id(output): self._with_plain_axes(output) for output in outputs}
        return [plain[id(output)] for output in outputs]

    def store(self, result: Any) -> None:
        """Copy a result that is not `out` there. Raises CallRejected unless it has the right form."""
        try:
            batch = self._well_formed(result)
        except (TypeError, ValueError) as error:
            raise CallRejected(Status.FAILED, f"it returned the wrong thing: {error}") from None
        for target, source in zip(self.request.out, batch, strict=True):
            target[...] = source
        self.backend.wait()

    def unwritten(self, prepared: PreparedCall) -> str:
        """Say which values a call leaves as they were, or "". The last call's result is lost."""
        with self.backend.turn():
            kept: list[Any] = [True] * len(self.batch_inputs)
            # A value may be right to equal one fill, but not two. A NaN's bits may survive arithmetic, so the second
            # fill of a float has another exponent.
            dtype = self.request.out.dtype
            unsigned = f"u{dtype.itemsize}"
            for flip in (0, 1 << 8 * dtype.itemsize - 2 if dtype.kind == "f" else 1):
                self.reset()
                for sample in self.output.views:
                    bits = sample.view(unsigned)
                    bits ^= flip
                fills = [output.view(unsigned).copy() for output in self.outputs()]
                outputs = [output.view(unsigned) for output in self.attempt(prepared).outputs]
                kept = [so_far & (fill == output) for so_far, fill, output in zip(kept, fills, outputs, strict=True)]
        for index, mask in enumerate(kept):
            if count := np.count_nonzero(mask):
                return f"{count} values of {self.name(index)} are never written"
        return ""

    def _with_plain_axes(self, output: Array) -> Array:
        output = self.domain.axes.from_layout(output, self._layout)
        return output.transpose(np.argsort(self._axes)) if self._axes else output

    @contextlib.contextmanager
    def foreign_code(self) -> Iterator[None]:
        """Keep the errors of the code under test apart from our own."""
        self._inputs_are_intact = False
        try:
            with CrashRecord.in_kernel():
                yield
        except (CallRejected, IsolationError):  # the first from such a block within this one
            raise
        except NotImplementedError as error:
            reason, always = str(error) or "not implemented", isinstance(error, UnsupportedFormat)
            raise CallRejected(Status.SKIPPED, reason, is_declined=True, closes_row=always) from None
        except WrongInterface as error:
            raise CallRejected(Status.FAILED, str(error), closes_row=True) from None
        except CallFailed as error:
            raise CallRejected(Status.CRASHED, str(error), tainted=not self._device_works()) from None
        except (Exception, SystemExit) as error:  # without workers, sys.exit(0) would end the run as a success
            frame = traceback.extract_tb(error.__traceback__)[-1]
            reason = f"it raised {type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
            raise CallRejected(Status.CRASHED, reason, tainted=not self._device_works()) from None

    def _device_works(self) -> bool:
        """After a kernel has faulted, a CUDA context fails every later call."""
        try:
            self.backend.wait()
        except RuntimeError:
            return False
        return True

    def reject_stray_writes(self, how: str = "it wrote") -> None:
        """Raises CallRejected if a guard has changed since the last reset."""
        for what, batches in (("output", self._outputs), ("input", self.input_buffers)):
            for index, where in filter(None, (buffer.stray_write() for buffer in batches)):
                raise CallRejected(
                    Status.FAILED, f"{how} outside the {what} of {self.name(index)}, {where}", tainted=True
                )

    def _reject_changed_inputs(self) -> None:
        for buffer in self.input_buffers:
            if not buffer.is_untouched():
                changed = buffer.first_changed(buffer.download())
                assert changed is not None
                raise CallRejected(Status.FAILED, f"it changed the input of {self.name(changed)}")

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


def request_for(
    domain: Domain, case: Case, variant: Variant, batch: Sequence[SampleInputs], sources: list[ap.Batch], out: ap.Batch
) -> Request:
    distinct = {inputs.fingerprint: inputs.params for inputs in batch}
    stored = {key: depth_conversion.stored_params(domain, case, own, variant.depths) for key, own in distinct.items()}
    params, rois = [stored[inputs.fingerprint] for inputs in batch], [inputs.roi for inputs in batch]
    defaults = {"rpp_compat": False, **case.optional}
    used = [
        name for name, usual in defaults.items() if not all(np.array_equal(p.get(name, usual), usual) for p in params)
    ]
    params = [{name: value for name, value in own.items() if name in used or name not in defaults} for own in params]
    implied = ("layout", "dtype") if case.formats.reduces else case.formats.implied
    return Request(f"{domain.name}_{case.name}", sources, params, rois, out, implied, case.storage.tables, used, case)


def bytes_moved(
    domain: Domain, case: Case, batch_inputs: Sequence[SampleInputs], source: ap.Batch, out: ap.Batch
) -> int:
    """Count what must be read plus what must be written, each byte once."""
    values_read: dict[str, float] = {}
    for inputs in batch_inputs:
        if inputs.fingerprint not in values_read:
            region, _ = domain.axes.region(inputs.sample.sources[0], inputs.roi)
            share = case.footprint(region.shape, **inputs.params) if case.footprint else 1
            first, *others = (each.size for each in inputs.sample.sources)
            values_read[inputs.fingerprint] = region.size * share * (1 + sum(others) / max(first, 1))
    read = sum(values_read[inputs.fingerprint] for inputs in batch_inputs)
    return round(read * source.dtype.itemsize) + sum(int(sample.nbytes) for sample in out)
