"""`Domain`: all that the engine knows of a suite."""

from __future__ import annotations

import abc
import argparse
import copy
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from augsuite.cases import Case, Pairs, Params, Shape, Subvariant
from augsuite.domains.drawing.scene import Scene
from augsuite.domains.edge_samples import EdgeSamples
from augsuite.domains.layouts_and_depths import Axes, Values
from augsuite.domains.random_samples import RandomSamples
from augsuite.domains.rpp_files import RppNames
from augsuite.errors import UsageError
from augsuite.plan.jobs import Item, Variant
from augsuite.plan.options import Options
from augsuite.references import Array
from augsuite.results import Drawing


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


class Previews(NamedTuple):
    """Writes results for people to look at. They are given as stored, but with the plain axes."""

    save_difference: Callable[[Path, Case, Array, Array], None]  # a PNG of the expected, the actual and how they differ
    # Given the run's folder, the case, the variant, the back end, the input file, its parameters and its result.
    save_result: Callable[[Path, Case, Variant, str, Item, Params, Array], None] | None = None
    draw: Callable[[Scene], Drawing] | None = None  # for the page
    shows_all: Callable[[Variant], bool] = lambda variant: True  # of a file. The page prefers such variants


class Domain(abc.ABC):
    """One kind of data: its cases, its input files, and the parts that deal with its samples.

    A sample has two forms. The *plain* form is the references': one order of axes and one unit, whatever the variant.
    The *stored* form is the kernels': the variant's layout and depth.
    """

    name: str
    noun: str  # what a batch is made of, in the logs
    cases: Sequence[Case]
    layouts: Pairs = (("", ""),)
    depths: Pairs
    suffixes: Callable[[], Sequence[str]]  # of its input files

    axes: Axes
    values: Values
    names: RppNames
    read_rpp_golden: Callable[[Path, Case, Variant, int, Shape], Array | None]
    random_samples: RandomSamples
    edge_samples: EdgeSamples
    previews: Previews

    @property
    def last_case(self) -> int:
        """The highest number that `--case_end` takes."""
        return max(case.number for case in self.cases)

    @property
    def has_unit_mode(self) -> bool:
        return self.previews.save_result is not None

    def with_cases(self, own: Sequence[Case]) -> Domain:
        """Return this domain with more cases. Raises UsageError unless each word chooses one case."""
        extended = copy.copy(self)
        extended.cases = (*self.cases, *own)
        known: dict[str, Case] = {}
        for case, word in ((each, word) for each in extended.cases for word in each.words):
            if (other := known.setdefault(word, case)) is not case:
                what = "number" if word.isdecimal() else "name"
                raise UsageError(
                    f"{case.declared_at}: the case {case.name} has the {what} of {other.name} in "
                    f"{other.declared_at or 'augsuite'}: give it another with {what}="
                )
        return extended

    def layouts_of(self, case: Case) -> Pairs:
        return case.formats.layouts or self.layouts

    def depths_of(self, case: Case) -> Pairs:
        return case.formats.depths or self.depths

    @abc.abstractmethod
    def add_flags(self, parser: argparse.ArgumentParser) -> None: ...

    @abc.abstractmethod
    def inputs(self, options: Options, root: Path, large: bool) -> Inputs:
        """The default folders lie under `root`; `large` asks for those that are big enough to time."""

    def read_mode(self, layout: str) -> str:
        """Name how a file is read for `layout`. Layouts of one read mode share decoding, references and goldens."""
        return ""

    @abc.abstractmethod
    def read(self, path: Path, read_mode: str, decoder: str) -> Array:
        """Return a file's sample in plain form. Raises Unreadable, or Unsuitable if it has none for this read mode."""

    @abc.abstractmethod
    def least_values(self, path: Path, read_mode: str, decoder: str) -> int:
        """Count the values that `read` gives at least, by the file's header. It may raise anything for a bad file."""

    def allows(self, shape: Shape) -> bool:
        """Say whether the ops are defined on a plain sample of this shape."""
        return True

    def adaptation(self, read: Shape, taken: Shape) -> str:
        """Say what a sample lost or gained, if anything, when a case made an input of the second shape from it."""
        return ""
