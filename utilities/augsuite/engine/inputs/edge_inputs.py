"""Designs the calls on which kernels go wrong, from a case's row and its domain's `EdgeSamples`. They never vary."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from augsuite import implementations
from augsuite.cases import Case, Draw, Floats, Params, PerSample, Roi, SampleInfo, Shape
from augsuite.domains import Domain, dtype_of
from augsuite.engine.cache import Cache
from augsuite.engine.inputs import sweeps
from augsuite.engine.inputs.guarded_buffers import Placement
from augsuite.engine.inputs.sample_inputs import (
    Sample,
    SampleInputs,
    UnsuitableSample,
    digest,
    made_for,
    resolve_inputs,
)
from augsuite.plan.jobs import Edge, Job, Variant
from augsuite.references import Array, strips

_LEAST_KEPT_VALUES = 1 << 13
_DRAWS = 4  # of a parameter whose edges are not known
_REPEATS = 128  # they miss a race in one call of 20 once in 700 runs
_THREAD_COUNTS = (1, 3, 7)
_CONVERTING_SHARE = 4
_MANY_SAMPLES = 1030
_PLACED = (0, 8, 17, 24, 33)  # of the small shapes; their rows end on no vector's boundary
_COLOURS_IN_A_CALL = 1 << 20
_UNCHANGED: Params = MappingProxyType({})
_LONGEST_VALUE = 40  # characters, in a sample's name


class _Drawn(NamedTuple):
    arrays: Sequence[Array]
    digests: tuple[str, ...]
    state: Any  # of the generator, afterwards


# All cases get the same long and large samples.
_DRAWN: Cache[_Drawn] = Cache(96 << 20, lambda drawn: sum(array.nbytes for array in drawn.arrays))


class EdgeSample(NamedTuple):
    sample: Sample
    params: Params  # as in a row
    changed: Sequence[str] = ()  # the parameters that are not the row's, and so are named with the sample


class EdgeCall(NamedTuple):
    """One batch, and how the kernel is called on it."""

    samples: Sequence[EdgeSample]
    placement: Placement = Placement.ALIGNED
    reuses_buffers: bool = False  # those of the call before
    repeats: int = 0
    thread_counts: Sequence[int] = ()
    note: str = ""  # for the row, if it passes

    def inputs(self, domain: Domain, case: Case, job: Job) -> list[SampleInputs]:
        """Work out the parameters of the samples that the job keeps, and leave out those that do not suit the case."""
        kept = [each for each in self.samples if not job.only or each.sample.number in job.only]
        while kept:
            samples, params, changed = zip(*kept, strict=True)
            try:
                return list(map(_named, resolve_inputs(domain, case, samples, params, job.variant.depths), changed))
            except UnsuitableSample as unsuitable:
                kept = [each for each in kept if each.sample.number != unsuitable.number]
        return []


def is_for(domain: Domain, case: Case, job: Job) -> bool:
    """Say whether the job's variant gets this kind of edge inputs. The costliest go to few."""
    variant = job.variant
    if job.edge is Edge.HUGE:
        return not _converts(domain, case, variant) and variant.input_depth in (domain.depths_of(case)[0][0], "F32")
    if job.edge is Edge.EXHAUSTIVE:
        return domain.name == "image" and variant.input_depth == "U8" and hasattr(case.reference, "is_pointwise")
    return job.edge not in (Edge.EMPTY, Edge.STATE) or gets_all(domain, case, variant)


def gets_all(domain: Domain, case: Case, variant: Variant) -> bool:
    """Say whether the variant also gets the inputs that have little to do with its layouts and depths.

    Those are options, empty samples, state and races. Of the variants that convert, they go to one in four.
    """
    layouts, depths = domain.pairs_around(case, variant)
    turn = layouts.index((variant.input_layout, variant.output_layout)) + depths.index(variant.depths)
    return turn % _CONVERTING_SHARE == 1 or not _converts(domain, case, variant)


def design_key(domain: Domain, case: Case, job: Job) -> object:
    """Return what of the job's variant, besides its read mode, a `Designer`'s calls depend on."""
    variant = job.variant
    depths = {Edge.VALUES: variant.input_depth, Edge.PARAMETERS: dtype_of(variant.input_depth).kind == "f"}
    return job.edge and (variant.subvariant, depths.get(job.edge), gets_all(domain, case, variant))


def _converts(domain: Domain, case: Case, variant: Variant) -> bool:
    """Say whether the variant changes a layout or a depth that the op could have kept."""
    pairs = (variant.input_layout, variant.output_layout), variant.depths
    known = domain.pairs_around(case, variant)
    return any(source != target and (source, source) in own for (source, target), own in zip(pairs, known, strict=True))


class Designer:
    """Makes one kind of calls for a sub-variant, alike for all layouts of a read mode, and mostly for all depths."""

    def __init__(self, domain: Domain, case: Case, read_mode: str, job: Job) -> None:
        assert job.edge is not None
        self._domain, self._case, self._read_mode, self._job = domain, case, read_mode, job
        self._gets_all = gets_all(domain, case, job.variant)
        self._subvariant = subvariant = case.subvariant(job.variant.subvariant)
        self._made, self._shapes = domain.edge_samples, domain.edge_samples.shapes(read_mode)
        self._rng = np.random.default_rng(zlib.crc32(job.edge.name.encode()))
        self._row = subvariant.over(case.params)
        fuzz = sweeps.fuzzed_row(case, subvariant, job.settings)
        self._draws = {name: draw for name, draw in fuzz.items() if isinstance(draw, Draw)}

    def calls(self) -> list[EdgeCall]:
        assert self._job.edge is not None
        kinds: dict[Edge, Callable[[], Iterable[EdgeCall]]] = {
            Edge.SIZES: self._sizes,
            Edge.EMPTY: self._empty,
            Edge.PARAMETERS: self._parameters,
            Edge.VALUES: self._values,
            Edge.STATE: self._state,
            Edge.LARGE: self._large,
            Edge.LONG: self._long,
            Edge.ODD_ADDRESSES: functools.partial(self._placed, Placement.ODD),
            Edge.PAGE_END: functools.partial(self._placed, Placement.PAGE_END),
            Edge.PAGE_START: functools.partial(self._placed, Placement.PAGE_START),
            Edge.HUGE: self._huge,
            Edge.EXHAUSTIVE: self._exhaustive,
        }
        calls = [call for call in kinds[self._job.edge]() if call.samples]
        if self._job.edge in (Edge.SIZES, Edge.LARGE) and self._takes_padding:
            padded = [call._replace(placement=Placement.PADDED) for call in calls]
            # Each after the dense one, so that a failure there is one of strides.
            return [call for pair in zip(calls, padded, strict=True) for call in pair]
        return calls

    @property
    def _takes_padding(self) -> bool:
        return implementations.is_library(self._job.settings.implementation) and bool(self._job.variant.input_layout)

    def _sizes(self) -> Iterator[EdgeCall]:
        # A row's values repeat every three or four samples. Those from 32 on must not have the first ones'.
        small = enumerate(self._shapes.small)
        yield self._call(self._drawn(n + 2 * (n // 32), shape, self._made.noise) for n, shape in small)
        yield self._call(self._drawn(n, self._shapes.small[0], self._made.noise) for n in range(3))
        if self._takes_any_roi:
            shape = self._shapes.usual[0]
            boxes = [(1, 0), (0, 1), (3, 2), (1, 1), (5, 0), (0, 0)]
            samples = (self._drawn(n, shape, self._made.noise) for n in range(len(boxes)))
            yield self._call(self._cropped(each, *box) for each, box in zip(samples, boxes, strict=True))

    def _empty(self) -> Iterator[EdgeCall]:
        small = self._shapes.small
        shapes = [shape for pair in zip(self._shapes.empty, small[16:], strict=False) for shape in pair]
        for batch in ([small[20], *shapes], self._shapes.empty):
            samples = (self._drawn(n, shape, self._made.noise) for n, shape in enumerate(batch))
            yield self._call(map(self._uncropped, samples))

    def _long(self) -> Iterator[EdgeCall]:
        first, *others = self._case.edges.long
        samples = [self._drawn(n, shape, self._made.gentle, first) for n, shape in enumerate(self._shapes.long)]
        yield self._call(map(self._uncropped, samples))
        longest = max(max(shape) for shape in self._shapes.long)
        far = [each for each in samples if each and max(each.sample.shape_read) == longest]
        for changes in others if self._gets_all else ():
            yield self._call(self._uncropped(self._changed(each, changes)) for each in far)
        if self._takes_any_roi:
            yield self._call(self._cropped(each, longest - 3, 0) for each in far)

    def _large(self) -> Iterator[EdgeCall]:
        call = self._call([self._drawn(1, self._shapes.large, self._made.noise)])
        has_threads = self._gets_all and self._job.settings.backend == "host"
        yield call._replace(thread_counts=_THREAD_COUNTS if has_threads else ())
        if self._case.edges.sums:
            yield self._white(self._shapes.huge)

    def _huge(self) -> Iterator[EdgeCall]:
        shapes, made = self._shapes, self._made
        yield self._call(self._drawn(n, shapes.small[4], made.noise) for n in range(_MANY_SAMPLES))
        yield self._call([self._uncropped(self._drawn(1, shapes.huge, made.noise, self._case.edges.long[0]))])
        if self._case.edges.sums:
            # So that the sum of each channel overflows, and that of one row or one column.
            pixels, channels = math.prod(shapes.huge), shapes.huge[-1]
            yield from (self._white((*sides, channels)) for sides in ((1, pixels), (pixels, 1)))

    def _white(self, shape: Shape) -> EdgeCall:
        return self._call([self._sample(0, [np.full(shape, 255, np.uint8)], "white")])

    @property
    def _floats(self) -> Floats:
        moves = self._case.tolerance_of(self._subvariant.name).moves
        return self._case.edges.floats or (Floats.ANY if moves else Floats.FINITE)

    def _values(self) -> Iterator[EdgeCall]:
        depth, count = self._job.variant.input_depth, self._case.sources.count
        named = self._made.values(self._rng, self._read_mode, depth, self._floats, count)
        yield self._call(self._uncropped(self._sample(n, arrays, name)) for n, (name, *arrays) in enumerate(named))

    def _exhaustive(self) -> Iterator[EdgeCall]:
        """Each of the row's first three sets of parameters gets every pair of levels, and the first every colour."""
        channels, side = self._shapes.large[-1], math.isqrt(_COLOURS_IN_A_CALL)
        if self._case.sources.count == 2 or channels != 3:
            pairs = list(np.indices((256, 256, channels), np.uint8)[: self._case.sources.count])
            call = self._call(self._uncropped(self._sample(n, pairs)) for n in range(3))
            yield call._replace(note=f"every {'pair of levels' if len(pairs) == 2 else 'level'} was checked")
            return
        for start in range(0, 1 << 24, _COLOURS_IN_A_CALL):
            colours = np.arange(start, start + _COLOURS_IN_A_CALL, dtype="<u4").view(np.uint8).reshape(side, side, 4)
            call = self._call([self._uncropped(self._sample(0, [colours[..., :3].copy()], f"from colour {start}"))])
            yield call._replace(note="all 16,777,216 colours were checked")

    def _parameters(self) -> Iterator[EdgeCall]:
        """Those of a sample share one batch. Each of the others gets a batch of the same shapes."""
        settings, is_float = list(self._settings()), dtype_of(self._job.variant.input_depth).kind == "f"

        def varied(rng: np.random.Generator, shape: Shape) -> Array:
            return self._made.varied(rng, shape, is_float and self._floats > Floats.LEVELS)

        shapes = self._shapes.usual[: 2 if self._case.group == "geometric_augmentations" else 1]
        is_own = [all(name in self._row and not self._is_shared(name) for name in each) for each in settings]
        pairs = itertools.product(shapes, itertools.compress(settings, is_own))
        yield self._call(self._drawn(n, shape, varied, each) for n, (shape, each) in enumerate(pairs))
        # An option's own code meets thin samples too, and the ends of the other parameters.
        crossed = [(shape, _UNCHANGED) for shape in (*self._shapes.usual, *self._shapes.small[1:3])]
        crossed += [(self._shapes.usual[1], ends) for ends in self._ends()]
        for setting in (each for each, own in zip(settings, is_own, strict=True) if self._gets_all and not own):
            samples = (self._drawn(n, shape, varied, {**ends, **setting}) for n, (shape, ends) in enumerate(crossed))
            yield self._call(samples)

    def _is_shared(self, name: str) -> bool:
        return name not in self._draws or self._draws[name].shared

    def _settings(self) -> Iterator[Params]:
        """Yield each edge of each parameter, with the row's values for the rest; then some with all at an edge."""
        edges = {name: draw.edges or _some_draws(name, draw) for name, draw in self._draws.items()}
        own = {name: values for name, values in edges.items() if not self._is_shared(name)}
        # These are boxes, tables and the like, which must fit each other.
        drawn = [name for name in own if not self._draws[name].edges]
        yield from ({name: own[name][turn] for name in drawn} for turn in range(_DRAWS if drawn else 0))
        usual = {"rpp_compat": False, **self._case.optional, **self._row}
        for name in (name for name in edges if name not in drawn):
            yield from ({name: value} for value in edges[name] if not _is_same_choice(value, usual.get(name)))
        yield from self._ends() if len(own) > 1 else ()
        yield from (setting for setting in self._case.edges.params if not setting.keys() & self._subvariant.params)
        yield from self._subvariant.edges

    def _ends(self) -> list[Params]:
        """Put all the parameters of a sample at their first edge, which is one end, and then at their second."""
        own = {name: draw.edges for name, draw in self._draws.items() if draw.edges and not self._is_shared(name)}
        return [{name: edges[turn % len(edges)] for name, edges in own.items()} for turn in range(2 * bool(own))]

    def _state(self) -> Iterator[EdgeCall]:
        """A kernel that keeps anything by a key that is too short meets two calls that differ in nothing else."""
        shape = self._shapes.usual[0]
        first, second = (self._drawn(0, shape, self._made.noise) for _ in range(2))
        small = self._drawn(0, tuple(map(min, self._shapes.small[11], shape)), self._made.noise)
        if first is None or second is None:
            return
        yield self._call([first, self._drawn(1, shape, self._made.noise)])  # see `Job.after`
        # What it has planned for the small one does not do for the next, though no parameter tells them apart.
        for inputs in self._call([small]).inputs(self._domain, self._case, dataclasses.replace(self._job, only=())):
            kept = {name: value for name, value in inputs.keywords.items() if not isinstance(value, np.ndarray)}
            yield self._call([small])
            yield self._call([first._replace(params={**first.params, **kept})])
        yield self._call([first])
        yield self._call([second])._replace(reuses_buffers=True)
        params = dict(second.params)
        for name, value in second.params.items():
            if isinstance(value, PerSample):
                params[name] = PerSample(functools.partial(_of_next_sample, value))
            elif not self._is_shared(name):
                params[name] = _some_draws(name, self._draws[name])[0]
            else:
                continue
            yield self._call([second._replace(params=dict(params), changed=[name])])._replace(reuses_buffers=True)
        samples = (self._drawn(n, self._shapes.small[-4], self._made.noise) for n in range(3))
        yield self._call(samples)._replace(repeats=_REPEATS)

    def _placed(self, placement: Placement) -> Iterator[EdgeCall]:
        shapes = [self._shapes.small[n] for n in _PLACED]
        call = self._call(self._uncropped(self._drawn(n, shape, self._made.noise)) for n, shape in enumerate(shapes))
        yield call._replace(placement=placement)

    @staticmethod
    def _call(samples: Iterable[EdgeSample | None]) -> EdgeCall:
        return EdgeCall([each for each in samples if each])

    def _drawn(
        self,
        number: int,
        shape: Shape,
        draw: Callable[[np.random.Generator, Shape], Array],
        changes: Params = _UNCHANGED,
    ) -> EdgeSample | None:
        shape = (self._case.sources.fit or tuple)(shape)
        count, rng = self._case.sources.count, self._rng

        def make() -> _Drawn:
            arrays = [self._domain.refined(draw(rng, shape), self._read_mode) for _ in range(count)]
            return _Drawn(arrays, tuple(map(digest, arrays)), rng.bit_generator.state)

        if _LEAST_KEPT_VALUES <= math.prod(shape) <= strips.STRIP_VALUES:
            drawn = _DRAWN.get((draw, shape, count, self._read_mode, repr(rng.bit_generator.state)), make)
            rng.bit_generator.state = drawn.state
        else:
            drawn = make()
        return self._sample(number, drawn.arrays, changes=changes, digests=drawn.digests)

    def _sample(
        self,
        number: int,
        arrays: Sequence[Array],
        what: str = "",
        changes: Params = _UNCHANGED,
        digests: tuple[str, ...] = (),
    ) -> EdgeSample | None:
        """Return None if the case cannot take it. A missing second input is the first in reverse."""
        case, shape = self._case, arrays[0].shape
        sources = (*arrays, arrays[0].ravel()[::-1].reshape(shape))[: case.sources.count]
        name = ", ".join(filter(None, ["x".join(map(str, shape)), what]))
        sample = Sample(number, name, sources, digests or tuple(map(digest, sources)), shape_read=shape)
        try:
            return self._changed(EdgeSample(made_for(case, sample, self._subvariant.operands), self._row), changes)
        except UnsuitableSample:
            return None

    @staticmethod
    def _changed(each: EdgeSample, changes: Params) -> EdgeSample:
        return EdgeSample(each.sample, {**each.params, **changes}, list(dict.fromkeys([*each.changed, *changes])))

    @property
    def _takes_any_roi(self) -> bool:
        sources = self._case.sources
        return sources.takes_roi and sources.crops and not sources.cut and "roi" not in self._row

    def _roi(self, shape: Shape, before: int, after: int) -> Roi:
        """Leave so many values out at the ends of each side that is long enough."""
        sides = [side for side, axis in zip(shape, self._domain.axes.names, strict=True) if axis != "channel"][::-1]
        margins = [(before, after) if side > before + after else (0, 0) for side in sides]
        return *(low for low, _ in margins), *(side - sum(own) for side, own in zip(sides, margins, strict=True))

    def _cropped(self, each: EdgeSample | None, before: int, after: int) -> EdgeSample | None:
        if each is None:
            return None
        roi = self._roi(each.sample.sources[0].shape, before, after)
        return EdgeSample(each.sample, {**each.params, "roi": roi}, [*each.changed, "roi"])

    def _uncropped(self, each: EdgeSample | None) -> EdgeSample | None:
        """Widen the row's own ROI to the whole sample, whose far end or rare values it would cut off."""
        if each is None or "roi" not in each.params or not self._case.sources.crops:
            return each
        return each._replace(params={**each.params, "roi": self._roi(each.sample.sources[0].shape, 0, 0)})


def _some_draws(name: str, draw: Draw) -> list[PerSample]:
    return [sweeps.drawn(draw, name, (turn,)) for turn in range(_DRAWS)]


def _is_same_choice(value: Any, usual: Any) -> bool:
    return isinstance(value, str | int) and isinstance(usual, str | int) and value == usual


def _of_next_sample(value: PerSample, sample: SampleInfo) -> Any:
    return value.value(sample._replace(number=sample.number + 1))


def _named(inputs: SampleInputs, changed: Sequence[str]) -> SampleInputs:
    def spelled(name: str) -> str:
        value = inputs.keywords[name]
        is_short = not isinstance(value, np.ndarray) and len(repr(value)) <= _LONGEST_VALUE
        return f"{name}={value!r}" if is_short else f"another {name}"

    name = ", ".join([inputs.sample.name, *map(spelled, changed)])
    return dataclasses.replace(inputs, sample=inputs.sample._replace(name=name))
