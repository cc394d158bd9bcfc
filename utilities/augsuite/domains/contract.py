"""`Domain`: all that the engine knows of a suite."""

from __future__ import annotations

import abc
import argparse
import copy
import functools
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from augprim.batches.formats import LAYOUTS, MOST_CHANNELS, layout_name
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

_ANY_LAYOUTS = [layout_name(count, is_packed) for count in range(1, MOST_CHANNELS + 1) for is_packed in (True, False)]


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
    formats: Sequence[tuple[str, str]] = ()  # the samples' own (layout, depth): a row of each case's first sub-variant
    qa_decoder: str = ""  # in place of `decoder`, for QA against the references


class Annotation(NamedTuple):
    """What is known of a sample besides its values."""

    name: str
    labels: Array | None = None  # integers, with the axes of the plain form but for the channels'
    channels: Sequence[str] = ()  # their names, if they have any


class Previews(NamedTuple):
    """Writes results for people to look at. They are given as stored, but with the plain axes."""

    save_difference: Callable[[Path, Case, Array, Array], None]  # a PNG of the expected, the actual and how they differ
    # Given the run's folder, the case, the variant, the back end, the input file, its parameters and its result.
    save_result: Callable[[Path, Case, Variant, str, Item, Params, Array], None] | None = None
    draw: Callable[[Scene], Drawing] | None = None  # for the page
    # Whether an input of this shape is all of that file, and no more. The page prefers the variants that take such.
    is_whole: Callable[[Path, Shape], bool] = lambda path, shape: True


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
    # Each of `layouts` meets each of `depths` in every run. The next two add formats that do so only when named.
    has_any_channels = False
    more_depths: Pairs = ()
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

    @functools.cached_property
    def layout_names(self) -> list[str]:
        """All that `--layouts` takes."""
        usual = filter(None, itertools.chain(*self.layouts))
        return list(dict.fromkeys([*usual, *_ANY_LAYOUTS * self.has_any_channels]))

    def has_layout(self, name: str) -> bool:
        return name in self.layout_names

    @property
    def depth_names(self) -> list[str]:
        """All that `--bit_depths` takes."""
        more = (source for case in self.cases for source, _ in self.more_depths_of(case))
        return list(dict.fromkeys([*itertools.chain(*self.depths), *more]))

    def takes_any_channels(self, case: Case) -> bool:
        return self.has_any_channels and (case.formats.any_channels or not case.formats.layouts)

    def more_depths_of(self, case: Case) -> Pairs:
        own = case.formats.more_depths
        return own if own is not None else () if case.formats.depths else self.more_depths

    def layouts_of(self, case: Case, named: Collection[str] = ()) -> Pairs:
        """Return the case's usual pairs, and then those that it can make of the other layouts that are named."""
        usual = case.formats.layouts or self.layouts
        if not self.takes_any_channels(case):
            return usual
        others = sorted({name for name in named if self.has_layout(name)}.difference(*usual))
        converts = any(source != target for source, target in usual)
        pairs = itertools.product(others, others)
        return (
            *usual,
            *((a, b) for a, b in pairs if a == b or (converts and LAYOUTS[a].channels == LAYOUTS[b].channels)),
        )

    def depths_of(self, case: Case, named: Collection[str] = ()) -> Pairs:
        """Return the case's usual pairs, and then those of its others whose input is named."""
        return (*(case.formats.depths or self.depths), *(own for own in self.more_depths_of(case) if own[0] in named))

    def pairs_around(self, case: Case, variant: Variant) -> tuple[Pairs, Pairs]:
        """Return the case's layouts and its depths, with the variant's among them."""
        layouts = variant.input_layout, variant.output_layout
        return self.layouts_of(case, layouts), self.depths_of(case, variant.depths)

    def extra_formats(self, case: Case, turn: int) -> Sequence[tuple[str, str]]:
        """Return the (layout, depth) of the inputs of a few more rows, which QA gives the sub-variant of this index.

        Those that the case does not take are passed over.
        """
        return ()

    @abc.abstractmethod
    def add_flags(self, parser: argparse.ArgumentParser) -> None: ...

    @abc.abstractmethod
    def inputs(self, options: Options, root: Path, large: bool) -> Inputs:
        """The default folders lie under `root`; `large` asks for those that are big enough to time."""

    def read_mode(self, layout: str, depth: str = "") -> str:
        """Name how a file is read for an input format. Formats of one read mode share references and goldens."""
        return ""

    @abc.abstractmethod
    def read(self, path: Path, read_mode: str, decoder: str) -> Array:
        """Return a file's sample in plain form. Raises Unreadable, or Unsuitable if it has none for this read mode."""

    @abc.abstractmethod
    def least_values(self, path: Path, read_mode: str, decoder: str) -> int:
        """Count the values that `read` gives at least, by the file's header. It may raise anything for a bad file."""

    def annotation(self, path: Path, sides: Shape = ()) -> Annotation:
        """Describe an item's sample. Raises Unreadable.

        With the `sides` of what a row took of the sample, the labels are those of that part, or None.
        """
        return Annotation(path.name)

    def reads_otherwise(self, names: Collection[str]) -> bool:
        """Say whether the first release, which gave its samples these names, made other samples of those files."""
        return False

    def refined(self, sample: Array, read_mode: str) -> Array:
        """Give a sample that was drawn for an edge input or a sweep the precision that the read mode stands for."""
        return sample

    def allows(self, shape: Shape) -> bool:
        """Say whether the ops are defined on a plain sample of this shape."""
        return True

    def adaptation(self, read: Shape, taken: Shape) -> str:
        """Say what a sample lost or gained, if anything, when a case made an input of the second shape from it."""
        return ""
