"""What a row of a case table can say. The tables are data: QA, timing, goldens and `--list` all read them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from augsuite.references import Answer, Array

Params: TypeAlias = Mapping[str, Any]


class Sample(NamedTuple):
    """What a parameter may depend on. The place in the batch is left out, so goldens hold at any batch size."""

    number: int  # of the file in its folder, from 0
    shape: tuple[int, ...]  # as the reference sees it


@dataclass(frozen=True)
class PerSample:
    """A parameter whose value differs between samples."""

    value: Callable[[Sample], Any]


def each(*values: Any) -> PerSample:
    """The values in turn, file by file."""
    return PerSample(lambda sample: values[sample.number % len(values)])


def resolve(params: Params, sample: Sample) -> dict[str, Any]:
    return {name: value.value(sample) if isinstance(value, PerSample) else value for name, value in params.items()}


@dataclass(frozen=True)
class Tolerance:
    """The largest error that any one value may have, by output depth and in that depth's own numbers."""

    limits: Mapping[str, float]
    why: str
    per_pixel: float = 0.0  # added for each pixel of the input's longest side, where positions are float32

    def limit(self, depth: str, shape: tuple[int, ...]) -> float:
        return self.limits[depth] + self.per_pixel * max(shape, default=0)


@dataclass(frozen=True)
class Subvariant:
    """One setting of the parameter that RPP loops over, such as the interpolation."""

    name: str = ""  # RPP's suffix, without its underscore
    params: Params = field(default_factory=dict)
    tolerance: Tolerance | None = None  # in place of the case's


@dataclass(frozen=True)
class Case:
    number: int
    name: str
    group: str
    reference: Callable[..., Array | Answer]
    tolerance: Tolerance
    params: Params = field(default_factory=dict)
    rpp_params: Params = field(default_factory=dict)  # in place of `params`, for RPP's goldens
    subvariants: Sequence[Subvariant] = (Subvariant(),)
    inputs: int = 1
    layouts: Sequence[tuple[str, str]] | None = None  # (input, output); None for all that the domain has
    footprint: Callable[..., float] | None = None  # the share of an input that must be read; None for all of it

    def subvariant(self, name: str) -> Subvariant:
        return next(subvariant for subvariant in self.subvariants if subvariant.name == name)
