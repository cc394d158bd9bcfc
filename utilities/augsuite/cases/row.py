"""A row of a case table, field by field."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from augsuite.cases.parameters import Draw, Need, Params, PerSample, Shape, Units
from augsuite.cases.tolerance import Tolerance
from augsuite.references import Answer, Array, Evidence

Operands: TypeAlias = Callable[[Array], tuple[Array, ...]]


@dataclass(frozen=True)
class Subvariant:
    """One setting of the parameter that RPP loops over, such as the interpolation."""

    name: str = ""  # RPP's suffix, without its underscore
    params: Params = field(default_factory=dict)  # they win over the case's, and may be `PerSample`
    tolerance: Tolerance | None = None  # in place of the case's
    fuzz: Mapping[str, Draw] = field(default_factory=dict)  # for parameters that only this sub-variant has
    title: str = ""  # in place of the label that its parameters would give it
    reading: str = ""  # how its samples are read or drawn, where the layout does not say
    operands: Operands | None = None  # makes all of the op's inputs from the first, where they differ in shape
    output_axes: Shape = ()  # the result then goes through the suite's transpose, and that is timed with it

    @property
    def label(self) -> str:
        """What tells it from its siblings, in a word or two."""
        if self.title:
            return self.title
        fixed = (value for name, value in self.params.items() if name not in self.fuzz)
        return " ".join(str(value).replace(" ", "") for value in fixed if not isinstance(value, PerSample)) or self.name

    def over(self, params: Params) -> dict[str, Any]:
        """Its own parameters, and then those of `params` that it does not set."""
        return {**self.params, **{name: value for name, value in params.items() if name not in self.params}}


@dataclass(frozen=True)
class RppGolden:
    """How RPP's golden for a case departs from the usual. Where there is no file, the reference serves."""

    inputs: str | None = None  # the name of the input folder, if it has one of its own
    slot: Shape | None = None  # the room for each result, such as (480, 648)
    # The file's suffix, with its underscore, by sub-variant. Those that are left out have no golden.
    suffixes: Mapping[str, str] | None = None
    # In place of a file, for U8 input: by reading ("rgb", "grey"), each input's result.
    constants: Mapping[str, Sequence[Sequence[float]]] | None = None
    # In place of the case's. Without it, floats are allowed at least 2e-6, as the files have six decimals.
    tolerance: Tolerance | None = None
    fault: str = ""  # a known fault of RPP's that the golden holds; the row says it
    # (shape of the result, **params) -> a mask that broadcasts to it, true where the reference stands in.
    faulty: Callable[..., Array] | None = None
    operands: Operands | None = None  # in place of the sub-variant's


@dataclass(frozen=True)
class Case:
    """One op. It has either a `reference` or, if it is random, a `judge`."""

    number: int
    name: str
    group: str
    tolerance: Tolerance  # of a random case: how far the GPU's values may be from the host's
    reference: Callable[..., Array | Answer] | None = None  # (*regions of the inputs, **params, **needs)
    # Returns what is wrong, or "". It runs for each variant and in sweeps, so it should take a few milliseconds.
    # The case has a parameter `seed`. The engine itself checks that a seed repeats, that another one differs, and
    # that threads, layout and back end change nothing. The output has the shape of the region.
    judge: Callable[[Evidence], str] | None = None

    params: Params = field(default_factory=dict)  # constants or `PerSample`; `roi` selects the region
    units: Mapping[str, Units] = field(default_factory=dict)  # the parameters that the op takes in stored numbers
    tables: Sequence[str] = ()  # the parameters that are arrays which a kernel reads, and so lie where its inputs do
    needs: Sequence[Need] = ()
    subvariants: Sequence[Subvariant] = (Subvariant(),)

    inputs: int = 1
    # Makes the input from a file's sample, and in that sample's type. If the case takes only one layout, the sample is
    # read as for the domain's first (RGB).
    source: Callable[[Array], Array] | None = None
    # (input, roi) -> the region, where a `source` is laid out so that it is no plain slice.
    cut: Callable[[Array, Sequence[int]], Array] | None = None
    layouts: Sequence[tuple[str, str]] | None = None  # (input, output); None for all that the domain has
    depths: Sequence[tuple[str, str]] | None = None  # likewise; any type can be named, such as ("U8", "U64")
    implied: Sequence[Literal["layout", "dtype"]] = ()  # keywords that the op lacks, even if the output's differs
    # The reference takes and returns stored numbers, as float64. An integer result is still rounded and saturated,
    # but a float one is neither scaled nor clamped. Parameters reach it as they reach the op, after `units`.
    raw: bool = False
    # The reference or judge takes stored numbers in their own type, which spares a float64 copy of a large sample.
    narrow: bool = False
    # The result is a vector without a layout, so `layouts` are pairs of equals. Needs `raw`; implies both keywords.
    reduces: bool = False

    # A sweep draws these, and works the other `params` out as usual for its own samples, from 1 x 1 up. It chooses
    # `roi` too, in place of the row's, unless that is drawn here or `takes_roi` is false.
    fuzz: Mapping[str, Draw] = field(default_factory=dict)
    takes_roi: bool = True
    crops: bool = True  # if not, `roi` is a parameter like any other, and the region is the whole sample
    fit: Callable[[Shape], Shape] | None = None  # from the shape of a sweep's sample to one that the case can take

    rpp_params: Params | None = None  # in place of `params`, for RPP's goldens
    rpp: RppGolden = RppGolden()
    footprint: Callable[..., float] | None = None  # the share of an input that must be read; None for all of it

    def __post_init__(self) -> None:
        if (self.reference is None) == (self.judge is None):
            raise ValueError(f"the case {self.name} needs either a reference or a judge")
        if self.reduces and not self.raw:
            raise ValueError(f"the case {self.name} reduces, so it must be raw")

    def subvariant(self, name: str) -> Subvariant:
        return next(subvariant for subvariant in self.subvariants if subvariant.name == name)

    def tolerance_of(self, subvariant: str) -> Tolerance:
        return self.subvariant(subvariant).tolerance or self.tolerance
