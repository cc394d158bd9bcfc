"""Works out each sample's parameters and ROI: with its arrays, all that a right answer depends on."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from augsuite.cases import Case, Floats, Operands, Params, PerSample, Roi, SampleInfo, Shape, Unsuitable
from augsuite.domains import Domain
from augsuite.errors import Undefined, Unreadable, UsageError
from augsuite.references import Array


class Sample(NamedTuple):
    """The arrays that an op takes for one file or trial."""

    number: int
    name: str  # for messages
    sources: tuple[Array, ...]  # in plain form
    digests: tuple[str, ...] = ()
    path: Path | None = None  # None for a sample of our own making
    shape_read: Shape = ()  # of the file's sample, before the case made its input from it
    remark: str = ""  # on its second input
    made_from: tuple[Array, ...] = ()  # the arrays that the case made `sources` from, if it did


@dataclass(frozen=True)
class SampleInputs:
    sample: Sample
    params: Params  # in plain values
    roi: Roi
    fingerprint: str  # of all that the answer depends on, as JSON: inputs that share it share their answer
    needs: Params = field(default_factory=dict)  # what `Case.needs` names
    row: Params = field(default_factory=dict)  # that `params` and `roi` were worked out from

    @property
    def keywords(self) -> Params:
        """The parameters with the ROI among them, as a row of a case table gives them."""
        return {"roi": self.roi, **self.params} if self.roi else self.params


class UnsuitableSample(Unsuitable):
    def __init__(self, sample: Sample, reason: Exception) -> None:
        super().__init__(f"{sample.name} ({reason})")
        self.number = sample.number


class UnreadableSample(Unreadable):
    def __init__(self, sample: Path, error: Unreadable) -> None:
        """`sample` is an item's path, which may name a part of the file."""
        super().__init__(error.path, error.cause)
        self.sample = sample


def resolve_inputs(
    domain: Domain, case: Case, samples: Sequence[Sample], params: Sequence[Params], depths: tuple[str, str]
) -> list[SampleInputs]:
    """Work out each sample's `params` in their order, but for `roi`, which comes first."""

    def work_out(info: SampleInfo, names: Iterable[str]) -> SampleInfo:
        known = dict(info.params)
        info = info._replace(params=known)
        try:
            for name in names:
                value = params[info.place][name]
                known[name] = value.value(info) if isinstance(value, PerSample) else value
        except Unsuitable as reason:
            raise UnsuitableSample(samples[info.place], reason) from None
        return info

    infos, regions, rois = [], [], []
    for place, sample in enumerate(samples):
        whole = sample.sources[0]
        info = SampleInfo(
            sample.number, whole.shape, whole.shape, (0,) * whole.ndim, {}, place, (), depths, sample.path
        )
        info = work_out(info, params[place].keys() & {"roi"})
        rois.append(info.params.get("roi", ()) if case.sources.crops else ())
        try:
            region, origin = region_of(domain, case, whole, rois[place])
        except Unsuitable as reason:
            raise UnsuitableSample(sample, reason) from None
        except ValueError as error:
            raise unusable(case, sample, error) from None
        regions.append(region)
        infos.append(info._replace(region=region.shape, origin=origin))

    shapes = tuple(region.shape for region in regions)
    whole_batch = []
    if "batch" in case.needs:
        whole_batch = [_hash(repr([(s.digests, i.origin, i.region) for s, i in zip(samples, infos, strict=True)]))]
    batch_inputs: list[SampleInputs] = []
    first_of: dict[tuple[int, int], int] = {}
    for place, (sample, info, roi) in enumerate(zip(samples, infos, rois, strict=True)):
        # A parameter can be as large as the sample, so those of a repeat are not worked out again.
        first = first_of.setdefault((id(sample), id(params[place])), place)
        if first != place and "place" not in case.needs:
            batch_inputs.append(batch_inputs[first])
            continue
        resolved = work_out(info._replace(batch=shapes), (name for name in params[place] if name != "roi")).params
        facts: dict[str, Any] = {"inputs": [*sample.digests, *whole_batch], "params": resolved}
        # A golden that was made in another setting is no fault of anyone's: it only does not apply.
        setting = {"place": place, "batch": [other.number for other in samples], "depths": depths}
        if used := {name: value for name, value in setting.items() if name in needs_of(case)}:
            facts["setting"] = used
        offered = {"origin": info.origin, "place": place, "batch": regions, "depths": depths}
        needs: Params = {name: offered[name] for name in case.needs}
        rest = {name: value for name, value in resolved.items() if not (roi and name == "roi")}
        fingerprint = json.dumps(facts, sort_keys=True, default=digest)
        batch_inputs.append(SampleInputs(sample, rest, roi, fingerprint, needs, params[place]))
    return batch_inputs


def needs_of(case: Case) -> Sequence[str]:
    return (*case.needs, "depths") if case.storage.raw else case.needs


def read_mode_of(domain: Domain, case: Case, layout: str, depth: str = "") -> str:
    depth = "" if case.edges.floats is Floats.LEVELS else depth  # no depth then gets values between them
    converts = case.sources.make and len({source for source, _ in domain.layouts_of(case)}) == 1
    return domain.read_mode(domain.layouts[0][0] if converts else layout, depth)


def made_for(case: Case, sample: Sample, operands: Operands | None) -> Sample:
    """Return the sample as the case's op takes it."""
    try:
        sources = tuple(map(case.sources.make, sample.sources)) if case.sources.make else sample.sources
    except Unsuitable as reason:
        raise UnsuitableSample(sample, reason) from None
    sources = operands(sources[0]) if operands else sources
    if sources is sample.sources:
        return sample
    return sample._replace(sources=sources, digests=tuple(map(digest, sources)), made_from=sample.sources)


def digest(array: Array) -> str:
    return _hash(f"{array.dtype.str}{array.shape}", np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def region_of(domain: Domain, case: Case, source: Array, roi: Roi) -> tuple[Array, Shape]:
    region, origin = domain.axes.region(source, roi)
    return case.sources.cut(source, roi) if case.sources.cut and roi else region, origin


def unusable(case: Case, sample: Sample, error: Exception) -> Exception:
    """Return the error to raise. A user's file may be at fault, but a sample of our own making cannot be."""
    if sample.path and isinstance(error, ValueError):
        return UnsuitableSample(sample, error)
    if isinstance(error, Undefined):
        return Undefined(str(error))
    kind = UsageError if sample.path else RuntimeError
    return kind(f"{case.name} cannot take {sample.path or sample.name}: {error}")


def _hash(text: str, content: bytes | memoryview = b"") -> str:
    state = hashlib.sha256(text.encode())
    state.update(content)
    return state.hexdigest()[:16]
