"""`Case`, which is a row of a case table, and its parts, field by field."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from augsuite.cases.parameters import Draw, Need, Params, PerSample, Roi, Shape, Units
from augsuite.references import Answer, Array

Operands: TypeAlias = Callable[[Array], tuple[Array, ...]]
Pairs: TypeAlias = Sequence[tuple[str, str]]  # of layouts or of depths, as (input, output)

_SPAN_OF_16_BITS = 65535


@dataclass(frozen=True)
class Tolerance:
    """The largest error that any one value may have, by output depth and in that depth's own numbers."""

    limits: Mapping[str, float]
    why: str
    per_pixel: float = 0.0  # added for each pixel of the input's longest side, where positions are float32
    relative: Mapping[str, float] = field(default_factory=dict)  # by depth; added times the expected value's size
    # Added, where a parameter such as a gain magnifies the error. It is also given what `Case.needs` names, and
    # unless the op is random "source": the whole first input, as a `LazyArray` of what the reference takes.
    extra: Callable[[Params], float] | None = None
    by_value: Callable[[Array, Params], Array] | None = None  # added too; from a sample's, or a strip's, values
    moves: bool = False  # values are only moved, so within one depth they keep their bits
    leans: bool = False  # the limit is wider than a rounding, so integers may lie on one side of the reference

    def limit(self, depth: str, shape: Shape, params: Params) -> float:
        """Return the limit for a sample, without the relative part and `by_value`."""
        if depth in ("U16", "I16") and depth not in self.limits:  # a picture's: F32's, and a byte's for the rounding
            return self.limits["U8"] + _SPAN_OF_16_BITS * self.limit("F32", shape, params)
        return self.limits[depth] + self.per_pixel * max(shape, default=0) + (self.extra(params) if self.extra else 0)

    def added(self, expected: Array, params: Params) -> Array | float:
        """Return what `by_value` adds to the limit of these values."""
        return self.by_value(expected.astype(np.float64, copy=False), params) if self.by_value else 0.0


@dataclass(frozen=True)
class Subvariant:
    """One setting of the parameter that RPP loops over, such as the interpolation."""

    name: str = ""  # RPP's suffix, without its underscore
    params: Params = field(default_factory=dict)  # they win over the case's, and may be `PerSample`
    tolerance: Tolerance | None = None  # in place of the case's
    fuzz: Mapping[str, Draw] = field(default_factory=dict)  # for parameters that only this sub-variant has
    title: str = ""  # in place of the label that its parameters would give it
    read_mode: str = ""  # how its samples are read or drawn, where the layout does not say
    operands: Operands | None = None  # makes all of the op's inputs from the first, where they differ in shape
    output_axes: Shape = ()  # the result then goes through the suite's transpose, and that is timed with it
    edges: Sequence[Params] = ()  # as `Edges.params`, but they may replace the sub-variant's own
    formats: Sequence[tuple[str, str]] = ()  # if any, each (layout, depth) that it has a row for. It has no goldens
    featured: Sequence[tuple[str, str]] = ()  # each further (layout, depth) that every run has, a timed one too

    @property
    def label(self) -> str:
        """The word or two that tell this sub-variant from the others of its case."""
        if self.title:
            return self.title
        fixed = (value for name, value in self.params.items() if name not in self.fuzz)
        return " ".join(str(value).replace(" ", "") for value in fixed if not isinstance(value, PerSample)) or self.name

    def over(self, params: Params) -> dict[str, Any]:
        """Return the sub-variant's own parameters, and then those of `params` that it does not set."""
        return {**self.params, **{name: value for name, value in params.items() if name not in self.params}}


@dataclass(frozen=True)
class RppGolden:
    """How RPP's golden for a case departs from the usual. Where there is no file, the reference serves."""

    params: Params | None = None  # those that it was made with, in place of the case's
    inputs: str | None = None  # the name of the input folder, if it has one of its own
    slot: Shape | None = None  # the room for each result, such as (480, 648)
    # The file's suffix, with its underscore, by sub-variant. Those that are left out have no golden.
    suffixes: Mapping[str, str] | None = None
    # In place of a file, for U8 input: by read mode ("rgb", "grey"), each input's result.
    constants: Mapping[str, Sequence[Sequence[float]]] | None = None
    # In place of the case's. Without it, floats are allowed at least 2e-6, as the files have six decimals.
    tolerance: Tolerance | None = None
    fault: str = ""  # a known fault of RPP's that the golden holds; the row says it
    # (shape of the result, **params) -> a mask that broadcasts to it, true where the reference stands in.
    faulty: Callable[..., Array] | None = None
    operands: Operands | None = None  # in place of the sub-variant's


@dataclass(frozen=True)
class Formats:
    """The layouts and depths that an op converts between."""

    layouts: Pairs | None = None  # None for all that the domain has
    depths: Pairs | None = None  # likewise; any type can be named, such as ("U8", "U64")
    implied: Sequence[Literal["layout", "dtype"]] = ()  # keywords that the op lacks, even if the output's differs
    gives_floats: bool = False  # integers give F32, unless `dtype` or `out` says otherwise
    # The result is a vector without a layout, so `layouts` are pairs of equals. Needs `raw`; implies both keywords.
    reduces: bool = False
    # The next two are crossed with the rest only where flags name them. Otherwise see `Domain.extra_formats`.
    any_channels: bool = False  # it takes and keeps every PKD<n> and PLN<n>, as an op without `layouts` does
    more_depths: Pairs | None = None  # None for the domain's, or for none if it has `depths`


@dataclass(frozen=True)
class Sources:
    """How an op's inputs come from a file's or a sweep's sample, and what `roi` means to it."""

    count: int = 1
    # Makes the input from a file's sample, and in that sample's type. If the case takes only one layout, the sample is
    # read as for the domain's first (RGB).
    make: Callable[[Array], Array] | None = None
    cut: Callable[[Array, Roi], Array] | None = None  # cuts the region, where it is no plain slice of what `make` gives
    fit: Callable[[Shape], Shape] | None = None  # from the shape of a sweep's sample to one that the case can take
    takes_roi: bool = True
    crops: bool = True  # if not, `roi` is a parameter like any other, and the region is the whole sample


@dataclass(frozen=True)
class Storage:
    """Where the op or its reference takes stored numbers in place of plain values."""

    units: Mapping[str, Units] = field(default_factory=dict)  # the parameters that the op takes in stored numbers
    tables: Sequence[str] = ()  # the parameters that are arrays which a kernel reads, and so lie where its inputs do
    # The reference takes and returns stored numbers, as float64. An integer result is still rounded and saturated,
    # but a float one is neither scaled nor clamped. Parameters reach it as they reach the op, after `units`.
    raw: bool = False
    # The reference or judge takes stored numbers in their own type, which spares a float64 copy of a large sample.
    narrow: bool = False
    keeps_range: bool = False  # a picture's float result is not cut to 0..1, but for the convention `clamp_floats`


class Floats(enum.IntEnum):
    """The floats that an op is defined for. Each includes those before it."""

    LEVELS = enum.auto()  # a picture's 256
    USUAL = enum.auto()  # a picture's, from 0 to 1
    POSITIVE = enum.auto()
    FINITE = enum.auto()  # also denormals and -0
    NAN = enum.auto()
    ANY = enum.auto()


@dataclass(frozen=True)
class Edges:
    """What the edge inputs cannot tell from the rest of a row."""

    params: Sequence[Params] = ()  # further settings, such as a fast path's. The rest are the row's values
    # For long samples, where the row's values would miss most of them. Only the longest get more than the first.
    long: Sequence[Params] = ({},)
    floats: Floats | None = None  # by default any for an op that only moves values, and otherwise the finite ones
    sums: bool = False  # it adds up a whole picture, and so gets a white one that overflows 32 bits


@dataclass(frozen=True)
class Case:
    """How one op is tested. It has either a `reference` or, if the op is random, a `judge`."""

    number: int
    name: str
    group: str
    tolerance: Tolerance  # of a random case: how far the GPU's values may be from the host's
    reference: Callable[..., Array | Answer] | None = None  # (*regions, **params, **needs, **conventions)
    # Returns what is wrong, or "". It runs for each variant and in sweeps, so it should take a few milliseconds.
    # The case has a parameter `seed`. The engine itself checks that a seed repeats, that another one differs, and
    # that threads, layout and back end change nothing. The output has the shape of the region.
    judge: Callable[..., str] | None = None  # (evidence, **conventions)

    params: Params = field(default_factory=dict)  # constants or `PerSample`; `roi` selects the region
    # The edge inputs take the edges of these. A sweep draws them, and works the other `params` out as usual for its
    # own samples, from 1 x 1 up. It chooses `roi` too, unless that is drawn here or `Sources.takes_roi` is false.
    fuzz: Mapping[str, Draw] = field(default_factory=dict)
    # Keywords that a kernel need not take, with their defaults. One is passed only where it has another value, and a
    # function that lacks it has then declined the call. `rpp_compat` is always such a keyword.
    optional: Params = field(default_factory=dict)
    needs: Sequence[Need] = ()
    subvariants: Sequence[Subvariant] = (Subvariant(),)

    formats: Formats = Formats()
    sources: Sources = Sources()
    storage: Storage = Storage()
    edges: Edges = Edges()
    rpp: RppGolden = RppGolden()
    footprint: Callable[..., float] | None = None  # the share of an input that must be read; None for all of it
    declared_at: str = ""  # the file and line of a user's own case, which has neither bundled goldens nor RPP's

    def __post_init__(self) -> None:
        if (self.reference is None) == (self.judge is None):
            raise ValueError(f"the case {self.name} needs either a reference or a judge")
        if self.formats.reduces and not self.storage.raw:
            raise ValueError(f"the case {self.name} reduces, so it must be raw")

    @functools.cached_property
    def keywords(self) -> Params:
        """The keywords that its maths takes, with their defaults: among them, the conventions that concern it."""
        maths = self.reference or self.judge
        assert maths is not None
        own = {name: each.default for name, each in inspect.signature(maths).parameters.items()}
        floats = {"clamp_floats": False} if self.storage.keeps_range else {}
        return {"rounding": "nearest", **floats, **({"draws": "by_position"} if self.judge else {}), **own}

    @property
    def words(self) -> tuple[str, str]:
        """The words that choose it on a command line, in small letters."""
        return str(self.number), self.name.lower()

    def subvariant(self, name: str) -> Subvariant:
        return next(subvariant for subvariant in self.subvariants if subvariant.name == name)

    def tolerance_of(self, subvariant: str) -> Tolerance:
        return self.subvariant(subvariant).tolerance or self.tolerance
