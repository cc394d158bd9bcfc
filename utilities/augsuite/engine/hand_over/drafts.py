"""A call as it is being shrunk, and the steps that keep it legal. Parameters are worked out again from the row."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from augsuite.cases import Case, Params, PerSample, Roi, Shape, Unsuitable
from augsuite.domains import Domain
from augsuite.engine.check.check_call import BatchCall
from augsuite.engine.inputs.sample_inputs import Sample, SampleInputs, digest, made_for, resolve_inputs
from augsuite.references import Array


@dataclass(frozen=True, eq=False)
class DraftSample:
    sample: Sample
    row: Params

    @property
    def arrays(self) -> tuple[Array, ...]:
        """Those that a step changes. Two operands of one shape are changed as they are, so that their pairs stay."""
        made, given = self.sample.sources, self.sample.made_from
        return made if not given or (len(made) == 2 and made[0].shape == made[1].shape == given[0].shape) else given

    @property
    def shape(self) -> Shape:
        return self.arrays[0].shape


@dataclass(frozen=True, eq=False)
class Draft:
    domain: Domain
    case: Case
    how: BatchCall  # all but its inputs
    samples: Sequence[DraftSample]
    given: Params  # the parameters of the command line, if the call has them

    @classmethod
    def of(cls, domain: Domain, case: Case, call: BatchCall, given: Params) -> Draft:
        samples = [DraftSample(each.sample, each.row) for each in call.inputs]
        return cls(domain, case, dataclasses.replace(call, inputs=()), samples, given)

    def call(self) -> BatchCall:
        """Raises Unsuitable, or whatever else a parameter makes of a sample that it cannot take."""
        samples, rows = [each.sample for each in self.samples], [each.row for each in self.samples]
        inputs: list[SampleInputs] = resolve_inputs(self.domain, self.case, samples, rows, self.how.variant.depths)
        return dataclasses.replace(self.how, inputs=inputs)

    @property
    def size(self) -> int:
        return sum(source.size for each in self.samples for source in each.sample.sources)

    @property
    def usual(self) -> Params:
        """The row's own parameters."""
        return self.case.subvariant(self.how.variant.subvariant).over(self.case.params)

    @property
    def axes(self) -> list[int]:
        """Those that may be cut: all but a picture's or a volume's channels."""
        rank = max(len(each.shape) for each in self.samples)
        return [axis for axis in range(rank) if self.domain.axes.names[axis] != "channel"]

    @property
    def is_pinned(self) -> bool:
        """Whether it has a box, a table or the like from the command line, which no smaller sample need suit."""
        row = self.samples[0].row
        return any(
            name != "roi" and row.get(name) is value and isinstance(value, tuple | list)
            for name, value in self.given.items()
        )

    def called(self, **how: object) -> Draft:
        return dataclasses.replace(self, how=dataclasses.replace(self.how, **how))  # type: ignore[arg-type]

    def keeping(self, places: Sequence[int]) -> Draft:
        return dataclasses.replace(self, samples=[self.samples[n] for n in places if n < len(self.samples)])

    def changed(self, change: Callable[[DraftSample], DraftSample], place: int | None = None) -> Draft:
        """Change the sample at `place`, or all."""
        samples = [change(each) if place in (None, n) else each for n, each in enumerate(self.samples)]
        return dataclasses.replace(self, samples=samples)

    def cut(self, each: DraftSample, axes: Sequence[int], length: int, from_end: bool = False) -> DraftSample:
        """Keep at most so many values of these axes. Raises Unsuitable."""
        box = [slice(0, side) for side in each.shape]
        for axis, side in enumerate(each.shape):
            if axis in axes and side > length:
                box[axis] = slice(side - length, side) if from_end else slice(0, length)
        return self._boxed(each, box)

    def cut_to_roi(self, each: DraftSample) -> DraftSample:
        """Keep only the region, so that the sample needs no ROI. Raises Unsuitable."""
        sources = self.case.sources
        if "roi" not in each.row or not sources.crops or sources.cut:
            return each
        roi = self.call().inputs[self.samples.index(each)].roi
        region, origin = self.domain.axes.region(each.arrays[0], roi)
        box = [slice(start, start + side) for start, side in zip(origin, region.shape, strict=True)]
        return self._boxed(DraftSample(each.sample, {**each.row, "roi": roi}), box)

    def without_roi(self, each: DraftSample) -> DraftSample:
        """Work on the whole sample. A row that has a ROI of its own is always given one."""
        if "roi" not in each.row:
            return each
        row = {name: value for name, value in each.row.items() if name != "roi"}
        if "roi" in self.usual:
            if not self.case.sources.crops:
                return each
            row["roi"] = (*[0] * len(self.axes), *(each.shape[axis] for axis in self.axes[::-1]))
        return DraftSample(each.sample, row)

    def with_usual(self, each: DraftSample, but: str = "") -> DraftSample:
        """Give it the row's own parameters, but for one and its ROI."""
        row = {**self.usual, **{name: each.row[name] for name in ("roi", but) if name in each.row}}
        is_same = row.keys() == each.row.keys() and all(row[name] is each.row[name] for name in row)
        return each if is_same else DraftSample(each.sample, row)

    def filled(self, each: DraftSample, values: Callable[[int], Array]) -> DraftSample:
        """Replace its values by those that `values` gives for their number."""
        own = (values(array.size + n)[n:] for n, array in enumerate(each.arrays))  # so that two operands differ
        arrays = [new.astype(old.dtype).reshape(old.shape) for new, old in zip(own, each.arrays, strict=True)]
        return DraftSample(self._remade(each, arrays), each.row)

    def _boxed(self, each: DraftSample, box: Sequence[slice]) -> DraftSample:
        shape = tuple(part.stop - part.start for part in box)
        if shape == each.shape:
            return each
        if self.is_pinned or not self.domain.allows(shape):
            raise Unsuitable("it cannot be cut so")
        row = each.row
        if "roi" in row and not isinstance(row["roi"], PerSample):
            row = {**row, "roi": self._clipped(row["roi"], [box[axis] for axis in self.axes[::-1]])}
        return DraftSample(self._remade(each, [array[tuple(box)].copy() for array in each.arrays]), row)

    @staticmethod
    def _clipped(roi: Roi, box: Sequence[slice]) -> Roi:
        """Move a ROI into what is left of its sample. `box` is in its order of axes."""
        sizes = [min(size, part.stop - part.start) for size, part in zip(roi[len(box) :], box, strict=True)]
        starts = (
            min(max(start, part.start), part.stop - size) - part.start
            for start, size, part in zip(roi, sizes, box, strict=False)
        )
        return *starts, *sizes

    def _remade(self, each: DraftSample, arrays: Sequence[Array]) -> Sample:
        shape = arrays[0].shape
        digests = tuple(map(digest, arrays))
        sample = Sample(each.sample.number, "x".join(map(str, shape)), tuple(arrays), digests, shape_read=shape)
        if each.arrays is each.sample.sources:
            return sample
        return made_for(self.case, sample, self.case.subvariant(self.how.variant.subvariant).operands)


def zeros(count: int) -> Array:
    return np.zeros(count, np.uint8)


def counting(count: int) -> Array:
    """From 1 to 100, which every depth holds, and round again."""
    return np.tile(np.arange(1, 101, dtype=np.uint8), math.ceil(count / 100))[:count]
