"""One variant on one batch, laid out in memory and ready for any implementation to try."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import augprim as ap
from augsuite.backends import Backend
from augsuite.cases import Case
from augsuite.domains import Domain
from augsuite.engine import compare
from augsuite.engine.fences import INPUT_GUARD, OUTPUT_GUARD, Fenced
from augsuite.engine.questions import Question, dtype_of
from augsuite.implementations import Request
from augsuite.jobs import Variant
from augsuite.references import Answer, Array

# A peer with other maths must still be doing the same job: half its values lie within this share of the range.
_RESEMBLANCE = 0.02


@dataclass(frozen=True)
class Finding:
    fault: str = ""  # empty if all is well
    max_error: float | None = None
    resembles: bool = False  # only its values are off, and not by much
    tainted: bool = False
    outputs: Sequence[Array] = ()  # on the host, with the axes of the plain form


class Trial:
    def __init__(
        self,
        domain: Domain,
        backend: Backend,
        case: Case,
        variant: Variant,
        questions: Sequence[Question],
        answers: Sequence[Answer],
    ) -> None:
        self._domain, self._case, self._variant = domain, case, variant
        self._questions, self._answers = questions, answers
        self._tolerance = case.subvariant(variant.subvariant).tolerance or case.tolerance

        self._inputs = []
        distinct = {question.fingerprint: question for question in questions}
        for operand in range(case.inputs):
            stored = {key: domain.to_depth(q.sources[operand], variant.input_depth) for key, q in distinct.items()}
            samples = [domain.to_layout(stored[question.fingerprint], variant.input_layout) for question in questions]
            self._inputs.append(
                Fenced(backend, samples, dtype_of(variant.input_depth), variant.input_layout, INPUT_GUARD)
            )
        dtype = dtype_of(variant.output_depth)
        poison = {key: compare.poison(values, dtype) for key, values in {id(a): a.values for a in answers}.items()}
        poisoned = [domain.to_layout(poison[id(answer)], variant.output_layout) for answer in answers]
        self._output = Fenced(backend, poisoned, dtype, variant.output_layout, OUTPUT_GUARD)

        sources, params = [fenced.batch for fenced in self._inputs], [question.params for question in questions]
        self.request = Request(f"{domain.name}_{case.name}", sources, params, self._output.batch)

    def reset(self) -> None:
        """Undo all that earlier calls did, so that the next one is judged on its own work."""
        for fenced in (*self._inputs, self._output):
            fenced.reset()

    def inspect(self, result: Any) -> Finding:
        """Judge what a call returned, and what it did to the memory around it."""
        contents = self._output.download()
        if trespass := self._trespass(contents):
            return trespass
        if result is self.request.out:
            outputs = self._output.samples(contents)
        else:
            try:
                outputs = self._fetch(result)
            except (TypeError, ValueError) as error:
                return Finding(f"it returned the wrong thing: {error}")
        plain = [self._domain.from_layout(output, self._variant.output_layout) for output in outputs]
        return dataclasses.replace(self._compare(plain), outputs=plain)

    def bytes_moved(self) -> int:
        """What must be read plus what must be written, each byte once."""
        values_read: dict[str, float] = {}
        for question in self._questions:
            if question.fingerprint not in values_read:
                region, params = self._domain.region(question.sources[0], question.params)
                share = self._case.footprint(region.shape, **params) if self._case.footprint else 1
                values_read[question.fingerprint] = region.size * share * self._case.inputs
        read = sum(values_read[question.fingerprint] for question in self._questions)
        written = sum(answer.values.size for answer in self._answers)
        return round(read * self.request.sources[0].dtype.itemsize) + written * self.request.out.dtype.itemsize

    def _name(self, index: int) -> str:
        return f"sample {index} ({self._questions[index].item.path.name})"

    def _trespass(self, output: Array) -> Finding | None:
        if breach := self._output.breach(output):
            return Finding(f"it wrote outside the output of {self._name(breach[0])}, {breach[1]}", tainted=True)
        for fenced in self._inputs:
            contents = fenced.download()
            if breach := fenced.breach(contents):
                return Finding(f"it wrote outside the input of {self._name(breach[0])}, {breach[1]}", tainted=True)
            if (changed := fenced.first_changed(contents)) is not None:
                return Finding(f"it changed the input of {self._name(changed)}")
        return None

    def _fetch(self, result: Any) -> list[Array]:
        """A result that is not `out`, on the host, provided that it has the right form."""
        out = self.request.out
        batch = ap.as_batch(result)
        for what, got, expected in (
            ("device", batch.device, out.device),
            ("dtype", batch.dtype, out.dtype),
            ("layout", batch.layout or out.layout, out.layout),
            ("number of samples", len(batch), len(out)),
            *((f"shape of {self._name(i)}", *pair) for i, pair in enumerate(zip(batch.shape, out.shape, strict=False))),
        ):
            if got != expected:
                raise ValueError(f"the {what} is {got}, not {expected}")
        return list(batch.cpu())

    def _compare(self, outputs: Sequence[Array]) -> Finding:
        first_fault, matching, largest, resembles = "", len(outputs), 0.0, True
        judged: dict[int, tuple[Array, bool]] = {}  # a file that is repeated in the batch is compared once
        for index, (got, answer) in enumerate(zip(outputs, self._answers, strict=True)):
            if (earlier := judged.get(id(answer))) and np.array_equal(got, earlier[0]):
                matching -= not earlier[1]
                continue
            limit = self._tolerance.limit(self._variant.output_depth, self._questions[index].sources[0].shape, self._questions[index].params)
            error = compare.errors(got, answer)
            worst = float(error.max(initial=0))
            largest = max(largest, worst)
            judged[id(answer)] = got, worst <= limit
            if worst <= limit:
                continue
            matching -= 1
            if not first_fault:
                first_fault = f"{self._name(index)}, {compare.describe(got, answer, error, limit, self._domain.axes)}"
            near = _RESEMBLANCE * (float(answer.values.max()) - float(answer.values.min()))
            resembles &= math.isfinite(worst) and 2 * int(np.count_nonzero(error <= max(near, limit))) >= error.size
        max_error = largest if math.isfinite(largest) else None
        if not first_fault:
            return Finding(max_error=max_error)
        tally = f"{matching}/{len(outputs)} outputs are matching with reference outputs"
        return Finding(f"{tally}; {first_fault}", max_error, resembles)
