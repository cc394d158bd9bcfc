"""What the engine may ask of a suite."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from augsuite.cases import Case, Params, Shape, Subvariant
from augsuite.plan.jobs import Item, Mode, Variant
from augsuite.plan.options import Options
from augsuite.references import Array


class Inputs(NamedTuple):
    """What a domain's own flags ask for."""

    folder: Path
    second_folder: Path | None
    have_goldens: bool  # whether the bundled goldens were made from these
    decoder: str
    overrides: dict[str, Any]
    files: Sequence[Path] = ()  # in place of the folder's. They need not exist, if `Domain.read` can make them
    keeps: Callable[[Case, Subvariant], bool] = lambda case, subvariant: True
    sample_bytes: int = 0  # of the largest sample, where that is known and may be too much for the usual defaults
    cycles: bool = False  # the files make one batch, and are taken in turn to fill it
    passed_over: Mapping[Path, str] = {}  # by the scan that found `files`, with the reasons


class Domain(Protocol):
    """A sample has two forms. The *plain* form is the references': one order of axes and one unit, whatever the
    variant. The *stored* form is the kernels': the variant's layout and depth."""

    name: str
    noun: str  # what a batch is made of, in the logs
    cases: Sequence[Case]
    last_case: int  # the highest number that `--case_end` takes
    layouts: Sequence[tuple[str, str]]
    depths: Sequence[tuple[str, str]]
    axes: Sequence[str]  # of the plain form, to say where a failure is
    suffixes: Callable[[], Sequence[str]]  # of its input files
    golden_depths: Sequence[str]  # the output depths that `to_golden` keeps enough precision for
    region_parameter: str  # the name of the parameter that selects a part of a sample
    has_unit_mode: bool  # without one, a unit run is a QA run

    # Flags and names.

    def add_flags(self, parser: argparse.ArgumentParser) -> None: ...

    def inputs(self, options: Options, root: Path, large: bool) -> Inputs:
        """The default folders lie under `root`; `large` asks for those that are big enough to time."""

    def folder_prefix(self, mode: Mode, backend: str) -> str: ...

    def program(self, backend: str) -> str:
        """RPP's name for the test program, which starts the names of the logs."""

    def run_name(self, case: Case, variant: Variant, backend: str) -> str: ...

    def qa_name(self, case: Case, variant: Variant) -> str: ...

    # Samples.

    def reading(self, layout: str) -> str:
        """How a file is read for `layout`. Layouts with the same reading share decoding, references and goldens."""

    def read(self, path: Path, reading: str, decoder: str) -> Array:
        """A file's sample in plain form. Raises Unreadable, or Unsuitable if it is none for this reading."""

    def least_values(self, path: Path, reading: str, decoder: str) -> int:
        """How many values `read` gives at least, by the file's header. It may raise anything for a bad file."""

    def adaptation(self, read: Shape, taken: Shape) -> str:
        """What a sample lost or gained when a case made an input of the second shape from it; or nothing."""

    def region(self, sample: Array, params: Params) -> tuple[Array, Shape]:
        """The part of a plain sample that `params` select, and its origin. Raises ValueError if there is none."""

    def to_layout(self, sample: Array, layout: str) -> Array: ...

    def from_layout(self, sample: Array, layout: str) -> Array: ...

    def to_depth(self, values: Array, depth: str) -> Array:
        """Plain values in the numbers of `depth`. For a float depth they stay float64, not yet rounded."""

    def to_numbers(self, values: Array, depth: str) -> Array:
        """The same change of unit, with nothing rounded or clamped."""

    def from_depth(self, values: Array) -> Array:
        """Stored values as plain float64."""

    def rounds_input(self, depth: str) -> bool:
        """Whether storing a sample at `depth` changes it enough to need a reference of its own."""

    def rounding(self, depth: str) -> float:
        """How far storing at `depth` can move a plain value."""

    # Samples of our own making.

    def draw_shape(
        self, rng: np.random.Generator, trial: int, reading: str, fit: Callable[[Shape], Shape], with_region: bool
    ) -> tuple[Shape, Params]:
        """The shape of a sweep's sample, and if asked for, the parameter that selects a region of it."""

    def draw_sample(self, rng: np.random.Generator, shape: Shape) -> Array: ...

    def probe(self, like: Shape) -> Array:
        """A varied sample, for the same layouts as one of that shape, and large enough to be split among threads."""

    # Files.

    def to_golden(self, values: Array) -> Array:
        """Plain values in the smallest type that serves `golden_depths`."""

    def rpp_golden(self, root: Path, case: Case, variant: Variant, number: int, shape: tuple[int, ...]) -> Array | None:
        """RPP's result for its input file `number`, as stored but with the plain axes; None if it keeps none."""

    def save_preview(
        self, output: Path, case: Case, variant: Variant, backend: str, item: Item, params: Params, values: Array
    ) -> None:
        """Write one result, as stored but with the plain axes, for people to look at."""

    def save_failure(self, stem: Path, case: Case, expected: Array, got: Array) -> Path:
        """Write two such results and their difference to `stem` plus a suffix, and return that path."""


@functools.cache
def dtype_of(depth: str) -> np.dtype[Any]:
    """The type that a depth's name, such as "U8", stands for."""
    return np.dtype(f"{depth[0].lower()}{int(depth[1:]) // 8}")
