"""One sample's inputs and parameters, and the reference's answer to them."""

from __future__ import annotations

import functools
import hashlib
import inspect
import json
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from augsuite.cases import Case, Operands, Params, PerSample, Sample, Shape, Unsuitable
from augsuite.domains import Domain
from augsuite.engine import depths
from augsuite.errors import Unreadable, UsageError
from augsuite.jobs import Item, Settings
from augsuite.references import Answer, Array

_T = TypeVar("_T")
_DECODINGS = 4  # of one sample: two inputs, in two readings each


class Cache(Generic[_T]):
    """Keeps the most recently used values whose sizes fit in a capacity, and no more than `most` of them."""

    def __init__(self, capacity: int, size: Callable[[_T], int], most: float = math.inf) -> None:
        self._most = most
        self._room = capacity
        self._size = size
        self._values: dict[Hashable, _T] = {}

    def get(self, key: Hashable, make: Callable[[], _T]) -> _T:
        if key in self._values:
            value = self._values[key] = self._values.pop(key)
            return value
        value = self._values[key] = make()
        self._room -= self._size(value)
        while (self._room < 0 or len(self._values) > self._most) and len(self._values) > 1:
            self._room += self._size(self._values.pop(next(iter(self._values))))
        return value

    def clear(self) -> None:
        self._room += sum(map(self._size, self._values.values()))
        self._values.clear()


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
            region, origin = _region(domain, case, whole, sample.params)
        except Unsuitable as reason:
            raise UnsuitableSample(specimen, reason) from None
        except ValueError as error:
            raise _refusal(case, specimen, error) from None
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


class Examiner:
    """Reads specimens and answers questions, decoding each file and running each reference once."""

    def __init__(self, domain: Domain, decoder: str, cache_bytes: int = Settings.cache_bytes, stretch: int = 1) -> None:
        self._domain = domain
        self._decoder = decoder
        self._samples: Cache[tuple[Array, str]] = Cache(
            cache_bytes, lambda entry: entry[0].nbytes, _DECODINGS * stretch
        )
        self._answers: Cache[Answer] = Cache(1 << 29, lambda answer: answer.nbytes)

    def forget_answers(self) -> None:
        self._answers.clear()

    def specimens(self, case: Case, items: Sequence[Item], reading: str) -> list[Specimen]:
        made: dict[int, Specimen] = {}
        for item in items:
            if item.number not in made:
                made[item.number] = made_for(case, self._specimen(item, reading, case.inputs))
        return [made[item.number] for item in items]

    def answer(self, case: Case, question: Question, pair: tuple[str, str]) -> Answer:
        """Neither rounded nor clamped. In plain values, or for a raw case in stored ones."""
        domain, reference = self._domain, case.reference
        assert reference is not None

        def seen(region: Array) -> Array:
            return depths.as_seen(domain, case, region, pair[0])

        def compute() -> Answer:
            params = depths.stored_params(domain, case, question.params, pair) if case.raw else question.params
            keywords = {name: value for name, value in question.needs.items() if name in _keywords(reference)}
            if "batch" in keywords:
                keywords["batch"] = _Mapped(seen, keywords["batch"])
            regions = (seen(_region(domain, case, source, question.params)[0]) for source in question.specimen.sources)
            try:
                result = reference(*regions, **(without_region(domain, params) if case.crops else params), **keywords)
            except (ValueError, TypeError) as error:
                raise _refusal(case, question.specimen, error) from error
            return result if isinstance(result, Answer) else Answer(np.asarray(result))

        rounded_to = pair[0] if domain.rounds_input(pair[0]) else None
        return self._answers.get((case.number, question.fingerprint, rounded_to), compute)

    def _specimen(self, item: Item, reading: str, inputs: int) -> Specimen:
        named = Specimen(item.number, item.name or item.path.name, (), path=item.path)
        try:
            first, first_digest = self._read(item.path, reading)
        except Unsuitable as reason:
            raise UnsuitableSample(named, reason) from None
        alone = named._replace(sources=(first,), digests=(first_digest,), shape_read=first.shape)
        if inputs == 1:
            return alone
        remark = ""
        if item.second_path is None:
            second, second_digest = first[::-1], f"{first_digest} reversed"
        else:
            second, second_digest = self._read(item.second_path, reading)
            if second.shape != first.shape:
                second, second_digest = _scaled(second, first.shape), f"{second_digest} scaled"
                remark = f"its second input, {item.second_path.name}, is scaled to its size"
        return alone._replace(sources=(first, second), digests=(first_digest, second_digest), remark=remark)

    def _read(self, path: Path, reading: str) -> tuple[Array, str]:
        def decode() -> tuple[Array, str]:
            try:
                sample = self._domain.read(path, reading, self._decoder)
            except Unreadable as error:
                raise UnreadableSample(path, error) from None
            return sample, digest(sample)

        return self._samples.get((path, reading), decode)


def _scaled(sample: Array, shape: Shape) -> Array:
    """By the nearest value, in whole numbers, so that a golden's input is the same on every machine."""
    for axis, (old, new) in enumerate(zip(sample.shape, shape, strict=True)):
        sample = sample.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
    return sample


def without_region(domain: Domain, params: Params) -> dict[str, Any]:
    return {name: value for name, value in params.items() if name != domain.region_parameter}


def _region(domain: Domain, case: Case, sample: Array, params: Params) -> tuple[Array, Shape]:
    region, origin = domain.region(sample, params if case.crops else {})
    if case.cut and domain.region_parameter in params:
        region = case.cut(sample, params[domain.region_parameter])
    return region, origin


class _Mapped(Sequence[Array]):
    """Converts a sample when it is asked for: a large batch would not fit in memory as float64."""

    def __init__(self, convert: Callable[[Array], Array], samples: Sequence[Array]) -> None:
        self._convert = convert
        self._samples = samples

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: Any) -> Any:
        return self._convert(self._samples[int(index)])


@functools.cache
def _keywords(function: Callable[..., Any]) -> Sequence[str]:
    return tuple(inspect.signature(function).parameters)


def _refusal(case: Case, specimen: Specimen, error: Exception) -> Exception:
    """A user's file may be at fault. A sample of our own making cannot be."""
    if specimen.path and isinstance(error, ValueError):
        return UnsuitableSample(specimen, error)
    kind = UsageError if specimen.path else RuntimeError
    return kind(f"{case.name} cannot take {specimen.path or specimen.name}: {error}")


def _hash(text: str, content: bytes | memoryview = b"") -> str:
    state = hashlib.sha256(text.encode())
    state.update(content)
    return state.hexdigest()[:16]
