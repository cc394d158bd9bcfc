"""One sample's inputs and parameters: all that a right answer depends on."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from augsuite.cases import Case, Operands, Params, PerSample, Sample, Shape, Unsuitable
from augsuite.domains import Domain
from augsuite.errors import Unreadable, UsageError
from augsuite.references import Array


class Specimen(NamedTuple):
    """One sample's inputs."""

    number: int
    name: str  # for messages
    sources: tuple[Array, ...]  # in plain form
    digests: tuple[str, ...] = ()
    path: Path | None = None  # None for a sample of our own making
    shape_read: Shape = ()  # of the file's sample, before the case made its input from it
    remark: str = ""  # on its second input


@dataclass(frozen=True)
class Question:
    specimen: Specimen
    params: Params  # in plain values
    fingerprint: str  # of all that the answer depends on, as JSON: questions that share it share their answer
    needs: Params = field(default_factory=dict)  # what `Case.needs` names


class UnsuitableSample(Unsuitable):
    def __init__(self, specimen: Specimen, reason: Exception) -> None:
        super().__init__(f"{specimen.name} ({reason})")
        self.number = specimen.number


class UnreadableSample(Unreadable):
    def __init__(self, sample: Path, error: Unreadable) -> None:
        """`sample` is an item's path, which may name a part of the file."""
        super().__init__(error.path, error.cause)
        self.sample = sample


def ask(
    domain: Domain, case: Case, specimens: Sequence[Specimen], params: Sequence[Params], pair: tuple[str, str]
) -> list[Question]:
    """Work out each sample's `params` in their order, but for the one that selects the region, which comes first."""

    def work_out(place: int, sample: Sample, names: Sequence[str]) -> Sample:
        known = dict(sample.params)
        sample = sample._replace(params=known)
        try:
            for name in names:
                value = params[place][name]
                known[name] = value.value(sample) if isinstance(value, PerSample) else value
        except Unsuitable as reason:
            raise UnsuitableSample(specimens[place], reason) from None
        return sample

    samples, regions = [], []
    for place, specimen in enumerate(specimens):
        whole = specimen.sources[0]
        sample = Sample(specimen.number, whole.shape, whole.shape, (0,) * whole.ndim, place=place, depths=pair)
        sample = sample._replace(path=specimen.path)
        sample = work_out(place, sample, [name for name in params[place] if name == domain.region_parameter])
        try:
            region, origin = region_of(domain, case, whole, sample.params)
        except Unsuitable as reason:
            raise UnsuitableSample(specimen, reason) from None
        except ValueError as error:
            raise refusal(case, specimen, error) from None
        regions.append(region)
        samples.append(sample._replace(region=region.shape, origin=origin))

    shapes = tuple(region.shape for region in regions)
    whole_batch = []
    if "batch" in case.needs:
        whole_batch = [_hash(repr([(s.digests, t.origin, t.region) for s, t in zip(specimens, samples, strict=True)]))]
    questions: list[Question] = []
    first_of: dict[tuple[int, int], int] = {}
    for place, (specimen, sample) in enumerate(zip(specimens, samples, strict=True)):
        # A parameter can be as large as the sample, so those of a repeat are not worked out again.
        first = first_of.setdefault((id(specimen), id(params[place])), place)
        if first != place and "place" not in case.needs:
            questions.append(questions[first])
            continue
        names = [name for name in params[place] if name != domain.region_parameter]
        resolved = work_out(place, sample._replace(batch=shapes), names).params
        facts: dict[str, Any] = {"inputs": [*specimen.digests, *whole_batch], "params": resolved}
        # A golden that was made in another setting is no fault of anyone's: it only does not apply.
        setting = {"place": place, "batch": [other.number for other in specimens], "depths": pair}
        if used := {name: value for name, value in setting.items() if name in needs_of(case)}:
            facts["setting"] = used
        offered = {"origin": sample.origin, "place": place, "batch": regions, "depths": pair}
        needs: Params = {name: offered[name] for name in case.needs}
        questions.append(Question(specimen, resolved, json.dumps(facts, sort_keys=True, default=digest), needs))
    return questions


def needs_of(case: Case) -> Sequence[str]:
    return (*case.needs, "depths") if case.raw else case.needs


def reading_of(domain: Domain, case: Case, layout: str) -> str:
    converts = case.source and len({source for source, _ in case.layouts or domain.layouts}) == 1
    return domain.reading(domain.layouts[0][0] if converts else layout)


def made_for(case: Case, specimen: Specimen) -> Specimen:
    """The specimen as the case's op takes it."""
    if case.source is None:
        return specimen
    try:
        sources = tuple(map(case.source, specimen.sources))
    except Unsuitable as reason:
        raise UnsuitableSample(specimen, reason) from None
    return specimen._replace(sources=sources, digests=tuple(map(digest, sources)))


def with_operands(specimens: Sequence[Specimen], operands: Operands | None) -> Sequence[Specimen]:
    if operands is None:
        return specimens
    made = {}
    for number, specimen in {specimen.number: specimen for specimen in specimens}.items():
        sources = operands(specimen.sources[0])
        made[number] = specimen._replace(sources=sources, digests=tuple(map(digest, sources)))
    return [made[specimen.number] for specimen in specimens]


def digest(array: Array) -> str:
    return _hash(f"{array.dtype.str}{array.shape}", np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def without_region(domain: Domain, params: Params) -> dict[str, Any]:
    return {name: value for name, value in params.items() if name != domain.region_parameter}


def region_of(domain: Domain, case: Case, sample: Array, params: Params) -> tuple[Array, Shape]:
    region, origin = domain.region(sample, params if case.crops else {})
    if case.cut and domain.region_parameter in params:
        region = case.cut(sample, params[domain.region_parameter])
    return region, origin


def refusal(case: Case, specimen: Specimen, error: Exception) -> Exception:
    """A user's file may be at fault. A sample of our own making cannot be."""
    if specimen.path and isinstance(error, ValueError):
        return UnsuitableSample(specimen, error)
    kind = UsageError if specimen.path else RuntimeError
    return kind(f"{case.name} cannot take {specimen.path or specimen.name}: {error}")


def _hash(text: str, content: bytes | memoryview = b"") -> str:
    state = hashlib.sha256(text.encode())
    state.update(content)
    return state.hexdigest()[:16]
